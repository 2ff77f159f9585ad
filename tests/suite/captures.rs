//! Other projects' captures, against the values that other tools agree on.

use leafscore_core::{ClientHello, ja3_hash};
use leafscore_input::capture::{CaptureFile, Connection, Item, Tracker};
use leafscore_tests::programs::{Scratch, json_lines, shared};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::{collections::BTreeSet, path::PathBuf};

/// Each capture's path, and what is expected of it.
pub fn all() -> Option<Vec<(PathBuf, Value)>> {
    let folder = shared("captures")?;
    let expected = json_lines(&std::fs::read(folder.join("expected.jsonl")).unwrap());
    Some(expected.into_iter().map(|line| (folder.join(line["path"].as_str().unwrap()), line)).collect())
}

pub fn connections(capture: &[u8]) -> Vec<Connection> {
    let mut tracker = Tracker::default();
    // One capture is cut short on purpose.
    let mut file = CaptureFile::open(capture).unwrap();
    while let Ok(1..) = file.read_some(|item| {
        if let Item::Packet(packet) = item {
            tracker.add(&packet)
        }
    }) {}
    tracker.finish_all();
    tracker.finished().drain(..).collect()
}

/// Our JA4 with Suricata's two departures from the specification: it hashes an underscore before
/// signature algorithms that are not there, and passes over versions that it does not know.
fn as_suricata_has_it(hello: &ClientHello, ja4: &str) -> Vec<String> {
    let mut ja4 = ja4.to_owned();
    if hello.signature_algorithms.is_empty() {
        let types: BTreeSet<_> = hello
            .extensions
            .iter()
            .filter(|kind| ![0, 16].contains(kind))
            .map(|kind| format!("{kind:04x}"))
            .collect();
        ja4.replace_range(
            24..,
            &const_hex::encode(&Sha256::digest(Vec::from_iter(types).join(",") + "_")[..6]),
        );
    }
    ["12", "13"]
        .iter()
        .map(|known| if &ja4[1..3] == "00" { ja4.replacen("00", known, 1) } else { ja4.clone() })
        .collect()
}

#[test]
fn every_expected_value_is_found() {
    let Some(captures) = all() else { return };
    let mut misses = Vec::new();
    for (path, expected) in captures {
        let mut found = BTreeSet::new();
        for Connection { handshake, .. } in connections(&std::fs::read(path).unwrap()) {
            found.extend(handshake.chain.leaf().map(crate::sha1));
            if let Some(hello) = &handshake.client {
                let ja4 = hello.ja4(handshake.transport);
                found.extend(as_suricata_has_it(hello, &ja4));
                found.extend([ja3_hash(&hello.ja3()).to_string(), ja4]);
            }
        }
        let values =
            ["ja3", "ja4", "leaf_sha1"].into_iter().flat_map(|kind| expected[kind].as_array().unwrap());
        misses.extend(
            values
                .filter(|value| !found.contains(value.as_str().unwrap()))
                .map(|_| expected["path"].to_string()),
        );
    }
    // Suricata joins this capture's two hellos into one fingerprint.
    assert_eq!(misses, ["\"suricata-verify/tls-duplicate-hello__input.pcap\""]);
}

#[test]
fn only_an_attack_tool_pages_and_embedded_secrets_are_used() {
    let Some(captures) = all() else { return };
    let (mut paged, mut opened) = (BTreeSet::new(), BTreeSet::new());
    for (path, expected) in captures {
        let name = expected["path"].as_str().unwrap().to_owned();
        for record in
            json_lines(&Scratch::default().leafscore(&["replay"]).arg(path).output().unwrap().stdout)
        {
            if record["leafscore"]["verdict"] == "malicious" {
                paged.insert(name.clone());
            }
            if record["tls"]["version"] == "TLS 1.3" && record["leafscore"]["basis"] == "certificate" {
                opened.insert(name.clone());
            }
        }
    }
    // Its certificate has Sliver's shape, down to the empty street and the four-digit postal code.
    assert_eq!(Vec::from_iter(paged), ["suricata-verify/tls_tls-cert-noissuer__tls.pcap"]);
    assert_eq!(
        Vec::from_iter(opened),
        [
            "ja4/chrome-cloudflare-quic-with-secrets.pcapng",
            "ndpi/doq.pcapng",
            "ndpi/quic-33.pcapng",
            "ndpi/quic-v2.pcapng"
        ]
    );
}
