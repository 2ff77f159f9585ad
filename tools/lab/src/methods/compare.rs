//! Every model of the two papers, on the same splits.

use super::{
    embedding::Embedder,
    hunt::Method,
    models::{Fitted, graph, linear, nearest, need, svm},
};
use crate::{
    corpus::{Example, Kind, fold},
    evaluate::{Rate, Table, area_under_curve},
    feature_sets::places_where,
    trees::{self, Growth},
};
use anyhow::Context;
use anyhow::Result;
use itertools::Itertools;
use leafscore_core::{
    Model,
    features::{self, MISSING, Origin, Row},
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

type Items<'i> = [&'i Item<'i>];
/// Some items' scores, and the model's size.
type Scored = (Vec<f64>, usize);
/// Trains on the first items, and scores the second.
type Run = for<'i> fn(&Items<'i>, &Items<'i>) -> Result<Scored>;

/// Each model's name, its published F1, and how to run it.
pub const MODELS: [(&str, &str, Run); 10] = [
    ("Random Forest", "0.994", random_forest),
    ("Logistic regression", "-", |known, new| from_labels(linear::logistic_regression, known, new)),
    ("SVM", "-", |known, new| from_labels(svm::svm, known, new)),
    ("Isolation Forest", "0.948", |known, new| from_benign(Method::IsolationForest, known, new)),
    ("One-Class SVM", "-", |known, new| from_benign(Method::OneClassSvm, known, new)),
    ("Local Outlier Factor", "-", |known, new| from_benign(Method::LocalOutlierFactor, known, new)),
    ("Half-Space Trees", "-", |known, new| from_benign(Method::HalfSpaceTrees, known, new)),
    ("Embeddings with k-NN", "-", neighbours),
    ("GCN, transductive", "0.939", |known, new| {
        Ok(graph::transductive(&documents(known), &labels(known), &documents(new)))
    }),
    ("GCN, inductive", "0.567", |known, new| {
        Ok(graph::inductive(&documents(known), &labels(known), &documents(new)))
    }),
];

fn documents<'i>(items: &[&'i Item<'_>]) -> Vec<&'i graph::Document> {
    items.iter().map(|item| &item.document).collect()
}

fn labels(items: &Items<'_>) -> Vec<bool> {
    items.iter().map(|item| item.is_c2()).collect()
}

fn from_labels(fit: fn(&[&[f32]], &[bool]) -> Fitted, known: &Items<'_>, new: &Items<'_>) -> Result<Scored> {
    let model = fit(&known.iter().map(|item| &item.numbers[..]).collect_vec(), &labels(known));
    Ok((new.iter().map(|item| (model.score)(&item.numbers)).collect(), model.bytes))
}

fn from_benign<'i>(method: Method, known: &Items<'i>, new: &Items<'i>) -> Result<Scored> {
    let row = |item: &&'i Item<'_>| {
        if method == Method::HalfSpaceTrees { &*item.few_numbers } else { &*item.numbers }
    };
    let model = method.fit(&known.iter().filter(|item| !item.is_c2()).map(row).collect_vec());
    Ok((new.iter().map(|item| (model.score)(row(item))).collect(), model.bytes))
}

fn paper_features(origins: &[Origin]) -> Vec<usize> {
    places_where(|feature| origins.contains(&feature.origin) && feature.input.is_of_certificate())
}

fn random_forest(known: &Items<'_>, new: &Items<'_>) -> Result<Scored> {
    let places = paper_features(&[Origin::Imda, Origin::Fidelis]);
    let growth = Growth::as_published(places.len());
    let (rows, classes): (Vec<_>, Vec<_>) =
        known.iter().map(|item| (&item.row, u8::from(item.is_c2()))).unzip();
    let nodes = trees::grow(&rows, &classes, &places, growth, 1).nodes;
    let forest = Forest::new(&nodes).context("there is no certificate in the input")?;
    Ok((new.iter().map(|item| forest.vote(&item.row).into()).collect(), 4 * nodes.len()))
}

