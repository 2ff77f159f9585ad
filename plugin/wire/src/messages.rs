//! Cuts a stream of handshake bytes into messages.

use crate::Cursor;
use std::borrow::Cow;

pub(crate) const HELLO_REQUEST: u8 = 0;
pub(crate) const CLIENT_HELLO: u8 = 1;
pub(crate) const SERVER_HELLO: u8 = 2;
pub(crate) const HELLO_VERIFY_REQUEST: u8 = 3;
pub(crate) const NEW_SESSION_TICKET: u8 = 4;
/// The type of a Certificate message.
pub const CERTIFICATE: u8 = 11;
pub(crate) const SERVER_KEY_EXCHANGE: u8 = 12;
pub(crate) const SERVER_HELLO_DONE: u8 = 14;
/// The type of a Finished message.
pub const FINISHED: u8 = 20;
/// The type of a CompressedCertificate message (RFC 8879).
pub const COMPRESSED_CERTIFICATE: u8 = 25;

/// The most that is kept of a message. Post-quantum chains take 30 KiB, and ten thousand SANs 350.
pub const MAX_MESSAGE: usize = 1024 * 1024;
/// A claimed length alone must not buy more memory than this.
const MAX_RESERVED: usize = 8 * 1024;

/// One handshake message.
pub struct Message<'a> {
    /// Its type's number.
    pub kind: u8,
    /// Empty for the kinds that leafscore does not read.
    pub body: Cow<'a, [u8]>,
    /// The length that the header claims. The body is shorter when the message was cut.
    pub length: usize,
}

/// Holds a message until it is whole.
#[derive(Clone, Default)]
pub struct Deframer {
    header: [u8; 4],
    header_filled: usize,
    /// Body bytes of the current message that have passed.
    passed: usize,
    body: Vec<u8>,
}

impl Deframer {
    /// Consumes input up to the end of the next message, and gives that message.
    pub fn next<'a>(&mut self, input: &mut Cursor<'a>) -> Option<Message<'a>> {
        while self.header_filled < self.header.len() {
            self.header[self.header_filled] = input.u8()?;
            self.header_filled += 1;
        }
        let (kind, length) = self.kind_and_length();
        let is_read = matches!(kind, CLIENT_HELLO | SERVER_HELLO | CERTIFICATE | COMPRESSED_CERTIFICATE);
        let piece = input.take_up_to(length - self.passed);
        let kept =
            if is_read { &piece[..piece.len().min(MAX_MESSAGE.saturating_sub(self.passed))] } else { &[] };
        let was_cut = is_read && self.passed >= MAX_MESSAGE;
        self.passed += piece.len();

        let mut body = None;
        if piece.len() == length {
            body = Some(Cow::Borrowed(kept));
        } else if !kept.is_empty() {
            // Few sizes let the allocator hand out the block that was just freed, which is still cached.
            let room = length.min(MAX_RESERVED).next_power_of_two();
            self.body.reserve(room.saturating_sub(self.body.len()));
            self.body.extend_from_slice(kept);
        }
        let ends = self.passed == length;
        let reaches_limit = is_read && self.passed >= MAX_MESSAGE;
        if ends {
            (self.header_filled, self.passed) = (0, 0);
        }
        if was_cut || !(ends || reaches_limit) {
            return None;
        }
        let body = body.unwrap_or_else(|| std::mem::take(&mut self.body).into());
        Some(Message { kind, body, length })
    }

    /// What has arrived of a message that will never end.
    pub fn abandon(&mut self) -> Option<Message<'static>> {
        let (kind, length) = self.kind_and_length();
        let body = std::mem::take(self).body;
        (!body.is_empty()).then(|| Message { kind, body: body.into(), length })
    }

    /// Bytes held on the heap.
    pub fn memory(&self) -> usize {
        self.body.capacity()
    }

    fn kind_and_length(&self) -> (u8, usize) {
        (self.header[0], u32::from_be_bytes(self.header) as usize & 0xff_ffff)
    }
}
