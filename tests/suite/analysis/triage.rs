//! `leafscore triage`, and `explain` on a server.

use super::{
    case::{BEATS, C2, INFECTED, LAB, Office, hidden, office},
    run,
};
use crate::{column, sha1};
use leafscore_tests::{
    certificates::{malicious, pem},
    programs::{Scratch, json_lines, shared, succeed, text},
    tls,
};
use serde_json::{Value, json};
use std::{collections::HashSet, path::PathBuf};

fn values<'r>(rows: &'r [Value], key: &str) -> Vec<&'r Value> {
    rows.iter().map(|row| &row[key]).collect()
}

fn without_alpn(name: &str) -> leafscore_tests::Turns {
    tls::tls13(&tls::Hello::new(Some(name)).offering_tls13(), 4000)
}

#[test]
fn a_famous_service_that_one_host_polls_from_a_program_ranks_first() {
    let mut office = Office::default();
    for beat in 0..60 {
        office.visit(INFECTED, "203.0.113.7:443", &without_alpn("api.telegram.org"));
        office.visit(
            "10.0.0.1",
            "203.0.113.8:443",
            &hidden(Some(&format!("shop{beat}.quietharbour{beat}.net"))),
        );
        for client in ["10.0.0.1", "10.0.0.2", INFECTED] {
            office.visit(client, "203.0.113.9:443", &without_alpn("pastebin.com"));
        }
        office.visit("10.0.0.2", "203.0.113.10:443", &without_alpn("update.microsoft.com")).0.wait(60);
    }
    let scratch = office.scratch();
    let rows = run(&scratch, "triage in.pcap");
    let is_lone = |row: &&Value| row["ranked_by"].to_string().contains("lone_poller");
    assert!(
        rows.iter().filter(is_lone).eq(&rows[..1]) && rows[0]["sni"] == "api.telegram.org",
        "{}",
        rows[0]
    );
    let words = text(&succeed(&mut scratch.leafscore(&["explain", "in.pcap", "api.telegram.org"])).stdout);
    for evidence in [
        ", every 60 s\n",
        "Name     a well-known service",
        "first seen 2026-06-01 12:00:00 UTC, used by one client",
    ] {
        assert!(words.contains(evidence), "{words}");
    }
}

#[test]
fn an_ordinary_start_hides_no_rhythm_and_a_real_site_is_no_tor_relay() {
    let mut office = Office::default();
    for gap in (1..80).map(|visit| 2 + visit * visit % 97).chain([300; 40]) {
        office.visit(INFECTED, "203.0.113.7:443", &hidden(Some("www.example.com"))).0.wait(gap);
    }
    office.visit(INFECTED, "203.0.113.8:443", &hidden(Some("www.xkcd2wxyz.com")));
    let rows = run(&office.scratch(), "triage in.pcap");
    assert!(json!(rows).to_string().contains("every 300 s"), "{rows:?}");
    assert_eq!(column(&rows, "maker"), ["-"; 2]);
}

#[test]
fn each_server_has_one_row_the_worst_first_with_its_clients_and_times() {
    let scratch = office().scratch();
    let rows = run(&scratch, "triage in.pcap --allow-list allow");
    assert_eq!(values(&rows[..3], "dest_ip"), [C2, "203.0.113.99", "203.0.113.80"]);
    assert_eq!(column(&rows[..3], "verdict"), ["malicious", "suspicious", "suspicious"]);

    let replayed = scratch.replay(&[]);
    let beacon: Vec<_> = replayed.iter().filter(|record| record["dest_ip"] == C2).collect();
    let first = &rows[0];
    assert_eq!([&first["dest_port"], &first["connections"]], [6606, BEATS]);
    assert_eq!([&first["first"], &first["last"]], [&beacon[0]["timestamp"], &beacon[BEATS - 1]["timestamp"]]);
    assert_eq!([&first["clients"], &first["sni"]], [&json!([INFECTED]), &Value::Null]);
    assert_eq!(
        [&first["ja3"][0], &first["ja4"][0]],
        [&beacon[0]["tls"]["ja3"]["hash"], &beacon[0]["tls"]["ja4"]]
    );
    assert_eq!(first["certificates"][0]["sha1"], sha1(&malicious()));
    let signs = values(rows[1]["ranked_by"].as_array().unwrap(), "text");
    for sign in ["no name", "odd port 8443", "15 visits", "every 20 min"] {
        assert!(signs.contains(&&json!(sign)), "{sign}: {signs:?}");
    }

    let with_allowed = run(&scratch, "triage in.pcap --allow-list allow --allowed");
    assert_eq!(
        (&with_allowed[..rows.len()], values(&with_allowed[rows.len()..], "dest_ip")),
        (&rows[..], vec![&json!(LAB)])
    );
    let connections: u64 = with_allowed.iter().filter_map(|row| row["connections"].as_u64()).sum();
    assert_eq!(connections, replayed.len() as u64);
    assert_eq!(run(&scratch, "triage in.pcap --allow-list allow --min-score 50"), rows[..3]);
    assert_eq!(run(&scratch, "triage in.pcap --server 203.0.113.99:8443"), rows[1..2]);
}

#[test]
fn by_client_leads_with_the_infected_host() {
    let scratch = office().scratch();
    let rows = run(&scratch, "triage in.pcap --allow-list allow --by client");
    assert_eq!(values(&rows[..2], "src_ip"), [INFECTED, "10.0.0.9"]);
    assert_eq!([&rows[0]["flagged"]["servers"], &rows[0]["flagged"]["connections"]], [2, BEATS + 15]);
    assert_eq!(rows[0]["servers"][1]["server"], "203.0.113.99:8443");
    assert!(!values(&rows, "src_ip").contains(&&json!("10.0.0.5")));
}

