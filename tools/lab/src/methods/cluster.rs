//! Groups certificates by k-means, with the number of groups from the elbow method.

use super::{
    Inventory,
    hunt::Centre,
    models::{nearest, sample, squared_distance},
};
use anyhow::{Result, ensure};
use itertools::Itertools;
use leafscore_engine::anomaly::{DIMENSIONS, Point};
use rand::RngExt;
use rayon::prelude::*;

const MOST_TRIED: usize = 24;
/// Certificates from which the centres are found. All are then assigned to the nearest.
const SAMPLE: usize = 5000;
const RUNS: u64 = 3;
const MOST_ROUNDS: usize = 100;

/// What a low and a high value of each of the anomaly model's features says of a group.
const TRAITS: [(&str, &str, &str); 24] = [
    ("self_issued", "issued by another", "self-issued"),
    ("orphan", "self-issued, or naming the issuer's key", "issued by another, whose key is not named"),
    ("issued_like_public", "without a public CA's extensions", "with a public CA's extensions"),
    ("is_ca", "not marked as a CA", "marked as a CA"),
    ("extension_count", "few extensions", "many extensions"),
    ("has_san", "no alternative names", "alternative names"),
    ("lifetime_days", "a short lifetime", "a lifetime of years"),
    ("validity_years", "no lifetime of decades", "a lifetime of decades"),
    ("serial_bits", "a short serial number", "a long serial number"),
    ("signature_digest", "signed with SHA-256 or less", "signed with SHA-384 or SHA-512"),
    ("empty_values", "no empty name fields", "empty name fields"),
    ("empty_issuer", "a named issuer", "an issuer with no name"),
    ("has_street", "no street address", "a street address"),
    ("order_breaks", "name fields in the usual order", "name fields out of order"),
    ("subject_country_invalid", "a real country or none", "a country that does not exist"),
    ("repeated_values", "no repeated value", "one value in several name fields"),
    ("unknown_words", "ordinary words", "unusual words"),
    ("organization_surprise", "an ordinary organisation or none", "an organisation that looks made up"),
    ("locality_surprise", "an ordinary town or none", "a town that looks made up"),
    ("case_flips", "ordinary capitals", "capitals inside words"),
    ("digits_in_words", "no digits inside words", "digits inside words"),
    ("cn_suffix", "a common name that is no public host", "a public host as the common name"),
    ("unfilled_values", "no prompt left unfilled", "OpenSSL's prompts left unfilled"),
    ("defects", "well-formed", "malformed fields"),
];

pub struct Cluster {
    /// Places in the inventory, the most typical first.
    pub members: Vec<usize>,
    pub shares: Vec<String>,
}

/// The largest group first.
pub fn cluster(inventory: &Inventory, groups: Option<usize>) -> Result<Vec<Cluster>> {
    let points = inventory.specimens.iter().map(|specimen| specimen.point).collect_vec();
    ensure!(!points.is_empty(), "there is no certificate in the input");
    let chosen = sample(&points, SAMPLE);
    let fit = |count| (0..RUNS).map(|seed| k_means(&chosen, count, seed)).min_by(|a, b| a.1.total_cmp(&b.1));
    let tried = groups.map_or(1..=MOST_TRIED, |count| count..=count);
    let mut fits: Vec<_> = tried.into_par_iter().filter_map(fit).collect();
    fits.dedup_by_key(|fit| fit.0.len());
    let (centres, _) = &fits[elbow(&fits.iter().map(|fit| fit.1).collect::<Vec<_>>())];
    let mut assigned: Vec<((f32, usize), usize)> =
        points.par_iter().enumerate().map(|(place, point)| (nearest(centres, point, 1)[0], place)).collect();
    assigned.sort_by(|(a, _), (b, _)| a.1.cmp(&b.1).then(a.0.total_cmp(&b.0)));

    let everyone = Centre::of(points.iter());
    let describe = |group: &[((f32, usize), usize)]| {
        let members: Vec<usize> = group.iter().map(|member| member.1).collect();
        let own = Centre::of(members.iter().map(|&place| &points[place]));
        let traits = everyone.departures(&own.mean).map(|(dimension, is_high)| {
            let feature = inventory.space.feature(dimension);
            let words = TRAITS.iter().find(|words| words.0 == feature);
            words.map_or(feature, |&(_, low, high)| if is_high { high } else { low }).to_owned()
        });
        let issuers = members.iter().map(|&place| &inventory.specimens[place].summary.issuer).counts();
        let issuer = issuers.into_iter().find(|(_, count)| 2 * count > members.len() && *count > 1);
        Cluster { shares: traits.chain(issuer.map(|(name, _)| format!("issuer {name}"))).collect(), members }
    };
    let mut clusters: Vec<Cluster> = assigned.chunk_by(|a, b| a.0.1 == b.0.1).map(describe).collect();
    clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.members.len()));
    Ok(clusters)
}

/// Lloyd's rounds from k-means++ seeds. Gives the centres, which are fewer than `count` if the
/// distinct rows are, and the sum of the squared distances to them.
fn k_means(rows: &[&[f32]], count: usize, seed: u64) -> (Vec<Point>, f64) {
    let mut rng = crate::rng(seed, "k-means");
    let (mut centres, mut distances) = (Vec::<Point>::new(), vec![1e9f32; rows.len()]);
    while centres.len() < count {
        let mut left =
            rng.random::<f64>() * distances.iter().map(|&distance| f64::from(distance)).sum::<f64>();
        let is_drawn = |&distance: &f32| {
            left -= f64::from(distance);
            left < 0.0
        };
        let Some(drawn) = distances.iter().position(is_drawn).map(|place| rows[place]) else { break };
        centres.push(std::array::from_fn(|at| drawn[at]));
        for (least, row) in distances.iter_mut().zip(rows) {
            *least = least.min(squared_distance(row, drawn));
        }
    }
    let mut inertia = f64::MAX;
    for _ in 0..MOST_ROUNDS {
        let (mut sums, before) =
            (vec![([0.0; DIMENSIONS], 0.0); centres.len()], std::mem::take(&mut inertia));
        for row in rows {
            let (distance, centre) = nearest(&centres, row, 1)[0];
            inertia += f64::from(distance);
            sums[centre].0.iter_mut().zip(*row).for_each(|(sum, value)| *sum += value);
            sums[centre].1 += 1.0;
        }
        if inertia >= 0.999 * before {
            break;
        }
        for (centre, (sum, members)) in centres.iter_mut().zip(sums).filter(|(_, sum)| sum.1 > 0.0) {
            *centre = sum.map(|sum| sum / members);
        }
    }
    (centres, inertia)
}

/// The place that lies farthest below the straight line from the first inertia to the last.
fn elbow(inertias: &[f64]) -> usize {
    let last = inertias.len() - 1;
    let sag = |&at: &usize| {
        inertias[0] + (inertias[last] - inertias[0]) * at as f64 / last.max(1) as f64 - inertias[at]
    };
    (0..=last).max_by(|a, b| sag(a).total_cmp(&sag(b))).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_feature_has_its_words() {
        let space = leafscore_engine::anomaly::Space::of_certificates();
        let features: Vec<_> = (0..space.places().len()).map(|dimension| space.feature(dimension)).collect();
        assert_eq!(features, super::TRAITS.map(|words| words.0));
    }
}
