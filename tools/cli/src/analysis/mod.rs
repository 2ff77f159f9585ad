//! The analyst's commands, and the reading that they share.

pub mod adapt;
pub mod cases;
mod reading;
pub mod score;

use crate::engine_options::EngineOptions;
use anyhow::Result;
use leafscore_cases::Inventory;
pub use reading::{Reading, Take};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Source {
    /// Certificates, Zeek or EVE logs, certificate CSV, captures or a collector's database; compressed
    /// or not, or folders of them. "-", or none, reads standard input
    files: Vec<PathBuf>,

    #[command(flatten)]
    engine: EngineOptions,
}

impl Source {
    fn inventory(&self) -> Result<(Reading, Inventory)> {
        let mut reading = Reading::new(&self.engine)?;
        reading.inventory(&self.files).map(|inventory| (reading, inventory))
    }
}
