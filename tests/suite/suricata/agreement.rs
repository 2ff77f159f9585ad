//! The shared captures through `replay`, Suricata and Zeek. Each flow that `replay` judges gets the
//! same judgement from a sensor, or differs for a cause that the sensor's page gives.

use super::rule;
use crate::column;
use leafscore_tests::programs::{Scratch, events, json_lines, root, shared, succeed, zeek_plugin};
use rayon::prelude::*;
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
};

const COMPARED: [&str; 5] = ["verdict", "score", "reasons", "basis", "hidden"];
const EVE_ENDS: [[&str; 2]; 2] = [["src_ip", "src_port"], ["dest_ip", "dest_port"]];
const ZEEK_ENDS: [[&str; 2]; 2] = [["id.orig_h", "id.orig_p"], ["id.resp_h", "id.resp_p"]];

type Ends = BTreeSet<SocketAddr>;
/// The compared fields of each connection between two ends.
type Judgements = BTreeSet<[String; 5]>;

#[derive(Debug)]
struct Difference {
    capture: String,
    is_udp: bool,
    ours: Judgements,
    /// Empty if the sensor missed the flow.
    theirs: Judgements,
    /// By Suricata's own `flow` record.
    is_taken_for_tls: bool,
    /// Suricata's own `tls` record has a certificate.
    has_subject: bool,
    /// Zeek has given its packets more than one `uid`.
    is_split: bool,
}

impl Difference {
    fn is_in(&self, captures: &[&str]) -> bool {
        captures.contains(&&*self.capture)
    }

    fn is_missed(&self) -> bool {
        self.theirs.is_empty()
    }
}

fn are_hidden(judgements: &Judgements, why: &str) -> bool {
    !judgements.is_empty() && judgements.iter().all(|[.., hidden]| hidden == why)
}

