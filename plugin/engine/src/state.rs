//! The state file: what the anomaly models have learned, and the servers that are remembered.

use crate::{anomaly::Learned, memory::Sighting};
use leafscore_core::stored::{Format, FormatError};
use serde::{Deserialize, Serialize};

/// It holds positions in the anomaly trees. Any change to their features, ranges, seed or layout
/// needs a new version, and the old one's trees kept until its state ages out.
const FORMAT: Format = Format { name: "state", version: 2 };

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub anomaly: Option<Learned>,
    pub sightings: Vec<Sighting>,
}

impl State {
    pub fn from_bytes(file: &[u8]) -> Result<Self, FormatError> {
        let body = FORMAT.open(file)?;
        match body.version {
            1 => Ok(Self { anomaly: Some(body.decode()?), sightings: Vec::new() }),
            _ => body.decode(),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.encode(self)
    }
}
