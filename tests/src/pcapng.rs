//! pcapng files.

use crate::net::START;

fn block(kind: u32, body: &[u8], word: fn(u32) -> [u8; 4]) -> Vec<u8> {
    let padded = body.len().next_multiple_of(4);
    [
        &word(kind)[..],
        &word(padded as u32 + 12),
        body,
        &vec![0; padded - body.len()],
        &word(padded as u32 + 12),
    ]
    .concat()
}

/// A section with one interface that counts nanoseconds, some other blocks, and the frames.
pub fn pcapng(link_type: u16, others: &[u8], frames: &[Vec<u8>], big_endian: bool) -> Vec<u8> {
    section(link_type, others, frames, big_endian, false)
}

/// Ethernet frames in the obsolete Packet Block, with their times counted from an `if_tsoffset`.
pub fn old_pcapng(frames: &[Vec<u8>], big_endian: bool) -> Vec<u8> {
    section(1, &[], frames, big_endian, true)
}

fn section(link_type: u16, others: &[u8], frames: &[Vec<u8>], big_endian: bool, is_old: bool) -> Vec<u8> {
    let word: fn(u32) -> [u8; 4] = if big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
    let pair = |first: u16, second: u16| {
        if big_endian {
            word(u32::from(first) << 16 | u32::from(second))
        } else {
            word(u32::from(second) << 16 | u32::from(first))
        }
    };
    let section = block(0x0a0d_0d0a, &[word(0x1a2b_3c4d), pair(1, 0), [0xff; 4], [0xff; 4]].concat(), word);
    let offset = if is_old { START as u32 } else { 0 };
    let [first, second] = if big_endian { [0, offset] } else { [offset, 0] }.map(word);
    let options = [pair(9, 1), [9, 0, 0, 0], pair(14, 8), first, second, [0; 4]];
    let interface = block(1, &[&[pair(link_type, 0), word(0)], &options[..]].concat().concat(), word);
    let packets = frames.iter().zip(0..).flat_map(|(frame, number)| {
        let (time, length) =
            ((START as u64 - u64::from(offset)) * 1_000_000_000 + number * 50_000, frame.len() as u32);
        block(
            if is_old { 2 } else { 6 },
            &[&[0, (time >> 32) as u32, time as u32, length, length].map(word).concat(), &frame[..]].concat(),
            word,
        )
    });
    [section, interface, others.into(), packets.collect()].concat()
}

/// A block that embeds a key log.
pub fn secrets(key_log: &[u8]) -> Vec<u8> {
    block(10, &[&b"KSLT"[..], &(key_log.len() as u32).to_le_bytes(), key_log].concat(), u32::to_le_bytes)
}
