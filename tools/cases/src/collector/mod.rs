//! Writes the collector's [database](leafscore_input::database).

mod certificates;
mod entry;
mod store;
mod write;

pub use entry::Entry;
pub use write::{Collector, Tally};
