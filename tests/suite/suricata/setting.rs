//! Who met whom, and where: the home networks, the client and a tunnel's target.

use super::{Socket, alerts, rule};
use crate::{column, sha1};
use leafscore_tests::{
    certificates::malicious,
    net::{Capture, Flow},
    programs::{Scratch, events, eventually, json_lines},
    tls::{self, Hello, Server13},
};
use serde_json::json;

#[test]
fn home_is_suricatas_own_in_any_of_its_spellings_unless_it_is_set() {
    let servers = ["203.0.113.1", "203.0.113.70", "198.51.100.5", "192.168.1.1"];
    let mut capture = Capture::default();
    for (number, server) in servers.iter().enumerate() {
        capture.tcp(
            Flow::number(number).to(&format!("{server}:443")),
            &Server13::SMALL.answering(&Hello::new(None)),
        );
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    let cases: [(&str, &str, &[u64]); 8] = [
        ("203.0.113.0/24", "", &[2, 3]),
        ("[203.0.113.9/24, !$LAB]", "", &[1, 2, 3]),
        ("[$LAB,198.51.100.0/255.255.255.0]", "", &[0, 3]),
        ("203.0.113.60-203.0.113.80", "", &[0, 2, 3]),
        ("any", "", &[0, 1, 2]),
        ("0.0.0.0/0", "", &[0, 1, 2]),
        ("203.0.113.0/24", "[198.51.100.0/24, 192.168.0.0/16]", &[0, 1]),
        ("203.0.113.0/24", "\"[$HOME_NET,192.168.0.0/16]\"", &[2]),
    ];
    for (home, setting, outside) in cases {
        let variables =
            [format!("HOME_NET={home}"), "LAB=[203.0.113.64/26]".into(), "EXTERNAL_NET=any".into()]
                .map(|variable| ["--set".into(), format!("vars.address-groups.{variable}")]);
        let options = Vec::from_iter(variables.iter().flatten().map(String::as_str));
        let rules = rule(1, "leafscore.outside:yes;") + &rule(2, "leafscore.reason:home_made_outside;");
        let records = scratch.run_suricata(&rules, &format!("leafscore:\n  home-net: {setting}"), &options);
        let expected = [1, 2].iter().flat_map(|&sid| outside.iter().map(move |&flow| (sid, flow)));
        assert_eq!(alerts(&records), Vec::from_iter(expected), "{home} {setting}");
        assert_eq!(super::counter(&records, "load_errors"), 0);
    }
}

#[test]
fn addresses_that_never_lead_to_the_internet_are_at_home() {
    let mut capture = Capture::default();
    let servers = ["169.254.1.1", "100.64.0.1", "[fd00::1]", "[fe80::1]", "[2001:db8::1]"];
    for (number, server) in servers.iter().enumerate() {
        let client = if number < 2 { "10.0.0.1" } else { "[fd00::2]" };
        let flow = Flow::number(0).from(&format!("{client}:4000{number}")).to(&format!("{server}:443"));
        capture.tcp(flow, &Server13::SMALL.answering(&Hello::new(None)));
    }
    let records =
        Scratch::with_capture(&capture.bytes).run_suricata(&rule(1, "leafscore.outside:yes;"), "", &[]);
    assert_eq!(alerts(&records), [(1, 4)]);
}

#[test]
fn a_reloaded_home_net_counts_and_so_does_a_tenants() {
    let mut capture = Capture::default();
    for (number, server) in ["203.0.113.1:443", "198.51.100.1:443"].iter().enumerate() {
        capture.tcp(Flow::number(number).to(server), &Server13::SMALL.answering(&Hello::new(None)));
    }
    for is_tenant in [false, true] {
        let scratch = Scratch::with_capture(&capture.bytes);
        let tenants = if is_tenant { "multi-detect: {enabled: yes, selector: direct}" } else { "" };
        // No rule has a keyword, so it is not through one that the plugin hears of the change.
        let mut socket = Socket::start(&scratch, &rule(1, "tls.sni; content:\"absent\";"), tenants);
        let yaml = String::from_utf8(scratch.read("suricata.yaml")).unwrap();
        for (round, (home, verdicts)) in [
            ("203.0.113.0/24", ["unscored", "suspicious"]),
            ("198.51.100.0/24", ["suspicious", "unscored"]),
            ("192.0.2.0/24", ["suspicious", "suspicious"]),
        ]
        .into_iter()
        .enumerate()
        {
            let file = if is_tenant { "tenant.yaml" } else { "suricata.yaml" };
            let file = scratch.write(file, yaml.replace("192.168.0.0/16", home));
            match (is_tenant, round) {
                (false, _) => socket.ask("reload-rules", json!({})),
                (true, 0) => socket.ask("register-tenant", json!({"id": 7, "filename": file})),
                (true, _) => socket.ask("reload-tenant", json!({"id": 7, "filename": file})),
            }
            let log = format!("{round}/eve.json");
            socket.read_capture(&scratch, &round.to_string(), is_tenant.then_some(7));
            eventually("both records", || events(&json_lines(&scratch.read(&log)), "tls").len() == 2);
            let records = json_lines(&scratch.read(&log));
            let mut records = events(&records, "tls");
            records.sort_by_key(|record| record["src_port"].as_u64());
            assert_eq!(column(&records, "verdict"), verdicts, "{home}, tenant: {is_tenant}");
        }
    }
}

#[test]
fn the_clients_address_is_known_with_or_without_suricatas_newer_accessors() {
    let (turns, mut capture) = (tls::showing(None, &malicious()), Capture::default());
    capture.tcp(Flow::number(0), &turns).tcp(Flow::number(1), &turns);
    capture.tcp(Flow::number(2).from("[2001:db8::1]:40002").to("[2001:db8::2]:443"), &turns);
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("allow", format!("{} client=10.0.0.1\n2001:db8::2 client=2001:db8::1", sha1(&malicious())));
    for fault in ["", "older-suricata"] {
        scratch.write("eve.json", "");
        let mut suricata =
            scratch.suricata(&rule(1, "leafscore.score:>=90;"), "leafscore: {allow-list: allow}");
        leafscore_tests::programs::succeed(suricata.env("LEAFSCORE_TEST_FAULT", fault).args([
            "-r",
            "in.pcap",
            "--runmode",
            "single",
        ]));
        assert_eq!(alerts(&leafscore_tests::programs::json_lines(&scratch.read("eve.json"))), [(1, 1)]);
    }
}

/// A malicious server behind a proxy that borrows a name, the name's real owner, and the first again.
pub fn two_tunnels_with_one_name() -> Capture {
    let (name, mut capture) = (Some("www.example.com"), Capture::default());
    let connections = [
        ("c2.example:443", tls::showing(name, &malicious())),
        ("www.example.com:443", tls::resumed(name)),
        ("c2.example:443", tls::resumed(name)),
    ];
    for (number, (target, turns)) in connections.into_iter().enumerate() {
        let request = format!(">CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n");
        capture.tcp(
            Flow::number(number).to("10.9.9.9:3128"),
            &tls::after(&[request.as_bytes(), tls::CONNECT[1]], turns),
        );
    }
    capture
}

#[test]
fn a_tunnels_server_is_its_target() {
    let records = Scratch::with_capture(&two_tunnels_with_one_name().bytes).run_suricata("", "", &[]);
    assert_eq!(column(&events(&records, "tls"), "verdict"), ["malicious", "unscored", "malicious"]);
}
