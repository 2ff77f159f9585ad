//! Half-Space Trees on the sensor.

use crate::{column, replay};
use leafscore_tests::{
    Turns,
    certificates::of_shape,
    net::Capture,
    peers,
    programs::{Scratch, text},
    tls::{self, Hello},
};
use serde_json::Value;

fn ordinary(numbers: std::ops::Range<u64>) -> impl Iterator<Item = Turns> {
    numbers.map(|seed| {
        tls::showing(None, &of_shape(if seed % 10 == 0 { "windows-rdp" } else { "public-ca" }, seed))
    })
}

fn odd() -> Turns {
    tls::showing(None, &of_shape("dyre", 0))
}

/// Enough to warm up, then one odd certificate.
pub fn warmed_up() -> Capture {
    Capture::of(ordinary(0..600).chain([odd()]))
}

fn anomaly(record: &Value) -> Option<u64> {
    record["leafscore"]["anomaly"].as_u64()
}

#[test]
fn it_is_silent_while_warming_up_then_names_what_is_odd() {
    let records = replay(&warmed_up());
    assert!(records[..495].iter().all(|record| anomaly(record).is_none()));
    assert!(records[505..600].iter().filter(|record| anomaly(record).unwrap() >= 90).count() < 20);
    assert_eq!(anomaly(&records[600]), Some(100));
    assert_eq!(records[600]["leafscore"]["anomaly_reasons"].as_array().unwrap().len(), 3);

    let without = Scratch::with_capture(&warmed_up().bytes).replay(&["--anomaly", "no"]);
    assert_eq!(column(&without, "score"), column(&records, "score"));
    assert!(without.iter().all(|record| anomaly(record).is_none()));
}

#[test]
fn a_chatty_beacon_does_not_become_normal() {
    let records = replay(&Capture::of(ordinary(0..800).flat_map(|turns| [turns, odd(), odd()])));
    assert!(anomaly(records.last().unwrap()) >= Some(99));
}

#[test]
fn a_hidden_connection_is_rated_by_what_shows() {
    let browser = |number: usize| {
        let mut hello = Hello::new(Some(&format!(
            "site{}.example.com",
            ["a", "b"][number % 2].repeat(number % 9) + &number.to_string()
        )))
        .with_alpn(b"h2");
        hello.extensions.rotate_left(number % 5);
        tls::tls13(&hello, 3800 + number)
    };
    let records = replay(&Capture::of((0..600).map(browser).chain([tls::tls13(&Hello::new(None), 1500)])));
    assert_eq!(anomaly(&records[600]), Some(100));
    assert_eq!(column(&records[600..], "verdict"), ["unscored"]);
}

#[test]
fn saved_state_continues_where_it_stopped() {
    let whole = column(&replay(&Capture::of(ordinary(0..900))), "anomaly");
    let scratch = Scratch::default();
    let part = |numbers| {
        scratch.write("in.pcap", Capture::of(ordinary(numbers)).bytes);
        column(&scratch.replay(&["--state", "state"]), "anomaly")
    };
    assert_eq!([part(0..130), part(130..620), part(620..900)].concat(), whole);
}

#[test]
fn a_state_file_that_cannot_be_read_is_left_alone() {
    let scratch = Scratch::with_capture(&Capture::default().bytes);
    let path = scratch.write("state", "someone's notes");
    let output = scratch.leafscore(&["replay", "in.pcap", "--state", "state"]).output().unwrap();
    assert!(!output.status.success() && text(&output.stderr).contains("state: not a leafscore state file"));

    let (engine, problems) =
        leafscore_engine::Engine::new(leafscore_engine::Settings { state: Some(path), ..Default::default() });
    assert!(problems.len() == 1 && engine.save().is_err());
    assert_eq!(scratch.read("state"), b"someone's notes");
}

#[test]
fn the_trees_agree_with_rivers() {
    let [ours, rivers] = peers::beside_river(3000);
    assert!(
        ours.quality > 0.9 && (ours.quality - rivers.quality).abs() < 0.02,
        "{ours:?} against {rivers:?}"
    );
}
