//! All that `leafscore score` reads: certificates, JSON in every wrapper, tables and captures.
#![no_main]

use leafscore_cases::triage::Triage;
use leafscore_engine::{Engine, Settings};
use leafscore_input::{Console, Reading, Seen};
use std::sync::{Arc, LazyLock};

static ENGINE: LazyLock<Arc<Engine>> = LazyLock::new(|| Engine::new(Settings::default()).0.into());

struct Checked;

impl Console for Checked {
    fn say(&self, message: &str) {
        assert!(!message.ends_with(": ") && !message.contains("has , "), "{message}");
    }
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let (mut triage, mut reading) = (Triage::new(true), Reading::new(ENGINE.clone(), Arc::new(Checked)));
    reading.tracker().start_metering();
    _ = reading.stream("-".as_ref(), file, &mut |scorer, seen| {
        match seen {
            Seen::Record(record, judgement) => {
                assert!(judgement.verdict.score.is_some() || judgement.verdict.hidden.is_some());
                triage.add(scorer, record, judgement);
            }
            Seen::Ended(flow, volume) => triage.end(flow, volume),
            _ => {}
        }
        Ok(())
    });
    triage.finish(ENGINE.home_net());
});
