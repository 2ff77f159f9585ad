//! `leafscore replay` as a user meets it: files, output and failures.

mod probe;

use crate::{column, replay, sha1};
use leafscore_tests::{
    certificates::{benign, malicious, mint},
    net::{Capture, Flow, MSS},
    pcapng::{old_pcapng, pcapng},
    programs::{Background, Scratch, eventually, json_lines, root, succeed, text},
    tls,
};
use std::{io::Write, process::Stdio};

fn two_connections() -> Capture {
    Capture::of([tls::showing(Some("a.example"), &benign()), tls::showing(None, &malicious())])
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_sample_shows_each_verdict() {
    let output = succeed(Scratch::default().leafscore(&["replay"]).arg(root().join("examples/sample.pcap")));
    let records = json_lines(&output.stdout);
    let verdicts = column(&records, "verdict");
    let of_certificates = [&["benign"; 3][..], &["malicious"; 3], &["unscored", "malicious"]].concat();
    assert_eq!(verdicts, [&of_certificates[..], &["suspicious"; 24], &["unscored"]].concat());
    let basis = column(&records, "basis");
    assert_eq!([&basis[19], &basis[20], &basis[31]], ["history", "name", "history"]);
    assert_eq!(basis[7..10], ["remembered", "handshake", "remembered"]);
    assert!(
        text(&output.stderr).contains("33 connections: 4 malicious, 24 suspicious, 3 benign, 2 unscored")
    );
    for record in records {
        assert_eq!(record["leafscore"]["score"].as_u64() >= Some(50), record["src_ip"] == "192.168.1.102");
    }
}

#[test]
fn every_container_gives_the_same_records() {
    let segments = Flow::number(0).tcp(&tls::showing(Some("a.example"), &malicious()), MSS);
    let frames: Vec<_> = segments.iter().map(|segment| segment.frame()).collect();
    let pcap = Capture::default().add(&segments).bytes.clone();
    let expected = Scratch::with_capture(&pcap).replay(&[]);
    assert_eq!(expected[0]["timestamp"], "2026-06-01T12:00:00.000150+0000");
    assert_eq!(expected[0]["leafscore"]["certificate"], sha1(&malicious()));

    let halves = [gzip(&pcap[..500]), gzip(&pcap[500..])].concat();
    for file in [
        pcapng(1, &[], &frames, false),
        pcapng(1, &[], &frames, true),
        gzip(&pcapng(1, &[], &frames, false)),
        old_pcapng(&frames, false),
        old_pcapng(&frames, true),
        halves,
        [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x50], &((pcap.len() as u32) << 3 | 1).to_le_bytes()[..3], &pcap]
            .concat(),
    ] {
        let scratch = Scratch::with_capture(&file);
        assert_eq!(scratch.replay(&[]), expected);
        for arguments in [&["replay"][..], &["replay", "-"], &["replay", "."]] {
            let input = std::fs::File::open(scratch.path("in.pcap")).unwrap();
            assert_eq!(json_lines(&succeed(scratch.leafscore(arguments).stdin(input)).stdout), expected);
        }
    }
}

#[test]
fn a_truncated_capture_gives_its_records_then_the_offset() {
    let whole = two_connections().bytes;
    let longer = two_connections().connect(&tls::resumed(None)).bytes[..whole.len() + 30].to_vec();
    let scratch = Scratch::with_capture(&longer);
    let output = scratch.leafscore(&["replay", "in.pcap"]).output().unwrap();
    assert_eq!((output.status.code(), json_lines(&output.stdout).len()), (Some(1), 2));
    assert!(
        text(&output.stderr).contains(&format!(
            "in.pcap: the capture is truncated: the record at byte offset {}",
            whole.len()
        ))
    );

    let compressed = gzip(&whole);
    scratch.write("in.pcap", &compressed[..compressed.len() - 20]);
    let output = scratch.leafscore(&["replay", "in.pcap"]).output().unwrap();
    assert_eq!((output.status.code(), json_lines(&output.stdout).len()), (Some(1), 2));
    assert!(text(&output.stderr).contains("truncated"));
}

#[test]
fn a_bad_file_is_named_and_the_others_are_read() {
    let scratch = Scratch::with_capture(&two_connections().bytes);
    let huge_record = [&Capture::default().bytes[..], &[0; 8], &[0xf0; 8], &vec![0; 17 << 20]].concat();
    let bad: [(&str, &[u8], &str); 8] = [
        ("notes.txt", b"these are not the packets you are looking for", "not a pcap or pcapng capture"),
        ("short.txt", b"hello", "not a pcap or pcapng capture"),
        ("empty", b"", "the file is empty"),
        ("can.pcap", &Capture::new(227).bytes, "unsupported link type 227"),
        ("case.zip", b"PK\x03\x04 and so on", "zip is not read"),
        (
            "block.pcapng",
            &pcapng(1, &[9, 0, 0, 0, 8, 0, 0, 0, 0, 0, 0, 0], &[], false),
            "the capture is damaged at byte offset 72",
        ),
        ("usb.pcapng", &pcapng(220, &[], &[vec![0; 64]], false), "unsupported link type 220"),
        ("huge.pcap", &huge_record, "the capture is damaged at byte offset 24"),
    ];
    bad.iter().for_each(|(name, content, _)| _ = scratch.write(name, content));
    let output = scratch
        .leafscore(&["replay", "missing"])
        .args(bad.map(|file| file.0))
        .arg("in.pcap")
        .output()
        .unwrap();
    assert_eq!((output.status.code(), json_lines(&output.stdout).len()), (Some(1), 2));
    for (name, _, cause) in bad.into_iter().chain([("missing", &[][..], "No such file")]) {
        assert!(
            text(&output.stderr).contains(&format!("{name}: {cause}")),
            "{name}: {}",
            text(&output.stderr)
        );
    }
}

