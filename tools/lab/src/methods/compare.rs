//! Every model of the two papers, on the same splits.

use super::{
    Error, Result,
    embedding::Embedder,
    models::{Fitted, graph, linear, nearest, outliers, svm},
};
use crate::{
    corpus::{Example, Kind, fold},
    evaluate::{Rate, Table, area_under_curve},
    trees::{self, Growth},
};
use leafscore_core::{
    Leaf, Model,
    features::{self, MISSING, Origin, Row, Selection},
    forest::Forest,
};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use std::time::Instant;

const FOLDS: usize = 5;
/// Rows of one kind. The SVMs and the neighbour searches are quadratic.
const MOST_OF_A_KIND: usize = 600;
const NEIGHBOURS: usize = 3;

/// One certificate in each form that some model takes.
pub struct Item<'a> {
    pub example: &'a Example,
    row: Row,
    /// Both papers' features, each scaled to lie from zero to one.
    pub numbers: Vec<f32>,
    /// The IMDA report's alone, which are few enough for the Half-Space Trees.
    few_numbers: Vec<f32>,
    embedding: Vec<f32>,
    document: graph::Document,
}

impl Item<'_> {
    pub fn is_c2(&self) -> bool {
        !self.example.kind.is_benign()
    }
}

/// Trains on the first items, and gives the scores of the second and the model's size.
type Run = fn(&[&Item<'_>], &[&Item<'_>]) -> Result<(Vec<f64>, usize)>;

/// Each model's name, its published F1, and how to run it.
pub const MODELS: [(&str, &str, Run); 10] = [
    ("Random Forest", "0.994", random_forest),
    ("Logistic regression", "-", |known, new| {
        apply(linear::logistic_regression(&numbers(known), &labels(known)), &numbers(new))
    }),
    ("SVM", "-", |known, new| apply(svm::svm(&numbers(known), &labels(known)), &numbers(new))),
    ("Isolation Forest", "0.948", |known, new| {
        apply(outliers::isolation_forest(&numbers(&benign(known))), &numbers(new))
    }),
    ("One-Class SVM", "-", |known, new| apply(svm::one_class_svm(&numbers(&benign(known))), &numbers(new))),
    ("Local Outlier Factor", "-", |known, new| {
        apply(outliers::local_outlier_factor(&numbers(&benign(known))), &numbers(new))
    }),
    ("Half-Space Trees", "-", |known, new| {
        apply(outliers::half_space_trees(&few_numbers(&benign(known))), &few_numbers(new))
    }),
    ("Embeddings with k-NN", "-", neighbours),
    ("GCN, transductive", "0.939", |known, new| {
        Ok(graph::transductive(&documents(known), &labels(known), &documents(new)))
    }),
    ("GCN, inductive", "0.567", |known, new| {
        Ok(graph::inductive(&documents(known), &labels(known), &documents(new)))
    }),
];

fn numbers<'i>(items: &[&'i Item<'_>]) -> Vec<&'i [f32]> {
    items.iter().map(|item| &item.numbers[..]).collect()
}

fn few_numbers<'i>(items: &[&'i Item<'_>]) -> Vec<&'i [f32]> {
    items.iter().map(|item| &item.few_numbers[..]).collect()
}

fn documents<'i>(items: &[&'i Item<'_>]) -> Vec<&'i graph::Document> {
    items.iter().map(|item| &item.document).collect()
}

fn labels(items: &[&Item<'_>]) -> Vec<bool> {
    items.iter().map(|item| item.is_c2()).collect()
}

fn benign<'i, 'e>(items: &[&'i Item<'e>]) -> Vec<&'i Item<'e>> {
    items.iter().copied().filter(|item| !item.is_c2()).collect()
}

fn apply(model: Fitted, rows: &[&[f32]]) -> Result<(Vec<f64>, usize)> {
    Ok((rows.iter().map(|row| (model.score)(row)).collect(), model.bytes))
}

fn paper_features(origins: &[Origin]) -> Vec<usize> {
    let is_wanted =
        |feature: &&features::Feature| origins.contains(&feature.origin) && feature.input.is_of_certificate();
    (0..features::all().len()).filter(|&place| is_wanted(&features::all()[place])).collect()
}

fn random_forest(known: &[&Item<'_>], new: &[&Item<'_>]) -> Result<(Vec<f64>, usize)> {
    let places = paper_features(&[Origin::Imda, Origin::Fidelis]);
    let growth = Growth::as_published(places.len());
    let (rows, classes): (Vec<_>, Vec<_>) =
        known.iter().map(|item| (&item.row, u8::from(item.is_c2()))).unzip();
    let nodes = trees::grow(&rows, &classes, &places, growth, 1).nodes;
    let forest = Forest::new(&nodes).ok_or(Error::NoCertificate)?;
    Ok((new.iter().map(|item| forest.vote(&item.row).into()).collect(), 4 * nodes.len()))
}

fn neighbours(known: &[&Item<'_>], new: &[&Item<'_>]) -> Result<(Vec<f64>, usize)> {
    let vectors: Vec<&[f32]> = known.iter().map(|item| &item.embedding[..]).collect();
    let vote = |item: &&Item<'_>| {
        nearest(&vectors, &item.embedding, NEIGHBOURS).iter().filter(|near| known[near.1].is_c2()).count()
            as f64
    };
    Ok((new.iter().map(vote).collect(), vectors.iter().map(|vector| 4 * vector.len()).sum()))
}

