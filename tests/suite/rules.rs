//! The rule pack, the cookbook, the Sigma rules and the schema.

use crate::suricata::alerts;
use leafscore_core::{Level, Observation, Reason};
use leafscore_tests::{
    certificates::{SHAPES, benign, malicious, of_shape, suspicious},
    net::{Capture, Flow, START},
    peers,
    programs::{Scratch, events, root, succeed, suricata, text},
    tls::{self, Hello, Server13},
};

pub fn pack(name: &str) -> String {
    std::fs::read_to_string(root().join("rules").join(name)).unwrap()
}

/// Each certificate outside, inside, and behind a proxy that is inside.
pub fn placed(der: &[u8]) -> Capture {
    let mut capture = Capture::default();
    capture.tcp(Flow::number(0).to("203.0.113.1:443"), &tls::showing(None, der));
    capture.tcp(Flow::number(1).to("10.9.9.8:443"), &tls::showing(None, der));
    capture.tcp(Flow::number(2).to("10.9.9.9:3128"), &tls::after(tls::CONNECT, tls::showing(None, der)));
    capture.tcp(Flow::number(3), &tls::showing(None, &benign()));
    capture
}

/// One client's connections to one server, three seconds apart.
pub fn beacons(count: usize) -> Capture {
    let (mut capture, turns) = (Capture::default(), tls::showing(None, &malicious()));
    for number in 0..count {
        capture.tcp(Flow::number(0).from(&format!("10.0.0.1:{}", 40_000 + number)), &turns).wait(3);
    }
    capture
}

#[test]
fn paging_rules_fire_on_malicious_only_and_rank_inside_servers_lower() {
    for options in [&[][..], &["--set", "vars.address-groups.EXTERNAL_NET=any"]] {
        let records = Scratch::with_capture(&placed(&malicious()).bytes).run_suricata(
            &pack("leafscore.rules"),
            "",
            options,
        );
        assert_eq!(alerts(&records), [(1_957_001, 0), (1_957_001, 2), (1_957_002, 1)]);
        assert_eq!(
            events(&records, "alert")
                .iter()
                .map(|alert| alert["alert"]["severity"].as_u64().unwrap())
                .collect::<Vec<_>>(),
            [1, 2, 1]
        );
    }
}

#[test]
fn a_home_made_certificate_outside_alerts_once_a_day_for_each_client_and_hunting_does_not_repeat_it() {
    let mut capture = placed(&suspicious());
    for (client, hours) in [("10.0.0.2:40004", 0), ("10.0.0.1:40005", 13), ("10.0.0.1:40006", 13)] {
        let flow = Flow::number(0).from(client).to("203.0.113.1:443");
        capture.wait(hours * 3600).tcp(flow, &tls::showing(None, &suspicious()));
    }
    let rules = pack("leafscore.rules") + &pack("leafscore-hunting.rules");
    let records = Scratch::with_capture(&capture.bytes).run_suricata(&rules, "", &[]);
    assert_eq!(alerts(&records), [(1_957_003, 0), (1_957_003, 4), (1_957_003, 6), (1_957_004, 2)]);
    assert!(
        events(&records, "alert")
            .iter()
            .all(|alert| alert["alert"]["severity"] == 3 && alert["leafscore"]["findings"][0].is_string())
    );
}

/// A certificate that is suspicious on an outside server, and not for being home-made.
fn suspicious_of_itself() -> Vec<u8> {
    let fits = |der: &Vec<u8>| {
        let handshake = crate::presenting(None, &[der]);
        let (time, server) = (Some(START), Some(Flow::number(0).server));
        let verdict = crate::ENGINE.score(&Observation { time, server, ..Observation::of(&handshake) });
        verdict.level() == Level::Suspicious && !verdict.reasons.contains(&Reason::HomeMadeOutside)
    };
    SHAPES.all.iter().map(|shape| of_shape(&shape.name, 0)).find(fits).unwrap()
}

