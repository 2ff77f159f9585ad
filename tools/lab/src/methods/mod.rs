//! The papers' methods of analysis: hunting, clusters, neighbours, LIME, and their other models.

pub mod cluster;
pub mod compare;
pub mod embedding;
pub mod explain;
pub mod hunt;
mod inventory;
#[cfg(feature = "deep")]
mod language_model;
pub mod models;

pub use inventory::{Inventory, Specimen, Summary};
