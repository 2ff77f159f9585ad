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
mod named;
pub mod names;
mod observation;
mod reason;
pub mod rhythm;
mod scope;
pub mod stored;
mod target;
mod text;
pub mod verdict;
mod verdict_read;
mod votes;
pub mod x509;

pub use address::HomeNet;
pub use client::ClientStack;
pub use fingerprint::{is_grease, ja3_hash};
pub use flight::{CertificateSize, Flight, FlightKey};
pub use handshake::{Chain, ClientHello, Handshake, Hidden, Route, ServerHello, Transport};
pub use leaf::Leaf;
pub use model::Model;
pub use model_file::{MAX_MODEL_BYTES, ModelError, StoredModel};
pub use observation::Observation;
pub use reason::Reason;
pub use rhythm::Rhythm;
pub use target::{Target, TargetHost};
pub use verdict::{Basis, Level, Verdict};
pub use verdict_read::FieldError;

/// Seconds in a day.
pub const DAY: i64 = 86_400;