#[test]
fn hunting_rules_look_outside_and_a_tunnel_is_placed_by_its_target() {
    for (der, sid) in [(suspicious_of_itself(), 1_957_101), (b"broken".to_vec(), 1_957_105)] {
        let mut capture = placed(&der);
        let to_home = [&b">CONNECT 10.9.9.8:443 HTTP/1.1\r\nHost: 10.9.9.8\r\n\r\n"[..], tls::CONNECT[1]];
        capture.tcp(Flow::number(4).to("10.9.9.9:3128"), &tls::after(&to_home, tls::showing(None, &der)));
        let options = ["--set", "vars.address-groups.EXTERNAL_NET=any"];
        let records = Scratch::with_capture(&capture.bytes).run_suricata(
            &pack("leafscore-hunting.rules"),
            "",
            &options,
        );
        assert_eq!(alerts(&records), [(sid, 0), (sid + 1, 2)]);
    }
}

#[test]
fn a_suricata_that_ignores_unknown_requirements_skips_the_rules_too() {
    let rules = ["leafscore.rules", "leafscore-hunting.rules", "leafscore-drop.rules"].map(pack).concat();
    let scratch = Scratch::default();
    scratch.suricata(&(rules + "alert tcp any any -> any 9 (sid:1;)\n"), "");
    let yaml = text(&scratch.read("suricata.yaml")).replace(" MiB", "mb");
    // Releases 7.0.3 to 7.0.7 always behave so.
    scratch.write("suricata.yaml", yaml.replace("\nplugins:", "\nignore-unknown-requirements: yes\nunused:"));
    succeed(scratch.command(suricata(7)).args(["-T", "-c", "suricata.yaml", "-l", "."]));
}

#[test]
fn padding_a_chain_is_no_quiet_escape() {
    let padded = |size: usize| tls::full(&tls::Hello::new(None), &[malicious(), vec![0; size]]);
    let scratch = Scratch::with_capture(&Capture::of([30_000, 300_000, 3_000_000].map(padded)).bytes);
    let records = scratch.run_suricata(
        concat!(
            include_str!("../../rules/leafscore.rules"),
            include_str!("../../rules/leafscore-hunting.rules")
        ),
        "",
        &[],
    );
    let alerts = events(&records, "alert");
    assert_eq!(crate::column(&alerts, "verdict"), ["malicious", "malicious", "unscored"]);
    assert_eq!(alerts[2]["leafscore"]["hidden"], "limit");
}

#[test]
fn a_thousand_beacons_give_one_alert_an_hour() {
    for server_is_inside in [false, true] {
        let home = [
            "--set",
            if server_is_inside {
                "vars.address-groups.HOME_NET=[10.0.0.0/8,198.18.0.0/15]"
            } else {
                "stats.interval=8"
            },
        ];
        let records =
            Scratch::with_capture(&beacons(1300).bytes).run_suricata(&pack("leafscore.rules"), "", &home);
        let alerts = alerts(&records);
        assert!(alerts.len() == 2 && alerts[1].1 > 1000, "{alerts:?}");
    }
}

#[test]
fn drop_stops_every_beacon_and_no_remembered_verdict() {
    let mut capture = beacons(1000);
    capture.tcp(Flow::number(0).from("10.0.0.2:50000"), &tls::tls13(&Hello::new(None), 4000));
    let scratch = Scratch::with_capture(&capture.bytes);
    let records = scratch.run_suricata(
        &pack("leafscore-drop.rules"),
        "",
        &["--simulate-ips", "--set", "outputs.0.eve-log.types.3=flow"],
    );
    let dropped: Vec<_> = events(&records, "flow")
        .iter()
        .filter(|flow| flow["flow"]["action"] == "drop")
        .map(|flow| flow["src_ip"].clone())
        .collect();
    assert_eq!((dropped, alerts(&records).len()), (vec!["10.0.0.1".into(); 1000], 1));
    assert_eq!(events(&records, "tls").last().unwrap()["leafscore"]["basis"], "remembered");
}

