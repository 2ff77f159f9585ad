//! What a capture holds.

use super::layer::Link;

/// Microseconds since 1970.
pub type Micros = i64;
pub const SECOND: Micros = 1_000_000;

pub struct Packet<'a> {
    pub time: Micros,
    pub link: Link,
    pub bytes: &'a [u8],
    /// It was longer than the snap length.
    pub is_cut: bool,
}

pub enum Item<'a> {
    Packet(Packet<'a>),
    /// A TLS key log embedded in pcapng.
    Secrets(&'a [u8]),
}
