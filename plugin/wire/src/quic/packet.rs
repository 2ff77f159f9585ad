//! QUIC's long-header packets and the CRYPTO frames in them (RFC 9000 and RFC 9369).

use crate::Cursor;

pub const VERSION_2: u32 = 0x6b33_43cf;
const MAX_CONNECTION_ID: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Initial,
    EarlyData,
    Handshake,
}

/// A long-header packet, still protected.
pub struct Packet<'a> {
    pub(super) kind: Kind,
    /// QUIC's version.
    pub version: u32,
    pub(super) destination: &'a [u8],
    /// Header and payload.
    pub bytes: &'a [u8],
    /// Where the protected packet number begins.
    pub number_offset: usize,
}

/// The long-header packets that are coalesced in a datagram. A Retry has nothing to read.
pub fn packets(datagram: &[u8]) -> impl Iterator<Item = Packet<'_>> {
    let mut input = Cursor(datagram);
    std::iter::from_fn(move || {
        let start = input.0;
        let (kind, version) = kind_and_version(&mut input)?;
        let destination = input.prefixed(1).filter(|id| id.len() <= MAX_CONNECTION_ID)?;
        input.prefixed(1).filter(|id| id.len() <= MAX_CONNECTION_ID)?;
        if kind == Kind::Initial {
            input.varint_prefixed()?;
        }
        let protected = input.varint_prefixed()?;
        let bytes = &start[..start.len() - input.0.len()];
        Some(Packet { kind, version, destination, bytes, number_offset: bytes.len() - protected.len() })
    })
}

/// Whether the bytes begin as a Handshake packet does.
pub fn is_handshake(bytes: &[u8], is_known: fn(u32) -> bool) -> bool {
    kind_and_version(&mut Cursor(bytes))
        .is_some_and(|(kind, version)| kind == Kind::Handshake && is_known(version))
}

fn kind_and_version(input: &mut Cursor<'_>) -> Option<(Kind, u32)> {
    let flags = input.u8().filter(|flags| flags & 0x80 != 0)?;
    let version = input.number(4).filter(|&version| version != 0)? as u32;
    let kind_bits = (flags >> 4).wrapping_sub(u8::from(version == VERSION_2)) & 3;
    Some((*[Kind::Initial, Kind::EarlyData, Kind::Handshake].get(usize::from(kind_bits))?, version))
}

/// The offset and data of each CRYPTO frame in a decrypted Initial or Handshake packet.
pub fn crypto_frames(payload: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let mut input = Cursor(payload);
    std::iter::from_fn(move || {
        loop {
            match input.u8()? {
                // Padding is most of an Initial packet.
                0x00 => {
                    _ = input.take(
                        16 * input.0.as_chunks().0.iter().take_while(|&&bytes| bytes == [0; 16]).count(),
                    )
                }
                0x01 => {}
                acknowledgement @ (0x02 | 0x03) => {
                    let [_, _, ranges] = [input.varint()?, input.varint()?, input.varint()?];
                    let congestion_counts = if acknowledgement == 0x03 { 3 } else { 0 };
                    for _ in 0..1 + 2 * ranges + congestion_counts {
                        input.varint()?;
                    }
                }
                0x06 => return Some((input.varint()?, input.varint_prefixed()?)),
                _ => return None,
            }
        }
    })
}
