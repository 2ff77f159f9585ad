//! `leafscore collect`.

mod released;
mod sharing;

use crate::{
    analysis::{
        case::{C2, LAB, Office, hidden},
        run,
    },
    column, sha1,
};
use leafscore_core::x509::Certificate;
use leafscore_tests::{
    certificates::{benign, malicious, pem},
    logs,
    net::Capture,
    programs::{Background, Scratch, eventually, json_lines, succeed, text},
    tls,
};
use rusqlite::types::ValueRef;
use serde_json::{Value, json};
use std::{fs, io::Write, ops::Range};

fn counted(scratch: &Scratch) -> u64 {
    let records = json_lines(&scratch.leafscore(&["score", "db"]).output().unwrap().stdout);
    records.iter().map(|record| record["count"].as_u64().unwrap_or(1)).sum()
}

/// Each row's values, with `|` between them.
fn query(scratch: &Scratch, sql: &str) -> Vec<String> {
    let database = rusqlite::Connection::open(scratch.path("db")).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    let cell = |value: ValueRef<'_>| match value {
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Text(words) => text(words),
        other => format!("{other:?}"),
    };
    let columns = 0..statement.column_count();
    let mut rows = statement.query([]).unwrap();
    let mut all = Vec::new();
    while let Some(row) = rows.next().unwrap() {
        all.push(columns.clone().map(|at| cell(row.get_ref_unwrap(at))).collect::<Vec<_>>().join("|"));
    }
    all
}

/// Suricata's records of one certificate on one server, each from a port of its own.
fn lines(numbers: Range<usize>) -> String {
    let mut line = eve(&malicious());
    let with_port = |number: usize| {
        line["src_port"] = (1024 + number).into();
        format!("{line}\n")
    };
    numbers.map(with_port).collect()
}

fn eve(der: &[u8]) -> Value {
    let mut line: Value = serde_json::from_str(&logs::eve(0, &Certificate::parse(der).unwrap())).unwrap();
    line["tls"]["fingerprint"] = sha1(der).into();
    line
}

#[test]
fn a_file_that_is_read_twice_counts_once() {
    let leaves = [malicious(), malicious(), benign()];
    let mut capture = Capture::of(leaves.map(|leaf| tls::showing(Some("example.com"), &leaf)));
    let scratch = Scratch::with_capture(&capture.connect(&tls::resumed(None)).bytes);
    let collect = || text(&succeed(&mut scratch.leafscore(&["collect", "-d", "db", "in.pcap"])).stderr);
    assert!(collect().contains("4 new records, 0 known; 2 certificates"));
    assert!(collect().contains("0 new records, 4 known; 2 certificates"));
    assert_eq!(counted(&scratch), 4);
}

#[test]
fn a_live_log_is_followed_through_rotation_and_a_kill_loses_nothing() {
    let (scratch, der) = (Scratch::default(), malicious());
    let append = |number| {
        let mut file =
            fs::OpenOptions::new().create(true).append(true).open(scratch.path("eve.json")).unwrap();
        file.write_all(logs::eve(number, &Certificate::parse(&der).unwrap()).as_bytes()).unwrap();
    };
    append(1);
    let collector =
        Background::start(&mut scratch.leafscore(&["collect", "-d", "db", "--follow", "eve.json"]));
    eventually("the first is collected", || counted(&scratch) == 1);
    append(2);
    fs::rename(scratch.path("eve.json"), scratch.path("eve.json.1")).unwrap();
    append(3);
    eventually("the new file is read", || counted(&scratch) == 3);
    collector.stop("KILL");
    let again = Background::start(&mut scratch.leafscore(&["collect", "-d", "db", "--follow", "eve.json"]));
    append(4);
    eventually("it goes on where the other was killed", || counted(&scratch) == 4);
    assert!(again.stop("TERM"));
    succeed(&mut scratch.leafscore(&["collect", "-d", "db", "eve.json.1", "eve.json"]));
    assert_eq!(counted(&scratch), 4);
}

