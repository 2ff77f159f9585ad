//! Why one certificate got its score.

use super::{
    Inventory, Specimen,
    hunt::Method,
    models::{linear, outliers},
};
use crate::shapes::{Shapes, Tier};
use anyhow::Context;
use anyhow::Result;
use itertools::Itertools;
use leafscore_core::{
    Model,
    features::{self, MISSING, Row, Selection},
    forest::CERTAIN,
    x509::Certificate,
};
use leafscore_engine::anomaly::{Space, WINDOW};
use leafscore_input::{Evidence, Printed, Record, Scorer, Spelling};
use rand::{RngExt, seq::IndexedRandom};
use serde::Serialize;

const LIME_SAMPLES: usize = 4000;
/// The input's other certificates are the ones to compare with, if there are this many.
const FEWEST_OTHERS: usize = 50;
const MOST_OTHERS: usize = 2000;

/// A certificate's score, taken apart in three ways.
#[derive(Serialize)]
pub struct Explanation {
    /// What each feature adds to the vote.
    pub forest: Contributions,
    /// What each value adds against other certificates' values.
    pub lime: Vec<Weight>,
    /// Its way down the Half-Space Tree that isolates it most.
    pub walk: Vec<Step>,
}

impl Explanation {
    /// LIME explains the `method`'s oddness, or else the score.
    pub fn of(
        specimen: &Specimen,
        inventory: &Inventory,
        scorer: &Scorer,
        method: Option<Method>,
    ) -> Result<Self> {
        let (model, space, everything) =
            (scorer.model(&specimen.record), &inventory.space, Selection::everything());
        let row_of = |record: &Record<'_>| scorer.features(record, &everything);
        let row = row_of(&specimen.record).context("the certificate cannot be read")?;
        let is_logged = |specimen: &Specimen| matches!(specimen.record.evidence, Evidence::Fields(_));
        let alike = inventory.specimens.iter().filter(|other| {
            other.summary.id != specimen.summary.id && is_logged(other) == is_logged(specimen)
        });
        let stride = inventory.specimens.len().div_ceil(MOST_OTHERS);
        let mut others: Vec<Row> = alike.step_by(stride).filter_map(|other| row_of(&other.record)).collect();
        if others.len() < FEWEST_OTHERS {
            let evidence = |der: Vec<u8>| match is_logged(specimen) {
                true => as_logged(&der),
                false => Evidence::whole([der].into_iter().collect()),
            };
            let ordinary = ordinary_certificates().context("the built-in shapes cannot be drawn from")?;
            let shown = ordinary.into_iter().map(evidence);
            others
                .extend(shown.filter_map(|evidence| row_of(&Record { evidence, ..specimen.record.clone() })));
        }
        let lime = match method {
            None => {
                lime(|row| model.score(row).into(), &row, &model.selection.places().collect_vec(), &others)
            }
            Some(method) => {
                let (points, width): (Vec<_>, _) =
                    (others.iter().map(|other| space.point(other)).collect(), space.places().len());
                let fitted = method.fit(&points.iter().map(|point| &point[..width]).collect::<Vec<_>>());
                lime(|row| (fitted.score)(&space.point(row)[..width]), &row, space.places(), &others)
            }
        };
        Ok(Self { forest: contributions(&model, &row), lime, walk: walk(space, &row, &others) })
    }
}

fn as_logged(der: &[u8]) -> Evidence<'static> {
    let Certificate { subject, issuer, serial, not_before, not_after, .. } =
        Certificate::parse(der).unwrap_or_default();
    let (subject, issuer) = (subject.to_string().into(), issuer.to_string().into());
    let serial = Some(const_hex::encode(serial).into());
    Evidence::Fields(Printed { subject, issuer, spelling: Spelling::Suricata, serial, not_before, not_after })
}

#[derive(Serialize)]
pub struct Weight {
    pub feature: &'static str,
    /// `None` when the input is missing.
    pub value: Option<i16>,
    pub weight: f64,
    pub meaning: &'static str,
}

/// A forest's vote in percent, taken apart: the prior and the weights add up to it.
#[derive(Serialize)]
pub struct Contributions {
    /// The name of the forest that decided.
    pub forest: &'static str,
    pub vote: f64,
    /// The vote before any feature is looked at.
    pub prior: f64,
    /// The largest first.
    pub weights: Vec<Weight>,
}

/// One step down a Half-Space Tree.
#[derive(Serialize)]
pub struct Step {
    pub feature: &'static str,
    /// The side that the certificate takes.
    pub is_at_least: bool,
    pub threshold: f32,
    /// Of a window's 250 certificates, those that came the same way.
    pub company: u16,
}

