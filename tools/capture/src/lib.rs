//! Capture files to packets to flows to handshakes.

mod decode;
mod file;
mod flows;
mod fragments;
mod link;
pub mod pipeline;
mod tcp;

pub use file::{CaptureError, read_capture};
pub use flows::{Connection, Tracker};
pub use link::Link;

/// Microseconds since 1970.
pub type Micros = i64;
pub const SECOND: Micros = 1_000_000;

pub struct Packet<'a> {
    pub time: Micros,
    pub link: Link,
    pub bytes: &'a [u8],
}

/// What a capture file holds.
pub enum Item<'a> {
    Packet(Packet<'a>),
    /// A TLS key log embedded in pcapng.
    Secrets(&'a [u8]),
}
