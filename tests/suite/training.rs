//! `leafscore train`, `leafscore evaluate`, and the shapes.

use crate::{
    column,
    evidence::{INSIDE, OUTSIDE},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use leafscore_engine::{EMBEDDED_MODEL, FIELDS_MODEL};
use leafscore_tests::{
    certificates::{SHAPES, mint, of_shape},
    net::{Capture, Flow},
    peers,
    programs::{Scratch, shared, succeed, text},
    tls,
};
use x509_parser::prelude::FromDer;

const NEW_TOOL: &str = "library = 'go'\nsubject = 'O=Nightjar/OU={a-z*6}'\ndays = '77'\n";

fn labelled(count: u64) -> String {
    let row = |seed| {
        let (label, shape) = if seed % 4 == 0 { ("Malicious", "dridex") } else { ("benign", "appliance") };
        format!(
            "{{\"label\": \"{label}\", \"chain\": [\"{}\"]}}\r\n\r\n",
            BASE64_STANDARD.encode(of_shape(shape, seed))
        )
    };
    (0..count).map(row).collect()
}

#[test]
fn every_shape_gives_der_that_a_strict_parser_takes() {
    for shape in &SHAPES.all {
        assert!(!shape.source.is_empty() && !shape.evidence.is_empty());
        for der in (0..50).map(|seed| of_shape(&shape.name, seed)) {
            let (rest, certificate) = x509_parser::certificate::X509Certificate::from_der(&der).unwrap();
            assert!(
                rest.is_empty()
                    && certificate.extensions().iter().all(|e| e.parsed_extension().error().is_none()),
                "{}",
                shape.name
            );
        }
    }
}

#[test]
fn the_committed_models_are_what_training_gives() {
    let Some(corpus) = shared("corpus").zip(shared("corpus-2")) else { return };
    let scratch = Scratch::default();
    for (options, committed) in [(&[][..], EMBEDDED_MODEL), (&["--fields"], FIELDS_MODEL)] {
        let mut train = scratch.leafscore(&["train", "--output", "model"]);
        succeed(train.args(options).args([&corpus.0, &corpus.1]).env("RAYON_NUM_THREADS", "3"));
        assert!(scratch.read("model") == committed, "retrain, as docs/development.md says");
    }
}

#[test]
fn adding_a_family_is_adding_a_file() {
    let scratch = Scratch::with_capture(&Capture::of([tls::showing(None, &mint(NEW_TOOL))]).bytes);
    scratch.write("ours.jsonl", labelled(200));
    scratch.write(
        "nightjar.toml",
        format!(
            "family = 'Nightjar'\nverdict = 'malicious'\nevidence = 'source'\nsource = 'ours'\n{NEW_TOOL}"
        ),
    );
    succeed(&mut scratch.leafscore(&[
        "train",
        "ours.jsonl",
        "--shapes",
        "nightjar.toml",
        "--output",
        "model",
    ]));
    assert_eq!(column(&scratch.replay(&[]), "family"), ["-"]);
    assert_eq!(column(&scratch.replay(&["--model", "model"]), "family"), ["Nightjar"]);

    let report = text(&succeed(&mut scratch.leafscore(&["evaluate", "ours.jsonl", "--model=model"])).stdout);
    assert!(
        report.contains("| Private C2 | 50 | 100% (93 to 100) |")
            && report.contains("| Devices | 150 | 0.0% (0.0 to 2.5) |"),
        "{report}"
    );
}

#[test]
fn bad_training_input_is_named_and_loses_nothing() {
    let scratch = Scratch::default();
    scratch.write("model", "the old model");
    let shape =
        |more: &str| format!("verdict = 'benign'\nevidence = ''\nsource = ''\nlibrary = 'go'\n{more}");
    let cases = [
        (
            labelled(1) + "{\"label\": \"benign\", \"chain\": [\"!\"]}",
            shape("subject = ''"),
            "rows.jsonl:3: the chain is not base64",
        ),
        (labelled(1).replace("Malicious", "evil"), shape("subject = ''"), "rows.jsonl:1: the label \"evil\""),
        (labelled(1).replace('{', "{\"observed\": \"01/02/2024\", "), shape("subject = ''"), "YYYY-MM-DD"),
        (String::new(), shape("subject = ''"), "no labelled certificate"),
        (labelled(1), shape("subjekt = ''"), "shape.toml: unknown key \"subjekt\""),
        (labelled(1), shape("subject = 'CN={nothing}'"), "shape.toml: there is no pool named \"nothing\""),
    ];
    for (rows, shape, cause) in cases {
        scratch.write("rows.jsonl", rows);
        scratch.write("shape.toml", shape);
        let output = scratch
            .leafscore(&["train", "rows.jsonl", "--shapes", "shape.toml", "-o", "model"])
            .output()
            .unwrap();
        assert!(!output.status.success() && text(&output.stderr).contains(cause), "{}", text(&output.stderr));
    }
    assert_eq!(scratch.read("model"), b"the old model");
}

#[test]
fn training_and_inference_agree_with_scikit_learn() {
    let forests = peers::beside_scikit_learn(4, false);
    assert!(
        forests.ours.quality > 0.97 && (forests.ours.quality - forests.theirs.quality).abs() < 0.005,
        "{forests:?}"
    );
    // Our leaves are rounded to one part in 255.
    assert!(forests.largest_difference < 0.003, "{forests:?}");
}

#[test]
fn adapt_reports_what_replay_gives_inside_and_outside() {
    let ours = mint("library = 'openssl-req'\nsubject = 'C=DE/O=Brauerei Vogel/CN=tank7.vogel.example'");
    let theirs = of_shape("openssl-unfilled", 0);
    let mut capture = Capture::default();
    for (number, der) in [&ours, &ours, &theirs, &theirs].into_iter().enumerate() {
        capture.tcp(Flow::number(number).to([INSIDE, OUTSIDE][number % 2]), &tls::showing(None, der));
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("ours", ours);
    scratch.write("theirs", theirs);
    let mut adapt = scratch.leafscore(&["adapt", "--benign", "ours", "--malicious", "theirs", "-o", "model"]);
    let table = text(&succeed(&mut adapt).stdout);
    let rows = table.lines().filter(|line| line.starts_with("| The site's"));
    let (before, after): (Vec<_>, Vec<_>) = rows
        .map(|row| {
            let reached: Vec<bool> = row.split('|').skip(3).map(|cell| cell.starts_with(" 100%")).collect();
            let level = |when: usize| {
                ["benign", "suspicious", "malicious"]
                    [usize::from(reached[when]) + usize::from(reached[when + 2])]
            };
            (level(0), level(1))
        })
        .unzip();
    assert_eq!(column(&scratch.replay(&[]), "verdict"), before);
    assert_eq!(column(&scratch.replay(&["--model", "model"]), "verdict"), after);
    assert_eq!(after, ["benign", "benign", "malicious", "malicious"]);
}
