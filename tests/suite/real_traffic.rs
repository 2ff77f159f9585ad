//! Verdicts by server on real traffic. `--nocapture` prints the figures that the model card gives.

use leafscore_core::{FlightKey, x509::KeyKind};
use leafscore_lab::corpus::{Example, Kind};
use leafscore_tests::{
    certificates::corpus,
    net::{Capture, Flow},
    programs::{Scratch, json_lines, shared},
    tls::{Hello, Server13},
};
use serde_json::Value;
use std::{collections::BTreeMap, path::Path};

/// The highest score of each address and port. Zero stands for unscored too.
fn servers(arguments: &[&str], path: &Path) -> BTreeMap<(String, u64), u64> {
    servers_by(arguments, path, |_| true)
}

/// The same from only some of the records.
fn servers_by(
    arguments: &[&str],
    path: &Path,
    counts: impl Fn(&Value) -> bool,
) -> BTreeMap<(String, u64), u64> {
    let output = Scratch::default().leafscore(arguments).arg(path).output().unwrap();
    let mut servers = BTreeMap::new();
    for record in json_lines(&output.stdout).into_iter().filter(counts) {
        if let Some(server) = record["dest_ip"].as_str().map(String::from).zip(record["dest_port"].as_u64()) {
            let highest: &mut u64 = servers.entry(server).or_default();
            *highest = record["leafscore"]["score"].as_u64().unwrap_or(0).max(*highest);
        }
    }
    servers
}

fn counts(what: &str, scores: &[u64]) -> [usize; 3] {
    let counts = [0, 50, 90].map(|least| scores.iter().filter(|&&score| score >= least).count());
    println!("{what}: {} servers, {} from 50, {} from 90", counts[0], counts[1], counts[2]);
    counts
}

#[test]
fn real_cases_flag_their_c2_and_little_else() {
    let Some(folder) = shared("cases") else { return };
    let (mut c2, mut others) = (BTreeMap::new(), Vec::new());
    for case in json_lines(&std::fs::read(folder.join("index.jsonl")).unwrap()) {
        for ((address, _), score) in
            servers(&["score", "--format", "eve"], &folder.join(case["path"].as_str().unwrap()))
        {
            if case["c2"].as_array().unwrap().contains(&Value::from(&*address)) {
                let highest: &mut u64 = c2.entry(address).or_default();
                *highest = score.max(*highest);
            } else {
                others.push(score);
            }
        }
    }
    let [all, flagged, _] = counts("C2", &c2.into_values().collect::<Vec<_>>());
    assert!(all >= 46 && 100 * flagged >= 95 * all);
    let [all, flagged, paged] = counts("Others", &others);
    assert!(paged == 0 && 1000 * flagged <= 3 * all);
}

#[test]
fn ordinary_tls13_is_quiet() {
    let Some(folder) = shared("tls13/ordinary") else { return };
    let of_files = |start: &str, with_names: bool| -> Vec<u64> {
        let files = std::fs::read_dir(&folder).unwrap().map(Result::unwrap);
        let chosen = files.filter(|file| file.file_name().to_string_lossy().starts_with(start));
        let counts = |record: &Value| with_names || record["leafscore"]["basis"] != "name";
        chosen.flat_map(|file| servers_by(&["replay"], &file.path(), counts).into_values()).collect()
    };
    let [personal, personal_flagged, _] = counts("Personal", &of_files("personal", true));
    let [others, flagged, paged] = counts("Test suites", &of_files("test", false));
    // A name alone alerts only in the hunting rules. The test suites have DNS clients written in Go.
    assert!(counts("Test suites, with names", &of_files("test", true))[1] <= flagged + 2);
    assert!(
        personal > 100 && personal_flagged == 0 && paged == 0 && 1000 * flagged <= 3 * (personal + others)
    );
}

#[test]
fn the_corpus_c2_certificates_would_be_flagged_behind_tls13() {
    let Some(corpus) = corpus() else { return };
    let stand_in = |example: &Example| {
        let key = match (example.certificate().key.kind, example.certificate().key.bits) {
            (KeyKind::Rsa, Some(1024)) => FlightKey::Rsa1024,
            (KeyKind::Rsa, Some(2048)) => FlightKey::Rsa2048,
            (KeyKind::Rsa, Some(3072)) => FlightKey::Rsa3072,
            (KeyKind::Rsa, Some(4096)) => FlightKey::Rsa4096,
            (KeyKind::Ecdsa, Some(256)) => FlightKey::P256,
            other => panic!("{other:?}"),
        };
        let bytes = 8 + example.handshake.chain.iter().map(|der| der.len() + 5).sum::<usize>();
        Server13::new(bytes, key).answering(&Hello::new(None))
    };
    let mut capture = Capture::default();
    for (number, example) in
        corpus.examples.iter().filter(|example| example.kind == Kind::PrivateC2).enumerate()
    {
        capture.tcp(Flow::number(number).to(&format!("203.0.113.{number}:443")), &stand_in(example));
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    let [all, flagged, paged] = counts(
        "Stand-ins",
        &servers(&["replay"], &scratch.path("in.pcap")).into_values().collect::<Vec<_>>(),
    );
    assert!(all > 70 && 100 * flagged >= 95 * all && paged == 0);
}
