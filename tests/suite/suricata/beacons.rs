//! Evidence from the client, the name and the history, in Suricata's rules.

use super::{alerts, rule};
use crate::{clients, column, rules::pack};
use leafscore_core::ClientHello;
use leafscore_tests::{
    Turns,
    certificates::benign,
    net::{Capture, Flow},
    prefixed,
    programs::{Scratch, events, json_lines},
    tls::{self, Hello, Server13},
};
use serde_json::Value;
use std::ops::Range;

pub const LITTLE_KNOWN: &str = "harrogate-orchard-trust.org.uk";
pub const LIKE_MALWARE: &str = "update-checkr7.top";

/// A hello with the ciphers, extensions and groups of a real program's.
pub fn hello_like(ja3: &str, name: &str) -> Hello {
    let model = ClientHello::from_ja3(ja3).unwrap();
    let groups = prefixed(2, &tls::numbers(&model.groups));
    let known = Hello::new(Some(name)).with(10, &groups).with_alpn(b"h2").offering_tls13().extensions;
    let content = |kind| known.iter().find(|known| known.0 == kind).map(|known| known.1.clone());
    let extensions = model.extensions.iter().map(|&kind| (kind, content(kind).unwrap_or_default())).collect();
    Hello { ciphers: model.ciphers, extensions, ..Hello::new(None) }
}

/// Client 10.0.0.N calls every 100 seconds or so, each time under a new subdomain and at a new
/// address. Its source ports are N hundred and the visit's number, from 40,000.
pub fn beacon(capture: &mut Capture, client: usize, domain: &str, visits: Range<usize>, is_proxied: bool) {
    for visit in visits {
        let name = format!("v{visit}.{domain}");
        let turns = Server13::PUBLIC.answering(&hello_like(clients::CHROME, &name));
        let flow = Flow::number(visit).from(&format!("10.0.0.{client}:{}", 40_000 + 100 * client + visit));
        match is_proxied {
            true => capture.tcp(flow.to("10.9.9.9:3128"), &through_proxy(&name, turns)),
            false => capture.tcp(flow, &turns),
        };
        capture.wait([85, 110, 100, 120, 90][visit % 5]);
    }
}

fn through_proxy(name: &str, turns: Turns) -> Turns {
    let request = format!(">CONNECT {name}:443 HTTP/1.1\r\nHost: {name}\r\n\r\n");
    tls::after(&[request.as_bytes(), tls::CONNECT[1]], turns)
}

/// Client 1 is direct. Client 2 has two servers behind one proxy. A day later, client 1 is back.
pub fn three_beacons() -> Capture {
    let mut capture = Capture::default();
    beacon(&mut capture, 1, LITTLE_KNOWN, 0..20, false);
    beacon(&mut capture, 2, LITTLE_KNOWN, 0..20, true);
    beacon(&mut capture, 2, LIKE_MALWARE, 20..40, true);
    beacon(capture.wait(24 * 3600), 1, LITTLE_KNOWN, 20..40, false);
    capture
}

/// For each of those four runs, the first connection that `replay` calls a beacon.
pub fn first_of_each_run(replayed: &[Value]) -> Vec<u64> {
    let is_beacon = |record: &&Value| record["leafscore"]["basis"] == "history";
    let flows = Vec::from_iter(
        replayed.iter().filter(is_beacon).map(|record| record["src_port"].as_u64().unwrap() - 40_000),
    );
    [100, 120, 200, 220]
        .map(|run| *flows.iter().filter(|flow| (run..run + 20).contains(*flow)).min().unwrap())
        .into()
}

#[test]
fn a_named_beacon_alerts_once_a_day_for_a_client_and_server_through_proxies_too() {
    let scratch = Scratch::with_capture(&three_beacons().bytes);
    let expected =
        Vec::from_iter(first_of_each_run(&scratch.replay(&[])).into_iter().map(|flow| (1_957_005, flow)));
    let rules = pack("leafscore.rules") + &pack("leafscore-hunting.rules");
    for mode in [&[][..], &["--simulate-ips"]] {
        let records = scratch.run_suricata(&rules, "", mode);
        assert_eq!(alerts(&records), expected, "{mode:?}");
        assert!(
            events(&records, "alert")[0]["leafscore"]["findings"][0].as_str().unwrap().starts_with("every ")
        );
    }
}

