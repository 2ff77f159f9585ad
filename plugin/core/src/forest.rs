//! Decision trees in flat arrays.

use crate::features::Row;
use serde::{Deserialize, Serialize};

/// Trees walked side by side, so that the processor overlaps their memory reads.
const LANES: usize = 8;
/// A deeper tree is refused.
pub const MAX_DEPTH: usize = 64;
/// The vote of a forest whose trees are all certain.
pub const CERTAIN: u16 = 10_000;

/// A node as it is stored. A forest is its trees in preorder, so it cannot hold a cycle.
///
/// `value` is the share of positive training rows at the node, out of 255, or a class number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub enum StoredNode {
    Leaf {
        value: u8,
    },
    /// Rows whose feature is at most the threshold take the first child.
    Split {
        feature: u8,
        threshold: i16,
        value: u8,
    },
}

/// A leaf is its own first child, with a threshold that nothing exceeds.
#[derive(Clone, Copy, Default)]
struct Node {
    first_child: u32,
    threshold: i16,
    feature: u8,
    value: u8,
}

impl Node {
    fn child(self, row: &Row) -> u32 {
        self.first_child + u32::from(row[usize::from(self.feature)] > self.threshold)
    }
}

/// One decision on a row's way down a tree.
#[expect(missing_docs, reason = "the names say it")]
pub struct Step {
    pub feature: usize,
    /// The feature was above the threshold.
    pub high: bool,
    /// How the node's value changed, out of 255.
    pub change: i32,
}

/// Trees laid out for inference.
pub struct Forest {
    /// Starts with a leaf of value zero, on which unused lanes idle.
    nodes: Vec<Node>,
    roots: Vec<u32>,
}

impl Forest {
    /// `None` unless the nodes form one or more whole trees no deeper than [`MAX_DEPTH`].
    pub fn new(stored: &[StoredNode]) -> Option<Self> {
        let mut nodes = Vec::with_capacity(stored.len() + 1);
        nodes.push(Node { threshold: i16::MAX, ..Node::default() });
        let mut roots = Vec::new();
        let mut unfilled: Vec<(u32, usize)> = Vec::new();
        for &node in stored {
            let (place, depth) = unfilled.pop().unwrap_or_else(|| {
                roots.push(nodes.len() as u32);
                nodes.push(Node::default());
                (nodes.len() as u32 - 1, 0)
            });
            nodes[place as usize] = match node {
                StoredNode::Leaf { value } => {
                    Node { first_child: place, threshold: i16::MAX, feature: 0, value }
                }
                StoredNode::Split { .. } if depth == MAX_DEPTH => return None,
                StoredNode::Split { feature, threshold, value } => {
                    let first_child = nodes.len() as u32;
                    nodes.extend([Node::default(); 2]);
                    unfilled.extend([(first_child + 1, depth + 1), (first_child, depth + 1)]);
                    Node { first_child, threshold, feature, value }
                }
            };
        }
        (unfilled.is_empty() && !roots.is_empty()).then_some(Self { nodes, roots })
    }

    /// How many there are.
    pub fn trees(&self) -> usize {
        self.roots.len()
    }

    /// The mean of the roots, from 0 to 1: the vote before any feature is looked at.
    pub fn prior(&self) -> f64 {
        self.roots.iter().map(|&root| f64::from(self.nodes[root as usize].value)).sum::<f64>()
            / (255 * self.trees()) as f64
    }

    /// The mean of the leaves, from 0 to [`CERTAIN`].
    pub fn vote(&self, row: &Row) -> u16 {
        let mut sum = 0;
        self.walk(row, |_, _| {}, |value| sum += u64::from(value));
        (sum * u64::from(CERTAIN) / (255 * self.trees() as u64)) as u16
    }

    /// The class that most trees name, and their share from 0 to [`CERTAIN`].
    pub fn elect(&self, row: &Row) -> (u8, u16) {
        let mut votes = [0usize; 256];
        self.walk(row, |_, _| {}, |class| votes[usize::from(class)] += 1);
        let class = (0..=u8::MAX).max_by_key(|&class| votes[usize::from(class)]).unwrap_or(0);
        (class, (votes[usize::from(class)] * usize::from(CERTAIN) / self.trees()) as u16)
    }

    /// Visits every decision of every tree, several trees at a time. One that has reached its leaf
    /// meanwhile gives low steps of feature zero that change nothing. The changes add up to the
    /// leaves less the roots.
    #[inline]
    pub fn trace(&self, row: &Row, mut visit: impl FnMut(Step)) {
        let step = |node: Node, child: u32| {
            visit(Step {
                feature: node.feature.into(),
                high: child > node.first_child,
                change: i32::from(self.nodes[child as usize].value) - i32::from(node.value),
            })
        };
        self.walk(row, step, |_| {});
    }

    #[inline]
    fn walk(&self, row: &Row, mut step: impl FnMut(Node, u32), mut leaf: impl FnMut(u8)) {
        for roots in self.roots.chunks(LANES) {
            let mut places: [u32; LANES] = std::array::from_fn(|lane| *roots.get(lane).unwrap_or(&0));
            loop {
                let mut moved = 0;
                for place in &mut places {
                    let node = self.nodes[*place as usize];
                    let child = node.child(row);
                    step(node, child);
                    moved |= child ^ *place;
                    *place = child;
                }
                if moved == 0 {
                    break;
                }
            }
            places[..roots.len()].iter().for_each(|&place| leaf(self.nodes[place as usize].value));
        }
    }
}
