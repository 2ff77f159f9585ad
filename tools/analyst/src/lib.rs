//! The analyst's side: collects certificates, explains, hunts and reports.
//! None of it is linked into a sensor.

pub mod cluster;
pub mod collector;
pub mod compare;
pub mod embedding;
pub mod explain;
pub mod hunt;
mod inventory;
#[cfg(feature = "deep")]
mod language_model;
pub mod models;
pub mod report;

pub use inventory::{Inventory, Specimen, names};
