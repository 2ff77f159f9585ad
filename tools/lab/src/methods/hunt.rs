//! Ranks certificates by how odd they are among the others.

use super::{
    inventory::Summary,
    models::{Fitted, need, outliers, svm},
};
use ahash::{AHashMap, AHashSet, RandomState};
use anyhow::Context;
use anyhow::Result;
use itertools::Itertools;
use leafscore_core::Verdict;
use leafscore_engine::anomaly::{DIMENSIONS, Point, Space};
use leafscore_input::{Record, Scorer};
use rayon::prelude::*;
use std::{
    collections::hash_map::Entry,
    fs::File,
    io::{BufRead, BufReader, BufWriter, Seek, Write},
    net::SocketAddr,
};

/// Fewer certificates have no "usual" to differ from.
const FEWEST: usize = 3;
const NO_FILE: &str = "cannot use a temporary file";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// How few random cuts part it from the rest.
    IsolationForest,
    /// How empty its cells are in the sensor's trees.
    HalfSpaceTrees,
    /// How far it lies outside a boundary round the rest.
    OneClassSvm,
    /// How much thinner the crowd is round it than round its neighbours.
    LocalOutlierFactor,
}

/// Each method by its name. The first is the default.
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

    pub fn fit(self, rows: &[&[f32]]) -> Fitted {
        match self {
            Self::IsolationForest => outliers::isolation_forest(rows),
            Self::HalfSpaceTrees => outliers::half_space_trees(rows),
            Self::OneClassSvm => svm::one_class_svm(rows),
            Self::LocalOutlierFactor => outliers::local_outlier_factor(rows),
        }
    }
}

pub struct Find {
    pub summary: Summary,
    /// On the method's own scale.
    pub oddness: f64,
    /// The features in which it is farthest from the rest.
    pub features: Vec<&'static str>,
}

/// Certificates by the million. Only a few are ever printed, so their text waits in a temporary file.
pub struct Census {
    space: Space,
    /// In the order first seen, as are the lines of `texts`.
    members: Vec<Member>,
    /// A member's place, by a hash of its id.
    places: AHashMap<u64, u32>,
    /// Most certificates share their point with others. Each has its number here.
    points: AHashMap<[u32; DIMENSIONS], u32>,
    servers: AHashSet<(u32, SocketAddr)>,
    texts: BufWriter<File>,
    hasher: RandomState,
}

struct Member {
    count: u64,
    point: u32,
    score: u8,
    servers: u8,
}

impl Census {
    pub fn new() -> Result<Self> {
        Ok(Self {
            space: Space::of_certificates(),
            members: Vec::new(),
            places: AHashMap::new(),
            points: AHashMap::new(),
            servers: AHashSet::new(),
            texts: BufWriter::new(tempfile::tempfile().context(NO_FILE)?),
            hasher: RandomState::new(),
        })
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// Counts a record, if it has a certificate or refers to one that was counted.
    pub fn add(&mut self, scorer: &Scorer, record: &Record<'_>, verdict: &Verdict) -> Result<()> {
        let Some(id) = record.certificate_id() else { return Ok(()) };
        let score = verdict.score.unwrap_or(0);
        let place = match self.places.entry(self.hasher.hash_one(&id)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(_) if verdict.score.is_none() => return Ok(()),
            Entry::Vacant(new) => {
                let Some(([subject, issuer], point)) = record.names().zip(scorer.point(&self.space, record))
                else {
                    return Ok(());
                };
                writeln!(self.texts, "{}", serde_json::to_string(&[id, subject, issuer])?)
                    .context(NO_FILE)?;
                let next = self.points.len() as u32;
                let point = *self.points.entry(point.map(f32::to_bits)).or_insert(next);
                self.members.push(Member { count: 0, point, score, servers: 0 });
                *new.insert(self.members.len() as u32 - 1)
            }
        };
        let member = &mut self.members[place as usize];
        (member.count, member.score) = (member.count.saturating_add(record.count), member.score.max(score));
        let server = record.server.filter(|_| usize::from(member.servers) < Summary::MOST_SERVERS);
        member.servers += u8::from(server.is_some_and(|server| self.servers.insert((place, server))));
        Ok(())
    }

    /// The oddest first.
    pub fn hunt(self, method: Method, top: usize) -> Result<Vec<Find>> {
        let Self { space, members, places, points: numbered, servers, texts, .. } = self;
        need("hunting", FEWEST, "distinct certificates", members.len())?;
        drop(places);
        let (mut points, width) = (vec![[0.0; DIMENSIONS]; numbered.len()], space.places().len());
        numbered.into_iter().for_each(|(bits, number)| points[number as usize] = bits.map(f32::from_bits));
        let all = members.iter().map(|member| &points[member.point as usize]);
        let model = method.fit(&all.clone().map(|point| &point[..width]).collect::<Vec<_>>());
        let scores: Vec<f64> = points.par_iter().map(|point| (model.score)(&point[..width])).collect();
        let oddness = |place: u32| scores[members[place as usize].point as usize];
        let mut ranked: Vec<u32> = (0..members.len() as u32).collect();
        ranked.sort_by(|&a, &b| oddness(b).total_cmp(&oddness(a)));
        ranked.truncate(top);

        let mut summaries: AHashMap<u32, Summary> =
            ranked.iter().map(|&place| (place, Summary::default())).collect();
        let mut file = texts.into_inner().context(NO_FILE)?;
        file.rewind()?;
        for (line, (place, member)) in BufReader::new(file).lines().zip((0..).zip(&members)) {
            let (line, Some(summary)) = (line.context(NO_FILE)?, summaries.get_mut(&place)) else { continue };
            [summary.id, summary.subject, summary.issuer] = serde_json::from_str(&line)?;
            (summary.score, summary.count) = (Some(member.score), member.count);
        }
        for (place, server) in servers {
            summaries.entry(place).and_modify(|summary| summary.servers.push(server));
        }
        let centre = Centre::of(all);
        let find = |place: u32| {
            let mut summary = summaries.remove(&place).unwrap_or_default();
            summary.servers.sort_unstable();
            let departures = centre.departures(&points[members[place as usize].point as usize]);
            let features = departures.map(|(at, _)| space.feature(at)).collect();
            Find { summary, oddness: oddness(place), features }
        };
        Ok(ranked.into_iter().map(find).collect())
    }
}

/// The mean and spread of some points.
pub(crate) struct Centre {
    pub mean: Point,
    spread: Point,
}

impl Centre {
    pub fn of<'p>(points: impl ExactSizeIterator<Item = &'p Point> + Clone) -> Self {
        let mean_of = |value: &dyn Fn(&Point) -> f32| {
            (points.clone().map(|point| f64::from(value(point))).sum::<f64>() / points.len() as f64) as f32
        };
        let mean: Point = std::array::from_fn(|at| mean_of(&|point| point[at]));
        let spread = std::array::from_fn(|at| mean_of(&|point| (point[at] - mean[at]).powi(2)).sqrt());
        Self { mean, spread }
    }

    /// Up to three dimensions in which a point stands out, and whether it is above the mean.
    pub fn departures(&self, point: &Point) -> impl Iterator<Item = (usize, bool)> {
        let distances =
            (0..DIMENSIONS).map(|at| (at, (point[at] - self.mean[at]) / (self.spread[at] + 0.01)));
        let farthest = distances.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs())).take(3);
        farthest.filter(|(_, distance)| distance.abs() > 0.3).map(|(at, distance)| (at, distance > 0.0))
    }
}