/// The largest first, without those that are zero.
fn weights(row: &Row, by_place: impl Iterator<Item = (usize, f64)>) -> Vec<Weight> {
    let weight = |(place, weight): (usize, f64)| {
        let (feature, value) = (features::all()[place], Some(row[place]).filter(|&value| value != MISSING));
        Weight { feature: feature.name, value, weight, meaning: feature.meaning }
    };
    let weights = by_place.filter(|entry| entry.1.abs() > 1e-9).map(weight);
    weights.sorted_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs())).collect()
}

fn contributions(model: &Model, row: &Row) -> Contributions {
    let (name, forest) = model.deciding_forest(row);
    let mut changes = [0; size_of::<Row>() / 2];
    forest.trace(row, |step| changes[step.feature] += step.change);
    let percent = |change| 100.0 * f64::from(change) / (255 * forest.trees()) as f64;
    let weights = weights(row, changes.into_iter().map(percent).enumerate());
    let vote = 100.0 * f64::from(forest.vote(row)) / f64::from(CERTAIN);
    Contributions { forest: name, vote, prior: 100.0 * forest.prior(), weights }
}

/// LIME (Ribeiro, Singh and Guestrin, 2016), for any model: a line through its answers when some
/// of the row's values are swapped for another certificate's. Nearer rows weigh more.
pub fn lime(score: impl Fn(&Row) -> f64, row: &Row, places: &[usize], others: &[Row]) -> Vec<Weight> {
    let differing = |place: usize| others.iter().filter(|other| other[place] != row[place]).count();
    let places = places.iter().copied().filter(|&place| differing(place) > 0).collect_vec();
    if places.is_empty() {
        return Vec::new();
    }
    let mut rng = crate::rng(0, "lime");
    let blend = |_| {
        let (mut changed, other, share) = (*row, others.choose(&mut rng).unwrap_or(row), rng.random());
        places.iter().filter(|_| rng.random_bool(share)).for_each(|&place| changed[place] = other[place]);
        let kept: Vec<f32> =
            places.iter().map(|&place| f32::from(u8::from(changed[place] == row[place]))).collect();
        let distance =
            kept.iter().filter(|&&kept| kept == 0.0).count() as f64 / (0.5625 * places.len() as f64);
        (kept, score(&changed), (-distance).exp())
    };
    let blends: Vec<_> = (0..LIME_SAMPLES).map(blend).collect();
    let rows = blends.iter().map(|(kept, score, nearness)| (&kept[..], *score, *nearness));
    let line = linear::ridge(places.len(), rows);
    // A value that nearly all others share adds nothing against them, whatever a change would do.
    let share = |place| differing(place) as f64 / others.len() as f64;
    weights(row, places.into_iter().zip(line).map(|(place, slope)| (place, slope * share(place))))
}

/// The row's way down the Half-Space Tree that isolates it most from the others.
fn walk(space: &Space, row: &Row, others: &[Row]) -> Vec<Step> {
    let detector = space.detector();
    outliers::warm_up(&detector, &others.iter().map(|other| space.point(other)).collect::<Vec<_>>());
    let cuts = detector.loneliest_walk(&detector.locate(&space.point(row)));
    let step = |cut: &leafscore_engine::anomaly::Cut| Step {
        feature: space.feature(cut.dimension),
        is_at_least: cut.is_high,
        threshold: space.value_at(cut.dimension, cut.at),
        company: cut.mass,
    };
    cuts.iter().map(step).collect()
}

/// The walk as a tree with bars.
pub fn picture(steps: &[Step]) -> String {
    let bar = |company: u16| format!("{company:>4} {}", "█".repeat(usize::from(company).div_ceil(8)));
    let mut picture = format!("{:56}{}\n", "all certificates", bar(WINDOW));
    for (depth, Step { feature, is_at_least, threshold, company }) in steps.iter().enumerate() {
        let sign = if *is_at_least { "≥" } else { "<" };
        let test = format!("{}└ {feature} {sign} {threshold:.1}", "  ".repeat(depth));
        picture += format!("{test:56}{}", bar(*company)).trim_end();
        picture.push('\n');
    }
    picture
}

/// Ordinary certificates from the benign shapes, to compare with when the input has too few.
fn ordinary_certificates() -> Result<Vec<Vec<u8>>> {
    let (shapes, mut rng) = (Shapes::built_in()?, crate::rng(0, "ordinary"));
    let benign = shapes.all.iter().filter(|shape| shape.verdict == Tier::Benign).collect_vec();
    let draw = |_| {
        let shape =
            if rng.random_bool(0.5) { shapes.get("public-ca") } else { benign.choose(&mut rng).copied() };
        Some(shapes.sample(shape?, &mut rng).map_err(anyhow::Error::msg))
    };
    (0..WINDOW).filter_map(draw).collect()
}
