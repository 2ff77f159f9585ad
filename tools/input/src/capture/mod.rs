//! Capture files and interfaces to packets to flows to handshakes.

mod compression;
mod decode;
mod decrypt;
mod file;
mod flows;
mod key_log;
mod layer;
#[cfg(feature = "live")]
pub mod live;
mod segment;
mod tally;

pub use compression::decompress;
pub use file::{CaptureFile, is_capture};
pub use flows::{Connection, Tracker, Volume};
pub use layer::{Item, Link, Micros, Packet, SECOND, UnsupportedLink};
pub use tally::Tally;
