//! Handshakes without a visible certificate, which the plugin reads from Suricata's frames.

use super::{alerts, rule};
use crate::{column, rules::pack};
use leafscore_core::FlightKey;
use leafscore_tests::{
    Turns,
    certificates::malicious,
    net::{Capture, Flow, Segment},
    programs::{Scratch, events, json_lines, printed, shared, succeed},
    tls::{self, CHANGE_CIPHER_SPEC, Hello, RETRY_RANDOM, Server13},
};
use leafscore_wire::Side::{A, B};
use serde_json::Value;
use std::path::PathBuf;

const MODES: [&[&str]; 2] = [&[], &["--simulate-ips"]];

fn small() -> Turns {
    Server13::SMALL.answering(&Hello::new(None))
}

/// The server asks for a second hello, before which the client changes its cipher.
pub fn after_retry(mut turns: Turns) -> Turns {
    let retry = [&tls::record(22, &tls::server_hello_13(RETRY_RANDOM)), CHANGE_CIPHER_SPEC].concat();
    let second_hello = [CHANGE_CIPHER_SPEC, &turns[0].1].concat();
    turns.splice(1..1, [(B, retry), (A, second_hello)]);
    turns
}

/// Each capture of real C2 that has a full handshake, with its client.
pub fn real_c2() -> Option<Vec<(PathBuf, String)>> {
    let folder = shared("tls13")?;
    let index = json_lines(&std::fs::read(folder.join("index.jsonl")).unwrap());
    let wanted =
        index.iter().filter(|line| line["label"] == "c2" && line["full_handshakes"].as_u64() > Some(0));
    let with_client = |line: &Value| {
        let path = folder.join(line["path"].as_str().unwrap());
        let records = Scratch::with_capture(&std::fs::read(&path).unwrap()).replay(&[]);
        (path, records[0]["src_ip"].as_str().unwrap().to_owned())
    };
    Some(wanted.map(with_client).collect())
}

/// Some connection is judged by its flight, and each one from there on reaches 50.
#[track_caller]
pub fn assert_flagged_from_the_first_full_handshake(records: &[&Value], name: &str) {
    let first = column(records, "basis").iter().position(|basis| basis == "handshake");
    let verdicts = column(&records[first.unwrap_or_else(|| panic!("{name}: {records:?}"))..], "verdict");
    assert!(verdicts.iter().all(|verdict| verdict == "suspicious"), "{name}: {verdicts:?}");
}

#[test]
fn a_flight_is_read_as_replay_reads_it_however_it_is_cut() {
    let hello = Hello::new(None);
    let without_data = small()[..3].to_vec();
    let unanswered = small()[..2].to_vec();
    // As OpenSSL refuses a certificate: with an alert in the clear.
    let refused = [&small()[..2], &[(A, tls::record(21, &[2, 48]))]].concat();
    let connections = [
        small(),
        Server13::PUBLIC.answering(&hello),
        Server13::new(423, FlightKey::P384).asking_for_client_certificate().answering(&hello),
        Server13::new(20_000, FlightKey::Rsa4096).answering(&hello),
        tls::tls13(&hello, 900),
        tls::resumed_13(&hello),
        without_data,
        unanswered,
        tls::after(tls::CONNECT, small()),
        refused,
    ];
    // The odd sizes split records' headers between packets.
    for size in [1448, 131, 37] {
        let mut capture = Capture::default();
        for (number, turns) in connections.iter().enumerate() {
            capture.add(&Flow::number(number).tcp(turns, size));
        }
        let scratch = Scratch::with_capture(&capture.bytes);
        let verdicts = |mut records: Vec<&Value>| {
            records.sort_by_key(|record| record["src_port"].as_u64());
            Vec::from_iter(records.iter().map(|record| record["leafscore"].clone()))
        };
        let expected = verdicts(scratch.replay(&["--anomaly=no"]).iter().collect());
        assert_eq!(expected[0]["certificate_bytes"], 850);
        for mode in MODES {
            let records = scratch.run_suricata(
                &rule(1, "leafscore.basis:handshake;"),
                "leafscore: {anomaly: no}",
                mode,
            );
            let found = verdicts(events(&records, "tls"));
            assert_eq!(found.len(), expected.len());
            for (flow, (found, expected)) in found.iter().zip(&expected).enumerate() {
                assert_eq!(found, expected, "flow {flow} in segments of {size} {mode:?}");
            }
            assert_eq!(alerts(&records), [0, 2, 4, 6, 8].map(|flow| (1, flow)), "{size} {mode:?}");
        }
    }
}

#[test]
fn keywords_wait_for_a_flight_that_suricata_logs_too_early_and_one_that_never_ends() {
    let mut capture = Capture::of([after_retry(small())]);
    // The capture ends with the client's answer.
    let segments = Flow::number(1).tcp(&small()[..3].to_vec(), 1448);
    capture.add(&segments[..segments.len() - 3]);
    for mode in MODES {
        let rules = rule(1, "leafscore.verdict:suspicious;") + &rule(2, "leafscore.verdict:unscored;");
        let records = Scratch::with_capture(&capture.bytes).run_suricata(&rules, "", mode);
        assert_eq!(alerts(&records), [(1, 0), (1, 1)], "{mode:?}");
        assert_eq!(column(&events(&records, "tls"), "certificate_bytes"), ["850"; 2], "{mode:?}");
    }
}

