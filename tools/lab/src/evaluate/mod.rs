//! Measures what training makes, on certificates that it did not see.

mod judging;
mod papers;
mod report;

pub use judging::{Place, judge_at, measure, scores_of};
pub use report::{Rate, SCORE_COLUMNS, Scores, Table, area_under_curve};

use crate::{
    Trainer, context,
    corpus::{Example, Kind, fold},
    fit::Fitted,
    shapes::{Disguise, Pools, Shape, Tier},
};
use anyhow::{Result, bail};
use itertools::Itertools;
use judging::{by_kind, of_kinds, scores};
use leafscore_core::{Chain, Model, features, x509::Certificate};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// Fresh certificates drawn from each shape.
const DRAWS: usize = 100;
const FAMILY_GROUPS: usize = 8;
const SUMMARY_COLUMNS: [&str; 7] = [
    "Private C2 ≥ 90",
    "Private C2 ≥ 50",
    "Phishing ≥ 50",
    "Sampled malicious ≥ 90",
    "Benign ≥ 90",
    "Devices and home-made ≥ 50",
    "Web ≥ 50",
];

pub const SECTIONS: [&str; 9] = [
    "thresholds",
    "shapes",
    "disguises",
    "families-left-out",
    "time",
    "learning-curve",
    "importance",
    "features-left-out",
    "papers",
];

pub struct Evaluation<'a> {
    pub model: Model,
    trainer: Trainer<'a>,
    fitted: Fitted,
}

impl<'a> Evaluation<'a> {
    pub fn new(trainer: Trainer<'a>) -> Result<Self> {
        let fitted = trainer.train()?;
        Ok(Self { model: fitted.stored.clone().load()?, fitted, trainer })
    }

    pub fn section(&self, name: &str) -> Result<Vec<Table>> {
        Ok(match name {
            "thresholds" => self.thresholds()?,
            "shapes" => vec![self.shapes()?],
            "disguises" => vec![self.disguises()?],
            "families-left-out" => vec![self.families_left_out()?],
            "time" => vec![self.time()?],
            "learning-curve" => vec![self.learning_curve()?],
            "importance" => vec![self.importance()],
            "features-left-out" => vec![self.features_left_out()?],
            "papers" => vec![papers::compare(&self.trainer, &self.model)],
            _ => bail!("there is no such section"),
        })
    }

    fn thresholds(&self) -> Result<Vec<Table>> {
        let folds = self.trainer.cross_validate("evaluation", |trainer| trainer.train())?;
        let method = "Five-fold cross-validation by group. Each fold sets its thresholds on its own training rows. A C2 \
                      group is a whole family, so its real rows are unseen, but its shape is known. A row without an SNI counts as asked for without a name, and no signature is checked.";
        let mut families = Table::new(
            "Real private C2, by family",
            "The same folds, on an inside server. The last column counts verdicts that name another family than the row's label.",
            "Family",
            &[&SCORE_COLUMNS[..], &["Named", "Misnamed"]].concat(),
        );
        let mut levels = Table::new(
            "Real private C2, by the evidence for its family's shapes",
            "Shapes at the level `corpus` were written with these very rows in view, and `report` and `rule` ones may \
             derive from them, so those figures are optimistic. A family counts under its least independent shape.",
            "Evidence",
            &SCORE_COLUMNS,
        );
        let (mut by_family, mut by_level) =
            (BTreeMap::<_, (Scores, [usize; 2])>::new(), BTreeMap::<_, Scores>::new());
        for (example, model) in of_kinds(&folds, &[Kind::PrivateC2]) {
            let verdict = judge_at(model, example, Place::Inside);
            let family = example.family.as_deref().unwrap_or("unknown");
            let (scores, named) = by_family.entry(family).or_default();
            scores.0.extend(verdict.score);
            verdict.family.inspect(|name| named[usize::from(**name != *family)] += 1);
            let shapes = self.trainer.shapes.of_family(&example.family);
            let is_among = |level: &&str| shapes.clone().any(|shape| shape.evidence == *level);
            let level = ["corpus", "rule", "report", "source"].into_iter().find(is_among);
            by_level.entry(level.unwrap_or("no shape")).or_default().0.extend(verdict.score);
        }
        for (family, (scores, named)) in by_family {
            families.add(family, scores.cells().into_iter().chain(named.map(|count| count.to_string())));
        }
        by_level.iter().for_each(|(level, scores)| levels.add(level, scores.cells()));
        let edited = judging::edited(&folds, &self.trainer.shapes, self.trainer.seed);
        Ok(vec![by_kind("Real certificates", method, &folds), edited, families, levels])
    }

