//! Zeek on hidden certificates, on who is outside, and on faults.

use super::notices;
use crate::{
    column, sha1,
    suricata::{beacons, flights, setting},
};
use leafscore_tests::{
    certificates::malicious,
    net::{Capture, Flow},
    programs::{Scratch, json_lines, printed, root, succeed, text, zeek_plugin},
    tls::{self, Hello, Server13},
};

#[test]
fn a_flight_reaches_the_log_even_when_zeek_calls_the_connection_established_before_its_end() {
    let small = Server13::SMALL.answering(&Hello::new(None));
    let connections =
        [small.clone(), flights::after_retry(small.clone()), small[..3].to_vec(), small[..2].to_vec()];
    let mut capture = Capture::default();
    for (number, turns) in connections.iter().enumerate() {
        capture.add(&Flow::number(number).tcp(turns, 300));
    }
    let Some(mut log) = Scratch::with_capture(&capture.bytes).run_zeek("in.pcap", "") else { return };
    log.sort_by_key(|row| row["id.orig_p"].as_u64());
    assert_eq!(column(&log, "certificate_bytes"), ["850", "850", "850", "-"]);
    assert_eq!(column(&log, "basis"), ["handshake", "handshake", "handshake", "-"]);
}

#[test]
fn real_c2_behind_tls13_is_flagged_with_its_resumptions() {
    let Some(captures) = zeek_plugin().and_then(|_| flights::real_c2()) else { return };
    for (path, client) in captures {
        let scratch = Scratch::default();
        let home = format!(
            "redef Site::private_address_space_is_local = F; redef Site::local_nets += {{ {client}/32 }};"
        );
        let log = scratch.run_zeek(&path, &home).unwrap();
        flights::assert_flagged_from_the_first_full_handshake(&Vec::from_iter(&log), &path.to_string_lossy());
        assert!(
            matches!(&notices(&scratch)[..], [notice] if notice.contains("Home_Made_Outside")),
            "{path:?}"
        );
    }
}

