//! Time and memory under floods, which are piped in so that they need no disk.

use crate::{measure::peak_memory, traffic};
use leafscore_tests::{
    certificates::malicious,
    net::{Capture, Flow, MSS, Segment},
    programs::{Scratch, built, root, text},
    tls::{self, Hello, Server13},
};
use leafscore_wire::Side;
use std::{
    io::Write,
    process::{Command, Stdio},
    time::Instant,
};

type Flood<'a> = &'a dyn Fn(usize) -> Vec<Segment>;

/// Malicious connections in each flood, with a hundred of its flows between any two packets.
const PLANTED: usize = 100;

/// What the kernel lets `replay` map for its data. Past it the benchmark fails.
const MEMORY_CAP: usize = 256 << 20;

/// Gives the peak memory at a quarter, half and all of the flood, and the seconds for each half.
fn pour(command: &mut Command, count: usize, microseconds_each: i64, flood: Flood<'_>) -> String {
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().expect("it starts");
    let (mut pipe, mut capture) = (child.stdin.take().expect("it is piped"), Capture::default());
    let (beacon, mut planted) = (tls::showing(None, &malicious()), Vec::new());
    let (start, first_packet, mut marks) = (Instant::now(), capture.clock, Vec::new());
    for number in 0..count {
        if number % (count / PLANTED) == 0 {
            planted = Flow::number(number).to("203.0.113.66:443").tcp(&beacon, MSS);
            planted.reverse();
        }
        if number % (count / PLANTED / 25).min(100) == 0 {
            capture.add(planted.pop().as_slice());
        }
        capture.add(&flood(number)).clock = first_packet + number as i64 * microseconds_each;
        if capture.bytes.len() > 1 << 20 || number + 1 == count {
            pipe.write_all(&capture.bytes).expect("it reads on");
            capture.bytes.clear();
        }
        if [count / 4, count / 2, count].contains(&(number + 1)) {
            marks.push((peak_memory(child.id()), start.elapsed().as_secs_f64()));
        }
    }
    drop(pipe);
    assert!(child.wait().expect("it ends").success());
    format!(
        "{:.0}, {:.0} and {:.0} MiB; halves of {:.1} and {:.1} s",
        marks[0].0,
        marks[1].0,
        marks[2].0,
        marks[1].1,
        marks[2].1 - marks[1].1
    )
}

pub fn replay() {
    let turns = traffic::handshake(0, &traffic::leaf(0));
    let unfinished = vec![turns[0].clone(), (turns[1].0, turns[1].1[..1000].to_vec())];
    let opening = Flow::number(0).tcp(&unfinished, MSS);
    let one_byte = |number: usize| {
        let flow = Flow::number(number % 1000);
        let sequence = Some(flow.initial[0].wrapping_add(2 + 2 * (number / 1000) as u32));
        vec![Segment {
            from: flow.client,
            to: flow.server,
            sequence,
            syn: false,
            payload: vec![22],
            ..opening[0].clone()
        }]
    };
    let hidden = Server13::SMALL.answering(&Hello::new(None));
    let mut unanswered = hidden[..2].to_vec();
    unanswered[1].1.extend(tls::record(23, &[]).repeat(200));
    let request = vec![(Side::A, [&b"CONNECT a:1 HTTP/1.1\r\n"[..], &[b'x'; 1400]].concat())];
    let floods: [(&str, usize, Flood<'_>); _] = [
        ("SYNs that share their ends", 5_000_000, &|number| {
            vec![Segment {
                from: Flow::number(number / 60).client,
                sequence: Some(number as u32),
                ..opening[0].clone()
            }]
        }),
        ("unanswered flights", 500_000, &|number| Flow::number(number).tcp(&unanswered, MSS)[..7].to_vec()),
        ("unfinished requests to a proxy", 500_000, &|number| {
            Flow::number(number).tcp(&request, MSS)[..4].to_vec()
        }),
        ("suspicious hidden servers", 500_000, &|number| {
            Flow::number(number).tcp(&hidden[..3].to_vec(), MSS)
        }),
        ("half-open flows", 10_000_000, &|number| {
            vec![Segment { from: Flow::number(number).client, ..opening[0].clone() }]
        }),
        ("unfinished handshakes", 1_000_000, &|number| {
            Flow::number(number).tcp(&unfinished, MSS)[..6].to_vec()
        }),
        ("distinct certificates", 1_000_000, &|number| {
            Flow::number(number).tcp(&tls::showing(None, &traffic::leaf(number))[..2].to_vec(), MSS)
        }),
        ("one-byte segments out of order", 10_000_000, &one_byte),
    ];
    for (name, count, flood) in floods {
        let scratch = Scratch::default();
        let log = std::fs::File::create(scratch.path("out")).expect("it is writable");
        let mut replay = scratch.command("prlimit");
        replay.arg(format!("--data={MEMORY_CAP}")).arg(built("leafscore")).args([
            "replay",
            "--min-score",
            "90",
        ]);
        // The allocator's reserve of addresses would count as memory.
        let cost = pour(replay.env("MIMALLOC_ARENA_RESERVE", "32MiB").stdout(log), count, 1, flood);
        let found = text(&scratch.read("out")).matches("203.0.113.66").count();
        println!("  {count} {name}: {cost}; {found} of {PLANTED} planted connections reported");
    }
}

/// `ENDURANCE` sets the number of connections.
pub fn sensors() {
    let count = std::env::var("ENDURANCE").ok().and_then(|count| count.parse().ok()).unwrap_or(1_000_000);
    let flood = |number: usize| {
        Flow::number(number).tcp(&tls::showing(None, &traffic::leaf(number))[..2].to_vec(), MSS)
    };
    let scratch = Scratch::default();
    let mut suricata = scratch.suricata(include_str!("../../rules/leafscore.rules"), "");
    suricata
        .args(["--runmode", "single", "-r", "/dev/stdin", "--set", "outputs.0.eve-log.filename=/dev/null"])
        .stdout(Stdio::null());
    println!("  Suricata, {count} distinct certificates: {}", pour(&mut suricata, count, 20_000, &flood));
    if let Some(mut zeek) = scratch.zeek() {
        // Zeek's own certificate tables would hide the plugin's memory, and take most of the time.
        let quiet = "redef Log::default_writer = Log::WRITER_NONE; event zeek_init() &priority=-9 { Analyzer::disable_analyzer(Analyzer::ANALYZER_SSL); }";
        zeek.args(["-b", "-C", "-r", "-", "-e", quiet]).arg(root().join("scripts")).stdout(Stdio::null());
        println!("  Zeek, {count} distinct certificates: {}", pour(&mut zeek, count, 20_000, &flood));
    }
}
