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
use rand_chacha::ChaCha8Rng;

/// Its stream is stable across platforms and releases, which keeps training reproducible.
pub type Rng = ChaCha8Rng;

/// A generator of its own for each purpose, so that threads and added shapes disturb no other.
pub fn rng(seed: u64, purpose: &str) -> Rng {
    Rng::seed_from_u64(seed ^ leafscore_core::lexicon::hash_text(purpose.as_bytes()))
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{place}: {problem}")]
    Input { place: String, problem: String },
    #[error("{0}")]
    Data(&'static str),
    #[error(transparent)]
    Model(#[from] leafscore_core::ModelError),
}

impl Error {
    fn at(place: impl ToString, problem: impl ToString) -> Self {
        Self::Input { place: place.to_string(), problem: problem.to_string() }
    }
}