#[test]
fn a_flight_with_a_gap_does_not_look_small() {
    let mut segments = Flow::number(0)
        .tcp(&tls::tls13_records(&Hello::new(None), &tls::server_hello_13(&[9; 32]), &[900, 3000]), 1000);
    segments.remove(segments.iter().rposition(|segment| segment.payload.len() == 1000).unwrap());
    let records = Scratch::with_capture(&Capture::default().add(&segments).bytes).run_suricata("", "", &[]);
    assert_eq!(column(&events(&records, "tls"), "verdict"), ["unscored"]);
}

#[test]
fn other_frames_bypass_and_a_sensor_without_eve_change_nothing() {
    let scratch = Scratch::with_capture(&Capture::of([small()]).bytes);
    let flagged = rule(1, "leafscore.basis:handshake;");
    let with_frames = flagged.clone() + &rule(2, "frame:tls.hdr; content:\"none\";");
    assert_eq!(alerts(&scratch.run_suricata(&with_frames, "", &[])), [(1, 0)]);
    for bypass in [
        "app-layer.protocols.tls.encryption-handling=bypass",
        "app-layer.protocols.tls.no-reassemble=yes",
        "tls.no-reassemble=true",
    ] {
        assert_eq!(alerts(&scratch.run_suricata(&flagged, "", &["--set", bypass])), [(1, 0)], "{bypass}");
    }

    let fast_log = ["outputs.0.eve-log.enabled=no", "outputs.1=fast", "outputs.1.fast.enabled=yes"];
    let options =
        Vec::from_iter(fast_log.iter().flat_map(|setting| ["--set", setting]).chain(["--simulate-ips"]));
    scratch.run_suricata(&flagged, "", &options);
    assert_eq!(scratch.read("fast.log").split(|&byte| byte == b'\n').count(), 2);
}

#[test]
fn it_is_turned_off_aloud_for_strange_frames_or_without_ja3() {
    let scratch =
        Scratch::with_capture(&Capture::of([small(), small(), tls::showing(None, &malicious())]).bytes);
    let (records, log) = scratch.run_faulty_suricata("frames", "");
    assert_eq!(column(&events(&records, "tls"), "verdict"), ["unscored", "unscored", "malicious"]);
    assert_eq!(log.matches("TLS 1.3 handshakes are not judged").count(), 1, "{log}");

    scratch.write("eve.json", "");
    let no_ja3 =
        ["-r", "in.pcap", "--runmode", "single", "--set", "app-layer.protocols.tls.ja3-fingerprints=no"];
    let log = printed(&succeed(scratch.suricata("", "").args(no_ja3)));
    assert!(log.contains("that needs ja3-fingerprints"), "{log}");
    let records = json_lines(&scratch.read("eve.json"));
    assert_eq!(column(&events(&records, "tls"), "verdict"), ["unscored", "unscored", "malicious"]);
}

#[test]
fn a_resumption_is_remembered_although_the_server_sends_no_data() {
    let server = |number| Flow::number(number).to("203.0.113.1:443");
    let mut capture = Capture::default();
    capture
        .tcp(server(0), &tls::showing(None, &malicious()))
        .tcp(server(1), &tls::resumed(None)[..4].to_vec());
    for mode in MODES {
        let records = Scratch::with_capture(&capture.bytes).run_suricata(
            &rule(1, "leafscore.hidden:resumed;"),
            "",
            mode,
        );
        assert_eq!(alerts(&records), [(1, 1)]);
        assert_eq!(column(&events(&records, "alert"), "verdict"), ["malicious"]);
    }
}

#[test]
fn real_c2_behind_tls13_is_flagged_with_its_resumptions() {
    let Some(captures) = real_c2() else { return };
    assert!(captures.len() >= 8);
    for (path, client) in captures {
        let scratch = Scratch::with_capture(&std::fs::read(&path).unwrap());
        for mode in MODES {
            let home = format!("vars.address-groups.HOME_NET={client}");
            let records =
                scratch.run_suricata(&pack("leafscore.rules"), "", &[&["--set", &home], mode].concat());
            assert_flagged_from_the_first_full_handshake(&events(&records, "tls"), &path.to_string_lossy());
            let sids =
                Vec::from_iter(events(&records, "alert").iter().map(|alert| &alert["alert"]["signature_id"]));
            assert_eq!(sids, [1_957_003], "{path:?}");
        }
    }
}

#[test]
fn a_handshake_record_of_one_byte_is_no_change_of_cipher() {
    let (flight, hello) = (tls::server_flight(&[malicious()]), tls::server_hello_12().len());
    let mut capture = Capture::default();
    for (number, at) in [hello, hello + 2, hello + 100, flight.len() - 100].into_iter().enumerate() {
        let mut turns = tls::showing(None, &malicious());
        turns.splice(
            1..2,
            [&flight[..at], &flight[at..=at], &flight[at + 1..]].map(|part| (B, tls::record(22, part))),
        );
        let mut segments = Flow::number(number).tcp(&turns, 1448);
        // In IDS mode, Suricata reads the short record by itself only if it is acknowledged by itself.
        let next = 1 + segments.iter().position(|segment| segment.payload.len() == 6).unwrap();
        let (sequence, acknowledged) = (segments[next].acknowledged, segments[next].sequence);
        segments.insert(next, Segment { sequence, acknowledged, ..segments[2].clone() });
        capture.add(&segments);
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    assert_eq!(column(&scratch.replay(&[]), "verdict"), ["malicious"; 4]);
    for mode in MODES {
        let records = scratch.run_suricata(&pack("leafscore.rules"), "", mode);
        assert_eq!(alerts(&records), [0, 1, 2, 3].map(|flow| (1_957_001, flow)), "{mode:?}");
    }
}
