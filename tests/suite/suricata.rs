//! The plugin inside real Suricata.

mod agreement;
pub mod beacons;
mod faults;
pub mod flights;
mod installed;
pub mod setting;

use crate::{column, lists::sslbl, reload::model, remembered, sha1};
use leafscore_tests::{
    certificates::{self, SHAPES, benign, malicious, of_shape, suspicious},
    datagrams,
    net::{Capture, Flow},
    programs::{self, Background, Scratch, events, eventually, json_lines, succeed, text},
    tls::{self, Hello},
};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
};

pub fn rule(sid: usize, options: &str) -> String {
    format!("alert tls any any -> any any (msg:\"test\"; {options} sid:{sid};)\n")
}

/// Each alert's SID and the number of its flow.
pub fn alerts(records: &[Value]) -> Vec<(u64, u64)> {
    let port = |alert: &Value| {
        ["src_port", "dest_port"].map(|end| alert[end].as_u64().unwrap()).into_iter().max().unwrap()
    };
    let mut alerts: Vec<_> = events(records, "alert")
        .iter()
        .map(|a| (a["alert"]["signature_id"].as_u64().unwrap(), port(a) - 40_000))
        .collect();
    alerts.sort_unstable();
    alerts
}

/// A connection for each shape and, if the corpus is there, for each of its certificates.
pub fn every_certificate() -> Capture {
    let mut capture = Capture::of(
        SHAPES.all.iter().map(|shape| tls::showing(Some("a.example.com"), &of_shape(&shape.name, 0))),
    );
    for example in certificates::corpus().iter().flat_map(|corpus| corpus.given()) {
        let sni = example.handshake.sni().map(text);
        capture.connect(&tls::full(
            &Hello::new(sni.as_deref()),
            &example.handshake.chain.iter().collect::<Vec<_>>(),
        ));
    }
    capture
}

pub fn counter(records: &[Value], name: &str) -> u64 {
    events(records, "stats").last().unwrap()["stats"]["leafscore"][name].as_u64().unwrap()
}

/// Suricata in unix-socket mode, with its output in the file `log`.
struct Socket {
    suricata: Background,
    stream: BufReader<UnixStream>,
}

impl Socket {
    fn start(scratch: &Scratch, rules: &str, more_yaml: &str) -> Self {
        let (path, log) = (scratch.path("socket"), std::fs::File::create(scratch.path("log")).unwrap());
        let mut command = scratch.suricata(rules, more_yaml);
        command.arg(format!("--unix-socket={}", path.display())).stdout(log.try_clone().unwrap()).stderr(log);
        let suricata = Background::start(&mut command);
        eventually("the socket", || UnixStream::connect(&path).is_ok());
        let mut socket = Self { suricata, stream: BufReader::new(UnixStream::connect(path).unwrap()) };
        socket.send(&json!({"version": "0.2"}));
        socket
    }

    fn read_capture(&mut self, scratch: &Scratch, into_folder: &str, tenant: Option<u32>) {
        std::fs::create_dir(scratch.path(into_folder)).unwrap();
        let (file, folder) = (scratch.path("in.pcap"), scratch.path(into_folder));
        self.ask("pcap-file", json!({"filename": file, "output-dir": folder, "tenant": tenant.unwrap_or(0)}));
    }

    fn ask(&mut self, command: &str, arguments: Value) {
        self.send(&json!({"command": command, "arguments": arguments}));
    }

    fn send(&mut self, request: &Value) {
        self.stream.get_mut().write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut answer = String::new();
        self.stream.read_line(&mut answer).unwrap();
        assert!(answer.contains("\"OK\""), "{request}: {answer}");
    }
}

#[test]
fn it_logs_what_replay_does_and_alerts_on_exactly_those_from_50() {
    let scratch = Scratch::with_capture(&every_certificate().bytes);
    let ours: BTreeMap<u64, Value> = scratch
        .replay(&["--anomaly=no"])
        .into_iter()
        .map(|r| (r["src_port"].as_u64().unwrap() - 40_000, r))
        .collect();
    let flagged: Vec<_> = ours
        .iter()
        .filter(|(_, r)| r["leafscore"]["score"].as_u64() >= Some(50))
        .map(|(&flow, _)| (1, flow))
        .collect();
    for mode in
        [&["--runmode", "single"][..], &["--runmode", "autofp", "--set", "threading.detect-thread-ratio=2"]]
    {
        let theirs =
            scratch.run_suricata(&rule(1, "leafscore.score:>=50;"), "leafscore: {anomaly: no}", mode);
        assert_eq!(events(&theirs, "tls").len(), ours.len());
        for record in events(&theirs, "tls") {
            let own = &ours[&(record["src_port"].as_u64().unwrap() - 40_000)];
            for field in ["leafscore", "src_ip", "dest_ip", "dest_port", "proto", "community_id"] {
                assert_eq!(record[field], own[field]);
            }
            for field in [
                "sni",
                "version",
                "subject",
                "issuerdn",
                "serial",
                "fingerprint",
                "notbefore",
                "notafter",
                "ja3",
                "ja3s",
                "ja4",
            ] {
                // Suricata gives up on a name with bytes that are not UTF-8, and on odd dates.
                let is_given = !record["tls"][field].is_null()
                    && !record["tls"][field].to_string().contains("X509Error");
                assert!(
                    !is_given || record["tls"][field] == own["tls"][field],
                    "{field}: {record} against {own}"
                );
            }
        }
        assert!(alerts(&theirs) == flagged && flagged.len() > 50);
        assert!(
            events(&theirs, "alert").iter().all(|alert| alert["leafscore"]["score"].as_u64() >= Some(50))
        );
        assert_eq!(counter(&theirs, "connections"), ours.len() as u64);
    }
}

