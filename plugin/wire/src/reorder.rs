//! Puts pieces of a byte stream in order: TCP segments, and IP, DTLS and QUIC fragments.

use std::collections::BTreeMap;

/// What a held piece costs beyond its bytes.
const PIECE_OVERHEAD: usize = 64;

/// Bytes that were delivered are never replaced. Among held pieces, the one that starts first wins.
#[derive(Clone, Default)]
pub struct Reorder {
    next: u64,
    held: BTreeMap<u64, Vec<u8>>,
    memory: usize,
}

impl Reorder {
    /// For a stream whose first byte has this offset.
    pub fn starting_at(next: u64) -> Self {
        Self { next, ..Self::default() }
    }

    /// The offset of the first byte not yet delivered.
    pub fn next_offset(&self) -> u64 {
        self.next
    }

    /// Bytes held beyond a hole, with their bookkeeping. The caller bounds this.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// Delivers all that the piece makes contiguous. A piece in order is not copied.
    pub fn insert(&mut self, offset: u64, piece: &[u8], mut deliver: impl FnMut(&[u8])) {
        if offset <= self.next {
            self.advance(offset, piece, &mut deliver);
            return self.drain(&mut deliver);
        }
        if piece.is_empty() {
            return;
        }
        let held = self.held.entry(offset).or_default();
        self.memory += if held.is_empty() { PIECE_OVERHEAD } else { 0 };
        let new = piece.get(held.len()..).unwrap_or_default();
        held.extend_from_slice(new);
        self.memory += new.len();
    }

    /// Goes back to an earlier offset. What was delivered since must be inserted again.
    pub fn rewind(&mut self, offset: u64) {
        self.next = self.next.min(offset);
    }

    /// Gives up on the first hole and delivers what follows it.
    pub fn skip_hole(&mut self, mut deliver: impl FnMut(&[u8])) {
        if let Some((&offset, _)) = self.held.first_key_value() {
            self.next = offset;
            self.drain(&mut deliver);
        }
    }

    fn drain(&mut self, deliver: &mut impl FnMut(&[u8])) {
        while let Some(first) = self.held.first_entry().filter(|first| *first.key() <= self.next) {
            let (offset, piece) = first.remove_entry();
            self.memory -= piece.len() + PIECE_OVERHEAD;
            self.advance(offset, &piece, deliver);
        }
    }

    fn advance(&mut self, offset: u64, piece: &[u8], deliver: &mut impl FnMut(&[u8])) {
        let repeated = usize::try_from(self.next - offset).unwrap_or(usize::MAX);
        if let Some(new @ [_, ..]) = piece.get(repeated..) {
            self.next += new.len() as u64;
            deliver(new);
        }
    }
}
