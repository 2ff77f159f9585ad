//! Finds where TLS begins in a stream: at its start, or after STARTTLS or a proxy's preamble.
//!
//! The preamble need not be understood. A hello may begin soon after a side takes its turn to speak, or at the
//! end of a line or XML tag. That covers every upgrade protocol, and passes over a hello that is
//! merely part of a file being transferred.

use crate::{Cursor, messages};

/// Room for a SOCKS request with the longest host name.
const BINARY_PREAMBLE: usize = 300;
const HANDSHAKE_RECORD: u8 = 22;

/// A record's header and the first byte after it.
pub type Start = [u8; 6];

#[derive(Clone, Default)]
pub struct Search {
    candidate: Start,
    matched: usize,
    since_turn: usize,
    previous: u8,
}

impl Search {
    pub fn take_turn(&mut self) {
        self.since_turn = 0;
    }

    /// For bytes that do not follow on from the last.
    pub fn restart(&mut self) {
        (self.since_turn, self.matched) = (0, 0);
    }

    pub fn is_at_turn(&self) -> bool {
        self.since_turn == 0
    }

    /// Consumes input up to the end of the next start. A start of a Certificate counts only if
    /// `is_server`: it then tells that the ServerHello was lost.
    pub fn find(&mut self, input: &mut Cursor<'_>, is_server: bool) -> Option<Start> {
        loop {
            if self.matched == 0 && self.since_turn > 0 {
                let skipped =
                    input.take_up_to(memchr::memchr(HANDSHAKE_RECORD, input.0).unwrap_or(usize::MAX));
                self.since_turn += skipped.len();
                self.previous = *skipped.last().unwrap_or(&self.previous);
            }
            let byte = input.u8()?;
            if !self.continues(byte, is_server) {
                self.matched = 0;
            }
            if self.matched > 0 || self.continues(byte, is_server) {
                self.candidate[self.matched] = byte;
                self.matched += 1;
            }
            self.since_turn += 1;
            self.previous = byte;
            if self.matched == self.candidate.len() {
                self.matched = 0;
                return Some(self.candidate);
            }
        }
    }

    fn continues(&self, byte: u8, is_server: bool) -> bool {
        match (&self.candidate[..self.matched], byte) {
            ([], HANDSHAKE_RECORD) => {
                self.since_turn <= BINARY_PREAMBLE || matches!(self.previous, b'\n' | b'>')
            }
            ([HANDSHAKE_RECORD], major) => matches!(major, 3 | 1),
            ([HANDSHAKE_RECORD, _], minor) => minor <= 4,
            ([HANDSHAKE_RECORD, _, _], high) => high <= 0x48,
            ([HANDSHAKE_RECORD, _, _, high], low) => [*high, low] != [0, 0],
            ([HANDSHAKE_RECORD, ..], kind) => {
                matches!(kind, messages::HELLO_REQUEST | messages::CLIENT_HELLO | messages::SERVER_HELLO)
                    || is_server && kind == messages::CERTIFICATE
            }
            // SSL 2.0's format: length, type, version, and the length of the cipher list.
            ([], high) => self.since_turn == 0 && high & 0xfc == 0x80,
            ([high], low) => *high > 0x80 || low > 16,
            ([_, _], kind) => kind == messages::CLIENT_HELLO,
            ([_, _, _], major) => matches!(major, 0 | 3),
            (_, small) => small <= 3,
        }
    }
}