#[test]
fn rescoring_stores_the_new_verdict_and_other_schemas_are_refused() {
    let scratch = Scratch::default();
    scratch.write("one.pem", pem(&benign()));
    scratch
        .write("sslbl.csv", format!("2026-01-01 00:00:00,{},Nightjar\u{a0}C&C,checked\n", sha1(&benign())));
    succeed(&mut scratch.leafscore(&["collect", "-d", "db", "one.pem"]));
    succeed(&mut scratch.leafscore(&["collect", "-d", "db", "--rescore", "--sslbl", "sslbl.csv"]));
    let database = rusqlite::Connection::open(scratch.path("db")).unwrap();
    assert_eq!(
        database.query_one("SELECT score FROM certificates", [], |row| row.get::<_, u8>(0)).unwrap(),
        100
    );
    let verdict: String =
        database.query_one("SELECT verdict FROM certificates", [], |row| row.get(0)).unwrap();
    assert!(verdict.contains(r#""family":"Nightjar","#), "{verdict}");
    assert_eq!(
        column(&json_lines(&succeed(&mut scratch.leafscore(&["score", "db"])).stdout), "verdict"),
        ["malicious"]
    );
    run(&scratch, "collect -d db --rescore");
    assert_eq!(query(&scratch, "SELECT standing FROM contacts"), ["benign"]);

    database.execute_batch("PRAGMA user_version = 3").unwrap();
    for (target, problem) in [("db", "schema version 3"), ("one.pem", "not a database")] {
        let before = scratch.read(target);
        let refusal = scratch.leafscore(&["collect", "-d", target, "one.pem"]).output().unwrap();
        assert!(text(&refusal.stderr).contains(problem), "{}", text(&refusal.stderr));
        assert!(target == "db" || scratch.read(target) == before);
    }
}

#[test]
fn one_certificate_keeps_a_verdict_for_each_server_and_hidden_connections_keep_their_clients() {
    let (mut office, rat) = (Office::default(), tls::showing(None, &malicious()));
    office.visit("10.0.0.5", &format!("{LAB}:443"), &rat).visit("10.0.0.23", &format!("{C2}:443"), &rat);
    office.visit("10.0.0.24", &format!("{C2}:443"), &tls::resumed(None));
    let scratch = office.visit("10.0.0.25", "192.0.2.1:443", &hidden(Some("example.com"))).scratch();
    for command in ["in.pcap", "--rescore"] {
        run(&scratch, &format!("collect -d db --allow-list allow {command}"));
        assert_eq!(
            query(&scratch, "SELECT client, server, standing FROM contacts ORDER BY client"),
            [
                "10.0.0.23|203.0.113.66:443|malicious",
                "10.0.0.24|203.0.113.66:443|malicious",
                "10.0.0.25|192.0.2.1:443|unscored",
                "10.0.0.5|10.9.0.4:443|allowed"
            ]
        );
        assert_eq!(query(&scratch, "SELECT verdict ->> 'allowed' FROM certificates"), ["Null"]);
        assert_eq!(column(&run(&scratch, "triage db --allowed"), "allowed"), ["-", "-", LAB]);
    }
}

#[test]
fn the_verdict_that_a_sensor_logged_is_kept() {
    let (scratch, mut line) = (Scratch::default(), eve(&benign()));
    let verdict = json!({"score": 100, "verdict": "malicious", "basis": "certificate", "allowed": "lab", "model": "rf-1"});
    line["leafscore"] = verdict.clone();
    scratch.write("eve.json", format!("{line}\n"));
    for command in ["eve.json", "--rescore"] {
        run(&scratch, &format!("collect -d db {command}"));
        assert_eq!(run(&scratch, "triage db --allowed")[0]["leafscore"], verdict);
        assert_eq!(query(&scratch, "SELECT score FROM certificates"), ["100"]);
    }
}

#[test]
fn a_certificates_two_hashes_are_one_row_where_that_can_be_known() {
    let (scratch, der) = (Scratch::default(), malicious());
    let [_, sha256] = leafscore_input::labels::hashes(&der);
    let mut listed: Value =
        serde_json::from_str(&logs::x509_json(0, &Certificate::parse(&der).unwrap())).unwrap();
    listed["fingerprint"] = sha256.clone().into();
    for (folder, server) in [("same", "203.0.113.7"), ("other", "203.0.113.8")] {
        let ssl = json!({
            "ts": 1_780_315_201.0, "id.orig_h": "10.0.0.2", "id.orig_p": 5, "id.resp_h": server, "id.resp_p": 443,
            "version": "TLSv12", "resumed": false, "established": true, "cert_chain_fps": [sha256],
        });
        scratch.write(&format!("{folder}/x509.log"), format!("{listed}\n"));
        scratch.write(&format!("{folder}/ssl.log"), format!("{ssl}\n"));
    }
    scratch.write("eve.json", lines(0..1));
    scratch.write("one.pem", pem(&der));
    for (inputs, certificates) in [
        ("same eve.json", 1),
        ("eve.json same", 1),
        ("other eve.json", 2),
        ("other eve.json one.pem", 1),
        ("one.pem other eve.json", 1),
        ("other/ssl.log one.pem eve.json", 1),
    ] {
        _ = fs::remove_file(scratch.path("db"));
        inputs.split(' ').for_each(|input| _ = scratch.leafscore(&["collect", "-d", "db", input]).output());
        assert_eq!(query(&scratch, "SELECT id FROM certificates").len(), certificates, "{inputs}");
        let joined = "SELECT sum(count), min(standing), max(standing) FROM contacts JOIN certificates ON certificates.id = certificate WHERE server <> ''";
        assert_eq!(query(&scratch, joined), ["2|malicious|malicious"], "{inputs}");
        for hash in [&sha256, &sha1(&der)] {
            run(&scratch, &format!("explain db --json --certificate {hash}"));
        }
    }
}

#[test]
fn merging_daily_or_from_inside_the_input_counts_each_record_once() {
    let scratch = Scratch::default();
    for day in 1..=2 {
        for (sensor, first) in [("a", 0), ("b", 100)] {
            scratch.write("eve.json", lines(first..first + 10 * day));
            run(&scratch, &format!("collect -d {sensor}.db eve.json"));
        }
        for _ in 0..2 {
            run(&scratch, "collect -d db a.db b.db");
            assert_eq!(counted(&scratch), 20 * day as u64);
        }
    }
    run(&scratch, "collect -d db .");
    assert_eq!(counted(&scratch), 40);
    assert_eq!(run(&scratch, "triage db"), run(&scratch, "triage a.db b.db"));
}

#[test]
fn rescoring_forgets_an_entry_that_was_removed() {
    let small = tls::Server13::SMALL.answering(&tls::Hello::new(None));
    let scratch = Office::default()
        .visit("10.0.0.1", "192.0.2.1:443", &hidden(Some("example.com")))
        .visit("10.0.0.2", "192.0.2.2:443", &small)
        .visit("10.0.0.3", "10.0.0.9:443", &tls::showing(None, &benign()))
        .scratch();
    scratch.write("block", "192.0.2.0/24 family=Nightjar\n10.0.0.9");
    scratch.write(
        "eve.json",
        succeed(&mut scratch.leafscore(&["replay", "in.pcap", "--blocklist", "block"])).stdout,
    );
    for input in ["in.pcap", "eve.json"] {
        _ = fs::remove_file(scratch.path("db"));
        for (arguments, expected) in [
            (&*format!("{input} --blocklist block"), ["malicious"; 3]),
            ("--rescore --blocklist block", ["malicious"; 3]),
            ("--rescore", ["unscored", "suspicious", "benign"]),
        ] {
            run(&scratch, &format!("collect -d db {arguments}"));
            assert_eq!(
                query(&scratch, "SELECT standing FROM contacts ORDER BY client"),
                expected,
                "{arguments}"
            );
        }
        assert!(!json!(run(&scratch, "triage db")).to_string().contains("blocklist"));
    }
}

#[test]
fn a_log_that_was_collected_counts_once_beside_its_database() {
    let scratch = Scratch::default();
    scratch.write("eve.json", lines(0..5));
    run(&scratch, "collect -d ssl.db --sensor dmz eve.json");
    run(&scratch, "collect -d central.db ssl.db");
    scratch.write("eve.json", lines(0..7));
    for inputs in ["ssl.db eve.json", "eve.json ssl.db", "central.db eve.json ssl.db"] {
        assert_eq!(run(&scratch, &format!("triage {inputs}"))[0]["connections"], 7, "{inputs}");
    }
    assert_eq!(run(&scratch, "score eve.json ssl.db").len(), 1 + 7);
}

#[test]
fn a_followed_log_gets_changed_lists_and_late_lines_of_its_old_file() {
    let scratch = Scratch::default();
    scratch.write("allow", "");
    let mut old = fs::File::options().append(true).open(scratch.write("eve.json", lines(0..1))).unwrap();
    let mut command = scratch.leafscore(&["collect", "-d", "db", "--follow", "eve.json"]);
    command.args(["--allow-list", "allow", "--reload-seconds", "0.05"]);
    let _collector = Background::start(command.stderr(fs::File::create(scratch.path("said")).unwrap()));
    eventually("the first is collected", || counted(&scratch) == 1);

    let late = lines(1..2);
    old.write_all(&late.as_bytes()[..50]).unwrap();
    fs::rename(scratch.path("eve.json"), scratch.path("eve.json.1")).unwrap();
    scratch.write("eve.json", lines(2..3));
    eventually("the new file is read", || counted(&scratch) == 2);
    scratch.write("allow", sha1(&malicious()));
    eventually("the list is reloaded", || text(&scratch.read("said")).contains("reloaded"));
    old.write_all(&late.as_bytes()[50..]).unwrap();
    eventually("the late line is read", || counted(&scratch) == 3);
    assert_eq!(query(&scratch, "SELECT count FROM contacts WHERE standing = 'allowed'"), ["1"]);
}

#[test]
fn rescoring_keeps_a_beacon_until_its_name_is_allowed() {
    let (mut office, site) = (Office::default(), leafscore_tests::certificates::of_shape("public-ca", 3));
    for _ in 0..40 {
        office
            .visit("10.0.0.1", "192.0.2.1:443", &tls::showing(Some("cdn.quietharbour.net"), &site))
            .0
            .wait(60);
    }
    let scratch = office.scratch();
    scratch.write("allow", "host quietharbour.net");
    for (arguments, expected) in
        [("in.pcap", "suspicious"), ("--rescore", "suspicious"), ("--rescore --allow-list allow", "allowed")]
    {
        run(&scratch, &format!("collect -d db {arguments}"));
        let beacons = "SELECT DISTINCT standing FROM contacts WHERE verdict ->> 'basis' = 'history'";
        assert_eq!(query(&scratch, beacons), [expected], "{arguments}");
    }
}
