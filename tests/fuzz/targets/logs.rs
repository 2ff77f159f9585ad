//! All that `leafscore score` reads: certificates, JSON in every wrapper, tables and captures.
#![no_main]

use leafscore_cases::report::Traffic;
use leafscore_engine::{Engine, Settings};
use leafscore_input::{Event, Reader, Scorer};
use std::{
    ops::ControlFlow,
    path::Path,
    sync::{Arc, LazyLock},
};

static ENGINE: LazyLock<Arc<Engine>> = LazyLock::new(|| Engine::new(Settings::default()).0.into());

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let (mut traffic, mut scorer, mut reader) =
        (Traffic::default(), Scorer::new(ENGINE.clone()), Reader::default());
    let visit = &mut |_: &Path, event: &mut Event<'_>| {
        match event {
            Event::Record(record) => {
                scorer.join(record);
                let verdict = scorer.score(record);
                assert!(verdict.score.is_some() || verdict.hidden.is_some());
                traffic.add(&scorer, record, &verdict);
            }
            Event::Tunnel(flow, target) => scorer.add_tunnel(*flow, target.take()),
            Event::BadLine(_, problem) => assert!(!problem.to_string().is_empty()),
            Event::Lacks(columns) => assert!(!columns.is_empty()),
            Event::Idle => {}
        }
        ControlFlow::Continue(())
    };
    _ = reader.read(Path::new("-"), &mut &*file, visit);
    _ = reader.finish(visit);
});
