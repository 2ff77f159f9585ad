//! Fits a finished model to one site, without the corpus that it came from.
//!
//! Only the leaves that get one of the site's certificates wrong grow further. Draws from the
//! shapes stand in for what the model knows, so that the new branches spare the known families.

use crate::{
    Error, FeatureSets,
    evaluate::{Rate, Scores, Table},
    feature_sets::place,
    fit::{C2_GROWTH, name_features, seal},
    shapes::{Context, Pools, Shapes},
    targets::{Extractor, Target},
    trees::{self, Growth},
};
use leafscore_core::{Model, features::Row, forest::StoredNode, model::StoredModel};
use rayon::prelude::*;

/// Connections drawn for each of the site's certificates.
const CONTEXTS: usize = 4;

pub struct SiteCertificate {
    pub der: Vec<u8>,
    pub is_malicious: bool,
}

/// The new model, and a table of before and after.
pub fn adapt(
    base: StoredModel,
    site: &[SiteCertificate],
    shapes: &Shapes,
) -> Result<(StoredModel, Table), Error> {
    let before = base.clone().load()?;
    let sets = FeatureSets::for_certificates();
    let selection =
        leafscore_core::features::Selection::of(sets.selection().places().chain(before.selection.places()));
    let extractor = Extractor { lexicon: &before.lexicon, selection: &selection, is_for_logs: false };
    let of_site = |purpose: &str, count: usize| -> Vec<(Row, bool)> {
        let mut rng = crate::rng(0, purpose);
        let copies = site.iter().flat_map(|certificate| std::iter::repeat_n(certificate, count));
        copies
            .map(|certificate| {
                (extractor.row(&certificate.der, Context::Any, &mut rng), certificate.is_malicious)
            })
            .collect()
    };
    let of_shapes = |purpose: &str, share: usize| -> Result<Vec<Target<'_>>, Error> {
        let draw = |shape: &'_ crate::shapes::Shape| {
            (shape.samples / share, crate::rng(0, &format!("{purpose} {}", shape.name)))
        };
        let each = shapes.all.par_iter().map(|shape| {
            let (count, mut rng) = draw(shape);
            extractor.sampled(shapes, shape, count, &Pools::new(), &mut rng)
        });
        Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    };
    let (new, known) = (of_site("training", CONTEXTS), of_shapes("training", 1)?);

    let forests = base.forests.map(|nodes| {
        let by_place = |node: &StoredNode| match *node {
            StoredNode::Split { feature, threshold, value } => StoredNode::Split {
                feature: place(&base.features[usize::from(feature)]) as u8,
                threshold,
                value,
            },
            leaf => leaf,
        };
        nodes.iter().map(by_place).collect::<Vec<_>>()
    });
    let refine = |forest: &[StoredNode],
                  features: Vec<usize>,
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
            &features,
            Growth { min_leaf: 1, max_depth: usize::MAX, ..C2_GROWTH },
        )
    };
    let all: Vec<_> = new.iter().collect();
    // The shapes hold no phishing names, so only a name that is flagged may move that forest.
    let is_taken_for_phishing = |(row, is_malicious): &&(Row, bool)| {
        !is_malicious && before.forests.phishing.vote(row) >= before.thresholds.phishing
    };
    let flagged: Vec<_> = new.iter().filter(is_taken_for_phishing).collect();
    let (features, forests) = name_features(leafscore_core::model::Forests {
        suspect: refine(&forests.suspect, sets.c2_places(), &all, |target| target.suspect),
        distinctive: refine(&forests.distinctive, sets.c2_places(), &all, |target| target.distinctive),
        phishing: refine(&forests.phishing, sets.phishing_places(), &flagged, |_| None),
        family: forests.family,
    });
    let mut stored = StoredModel { features, forests, ..base };
    seal(&mut stored, "site")?;

    let after = stored.clone().load()?;
    let method =
        "The site's own certificates, which the new model was fitted to, and fresh draws from the shapes.";
    let mut table = Table::new(
        "Before and after",
        method,
        "Certificates",
        &["Rows", "≥ 90 before", "≥ 90 after", "≥ 50 before", "≥ 50 after"],
    );
    let (own, fresh) = (of_site("check", 1), of_shapes("check", 4)?);
    let groups: [(&str, Vec<&Row>); 4] = [
        ("The site's benign", own.iter().filter(|row| !row.1).map(|row| &row.0).collect()),
        ("The site's malicious", own.iter().filter(|row| row.1).map(|row| &row.0).collect()),
        ("Known families", fresh.iter().filter(|t| t.distinctive == Some(true)).map(|t| &t.row).collect()),
        ("Ordinary programs", fresh.iter().filter(|t| t.suspect == Some(false)).map(|t| &t.row).collect()),
    ];
    for (name, rows) in groups {
        let [old, new] =
            [&before, &after].map(|model: &Model| Scores(rows.iter().map(|row| model.score(row)).collect()));
        let rates: [Rate; 4] = [old.malicious(), new.malicious(), old.suspicious(), new.suspicious()];
        table.add(name, [rows.len().to_string()].into_iter().chain(rates.map(|rate| rate.to_string())));
    }
    Ok((stored, table))
}
