//! Other projects' captures through `replay`, Suricata and Zeek: any two that see a flow agree on it.

use crate::column;
use leafscore_tests::programs::{Scratch, json_lines, root, zeek_plugin};
use rayon::prelude::*;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    path::Path,
};

/// The verdict and `hidden` of each connection between two ends.
type Flows = BTreeMap<BTreeSet<SocketAddr>, BTreeSet<[String; 2]>>;

const EVE_ENDS: [[&str; 2]; 2] = [["src_ip", "src_port"], ["dest_ip", "dest_port"]];
const ZEEK_ENDS: [[&str; 2]; 2] = [["id.orig_h", "id.orig_p"], ["id.resp_h", "id.resp_p"]];

/// Each cause of a difference, in the words of the sensor's page, and the captures that show it.
type Causes = &'static [(&'static str, &'static [&'static str])];

const KEYS_IN_CAPTURE: (&str, &[&str]) =
    ("A capture that holds its TLS keys", &["chrome-cloudflare-quic-with-secrets"]);
const SURICATA: Causes = &[
    KEYS_IN_CAPTURE,
    (
        "An answer that the client never acknowledges",
        &["capture2", "dns_packet.capture2", "pinterest", "reddit", "tls_port_80"],
    ),
    (
        "An error in Suricata's TLS parser",
        &[
            "smtps",
            "smtp-tls-protodetect__input",
            "chrome-63.0.3211.0-canary-tls_experiment",
            "tls-1.2-protocol-error",
            "tls-fragmented-handshake",
        ],
    ),
    ("The server asks for a second hello", &["hrr"]),
    ("Early drafts of TLS 1.3", &["tls_tls13-draft14__tls13_draft14"]),
];
const ZEEK: Causes = &[
    KEYS_IN_CAPTURE,
    ("Each packet twice, with different sequence numbers", &["capture2", "dns_packet.capture2"]),
];

fn flows(records: &[Value], ends: [[&str; 2]; 2]) -> Flows {
    let mut flows = Flows::new();
    for record in records {
        let outcome = ["verdict", "hidden"].map(|field| column(&[record], field).remove(0));
        if outcome[0] != "-" {
            let end = |[address, port]: [&str; 2]| {
                let address: IpAddr = record[address].as_str().unwrap().parse().unwrap();
                SocketAddr::new(address.to_canonical(), record[port].as_u64().unwrap() as u16)
            };
            flows.entry(ends.map(end).into()).or_default().insert(outcome);
        }
    }
    flows
}

/// Each sensor refuses a few of the files, but must not crash.
fn suricata(scratch: &Scratch, capture: &Path) -> Flows {
    let mut command = scratch.suricata("", "leafscore: {home-net: 10.0.0.0/8, anomaly: no}");
    let output = command.args(["--runmode", "single", "-r"]).arg(capture).output().unwrap();
    assert!(output.status.code().is_some(), "Suricata crashed on {capture:?}");
    flows(&json_lines(&scratch.read("eve.json")), EVE_ENDS)
}

fn zeek(scratch: &Scratch, capture: &Path) -> Flows {
    // Bare mode starts several times as fast.
    let protocols = ["smtp", "imap", "xmpp", "ftp", "http", "socks", "rdp", "mysql", "pop3", "irc", "quic"];
    let mut command = scratch.zeek().unwrap();
    command.args(["-b", "-C", "-r"]).arg(capture).arg(root().join("scripts"));
    command.args(protocols.map(|name| format!("base/protocols/{name}")));
    let output =
        command.args(["LogAscii::use_json=T", "Leafscore::home_net+={10.0.0.0/8}"]).output().unwrap();
    assert!(output.status.code().is_some(), "Zeek crashed on {capture:?}");
    flows(&json_lines(&scratch.read("ssl.log")), ZEEK_ENDS)
}

fn assert_agreement(sensor: fn(&Scratch, &Path) -> Flows, causes: Causes, page: &str) {
    let page = std::fs::read_to_string(root().join("docs").join(page)).unwrap();
    causes.iter().for_each(|(cause, _)| assert!(page.contains(cause), "{cause}"));
    let Some(captures) = crate::captures::all() else { return };
    let differences = captures.into_par_iter().flat_map_iter(|(path, _)| {
        let scratch = Scratch::default();
        let replayed = scratch
            .leafscore(&["replay", "--home-net=10.0.0.0/8", "--anomaly=no"])
            .arg(&path)
            .output()
            .unwrap();
        let ours = flows(&json_lines(&replayed.stdout), EVE_ENDS);
        let theirs = if ours.is_empty() { Flows::new() } else { sensor(&scratch, &path) };
        let has_cause =
            causes.iter().flat_map(|cause| cause.1).any(|name| path.file_stem().unwrap() == *name);
        theirs.into_iter().filter_map(move |(ends, theirs)| {
            let ours = ours.get(&ends)?;
            Some(
                (!theirs.is_subset(ours))
                    .then(|| (has_cause, format!("{path:?} {ends:?} {ours:?} {theirs:?}\n"))),
            )
        })
    });
    let compared: Vec<_> = differences.collect();
    let (explained, unexplained): (Vec<_>, Vec<_>) =
        compared.iter().flatten().partition(|difference| difference.0);
    eprintln!("of {} flows, {} differ for a known cause", compared.len(), explained.len());
    assert!(
        unexplained.is_empty(),
        "{}",
        String::from_iter(unexplained.iter().map(|difference| &*difference.1))
    );
    assert!(compared.len() > 1200 && explained.len() < 25);
}

#[test]
fn suricata_agrees_with_replay() {
    assert_agreement(suricata, SURICATA, "suricata.md");
}

#[test]
fn zeek_agrees_with_replay() {
    let Some(_) = zeek_plugin() else { return };
    assert_agreement(zeek, ZEEK, "zeek.md");
}
