//! `triage`, `explain`, `hunt`, `cluster`, `similar`, `adapt`, and the comparison of models.

pub mod case;
mod export;
mod ranking;
mod stream;
mod triage;

use crate::{column, sha1};
use leafscore_lab::methods::{
    hunt::METHODS,
    models::{linear, outliers, svm},
};
use leafscore_lab::{evaluate::area_under_curve, shapes::Tier};
use leafscore_tests::{
    certificates::{SHAPES, malicious, mint, of_shape, pem},
    peers,
    programs::{Scratch, json_lines, shared, succeed, text},
};
use rand::RngExt;
use serde_json::{Value, json};

fn bundle(shape: &str, count: u64) -> String {
    (0..count).map(|seed| pem(&of_shape(shape, seed))).collect()
}

/// The JSON lines of a command that succeeds.
#[track_caller]
pub fn run(scratch: &Scratch, arguments: &str) -> Vec<Value> {
    json_lines(&succeed(scratch.leafscore(&[]).args(arguments.split(' '))).stdout)
}

#[test]
fn contributions_add_up_to_the_vote_and_lime_agrees_on_the_cause() {
    let scratch = Scratch::default();
    scratch.write("one.der", of_shape("asyncrat", 1));
    let explained = &run(&scratch, "explain one.der --json")[0];
    let number = |value: &Value| value.as_f64().unwrap();
    let forest = &explained["forest"];
    let sum: f64 = forest["weights"].as_array().unwrap().iter().map(|entry| number(&entry["weight"])).sum();
    assert!((number(&forest["prior"]) + sum - number(&forest["vote"])).abs() < 0.05, "{forest}");
    assert!(
        explained["lime"].as_array().unwrap()[..3]
            .iter()
            .any(|entry| entry["feature"] == forest["weights"][0]["feature"])
    );
    let words = text(
        &succeed(&mut scratch.leafscore(&["explain", "one.der", "--method", "isolation-forest"])).stdout,
    );
    assert!(
        words.contains("AsyncRAT") && words.contains("  tool_whole_name = ") && words.contains('└'),
        "{words}"
    );
}

#[test]
fn every_method_finds_the_odd_one_among_web_sites() {
    let scratch = Scratch::default();
    scratch.write("all.pem", bundle("public-ca", 400) + &pem(&malicious()));
    for (method, _) in METHODS {
        let finds = run(&scratch, &format!("hunt all.pem --top 3 --method {method}"));
        assert!(finds.iter().any(|find| find["certificate"] == sha1(&malicious())), "{method}: {finds:?}");
    }
}

#[test]
fn clusters_keep_kinds_apart() {
    let scratch = Scratch::default();
    scratch.write("all.pem", bundle("public-ca", 60) + &bundle("dridex", 30) + &bundle("asyncrat", 30));
    let clusters = run(&scratch, "cluster all.pem");
    assert!((3..10).contains(&clusters.len()), "{clusters:?}");
    for cluster in clusters {
        assert!(cluster["flagged"] == 0 || cluster["flagged"] == cluster["size"], "{cluster}");
        assert_ne!(cluster["shares"], json!([]));
    }
}

#[test]
fn neighbours_are_of_the_same_family_by_either_embedding() {
    let scratch = Scratch::default();
    scratch.write("all.pem", bundle("public-ca", 8) + &bundle("asyncrat", 4));
    scratch.write("new.der", of_shape("asyncrat", 99));
    for option in [&[][..], &["--language-model", "sentence-transformers/all-MiniLM-L6-v2"]] {
        let mut similar = scratch.leafscore(&["similar", "all.pem", "--to", "new.der", "--top", "3"]);
        let output = similar.args(option).output().unwrap();
        if text(&output.stderr).contains("this build has no language models") {
            return leafscore_tests::programs::skip("the deep feature is off").unwrap_or_default();
        }
        assert!(output.status.success(), "{}", text(&output.stderr));
        assert!(json_lines(&output.stdout).iter().all(|near| near["family"] == "AsyncRAT"));
        assert!(text(&output.stderr).contains("vote malicious, 3 of 3"));
    }
}