/// Its words on the sensor's page, and the differences that it explains.
type Cause = (&'static str, fn(&Difference) -> bool);

const KEYS_IN_CAPTURE: Cause = ("A capture that holds its TLS keys", |flow| {
    flow.is_in(&["chrome-cloudflare-quic-with-secrets", "doq", "quic-33", "quic-v2"])
});
const SURICATA: &[Cause] = &[
    KEYS_IN_CAPTURE,
    ("DTLS, and the kinds of QUIC that Suricata does not read", |flow| flow.is_missed() && flow.is_udp),
    ("Its handshake is not measured", |flow| {
        are_hidden(&flow.theirs, "quic") && flow.ours.iter().all(|[.., basis, _]| basis == "handshake")
    }),
    ("A flow that Suricata does not take for TLS", |flow| flow.is_missed() && !flow.is_taken_for_tls),
    ("The server never answers", |flow| flow.is_missed() && are_hidden(&flow.ours, "incomplete")),
    ("A chain that Suricata does not get whole", |flow| {
        let has_leaf = flow.ours.iter().any(|[.., hidden]| hidden == "-");
        has_leaf && !flow.has_subject && (flow.is_missed() || are_hidden(&flow.theirs, "incomplete"))
    }),
    ("An answer that the client never acknowledges", |flow| flow.is_in(&["capture2", "dns_packet.capture2"])),
    ("LDAP's STARTTLS", |flow| flow.is_in(&["ldap-ssl", "ldap-starttls__input"])),
    ("An error in Suricata's TLS parser", |flow| {
        flow.is_in(&[
            "smtps",
            "ssl-v2",
            "smtp-tls-protodetect__input",
            "chrome-63.0.3211.0-canary-tls_experiment",
            "tls-1.2-protocol-error",
            "tls-fragmented-handshake",
        ])
    }),
    ("The server asks for a second hello", |flow| {
        let retried = [
            "hrr",
            "mbedtls-4.1_rsa2048_hrr",
            "nss-3.87_p256_plain",
            "nss-3.87_p256_sni-alpn",
            "nss-3.87_p384_plain",
            "nss-3.87_p521_plain",
        ];
        flow.is_in(&retried) && flow.theirs.is_superset(&flow.ours)
    }),
    ("Early drafts of TLS 1.3", |flow| flow.is_in(&["tls_tls13-draft14__tls13_draft14"])),
];
const ZEEK: &[Cause] = &[
    KEYS_IN_CAPTURE,
    ("Each packet twice, with different sequence numbers", |flow| {
        flow.is_in(&["capture2", "dns_packet.capture2"])
    }),
    ("Zeek takes one connection for several", |flow| {
        flow.is_split && flow.theirs.difference(&flow.ours).all(|[.., hidden]| hidden == "incomplete")
    }),
    ("A UDP flow that does not begin with its handshake", |flow| flow.is_missed() && flow.is_udp),
    ("A damaged capture file", |flow| flow.is_in(&["bug-1450-04__tls_DER-incomplete-header"])),
];

fn ends(record: &Value, names: [[&str; 2]; 2]) -> Ends {
    let end = |[address, port]: [&str; 2]| {
        let address: IpAddr = record[address].as_str()?.parse().ok()?;
        Some(SocketAddr::new(address.to_canonical(), record[port].as_u64()? as u16))
    };
    names.into_iter().filter_map(end).collect()
}

fn judgements(records: &[Value], names: [[&str; 2]; 2]) -> BTreeMap<Ends, Judgements> {
    let mut flows = BTreeMap::<_, Judgements>::new();
    for record in records {
        let judgement = COMPARED.map(|field| column(&[record], field).remove(0));
        if judgement[0] != "-" {
            flows.entry(ends(record, names)).or_default().insert(judgement);
        }
    }
    flows
}

/// Each sensor refuses a few of the files, but must not crash. The rule shows the verdict on a flow
/// for which Suricata writes no `tls` record.
fn suricata(scratch: &Scratch, capture: &Path) -> Vec<Value> {
    let any_verdict = rule(1, "leafscore.verdict:unscored,benign,suspicious,malicious;");
    let mut command = scratch.suricata(&any_verdict, "leafscore: {home-net: 10.0.0.0/8, anomaly: no}");
    command.args(["--set", "outputs.0.eve-log.types.3=flow", "--runmode", "single", "-r"]);
    assert!(
        command.arg(capture).output().unwrap().status.code().is_some(),
        "Suricata crashed on {capture:?}"
    );
    json_lines(&scratch.read("eve.json"))
}

/// The script shows the verdict on a connection that is not in ssl.log.
fn zeek(scratch: &Scratch, capture: &Path) -> Vec<Value> {
    let script = r#"redef LogAscii::use_json = T;
        redef Leafscore::home_net += { 10.0.0.0/8 };
        redef enum Log::ID += { JUDGED };
        type Row: record { uid: string &log; id: conn_id &log; leafscore: Leafscore::Verdict &log; };
        event zeek_init() { Log::create_stream(JUDGED, Log::Stream($columns=Row, $path="judged")); }
        event Leafscore::judged(c: connection, verdict: Leafscore::Verdict)
            { Log::write(JUDGED, Row($uid=c$uid, $id=c$id, $leafscore=verdict)); }"#;
    // Bare mode starts several times as fast.
    let protocols = ["smtp", "imap", "xmpp", "ftp", "http", "socks", "rdp", "mysql", "pop3", "irc", "quic"];
    let mut command = scratch.zeek().unwrap();
    command.args(["-b", "-C", "-r"]).arg(capture).arg(root().join("scripts"));
    command
        .args(protocols.map(|name| format!("base/protocols/{name}")))
        .arg(scratch.write("site.zeek", script));
    assert!(command.output().unwrap().status.code().is_some(), "Zeek crashed on {capture:?}");
    json_lines(&[scratch.read("ssl.log"), scratch.read("judged.log")].concat())
}

fn captures_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let is_capture = |path: &Path| path.to_string_lossy().contains(".pcap");
    paths.flat_map(|path| if is_capture(&path) { vec![path] } else { captures_in(&path) }).collect()
}