#[test]
fn min_score_keeps_only_scores_that_reach_it() {
    let scratch = Scratch::with_capture(&two_connections().connect(&tls::resumed(None)).bytes);
    assert_eq!(column(&scratch.replay(&["--min-score", "90"]), "verdict"), ["malicious"]);
    assert_eq!(column(&scratch.replay(&["--min-score", "0"]), "verdict"), ["benign", "malicious"]);
    scratch.write("allow", sha1(&malicious()));
    let options = ["--min-score", "90", "--allow-list", "allow", "--allowed"];
    assert_eq!([4, 5].map(|count| scratch.replay(&options[..count]).len()), [0, 1]);
}

#[test]
fn a_tunnel_shows_its_target() {
    let tunnels =
        [tls::CONNECT, &tls::CONNECT[1..], &[]].map(|preamble| tls::after(preamble, tls::resumed(None)));
    let scratch = Scratch::with_capture(&Capture::of(tunnels).bytes);
    let records = scratch.replay(&[]);
    let targets: Vec<_> = records.iter().map(|record| record["tls"]["tunnel"].as_str()).collect();
    assert_eq!(targets, [Some("far.example:443"), Some(""), None]);
    let table = text(&succeed(&mut scratch.leafscore(&["replay", "in.pcap", "--format", "table"])).stdout);
    assert!(table.contains(" far.example:443 ") && table.contains("through 198.18.0.1:443"), "{table}");
}

#[test]
fn a_report_survives_a_missing_capture_and_a_closed_pipe() {
    let scratch =
        Scratch::with_capture(&Capture::of((0..3000).map(|_| tls::showing(None, &malicious()))).bytes);
    let mut command = scratch.leafscore(&["replay", "in.pcap", "--report", "case.html"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && text(&output.stderr).contains("3000 connections"));
    let page = scratch.read("case.html");
    assert!(text(&page).contains("AsyncRAT"));

    scratch.write("notes.txt", "not a capture");
    for input in ["missing.pcap", "notes.txt"] {
        let output = scratch.leafscore(&["replay", input, "--report", "case.html"]).output().unwrap();
        assert!(!output.status.success() && scratch.read("case.html") == page, "{input}");
    }
}

#[test]
fn names_from_the_wire_stay_text() {
    let name = "a\0b\n\u{1b}[2J\"\u{9b}\u{202e}";
    let der = mint(
        r#"library = 'keytool'
        subject = "CN=a\u0000b\n\u001b[2J\"\u009b\u202e""#,
    );
    let capture = Capture::of([tls::showing(Some(name), &der), tls::showing(None, &der)]);
    let record = &replay(&capture)[0]["tls"];
    assert_eq!(
        (record["sni"].as_str(), record["subject"].as_str()),
        (Some(name), Some(&*format!("CN={name}")))
    );
    for format in ["table", "eve"] {
        let output = text(
            &succeed(
                &mut Scratch::with_capture(&capture.bytes)
                    .leafscore(&["replay", "in.pcap", "--format", format]),
            )
            .stdout,
        );
        assert!(
            !output.contains(|letter: char| letter != '\n' && letter.is_control() || letter == '\u{202e}'),
            "{output:?}"
        );
        assert_eq!(output.lines().count(), if format == "table" { 3 } else { 2 });
    }
}

#[test]
fn records_of_a_live_pipe_do_not_wait_for_its_end() {
    let scratch = Scratch::default();
    let out = std::fs::File::create(scratch.path("out")).unwrap();
    let mut replay = Background::start(scratch.leafscore(&["replay"]).stdin(Stdio::piped()).stdout(out));
    replay.0.stdin.as_mut().unwrap().write_all(&two_connections().bytes).unwrap();
    eventually("both are printed", || json_lines(&scratch.read("out")).len() == 2);
}

#[test]
fn a_closed_pipe_is_a_quiet_exit_and_a_full_disk_is_not() {
    let scratch = Scratch::with_capture(&Capture::of((0..3000).map(|_| tls::resumed(None))).bytes);
    for threads in ["1", "2"] {
        let mut command = scratch.leafscore(&["replay", "in.pcap", "--threads", threads]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));

        let output = command.stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
        assert!(
            !output.status.success()
                && text(&output.stderr).contains("cannot write the results: No space left")
        );
    }
}
