//! A fuzzer's bytes as a conversation: a byte of flags, a two-byte length, and that many bytes.

use leafscore_wire::Cursor;

/// Whether the originator speaks, whether a gap comes first, and what is said.
pub fn turns(bytes: &[u8]) -> impl Iterator<Item = (bool, bool, &[u8])> {
    let mut input = Cursor(bytes);
    std::iter::from_fn(move || {
        let (flags, length) = (input.u8()?, input.number(2)?);
        Some((flags & 1 == 0, flags == 0xfe || flags == 0xff, input.take_up_to(length)))
    })
}
