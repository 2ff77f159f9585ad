//! The models of the two papers, besides the Random Forest. In each, a higher score is odder or
//! more likely malicious.

use itertools::Itertools;

pub mod graph;
pub mod linear;
pub mod outliers;
pub mod svm;

type Score = dyn Fn(&[f32]) -> f64 + Sync;

pub struct Fitted {
    pub score: Box<Score>,
    /// What it would take to store, roughly.
    pub bytes: usize,
}

pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    // Eight sums at once, since floats may not be reordered for the vector unit.
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += (a[lane] - b[lane]).powi(2));
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).powi(2)).sum::<f32>()
}

/// The `count` nearest of the rows, nearest first, each with its squared distance.
pub fn nearest(rows: &[impl AsRef<[f32]>], to: &[f32], count: usize) -> Vec<(f32, usize)> {
    let distances = rows.iter().map(|row| squared_distance(row.as_ref(), to)).zip(0..);
    distances.k_smallest_by(count.min(rows.len()), |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).collect()
}

pub(crate) fn need(work: &str, needed: usize, of: &str, found: usize) -> anyhow::Result<()> {
    anyhow::ensure!(found >= needed, "{work} needs at least {needed} {of}, and there are {found}");
    Ok(())
}

/// At most `count` of the rows, the same ones each time.
pub fn sample(rows: &[impl AsRef<[f32]>], count: usize) -> Vec<&[f32]> {
    let places = rand::seq::index::sample(&mut crate::rng(0, "sample"), rows.len(), count.min(rows.len()));
    places.into_iter().map(|place| rows[place].as_ref()).collect()
}
