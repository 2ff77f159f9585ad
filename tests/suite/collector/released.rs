//! The database that the first release wrote.

use super::{counted, query};
use crate::{analysis::run, column};
use leafscore_tests::programs::Scratch;
use serde_json::json;

pub const DATABASE: &[u8] = include_bytes!("../../released/collector.db");
const CONNECTIONS: u64 = 13;
/// One of the records that it was made from.
const RECORD: &str = r#"{"timestamp":"2026-06-01T12:00:00.000000+0000","host":"sensor-a","event_type":"tls","src_ip":"10.0.0.9","src_port":50000,"dest_ip":"203.0.113.90","dest_port":8808,"proto":"TCP","tls":{"subject":"CN=AsyncRAT Server","issuerdn":"CN=AsyncRAT Server","serial":"00:A1:B2:C3:D4:E5:F6:07:18:29:3A:4B:5C:6D:7E:8F","fingerprint":"ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab:ab","version":"TLS 1.2","notbefore":"2025-01-01T00:00:00","notafter":"9999-12-31T23:59:59"}}
"#;

fn scratch() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("db", DATABASE);
    scratch.write("eve.json", RECORD);
    scratch
}

fn documented(scratch: &Scratch) -> [Vec<String>; 3] {
    ["* FROM certificates ORDER BY id", "* FROM sightings", "record FROM counted"]
        .map(|what| query(scratch, &format!("SELECT {what}")))
}

#[test]
fn it_is_read_as_it_is_and_migrates_whole() {
    let scratch = scratch();
    let rows = run(&scratch, "triage db");
    assert_eq!(rows.iter().filter_map(|row| row["connections"].as_u64()).sum::<u64>(), CONNECTIONS);
    assert_eq!(column(&rows[..3], "verdict"), ["malicious"; 3]);
    assert!(scratch.read("db") == DATABASE && !scratch.path("db-shm").exists());

    let before = documented(&scratch);
    run(&scratch, "collect -d db eve.json");
    assert_eq!(query(&scratch, "PRAGMA user_version"), ["2"]);
    let after = documented(&scratch);
    assert_eq!((before[0].len(), &before[1..]), (8, &after[1..]));
    assert!(
        before[0].iter().zip(&after[0]).all(|(old, new)| old == new || old.starts_with("abab")),
        "{after:?}"
    );
    assert_eq!(counted(&scratch), CONNECTIONS);

    // The record that was read again has its client now.
    let migrated = run(&scratch, "triage db");
    assert_eq!(migrated.len(), rows.len());
    let again = migrated.iter().find(|row| row["dest_ip"] == "203.0.113.90").unwrap();
    assert_eq!([&again["clients"], &again["connections"]], [&json!(["10.0.0.9"]), &json!(1)]);
}

#[test]
fn a_migration_that_fails_leaves_version_1() {
    let scratch = scratch();
    query(&scratch, "UPDATE certificates SET fields = '{' WHERE id LIKE 'cdcd%'");
    let schema = query(&scratch, "SELECT sql FROM sqlite_schema");
    assert!(!scratch.leafscore(&["collect", "-d", "db", "eve.json"]).output().unwrap().status.success());
    assert_eq!(query(&scratch, "PRAGMA user_version"), ["1"]);
    assert_eq!(query(&scratch, "SELECT sql FROM sqlite_schema"), schema);
}

#[test]
fn merging_it_daily_counts_only_what_it_has_grown_by() {
    let scratch = scratch();
    scratch.write("old.db", DATABASE);
    run(&scratch, "collect -d db old.db");
    assert_eq!(counted(&scratch), CONNECTIONS);

    std::fs::remove_file(scratch.path("db")).unwrap();
    for input in ["old.db", "old.db", "eve.json"] {
        run(&scratch, &format!("collect -d db {input}"));
        assert_eq!(counted(&scratch), CONNECTIONS);
    }
    let old = rusqlite::Connection::open(scratch.path("old.db")).unwrap();
    old.execute_batch("UPDATE sightings SET count = count + 2, last = last + 9 WHERE name = 'nas.lan'")
        .unwrap();
    run(&scratch, "collect -d db old.db");
    assert_eq!(counted(&scratch), CONNECTIONS + 2);
}
