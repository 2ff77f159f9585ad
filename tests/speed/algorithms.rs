//! The forests, the anomaly models, and one verdict.

use crate::traffic;
use leafscore_core::{Chain, Handshake, Observation, Transport};
use leafscore_engine::{Engine, Settings};
use leafscore_lab::{corpus::Kind, shapes::Tier};
use leafscore_tests::{
    certificates::{self, SHAPES, of_shape},
    net::START,
    peers,
};
use leafscore_wire::Reader;
use rand::seq::SliceRandom;
use std::{hint::black_box, time::Instant};

pub fn forest() {
    let forests = peers::beside_scikit_learn(1, true);
    let (ours, theirs) = (&forests.ours, &forests.theirs);
    println!(
        "  training: {:.2} s, {:.2}x as fast as scikit-learn; AUC {:.4} against {:.4}",
        ours.seconds,
        theirs.seconds / ours.seconds,
        ours.quality,
        theirs.quality
    );
    println!("  on its trees, predictions differ by at most {:.4}", forests.largest_difference);
    let (ours, compiled) = forests.inference;
    println!("  inference: {:.0} ns a row", 1e9 * ours);
    compiled.inspect(|compiled| {
        println!("  tl2cgen: {:.0} ns a row, {:.2}x ours", 1e9 * compiled, compiled / ours)
    });
}

fn read(turns: &leafscore_tests::Turns) -> Handshake {
    let mut reader = Reader::new(Transport::Tcp);
    turns.iter().for_each(|(side, bytes)| _ = reader.feed(*side, bytes));
    reader.finish().expect("it is a handshake").handshake
}

fn judge(engine: &Engine, handshake: &Handshake) -> leafscore_core::Verdict {
    engine
        .judge(&Observation {
            time: Some(START),
            server: "192.0.2.1:443".parse().ok(),
            ..Observation::of(handshake)
        })
        .verdict
}

/// From a connection's bytes to its verdict, as the C ABI does it.
pub fn latency() {
    let engine = Engine::new(Settings { is_live: true, ..Settings::default() }).0;
    let connections: Vec<_> =
        (0..20_000).map(|number| traffic::handshake(number, &traffic::leaf(number))).collect();
    for name in ["a new certificate", "a cached one"] {
        let time = |turns| {
            let start = Instant::now();
            black_box(judge(&engine, &read(turns)));
            1e6 * start.elapsed().as_secs_f64()
        };
        let mut times: Vec<f64> = connections.iter().map(time).collect();
        times.sort_by(f64::total_cmp);
        println!(
            "  {name}: median {:.1} µs, 99.9th percentile {:.1} µs",
            times[times.len() / 2],
            times[times.len() * 999 / 1000]
        );
    }
}

pub fn anomaly() {
    let [ours, rivers] = peers::beside_river(20_000);
    println!(
        "  AUC {:.4}, River's {:.4}; {:.0}x as fast",
        ours.quality,
        rivers.quality,
        rivers.seconds / ours.seconds
    );
    if let Some(corpus) = certificates::corpus() {
        unknown_families(&corpus);
    }
}

/// The trees see no label, so every family is unknown to them. One certificate in 200 is a probe.
fn unknown_families(corpus: &leafscore_lab::corpus::Corpus) {
    let of_kinds = |kinds: &[Kind]| {
        corpus
            .given()
            .iter()
            .filter(|e| kinds.contains(&e.kind))
            .map(|e| e.der().to_vec())
            .collect::<Vec<_>>()
    };
    let malicious = SHAPES.all.iter().filter(|shape| shape.verdict == Tier::Malicious);
    let sampled = malicious.flat_map(|shape| (0..10).map(|seed| of_shape(&shape.name, seed))).collect();
    let mut rng = leafscore_lab::rng(0, "stream");
    let mut stream = of_kinds(&[Kind::Web, Kind::Device]);
    let devices = of_kinds(&[Kind::Device]);
    for (name, mut probes) in
        [("real private C2", of_kinds(&[Kind::PrivateC2])), ("sampled attack tools", sampled)]
    {
        probes.shuffle(&mut rng);
        let (mut found, mut ordinary, mut of_devices) = (Vec::new(), Vec::new(), Vec::new());
        for probes in probes.chunks((stream.len() - 1000) / 200) {
            let engine = Engine::new(Settings::default()).0;
            let rate = |der: &Vec<u8>| {
                judge(&engine, &Handshake { chain: Chain::from_iter([der]), ..Handshake::default() }).anomaly
            };
            stream.shuffle(&mut rng);
            let mut probes = probes.iter();
            for (number, der) in stream.iter().enumerate() {
                let anomaly = rate(der);
                ordinary.extend(anomaly);
                of_devices.extend(anomaly.filter(|_| devices.contains(der)));
                if number >= 1000 && number % 200 == 0 {
                    found.extend(probes.next().and_then(rate));
                }
            }
        }
        let share = |all: &[u8], from| {
            100.0 * all.iter().filter(|&&anomaly| anomaly >= from).count() as f64 / all.len() as f64
        };
        println!(
            "  {name} ({}): {:.0}% in the top 1%, {:.0}% in the top 5%; the stream itself {:.1}%, and its devices {:.0}%, in the top 1%",
            found.len(),
            share(&found, 99),
            share(&found, 95),
            share(&ordinary, 99),
            share(&of_devices, 99)
        );
    }
}