/// A sample of the examples of each kind, the same each time.
pub fn items<'e>(examples: &'e [Example], model: &Model, embedder: &Embedder) -> Result<Vec<Item<'e>>> {
    let mut rng = crate::rng(0, "comparison");
    let mut chosen: Vec<&Example> = Vec::new();
    for kind in [Kind::PrivateC2, Kind::Web, Kind::Device, Kind::HomeMade] {
        let mut of_kind: Vec<&Example> = examples.iter().filter(|example| example.kind == kind).collect();
        of_kind.shuffle(&mut rng);
        chosen.extend(of_kind.into_iter().take(MOST_OF_A_KIND));
    }
    let everything = Selection::everything();
    let rows: Vec<Row> = chosen
        .iter()
        .map(|e| *Leaf::new(e.der(), &e.certificate(), &model.lexicon, &everything).row())
        .collect();
    let names: Vec<[String; 2]> = chosen
        .iter()
        .map(|e| [e.certificate().subject.to_string(), e.certificate().issuer.to_string()])
        .collect();
    let embeddings =
        embedder.embed(&names.iter().map(|pair| pair.each_ref().map(String::as_str)).collect::<Vec<_>>())?;

    // Missing counts as just below zero. Ranges are the same for every split, and know no label.
    let value =
        |row: &Row, place: usize| if row[place] == MISSING { -1.0 } else { f32::from(row[place].max(-1)) };
    let range = |place| {
        rows.iter().fold((f32::MAX, f32::MIN), |(low, high), row| {
            (low.min(value(row, place)), high.max(value(row, place)))
        })
    };
    let ranges: Vec<(f32, f32)> = (0..features::all().len()).map(range).collect();
    let scaled = |row: &Row, origins: &[Origin]| -> Vec<f32> {
        paper_features(origins)
            .iter()
            .map(|&place| {
                (value(row, place) - ranges[place].0) / (ranges[place].1 - ranges[place].0).max(1.0)
            })
            .collect()
    };
    let item = |((example, row), embedding): ((&'e Example, &Row), Vec<f32>)| {
        let certificate = example.certificate();
        let names = [("subject", &certificate.subject), ("issuer", &certificate.issuer)];
        let attributes = names.iter().flat_map(|(role, name)| {
            name.values().map(move |(field, value)| format!("{role} {field:?} {value}"))
        });
        let hosts = certificate.host_names().take(8).map(|name| String::from_utf8_lossy(name).into_owned());
        let mut document: graph::Document = attributes
            .chain(hosts)
            .chain(certificate.lifetime().map(|seconds| (seconds / 86_400).to_string()))
            .collect();
        document.sort();
        document.dedup();
        Item {
            example,
            row: *row,
            numbers: scaled(row, &[Origin::Imda, Origin::Fidelis]),
            few_numbers: scaled(row, &[Origin::Imda]),
            embedding,
            document,
        }
    };
    Ok(chosen.into_iter().zip(&rows).zip(embeddings).map(item).collect())
}

struct Outcome<'i, 'e> {
    /// Each item, when it was in the test part, with its verdict.
    judged: Vec<(&'i Item<'e>, bool)>,
    area: f64,
    seconds: f64,
    bytes: usize,
}

