//! One reader for a connection of any transport.

use crate::{Outcome, Side, conversation::Conversation, dtls, quic, tls};
use leafscore_core::Transport;

/// Whether a reader wants more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The handshake is not read yet.
    NeedsMore,
    /// Further bytes would change nothing.
    Done,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "TLS is the common case, and a box would cost an allocation")]
enum Framing {
    Tls(tls::Streams),
    Dtls(Box<dtls::Datagrams>),
    Quic(Box<quic::Datagrams>),
}

/// Reads the handshake of one connection from the bytes of both its sides.
#[derive(Clone)]
pub struct Reader {
    conversation: Conversation,
    framing: Framing,
    progress: Progress,
}

impl Reader {
    /// For UDP, [`Self::sniff`] tells the transport.
    pub fn new(transport: Transport) -> Self {
        let framing = match transport {
            Transport::Tcp => Framing::Tls(tls::Streams::default()),
            Transport::Dtls => Framing::Dtls(Box::default()),
            Transport::Quic => Framing::Quic(Box::default()),
        };
        Self { conversation: Conversation::new(transport), framing, progress: Progress::NeedsMore }
    }

    /// The transport whose handshake a UDP payload could be part of.
    pub fn sniff(datagram: &[u8]) -> Option<Transport> {
        if dtls::is_handshake(datagram) {
            Some(Transport::Dtls)
        } else {
            quic::opening_id(datagram).map(|_| Transport::Quic)
        }
    }

    /// Whether a UDP payload is STUN or TURN, which WebRTC speaks before its DTLS.
    pub fn may_precede_handshake(datagram: &[u8]) -> bool {
        matches!(datagram, [0..=3, _, _, _, 0x21, 0x12, 0xa4, 0x42, ..] | [0x40..=0x4f, _, _, _, 0..=3, ..])
    }

    /// For a datagram that could open a connection, a number that its retransmissions share.
    pub fn opening_id(datagram: &[u8]) -> Option<u32> {
        dtls::opening_id(datagram).or_else(|| quic::opening_id(datagram))
    }

    /// The [`Self::opening_id`] of the connection being read.
    pub fn id(&self) -> Option<u32> {
        match &self.framing {
            Framing::Tls(_) => None,
            Framing::Dtls(datagrams) => datagrams.id,
            Framing::Quic(datagrams) => datagrams.id(),
        }
    }

    /// Also keeps the server's encrypted handshake, in [`Outcome::sealed`].
    pub fn keep_sealed(&mut self) {
        self.conversation.sealed = Some(Box::default());
    }

    /// Takes a side's next bytes: any chunk of a TCP stream, or one whole UDP payload.
    pub fn feed(&mut self, side: Side, bytes: &[u8]) -> Progress {
        if self.progress == Progress::NeedsMore && !bytes.is_empty() {
            let is_done = match &mut self.framing {
                Framing::Tls(streams) => streams.feed(&mut self.conversation, side, bytes),
                Framing::Dtls(datagrams) => datagrams.feed(&mut self.conversation, side, bytes),
                Framing::Quic(datagrams) => datagrams.feed(&mut self.conversation, side, bytes),
            };
            self.progress = if is_done { Progress::Done } else { Progress::NeedsMore };
        }
        self.progress
    }

    /// Says that bytes of a TCP stream were lost.
    pub fn gap(&mut self, side: Side) -> Progress {
        if let (Progress::NeedsMore, Framing::Tls(streams)) = (self.progress, &mut self.framing)
            && streams.gap(&mut self.conversation, side)
        {
            self.progress = Progress::Done;
        }
        self.progress
    }

    /// Says that so many bytes of a TCP stream were acknowledged and have not been fed. A flight
    /// that lacks them is not whole, although the client has answered it.
    pub fn expect(&mut self, side: Side, count: u64) {
        if let Framing::Tls(streams) = &mut self.framing {
            streams.expect(side, count);
        }
    }

    /// Says that the caller dropped bytes at a limit of its own.
    pub fn hit_limit(&mut self) {
        self.conversation.handshake.over_limit = true;
    }

    /// What the last [`Self::feed`] or [`Self::gap`] returned.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Whether a hello was read, so that [`Self::finish`] will give something.
    pub fn has_begun(&self) -> bool {
        self.conversation.has_begun()
    }

    /// Whether both hellos of a QUIC connection are read, and only the end of its flight is awaited.
    pub fn awaits_quic_flight(&self) -> bool {
        let handshake = &self.conversation.handshake;
        handshake.transport == Transport::Quic && handshake.client.is_some() && handshake.server.is_some()
    }

    /// Whether a side of a TCP stream has shown no TLS so far.
    pub fn is_searching(&self, side: Side) -> bool {
        matches!(&self.framing, Framing::Tls(streams) if streams.is_searching(side))
    }

    /// Bytes held on the heap, roughly.
    pub fn memory(&self) -> usize {
        self.conversation.memory()
            + match &self.framing {
                Framing::Tls(streams) => streams.memory(),
                Framing::Dtls(datagrams) => datagrams.memory(),
                Framing::Quic(datagrams) => datagrams.memory(),
            }
    }

    /// What was found so far. `None` when the connection showed no handshake.
    pub fn finish(mut self) -> Option<Outcome> {
        match &mut self.framing {
            Framing::Tls(streams) => streams.finish(&mut self.conversation),
            Framing::Dtls(datagrams) => datagrams.finish(&mut self.conversation),
            Framing::Quic(_) => {}
        }
        let mut outcome = self.conversation.finish()?;
        let handshake = &mut outcome.handshake;
        if handshake.over_limit && handshake.hidden == Some(leafscore_core::Hidden::Incomplete) {
            handshake.hidden = Some(leafscore_core::Hidden::Limit);
        }
        Some(outcome)
    }
}
