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
mod packet;
mod segment;
mod tally;

pub use compression::decompress;
pub use file::{CaptureError, CaptureFile, is_capture};
pub use flows::{Connection, Tracker, Volume};
pub use key_log::KeyLogError;
pub use layer::{Link, UnsupportedLink};
pub use packet::{Item, Micros, Packet, SECOND};
pub use tally::Tally;
