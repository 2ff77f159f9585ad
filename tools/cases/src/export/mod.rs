//! The indicators of some servers that are safe to act on, and the formats that carry them.

mod formats;
mod indicators;

pub use formats::{blocklist, stix, suricata_dataset, zeek_intel};
pub use indicators::{Indicators, Value, distinct, indicators};
