//! The analyst's commands on large logs.
//!
//! A log is read from a file in the page cache, so that no other process competes for the cores.
//! One file is named several times over, which spares the disk and costs the command the same.

use crate::traffic::LEAVES;
use leafscore_core::x509::Certificate;
use leafscore_tests::{
    logs::{self, FORMATS, Line},
    programs::Scratch,
};
use std::{process::Stdio, time::Instant};
use wait4::Wait4;

const ROWS: usize = 9_000_000;
/// Half a percent of the rows, as in the IMDA report's traffic.
const DISTINCT: usize = 45_000;
const ROWS_IN_A_FILE: usize = 180_000;

/// A line for each of `distinct` certificates, which are real ones with new serial numbers.
fn lines(line: Line, distinct: usize) -> impl Iterator<Item = String> {
    // A blank cell is an unknown name, and such a row is refused.
    let named = LEAVES.iter().cycle().map(|leaf| Certificate::parse(leaf).unwrap_or_default());
    let named =
        named.filter(|leaf| [&leaf.subject, &leaf.issuer].iter().all(|name| !name.to_string().is_empty()));
    named.take(distinct).enumerate().map(move |(number, certificate)| {
        let serial = [certificate.serial, &number.to_be_bytes()[5..]].concat();
        line(number, &Certificate { serial: &serial, ..certificate })
    })
}

/// The output is written in full, to /dev/null.
fn run(scratch: &Scratch, arguments: &[&str], file: &str, times: usize) -> String {
    // A child inherits this process's peak memory, unless that is reset.
    std::fs::write("/proc/self/clear_refs", "5").expect("this is Linux");
    let (mut command, start) = (scratch.leafscore(arguments), Instant::now());
    command.args(vec![file; times]).stdout(Stdio::null()).stderr(Stdio::null());
    let usage = command.spawn().expect("it starts").wait4().expect("it ends");
    assert!(usage.status.success(), "{command:?} failed");
    let (wall, cpu) =
        (start.elapsed().as_secs_f64(), (usage.rusage.utime + usage.rusage.stime).as_secs_f64());
    format!("{wall:.1} s, {cpu:.1} s of CPU, {} MiB", usage.rusage.maxrss >> 20)
}

pub fn score() {
    println!("  {ROWS} rows, {DISTINCT} distinct certificates");
    let scratch = Scratch::default();
    for (name, header, line) in FORMATS {
        let rows: String = lines(line, DISTINCT).collect();
        scratch.write(name, header.to_owned() + &rows.repeat(ROWS_IN_A_FILE / DISTINCT));
        println!("  {name}: {}", run(&scratch, &["score"], name, ROWS / ROWS_IN_A_FILE));
    }
    // In pieces, as logs are joined, since a child starts out with this process's memory.
    let ssl = |piece: usize| {
        let rows = (1000 * piece..1000 * (piece + 1)).map(|number| logs::ssl(number * 7919 % DISTINCT));
        logs::table(&Vec::from_iter(rows), '\t')
    };
    scratch.write("ssl.log", (0..ROWS_IN_A_FILE / 1000).map(ssl).collect::<String>());
    println!(
        "  ssl.log, joined: {}",
        run(&scratch, &["score", "x509.log"], "ssl.log", ROWS / ROWS_IN_A_FILE)
    );
    println!("  1000000 rows, all distinct\n  x509.log: {}", run(&million(), &["score"], "x509.log", 1));
}

fn million() -> Scratch {
    let scratch = Scratch::default();
    scratch.write(
        "x509.log",
        logs::X509_HEADER.to_owned() + &lines(logs::x509_tsv, 1_000_000).collect::<String>(),
    );
    scratch
}

pub fn hunt() {
    let scratch = million();
    println!("  hunt, 1000000 certificates: {}", run(&scratch, &["hunt"], "x509.log", 1));
    scratch.write("eve.json", lines(logs::eve, 100_000).collect::<String>());
    println!("  collect, 100000 certificates: {}", run(&scratch, &["collect", "-d", "db"], "eve.json", 1));
}
