//! Capture files and interfaces to packets to flows to handshakes.

mod compression;
mod decode;
mod decrypt;
mod file;
mod flows;
mod key_log;
#[cfg(feature = "live")]
pub mod live;
pub mod pipeline;
mod segment;
mod tally;

pub use compression::decompress;
pub use decode::{Link, UnsupportedLink};
pub use file::{CaptureError, CaptureFile, is_capture};
pub use flows::{Connection, Tracker};
pub use key_log::KeyLogError;
pub use tally::Tally;

/// Microseconds since 1970.
pub type Micros = i64;
/// In [`Micros`].
pub const SECOND: Micros = 1_000_000;

/// A packet as it was captured.
pub struct Packet<'a> {
    /// When it was seen.
    pub time: Micros,
    /// What its first header is.
    pub link: Link,
    /// From that header on.
    pub bytes: &'a [u8],
    /// It was longer than the snap length.
    pub is_cut: bool,
}

/// What a capture file holds.
pub enum Item<'a> {
    /// One packet.
    Packet(Packet<'a>),
    /// A TLS key log embedded in pcapng.
    Secrets(&'a [u8]),
}
