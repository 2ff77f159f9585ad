//! Half-Space Trees (Tan, Ting and Liu, 2011), over points in the unit cube.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::sync::LazyLock;

/// The most that a space may have.
pub const DIMENSIONS: usize = 32;
pub const TREES: usize = 25;
/// Trees that are walked side by side, in registers.
const LANES: usize = 5;
const _: () = assert!(TREES.is_multiple_of(LANES));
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
        let mut leaves = [0; TREES];
        for (leaves, trees) in leaves.as_chunks_mut::<LANES>().0.iter_mut().zip(self.0.as_chunks::<LANES>().0)
        {
            let mut nodes = [1usize; LANES];
            for _ in 0..HEIGHT {
                for (node, cuts) in nodes.iter_mut().zip(trees) {
                    let (dimension, at) = cuts[*node % cuts.len()];
                    *node = 2 * *node + usize::from(point[usize::from(dimension) % DIMENSIONS] >= at);
                }
            }
            *leaves = nodes.map(|node| node as u16);
        }
        leaves
    }

    /// The way down the tree in which the point is left with the least company.
    pub fn loneliest_walk(&self, leaves: &Leaves, masses: &Masses) -> Vec<Cut> {
        let walks = leaves.iter().zip(&self.0).zip(&masses.0).map(|((&leaf, cuts), masses)| {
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
        static LOGARITHMS: LazyLock<[f32; 512]> =
            LazyLock::new(|| std::array::from_fn(|at| (at as f32).ln()));
        let logarithms = &*LOGARITHMS;
        let ln = |mass: u16| logarithms[usize::from(mass) % logarithms.len()];
        let mut blame = [0.0; DIMENSIONS];
        for ((&leaf, cuts), masses) in leaves.iter().zip(&self.0).zip(&masses.0) {
            for (parent, is_high) in path(leaf.into()).take_while(|step| masses[step.0] >= SIZE_LIMIT) {
                let (before, after) = (masses[parent], masses[2 * parent + usize::from(is_high)]);
                blame[usize::from(cuts[parent].0)] += (ln(before) - ln(2 * after + 1)).max(0.0);
            }
        }
        blame
    }
}

/// How many of a window's points passed through each node.
pub struct Masses(Vec<[u16; NODES]>);

impl Masses {
    pub fn of(window: &[Leaves]) -> Self {
        let mut trees = vec![[0; NODES]; TREES];
        for leaves in window {
            trees.iter_mut().zip(leaves).for_each(|(masses, &leaf)| masses[usize::from(leaf) % NODES] += 1);
        }
        for masses in &mut trees {
            for depth in (0..HEIGHT).rev() {
                let (parents, children) = masses[1 << depth..].split_at_mut(1 << depth);
                parents
                    .iter_mut()
                    .zip(children.as_chunks().0)
                    .for_each(|(mass, [low, high])| *mass = low + high);
            }
        }
        Self(trees)
    }

    pub fn scores(&self) -> Scores {
        let of_tree = |masses: &[u16; NODES]| {
            let mut scores = [0; NODES / 2];
            spread(masses, 1, masses[1].into(), &mut scores);
            scores
        };
        Scores(self.0.iter().map(of_tree).collect())
    }
}

/// Fills in the scores of the leaves under a node. Most lie under a node at which the walk has ended.
fn spread(masses: &[u16; NODES], node: usize, score: u32, leaves: &mut [u32]) {
    if leaves.len() == 1 || masses[node] < SIZE_LIMIT {
        return leaves.fill(score);
    }
    let (low, high) = leaves.split_at_mut(leaves.len() / 2);
    for (child, leaves) in [(2 * node, low), (2 * node + 1, high)] {
        spread(masses, child, score + (u32::from(masses[child]) << child.ilog2()), leaves);
    }
}

/// For each leaf, the sum of mass times two to the depth along the walk to it.
pub struct Scores(Vec<[u32; NODES / 2]>);

impl Scores {
    /// Higher is more ordinary.
    pub fn normality(&self, leaves: &Leaves) -> u32 {
        leaves.iter().zip(&self.0).map(|(&leaf, scores)| scores[usize::from(leaf) % scores.len()]).sum()
    }
}

/// From the root down to a node: each ancestor, and whether the way leads to its high side.
fn path(node: usize) -> impl Iterator<Item = (usize, bool)> {
    (0..node.ilog2()).rev().map(move |below| (node >> (below + 1), node >> below & 1 == 1))
}