/// Three parts train, one sets the threshold for the best F1, and one tests; in turn.
fn cross_validate<'i, 'e>(run: Run, parts: &[(&'i Item<'e>, usize)]) -> Result<Outcome<'i, 'e>> {
    let mut outcome = Outcome { judged: Vec::new(), area: 0.0, seconds: 0.0, bytes: 0 };
    let mut positives = 0;
    for test in 0..FOLDS {
        let role = |wanted: &[usize]| -> Vec<&Item<'_>> {
            parts
                .iter()
                .filter(|(_, part)| wanted.contains(&((part + FOLDS - test) % FOLDS)))
                .map(|entry| entry.0)
                .collect()
        };
        let (tested, tuning, known) = (role(&[0]), role(&[1]), role(&[2, 3, 4]));
        let start = Instant::now();
        let (scores, bytes) = run(&known, &[&tuning[..], &tested].concat())?;
        (outcome.seconds, outcome.bytes) =
            (outcome.seconds + start.elapsed().as_secs_f64() / FOLDS as f64, bytes);
        let (tuning_scores, scores) = scores.split_at(tuning.len());
        let f1_at = |threshold: f64| {
            f1(tuning.iter().zip(tuning_scores).map(|(item, &score)| (item.is_c2(), score >= threshold)))
        };
        let mut candidates = tuning_scores.to_vec();
        candidates.sort_by(f64::total_cmp);
        let best = (0..candidates.len())
            .max_by(|&a, &b| f1_at(candidates[a]).total_cmp(&f1_at(candidates[b])))
            .unwrap_or(0);
        let below = candidates[..best].iter().rfind(|&&lower| lower < candidates[best]);
        let threshold = below.map_or(f64::MIN, |lower| lower.midpoint(candidates[best]));
        outcome.judged.extend(tested.iter().zip(scores).map(|(&item, &score)| (item, score >= threshold)));
        let found = tested.iter().filter(|item| item.is_c2()).count();
        if (1..tested.len()).contains(&found) {
            outcome.area += found as f64 * area_under_curve(scores, &labels(&tested));
            positives += found;
        }
    }
    outcome.area /= positives.max(1) as f64;
    Ok(outcome)
}

fn f1(pairs: impl Iterator<Item = (bool, bool)>) -> f64 {
    let (hits, errors) = pairs.fold((0, 0), |(hits, errors), (truth, verdict)| {
        (hits + u32::from(truth && verdict), errors + u32::from(truth != verdict))
    });
    f64::from(2 * hits) / f64::from((2 * hits + errors).max(1))
}

pub fn compare(items: &[Item<'_>]) -> Result<Table> {
    let of_kind = |kind| items.iter().filter(move |item| item.example.kind == kind);
    let size = of_kind(Kind::PrivateC2).count().min(of_kind(Kind::Web).count());
    let need = |needed, of, found| {
        if found < needed { Err(Error::TooFew { work: "the comparison", of, needed, found }) } else { Ok(()) }
    };
    need(2 * FOLDS, "private C2 certificates and as many of web sites", size)?;
    let theirs: Vec<_> = of_kind(Kind::PrivateC2)
        .take(size)
        .chain(of_kind(Kind::Web).take(size))
        .zip((0..FOLDS).cycle())
        .collect();
    // Families are few, so they are dealt in turn: no part is left without C2.
    let mut families: Vec<&str> = of_kind(Kind::PrivateC2).map(|item| item.example.group.as_str()).collect();
    families.sort_unstable();
    families.dedup();
    need(FOLDS, "groups of C2 certificates", families.len())?;
    let part = |item: &Item<'_>| {
        families
            .binary_search(&item.example.group.as_str())
            .map_or(fold(&item.example.group, 0, FOLDS), |at| at % FOLDS)
    };
    let ours: Vec<_> = items.iter().map(|item| (item, part(item))).collect();

    let mut table = Table::new(
        "Every model of the two papers",
        "The papers' features on real certificates, without the shapes. Their protocol is private C2 against as many web sites, \
         split at random. Ours adds devices and home-made certificates, at most 600 of a kind, and holds whole families out. In \
         both, three parts of five train, one sets the threshold for the best F1, and one tests, in turn. Time and size are for \
         one such run under ours. The published figures are on other data.",
        "Model",
        &[
            "Published F1",
            "F1, theirs",
            "F1, ours",
            "AUC, ours",
            "C2 found",
            "Devices and home-made flagged",
            "Seconds",
            "KiB",
        ],
    );
    let row = |&(_, published, run): &(&str, &str, Run)| -> Result<[String; 8]> {
        let [theirs, ours] = [cross_validate(run, &theirs)?, cross_validate(run, &ours)?];
        let score = |outcome: &Outcome<'_, '_>| {
            format!("{:.3}", f1(outcome.judged.iter().map(|(item, verdict)| (item.is_c2(), *verdict))))
        };
        let flagged = |kinds: &[Kind]| {
            ours.judged
                .iter()
                .filter(|(item, _)| kinds.contains(&item.example.kind))
                .map(|entry| entry.1)
                .collect::<Rate>()
                .to_string()
        };
        let (area, seconds, size) = (
            format!("{:.3}", ours.area),
            format!("{:.2}", ours.seconds),
            ours.bytes.div_ceil(1024).to_string(),
        );
        Ok([
            published.into(),
            score(&theirs),
            score(&ours),
            area,
            flagged(&[Kind::PrivateC2]),
            flagged(&[Kind::Device, Kind::HomeMade]),
            seconds,
            size,
        ])
    };
    let rows: Vec<_> = MODELS.par_iter().map(row).collect::<Result<_>>()?;
    MODELS.iter().zip(rows).for_each(|(model, cells)| table.add(model.0, cells));
    Ok(table)
}
