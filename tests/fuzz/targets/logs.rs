//! All that `leafscore score` reads: PEM, DER, EVE, Zeek's logs and CSV.
#![no_main]

use leafscore_analyst::report::Traffic;
use leafscore_engine::{Engine, Settings};
use leafscore_records::{self as records, Event, Scorer};
use std::{cell::RefCell, ops::ControlFlow};

thread_local!(static SCORER: RefCell<Scorer> = Scorer::new(Engine::new(Settings::default()).0.into()).into());

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut traffic = Traffic::default();
    _ = records::read(&mut &*file, &|_| Ok(std::ops::ControlFlow::Continue(())), &mut |event| {
        if let Event::Record(mut record) = event {
            SCORER.with_borrow_mut(|scorer| {
                scorer.join(&mut record);
                let verdict = scorer.score(&record);
                assert_ne!(verdict.score.is_some(), verdict.hidden.is_some());
                traffic.add(scorer, &record, &verdict);
            });
        }
        ControlFlow::Continue(())
    });
});
