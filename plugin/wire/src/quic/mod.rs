//! QUIC's Initial packets, which carry both hellos.

mod packet;
mod protection;

pub use packet::{Packet, crypto_frames, packets};
pub use protection::{InitialKeys, Protection, expansion_info, labels};

use crate::{
    Cursor, Reorder, Side,
    conversation::Conversation,
    messages::{Deframer, MAX_MESSAGE},
};
use leafscore_core::lexicon::hash_text;
use packet::Kind;

/// Datagrams in which both hellos, and the encrypted handshake if it is kept, must arrive.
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
    streams: [CryptoStream; 2],
    seen: usize,
}

impl Datagrams {
    /// Returns whether the handshake is read.
    pub fn feed(&mut self, conversation: &mut Conversation, side: Side, datagram: &[u8]) -> bool {
        self.seen += 1;
        for packet in packets(datagram) {
            match packet.kind {
                Kind::Initial => _ = self.read_initial(conversation, side, &packet),
                Kind::Handshake if conversation.is_server(side) => conversation.keep_sealed(packet.bytes),
                _ => {}
            }
        }
        // A client's first short header follows the server's whole handshake.
        let client_is_through = conversation.client == Some(side) && datagram[0] & 0x80 == 0;
        let has_both_hellos =
            conversation.handshake.client.is_some() && conversation.handshake.server.is_some();
        has_both_hellos && (conversation.sealed.is_none() || client_is_through) || self.seen >= MAX_DATAGRAMS
    }

    pub fn id(&self) -> Option<u32> {
        self.origin.as_ref().map(|(_, connection_id)| hash_text(connection_id) as u32)
    }

    pub fn memory(&self) -> usize {
        let held = self.streams.iter().map(|stream| stream.pieces.memory() + stream.deframer.memory());
        size_of::<Self>() + held.sum::<usize>()
    }

    fn read_initial(
        &mut self,
        conversation: &mut Conversation,
        side: Side,
        packet: &Packet<'_>,
    ) -> Option<()> {
        let open = |id: &[u8], for_server| InitialKeys::derive(packet.version, id, for_server)?.open(packet);
        let known = self.origin.as_ref().and_then(|(client, id)| open(id, side != *client));
        let payload = match known {
            Some(payload) => payload,
            // The first packet, or the first after a Retry or a version negotiation.
            None => {
                let payload = open(packet.destination, false)?;
                self.origin = Some((side, packet.destination.to_vec()));
                self.streams = Default::default();
                payload
            }
        };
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
