//! Handshake messages to a [`Handshake`], whichever transport carried them.

use crate::{
    Cursor, hello,
    messages::{self, MAX_MESSAGE, Message},
};
use leafscore_core::{Chain, ClientHello, Handshake, Hidden, Transport};

/// One end of a connection. The reader learns from the bytes which of the two is the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Either end, as the caller chooses.
    A,
    /// The other.
    B,
}

impl Side {
    /// In the order of their numbers.
    pub const BOTH: [Self; 2] = [Self::A, Self::B];

    /// The end that this one talks to.
    #[inline]
    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// All that a reader found.
pub struct Outcome {
    /// What both sides showed.
    pub handshake: Handshake,
    /// The side that sent, or would have sent, the ClientHello.
    pub client: Side,
    /// Only after [`crate::Reader::keep_sealed`].
    pub sealed: Option<Box<Sealed>>,
}

/// The server's encrypted handshake, kept for someone who has the keys.
#[derive(Clone, Default)]
pub struct Sealed {
    /// By which a key log names the connection.
    pub client_random: [u8; 32],
    /// Whole TLS records, or whole QUIC Handshake packets.
    pub pieces: Vec<Vec<u8>>,
    pub(crate) bytes: usize,
}

#[derive(Clone, Default)]
pub struct Conversation {
    pub handshake: Handshake,
    pub client: Option<Side>,
    pub sealed: Option<Box<Sealed>>,
}

impl Conversation {
    pub fn new(transport: Transport) -> Self {
        Self { handshake: Handshake { transport, ..Handshake::default() }, ..Self::default() }
    }

    pub fn is_server(&self, side: Side) -> bool {
        self.client == Some(side.other())
    }

    /// Whether a hello of either side was read.
    pub fn has_begun(&self) -> bool {
        self.handshake.client.is_some() || self.handshake.server.is_some()
    }

    /// Whether the certificate, or the reason for its absence, is known.
    pub fn is_settled(&self) -> bool {
        !self.handshake.chain.is_empty() || self.handshake.hidden.is_some()
    }

    pub fn hide(&mut self, why: Hidden) {
        self.handshake.over_limit |= why == Hidden::Limit;
        if !self.is_settled() {
            self.handshake.hidden = Some(why);
        }
    }

    /// Keeps the first hello: a second one answers a retry request or carries a cookie.
    pub fn client_hello(&mut self, side: Side, hello: Option<ClientHello>) -> bool {
        let fits = hello.is_some() && !self.is_server(side);
        if fits && self.handshake.client.is_none() {
            self.client = Some(side);
            self.handshake.client = hello;
        }
        fits
    }

    /// Returns whether the message made sense from this side.
    pub fn message(&mut self, side: Side, message: Message<'_>) -> bool {
        match message.kind {
            messages::CLIENT_HELLO if message.body.len() == message.length => {
                if let (Some(sealed), Some(random)) = (&mut self.sealed, hello::random(&message.body)) {
                    sealed.client_random = random;
                }
                self.client_hello(side, hello::client(&message.body))
            }
            messages::SERVER_HELLO if self.client != Some(side) => self.server_hello(side, &message.body),
            _ if !self.is_server(side) => false,
            _ if self.is_settled() => true,
            messages::CERTIFICATE => self.certificate(message),
            _ => false,
        }
    }

    pub fn keep_sealed(&mut self, start: &[u8]) {
        if let Some(sealed) = &mut self.sealed {
            sealed.pieces.push(Vec::new());
            sealed.bytes += size_of::<Vec<u8>>();
        }
        self.extend_sealed(start);
    }

    pub fn extend_sealed(&mut self, more: &[u8]) {
        if let Some(sealed) = &mut self.sealed
            && let Some(piece) = sealed.pieces.last_mut()
        {
            piece.extend_from_slice(more);
            sealed.bytes += more.len();
        }
    }

    pub fn memory(&self) -> usize {
        self.handshake.memory() + self.sealed.as_ref().map_or(0, |sealed| sealed.bytes)
    }

    pub fn finish(mut self) -> Option<Outcome> {
        self.hide(if self.handshake.transport == Transport::Quic {
            Hidden::Quic
        } else {
            Hidden::Incomplete
        });
        let client = self.client.filter(|_| self.has_begun() || !self.handshake.chain.is_empty())?;
        let sealed = self.sealed.filter(|sealed| !sealed.pieces.is_empty());
        Some(Outcome { handshake: self.handshake, client, sealed })
    }

    fn server_hello(&mut self, side: Side, body: &[u8]) -> bool {
        let Some(hello) = hello::server(body) else {
            return false;
        };
        self.client = Some(side.other());
        if hello.encrypts_certificate() {
            self.hide(if self.handshake.transport == Transport::Quic { Hidden::Quic } else { Hidden::Tls13 });
        }
        if !hello::is_retry_request(body) {
            self.handshake.server.get_or_insert(hello);
        }
        true
    }

    fn certificate(&mut self, message: Message<'_>) -> bool {
        let is_whole = message.body.len() == message.length;
        let overflows = message.body.len() >= MAX_MESSAGE && !is_whole;
        self.handshake.chain = parse_chain(message.body.into_owned(), false);
        self.handshake.over_limit |= overflows;
        self.hide(match (overflows, is_whole) {
            (true, _) => Hidden::Limit,
            (_, true) => Hidden::Malformed,
            _ => Hidden::Incomplete,
        });
        true
    }
}

/// The whole certificates in a Certificate message, which may be cut short.
pub fn parse_chain(body: Vec<u8>, is_tls13: bool) -> Chain {
    let mut list = Cursor(&body);
    if is_tls13 {
        list.prefixed(1);
    }
    list.take(3);
    let certificates = std::iter::from_fn(|| {
        let length = list.prefixed(3)?.len();
        let end = body.len() - list.0.len();
        if is_tls13 {
            list.prefixed(2);
        }
        Some(end - length..end)
    });
    let certificates = certificates.take(Chain::MAX_LENGTH).collect();
    Chain::within(body, certificates)
}