/// How many flows `replay` finds in a capture, and how the sensor differs.
fn compare(mut path: PathBuf, sensor: Sensor, names: [[&str; 2]; 2]) -> (usize, Vec<Difference>) {
    let is_case = path.components().any(|folder| folder.as_os_str().to_string_lossy().starts_with("cases"));
    let name = if is_case { path.parent().unwrap().file_name() } else { path.file_stem() };
    let (scratch, capture) = (Scratch::default(), name.unwrap().to_string_lossy().into_owned());
    if path.extension() == Some("xz".as_ref()) {
        path = scratch.write("in.pcap", succeed(scratch.command("xz").arg("-dc").arg(path)).stdout);
    }
    let mut replay = scratch.leafscore(&["replay", "--home-net=10.0.0.0/8", "--anomaly=no"]);
    let replayed = json_lines(&replay.arg(&path).output().unwrap().stdout);
    let logged = if replayed.is_empty() { vec![] } else { sensor(&scratch, &path) };
    let ends_where = |records: Vec<&Value>, field: &str, value: &str| -> BTreeSet<Ends> {
        records.iter().filter(|record| record[field] == value).map(|record| ends(record, EVE_ENDS)).collect()
    };
    let udp = ends_where(replayed.iter().collect(), "proto", "UDP");
    let tls = ends_where(events(&logged, "flow"), "app_proto", "tls");
    let with_subject = logged.iter().filter(|record| record["tls"]["subject"].is_string());
    let with_subject = BTreeSet::from_iter(with_subject.map(|record| ends(record, EVE_ENDS)));
    let mut uids = BTreeMap::<_, BTreeSet<_>>::new();
    logged
        .iter()
        .for_each(|record| _ = uids.entry(ends(record, names)).or_default().insert(record["uid"].as_str()));
    let (ours, mut theirs) = (judgements(&replayed, EVE_ENDS), judgements(&logged, names));
    let count = ours.len();
    let flows = ours.into_iter().map(|(ends, ours)| Difference {
        capture: capture.clone(),
        is_udp: udp.contains(&ends),
        ours,
        theirs: theirs.remove(&ends).unwrap_or_default(),
        is_taken_for_tls: tls.contains(&ends),
        has_subject: with_subject.contains(&ends),
        is_split: uids.get(&ends).is_some_and(|uids| uids.len() > 1),
    });
    (count, flows.filter(|flow| flow.ours != flow.theirs).collect())
}

type Sensor = fn(&Scratch, &Path) -> Vec<Value>;

/// Gives the number of flows, of those that the sensor missed, and of those that it judged otherwise.
fn assert_agreement(
    sensor: Sensor,
    names: [[&str; 2]; 2],
    causes: &[Cause],
    page: &str,
) -> Option<[usize; 3]> {
    let page = fs::read_to_string(root().join("docs").join(page)).unwrap();
    let mut captures = Vec::from_iter(crate::captures::all()?.into_iter().map(|(path, _)| path));
    captures.extend(
        ["tls13", "cases", "cases-2"].iter().flat_map(|folder| captures_in(&shared(folder).unwrap())),
    );
    let (counts, differences): (Vec<_>, Vec<_>) =
        captures.into_par_iter().map(|path| compare(path, sensor, names)).unzip();
    let mut differences = Vec::from_iter(differences.into_iter().flatten());
    let missed = differences.iter().filter(|flow| flow.is_missed()).count();
    let counts = [counts.iter().sum(), missed, differences.len() - missed];
    for (words, explains) in causes {
        let explained = differences.extract_if(.., |flow| explains(flow)).count();
        eprintln!("{explained} of {} flows: {words}", counts[0]);
    }
    assert!(
        differences.is_empty(),
        "{}",
        String::from_iter(differences.iter().map(|flow| format!("{flow:?}\n")))
    );
    causes.iter().for_each(|(words, _)| assert!(page.contains(words), "{words}"));
    Some(counts)
}

#[test]
fn suricata_agrees_with_replay() {
    let Some([flows, missed, different]) = assert_agreement(suricata, EVE_ENDS, SURICATA, "suricata.md")
    else {
        return;
    };
    assert!(flows > 18_000 && missed < 1050 && different < 130, "{flows} {missed} {different}");
}

#[test]
fn zeek_agrees_with_replay() {
    let counts = zeek_plugin().and_then(|_| assert_agreement(zeek, ZEEK_ENDS, ZEEK, "zeek.md"));
    let Some([flows, missed, different]) = counts else { return };
    assert!(flows > 18_000 && missed < 25 && different < 110, "{flows} {missed} {different}");
}
