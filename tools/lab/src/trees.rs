//! Grows a Random Forest: bootstrap samples, random features at each split, Gini impurity.

use crate::Rng;
use leafscore_core::{
    features::Row,
    forest::{MAX_DEPTH, StoredNode},
};
use rand::RngExt;
use rayon::prelude::*;

const BINS: usize = 256;

#[derive(Clone, Copy)]
pub struct Growth {
    pub trees: usize,
    /// Features that each split chooses among.
    pub features_tried: usize,
    /// Bootstrap draws that a leaf must hold.
    pub min_leaf: u32,
    pub max_depth: usize,
    /// Nodes hold the most frequent class, rather than the share of class one.
    pub elects: bool,
}

impl Growth {
    /// The forest of both papers, over this many features.
    pub fn as_published(features: usize) -> Self {
        let features_tried = features.isqrt();
        Self { trees: 100, features_tried, min_leaf: 1, max_depth: MAX_DEPTH, elects: false }
    }
}

pub struct Grown {
    /// Splits refer to features by their place in a [`Row`].
    pub nodes: Vec<StoredNode>,
    /// The share of all impurity removed, by place in a [`Row`].
    pub importance: Vec<f64>,
}

/// A feature's values as ranks, so that a split is found by counting instead of sorting.
struct Column {
    feature: u8,
    bins: Vec<u8>,
    /// The lowest and highest value in each bin.
    bounds: Vec<(i16, i16)>,
}

impl Column {
    fn new(rows: &[&Row], feature: usize) -> Self {
        let slot = |row: &Row| usize::from(row[feature].abs_diff(i16::MIN));
        let mut counts = vec![0usize; 1 << 16];
        rows.iter().for_each(|row| counts[slot(row)] += 1);
        let present: Vec<usize> = (0..counts.len()).filter(|&slot| counts[slot] > 0).collect();
        // With too many values, rare neighbours share a bin. Frequent ones keep their own.
        let mut capacity = 0;
        loop {
            let (mut bounds, mut bin_of, mut filled) = (Vec::<(i16, i16)>::new(), vec![0u8; 1 << 16], 0);
            for &slot in &present {
                let value = i16::MIN.wrapping_add_unsigned(slot as u16);
                filled += counts[slot];
                match bounds.last_mut() {
                    Some(bin) if filled <= capacity => bin.1 = value,
                    _ => {
                        bounds.push((value, value));
                        filled = counts[slot];
                    }
                }
                bin_of[slot] = (bounds.len() - 1) as u8;
            }
            if bounds.len() <= BINS {
                let bins = rows.iter().map(|row| bin_of[slot(row)]).collect();
                return Self { feature: feature as u8, bins, bounds };
            }
            capacity += capacity / 4 + 2;
        }
    }
}

/// A row in a tree's bootstrap sample.
#[derive(Clone, Copy)]
struct Draw {
    row: u32,
    count: u16,
    class: u8,
}

struct Split {
    column: usize,
    /// The last bin on the low side, and the first that is not empty on the high side.
    bins: (usize, usize),
    purity: f64,
}

fn columns(rows: &[&Row], features: &[usize]) -> Vec<Column> {
    features.par_iter().map(|&feature| Column::new(rows, feature)).collect()
}

/// The trees test only `features`, which are places in a row.
pub fn grow(rows: &[&Row], classes: &[u8], features: &[usize], growth: Growth, seed: u64) -> Grown {
    let columns = columns(rows, features);
    let class_count = classes.iter().max().map_or(0, |&class| usize::from(class)).max(1) + 1;
    let grow_tree = |number: usize| {
        let mut tree = Tree::new(&columns, growth, class_count, crate::rng(seed, &format!("tree {number}")));
        let mut counts = vec![0u16; rows.len()];
        for _ in 0..rows.len() {
            counts[tree.rng.random_range(0..rows.len())] += 1;
        }
        let draws = counts.iter().zip(classes).enumerate().filter(|(_, (count, _))| **count > 0);
        let mut draws: Vec<Draw> =
            draws.map(|(row, (&count, &class))| Draw { row: row as u32, count, class }).collect();
        tree.branch(&mut draws, 0, columns.len());
        tree.grown
    };
    let trees: Vec<Grown> = (0..growth.trees).into_par_iter().map(grow_tree).collect();

    let mut importance: Vec<f64> =
        (0..BINS).map(|at| trees.iter().map(|tree| tree.importance[at]).sum()).collect();
    let total = importance.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    importance.iter_mut().for_each(|share| *share /= total);
    Grown { nodes: trees.into_iter().flat_map(|tree| tree.nodes).collect(), importance }
}

