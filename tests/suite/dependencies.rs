//! Faults in libraries that leafscore must never be built with again.

#[test]
fn the_bundled_sqlite_cannot_corrupt_a_database_when_its_log_is_reset() {
    assert!(rusqlite::version_number() >= 3_051_003, "SQLite {}", rusqlite::version());
}
