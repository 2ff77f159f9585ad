//! What the sensors knew, and a log still tells: verdicts, tunnels and earlier connections.

use super::{members, rows, scored};
use crate::{column, sha1};
use leafscore_core::Verdict;
use leafscore_tests::{
    certificates::{benign, malicious},
    logs::{self, lines, respell, table},
    net::{Capture, Flow},
    programs::{Scratch, succeed, text},
    tls::{self, Hello, Server13},
};
use serde_json::{Value, json};

/// A bad server, a resumed session of it, a good one, a hidden one, and a tunnel.
fn traffic() -> Capture {
    let mut capture = Capture::default();
    let turns = [tls::showing(Some("c2.example"), &malicious()), tls::resumed(Some("c2.example"))];
    for (number, turns) in turns.iter().enumerate() {
        capture.tcp(Flow::number(100 + number).to("203.0.113.9:443"), turns).wait(5);
    }
    capture.connect(&tls::showing(None, &benign())).connect(&Server13::SMALL.answering(&Hello::new(None)));
    capture.tcp(
        Flow::number(200).to("10.9.9.9:3128"),
        &tls::after(tls::CONNECT, tls::showing(Some("far.example"), &malicious())),
    );
    capture
}

/// In the order of the clients, since a sensor logs in an order of its own.
fn verdicts(records: &[Value]) -> Vec<Value> {
    let mut connections: Vec<_> = records
        .iter()
        .filter(|record| record["event_type"] == "tls" && record["src_port"].is_u64())
        .collect();
    connections.sort_by_key(|record| record["src_port"].as_u64());
    connections.iter().map(|record| record["leafscore"].clone()).collect()
}

#[test]
fn a_capture_gets_replays_verdicts_and_both_outputs_read_back() {
    let scratch = Scratch::with_capture(&traffic().bytes);
    let replayed = scratch.replay(&[]);
    assert_eq!(column(&replayed, "basis")[..2], ["certificate", "remembered"]);
    scratch.write("replayed.json", lines(&replayed));
    scratch.write("scored.json", lines(&scored(&scratch, &["in.pcap"])));
    for input in ["in.pcap", "replayed.json", "scored.json"] {
        let records = scored(&scratch, &[input]);
        for pointer in ["/leafscore", "/dest_ip", "/tls/sni", "/tls/tunnel", "/tls/ja3/hash", "/tls/ja4"] {
            assert_eq!(members(&records, pointer), members(&replayed, pointer), "{input}");
        }
    }
}

#[test]
fn scored_logs_read_back_with_all_that_they_were_judged_by() {
    let scratch = Scratch::default();
    scratch.write("day/x509.log", lines(&rows(logs::x509_json)));
    scratch.write("day/ssl.log", lines(&[logs::ssl(0), logs::ssl(1)]));
    let first = scored(&scratch, &["day"]);
    let bare: Vec<_> = first
        .iter()
        .map(|row| respell(row, true, &|name| (!name.starts_with("leafscore")).then(|| name.into())))
        .collect();
    for rows in [&first, &bare] {
        scratch.write("again.json", lines(rows));
        for pointer in ["/leafscore", "/tls", "/count"] {
            assert_eq!(members(&scored(&scratch, &["again.json"]), pointer), members(&first, pointer));
        }
    }
}

#[test]
fn the_sensors_own_verdicts_are_kept() {
    let scratch = Scratch::with_capture(&traffic().bytes);
    let logged = verdicts(&scratch.run_suricata("", "", &[]));
    assert_eq!(logged.len(), 5);
    assert_eq!(verdicts(&scored(&scratch, &["eve.json"])), logged);

    let Some(logged) = scratch.run_zeek("in.pcap", "") else { return };
    let from_json = scored(&scratch, &["ssl.log"]);
    for field in ["score", "basis", "reasons", "findings", "hidden", "certificate", "model"] {
        assert_eq!(column(&from_json, field), column(&logged, field));
    }
    succeed(
        scratch
            .zeek()
            .unwrap()
            .args(["-C", "-r", "in.pcap"])
            .arg(leafscore_tests::programs::root().join("scripts")),
    );
    assert_eq!(verdicts(&scored(&scratch, &["ssl.log"])), verdicts(&from_json));
}

