//! All the real cases, with the evidence of name and history. `--nocapture` prints the figures that
//! the model card gives.

use crate::clients::CHROME;
use leafscore_core::{ClientHello, Handshake, HomeNet, Observation, Reason};
use leafscore_engine::{Engine, Settings};
use leafscore_tests::programs::{Scratch, json_lines, shared};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

/// The index lacks it. By its name and rhythm it is that exercise's C2 (model-labelled).
const OF_THE_EXERCISE: &str = "cortanaupdate.stream";

struct Row {
    case: String,
    second: i64,
    client: String,
    address: String,
    port: u64,
    name: Option<String>,
    score: u64,
    basis: String,
    is_c2: bool,
    /// An outside server of a network without an infection.
    is_ordinary: bool,
}

static ROWS: LazyLock<Option<Vec<Row>>> = LazyLock::new(|| {
    let mut rows = Vec::new();
    for folder in [shared("cases")?, shared("cases-2")?] {
        for case in json_lines(&std::fs::read(folder.join("index.jsonl")).unwrap()) {
            let (path, scratch) = (case["path"].as_str().unwrap(), Scratch::default());
            let output =
                scratch.leafscore(&["score", "--format", "eve"]).arg(folder.join(path)).output().unwrap();
            // The honeypot's connections are inbound.
            let records =
                json_lines(&output.stdout).into_iter().filter(|record| record["dest_ip"] != "165.22.44.143");
            rows.extend(records.filter_map(|record| row(&case, &record)));
        }
    }
    Some(rows)
});

/// Each test asks for the data itself, so that each one skips visibly.
fn rows() -> Option<&'static [Row]> {
    shared("cases-2").and_then(|_| ROWS.as_deref())
}

fn row(case: &Value, record: &Value) -> Option<Row> {
    let text = |value: &Value| value.as_str().map(String::from);
    let (address, name) =
        (text(&record["dest_ip"])?, text(&record["tls"]["sni"]).or(text(&record["quic"]["sni"])));
    let lists = |server: &Value| {
        server["ip"] == *address && text(&server["name"]).is_none_or(|own| Some(own) == name)
    };
    let is_c2 = name.as_deref() == Some(OF_THE_EXERCISE)
        || case["c2_servers"]
            .as_array()
            .map_or(case["c2"].as_array()?.contains(&address.clone().into()), |all| all.iter().any(lists));
    let is_infected = case["family"].as_array().is_some_and(|families| !families.is_empty());
    Some(Row {
        case: text(&case["path"])?,
        second: record["timestamp"].as_str()?.parse::<jiff::Timestamp>().unwrap().as_second(),
        client: text(&record["src_ip"])?,
        port: record["dest_port"].as_u64()?,
        score: record["leafscore"]["score"].as_u64().unwrap_or(0),
        basis: text(&record["leafscore"]["basis"]).unwrap_or_default(),
        is_ordinary: !is_c2 && !is_infected && !HomeNet::default().contains(address.parse().ok()?),
        is_c2,
        address,
        name,
    })
}

/// How many servers there are, and how many reach 50 and 90.
fn servers(what: &str, rows: &[Row], is_chosen: fn(&Row) -> bool) -> [usize; 3] {
    let counts = [0, 50, 90].map(|least| {
        let chosen = rows.iter().filter(|row| is_chosen(row) && row.score >= least);
        BTreeSet::from_iter(chosen.map(|row| (&row.case, &row.address, row.port))).len()
    });
    println!("{what}: {} servers, {} from 50, {} from 90", counts[0], counts[1], counts[2]);
    counts
}

#[test]
fn c2_of_every_kind_is_found_and_ordinary_networks_are_quiet() {
    let Some(rows) = rows() else { return };
    let [all, found, _] = servers("C2", rows, |row| row.is_c2);
    assert!(all > 70 && 100 * found >= 90 * all);
    let [all, flagged, paged] = servers("Ordinary", rows, |row| row.is_ordinary);
    assert!(all > 3000 && 10_000 * flagged <= 15 * all && paged == 0);

    let ordinary = || rows.iter().filter(|row| row.is_ordinary);
    let days = BTreeSet::from_iter(ordinary().map(|row| (&row.case, &row.client, row.second / 86_400)));
    let hours = BTreeSet::from_iter(ordinary().map(|row| (&row.case, &row.client, row.second / 3600)));
    let alerting = ordinary().filter(|row| row.score >= 50 && row.basis != "name");
    let alerts =
        BTreeSet::from_iter(alerting.map(|row| (&row.case, &row.client, &row.address, row.second / 86_400)));
    println!(
        "{} default alerts from hosts that were seen on {} days, in {} hours",
        alerts.len(),
        days.len(),
        hours.len()
    );
}

#[test]
fn real_timings_are_beacons_under_a_harmless_name_and_a_browsers_hello() {
    let Some(rows) = rows() else { return };
    let mut pairs = BTreeMap::<_, Vec<i64>>::new();
    for row in rows.iter().filter(|row| row.is_c2) {
        pairs
            .entry((&row.case, &row.client, row.name.as_ref().unwrap_or(&row.address)))
            .or_default()
            .push(row.second);
    }
    let hello = ClientHello {
        sni: Some("harrogate-orchard.org.uk".into()),
        ..ClientHello::from_ja3(CHROME).unwrap()
    };
    let handshake = Handshake { client: Some(hello), ..Handshake::default() };
    let (client, server) = ("10.0.0.7".parse().ok(), "203.0.113.9:443".parse().ok());
    let (mut all, mut minutes) = (0, Vec::new());
    for ((case, ..), times) in
        pairs.iter().filter(|(_, times)| times.len() >= 8 && times[times.len() - 1] - times[0] >= 600)
    {
        let engine = Engine::new(Settings { anomaly: false, ..Settings::default() }).0;
        let seen = |second| Observation { time: Some(second), client, server, ..Observation::of(&handshake) };
        let found = times
            .iter()
            .find(|&&second| engine.judge(&seen(second)).verdict.reasons.contains(&Reason::Beacon));
        minutes.extend(found.map(|second| (second - times[0]) / 60));
        all += 1;
        found.is_none().then(|| println!("Missed in {case}: {} visits", times.len()));
    }
    minutes.sort_unstable();
    println!(
        "Real timings: {} of {all}, half of them within {} minutes",
        minutes.len(),
        minutes[minutes.len() / 2]
    );
    assert!(all > 40 && 100 * minutes.len() >= 85 * all);
}

#[test]
fn the_beacon_in_ritas_test_logs_is_found_through_its_proxy() {
    let Some(rows) = rows() else { return };
    let mut beacon = rows.iter().filter(|row| row.is_c2 && row.case == "lab-rita-proxy");
    let start = beacon.clone().next().unwrap().second;
    let minutes = (beacon.find(|row| row.basis == "history").unwrap().second - start) / 60;
    println!("RITA's beacon: after {minutes} minutes");
    assert!(minutes <= 60);
}
