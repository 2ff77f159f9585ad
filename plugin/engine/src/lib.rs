//! All that has state, once for every front end: the model, lists, cache, remembered verdicts,
//! anomaly models and counters.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod anomaly;
mod cache;
mod counters;
mod engine;
pub mod files;
mod history;
mod judge;
mod keeper;
mod keys;
pub mod lists;
mod memory;
mod settings;
mod signature;
mod snapshot;
pub mod start;
mod state;
mod trust;

pub use cache::Entry;
pub use counters::{Counter, Counters};
pub use engine::Engine;
pub use files::Problem;
pub use judge::{Assessment, Judgement};
pub use keeper::{Keeper, Notice};
pub use leafscore_core::HomeNet;
pub use settings::{SETTINGS, Settings};

/// The model that is used unless the settings name another.
pub const EMBEDDED_MODEL: &[u8] = include_bytes!("../leafscore.model");
/// The one that was trained on only the fields that logs hold.
pub const FIELDS_MODEL: &[u8] = include_bytes!("../fields.model");