#[test]
fn workers_that_each_see_a_few_visits_find_the_beacon_together() {
    let mut capture = Capture::default();
    beacon(&mut capture, 1, LITTLE_KNOWN, 0..16, false);
    // With few packets pending, a file's visits reach the workers in order, as on a live link.
    let options = [
        "--runmode",
        "autofp",
        "--set",
        "threading.detect-thread-ratio=8",
        "--set",
        "max-pending-packets=16",
    ];
    let threaded = ["--set", "outputs.0.eve-log.threaded=yes"];
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.run_suricata(&pack("leafscore.rules"), "", &[&options[..], &threaded].concat());
    let logs = (1..1000).map(|thread| json_lines(&scratch.read(&format!("eve.{thread}.json"))));
    let logs = Vec::from_iter(logs);
    assert!(logs.iter().all(|log| events(log, "tls").len() < 8));
    assert!(matches!(alerts(&logs.concat())[..], [(1_957_005, _)]));
}

#[test]
fn an_unknown_name_is_for_the_hunting_rules_only() {
    let connections =
        [(clients::CHROME, LIKE_MALWARE), (clients::GO, LIKE_MALWARE), (clients::GO, LITTLE_KNOWN)];
    let mut capture =
        Capture::of(connections.map(|(ja3, name)| Server13::PUBLIC.answering(&hello_like(ja3, name))));
    let again = Server13::PUBLIC.answering(&hello_like(clients::GO, &format!("www.{LIKE_MALWARE}")));
    capture.tcp(Flow::number(3).from("10.0.0.2:40003"), &again);
    let rules = pack("leafscore.rules") + &pack("leafscore-hunting.rules");
    assert_eq!(
        alerts(&Scratch::with_capture(&capture.bytes).run_suricata(&rules, "", &[])),
        [(1_957_107, 1)]
    );
}

#[test]
fn a_beacon_that_pages_is_not_dropped() {
    let mut capture = Capture::of([Server13::PUBLIC.answering(&Hello::new(None))]);
    capture.wait(25 * 3600);
    for visit in 1..20 {
        let flow = Flow::number(1).from(&format!("10.0.0.1:{}", 40_000 + visit));
        capture.tcp(flow, &Server13::SMALL.answering(&Hello::new(None))).wait(100);
    }
    let rules = pack("leafscore.rules") + &pack("leafscore-drop.rules");
    let records = Scratch::with_capture(&capture.bytes).run_suricata(&rules, "", &["--simulate-ips"]);
    assert_eq!(Vec::from_iter(alerts(&records).iter().map(|alert| alert.0)), [1_957_001, 1_957_003]);
    let last = &events(&records, "tls")[19..];
    assert_eq!(["verdict", "basis"].map(|field| column(last, field).remove(0)), ["malicious", "history"]);
}

#[test]
fn the_client_the_hidden_certificate_and_the_pace_have_keywords() {
    let go = hello_like(clients::GO, "example.com");
    let mut capture = Capture::of([
        Server13::SMALL.answering(&hello_like(clients::WINDOWS, "example.com")),
        Server13::PUBLIC.answering(&go),
        tls::full(&go, &[benign()]),
    ]);
    beacon(&mut capture, 1, LITTLE_KNOWN, 0..12, false);
    let options = [
        "client_stack:windows",
        "client_stack:Go",
        "certificate_bytes:<1000",
        "certificate_key:rsa2048,rsa4096",
        "beacon_seconds:80-120; leafscore.once:test,3600",
        "beacon_seconds:>120",
    ];
    let rules = String::from_iter(
        options.iter().zip(1..).map(|(option, sid)| rule(sid, &format!("leafscore.{option};"))),
    );
    let alerts = alerts(&Scratch::with_capture(&capture.bytes).run_suricata(&rules, "", &[]));
    assert!(matches!(alerts[..], [(1, 0), (2, 1), (2, 2), (3, 0), (4, 0), (5, 100..)]), "{alerts:?}");
}
