//! Fits a finished model to one site, without the corpus that it came from.
//!
//! Only the leaves that get one of the site's certificates wrong grow further. Draws from the
//! shapes stand in for what the model knows, so that the new branches spare the known families.

use crate::{
    FeatureSets,
    corpus::{Example, Kind},
    evaluate::{Place, Scores, Table, scores_of},
    feature_sets::place,
    fit::{C2_GROWTH, name_features, seal},
    shapes::{Context, Pools, Shapes},
    targets::{self, Extractor, Target},
    trees::{self, Growth},
};
use anyhow::Result;
use itertools::Itertools;
use leafscore_core::{
    Model, StoredModel,
    features::{self, Input, Row},
    forest::{Forest, StoredNode},
    lexicon::Phrase,
    model::IMPROVISED_FROM,
};
use rayon::prelude::*;
use std::collections::BTreeSet;

pub struct SiteCertificate {
    pub der: Vec<u8>,
    pub is_malicious: bool,
}

/// The new model, and a table of before and after. It takes the `domains` for well known.
pub fn adapt(
    base: StoredModel,
    site: &[SiteCertificate],
    domains: &BTreeSet<String>,
    shapes: &Shapes,
) -> Result<(StoredModel, Table)> {
    let before = base.clone().load()?;
    let sets = FeatureSets::for_certificates();
    let selection = targets::selection(sets.places().into_iter().chain(before.selection.places()));
    let extractor = Extractor { shapes, lexicon: &before.lexicon, selection: &selection, is_for_logs: false };
    let mut rng = crate::rng(0, "training");
    let of_site = site.iter().map(|certificate| {
        (extractor.row(&certificate.der, Context::Any, &mut rng), certificate.is_malicious)
    });
    let new: Vec<(Row, bool)> = of_site
        .flat_map(|(row, class)| in_every_connection(row, &base).into_iter().map(move |row| (row, class)))
        .collect();
    let of_shapes = |purpose: &str, share: usize| -> Result<Vec<Target<'_>>> {
        let each = shapes.all.par_iter().map(|shape| {
            let mut rng = crate::rng(0, &format!("{purpose} {}", shape.name));
            extractor.sampled(shape, shape.samples / share, &Pools::new(), &mut rng)
        });
        Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    };
    let known = of_shapes("training", 1)?;

    let mut stored = base.clone();
    stored
        .tested_features()
        .for_each(|feature| *feature = place(&base.features[usize::from(*feature)]) as u8);
    // A label holds wherever the certificate is met, so no new branch asks about the connection.
    let of_certificate = sets.c2_places(|input| input <= Input::Encoding);
    type Class = fn(&Target<'_>) -> Option<bool>;
    let refine = |forest: &mut Vec<StoredNode>, features: &[usize], new: &[&(Row, bool)], class: Class| {
        let old = known.iter().filter_map(|target| Some((&target.row, u8::from(class(target)?))));
        let all = new.iter().map(|(row, class)| (row, u8::from(*class))).chain(old);
        let (rows, classes): (Vec<_>, Vec<_>) = all.unzip();
        let growth = Growth { min_leaf: 1, max_depth: usize::MAX, ..C2_GROWTH };
        *forest = trees::refine(forest, &rows, &classes, new.len(), features, growth);
    };
    let benign_from =
        |forest: &Forest, vote| new.iter().filter(|row| !row.1 && forest.vote(&row.0) >= vote).collect_vec();
    let (forests, all) = (&mut stored.forests, new.iter().collect_vec());
    refine(&mut forests.suspect, &of_certificate, &all, |target| target.suspect);
    refine(&mut forests.distinctive, &of_certificate, &all, |target| target.distinctive);
    // The shapes hold no phishing names, so only a name that is flagged may move that forest.
    let flagged = benign_from(&before.forests.phishing, before.thresholds.phishing);
    refine(&mut forests.phishing, &sets.phishing_places(), &flagged, |_| None);
    // A site's own product is then quiet on an outside server too.
    if let Some((forest, old)) = stored.improvised.as_mut().zip(before.improvised.as_ref()) {
        refine(forest, &of_certificate, &benign_from(old, IMPROVISED_FROM), |target| target.improvised);
    }
    stored.lexicon.phrases.extend(domains.iter().map(|domain| (domain.clone(), Phrase::Familiar)));
    name_features(&mut stored);
    seal(&mut stored, "site")?;

    let after = stored.clone().load()?;
    let method = "The site's own certificates, which the new model was fitted to, as `replay` scores them on an inside and on an outside server when no name is asked for; and fresh draws from the shapes, by the forests alone.";
    let columns = ["Rows", "≥ 90 before", "≥ 90 after", "≥ 50 before", "≥ 50 after"];
    let mut table = Table::new("Before and after", method, "Certificates", &columns);
    let mut add = |name: &str, score: &dyn Fn(&Model) -> Scores| {
        let [[rows, pages, flags], [_, pages_after, flags_after]] =
            [&before, &after].map(|model| score(model).cells());
        table.add(name, [rows, pages, pages_after, flags, flags_after]);
    };
    for (label, is_malicious) in [("benign", false), ("malicious", true)] {
        let labelled = site.iter().filter(|each| each.is_malicious == is_malicious);
        let examples = labelled.map(|each| Example::of(Kind::Device, &each.der)).collect_vec();
        for (place, ending) in [(Place::Inside, ""), (Place::Outside, ", outside")] {
            add(&format!("The site's {label}{ending}"), &|model| scores_of(model, &examples, place));
        }
    }
    let fresh = of_shapes("check", 4)?;
    for (name, is_tool) in [("Known families", true), ("Ordinary programs", false)] {
        let belongs =
            |target: &&Target<'_>| if is_tool { target.distinctive } else { target.suspect } == Some(is_tool);
        add(name, &|model| {
            Scores(fresh.iter().filter(belongs).map(|target| model.score(&target.row)).collect())
        });
    }
    Ok((stored, table))
}

/// A row with every value of each feature of the connection that the model tests.
fn in_every_connection(row: Row, model: &StoredModel) -> Vec<Row> {
    let features: [(_, &[i16]); 3] = [
        ("age", &[features::MISSING, 0, 1, 2, 3, 4]),
        ("sni_foreign", &[0, 1]),
        ("outside_unnamed", &[0, 1]),
    ];
    let tested = features.into_iter().filter(|(name, _)| model.features.iter().any(|tested| tested == name));
    tested.fold(vec![row], |rows, (name, values)| {
        let place = place(name);
        let with = |mut row: Row, value| {
            row[place] = value;
            row
        };
        rows.into_iter().flat_map(|row| values.iter().map(move |&value| with(row, value))).collect()
    })
}
