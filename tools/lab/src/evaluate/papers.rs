//! The two papers' own protocols: balanced classes, web sites as the benign side, random splits.

use super::report::{Rate, Table};
use crate::{
    Trainer,
    corpus::Kind,
    feature_sets::places_where,
    trees::{self, Growth},
};
use leafscore_core::{
    Model,
    features::{Origin, Row},
    forest::{CERTAIN, Forest},
};
use rand::seq::SliceRandom;

const REPEATS: usize = 10;
/// Fidelis's features that are declared with the IMDA report's.
const SHARED: [&str; 6] =
    ["san_count", "has_subject_st", "has_subject_l", "has_subject_o", "has_subject_ou", "has_subject_cn"];

pub fn compare(trainer: &Trainer<'_>, model: &Model) -> Table {
    let mut table = Table::new(
        "The papers' protocols",
        "Each paper's certificate features in a forest of 100 trees, on C2 against as many web sites, split at \
         random ten times. Both papers report an F1 of 0.99. The last two columns are what that leaves out.",
        "Features",
        &["F1", "Devices flagged at 0.9", "Home-made flagged at 0.9"],
    );
    let rows = |kinds: &[Kind]| -> Vec<Row> {
        let examples = trainer.examples.iter().filter(|example| kinds.contains(&example.kind));
        examples.map(|example| example.row(model)).collect()
    };
    let (mut c2, mut web) = (rows(&[Kind::PrivateC2, Kind::PublicC2]), rows(&[Kind::Web]));
    let others = [rows(&[Kind::Device]), rows(&[Kind::HomeMade])];
    let size = c2.len().min(web.len());

    for (name, origin, trained_fifths) in [("IMDA", Origin::Imda, 3), ("Fidelis", Origin::Fidelis, 4)] {
        let places = places_where(|feature| feature.origin == origin || SHARED.contains(&feature.name));
        let growth = Growth::as_published(places.len());
        let mut rng = crate::rng(trainer.seed, name);
        let (mut found, mut wrong, mut flagged) = (0, 0, [0; 2]);
        for repeat in 0..REPEATS {
            c2.shuffle(&mut rng);
            web.shuffle(&mut rng);
            let trained = size * trained_fifths / 5;
            let rows: Vec<&Row> = web[..trained].iter().chain(&c2[..trained]).collect();
            let classes = [vec![0; trained], vec![1; trained]].concat();
            let grown = trees::grow(&rows, &classes, &places, growth, repeat as u64);
            let Some(forest) = Forest::new(&grown.nodes) else { continue };
            let above = |rows: &[Row], tenths: u16| {
                rows.iter().filter(|row| forest.vote(row) >= CERTAIN / 10 * tenths).count()
            };
            let tested = size - size / 5..size;
            let hits = above(&c2[tested.clone()], 5);
            found += hits;
            wrong += tested.len() - hits + above(&web[tested], 5);
            flagged = [0, 1].map(|at| flagged[at] + above(&others[at], 9));
        }
        let f1 = 2.0 * found as f64 / (2 * found + wrong).max(1) as f64;
        let rates =
            [0, 1].map(|at| Rate { hits: flagged[at] / REPEATS, total: others[at].len() }.to_string());
        table.add(name, [format!("{f1:.3}")].into_iter().chain(rates));
    }
    table
}
