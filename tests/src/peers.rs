//! Our algorithms beside scikit-learn's, tl2cgen's and River's, for tests and benchmarks alike.

use crate::{
    certificates::SHAPES,
    programs::{Scratch, root, succeed, text},
};
use leafscore_core::{
    features::Row,
    forest::{CERTAIN, Forest, StoredNode},
};
use leafscore_engine::anomaly::{DIMENSIONS, Detector, Point, WINDOW};
use leafscore_lab::{
    Trainer,
    corpus::Corpus,
    evaluate::area_under_curve,
    trees::{self, Growth},
};
use rand::RngExt;
use serde_json::{Value, json};
use std::{hint::black_box, process::Command, time::Instant};

#[derive(Debug)]
pub struct Run {
    /// The area under the ROC curve.
    pub quality: f64,
    pub seconds: f64,
}

#[derive(Debug)]
pub struct Forests {
    /// Training, on one thread.
    pub ours: Run,
    pub theirs: Run,
    /// Between scikit-learn's predictions and ours from its trees.
    pub largest_difference: f64,
    /// Seconds a row on those trees: ours one at a time, and tl2cgen's in a batch.
    pub inference: (f64, Option<f64>),
}

/// Runs a script of `tests/peers`, and gives the JSON on the last line that it prints.
#[track_caller]
pub fn run_script(script: &str, arguments: impl FnOnce(&mut Command) -> &mut Command) -> Value {
    let mut python = Command::new(root().join("build/python/bin/python"));
    let printed = text(&succeed(arguments(python.arg(root().join("tests/peers").join(script)))).stdout);
    serde_json::from_str(printed.lines().last().unwrap_or_default())
        .unwrap_or_else(|error| panic!("{script} printed no JSON ({error}): {printed}"))
}

/// Likewise, with a file of JSON as its argument.
#[track_caller]
pub fn answer(script: &str, question: &Value) -> Value {
    let scratch = Scratch::default();
    run_script(script, |command| command.arg(scratch.write("question.json", question.to_string())))
}

fn seconds(answer: &Value) -> f64 {
    answer["seconds"].as_f64().expect("the peer gives its time")
}

pub fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).expect("it is a list of numbers")
}

/// On a stream in eight dimensions: three clusters, and one point in fifty from anywhere.
pub fn beside_river(length: usize) -> [Run; 2] {
    const USED: usize = 8;
    let mut rng = leafscore_lab::rng(1, "stream");
    let centres: [[f32; USED]; 3] =
        std::array::from_fn(|_| std::array::from_fn(|_| rng.random_range(0.2..0.8)));
    let labels: Vec<bool> = (0..length).map(|_| rng.random_bool(0.02)).collect();
    let point = |(number, &is_odd): (usize, &bool)| {
        let mut point = [0.0; DIMENSIONS];
        for (value, centre) in point.iter_mut().zip(centres[number % 3]) {
            *value = if is_odd {
                rng.random()
            } else {
                centre + rng.random_range(-0.06..0.06) + rng.random_range(-0.06..0.06)
            };
        }
        point
    };
    let points: Vec<Point> = labels.iter().enumerate().map(point).collect();
    let quality = |scores: &[f64]| area_under_curve(&scores[WINDOW.into()..], &labels[WINDOW.into()..]);

    let detector = Detector::new(USED, 1);
    let start = Instant::now();
    let rate = |(point, number): (&Point, u64)| {
        detector
            .observe(&detector.locate(point), number << 33 | number)
            .map_or(0.0, |r| -f64::from(r.normality))
    };
    let scores: Vec<f64> = points.iter().zip(0..).map(rate).collect();
    let ours = Run { seconds: start.elapsed().as_secs_f64(), quality: quality(&scores) };
    let answer =
        answer("half_space_trees.py", &json!(points.iter().map(|point| &point[..USED]).collect::<Vec<_>>()));
    [ours, Run { quality: quality(&numbers(&answer["scores"])), seconds: seconds(&answer) }]
}

/// On one row in `stride` of the shapes' training matrix, a fifth of them held out.
pub fn beside_scikit_learn(stride: usize, compile: bool) -> Forests {
    let growth = Growth { trees: 48, features_tried: 20, min_leaf: 2, max_depth: 40, elects: false };
    let corpus = Corpus::load(&[]).expect("an empty corpus loads");
    let trainer = Trainer::new(&corpus, SHAPES.clone(), 1);
    let matrix = trainer.matrix().expect("the shapes give a matrix");
    let places: Vec<usize> = trainer.features.c2_places(|_| true);
    let part = |is_test: bool| -> (Vec<&Row>, Vec<bool>) {
        let rows = matrix.iter().step_by(stride).enumerate().filter(|(at, _)| (at % 5 == 0) == is_test);
        rows.filter_map(|(_, target)| Some((&target.row, target.suspect?))).unzip()
    };
    let ((rows, labels), (test_rows, test_labels)) = (part(false), part(true));
    let votes = |forest: &Forest| {
        test_rows.iter().map(|row| f64::from(forest.vote(row)) / f64::from(CERTAIN)).collect::<Vec<_>>()
    };

    let classes: Vec<u8> = labels.iter().map(|&label| label.into()).collect();
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts");
    let start = Instant::now();
    let grown = one_thread.install(|| trees::grow(&rows, &classes, &places, growth, 1));
    let ours = Run {
        seconds: start.elapsed().as_secs_f64(),
        quality: area_under_curve(
            &votes(&Forest::new(&grown.nodes).expect("our trees are valid")),
            &test_labels,
        ),
    };

    let columns = |rows: &[&Row]| {
        rows.iter().map(|row| places.iter().map(|&place| row[place]).collect()).collect::<Vec<Vec<i16>>>()
    };
    let Growth { trees, features_tried, min_leaf, max_depth, .. } = growth;
    let options = json!({"n_estimators": trees, "max_features": features_tried, "min_samples_leaf": min_leaf, "max_depth": max_depth});
    let question = json!({"rows": columns(&rows), "labels": labels, "test": columns(&test_rows), "options": options, "compile": compile});
    let answer = answer("forest.py", &question);
    let node = |node: &Value| match numbers(node)[..] {
        [column, threshold] => StoredNode::Split {
            feature: places[column as usize] as u8,
            threshold: threshold.floor() as i16,
            value: 0,
        },
        ref leaf => StoredNode::Leaf { value: (255.0 * leaf[0]).round() as u8 },
    };
    let (their_trees, predicted) = (
        Forest::new(
            &answer["nodes"].as_array().expect("it gives its nodes").iter().map(node).collect::<Vec<_>>(),
        )
        .expect("their trees are valid"),
        numbers(&answer["predicted"]),
    );
    let time = |_| {
        let start = Instant::now();
        black_box(votes(&their_trees));
        start.elapsed().as_secs_f64() / test_rows.len() as f64
    };
    Forests {
        ours,
        theirs: Run { quality: area_under_curve(&predicted, &test_labels), seconds: seconds(&answer) },
        largest_difference: votes(&their_trees)
            .iter()
            .zip(&predicted)
            .map(|(ours, theirs)| (ours - theirs).abs())
            .fold(0.0, f64::max),
        inference: ((0..20).map(time).fold(f64::MAX, f64::min), answer["compiled_seconds"].as_f64()),
    }
}
