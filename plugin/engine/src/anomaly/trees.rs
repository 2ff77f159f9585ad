//! Half-Space Trees (Tan, Ting and Liu, 2011), over points in the unit cube.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The most that a space may have.
pub const DIMENSIONS: usize = 32;
pub const TREES: usize = 25;
pub const HEIGHT: usize = 8;
/// Points from which one profile is learned.
pub const WINDOW: u16 = 250;
/// A walk ends at a node that holds fewer points than this.
const SIZE_LIMIT: u16 = WINDOW / 10;
/// No cut falls this near to an end of its range.
const PADDING: f32 = 0.15;
/// Nodes are numbered from 1 at the root, so the children of `n` are `2n` and `2n + 1`.
pub const NODES: usize = 2 << HEIGHT;

/// Coordinates from 0 to 1.
pub type Point = [f32; DIMENSIONS];
/// The leaf that a point reaches in each tree. A leaf's number spells the path to it.
pub type Leaves = [u16; TREES];

/// One step of a point's way down a tree.
#[expect(missing_docs, reason = "the names say it")]
pub struct Cut {
    pub dimension: usize,
    pub at: f32,
    pub is_high: bool,
    /// The window's points that came the same way.
    pub mass: u16,
}

/// The cuts, which are drawn without seeing any data.
pub struct Trees(Vec<[(u8, f32); NODES / 2]>);

impl Trees {
    pub fn new(dimensions: usize, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let tree = |_| {
            let mut cuts = [(0, 0.0); NODES / 2];
            for node in 1..cuts.len() {
                let mut ranges = [(0f32, 1f32); DIMENSIONS];
                for (parent, is_high) in path(node) {
                    let (dimension, at): (u8, f32) = cuts[parent];
                    let range = &mut ranges[usize::from(dimension)];
                    *range = if is_high { (at, range.1) } else { (range.0, at) };
                }
                // A dimension is chosen in proportion to the width that is left of it.
                let (dimension, (low, high)) = loop {
                    let dimension = rng.random_range(0..dimensions);
                    if rng.random::<f32>() < ranges[dimension].1 - ranges[dimension].0 {
                        break (dimension, ranges[dimension]);
                    }
                };
                cuts[node] = (dimension as u8, low + (high - low) * rng.random_range(PADDING..1.0 - PADDING));
            }
            cuts
        };
        Self((0..TREES).map(tree).collect())
    }

    pub fn leaves(&self, point: &Point) -> Leaves {
        let mut nodes = [1u16; TREES];
        for _ in 0..HEIGHT {
            for (node, cuts) in nodes.iter_mut().zip(&self.0) {
                let (dimension, at) = cuts[usize::from(*node) % cuts.len()];
                *node = 2 * *node + u16::from(point[usize::from(dimension) % DIMENSIONS] >= at);
            }
        }
        nodes
    }

    /// The way down the tree in which the point is left with the least company.
    pub fn loneliest_walk(&self, leaves: &Leaves, masses: &Masses) -> Vec<Cut> {
        let walks = leaves.iter().zip(&self.0).zip(masses.0.chunks(NODES)).map(|((&leaf, cuts), masses)| {
            let cut = |(parent, is_high): (usize, bool)| {
                let (dimension, at) = cuts[parent];
                Cut {
                    dimension: dimension.into(),
                    at,
                    is_high,
                    mass: masses[2 * parent + usize::from(is_high)],
                }
            };
            path(leaf.into()).take_while(|step| masses[step.0] >= SIZE_LIMIT).map(cut).collect::<Vec<_>>()
        });
        walks
            .min_by_key(|walk| {
                walk.iter().zip(1..).map(|(cut, depth)| u32::from(cut.mass) << depth).sum::<u32>()
            })
            .unwrap_or_default()
    }

    /// For each dimension, how sharply its cuts parted the point from the mass.
    pub fn isolation(&self, leaves: &Leaves, masses: &Masses) -> [f32; DIMENSIONS] {
        let mut blame = [0.0; DIMENSIONS];
        for ((&leaf, cuts), masses) in leaves.iter().zip(&self.0).zip(masses.0.chunks(NODES)) {
            for (parent, is_high) in path(leaf.into()).take_while(|step| masses[step.0] >= SIZE_LIMIT) {
                let (before, after) =
                    (f32::from(masses[parent]), f32::from(masses[2 * parent + usize::from(is_high)]));
                blame[usize::from(cuts[parent].0)] += (before / (2.0 * after + 1.0)).ln().max(0.0);
            }
        }
        blame
    }
}

/// How many of a window's points passed through each node.
pub struct Masses(Vec<u16>);

impl Masses {
    pub fn of(window: &[Leaves]) -> Self {
        let mut masses = vec![0; TREES * NODES];
        for (tree, masses) in masses.chunks_mut(NODES).enumerate() {
            window.iter().for_each(|leaves| masses[usize::from(leaves[tree]) % NODES] += 1);
            (1..NODES / 2).rev().for_each(|node| masses[node] = masses[2 * node] + masses[2 * node + 1]);
        }
        Self(masses)
    }

    pub fn scores(&self) -> Scores {
        let mut scores = vec![0u32; TREES * NODES];
        for (scores, masses) in scores.chunks_mut(NODES).zip(self.0.chunks(NODES)) {
            for node in 1..NODES {
                let goes_on = node == 1 || masses[node / 2] >= SIZE_LIMIT;
                scores[node] =
                    scores[node / 2] + if goes_on { u32::from(masses[node]) << node.ilog2() } else { 0 };
            }
        }
        Scores(scores)
    }
}

/// For each node, the sum of mass times two to the depth along the walk to it.
pub struct Scores(Vec<u32>);

impl Scores {
    /// Higher is more ordinary.
    pub fn normality(&self, leaves: &Leaves) -> u32 {
        leaves
            .iter()
            .zip(self.0.as_chunks::<NODES>().0)
            .map(|(&leaf, scores)| scores[usize::from(leaf) % NODES])
            .sum()
    }
}

/// From the root down to a node: each ancestor, and whether the way leads to its high side.
fn path(node: usize) -> impl Iterator<Item = (usize, bool)> {
    (0..node.ilog2()).rev().map(move |below| (node >> (below + 1), node >> below & 1 == 1))
}