fn neighbours(known: &Items<'_>, new: &Items<'_>) -> Result<Scored> {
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
    let rows = chosen.iter().map(|example| example.row(model)).collect_vec();
    let names = chosen.iter().map(|example| example.certificate());
    let names = names.map(|leaf| [leaf.subject.to_string(), leaf.issuer.to_string()]).collect_vec();
    let embeddings =
        embedder.embed(&names.iter().map(|[subject, issuer]| [&**subject, issuer]).collect_vec())?;

    // Missing counts as just below zero. Ranges are the same for every split, and know no label.
    let value =
        |row: &Row, place: usize| if row[place] == MISSING { -1.0 } else { f32::from(row[place].max(-1)) };
    let range = |place| rows.iter().map(|row| value(row, place)).minmax().into_option().unwrap_or_default();
    let ranges = (0..features::all().len()).map(range).collect_vec();
    let scaled = |row: &Row, origins: &[Origin]| {
        let scale = |place, (low, high): (f32, f32)| (value(row, place) - low) / (high - low).max(1.0);
        paper_features(origins).into_iter().map(|place| scale(place, ranges[place])).collect_vec()
    };
    let item = |((example, row), embedding): ((&'e Example, &Row), Vec<f32>)| {
        let certificate = example.certificate();
        let names = [("subject", &certificate.subject), ("issuer", &certificate.issuer)];
        let attributes = names.iter().flat_map(|(role, name)| {
            name.values().map(move |(field, value)| format!("{role} {field:?} {value}"))
        });
        let hosts = certificate.host_names().take(8).map(|name| String::from_utf8_lossy(name).into_owned());
        let days = certificate.lifetime().map(|seconds| (seconds / 86_400).to_string());
        let document = attributes.chain(hosts).chain(days).sorted().dedup().collect();
        let (numbers, few_numbers) =
            (scaled(row, &[Origin::Imda, Origin::Fidelis]), scaled(row, &[Origin::Imda]));
        Item { example, row: *row, numbers, few_numbers, embedding, document }
    };
    Ok(chosen.into_iter().zip(&rows).zip(embeddings).map(item).collect())
}

#[derive(Default)]
struct Outcome<'i, 'e> {
    /// Each item, when it was in the test part, with its verdict.
    judged: Vec<(&'i Item<'e>, bool)>,
    area: f64,
    seconds: f64,
    bytes: usize,
}

/// Three parts train, one sets the threshold for the best F1, and one tests; in turn.
fn cross_validate<'i, 'e>(run: Run, parts: &[(&'i Item<'e>, usize)]) -> Result<Outcome<'i, 'e>> {
    let (mut outcome, mut positives) = (Outcome::default(), 0);
    for test in 0..FOLDS {
        let role = |wanted: &[usize]| -> Vec<&Item<'_>> {
            let has_role = |(_, part): &&(_, usize)| wanted.contains(&((part + FOLDS - test) % FOLDS));
            parts.iter().filter(has_role).map(|entry| entry.0).collect()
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
        let candidates = tuning_scores.iter().copied().sorted_by(f64::total_cmp);
        let best = candidates.clone().max_by(|&a, &b| f1_at(a).total_cmp(&f1_at(b))).unwrap_or(0.0);
        let threshold =
            candidates.rev().find(|&lower| lower < best).map_or(f64::MIN, |lower| lower.midpoint(best));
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
    need("the comparison", 2 * FOLDS, "private C2 certificates and as many of web sites", size)?;
    let balanced = of_kind(Kind::PrivateC2).take(size).chain(of_kind(Kind::Web).take(size));
    let theirs = balanced.zip((0..FOLDS).cycle()).collect_vec();
    // Families are few, so they are dealt in turn: no part is left without C2.
    let families = of_kind(Kind::PrivateC2).map(|item| &item.example.group).sorted().dedup().collect_vec();
    need("the comparison", FOLDS, "groups of C2 certificates", families.len())?;
    let part = |group| families.binary_search(&group).map_or(fold(group, 0, FOLDS), |at| at % FOLDS);
    let ours: Vec<_> = items.iter().map(|item| (item, part(&item.example.group))).collect();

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
            let of_kinds = ours.judged.iter().filter(|(item, _)| kinds.contains(&item.example.kind));
            of_kinds.map(|entry| entry.1).collect::<Rate>().to_string()
        };
        Ok([
            published.into(),
            score(&theirs),
            score(&ours),
            format!("{:.3}", ours.area),
            flagged(&[Kind::PrivateC2]),
            flagged(&[Kind::Device, Kind::HomeMade]),
            format!("{:.2}", ours.seconds),
            ours.bytes.div_ceil(1024).to_string(),
        ])
    };
    let rows: Vec<_> = MODELS.par_iter().map(row).collect::<Result<_>>()?;
    MODELS.iter().zip(rows).for_each(|(model, cells)| table.add(model.0, cells));
    Ok(table)
}