/// Grows on each leaf of a two-class forest that gets one of the first `new` rows wrong, and
/// leaves all else as it is. The other rows stand for what the forest already knows.
pub fn refine(
    forest: &[StoredNode],
    rows: &[&Row],
    classes: &[u8],
    new: usize,
    features: &[usize],
    growth: Growth,
) -> Vec<StoredNode> {
    /// A new row outweighs this many old ones that it cannot be told from.
    const NEW_ROW_WEIGHT: u16 = 200;
    let columns = columns(rows, features);
    let mut tree = Tree::new(&columns, growth, 2, crate::rng(0, "refinement"));
    let draw =
        |(row, &class)| Draw { row: row as u32, count: if row < new { NEW_ROW_WEIGHT } else { 1 }, class };
    let mut pending: Vec<(Vec<Draw>, usize)> = Vec::new();
    for &node in forest {
        let (mut draws, depth) =
            pending.pop().unwrap_or_else(|| (classes.iter().enumerate().map(draw).collect(), 0));
        match node {
            StoredNode::Leaf { value }
                if draws.iter().any(|d| (d.row as usize) < new && d.class != u8::from(value >= 128)) =>
            {
                tree.branch(&mut draws, depth, columns.len());
            }
            StoredNode::Leaf { .. } => tree.grown.nodes.push(node),
            StoredNode::Split { feature, threshold, .. } => {
                tree.grown.nodes.push(node);
                let (low, high) =
                    draws.iter().partition(|draw| rows[draw.row as usize][usize::from(feature)] <= threshold);
                pending.extend([(high, depth + 1), (low, depth + 1)]);
            }
        }
    }
    tree.grown.nodes
}

struct Tree<'a> {
    columns: &'a [Column],
    growth: Growth,
    class_count: usize,
    rng: Rng,
    histogram: Vec<u32>,
    /// Columns, with those found constant on the current path moved to the end.
    candidates: Vec<usize>,
    grown: Grown,
}

impl<'a> Tree<'a> {
    fn new(columns: &'a [Column], growth: Growth, class_count: usize, rng: Rng) -> Self {
        let grown = Grown { nodes: Vec::new(), importance: vec![0.0; BINS] };
        let (histogram, candidates) = (vec![0; BINS * class_count], (0..columns.len()).collect());
        Self { columns, growth, class_count, rng, histogram, candidates, grown }
    }

    fn branch(&mut self, draws: &mut [Draw], depth: usize, mut varying: usize) {
        let mut totals = vec![0u32; self.class_count];
        draws.iter().for_each(|draw| totals[usize::from(draw.class)] += u32::from(draw.count));
        let size: u32 = totals.iter().sum();
        let value = if self.growth.elects {
            (0..totals.len()).rev().max_by_key(|&class| totals[class]).unwrap_or(0) as u8
        } else {
            (255.0 * f64::from(totals[1]) / f64::from(size.max(1))).round() as u8
        };
        let is_final = totals.contains(&size)
            || size < 2 * self.growth.min_leaf
            || depth >= self.growth.max_depth.min(MAX_DEPTH);
        let Some(split) = (if is_final { None } else { self.best_split(draws, &totals, &mut varying) })
        else {
            return self.grown.nodes.push(StoredNode::Leaf { value });
        };

        let column = &self.columns[split.column];
        let (below, above) = (column.bounds[split.bins.0].1, column.bounds[split.bins.1].0);
        // Missing is no number, so nothing lies halfway between it and one.
        let threshold =
            if below == i16::MIN { below } else { ((i32::from(below) + i32::from(above)) >> 1) as i16 };
        let mut low = 0;
        for at in 0..draws.len() {
            let is_low = usize::from(column.bins[draws[at].row as usize]) <= split.bins.0;
            draws.swap(at, low);
            low += usize::from(is_low);
        }
        self.grown.importance[usize::from(column.feature)] +=
            split.purity - purity(totals.iter().copied(), size);
        let start = self.grown.nodes.len();
        self.grown.nodes.push(StoredNode::Split { feature: column.feature, threshold, value });
        let (low, high) = draws.split_at_mut(low);
        self.branch(low, depth + 1, varying);
        self.branch(high, depth + 1, varying);

        if let [_, StoredNode::Leaf { value: low }, StoredNode::Leaf { value: high }] =
            self.grown.nodes[start..]
            && low == high
        {
            self.grown.nodes.splice(start.., [StoredNode::Leaf { value: low }]);
        }
    }

