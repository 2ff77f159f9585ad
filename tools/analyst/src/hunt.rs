//! Ranks certificates by how odd they are among the others.

use crate::{
    Inventory,
    models::{Fitted, classical, outliers},
};
use ahash::AHashMap;
use leafscore_engine::anomaly::{DIMENSIONS, Point};
use rayon::prelude::*;

/// Fewer certificates have no "usual" to differ from.
const FEWEST: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    IsolationForest,
    HalfSpaceTrees,
    OneClassSvm,
    LocalOutlierFactor,
}

pub const METHODS: [(&str, Method); 4] = [
    ("isolation-forest", Method::IsolationForest),
    ("half-space-trees", Method::HalfSpaceTrees),
    ("one-class-svm", Method::OneClassSvm),
    ("local-outlier-factor", Method::LocalOutlierFactor),
];

impl Method {
    /// The most certificates that a quadratic method learns from.
    pub fn sample(self) -> Option<usize> {
        matches!(self, Self::OneClassSvm | Self::LocalOutlierFactor).then_some(outliers::QUADRATIC_SAMPLE)
    }

    pub fn fit(self, rows: &[&[f32]]) -> anyhow::Result<Fitted> {
        Ok(match self {
            Self::IsolationForest => outliers::isolation_forest(rows),
            Self::HalfSpaceTrees => outliers::half_space_trees(rows),
            Self::OneClassSvm => classical::one_class_svm(rows)?,
            Self::LocalOutlierFactor => outliers::local_outlier_factor(rows),
        })
    }
}

pub struct Find {
    /// A place in the inventory.
    pub specimen: usize,
    /// On the method's own scale.
    pub oddness: f64,
    /// The features in which it is farthest from the rest.
    pub features: Vec<&'static str>,
}

/// The oddest first.
pub fn hunt(inventory: &Inventory, method: Method, top: usize) -> anyhow::Result<Vec<Find>> {
    let (points, width) = (inventory.points(), inventory.space.places().len());
    anyhow::ensure!(
        points.len() >= FEWEST,
        "hunting needs at least {FEWEST} distinct certificates, and there are {}",
        points.len()
    );
    let rows: Vec<&[f32]> = points.iter().map(|point| &point[..width]).collect();
    let model = method.fit(&rows)?;
    // Most certificates share their point with others.
    let key = |point: &Point| point.map(f32::to_bits);
    let distinct: Vec<_> = points
        .iter()
        .map(|point| (key(point), &point[..width]))
        .collect::<AHashMap<_, _>>()
        .into_iter()
        .collect();
    let scores: AHashMap<_, _> = distinct
        .par_iter()
        .map(|(key, row)| (*key, (model.score)(row)))
        .collect::<Vec<_>>()
        .into_iter()
        .collect();
    let mut ranked: Vec<(f64, usize)> = points.iter().map(|point| scores[&key(point)]).zip(0..).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

    let centre = Centre::of(&points);
    let find = |&(oddness, specimen): &(f64, usize)| {
        let name = |(dimension, _): (usize, bool)| inventory.space.feature(dimension);
        Find { specimen, oddness, features: centre.departures(&points[specimen]).map(name).collect() }
    };
    Ok(ranked.iter().take(top).map(find).collect())
}

/// The mean and spread of some points.
pub(crate) struct Centre {
    pub mean: Point,
    spread: Point,
}

impl Centre {
    pub fn of(points: &[Point]) -> Self {
        let mean_of = |value: &dyn Fn(&Point) -> f32| {
            (points.iter().map(|point| f64::from(value(point))).sum::<f64>() / points.len() as f64) as f32
        };
        let mean: Point = std::array::from_fn(|at| mean_of(&|point| point[at]));
        Self {
            mean,
            spread: std::array::from_fn(|at| mean_of(&|point| (point[at] - mean[at]).powi(2)).sqrt()),
        }
    }

    /// Up to three dimensions in which a point stands out, and whether it is above the mean.
    pub fn departures(&self, point: &Point) -> impl Iterator<Item = (usize, bool)> {
        let mut distances: Vec<(f32, usize)> =
            (0..DIMENSIONS).map(|at| ((point[at] - self.mean[at]) / (self.spread[at] + 0.01), at)).collect();
        distances.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        distances
            .into_iter()
            .take(3)
            .filter(|(distance, _)| distance.abs() > 0.3)
            .map(|(distance, at)| (at, distance > 0.0))
    }
}
