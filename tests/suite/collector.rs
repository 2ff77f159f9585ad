//! `leafscore collect`.

use crate::column;
use leafscore_core::x509::Certificate;
use leafscore_tests::{
    certificates::{benign, malicious, pem},
    logs,
    net::Capture,
    programs::{Background, Scratch, eventually, json_lines, succeed, text},
    tls,
};
use std::{fs, io::Write};

fn counted(scratch: &Scratch) -> u64 {
    let records = json_lines(&scratch.leafscore(&["score", "db"]).output().unwrap().stdout);
    records.iter().map(|record| record["count"].as_u64().unwrap_or(1)).sum()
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
    assert_eq!(counted(&scratch), 3);
    succeed(&mut scratch.leafscore(&["collect", "-d", "db", "eve.json.1", "eve.json"]));
    assert_eq!(counted(&scratch), 3);
}

#[test]
fn rescoring_stores_the_new_verdict_and_other_schemas_are_refused() {
    let scratch = Scratch::default();
    scratch.write("one.pem", pem(&benign()));
    scratch.write(
        "sslbl.csv",
        format!("2026-01-01 00:00:00,{},Nightjar\u{a0}C&C,checked\n", crate::sha1(&benign())),
    );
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
        ["benign"]
    );

    database.execute_batch("PRAGMA user_version = 2").unwrap();
    for (target, problem) in [("db", "schema version 2"), ("one.pem", "not a database")] {
        let before = scratch.read(target);
        let refusal = scratch.leafscore(&["collect", "-d", target, "one.pem"]).output().unwrap();
        assert!(text(&refusal.stderr).contains(problem), "{}", text(&refusal.stderr));
        assert!(target == "db" || scratch.read(target) == before);
    }
}
