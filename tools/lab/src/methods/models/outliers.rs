//! Models that learn from unlabelled rows.

use super::{Fitted, nearest, sample};
use crate::Rng;
use itertools::Itertools;
use leafscore_engine::anomaly::{DIMENSIONS, Detector, Point, WINDOW};
use rand::{RngExt, seq::IndexedRandom};

/// The rows that a method of quadratic cost learns from.
pub const QUADRATIC_SAMPLE: usize = 2000;

/// Liu, Ting and Zhou (2008), with their 100 trees of 256 rows.
pub fn isolation_forest(rows: &[impl AsRef<[f32]>]) -> Fitted {
    const TREES: usize = 100;
    let size = rows.len().min(256);
    let mut rng = crate::rng(0, "isolation");
    let mut nodes = Vec::new();
    let tree = |_| {
        let chosen: Vec<&[f32]> = rows.sample(&mut rng, size).map(AsRef::as_ref).collect();
        isolate(&mut nodes, &chosen, 0, size.next_power_of_two().ilog2(), &mut rng)
    };
    let roots: Vec<usize> = (0..TREES).map(tree).collect();
    let bytes = size_of_val(&nodes[..]);
    let depth = move |row: &[f32], mut node: usize| loop {
        match nodes[node] {
            Node::Leaf(depth) => return f64::from(depth),
            Node::Cut { column, at, sides } => node = sides[usize::from(row[column as usize] > at)] as usize,
        }
    };
    let score = move |row: &[f32]| {
        let mean = roots.iter().map(|&root| depth(row, root)).sum::<f64>() / TREES as f64;
        (-mean / usual_depth(size).max(1.0)).exp2()
    };
    Fitted { score: Box::new(score), bytes }
}

enum Node {
    Leaf(f32),
    Cut { column: u32, at: f32, sides: [u32; 2] },
}

fn isolate(nodes: &mut Vec<Node>, rows: &[&[f32]], depth: u32, limit: u32, rng: &mut Rng) -> usize {
    let range = |column: usize| {
        let (low, high) = rows.iter().map(|row| row[column]).minmax().into_option()?;
        (low < high).then_some((column, low..high))
    };
    let varying: Vec<_> =
        (0..rows.first().filter(|_| depth < limit).map_or(0, |row| row.len())).filter_map(range).collect();
    let node = match varying.choose(rng).cloned() {
        None => Node::Leaf(depth as f32 + usual_depth(rows.len()) as f32),
        Some((column, range)) => {
            let at = rng.random_range(range);
            let (high, low): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row[column] > at);
            let sides = [low, high].map(|side| isolate(nodes, &side, depth + 1, limit, rng) as u32);
            Node::Cut { column: column as u32, at, sides }
        }
    };
    nodes.push(node);
    nodes.len() - 1
}

/// The mean depth at which a search in a random tree of this many rows fails.
fn usual_depth(rows: usize) -> f64 {
    let rows = rows as f64;
    if rows <= 2.0 {
        (rows - 1.0).max(0.0)
    } else {
        2.0 * ((rows - 1.0).ln() + 0.577_215_664_9) - 2.0 * (rows - 1.0) / rows
    }
}

/// Breunig and others (2000), with 20 neighbours. Equal rows count once, or their density would
/// be infinite.
pub fn local_outlier_factor(rows: &[impl AsRef<[f32]>]) -> Fitted {
    const NEIGHBOURS: usize = 20;
    let mut known: Vec<Vec<f32>> = sample(rows, QUADRATIC_SAMPLE).into_iter().map(Vec::from).collect();
    known.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    known.dedup();
    let around: Vec<_> = known.iter().map(|row| nearest(&known, row, NEIGHBOURS + 1).split_off(1)).collect();
    let reach: Vec<f32> =
        around.iter().map(|near| near.last().map_or(0.0, |farthest| farthest.0.sqrt())).collect();
    let density = move |near: &[(f32, usize)]| {
        near.len() as f64
            / (near.iter().map(|&(squared, other)| f64::from(squared.sqrt().max(reach[other]))).sum::<f64>()
                + 1e-9)
    };
    let densities: Vec<f64> = around.iter().map(|near| density(near)).collect();
    let bytes = known.iter().map(|row| 4 * row.len() + 12).sum();
    let score = move |row: &[f32]| {
        let near = nearest(&known, row, NEIGHBOURS);
        near.iter().map(|&(_, other)| densities[other]).sum::<f64>() / near.len() as f64 / density(&near)
    };
    Fitted { score: Box::new(score), bytes }
}

/// A row, padded with zeros.
pub fn as_point(row: &[f32]) -> Point {
    std::array::from_fn(|dimension| row.get(dimension).copied().unwrap_or(0.0))
}

/// Fills a detector's reference window with a sample of the rows, repeated if they are few.
pub fn warm_up(detector: &Detector, rows: &[impl AsRef<[f32]>]) {
    for (row, number) in sample(rows, WINDOW.into()).into_iter().cycle().zip(0..u64::from(WINDOW)) {
        detector.observe(&detector.locate(&as_point(row)), number);
    }
}

/// The sensor's trees. Rows lie in the unit cube, and have at most [`DIMENSIONS`] numbers.
pub fn half_space_trees(rows: &[impl AsRef<[f32]>]) -> Fitted {
    let detector = Detector::new(rows.first().map_or(1, |row| row.as_ref().len().min(DIMENSIONS)), 1);
    warm_up(&detector, rows);
    let score = move |row: &[f32]| {
        1.0 - detector.rate(&detector.locate(&as_point(row))).map_or(0.0, |rating| rating.share())
    };
    Fitted { score: Box::new(score), bytes: Detector::BYTES }
}
