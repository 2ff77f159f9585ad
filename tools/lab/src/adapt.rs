//! Fits a finished model to one site, without the corpus that it came from.
//!
//! Only the leaves that get one of the site's certificates wrong grow further. Draws from the
//! shapes stand in for what the model knows, so that the new branches spare the known families.

use crate::{
    Error, FeatureSets,
    corpus::{Example, Kind},
    evaluate::{Place, Rate, Scores, Table, judge_at},
    feature_sets::place,
    fit::{C2_GROWTH, name_features, seal},
    shapes::{Context, Pools, Shapes},
    targets::{Extractor, Target},
    trees::{self, Growth},
};
use leafscore_core::{
    Handshake, Model,
    features::{self, Input, Row},
    forest::StoredNode,
    lexicon::Phrase,
    model::{IMPROVISED_FROM, StoredModel},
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
) -> Result<(StoredModel, Table), Error> {
    let before = base.clone().load()?;
    let sets = FeatureSets::for_certificates();
    let selection =
        leafscore_core::features::Selection::of(sets.selection().places().chain(before.selection.places()));
    let extractor = Extractor { shapes, lexicon: &before.lexicon, selection: &selection, is_for_logs: false };
    let mut rng = crate::rng(0, "training");
    let of_site = site.iter().map(|certificate| {
        (extractor.row(&certificate.der, Context::Any, &mut rng), certificate.is_malicious)
    });
    let new: Vec<(Row, bool)> = of_site
        .flat_map(|(row, class)| in_every_connection(row, &base).into_iter().map(move |row| (row, class)))
        .collect();
    let of_shapes = |purpose: &str, share: usize| -> Result<Vec<Target<'_>>, Error> {
        let draw = |shape: &'_ crate::shapes::Shape| {
            (shape.samples / share, crate::rng(0, &format!("{purpose} {}", shape.name)))
        };
        let each = shapes.all.par_iter().map(|shape| {
            let (count, mut rng) = draw(shape);
            extractor.sampled(shape, count, &Pools::new(), &mut rng)
        });
        Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    };
    let known = of_shapes("training", 1)?;

    let mut stored = base.clone();
    stored
        .tested_features()
        .for_each(|feature| *feature = place(&base.features[usize::from(*feature)]) as u8);
    // A label holds wherever the certificate is met, so no new branch asks about the connection.
    let of_certificate: Vec<usize> = sets
        .c2_places()
        .into_iter()
        .filter(|&place| features::all()[place].input <= Input::Encoding)
        .collect();
    let refine = |forest: &[StoredNode],
                  features: &[usize],
                  new: &[&(Row, bool)],
                  class: fn(&Target<'_>) -> Option<bool>| {
        let old = known.iter().filter_map(|target| Some((&target.row, class(target)?)));
        let (rows, classes): (Vec<_>, Vec<_>) = new
            .iter()
            .map(|(row, class)| (row, *class))
            .chain(old)
            .map(|(row, class)| (row, u8::from(class)))
            .unzip();
        trees::refine(
            forest,
            &rows,
            &classes,
            new.len(),
            features,
            Growth { min_leaf: 1, max_depth: usize::MAX, ..C2_GROWTH },
        )
    };
    let all: Vec<_> = new.iter().collect();
    // The shapes hold no phishing names, so only a name that is flagged may move that forest.
    let is_taken_for_phishing = |(row, is_malicious): &&(Row, bool)| {
        !is_malicious && before.forests.phishing.vote(row) >= before.thresholds.phishing
    };
    let flagged: Vec<_> = new.iter().filter(is_taken_for_phishing).collect();
    // A site's own product is then quiet on an outside server too.
    let looks_improvised = |(row, is_malicious): &&(Row, bool)| {
        !is_malicious && before.improvised.as_ref().is_some_and(|forest| forest.vote(row) >= IMPROVISED_FROM)
    };
    let improvised: Vec<_> = new.iter().filter(looks_improvised).collect();
    let forests = &mut stored.forests;
    forests.suspect = refine(&forests.suspect, &of_certificate, &all, |target| target.suspect);
    forests.distinctive = refine(&forests.distinctive, &of_certificate, &all, |target| target.distinctive);
    forests.phishing = refine(&forests.phishing, &sets.phishing_places(), &flagged, |_| None);
    stored.improvised = stored
        .improvised
        .map(|forest| refine(&forest, &of_certificate, &improvised, |target| target.improvised));
    stored.lexicon.phrases.extend(domains.iter().map(|domain| (domain.clone(), Phrase::Familiar)));
    name_features(&mut stored);
    seal(&mut stored, "site")?;

    let after = stored.clone().load()?;
    let method = "The site's own certificates, which the new model was fitted to, as `replay` scores them on an inside and on an outside server when no name is asked for; and fresh draws from the shapes, by the forests alone.";
    let mut table = Table::new(
        "Before and after",
        method,
        "Certificates",
        &["Rows", "≥ 90 before", "≥ 90 after", "≥ 50 before", "≥ 50 after"],
    );
    let mut add = |name: &str, score: &dyn Fn(&Model) -> Scores| {
        let [old, new] = [&before, &after].map(score);
        let rates: [Rate; 4] = [old.malicious(), new.malicious(), old.suspicious(), new.suspicious()];
        table.add(name, [old.0.len().to_string()].into_iter().chain(rates.map(|rate| rate.to_string())));
    };
    for (label, is_malicious) in [("benign", false), ("malicious", true)] {
        let example = |certificate: &SiteCertificate| {
            let handshake =
                Handshake { chain: [&certificate.der].into_iter().collect(), ..Handshake::default() };
            Example { kind: Kind::Device, family: None, group: String::new(), handshake, time: None }
        };
        let examples: Vec<Example> =
            site.iter().filter(|each| each.is_malicious == is_malicious).map(example).collect();
        for (place, ending) in [(Place::Inside, ""), (Place::Outside, ", outside")] {
            add(&format!("The site's {label}{ending}"), &|model| {
                Scores(examples.iter().filter_map(|example| judge_at(model, example, place).score).collect())
            });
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
