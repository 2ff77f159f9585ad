//! Examples to verdicts, on a server inside the site or outside it.

use super::{SCORE_COLUMNS, Scores, Table};
use crate::{
    corpus::{Example, Kind},
    logged,
};
use crate::{edits::Edit, shapes::Shapes};
use leafscore_core::{
    Level, Model, Observation, Verdict,
    evidence::{Issuance, Setting, judge_certificate},
};
use std::fmt::Display;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Inside,
    Outside,
}

/// Examples that were held out, each with a model that was made without them.
pub(super) type Folds<'a> = [(Vec<&'a Example>, Model)];

/// On port 443, asked for by the example's own SNI or else without a name. No signature is checked.
pub fn judge_at(model: &Model, example: &Example, place: Place) -> Verdict {
    let leaf = logged::examine(model, example);
    let seen = Observation { time: example.time, ..Observation::of(&example.handshake) };
    let is_named = Some(example.handshake.sni().is_some());
    let setting = Setting { is_outside: Some(place == Place::Outside), is_named, port: Some(443) };
    judge_certificate(model, &leaf, &seen, setting, |_| Issuance::Unproven)
}

/// How a finished model does on examples, such as a user's own.
pub fn measure(model: Model, examples: &[Example]) -> Table {
    let method = format!("The model {} as it is. Rows that it was trained on flatter it.", model.id);
    by_kind("Labelled certificates", &method, &[(examples.iter().collect(), model)])
}

pub(super) fn of_kinds<'f, 'a>(
    folds: &'f Folds<'a>,
    kinds: &'f [Kind],
) -> impl Iterator<Item = (&'a Example, &'f Model)> {
    let all =
        folds.iter().flat_map(|(examples, model)| examples.iter().map(move |&example| (example, model)));
    all.filter(|(example, _)| kinds.contains(&example.kind))
}

pub(super) fn scores(folds: &Folds<'_>, kinds: &[Kind], place: Place) -> Scores {
    let scores = of_kinds(folds, kinds).filter_map(|(example, model)| judge_at(model, example, place).score);
    Scores(scores.collect())
}

pub fn scores_of<'e>(model: &Model, examples: impl IntoIterator<Item = &'e Example>, place: Place) -> Scores {
    Scores(examples.into_iter().filter_map(|example| judge_at(model, example, place).score).collect())
}

pub(super) fn by_kind(title: &'static str, method: &str, folds: &Folds<'_>) -> Table {
    let columns = [SCORE_COLUMNS[0], "Inside ≥ 90", "Inside ≥ 50", "Outside ≥ 90", "Outside ≥ 50"];
    let mut table = Table::new(title, method, "Certificates", &columns);
    for (kind, title) in Kind::TITLED {
        let [inside, outside] = [Place::Inside, Place::Outside].map(|place| scores(folds, &[kind], place));
        table.add(title, inside.cells().into_iter().chain(outside.cells().into_iter().skip(1)));
        let flagged = |from| inside.at_least(from).share();
        table.curves.extend((!inside.0.is_empty()).then(|| (title, (0..=100).map(flagged).collect())));
    }
    table
}

/// Real certificates after one small change each.
pub(super) fn edited(folds: &Folds<'_>, shapes: &Shapes, seed: u64) -> Table {
    let method = "The same folds. The C2 certificates are those that paged outside, judged inside after the change. The \
                  ordinary ones are the devices, home-made certificates and web sites, judged outside for 90 and inside for 50.";
    let mut table = Table::new("After one small change", method, "Change", &SCORE_COLUMNS);
    let rng = &mut crate::rng(seed, "edits");
    for edit in Edit::OF_A_TOOL.into_iter().chain(Edit::OF_THE_ORDINARY) {
        let is_of_c2 = Edit::OF_A_TOOL.contains(&edit);
        let (whose, kinds, place): (_, &[Kind], _) = match is_of_c2 {
            true => ("C2", &[Kind::PrivateC2], Place::Inside),
            false => ("Ordinary", &[Kind::Device, Kind::HomeMade, Kind::Web], Place::Outside),
        };
        let (mut pages, mut flags) = (Scores::default(), Scores::default());
        for (example, model) in of_kinds(folds, kinds) {
            let is_chosen = !is_of_c2 || judge_at(model, example, Place::Outside).level() == Level::Malicious;
            let Some(der) = edit.apply(example.der(), shapes, rng).filter(|_| is_chosen) else { continue };
            let mut twin = example.clone();
            twin.handshake.chain = [der].into_iter().collect();
            pages.0.extend(judge_at(model, &twin, place).score);
            flags.0.extend(judge_at(model, &twin, Place::Inside).score);
        }
        let cells: [&dyn Display; 3] = [&pages.0.len(), &pages.rates()[0], &flags.rates()[1]];
        table.add(&format!("{whose}: {}", edit.title()), cells);
    }
    table
}
