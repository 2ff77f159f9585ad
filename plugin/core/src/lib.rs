//! Certificate and hello to features to verdict. No I/O and no state.
#![forbid(unsafe_code)]

pub mod features;
mod fingerprint;
pub mod forest;
mod handshake;
pub mod host;
mod leaf;
pub mod lexicon;
pub mod model;
mod model_file;
mod reason;
pub mod stored;
pub mod verdict;
pub mod x509;

pub use fingerprint::{is_grease, ja3_hash};
pub use handshake::{Chain, ClientHello, Handshake, ServerHello, Transport};
pub use leaf::Leaf;
pub use model::Model;
pub use model_file::{MAX_MODEL_BYTES, ModelError};
pub use reason::Reason;
pub use verdict::{Basis, Hidden, Level, Verdict};

/// Seconds in a day.
pub const DAY: i64 = 86_400;
