//! One direction of a TCP connection, put in order for the handshake reader.

use leafscore_wire::{Progress, Reader, Reorder, Side, messages::MAX_MESSAGE};

/// Bytes held beyond a hole before the hole is given up.
pub const MAX_HELD: usize = 2 * MAX_MESSAGE;
/// The offset of the first byte seen, which leaves room for earlier ones.
const ORIGIN: u64 = 1 << 31;

/// The offset in a stream of a sequence number, given that of the first byte seen.
pub fn offset(first: u32, sequence: u32) -> u64 {
    ORIGIN.wrapping_add_signed((sequence.wrapping_sub(first) as i32).into())
}

pub struct Stream {
    pieces: Reorder,
    /// Without a SYN, the true start may still arrive. Until TLS is found, this keeps the offset
    /// and the bytes that would then have to be read again.
    provisional: Option<(u64, Vec<u8>)>,
    /// The offset of the FIN.
    end: Option<u64>,
    /// How far the receiver says that it has got.
    acknowledged: u64,
    /// The furthest that it had got when it sent bytes of its own.
    answered: u64,
}

impl Stream {
    pub fn new(has_syn: bool) -> Self {
        Self {
            pieces: Reorder::starting_at(ORIGIN),
            provisional: (!has_syn).then(|| (ORIGIN, Vec::new())),
            end: None,
            acknowledged: 0,
            answered: 0,
        }
    }

    pub fn add(&mut self, reader: &mut Reader, side: Side, offset: u64, payload: &[u8]) {
        match self.provisional.take_if(|(start, _)| offset < *start) {
            Some((start, read)) => {
                self.provisional = Some((offset, Vec::new()));
                self.pieces.rewind(offset);
                reader.gap(side);
                self.insert(reader, side, offset, payload);
                self.insert(reader, side, start, &read);
            }
            None => self.insert(reader, side, offset, payload),
        }
        while self.pieces.memory() > MAX_HELD && reader.progress() == Progress::NeedsMore {
            // Bytes that the receiver got were lost by the capture, not held back by the sender.
            if self.acknowledged <= self.pieces.next_offset() {
                reader.hit_limit();
            }
            self.skip_hole(reader, side);
        }
    }

    /// Reads what is held beyond holes that will never be filled.
    pub fn flush(&mut self, reader: &mut Reader, side: Side) {
        while self.pieces.memory() > 0 && reader.progress() == Progress::NeedsMore {
            self.skip_hole(reader, side);
        }
    }

    pub fn acknowledge(&mut self, offset: u64, with_bytes: bool) {
        self.acknowledged = offset;
        if with_bytes && offset < self.pieces.next_offset() + MAX_HELD as u64 {
            self.answered = self.answered.max(offset);
        }
    }

    /// Takes a FIN. One that lies behind what was read is a stray.
    pub fn end_at(&mut self, offset: u64) {
        if offset >= self.pieces.next_offset() && !self.has_ended() {
            self.end = Some(offset);
        }
    }

    /// Bytes that the receiver has answered and the capture has not shown. A FIN counts as none.
    pub fn missing(&self) -> u64 {
        let fin = self.end.is_some_and(|end| end + 1 == self.answered);
        self.answered.saturating_sub(self.pieces.next_offset() + u64::from(fin))
    }

    pub fn is_untouched(&self) -> bool {
        self.pieces.next_offset() == ORIGIN && self.pieces.memory() == 0
    }

    pub fn has_ended(&self) -> bool {
        self.end == Some(self.pieces.next_offset())
    }

    pub fn memory(&self) -> usize {
        self.pieces.memory() + self.provisional.as_ref().map_or(0, |(_, read)| read.capacity())
    }

    fn insert(&mut self, reader: &mut Reader, side: Side, offset: u64, payload: &[u8]) {
        self.pieces.insert(offset, payload, |bytes| {
            reader.feed(side, bytes);
            match &mut self.provisional {
                Some((_, read)) if reader.is_searching(side) => read.extend_from_slice(bytes),
                provisional => *provisional = None,
            }
        });
    }

    fn skip_hole(&mut self, reader: &mut Reader, side: Side) {
        self.provisional = None;
        reader.gap(side);
        self.pieces.skip_hole(|bytes| _ = reader.feed(side, bytes));
    }
}