#[test]
fn a_log_and_a_database_give_the_captures_rows() {
    let scratch = office().scratch();
    scratch.write("eve.json", succeed(&mut scratch.leafscore(&["replay", "in.pcap"])).stdout);
    run(&scratch, "collect -d db in.pcap");
    let rows = |input| {
        let rows = run(&scratch, &format!("triage {input}"));
        let keys =
            ["dest_ip", "dest_port", "sni", "clients", "first", "last", "connections", "ranked_by", "ja4"];
        json!([keys.map(|key| values(&rows, key)), column(&rows, "score")])
    };
    assert_eq!(rows("db"), rows("in.pcap"));
    assert_eq!(rows("eve.json"), rows("in.pcap"));
}

#[test]
fn a_tunnels_server_is_its_target_and_tor_has_one_row_for_all_its_names() {
    let mut office = Office::default();
    office.visit("10.0.0.1", "10.0.0.254:3128", &tls::after(tls::CONNECT, tls::showing(None, &malicious())));
    for name in ["www.q3xk7fjw2mzv.com", "www.ue4jmbd.com", "www.wyx2o.com"] {
        office.visit("10.0.0.2", "198.51.100.9:9001", &without_alpn(name));
    }
    let rows = run(&office.scratch(), "triage in.pcap");
    assert_eq!(rows[0]["tunnel"], json!({"proxy": "10.0.0.254:3128", "target": "far.example:443"}));
    assert_eq!(
        (column(&rows, "maker"), &rows[1]["connections"]),
        (vec!["-".into(), "Tor".into()], &json!(3))
    );
}

#[test]
fn a_name_from_the_wire_stays_text_and_certificates_alone_have_rows() {
    let mut office = Office::default();
    let scratch = office.visit("10.0.0.1", "203.0.113.1:443", &hidden(Some("=1\n\u{1b}[2J"))).scratch();
    for (format, shown) in [("table", r" =1\n\u{1b}[2j"), ("csv", r",'=1\n\u{1b}[2j")] {
        let printed =
            text(&succeed(&mut scratch.leafscore(&["triage", "in.pcap", "--format", format])).stdout);
        assert!(printed.lines().count() == 2 && printed.contains(shown), "{printed}");
    }
    scratch.write("one.pem", pem(&malicious()));
    assert_eq!(column(&run(&scratch, "triage one.pem"), "verdict"), ["malicious"]);
    let mixed = succeed(&mut scratch.leafscore(&["triage", "one.pem", "in.pcap"]));
    assert!(text(&mixed.stderr).contains("1 flagged certificates are on none of these servers"));
}

#[test]
fn explain_takes_an_address_or_a_name_and_leads_with_who_is_concerned() {
    let scratch = office().scratch();
    let explain =
        |wanted: &[&str]| text(&succeed(scratch.leafscore(&["explain", "in.pcap"]).args(wanted)).stdout);
    let words = explain(&[C2]);
    assert_eq!(words, explain(&["--server", &format!("{C2}:6606")]));
    let parts = [
        "malicious",
        "Server   203.0.113.66:6606",
        "Client   10.0.0.23  601 connections",
        "Subject",
        "forest votes",
    ];
    assert!(parts.map(|part| words.find(part).unwrap()).is_sorted(), "{words}");
    let by_hash = explain(&[&sha1(&malicious())[..8]]);
    assert!(by_hash.contains(C2) && by_hash.contains(LAB), "{by_hash}");
    let unscored = explain(&["APP7.example.com"]);
    assert!(unscored.contains("hidden: tls13") && unscored.contains("198.51.100.30:443"), "{unscored}");
    let unknown = scratch.leafscore(&["explain", "in.pcap", "203.0.113.6"]).output().unwrap();
    assert!(!unknown.status.success() && text(&unknown.stderr).contains("no server in the input goes by"));
}

fn triage(inputs: &[PathBuf], by: &str) -> Vec<Value> {
    json_lines(&succeed(Scratch::default().leafscore(&["triage", "--by", by]).args(inputs)).stdout)
}

#[test]
fn a_real_infections_servers_and_hosts_come_first() {
    let Some(folder) = shared("cases") else { return };
    let index = json_lines(&std::fs::read(folder.join("index.jsonl")).unwrap());
    let paths: Vec<_> = index.iter().map(|case| folder.join(case["path"].as_str().unwrap())).collect();
    let rows = triage(&paths[..1], "server");
    let (c2, first_rows) = (index[0]["c2"].as_array().unwrap(), values(&rows[..50], "dest_ip"));
    assert_eq!(c2.iter().find(|server| !first_rows.contains(server)), None);
    assert!(column(&rows, "maker").iter().filter(|maker| *maker == "Tor").count() > 150);

    let clients = triage(&paths, "client");
    let infected: HashSet<_> = index[0]["infected"].as_array().unwrap().iter().collect();
    assert_eq!(HashSet::from_iter(values(&clients[..2], "src_ip")), infected);
}

#[test]
fn real_c2_behind_tls_13_comes_before_ordinary_traffic() {
    let Some((tls13, cases)) = shared("tls13").zip(shared("cases")) else { return };
    let index = json_lines(&std::fs::read(tls13.join("index.jsonl")).unwrap());
    let ordinary = [tls13.join("ordinary"), cases.join("desktop-2")];
    for c2 in index.iter().filter(|capture| capture["label"] == "c2") {
        let inputs = [&ordinary[..], &[tls13.join(c2["path"].as_str().unwrap())]].concat();
        let first = &triage(&inputs, "server")[0];
        let server = format!("{}:{}", first["dest_ip"].as_str().unwrap(), first["dest_port"]);
        assert_eq!(c2["servers"][0], server, "{}", c2["path"]);
    }
}
