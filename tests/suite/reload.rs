//! New models and lists while the engine runs.

use crate::{lists::sslbl, presenting};
use leafscore_core::{Basis, Handshake, Hidden, Level, Observation, StoredModel};
use leafscore_engine::{Counter, EMBEDDED_MODEL, Engine, Keeper, Settings};
use leafscore_tests::{
    certificates::{benign, malicious},
    net::START,
    programs::{Scratch, eventually},
};
use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

/// The embedded model under another name. A `mute` one never reaches 90.
pub fn model(id: &str) -> Vec<u8> {
    let mut stored = StoredModel::from_bytes(EMBEDDED_MODEL).unwrap();
    stored.id = id.into();
    if id == "mute" {
        stored.thresholds.distinctive = leafscore_core::forest::CERTAIN + 1;
    }
    stored.to_bytes()
}

fn at_server(handshake: &Handshake) -> Observation<'_> {
    Observation { time: Some(START), server: "203.0.113.1:443".parse().ok(), ..Observation::of(handshake) }
}

#[test]
fn a_hundred_swaps_under_load_lose_and_mix_nothing() {
    let scratch = Scratch::default();
    let models = [model("loud"), model("mute")];
    let settings = Settings {
        model: Some(scratch.write("model", &models[0])),
        sslbl: vec![scratch.write("list", sslbl(b"", "None"))],
        ..Settings::default()
    };
    let engine = Engine::new(settings).0;
    let (is_over, judged) = (AtomicBool::new(false), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let handshake = presenting(None, &[&malicious()]);
                while !is_over.load(Relaxed) {
                    let verdict = engine.judge(&at_server(&handshake)).verdict;
                    assert_eq!(verdict.level() == Level::Malicious, verdict.model.as_str() == "loud");
                    judged.fetch_add(1, Relaxed);
                }
            });
        }
        let problems: usize = (1..=100)
            .map(|swap| {
                scratch.write("model", &models[swap % 2]);
                scratch.write("list", sslbl(&swap.to_be_bytes(), "Other"));
                engine.reload().len()
            })
            .sum();
        is_over.store(true, Relaxed);
        assert_eq!(problems, 0);
    });
    assert_eq!(
        [Counter::Connections, Counter::Reloads].map(|counter| engine.counters.get(counter)),
        [judged.load(Relaxed), 100]
    );
}

#[test]
fn a_broken_file_keeps_its_old_version_and_holds_up_no_other() {
    let scratch = Scratch::default();
    let (model_path, list_path) =
        (scratch.write("model", model("first")), scratch.write("list", sslbl(b"", "None")));
    let engine = Arc::new(
        Engine::new(Settings {
            model: Some(model_path),
            sslbl: vec![list_path],
            reload_seconds: 0.01,
            ..Settings::default()
        })
        .0,
    );
    let log = Arc::new(Mutex::new(String::new()));
    let written = log.clone();
    let _keeper =
        Keeper::start(engine.clone(), move |notice| *written.lock().unwrap() += &notice.to_string()).unwrap();

    scratch.write("model", &model("second")[..1000]);
    eventually("the report", || {
        log.lock().unwrap().contains("model: the file is cut short or damaged; the earlier version stays")
    });
    scratch.write("list", sslbl(&benign(), "Example"));
    let handshake = presenting(None, &[&benign()]);
    eventually("the list", || engine.score(&at_server(&handshake)).basis == Some(Basis::List));
    assert_eq!(engine.model_id().as_str(), "first");
    scratch.write("model", model("second"));
    eventually("the model", || engine.model_id().as_str() == "second");
}

#[test]
fn a_reload_clears_only_the_remembered_verdicts_that_it_outdates() {
    let scratch = Scratch::default();
    let engine = Engine::new(Settings {
        sslbl: vec![scratch.write("list", sslbl(&benign(), "Example"))],
        ..Settings::default()
    })
    .0;
    let servers = [("listed", benign()), ("bad", malicious())];
    servers.iter().for_each(|(sni, der)| _ = engine.judge(&at_server(&presenting(Some(sni), &[der]))));
    let recalled = || {
        let hidden = |sni| Handshake { hidden: Some(Hidden::Tls13), ..presenting(Some(sni), &[]) };
        servers.each_ref().map(|(sni, _)| engine.judge(&at_server(&hidden(sni))).verdict.level())
    };
    assert_eq!(recalled(), [Level::Malicious; 2]);
    scratch.write("list", sslbl(b"", "None"));
    assert!(engine.reload().is_empty());
    assert_eq!(recalled(), [Level::Unscored, Level::Malicious]);
}
