//! DTLS 1.0 to 1.3: handshake fragments in any order.

use crate::{
    Cursor, Reorder, Side,
    conversation::Conversation,
    messages::{self, MAX_MESSAGE, Message},
};
use leafscore_core::{Hidden, lexicon::hash_text};

const CHANGE_CIPHER_SPEC: u8 = 20;
const HANDSHAKE: u8 = 22;
/// Datagrams with DTLS records in which the handshake must end.
const MAX_DATAGRAMS: usize = 1024;
/// Datagrams of any kind for which a missing hello or fragment is awaited.
const MAX_WAIT: usize = 64;
/// The header that CAPWAP, or a TURN channel, puts before each datagram.
const SHIM: usize = 4;
/// A hello's version and random.
const HELLO_START: usize = 34;

struct Fragment<'a> {
    kind: u8,
    length: usize,
    sequence: u16,
    offset: usize,
    bytes: &'a [u8],
}

#[derive(Clone, Default)]
struct Assembly {
    sequence: Option<u16>,
    length: usize,
    pieces: Reorder,
    body: Vec<u8>,
}

impl Assembly {
    /// Returns whether the message is whole, or as long as is kept.
    fn add(&mut self, fragment: &Fragment<'_>) -> bool {
        // A hello that is sent again with a cookie is a new message.
        if self.sequence < Some(fragment.sequence) {
            *self = Self { sequence: Some(fragment.sequence), length: fragment.length, ..Self::default() };
        }
        if self.sequence == Some(fragment.sequence) && self.memory() < 2 * MAX_MESSAGE {
            self.pieces
                .insert(fragment.offset as u64, fragment.bytes, |bytes| self.body.extend_from_slice(bytes));
            self.body.truncate(self.length);
        }
        self.body.len() >= self.length.min(MAX_MESSAGE)
    }

    fn take(&mut self, kind: u8) -> Message<'static> {
        let Self { body, length, .. } = std::mem::take(self);
        Message { kind, body: body.into(), length }
    }

    fn memory(&self) -> usize {
        self.body.len() + self.pieces.memory()
    }
}

#[derive(Clone, Default)]
pub struct Datagrams {
    pub id: Option<u32>,
    hellos: [Assembly; 2],
    certificates: [Assembly; 2],
    is_full_handshake: bool,
    seen: usize,
    waited: usize,
}

impl Datagrams {
    /// Returns whether the handshake is read.
    pub fn feed(&mut self, conversation: &mut Conversation, side: Side, datagram: &[u8]) -> bool {
        self.id = self.id.or_else(|| opening_id(datagram));
        for (kind, payload) in records(datagram) {
            match kind {
                HANDSHAKE => fragments(payload).for_each(|fragment| self.add(conversation, side, &fragment)),
                CHANGE_CIPHER_SPEC if conversation.is_server(side) && !self.is_full_handshake => {
                    conversation.hide(Hidden::Resumed);
                }
                _ => {}
            }
        }
        // A certificate waits here until its sender is known to be the server.
        if let Some(server) = conversation.client.map(Side::other) {
            let certificate = &mut self.certificates[server as usize];
            if certificate.sequence.is_some() && certificate.body.len() >= certificate.length.min(MAX_MESSAGE)
            {
                conversation.message(server, certificate.take(messages::CERTIFICATE));
            }
        }

        if is_handshake(datagram) && !conversation.is_settled() {
            self.seen += 1;
        } else if conversation.is_settled() || self.is_full_handshake {
            self.waited += 1;
        }
        conversation.handshake.over_limit |= self.seen > MAX_DATAGRAMS;
        let has_both_hellos =
            conversation.handshake.client.is_some() && conversation.handshake.server.is_some();
        has_both_hellos && conversation.is_settled() || self.seen > MAX_DATAGRAMS || self.waited > MAX_WAIT
    }

    pub fn finish(&mut self, conversation: &mut Conversation) {
        if let Some(server) = conversation.client.map(Side::other)
            && self.certificates[server as usize].sequence.is_some()
        {
            conversation.message(server, self.certificates[server as usize].take(messages::CERTIFICATE));
        }
    }

    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.hellos.iter().chain(&self.certificates).map(Assembly::memory).sum::<usize>()
    }

    fn add(&mut self, conversation: &mut Conversation, side: Side, fragment: &Fragment<'_>) {
        match fragment.kind {
            messages::CLIENT_HELLO | messages::SERVER_HELLO => {
                let hello = &mut self.hellos[side as usize];
                if hello.add(fragment) {
                    let mut message = hello.take(fragment.kind);
                    if message.kind == messages::CLIENT_HELLO {
                        remove_cookie(&mut message);
                    }
                    conversation.message(side, message);
                }
            }
            messages::CERTIFICATE if conversation.client != Some(side) => {
                self.is_full_handshake = true;
                self.certificates[side as usize].add(fragment);
            }
            messages::HELLO_VERIFY_REQUEST => _ = conversation.client.get_or_insert(side.other()),
            messages::SERVER_KEY_EXCHANGE | messages::SERVER_HELLO_DONE => self.is_full_handshake = true,
            _ => {}
        }
    }
}

pub fn is_handshake(datagram: &[u8]) -> bool {
    records(datagram).next().is_some_and(|(kind, _)| kind == HANDSHAKE)
}

/// A hash of the client's random.
pub fn opening_id(datagram: &[u8]) -> Option<u32> {
    let (_, payload) = records(datagram).next().filter(|record| record.0 == HANDSHAKE)?;
    let hello = fragments(payload).next().filter(|f| f.kind == messages::CLIENT_HELLO && f.offset == 0)?;
    Some(hash_text(hello.bytes.get(..HELLO_START)?) as u32)
}

/// The type and payload of each record before the first encrypted one.
fn records(datagram: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let has_shim = matches!(datagram.first(), Some(0x01 | 0x40..=0x4f));
    let mut input = Cursor(datagram.get(if has_shim { SHIM } else { 0 }..).unwrap_or_default());
    std::iter::from_fn(move || {
        let kind = input.u8()?;
        input.u16().filter(|version| matches!(version, 0xfefc..=0xfeff | 0x0100))?;
        input.u16().filter(|&epoch| epoch == 0)?;
        input.take(6)?;
        Some((kind, input.prefixed(2)?))
    })
}

fn fragments(record: &[u8]) -> impl Iterator<Item = Fragment<'_>> {
    let mut input = Cursor(record);
    std::iter::from_fn(move || {
        Some(Fragment {
            kind: input.u8()?,
            length: input.number(3)?,
            sequence: input.u16()?,
            offset: input.number(3)?,
            bytes: input.prefixed(3)?,
        })
    })
}

/// Without its cookie, a DTLS ClientHello is laid out as TLS's is.
fn remove_cookie(hello: &mut Message<'_>) -> Option<()> {
    let mut fields = Cursor(&hello.body);
    let start = fields.take(HELLO_START)?.len() + 1 + fields.prefixed(1)?.len();
    let cookie = 1 + fields.prefixed(1)?.len();
    hello.body.to_mut().drain(start..start + cookie);
    hello.length -= cookie;
    Some(())
}