    fn shapes(&self) -> Result<Table> {
        let mut groups = BTreeMap::<_, Scores>::new();
        for shape in &self.trainer.shapes.all {
            let name = format!("{:?}, evidence: {}", shape.verdict, shape.evidence);
            let drawn = self.draw(&self.model, [shape], Disguise::None, Place::Inside)?;
            groups.entry(name).or_default().0.extend(drawn.0);
        }
        let method = "Fresh draws from the shapes that the model was trained on, on an inside server. This shows that it learned them, not that they are right.";
        let mut table = Table::new("Sampled certificates", method, "Intended verdict", &SCORE_COLUMNS);
        groups.iter().for_each(|(name, scores)| table.add(name, scores.cells()));
        Ok(table)
    }

    fn disguises(&self) -> Result<Table> {
        let method = "Fresh draws from the malicious shapes, each shape weighing the same, on an inside server. A forged issuer comes with a \
                      second certificate whose subject is that name.";
        let mut table = Table::new("When the operator edits the template", method, "Change", &SCORE_COLUMNS);
        for (name, disguise) in [
            ("None", Disguise::None),
            ("Every fixed word replaced by an ordinary one", Disguise::Reworded),
            ("A public CA's name as issuer", Disguise::ForgedIssuer),
        ] {
            table.add(name, self.draw(&self.model, self.malicious(), disguise, Place::Inside)?.cells());
        }
        Ok(table)
    }

    fn families_left_out(&self) -> Result<Table> {
        let shaped = self.malicious().map(|shape| &shape.family);
        let real = self.trainer.examples.iter().copied().filter(|example| example.kind == Kind::PrivateC2);
        let families = shaped.chain(real.clone().map(|example| &example.family)).flatten().sorted().dedup();
        // Each group takes every eighth family, so that one model serves several.
        let leave_out = |group: usize| {
            let left_out = families.clone().skip(group).step_by(FAMILY_GROUPS).collect_vec();
            let is_kept = |name: &Option<String>| name.as_ref().is_none_or(|name| !left_out.contains(&name));
            let mut trainer = self.trainer.clone();
            trainer.examples.retain(|example| is_kept(&example.family));
            trainer.shapes.retain(|shape| is_kept(&shape.family));
            let model = self.refit(&trainer)?.stored.load()?;
            let mut results = Vec::new();
            for family in left_out {
                let shapes = self.malicious().filter(|shape| shape.family.as_ref() == Some(family));
                let sampled = self.draw(&model, shapes, Disguise::None, Place::Outside)?;
                let rows = real.clone().filter(|example| example.family.as_ref() == Some(family));
                let real = |place| scores_of(&model, rows.clone(), place);
                results.push((family, [sampled, real(Place::Outside), real(Place::Inside)]));
            }
            Ok(results)
        };
        let groups: Vec<Vec<_>> = (0..FAMILY_GROUPS).into_par_iter().map(leave_out).collect::<Result<_>>()?;
        let mut table = Table::new(
            "A family that training never saw",
            "The family's shapes, words and real rows are all left out, with those of an eighth of all families. Related \
             families may stay in. The server is outside, but for the last column.",
            "Family",
            &["Sampled ≥ 90", "Sampled ≥ 50", "Real ≥ 90", "Real ≥ 50", "Real, inside ≥ 50"],
        );
        let cells = |[sampled, real, inside]: &[Scores; 3]| {
            [&sampled.rates()[..], &real.rates(), &inside.rates()[1..]].concat()
        };
        let mut all: [Scores; 3] = Default::default();
        for (family, result) in groups.into_iter().flatten().collect::<BTreeMap<_, _>>() {
            table.add(family, cells(&result));
            for (all, scores) in all.iter_mut().zip(result) {
                all.0.extend(scores.0.into_iter().take(DRAWS));
            }
        }
        table.add("All", cells(&all));
        Ok(table)
    }

    fn time(&self) -> Result<Table> {
        let start = |example: &Example| example.certificate().not_before.unwrap_or(0);
        let examples = self.trainer.examples.iter().copied();
        let cut = examples.clone().map(start).sorted().nth(examples.len() / 2).unwrap_or(0);
        let newer = examples.filter(|example| start(example) >= cut).collect_vec();
        let newer_groups: BTreeSet<&str> = newer.iter().map(|example| example.group.as_str()).collect();
        let model = self.trainer.only(|group| !newer_groups.contains(group)).train()?.stored.load()?;
        let date = jiff::Timestamp::from_second(cut).unwrap_or_default().strftime("%Y-%m-%d");
        let method = format!(
            "Tested on certificates issued from {date} on, and trained on the groups that have none of those. Shapes and \
             host-name lists carry no date and stay in."
        );
        Ok(by_kind("From old to new", &method, &[(newer, model)]))
    }

