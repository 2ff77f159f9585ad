//! The sizes of a handshake's records, from Suricata's frames.
//!
//! A frame has no content type, so what a record is follows from its place. In TLS 1.3 a server sends
//! one hello for each of the client's, perhaps a ChangeCipherSpec of one byte, and the rest encrypted.

use crate::{
    api::{Flow, Severity, log},
    handles::Sender,
    parser::{UNEXPECTED_FRAMES, parser},
};
use arrayvec::ArrayVec;
use leafscore_core::{CertificateSize, Flight};
use leafscore_engine::start::has_test_fault;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const HEADER: u64 = 5;
const CHANGE_CIPHER_SPEC: u16 = 1;
/// A client that gives up sends this, perhaps before the whole flight has come.
const PLAIN_ALERT: u16 = 2;
/// No flight with a small certificate has nearly so many.
const MAX_ENCRYPTED: usize = 32;

static FRAMES_ARE_UNEXPECTED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Records {
    /// By sender.
    cursors: [Cursor; 2],
    /// The server has answered the client's latest hello.
    has_server_hello: bool,
    /// Payload lengths of the server's records after its hello.
    after_hello: ArrayVec<u16, MAX_ENCRYPTED>,
    /// The server sent a record of one byte. Before TLS 1.3, that may also be a piece of its certificate.
    pub may_have_changed_cipher: bool,
    /// The server asked for a second hello.
    pub was_retried: bool,
    /// The client has spoken since the server's records began.
    is_answered: bool,
    /// Some record was missed, so the rest prove nothing.
    is_broken: bool,
}

#[derive(Default)]
struct Cursor {
    last_id: i64,
    /// Where the last record ends in the stream.
    end: Option<u64>,
}

impl Records {
    /// Takes in the records that are new. The client's come first, since Suricata reads a side's
    /// bytes no later than the packet that answers them.
    pub fn catch_up(&mut self, flow: Flow<'_>) {
        while let Some(length) = self.next(flow, Sender::Client) {
            if length > PLAIN_ALERT {
                self.is_answered = !self.after_hello.is_empty();
                // Unless this is the answer, it is a hello: the first, or one that the server asked for.
                self.was_retried |= self.has_server_hello && !self.is_answered;
                self.has_server_hello = false;
            }
        }
        while let Some(length) = self.next(flow, Sender::Server) {
            match length {
                CHANGE_CIPHER_SPEC => self.may_have_changed_cipher = true,
                _ if !self.has_server_hello => self.has_server_hello = true,
                _ => self.is_broken |= self.after_hello.try_push(length).is_err(),
            }
        }
    }

    /// Whether more packets may still give a flight. Asked once the server's hello is known.
    pub fn may_give_flight(&self) -> bool {
        !self.is_answered && !self.is_broken && self.cursors[Sender::Server as usize].end.is_some()
    }

    /// The flight, once the client has answered. With `cannot_wait`, also one that shows its own end.
    pub fn flight(&self, cipher: u16, cannot_wait: bool) -> Option<Flight> {
        let flight = leafscore_wire::flight::read(cipher, &self.after_hello).filter(|_| !self.is_broken)?;
        let shows_end = matches!(flight.size, Some(CertificateSize::Exact(_)));
        (self.is_answered || cannot_wait && shows_end).then_some(flight)
    }

    /// The payload length of a sender's next record.
    fn next(&mut self, flow: Flow<'_>, sender: Sender) -> Option<u16> {
        let is_wanted = !self.is_answered && !self.is_broken && !FRAMES_ARE_UNEXPECTED.load(Relaxed);
        let kind = parser().record_frame.filter(|_| is_wanted)?;
        let cursor = &mut self.cursors[sender as usize];
        loop {
            let frame = flow.frame(sender, cursor.last_id + 1)?;
            cursor.last_id += 1;
            if frame.id != cursor.last_id || has_test_fault("frames") {
                if !FRAMES_ARE_UNEXPECTED.swap(true, Relaxed) {
                    log(Severity::Error, UNEXPECTED_FRAMES);
                }
                self.is_broken = true;
                return None;
            }
            // Other rules and logs may turn other kinds on.
            if frame.kind == kind {
                // When a header is split between packets, its frame begins at the second part.
                let (start, end) =
                    (cursor.end.unwrap_or(frame.offset), frame.offset.saturating_add_signed(frame.length));
                cursor.end = Some(end);
                let follows = frame.offset.checked_sub(start).is_some_and(|skipped| skipped < HEADER);
                let length =
                    u16::try_from(end.saturating_sub(start).saturating_sub(HEADER)).ok().filter(|_| follows);
                self.is_broken = length.is_none();
                return length;
            }
        }
    }
}