#[test]
fn a_site_model_learns_its_labels_and_forgets_no_family() {
    let scratch = Scratch::default();
    let (ours, theirs) =
        (of_shape("dridex", 5), mint("library = 'go'\nsubject = 'O=Nightjar/OU=relay'\ndays = '77'"));
    scratch.write("site.pem", bundle("appliance", 20) + &pem(&ours) + &pem(&theirs) + &pem(&malicious()));
    scratch.write(
        "labels.csv",
        format!(
            "Triage\r\nLabel;SHA1\r\nBenign;{}\r\n\r\nMALICIOUS;{}\r\n",
            sha1(&ours).to_uppercase(),
            sha1(&theirs)
        ),
    );
    let output = succeed(&mut scratch.leafscore(&[
        "adapt",
        "--benign",
        "site.pem",
        "--labels",
        "labels.csv",
        "-o",
        "model",
    ]));
    assert!(
        text(&output.stdout).contains("Before and after")
            && text(&output.stderr).contains(&sha1(&malicious()))
    );
    assert_eq!(
        column(&run(&scratch, "score site.pem")[20..], "verdict"),
        ["malicious", "benign", "malicious"]
    );
    assert_eq!(
        column(&run(&scratch, "score site.pem --model model")[20..], "verdict"),
        ["benign", "malicious", "malicious"]
    );

    let families = SHAPES.all.iter().filter(|shape| shape.verdict == Tier::Malicious);
    scratch.write("known.pem", families.map(|shape| bundle(&shape.name, 5)).collect::<String>());
    let [before, after] = ["", " --model model"]
        .map(|model| run(&scratch, &format!("score known.pem --min-score 90{model}")).len());
    assert!(100 * after >= 98 * before, "{before} {after}");
}

#[test]
fn a_negated_label_is_refused() {
    let labels = Scratch::default();
    let error = leafscore_input::labels::read(
        &labels.write("labels", format!("{},not malicious\n", "ab".repeat(20))),
    );
    assert!(error.unwrap_err().to_string().contains("labels:1: a negated label"));
}

#[test]
fn the_classical_models_rank_as_scikit_learns_do() {
    let mut rng = leafscore_lab::rng(0, "classical");
    let labels: Vec<bool> = (0..1000).map(|number| number % 4 == 0).collect();
    let mut point = |&is_odd: &bool| -> Vec<f32> {
        (0..6).map(|_| rng.random::<f32>() * if is_odd { 1.4 } else { 1.0 }).collect()
    };
    let points: Vec<Vec<f32>> = labels.iter().map(&mut point).collect();
    let rows: Vec<&[f32]> = points.iter().map(Vec::as_slice).collect();
    let ((known, test), (classes, truth)) = (rows.split_at(600), labels.split_at(600));
    let theirs = peers::answer("classical.py", &json!({"rows": known, "labels": classes, "test": test}));
    let usual: Vec<&[f32]> =
        known.iter().zip(classes).filter(|entry| !entry.1).map(|entry| *entry.0).collect();
    let models = [
        linear::logistic_regression(known, classes),
        svm::svm(known, classes),
        outliers::isolation_forest(&usual),
        svm::one_class_svm(&usual),
        outliers::local_outlier_factor(&usual),
    ];
    for (place, model) in models.iter().enumerate() {
        let ours: Vec<f64> = test.iter().map(|row| (model.score)(row)).collect();
        let [ours, theirs] =
            [ours, peers::numbers(&theirs[place])].map(|scores| area_under_curve(&scores, truth));
        assert!((ours - theirs).abs() < 0.02, "model {place}: {ours} against {theirs}");
    }
}

#[test]
fn the_comparison_has_every_model() {
    let Some(corpus) = shared("corpus") else { return };
    let table = text(&succeed(Scratch::default().leafscore(&["evaluate", "--compare"]).arg(corpus)).stdout);
    for (name, ..) in leafscore_lab::methods::compare::MODELS {
        let row = table.lines().find(|line| line.starts_with(&format!("| {name} |"))).unwrap();
        let by_their_protocol: f64 = row.split(" | ").nth(2).unwrap().parse().unwrap();
        assert!(by_their_protocol > 0.6, "{row}");
    }
}