    fn best_split(&mut self, draws: &[Draw], totals: &[u32], varying: &mut usize) -> Option<Split> {
        let size: u32 = totals.iter().sum();
        let mut best: Option<Split> = None;
        let mut low = vec![0u32; self.class_count];
        let mut tried = 0;
        while tried < self.growth.features_tried.min(*varying) {
            self.candidates.swap(tried, self.rng.random_range(tried..*varying));
            let column = self.candidates[tried];
            let occupied = count(&mut self.histogram, self.class_count, &self.columns[column], draws);

            low.fill(0);
            let (mut low_size, mut previous, mut varies) = (0, None, false);
            for bin in set_bits(occupied) {
                if let Some(previous) = previous.replace(bin) {
                    varies = true;
                    let high = totals.iter().zip(&low).map(|(total, low)| total - low);
                    let purity = purity(low.iter().copied(), low_size) + purity(high, size - low_size);
                    if low_size.min(size - low_size) >= self.growth.min_leaf
                        && best.as_ref().is_none_or(|best| purity > best.purity)
                    {
                        best = Some(Split { column, bins: (previous, bin), purity });
                    }
                }
                for (low, count) in low.iter_mut().zip(&mut self.histogram[bin * self.class_count..]) {
                    low_size += *count;
                    *low += std::mem::take(count);
                }
            }
            if varies {
                tried += 1;
            } else {
                *varying -= 1;
                self.candidates.swap(tried, *varying);
            }
        }
        best
    }
}

/// Adds the draws to a histogram by bin and class, and gives the bins that hold any.
fn count(histogram: &mut [u32], classes: usize, column: &Column, draws: &[Draw]) -> [u64; BINS / 64] {
    let mut occupied = [0u64; BINS / 64];
    let bin_of = |draw: &Draw| usize::from(column.bins[draw.row as usize]);
    if classes > 2 || draws.len() < 4 * BINS {
        for draw in draws {
            histogram[bin_of(draw) * classes + usize::from(draw.class)] += u32::from(draw.count);
            occupied[bin_of(draw) / 64] |= 1 << (bin_of(draw) % 64);
        }
        return occupied;
    }
    // Most draws fall in one bin, and each addition to it would wait for the one before.
    let mut lanes = [[[0u32; 2]; BINS]; 4];
    for four in draws.chunks(lanes.len()) {
        for (lane, draw) in lanes.iter_mut().zip(four) {
            lane[bin_of(draw)][usize::from(draw.class & 1)] += u32::from(draw.count);
        }
    }
    for (bin, totals) in histogram.as_chunks_mut::<2>().0.iter_mut().enumerate().take(column.bounds.len()) {
        *totals = [0, 1].map(|class| lanes.iter().map(|lane| lane[bin][class]).sum());
        occupied[bin / 64] |= u64::from(*totals != [0, 0]) << (bin % 64);
    }
    occupied
}

/// The node's size, less its Gini impurity weighted by that size.
fn purity(counts: impl Iterator<Item = u32>, size: u32) -> f64 {
    counts.map(|count| u64::from(count).pow(2)).sum::<u64>() as f64 / f64::from(size.max(1))
}

fn set_bits(words: [u64; BINS / 64]) -> impl Iterator<Item = usize> {
    words.into_iter().enumerate().flat_map(|(at, word)| {
        let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
        rest.take_while(|&word| word != 0).map(move |word| at * 64 + word.trailing_zeros() as usize)
    })
}
