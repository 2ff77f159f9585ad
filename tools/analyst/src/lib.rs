//! The analyst's side: reads logs and certificates, collects them, explains, hunts and reports.
//! None of it is linked into a sensor.

pub mod cluster;
pub mod collector;
pub mod compare;
pub mod embedding;
pub mod explain;
pub mod follow;
pub mod hunt;
mod inventory;
pub mod labels;
#[cfg(feature = "deep")]
mod language_model;
pub mod models;
pub mod records;
pub mod report;
mod scorer;

pub use inventory::{Inventory, Specimen, names};
pub use scorer::{FIELDS_MODEL, Scorer};
