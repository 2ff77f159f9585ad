//! The two-layer graph convolutional network of Liu and others (2022), as the IMDA report
//! describes it. Certificates and their attributes are nodes, joined by TF-IDF and PMI edges.
//!
//! With one-hot nodes and a sparse graph, the gradient is three products, so it is written out.

use ndarray::{Array2, Zip};
use rand::RngExt;
use std::{collections::BTreeMap, ops::Range};

const HIDDEN: usize = 16;
const EPOCHS: usize = 60;
const LEARNING_RATE: f32 = 0.05;
const DROPOUT: f64 = 0.5;

/// A certificate's attributes, each once.
pub type Document = Vec<String>;

struct Graph<'d> {
    /// Certificates come first, and then these.
    attributes: BTreeMap<&'d str, usize>,
    /// Normalised, symmetric, and with each node's own loop.
    edges: Vec<(usize, usize, f32)>,
    nodes: usize,
}

impl<'d> Graph<'d> {
    fn new(documents: &[&'d Document]) -> Self {
        let (mut attributes, mut frequency, mut together) =
            (BTreeMap::new(), BTreeMap::<usize, f32>::new(), BTreeMap::<_, f32>::new());
        let mut node = |attribute: &'d String| {
            let next = documents.len() + attributes.len();
            *attributes.entry(attribute.as_str()).or_insert(next)
        };
        let members: Vec<Vec<usize>> =
            documents.iter().map(|document| document.iter().map(&mut node).collect()).collect();
        for members in &members {
            for &a in members {
                *frequency.entry(a).or_default() += 1.0;
                members.iter().filter(|&&b| a < b).for_each(|&b| *together.entry((a, b)).or_default() += 1.0);
            }
        }
        let (total, frequency, nodes) =
            (documents.len() as f32, &frequency, documents.len() + attributes.len());
        let tf_idf = members.iter().enumerate().flat_map(|(document, members)| {
            members.iter().map(move |&a| (document, a, (total / frequency[&a]).ln()))
        });
        let pmi = together
            .iter()
            .map(|(&(a, b), count)| (a, b, (count * total / frequency[&a] / frequency[&b]).ln()));
        let both_ways = tf_idf
            .chain(pmi)
            .filter(|edge| edge.2 > 0.0)
            .flat_map(|(a, b, weight)| [(a, b, weight), (b, a, weight)]);
        let mut edges: Vec<_> = both_ways.chain((0..nodes).map(|node| (node, node, 1.0))).collect();
        let mut degree = vec![0.0f32; nodes];
        edges.iter().for_each(|edge| degree[edge.0] += edge.2);
        edges.iter_mut().for_each(|edge| edge.2 /= (degree[edge.0] * degree[edge.1]).sqrt());
        Self { attributes, edges, nodes }
    }

    fn spread(&self, values: &Array2<f32>) -> Array2<f32> {
        let width = values.ncols();
        let (values, mut sums) = (values.iter().copied().collect::<Vec<_>>(), vec![0.0; values.len()]);
        for &(to, from, weight) in &self.edges {
            for (sum, value) in sums[to * width..][..width].iter_mut().zip(&values[from * width..]) {
                *sum += weight * value;
            }
        }
        Array2::from_shape_vec((self.nodes, width), sums).expect("the size is unchanged")
    }

    fn logits(&self, [first, second]: &[Array2<f32>; 2], of: Range<usize>) -> Vec<f64> {
        let logits = self.spread(&self.spread(first).mapv(|value| value.max(0.0)).dot(second));
        of.map(|node| logits[[node, 0]].into()).collect()
    }

    /// The labels are those of the first certificates. Gives both layers' weights.
    fn fit(&self, labels: &[bool]) -> [Array2<f32>; 2] {
        let mut rng = crate::rng(0, "graph");
        let mut weights = [(self.nodes, HIDDEN), (HIDDEN, 1)]
            .map(|shape| Array2::from_shape_simple_fn(shape, || rng.random_range(-0.1f32..0.1)));
        let mut moments = weights.clone().map(|layer| Array2::from_elem(layer.dim(), (0f32, 0f32)));
        for step in 1..=EPOCHS as i32 {
            let before = self.spread(&weights[0]);
            let gate = before.mapv(|value| {
                if value > 0.0 && !rng.random_bool(DROPOUT) { 1.0 / (1.0 - DROPOUT as f32) } else { 0.0 }
            });
            let hidden = before * &gate;
            let logits = self.spread(&hidden.dot(&weights[1]));
            let error = |(node, _)| {
                labels.get(node).map_or(0.0, |&label| {
                    1.0 / (1.0 + (-logits[[node, 0]]).exp()) - f32::from(u8::from(label))
                })
            };
            let back = self.spread(&Array2::from_shape_fn((self.nodes, 1), error));
            let gradients = [self.spread(&(back.dot(&weights[1].t()) * gate)), hidden.t().dot(&back)];
            // Adam.
            for ((layer, moments), gradient) in weights.iter_mut().zip(&mut moments).zip(&gradients) {
                let corrections = [1.0 - 0.9f32.powi(step), 1.0 - 0.999f32.powi(step)];
                Zip::from(layer).and(moments).and(gradient).for_each(|weight, (mean, square), gradient| {
                    (*mean, *square) =
                        (0.9 * *mean + 0.1 * gradient, 0.999 * *square + 0.001 * gradient * gradient);
                    *weight -=
                        LEARNING_RATE * (*mean / corrections[0]) / ((*square / corrections[1]).sqrt() + 1e-8);
                });
            }
        }
        weights
    }
}

/// The unlabelled certificates are in the graph while it is trained. Gives their scores, and the
/// model's size.
pub fn transductive(labelled: &[&Document], labels: &[bool], unlabelled: &[&Document]) -> (Vec<f64>, usize) {
    let graph = Graph::new(&[labelled, unlabelled].concat());
    let weights = graph.fit(labels);
    (graph.logits(&weights, labelled.len()..labelled.len() + unlabelled.len()), 4 * weights[0].len())
}

/// The unlabelled certificates get a graph of their own, whose known attributes keep their weights.
pub fn inductive(labelled: &[&Document], labels: &[bool], unlabelled: &[&Document]) -> (Vec<f64>, usize) {
    let (known, new) = (Graph::new(labelled), Graph::new(unlabelled));
    let [first, second] = known.fit(labels);
    let mut carried = Array2::zeros((new.nodes, HIDDEN));
    for (attribute, &node) in &new.attributes {
        known.attributes.get(attribute).inspect(|&&old| carried.row_mut(node).assign(&first.row(old)));
    }
    (new.logits(&[carried, second], 0..unlabelled.len()), 4 * first.len())
}
