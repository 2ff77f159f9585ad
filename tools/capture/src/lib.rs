//! Capture files and interfaces to packets to flows to handshakes.

mod decode;
mod decrypt;
mod file;
mod flows;
mod fragments;
mod key_log;
mod link;
#[cfg(feature = "live")]
pub mod live;
pub mod pipeline;
mod tcp;

pub use file::{CaptureError, CaptureFile};
pub use flows::{Connection, Tracker};
pub use key_log::KeyLogError;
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
