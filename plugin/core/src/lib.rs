//! Certificate and hello to features to verdict. No I/O and no state.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod address;
mod client;
pub mod evidence;
pub mod features;
mod fingerprint;
mod flight;
pub mod forest;
mod handshake;
pub mod host;
pub mod json;
mod leaf;
pub mod lexicon;
pub mod logged;
pub mod model;
mod model_file;
pub mod names;
mod observation;
mod reason;
pub mod rhythm;
pub mod stored;
pub mod verdict;
mod verdict_read;
pub mod x509;

pub use address::HomeNet;
pub use client::ClientStack;
pub use fingerprint::{is_grease, ja3_hash};
pub use flight::{CertificateSize, Flight, FlightKey};
pub use handshake::{Chain, ClientHello, Handshake, Route, ServerHello, Transport};
pub use leaf::Leaf;
pub use model::Model;
pub use model_file::{MAX_MODEL_BYTES, ModelError};
pub use observation::{Observation, Target, TargetHost};
pub use reason::Reason;
pub use rhythm::Rhythm;
pub use verdict::{Basis, Hidden, Level, Verdict};
pub use verdict_read::FieldError;

/// Seconds in a day.
pub const DAY: i64 = 86_400;