#[test]
fn a_listed_server_is_dropped_at_its_first_answer_whatever_it_shows() {
    let hello = Hello::new(Some("a.example")).with_alpn(b"h2");
    let connections = [tls::showing(None, &benign()), Server13::PUBLIC.answering(&hello), tls::resumed(None)];
    let mut capture = Capture::default();
    for (number, turns) in connections.iter().chain(&connections).enumerate() {
        capture.tcp(
            Flow::number(number).to(if number < 3 { "203.0.113.1:443" } else { "203.0.113.2:443" }),
            turns,
        );
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("blocklist", "203.0.113.1:443");
    let options = ["--simulate-ips"];
    let records =
        scratch.run_suricata(&pack("leafscore-drop.rules"), "leafscore: {blocklist: blocklist}", &options);
    assert_eq!(alerts(&records), [0, 1, 2].map(|flow| (1_957_201, flow)));
    for alert in events(&records, "alert") {
        // Its SYN, its acknowledgement of the hello, and the packet that is dropped.
        assert!(
            alert["alert"]["action"] == "blocked" && alert["flow"]["pkts_toclient"].as_u64() <= Some(3),
            "{alert}"
        );
    }
}

#[test]
fn the_drop_rule_for_suricata_update_is_the_one_in_its_own_file() {
    let rule = |file| pack(file).lines().last().unwrap().split(" rev:").next().unwrap().to_owned();
    assert_eq!(rule("leafscore.rules"), format!("# {}", rule("leafscore-drop.rules")));
}

#[test]
fn every_rule_of_the_cookbook_matches_what_it_says() {
    let page = std::fs::read_to_string(root().join("docs/rules.md")).unwrap();
    let rules: String =
        page.lines().filter(|line| line.starts_with("alert ")).map(|line| format!("{line}\n")).collect();
    let other_client = Hello { ciphers: vec![0x2f], ..Hello::new(Some("cdn.example.net")) };
    let mut capture = Capture::of([
        tls::showing(Some("update.example.top"), &suspicious()),
        tls::full(&other_client, &[of_shape("cobalt-strike-stock", 0)]),
        tls::showing(Some("update.example.top"), &benign()),
        tls::tls13(&Hello::new(None), 4000),
        tls::full(&other_client, &[suspicious()]),
    ]);
    capture.tcp(
        Flow { server: Flow::number(1).server, ..Flow::number(5) },
        &tls::resumed(Some("cdn.example.net")),
    );
    let expected = [
        (1, 0),
        (1, 4),
        (2, 1),
        (2, 5),
        (3, 1),
        (3, 5),
        (4, 5),
        (5, 3),
        (6, 0),
        (6, 4),
        (7, 0),
        (8, 0),
        (10, 0),
        (12, 1),
    ];
    let scratch = Scratch::with_capture(&capture.bytes);
    let records = scratch.run_suricata(&rules, "", &["--data-dir", "."]);
    assert_eq!(alerts(&records), expected.map(|(sid, flow)| (1_000_000 + sid, flow)));
    assert_eq!(scratch.read("malicious.txt"), format!("{}\n", Flow::number(1).server.ip()).as_bytes());
}

#[test]
fn the_sigma_rules_are_valid_and_real_output_fits_the_schema() {
    let mut capture = crate::anomaly::warmed_up();
    capture.bytes.extend(&crate::remembered::story().bytes[24..]);
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("allow", "198.18.0.1");
    scratch.run_suricata("", "", &[]);
    let replayed =
        scratch.leafscore(&["replay", "in.pcap", "--allow-list", "allow"]).output().unwrap().stdout;
    let logs = [scratch.write("replay.json", replayed), scratch.path("eve.json")];
    let checked =
        peers::run_script("check_rules.py", |command| command.arg(root().join("rules")).args(&logs));
    assert!(checked["sigma_rules"] == 8 && checked["verdicts"].as_u64() > Some(1200), "{checked}");
}
