//! Groups certificates by k-means, with the number of groups from the elbow method.

use crate::{
    Inventory,
    hunt::Centre,
    models::{matrix, nearest, sample},
};
use ahash::{AHashMap, AHashSet};
use linfa::{DatasetBase, traits::Fit};
use linfa_clustering::KMeans;
use rayon::prelude::*;

const MOST_TRIED: usize = 24;
/// Certificates from which the centres are found. All are then assigned to the nearest.
const SAMPLE: usize = 5000;

pub struct Cluster {
    /// Places in the inventory, the most typical first.
    pub members: Vec<usize>,
    /// What sets the group apart, in words.
    pub shares: Vec<String>,
}

/// The largest group first.
pub fn cluster(inventory: &Inventory, groups: Option<usize>) -> anyhow::Result<Vec<Cluster>> {
    let points = inventory.points();
    anyhow::ensure!(!points.is_empty(), "there is no certificate in the input");
    let chosen = sample(&points, SAMPLE);
    let distinct = chosen
        .iter()
        .map(|row| row.iter().map(|value| value.to_bits()).collect::<Vec<_>>())
        .collect::<AHashSet<_>>()
        .len();
    let data = DatasetBase::from(matrix(&chosen));
    let fit = |count: usize| KMeans::params(count).n_runs(2).max_n_iterations(100).tolerance(1e-3).fit(&data);
    let model = match groups {
        Some(count) => fit(count.min(distinct))?,
        None => {
            let mut models =
                (1..=MOST_TRIED.min(distinct)).into_par_iter().map(fit).collect::<Result<Vec<_>, _>>()?;
            models.swap_remove(elbow(&models.iter().map(KMeans::inertia).collect::<Vec<_>>()))
        }
    };
    let centres: Vec<Vec<f32>> = model
        .centroids()
        .rows()
        .into_iter()
        .map(|row| row.iter().map(|&value| value as f32).collect())
        .collect();
    let mut assigned: Vec<((f32, usize), usize)> =
        points.par_iter().enumerate().map(|(place, point)| (nearest(&centres, point, 1)[0], place)).collect();
    assigned.sort_by(|(a, _), (b, _)| a.1.cmp(&b.1).then(a.0.total_cmp(&b.0)));

    let everyone = Centre::of(&points);
    let describe = |group: &[((f32, usize), usize)]| {
        let members: Vec<usize> = group.iter().map(|member| member.1).collect();
        let own = Centre::of(&members.iter().map(|&place| points[place]).collect::<Vec<_>>());
        let traits = everyone.departures(&own.mean).map(|(dimension, is_high)| {
            format!("{} {}", if is_high { "high" } else { "low" }, inventory.space.feature(dimension))
        });
        let mut issuers = AHashMap::<&str, usize>::new();
        members
            .iter()
            .for_each(|&place| *issuers.entry(&inventory.specimens[place].issuer).or_default() += 1);
        let issuer = issuers.into_iter().find(|(_, count)| 2 * count > members.len() && *count > 1);
        Cluster { shares: traits.chain(issuer.map(|(name, _)| format!("issuer {name}"))).collect(), members }
    };
    let mut clusters: Vec<Cluster> = assigned.chunk_by(|a, b| a.0.1 == b.0.1).map(describe).collect();
    clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.members.len()));
    Ok(clusters)
}

/// The place that lies farthest below the straight line from the first inertia to the last.
fn elbow(inertias: &[f64]) -> usize {
    let last = inertias.len() - 1;
    let sag = |&at: &usize| {
        inertias[0] + (inertias[last] - inertias[0]) * at as f64 / last.max(1) as f64 - inertias[at]
    };
    (0..=last).max_by(|a, b| sag(a).total_cmp(&sag(b))).unwrap_or(0)
}
