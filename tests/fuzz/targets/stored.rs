//! Models and saved state, below their checksums and without their large tables.
#![no_main]

use leafscore_core::{Handshake, Model, StoredModel, x509::Certificate};
use leafscore_engine::{EMBEDDED_MODEL, anomaly::Space};
use std::sync::LazyLock;

static TABLES: LazyLock<leafscore_core::lexicon::Tables> =
    LazyLock::new(|| StoredModel::from_bytes(EMBEDDED_MODEL).unwrap().lexicon);
/// The end of a detector's state: its slots, all empty.
static SLOTS: LazyLock<Vec<u8>> = LazyLock::new(|| postcard::to_stdvec(&vec![0u32; 1 << 17]).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = Model::from_bytes(bytes);
    match bytes {
        [0, body @ ..] => _ = judge_with(body),
        [1, body @ ..] => _ = rate_with(body),
        _ => {}
    }
});

fn judge_with(body: &[u8]) -> Option<()> {
    let mut stored: StoredModel = postcard::from_bytes(body).ok()?;
    stored.lexicon = leafscore_core::lexicon::Tables { phrases: stored.lexicon.phrases, ..TABLES.clone() };
    let model = stored.load().ok()?;
    let leaf = model.examine(&[], &Certificate::default());
    assert!(model.judge(&leaf, &Handshake::default(), None).score <= Some(100));
    Some(())
}

fn rate_with(body: &[u8]) -> Option<()> {
    let saved = postcard::from_bytes(&[body, &SLOTS].concat()).ok()?;
    let detector = Space::of_certificates().detector();
    detector.restore(saved)?;
    let leaves = detector.locate(&Default::default());
    for identity in 0..260 {
        assert!(detector.observe(&leaves, identity).and_then(|rating| rating.percentile) <= Some(100));
    }
    detector.isolation(&leaves);
    Some(())
}
