//! QUIC's Initial packets, which carry both hellos, and the sizes of its Handshake packets.

mod packet;
mod protection;

pub use packet::{Packet, crypto_frames, packets};
pub use protection::{InitialKeys, Protection, expansion_info, labels};

use crate::{
    Cursor, Reorder, Side,
    conversation::Conversation,
    flight, hello,
    messages::{Deframer, MAX_MESSAGE},
};
use leafscore_core::lexicon::hash_text;
use packet::Kind;

/// Datagrams in which both hellos and the server's flight must arrive.
const MAX_DATAGRAMS: usize = 256;

#[derive(Clone, Default)]
struct CryptoStream {
    pieces: Reorder,
    deframer: Deframer,
}

#[derive(Clone, Default)]
pub(crate) struct Datagrams {
    /// The client's side, and the connection ID from which the Initial keys derive.
    origin: Option<(Side, Vec<u8>)>,
    /// Each side's keys, with the version that they are for.
    keys: [Option<Box<(u32, InitialKeys)>>; 2],
    streams: [CryptoStream; 2],
    /// The version of the client's last Initial packet.
    version: u32,
    /// The Length of each Handshake packet of the server, and the end of its tag, which tells a copy.
    flight: Vec<(u16, [u8; 4])>,
    /// A datagram of the server ended within a packet.
    is_cut: bool,
    /// Another connection has opened on the same ports.
    is_replaced: bool,
    seen: usize,
}

impl Datagrams {
    /// Returns whether the handshake is read.
    pub fn feed(&mut self, conversation: &mut Conversation, side: Side, datagram: &[u8]) -> bool {
        self.seen += 1;
        let mut rest = datagram;
        for packet in packets(datagram) {
            rest = &rest[packet.bytes.len()..];
            match packet.kind {
                Kind::Initial => _ = self.read_initial(conversation, side, &packet),
                Kind::Handshake if conversation.is_server(side) => {
                    self.measure(&packet);
                    conversation.keep_sealed(packet.bytes);
                }
                _ => {}
            }
        }
        self.is_cut |= conversation.is_server(side)
            && packet::is_handshake(rest, |version| protection::salt(version).is_some());
        // A client's first short header follows the server's whole flight. Zeros are padding.
        let is_answer = conversation.client == Some(side)
            && matches!(rest, [0..0x80, ..])
            && (rest[0] != 0 || rest.len() == datagram.len());
        let handshake = &mut conversation.handshake;
        let is_done = match (&handshake.client, &handshake.server) {
            (Some(_), Some(server)) if hello::resumes(server) => is_answer || conversation.sealed.is_none(),
            (Some(_), Some(_)) if is_answer => {
                let lengths = self.flight.iter().map(|&(length, _)| length.into());
                handshake.flight = flight::read_quic(lengths).filter(|_| !self.is_cut);
                true
            }
            _ => false,
        };
        is_done || self.is_replaced || self.seen >= MAX_DATAGRAMS
    }

    pub fn id(&self) -> Option<u32> {
        self.origin.as_ref().map(|(_, connection_id)| hash_text(connection_id) as u32)
    }

    pub fn memory(&self) -> usize {
        let held = self.streams.iter().map(|stream| stream.pieces.memory() + stream.deframer.memory());
        let keys = self.keys.iter().flatten().count() * size_of::<InitialKeys>();
        size_of::<Self>() + keys + size_of_val(&self.flight[..]) + held.sum::<usize>()
    }

    fn measure(&mut self, packet: &Packet<'_>) {
        let protected = &packet.bytes[packet.number_offset..];
        let entry = (protected.len() as u16, protected.last_chunk().copied().unwrap_or_default());
        if self.flight.len() >= flight::MAX_RECORDS {
            self.is_cut = true;
        } else if !self.flight.contains(&entry) {
            self.flight.push(entry);
        }
    }

    fn read_initial(
        &mut self,
        conversation: &mut Conversation,
        side: Side,
        packet: &Packet<'_>,
    ) -> Option<()> {
        let derive = |id: &[u8], for_server| {
            InitialKeys::derive(packet.version, id, for_server).map(|keys| Box::new((packet.version, keys)))
        };
        let known = self.origin.as_ref().and_then(|(client, id)| {
            let keys = &mut self.keys[side as usize];
            *keys =
                keys.take().filter(|keys| keys.0 == packet.version).or_else(|| derive(id, side != *client));
            keys.as_ref()?.1.open(packet)
        });
        let payload = match known {
            Some(payload) => payload,
            // The first packet, or the first after a Retry or a version negotiation.
            None => {
                let keys = derive(packet.destination, false)?;
                let payload = keys.1.open(packet)?;
                if conversation.handshake.client.is_some() && conversation.handshake.server.is_some() {
                    self.is_replaced = true;
                    return None;
                }
                self.origin = Some((side, packet.destination.to_vec()));
                (self.streams, self.keys) = Default::default();
                self.keys[side as usize] = Some(keys);
                payload
            }
        };
        if self.origin.as_ref().is_some_and(|(client, _)| side == *client) {
            // After a version negotiation the client starts again, perhaps with the same connection ID.
            let has_changed = std::mem::replace(&mut self.version, packet.version) != packet.version;
            if has_changed && self.streams[side.other() as usize].pieces.next_offset() == 0 {
                self.streams = Default::default();
            }
        }
        let CryptoStream { pieces, deframer } = &mut self.streams[side as usize];
        for (offset, data) in crypto_frames(&payload) {
            if pieces.memory() > MAX_MESSAGE {
                conversation.handshake.over_limit = true;
                break;
            }
            pieces.insert(offset, data, |bytes| {
                let mut bytes = Cursor(bytes);
                while !bytes.0.is_empty() {
                    // Anyone can seal an Initial packet, so a certificate in one proves nothing.
                    if let Some(hello) =
                        deframer.next(&mut bytes).filter(|m| m.kind <= crate::messages::SERVER_HELLO)
                    {
                        conversation.message(side, hello);
                    }
                }
            });
        }
        Some(())
    }
}

/// A hash of the destination connection ID of an Initial packet.
pub(crate) fn opening_id(datagram: &[u8]) -> Option<u32> {
    let packet = packets(datagram).next().filter(|packet| packet.kind == Kind::Initial)?;
    protection::salt(packet.version).map(|_| hash_text(packet.destination) as u32)
}
