//! The model's format, and inference.

use crate::{presenting, score};
use leafscore_core::{
    MAX_MODEL_BYTES, Model, ModelError, Observation, StoredModel,
    forest::{Forest, StoredNode},
    stored::FormatError,
    x509::Certificate,
};
use leafscore_engine::{Counter, EMBEDDED_MODEL, Engine, Settings};
use leafscore_tests::{certificates, net::START};

fn refusal(edit: impl FnOnce(&mut StoredModel)) -> ModelError {
    let mut stored = StoredModel::from_bytes(EMBEDDED_MODEL).unwrap();
    edit(&mut stored);
    Model::from_bytes(&stored.to_bytes()).err().unwrap()
}

#[test]
fn the_embedded_model_fits_and_is_calibrated() {
    assert!(EMBEDDED_MODEL.len() <= MAX_MODEL_BYTES);
    assert!(Model::from_bytes(EMBEDDED_MODEL).unwrap().id.starts_with("rf-"));
}

#[test]
fn a_file_that_does_not_fit_is_refused_with_the_reason() {
    let error = |bytes: &[u8]| Model::from_bytes(bytes).err().unwrap();
    let mut newer = EMBEDDED_MODEL.to_vec();
    newer[b"leafscore model\n".len()] = 4;
    assert_eq!(error(&newer), FormatError::Version { found: 4, known: 3 }.into());
    assert_eq!(error(b"<html>404</html>"), FormatError::OtherFile("model").into());
    assert_eq!(error(&EMBEDDED_MODEL[..EMBEDDED_MODEL.len() / 2]), FormatError::Damaged.into());
    assert_eq!(refusal(|model| model.id = "x".repeat(MAX_MODEL_BYTES)), ModelError::TooLarge);
    assert_eq!(refusal(|model| model.features[0] = "aura".into()), ModelError::UnknownFeature("aura".into()));
    let edits: [fn(&mut StoredModel); 6] = [
        |model| model.features.truncate(3),
        |model| _ = model.forests.suspect.pop(),
        |model| model.forests.family.clear(),
        |model| model.thresholds.phishing = 0,
        |model| model.lexicon.word_filter.clear(),
        |model| model.id = "a\nb".into(),
    ];
    for edit in edits {
        assert!(matches!(refusal(edit), ModelError::Invalid(_)));
    }
}

#[test]
fn features_are_matched_by_name_not_by_place() {
    let mut stored = StoredModel::from_bytes(EMBEDDED_MODEL).unwrap();
    stored.features.insert(0, "tld_vip".into());
    let shifted = |node: &StoredNode| match *node {
        StoredNode::Split { feature, threshold, value } => {
            StoredNode::Split { feature: feature + 1, threshold, value }
        }
        leaf => leaf,
    };
    stored.forests = stored.forests.map(|nodes| nodes.iter().map(shifted).collect());
    let (model, der) = (stored.load().unwrap(), certificates::malicious());
    let leaf = model.examine(&der, &Certificate::parse(&der).unwrap());
    assert_eq!(model.judge(&leaf, &presenting(None, &[&der]), Some(START)), score(&der));
}

#[test]
fn a_forest_votes_and_traces_by_hand() {
    let (leaf, split) = (
        |value| StoredNode::Leaf { value },
        |feature, threshold| StoredNode::Split { feature, threshold, value: 100 },
    );
    let forest = Forest::new(&[split(3, 10), leaf(0), split(4, -1), leaf(51), leaf(255), leaf(255)]).unwrap();
    let row = |third, fourth| std::array::from_fn(|at| if at == 3 { third } else { fourth });
    assert_eq!([row(10, 0), row(11, -1), row(11, 0)].map(|row| forest.vote(&row)), [5000, 6000, 10_000]);
    let mut steps = Vec::new();
    forest.trace(&row(11, -1), |step| steps.push((step.feature, step.high, step.change)));
    steps.retain(|step| *step != (0, false, 0));
    assert_eq!(steps, [(3, true, 0), (4, false, -49)]);
    assert!(Forest::new(&[vec![split(0, 0); 100], vec![leaf(0); 101]].concat()).is_none(), "too deep");
}

#[test]
fn the_cache_is_bounded_and_never_changes_a_result() {
    let engines =
        [0, 16, 32_768].map(|cache_size| Engine::new(Settings { cache_size, ..Settings::default() }).0);
    let shapes = ["trickbot", "openssl-typed", "dridex", "sliver"];
    let leaves: Vec<_> = (0..400).map(|seed| certificates::of_shape(shapes[seed % 4], seed as u64)).collect();
    for (sni, years) in [(None, 0), (Some("other.example.com"), 0), (None, 9)] {
        for der in &leaves {
            let handshake = presenting(sni, &[der]);
            let seen = Observation {
                time: Some(START + years * 31_000_000),
                server: Some(([10 + years as u8, 0, 0, 1], 443).into()),
                ..Observation::of(&handshake)
            };
            let [uncached, small, large] = engines.each_ref().map(|engine| engine.score(&seen));
            assert_eq!((&uncached, &uncached), (&small, &large));
        }
    }
    assert_eq!([0, 2].map(|at| engines[at].counters.get(Counter::CacheHits)), [0, 800]);
    assert!(engines[1].counters.get(Counter::CacheEvictions) > 300);
}
