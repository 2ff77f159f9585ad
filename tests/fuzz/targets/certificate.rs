//! X.509, every feature, and the verdict.
#![no_main]

use leafscore_core::{Chain, Handshake, Leaf, Model, features::Selection, x509::Certificate};
use std::sync::LazyLock;

static MODEL: LazyLock<(Model, Selection)> =
    LazyLock::new(|| (Model::from_bytes(leafscore_engine::EMBEDDED_MODEL).unwrap(), Selection::everything()));

libfuzzer_sys::fuzz_target!(|der: &[u8]| {
    let (Some(certificate), (model, everything)) = (Certificate::parse(der), &*MODEL) else { return };
    let handshake = Handshake { chain: Chain::from_iter([der, der]), ..Handshake::default() };
    let leaf = Leaf::new(der, &certificate, &model.lexicon, everything);
    leaf.covers(certificate.subject.to_string().as_bytes());
    leaf.row_in(&handshake, Some(0), everything);
    assert!(model.judge(&leaf, &handshake, Some(0)).score.is_some_and(|score| score <= 100));
});