#[test]
fn a_home_made_certificate_outside_raises_one_notice_a_day_for_a_client_and_server() {
    let (turns, mut capture) = (Server13::SMALL.answering(&Hello::new(None)), Capture::default());
    for (number, server) in
        ["203.0.113.1", "192.168.1.1", "203.0.113.1", "198.51.100.1", "203.0.113.1"].iter().enumerate()
    {
        let flow = Flow::number(0).from(&format!("10.0.0.1:4000{number}")).to(&format!("{server}:443"));
        capture.tcp(flow, &turns).wait(7 * 3600);
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    for (script, servers) in [
        ("", &["203.0.113.1", "198.51.100.1", "203.0.113.1"][..]),
        ("redef Site::local_nets += { 203.0.113.0/24 };", &["198.51.100.1"]),
        ("redef Leafscore::home_net += { 203.0.113.0/24 };", &["192.168.1.1", "198.51.100.1"]),
    ] {
        let Some(_) = scratch.run_zeek("in.pcap", script) else { return };
        assert_eq!(
            notices(&scratch),
            Vec::from_iter(servers.iter().map(|server| format!("Leafscore::Home_Made_Outside {server}")))
        );
    }
    let message = json_lines(&scratch.read("notice.log"))[0]["msg"].to_string();
    assert!(message.contains("The hidden certificate scores") && message.contains("Findings: "), "{message}");
}

#[test]
fn every_infected_host_gets_its_notice() {
    let mut capture = Capture::default();
    let small = Server13::SMALL.answering(&Hello::new(None));
    for (server, turns) in [("203.0.113.1:443", tls::showing(None, &malicious())), ("203.0.113.2:443", small)]
    {
        for number in 0..20 {
            let client = format!("10.0.0.{}:{}", 1 + number % 2, 40_000 + number);
            capture.tcp(Flow::number(0).from(&client).to(server), &turns);
        }
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    let Some(_) = scratch.run_zeek("in.pcap", "") else { return };
    let log = json_lines(&scratch.read("notice.log"));
    assert_eq!(Vec::from_iter(log.iter().map(|notice| &notice["src"])), ["10.0.0.1", "10.0.0.2"].repeat(2));
}

#[test]
fn a_named_beacon_raises_one_notice_a_day_for_a_client_and_server_through_proxies_too() {
    let scratch = Scratch::with_capture(&beacons::three_beacons().bytes);
    let Some(_) = scratch.run_zeek("in.pcap", "") else { return };
    let mut log = json_lines(&scratch.read("notice.log"));
    log.sort_by_key(|notice| notice["id.orig_p"].as_u64());
    let flows = Vec::from_iter(log.iter().map(|notice| notice["id.orig_p"].as_u64().unwrap() - 40_000));
    assert_eq!(flows, beacons::first_of_each_run(&scratch.replay(&[])));
    assert!(
        log.iter()
            .all(|notice| notice["note"] == "Leafscore::Beacon"
                && notice["msg"].to_string().contains("every "))
    );
}

#[test]
fn local_nets_count_whenever_they_are_set() {
    let (turns, mut capture) = (Server13::SMALL.answering(&Hello::new(None)), Capture::default());
    for (number, server) in ["198.18.0.1:443", "198.19.0.1:443", "198.19.0.2:443"].iter().enumerate() {
        capture.tcp(Flow::number(number).to(server), &turns);
    }
    let script = r#"event zeek_init() &priority=-5 { add Site::local_nets[198.18.0.0/24]; }
        event Leafscore::judged(c: connection, v: Leafscore::Verdict) {
            if ( c$id$resp_h == 198.19.0.1 ) Config::set_value("Site::local_nets", set(198.19.0.0/24));
        }"#;
    let Some(log) = Scratch::with_capture(&capture.bytes).run_zeek("in.pcap", script) else { return };
    assert_eq!(column(&log, "verdict"), ["unscored", "suspicious", "unscored"]);
}

#[test]
fn the_client_a_tunnels_target_and_a_listed_server_are_known() {
    let mut capture = setting::two_tunnels_with_one_name();
    capture.tcp(Flow::number(3).to("203.0.113.3:443"), &tls::showing(None, &malicious()));
    capture.tcp(Flow::number(4).to("203.0.113.4:443"), &Server13::PUBLIC.answering(&Hello::new(None)));
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("allow", format!("{} client=10.0.0.4", sha1(&malicious())));
    scratch.write("block", "203.0.113.4 family=Example");
    let script = r#"redef Leafscore::allow_list += { "allow" }; redef Leafscore::blocklist += { "block" };"#;
    let Some(log) = scratch.run_zeek("in.pcap", script) else { return };
    assert_eq!(column(&log, "basis"), ["certificate", "-", "remembered", "certificate", "list"]);
    assert_eq!(
        notices(&scratch),
        ["10.9.9.9", "10.9.9.9", "203.0.113.4"]
            .map(|server| format!("Leafscore::Malicious_Certificate {server}"))
    );
    assert!(text(&scratch.read("notice.log")).contains("The server scores 100 (Example)"));
}

#[test]
fn a_panic_costs_one_verdict() {
    let connections = ["panic.example", "a.example"].map(|sni| tls::showing(Some(sni), &malicious()));
    let scratch = Scratch::with_capture(&Capture::of(connections).bytes);
    let Some(mut zeek) = scratch.zeek() else { return };
    zeek.env("LEAFSCORE_TEST_FAULT", "panic").args(["-b", "-r", "in.pcap"]).arg(root().join("scripts"));
    succeed(zeek.arg("LogAscii::use_json=T"));
    assert_eq!(column(&json_lines(&scratch.read("ssl.log")), "verdict"), ["-", "malicious"]);
}

#[test]
fn doctor_is_content_and_leaves_the_state_alone() {
    let (Some(plugin), scratch) = (zeek_plugin(), Scratch::default()) else { return };
    let site = format!(
        "@load {}\nredef Leafscore::state = {:?};",
        root().join("scripts").display(),
        scratch.path("state")
    );
    let mut doctor = scratch.leafscore(&["doctor", "--zeek-site"]);
    let report = printed(
        &doctor.arg(scratch.write("site.zeek", site)).env("ZEEK_PLUGIN_PATH", plugin).output().unwrap(),
    );
    assert!(report.ends_with("ok       a malicious certificate raises a notice\n"), "{report}");
    assert!(!scratch.path("state").exists());
}
