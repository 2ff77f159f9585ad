//! Labelled certificates and shapes to a model, and the measurement of that model.

pub mod adapt;
mod context;
pub mod corpus;
pub mod edits;
pub mod evaluate;
mod feature_sets;
mod fit;
mod lexicon;
pub mod logged;
pub mod methods;
pub mod names;
pub mod shapes;
mod targets;
mod thresholds;
pub mod trees;

pub use feature_sets::FeatureSets;
pub use fit::Trainer;
pub use targets::Target;

use rand::SeedableRng;
use std::fmt::Display;

/// Its stream is stable across platforms and releases, which keeps training reproducible.
pub type Rng = rand_chacha::ChaCha8Rng;

/// A generator of its own for each purpose, so that threads and added shapes disturb no other.
pub fn rng(seed: u64, purpose: &str) -> Rng {
    Rng::seed_from_u64(seed ^ leafscore_core::lexicon::hash_text(purpose.as_bytes()))
}

fn at(place: impl Display, problem: impl Display) -> anyhow::Error {
    anyhow::anyhow!("{place}: {problem}")
}
