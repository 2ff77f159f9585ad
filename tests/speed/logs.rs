//! The analyst's commands on large logs, which are piped in so that they need no disk.

use crate::{measure::peak_memory, traffic::LEAVES};
use leafscore_core::x509::Certificate;
use leafscore_tests::{
    logs::{self, FORMATS, Line},
    programs::Scratch,
};
use std::{io::Write, process::Stdio, time::Instant};

/// Makes `distinct` lines, and pipes them in over and over.
fn pour(arguments: &[&str], header: &str, line: Line, distinct: usize, rows: usize) -> String {
    let numbered = |number: usize| {
        let certificate = Certificate::parse(&LEAVES[number % LEAVES.len()]).unwrap_or_default();
        line(
            number,
            &Certificate {
                serial: &[certificate.serial, &number.to_be_bytes()[5..]].concat(),
                ..certificate
            },
        )
    };
    let block: String = (0..distinct).map(numbered).collect();
    let (scratch, start) = (Scratch::default(), Instant::now());
    let mut child = scratch
        .leafscore(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("it starts");
    let mut pipe = child.stdin.take().expect("it is piped");
    for text in [header].into_iter().chain(std::iter::repeat_n(&*block, rows / distinct)) {
        pipe.write_all(text.as_bytes()).expect("it reads on");
    }
    let memory = peak_memory(child.id());
    drop(pipe);
    assert!(child.wait().expect("it ends").success());
    format!("{rows} rows, {distinct} distinct: {:.1} s, {memory:.0} MiB", start.elapsed().as_secs_f64())
}

pub fn score() {
    for (name, header, line) in FORMATS {
        println!("  {name}, {}", pour(&["score"], header, line, 45_000, 9_000_000));
    }
    println!("  x509.log, {}", pour(&["score"], logs::X509_HEADER, logs::x509_tsv, 1_000_000, 1_000_000));
}

pub fn hunt() {
    println!("  hunt, {}", pour(&["hunt"], logs::X509_HEADER, logs::x509_tsv, 1_000_000, 1_000_000));
    println!("  collect, {}", pour(&["collect", "-d", "db"], "", logs::eve, 100_000, 100_000));
}