#[test]
fn ipv6_addresses_are_spelled_alike() {
    let flow = Flow::number(0).from("[2001:db8::1]:40000").to("[2001:db8::2]:443");
    let scratch = Scratch::with_capture(&Capture::default().tcp(flow, &tls::showing(None, &benign())).bytes);
    let (ours, theirs) = (scratch.replay(&[]), scratch.run_suricata("", "", &[]));
    assert_eq!(
        ["src_ip", "community_id"].map(|field| &ours[0][field]),
        ["src_ip", "community_id"].map(|field| &events(&theirs, "tls")[0][field])
    );
}

#[test]
fn each_keyword_matches_its_field_once() {
    let connections = [
        tls::showing(None, &benign()),
        tls::showing(None, &suspicious()),
        tls::showing(None, &malicious()),
        tls::tls13(&Hello::new(None), 4000),
        tls::resumed(None),
        tls::after(tls::CONNECT, tls::showing(None, &benign())),
        tls::after(tls::SMTP, tls::showing(None, &malicious())),
        tls::full(&Hello::new(None), &[b"not a certificate".to_vec(), benign()]),
    ];
    let cases: [(&str, &[u64]); 13] = [
        ("score:<50", &[0, 5]),
        ("score:49-90", &[1]),
        ("score:>=90", &[2, 6]),
        ("verdict:Suspicious", &[1]),
        ("verdict:benign, unscored", &[0, 3, 4, 5, 7]),
        ("family:\"asyncrat\"", &[2, 6]),
        ("maker:pfsense", &[0, 5]),
        ("reason:home_made_outside", &[1, 2, 6]),
        ("basis:!certificate", &[3, 4, 7]),
        ("hidden:tls13", &[3]),
        ("hidden:resumed", &[4]),
        ("hidden:malformed", &[7]),
        ("tunnelled:yes", &[5]),
    ];
    let rules: String =
        cases.iter().zip(1..).map(|((option, _), sid)| rule(sid, &format!("leafscore.{option};"))).collect();
    let expected: Vec<_> = cases
        .iter()
        .zip(1..)
        .flat_map(|((_, flows), sid)| flows.iter().map(move |&flow| (sid, flow)))
        .collect();
    let mut capture = Capture::default();
    for (number, turns) in connections.iter().enumerate() {
        capture.tcp(
            Flow::number(number).to(&format!("198.51.100.{number}:{}", if number == 6 { 25 } else { 443 })),
            turns,
        );
    }
    assert_eq!(alerts(&Scratch::with_capture(&capture.bytes).run_suricata(&rules, "", &[])), expected);
}

#[test]
fn rules_match_the_anomaly_and_state_is_saved_at_exit() {
    let scratch = Scratch::with_capture(&crate::anomaly::warmed_up().bytes);
    let run = || scratch.run_suricata(&rule(1, "leafscore.anomaly:>=99;"), "leafscore: {state: state}", &[]);
    let first = run();
    assert!(alerts(&first).contains(&(1, 600)) && alerts(&first).len() < 10);
    assert_eq!(column(&events(&first, "tls"), "anomaly")[0], "-");
    assert_ne!(column(&events(&run(), "tls"), "anomaly")[0], "-");
}

#[test]
fn a_mistyped_rule_is_refused_with_the_cause() {
    for (option, cause) in [
        ("verdict:evil", "\"evil\" is not one of unscored, benign"),
        ("score:high", "not a comparison"),
        ("score:>=900", "not a comparison"),
        ("once:60", "a name and a number"),
    ] {
        let output = Scratch::default()
            .suricata(&rule(1, &format!("leafscore.{option};")), "")
            .arg("-T")
            .output()
            .unwrap();
        assert!(!output.status.success() && text(&[output.stdout, output.stderr].concat()).contains(cause));
    }
}

