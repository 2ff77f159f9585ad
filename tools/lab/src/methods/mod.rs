//! The papers' methods of analysis: hunting, clusters, neighbours, LIME, and their other models.

mod blocks;
pub mod cluster;
pub mod compare;
pub mod embedding;
mod error;
pub mod explain;
pub mod hunt;
mod inventory;
#[cfg(feature = "deep")]
mod language_model;
pub mod models;

pub use blocks::blocks;
pub use error::{Error, Result};
pub use inventory::{Inventory, Specimen, Summary};
