//! The analyst's side: collects certificates, explains, hunts and reports.
//! None of it is linked into a sensor.

mod certificate;
pub mod cluster;
pub mod collector;
pub mod compare;
pub mod embedding;
mod error;
pub mod explain;
pub mod export;
pub mod hunt;
mod inventory;
#[cfg(feature = "deep")]
mod language_model;
pub mod models;
pub mod report;
pub mod triage;

pub use certificate::{Hashes, names};
pub use error::{Error, Result};
pub use inventory::{Inventory, Specimen, Summary};

use leafscore_input::capture::Micros;

/// A time in UTC, to the second. Empty when it is unknown.
pub fn plain_time(time: Option<Micros>) -> String {
    time.and_then(|time| format_time(time, "%F %T")).unwrap_or_default()
}

fn format_time(time: Micros, pattern: &str) -> Option<String> {
    Some(jiff::Timestamp::from_microsecond(time).ok()?.strftime(pattern).to_string())
}