    fn learning_curve(&self) -> Result<Table> {
        let method = "Cross-validation with a share of the training groups and of each shape's samples, at the full model's thresholds.";
        let mut table = Table::new("Learning curve", method, "Training data", &SUMMARY_COLUMNS);
        for eighths in [1, 2, 4, 8] {
            let cells = self.summary(|trainer| {
                *trainer = trainer.only(|group| fold(group, 0, 8) < eighths);
                trainer.shapes.all.iter_mut().for_each(|shape| shape.samples = shape.samples * eighths / 8);
            })?;
            table.add(&format!("{}%", eighths * 100 / 8), cells);
        }
        table.add("Real rows only", self.summary(|trainer| trainer.shapes.retain(|_| false))?);
        Ok(table)
    }

    fn importance(&self) -> Table {
        let method =
            "Each forest's share of Gini impurity removed, for the features with at least 2% in one of them.";
        let mut table =
            Table::new("Feature importance", method, "Feature", &["Suspect", "Distinctive", "Phishing"]);
        let all = &self.fitted.importance;
        let shares = |place: usize| [all.suspect[place], all.distinctive[place], all.phishing[place]];
        let matters = |&place: &usize| shares(place).iter().any(|&share| share >= 0.02);
        let places = (0..features::all().len()).filter(matters);
        for place in places.sorted_by(|&a, &b| all.distinctive[b].total_cmp(&all.distinctive[a])) {
            let percents = shares(place).map(|share| format!("{:.1}%", 100.0 * share));
            table.add(features::all()[place].name, percents);
        }
        table
    }

    fn features_left_out(&self) -> Result<Table> {
        let method = "Cross-validation without one group of features, at the full model's thresholds.";
        let mut table = Table::new("Features left out", method, "Without", &SUMMARY_COLUMNS);
        let sets = &self.trainer.features;
        let groups = sets.c2.keys().chain(sets.phishing.keys()).map(String::as_str);
        for group in ["nothing"].into_iter().chain(groups) {
            let cells = self.summary(|trainer| {
                trainer.features.c2.remove(group);
                trainer.features.phishing.remove(group);
            })?;
            table.add(group, cells);
        }
        Ok(table)
    }

    /// Cells for [`SUMMARY_COLUMNS`], with each fold's trainer altered.
    fn summary(&self, alter: impl Fn(&mut Trainer<'a>) + Sync) -> Result<[Rate; 7]> {
        let folds = self.trainer.cross_validate("evaluation", |mut trainer| {
            alter(&mut trainer);
            self.refit(&trainer)
        })?;
        let rates = |kinds| scores(&folds, kinds, Place::Inside).rates();
        let [c2_pages, c2_flags] = rates(&[Kind::PrivateC2]);
        let [sampled, _] = self.draw(&folds[0].1, self.malicious(), Disguise::None, Place::Inside)?.rates();
        let [benign, _] = rates(&[Kind::Device, Kind::HomeMade, Kind::Web, Kind::Tor]);
        let ([_, phishing], [_, web]) = (rates(&[Kind::Phishing]), rates(&[Kind::Web]));
        Ok([c2_pages, c2_flags, phishing, sampled, benign, rates(&[Kind::Device, Kind::HomeMade])[1], web])
    }

    fn refit(&self, trainer: &Trainer<'_>) -> Result<Fitted> {
        let mut fitted = trainer.fit()?;
        fitted.stored.thresholds = self.model.thresholds;
        Ok(fitted)
    }

    fn malicious(&self) -> impl Iterator<Item = &Shape> {
        self.trainer.shapes.all.iter().filter(|shape| shape.verdict == Tier::Malicious)
    }

    fn draw<'s>(
        &self,
        model: &Model,
        shapes: impl IntoIterator<Item = &'s Shape>,
        disguise: Disguise,
        place: Place,
    ) -> Result<Scores> {
        let mut scores = Scores::default();
        for shape in shapes {
            let mut rng = crate::rng(self.trainer.seed, &format!("evaluation of {}", shape.name));
            for _ in 0..DRAWS {
                let der = self.trainer.shapes.sample_with(shape, disguise, &Pools::new(), &mut rng);
                let der = der.map_err(|problem| crate::at(&shape.name, problem))?;
                let certificate = Certificate::parse(&der).unwrap_or_default();
                let (mut handshake, time, _) = context::draw(&der, &certificate, shape.context, &mut rng);
                if disguise == Disguise::ForgedIssuer {
                    handshake.chain = Chain::from_iter([&der, &context::parent_of(&certificate)]);
                }
                let example = Example { handshake, time, ..Example::of(Kind::PrivateC2, &der) };
                scores.0.push(judge_at(model, &example, place).score.unwrap_or(0));
            }
        }
        Ok(scores)
    }
}
