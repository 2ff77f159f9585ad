//! What a capture holds.

use super::layer::Link;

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
