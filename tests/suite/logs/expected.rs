//! Real logs, and small files made after other tools' bug reports.

use super::{attempt, members};
use leafscore_tests::programs::{Scratch, json_lines, shared, succeed, text};
use serde_json::Value;

/// Enough of a regular expression for the messages: alternatives, one group of them, and `.*`.
fn matches(pattern: &str, message: &str) -> bool {
    if let Some((before, (group, after))) =
        pattern.split_once('(').and_then(|(a, b)| Some((a, b.split_once(')')?)))
    {
        let (others, start) = before.rsplit_once('|').unwrap_or(("", before));
        let alternatives: Vec<_> = group.split('|').map(|word| format!("{start}{word}{after}")).collect();
        return matches(&format!("{others}|{}", alternatives.join("|")), message);
    }
    let holds =
        |words: &str| words.split(".*").try_fold(message, |rest, part| Some(rest.split_once(part)?.1));
    pattern.split('|').any(|words| !words.is_empty() && holds(words).is_some())
}

#[test]
fn each_awkward_input_gives_what_is_right() {
    let Some(inputs) = shared("inputs") else { return };
    let scratch = Scratch::default();
    succeed(scratch.command("cp").args(["-r", "--no-preserve=mode"]).arg(inputs.join(".")).arg("."));
    let mut wrong = Vec::new();
    for case in json_lines(&scratch.read("expected.jsonl")) {
        let arguments: Vec<_> = case["args"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
        let (output, right) = (scratch.leafscore(&arguments).output().unwrap(), &case["right"]);
        let records = if arguments[0] == "adapt" { Vec::new() } else { json_lines(&output.stdout) };
        // A file's name must not pass for the cause.
        let message = text(&output.stderr).replace(arguments[1], "").to_lowercase();
        let says = |key: &str| right[key].as_str().is_some_and(|pattern| matches(pattern, &message));
        let holds = |(key, expected): (&String, &Value)| {
            let has = |pointer| {
                let expected = expected.as_array().unwrap().iter().map(|item| item.as_str().unwrap_or("-"));
                expected.eq(members(&records, pointer))
            };
            match key.as_str() {
                "records" => *expected == records.len(),
                "verdicts" => has("/leafscore/verdict"),
                "leaf_sha1" => has("/leafscore/certificate"),
                "sni" => has("/tls/sni"),
                "dest_ip" => has("/dest_ip"),
                "first_verdict" => {
                    records.first().is_some_and(|first| first["leafscore"]["verdict"] == *expected)
                }
                "exit" => *expected == output.status.code().unwrap(),
                "message" => says("message"),
                other => other == "or_message",
            }
        };
        if !(right.as_object().unwrap().iter().all(holds) || records.is_empty() && says("or_message")) {
            wrong.push(format!("{}: {:?} {message}", case["kind"], members(&records, "/leafscore/verdict")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_row_of_the_real_cases_is_a_connection_with_its_certificate() {
    let Some(cases) = shared("cases") else { return };
    let scratch = Scratch::default();
    for case in std::fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()) {
        let ssl = case.join("ssl.log.gz");
        if !ssl.exists() {
            continue;
        }
        let log = text(&succeed(scratch.command("zcat").arg(&ssl)).stdout);
        let (mut records, message, is_success) = attempt(&scratch, &[case.to_str().unwrap()]);
        records.retain(|record| record["dest_ip"].is_string() && record["src_ip"].is_string());
        assert!(is_success && !message.contains("no record has"), "{message}");
        assert_eq!(records.len(), log.lines().filter(|line| !line.starts_with('#')).count(), "{case:?}");
        let is_unjoined =
            |record: &&Value| record["tls"]["fingerprint"].is_string() && record["tls"]["subject"].is_null();
        let unjoined = records.iter().filter(is_unjoined).count();
        assert!(unjoined <= 1 || !case.join("x509.log.gz").exists(), "{case:?}: {unjoined}");
        assert_eq!(unjoined > 0, message.contains("in no x509.log"));
    }
}