#[test]
fn hidden_certificates_are_explained_remembered_and_counted() {
    let mut capture = remembered::story();
    capture.tcp(Flow::number(20).to("203.0.113.5:443"), &tls::showing(Some("q.example"), &malicious()));
    capture.add(&Flow::number(21).to("203.0.113.5:443").udp(&datagrams::quic(
        &Hello::new(Some("q.example")),
        b"12345678",
        1000,
    )));
    let records = Scratch::with_capture(&capture.bytes).run_suricata("", "", &[]);
    for (field, expected) in remembered::STORY {
        assert_eq!(column(&events(&records, "tls")[..9], field), expected);
    }
    assert_eq!(
        ["hidden", "basis"].map(|field| column(&events(&records, "quic"), field).remove(0)),
        ["quic", "remembered"]
    );
    let names =
        ["connections", "unscored", "malicious", "hidden_tls13", "hidden_quic", "remembered", "panics"];
    assert_eq!(names.map(|name| counter(&records, name)), [11, 5, 5, 5, 1, 3, 0]);
}

#[test]
fn another_rules_alert_carries_the_verdict_even_after_a_protocol_error() {
    let mut turns = tls::showing(None, &malicious());
    turns[3].1 = b"this is not a TLS record".into();
    let records = Scratch::with_capture(&Capture::of([turns]).bytes).run_suricata(
        &rule(1, "tls.cert_subject; content:\"Async\";"),
        "",
        &[],
    );
    assert_eq!(["alert", "tls"].map(|kind| column(&events(&records, kind), "verdict")), [["malicious"]; 2]);
}

#[test]
fn lists_come_from_the_yaml_and_a_bad_file_does_not_stop_it() {
    let scratch = Scratch::with_capture(
        &Capture::of([benign(), malicious()].map(|der| tls::showing(None, &der))).bytes,
    );
    scratch.write("sslbl.csv", sslbl(&benign(), "Example"));
    scratch.write("allow", sha1(&malicious()));
    scratch.write("broken", "<html>");
    let yaml =
        "leafscore:\n  model: broken\n  sslbl: sslbl.csv\n  allow-list: [missing, allow]\n  cache-size: lots";
    let output = succeed(scratch.suricata(&rule(1, "leafscore.score:>=50;"), yaml).args([
        "-r",
        "in.pcap",
        "--runmode",
        "single",
    ]));
    let (log, records) =
        (text(&[output.stdout, output.stderr].concat()), json_lines(&scratch.read("eve.json")));
    for error in
        ["broken: not a leafscore model file", "missing: No such file", "cache-size must be a number"]
    {
        assert!(log.contains(error), "{log}");
    }
    assert_eq!(column(&events(&records, "tls"), "verdict"), ["malicious"; 2]);
    assert_eq!(
        (alerts(&records), counter(&records, "load_errors"), counter(&records, "allowed")),
        (vec![(1, 0)], 3, 1)
    );
}

#[test]
fn socket_mode_survives_reloads_of_rules_and_model() {
    let scratch = Scratch::with_capture(&Capture::of([tls::showing(None, &malicious())]).bytes);
    scratch.write("model", model("first"));
    let settings = "leafscore: {model: model, reload-seconds: 0.05}";
    let mut socket = Socket::start(&scratch, &rule(1, "leafscore.score:>=90;"), settings);
    let mut seen = BTreeSet::new();
    for (folder, sid) in [("first", 1), ("second", 2)] {
        socket.read_capture(&scratch, folder, None);
        let records = || json_lines(&scratch.read(&format!("{folder}/eve.json")));
        eventually("the alert", || alerts(&records()) == [(sid, 0)]);
        seen.extend(column(&events(&records(), "alert"), "model"));

        scratch.write("test.rules", rule(2, "leafscore.verdict:malicious;"));
        scratch.write("model", model("second"));
        socket.ask("reload-rules", json!({}));
        eventually("the new model", || text(&scratch.read("log")).contains("the model is second"));
    }
    assert_eq!(Vec::from_iter(seen), ["first", "second"]);
    // A signal during its own clean-up after a capture can hang or crash Suricata by itself.
    eventually("the clean-up", || text(&scratch.read("log")).matches("Alerts: 1").count() == 2);
    socket.ask("pcap-current", json!({}));
    assert!(socket.suricata.stop("TERM"), "{}", text(&scratch.read("log")));
}

#[test]
fn suricata_7_gets_a_clear_refusal() {
    let scratch = Scratch::with_capture(&Capture::of([tls::showing(None, &malicious())]).bytes);
    let for_8 = scratch.suricata("", "");
    let sizes = [
        "--set",
        "stream.memcap=64mb",
        "--set",
        "stream.reassembly.memcap=64mb",
        "--set",
        "stream.reassembly.depth=1mb",
    ];
    let output = succeed(
        scratch.command(programs::suricata(7)).args(for_8.get_args()).args(sizes).args(["-r", "in.pcap"]),
    );
    assert!(text(&[output.stdout, output.stderr].concat()).contains("it needs Suricata 8.0, and this is 7."));
}