#[test]
fn a_logged_verdict_stays_under_the_present_lists() {
    let (scratch, hash) = (Scratch::default(), sha1(&malicious()));
    let paged = json!({"score": 100, "verdict": "malicious", "reasons": ["name_layout"], "basis": "certificate", "certificate": hash, "model": "rf-site", "findings": ["One, two."]});
    let mut allowed = paged.clone();
    allowed["allowed"] = "203.0.113.2".into();
    let cleared = json!({"score": 3, "verdict": "benign", "basis": "certificate", "certificate": "ab".repeat(20), "model": "rf-site"});
    let mut ssl = [1, 1, 0, 0].map(logs::ssl);
    (ssl[3]["resumed"], ssl[3]["cert_chain_fps"]) = (true.into(), Value::Null);
    let resumed = json!({"verdict": "unscored", "hidden": "resumed"});
    ssl.iter_mut()
        .zip([&paged, &allowed, &cleared, &resumed])
        .for_each(|(row, verdict)| row["leafscore"] = verdict.clone());
    let flat = ssl.each_ref().map(|row| respell(row, false, &|name| Some(name.into())));
    scratch.write("x509.log", lines(&rows(logs::x509_json)));
    scratch.write("allow", format!("{hash}\n"));
    scratch.write("block", "203.0.113.1\n");
    for log in [lines(&ssl), table(&flat, '\t').replace("One, two", "One\\x2c two")] {
        scratch.write("ssl.log", log);
        let read =
            |options: &[&str]| scored(&scratch, &[&["x509.log", "ssl.log"], options].concat()).split_off(2);
        let records = read(&[]);
        assert_eq!(members(&records[..3], "/leafscore"), [&paged, &allowed, &cleared].map(Value::to_string));
        assert_eq!(
            column(&records[3..], "verdict"),
            ["unscored"],
            "our verdict from fields is not remembered"
        );
        assert_eq!(column(&read(&["--allow-list", "allow"]), "allowed"), [&hash, &hash, "-", "-"]);
        assert_eq!(
            column(&read(&["--blocklist", "block"]), "basis"),
            ["certificate", "certificate", "list", "list"]
        );
        assert_eq!(scored(&scratch, &["ssl.log", "--min-score", "90"]).len(), 1);
        assert_eq!(scored(&scratch, &["ssl.log", "--min-score", "90", "--allowed"]).len(), 2);
    }
}

#[test]
fn a_verdict_with_later_codes_is_read_and_an_impossible_one_is_not() {
    let later = r#"{"score":95,"reasons":["a_later_one","name_layout"],"a_later_field":{"a":1},"model":"m"}"#;
    let verdict: Verdict = serde_json::from_str(later).unwrap();
    assert_eq!(
        json!(verdict),
        json!({"score": 95, "verdict": "malicious", "reasons": ["name_layout"], "model": "m"})
    );
    assert!(serde_json::from_str::<Verdict>(r#"{"score":101}"#).is_err());
}

/// The records of `in.pcap` by way of each sensor's logs, with no plugin's verdict in them.
fn through_plain_sensors(scratch: &Scratch, options: &[&str]) -> Vec<Vec<Value>> {
    let mut events = scratch.run_suricata("", "", &["--set", "outputs.0.eve-log.types.4=http"]);
    events.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("leafscore"));
    scratch.write("plain.json", lines(&events));
    let mut inputs = vec![vec!["plain.json"]];
    if scratch.zeek().is_some() {
        succeed(scratch.command("zeek").args(["-C", "-r", "in.pcap"]));
        inputs.push(vec!["ssl.log", "x509.log", "http.log"]);
    }
    let connections = |files: Vec<&str>| {
        let mut records = scored(scratch, &[&files, options].concat());
        records.retain(|record| record["src_port"].is_u64());
        records.sort_by_key(|record| record["src_port"].as_u64());
        records
    };
    inputs.into_iter().map(connections).collect()
}

#[test]
fn plain_logs_remember_a_bad_server_and_tell_a_tunnel_from_its_proxy() {
    let scratch = Scratch::with_capture(&traffic().bytes);
    scratch.write("allow", "10.9.9.9\n");
    for records in through_plain_sensors(&scratch, &["--allow-list", "allow"]) {
        assert_eq!(column(&records[2..], "basis"), ["fields", "remembered", "fields"]);
        assert_eq!(column(&records[2..], "verdict"), ["malicious"; 3]);
        assert_eq!(members(&records, "/tls/tunnel"), ["-", "-", "-", "-", "far.example:443"]);
        assert_eq!(column(&records, "allowed"), ["-"; 5]);
    }
    let only_tls: String =
        text(&scratch.read("plain.json")).lines().filter(|line| line.contains("\"from_proto\"")).collect();
    scratch.write("plain.json", only_tls);
    let records = scored(&scratch, &["plain.json", "--allow-list", "allow"]);
    assert_eq!([members(&records, "/tls/tunnel"), column(&records, "allowed")], [[""], ["-"]]);
}

#[test]
fn the_table_shows_the_client_the_maker_and_the_findings() {
    let scratch = Scratch::with_capture(&traffic().bytes);
    let table = text(&succeed(&mut scratch.leafscore(&["score", "in.pcap", "--format", "table"])).stdout);
    let records = scratch.replay(&[]);
    let shown = [
        &records[0]["src_ip"],
        &records[0]["leafscore"]["findings"][0],
        &records[2]["leafscore"]["maker"],
        &records[4]["tls"]["tunnel"],
    ];
    assert!(shown.iter().all(|value| table.contains(value.as_str().unwrap())), "{table}");
}
