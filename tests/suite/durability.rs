//! A full disk and a kill leave no stored file corrupt.

use leafscore_core::x509::Certificate;
use leafscore_tests::{
    certificates::{benign, malicious, pem},
    logs,
    net::Capture,
    programs::{Background, Scratch, built, eventually, succeed, text},
    tls,
};
use std::process::Output;

/// No file may grow past this many blocks. With the signal ignored a write fails, as on a full
/// disk; otherwise the signal kills the command in mid-write.
fn cramped(scratch: &Scratch, blocks: u32, is_killed: bool, arguments: &str) -> Output {
    let trap = if is_killed { "ulimit -c 0" } else { "trap '' XFSZ" };
    let script = format!("{trap}; ulimit -f {blocks}; exec \"$0\" {arguments}");
    scratch.command("sh").args(["-c", &script]).arg(built("leafscore")).output().unwrap()
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_state_model_and_report() {
    let scratch = Scratch::with_capture(&Capture::of([tls::showing(None, &malicious())]).bytes);
    scratch.write("site.pem", pem(&benign()));
    for (file, arguments) in [
        ("state", "replay in.pcap --state state"),
        ("model", "adapt --benign site.pem -o model"),
        ("page.html", "score site.pem --report page.html"),
    ] {
        succeed(scratch.leafscore(&[]).args(arguments.split(' ')));
        let before = scratch.read(file);
        for is_killed in [false, true] {
            let output = cramped(&scratch, 4, is_killed, arguments);
            assert!(!output.status.success() && scratch.read(file) == before, "{arguments}");
            assert!(is_killed || text(&output.stderr).contains(&format!("{file}: cannot write")));
        }
    }
}

#[test]
fn a_database_is_whole_after_a_full_disk_or_a_kill_and_collecting_again_completes_it() {
    const ROWS: usize = 30_000;
    let (scratch, der) = (Scratch::default(), malicious());
    let certificate = Certificate::parse(&der).unwrap();
    scratch.write("eve.json", (0..ROWS).map(|number| logs::eve(number, &certificate)).collect::<String>());
    scratch.write("one.pem", pem(&benign()));
    succeed(&mut scratch.leafscore(&["collect", "-d", "db", "one.pem"]));
    let sightings = || {
        let database = rusqlite::Connection::open(scratch.path("db")).unwrap();
        assert_eq!(
            database.query_one("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(),
            "ok"
        );
        database.query_one("SELECT sum(count) FROM sightings", [], |row| row.get::<_, usize>(0)).unwrap()
    };

    for is_killed in [false, true] {
        assert!(!cramped(&scratch, 400, is_killed, "collect -d db eve.json").status.success());
        assert!((1..ROWS).contains(&sightings()));
    }
    let collector =
        Background::start(&mut scratch.leafscore(&["collect", "-d", "db", "--follow", "eve.json"]));
    eventually("it writes", || scratch.path("db-wal").metadata().is_ok_and(|log| log.len() > 0));
    collector.stop("KILL");
    assert!(sightings() >= 1);
    succeed(&mut scratch.leafscore(&["collect", "-d", "db", "eve.json"]));
    assert_eq!(sightings(), ROWS + 1);
}
