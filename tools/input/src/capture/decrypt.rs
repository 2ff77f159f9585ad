//! Opens the server's side of a TLS 1.3 or QUIC handshake with its secret.

use leafscore_core::{Handshake, Hidden, Transport};
use leafscore_wire::{
    Cursor, Reorder, Sealed,
    messages::{self, Deframer, MAX_MESSAGE},
    parse_chain,
    quic::{self, Protection},
};
use ring::{aead, hkdf};
use std::io::Read;

const HANDSHAKE_RECORD: u8 = 22;
const RECORD_HEADER: usize = 5;
/// A certificate's compressor has no use for a window of more than 8 MiB.
const MAX_ZSTD_WINDOW_BITS: u32 = 23;

/// Leaves the handshake as it is when the secret does not fit.
pub fn open(handshake: &mut Handshake, sealed: &Sealed, secret: &[u8]) {
    let Some(plaintext) = open_pieces(handshake, &sealed.pieces, secret) else { return };
    let (mut input, mut deframer) = (Cursor(&plaintext), Deframer::default());
    while let Some(message) = deframer.next(&mut input).or_else(|| deframer.abandon()) {
        handshake.over_limit |= message.length > MAX_MESSAGE;
        let is_whole = message.body.len() == message.length;
        let body = match message.kind {
            messages::CERTIFICATE => Ok(message.body.into_owned()),
            messages::COMPRESSED_CERTIFICATE => {
                decompress(&message.body, &mut handshake.over_limit).ok_or(Hidden::Malformed)
            }
            messages::FINISHED => Err(Hidden::Resumed),
            _ => continue,
        };
        let why = match body.map(|body| handshake.chain = parse_chain(body, true)) {
            Err(Hidden::Resumed) => Hidden::Resumed,
            _ if handshake.over_limit => Hidden::Limit,
            _ if is_whole => Hidden::Malformed,
            _ => Hidden::Incomplete,
        };
        handshake.hidden = handshake.chain.is_empty().then_some(why);
        return;
    }
}

/// Whether the secret opens the first of the server's records or packets.
pub fn fits(handshake: &Handshake, sealed: &Sealed, secret: &[u8]) -> bool {
    // QUIC's first packet may hold a later part of the handshake, or only an acknowledgement.
    let first =
        &sealed.pieces[..sealed.pieces.len().min(if handshake.transport == Transport::Quic { 3 } else { 1 })];
    open_pieces(handshake, first, secret).is_some_and(|plaintext| !plaintext.is_empty())
}

fn open_pieces(handshake: &Handshake, pieces: &[Vec<u8>], secret: &[u8]) -> Option<Vec<u8>> {
    let suite = match handshake.server.as_ref()?.cipher {
        0x1301 => (hkdf::HKDF_SHA256, &aead::AES_128_GCM, &aead::quic::AES_128),
        0x1302 => (hkdf::HKDF_SHA384, &aead::AES_256_GCM, &aead::quic::AES_256),
        0x1303 => (hkdf::HKDF_SHA256, &aead::CHACHA20_POLY1305, &aead::quic::CHACHA20),
        _ => return None,
    };
    Some(match handshake.transport {
        Transport::Quic => open_packets(pieces, suite, secret),
        _ => open_records(pieces, suite, secret),
    })
}

fn open_records(records: &[Vec<u8>], suite: Suite, secret: &[u8]) -> Vec<u8> {
    let mut plaintext = Vec::new();
    let Some(keys) = Keys::derive(suite, secret, ["key", "iv", "hp"]) else { return plaintext };
    for (record, number) in records.iter().zip(0..) {
        let opened = record
            .split_at_checked(RECORD_HEADER)
            .and_then(|(header, payload)| keys.decrypt_numbered(number, header, payload));
        let Some(mut inner) = opened else { break };
        while inner.pop_if(|padding| *padding == 0).is_some() {}
        if inner.pop() == Some(HANDSHAKE_RECORD) {
            plaintext.extend(inner);
        }
    }
    plaintext
}

fn open_packets(packets: &[Vec<u8>], suite: Suite, secret: &[u8]) -> Vec<u8> {
    let (mut plaintext, mut pieces) = (Vec::new(), Reorder::default());
    for packet in packets.iter().flat_map(|bytes| quic::packets(bytes)) {
        let payload =
            Keys::derive(suite, secret, quic::labels(packet.version)).and_then(|keys| keys.open(&packet));
        for (offset, data) in quic::crypto_frames(&payload.unwrap_or_default()) {
            pieces.insert(offset, data, |bytes| plaintext.extend_from_slice(bytes));
        }
    }
    plaintext
}

/// RFC 8879. Past the limit, what was inflated so far may still hold the leaf.
fn decompress(body: &[u8], over_limit: &mut bool) -> Option<Vec<u8>> {
    let mut fields = Cursor(body);
    let (algorithm, _claimed_length, compressed) = (fields.u16()?, fields.number(3)?, fields.prefixed(3)?);
    let decoder: Box<dyn Read> = match algorithm {
        1 => Box::new(flate2::read::ZlibDecoder::new(compressed)),
        2 => Box::new(brotli_decompressor::Decompressor::new(compressed, 4096)),
        3 => {
            let mut decoder = zstd::Decoder::with_buffer(compressed).ok()?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_BITS).ok()?;
            Box::new(decoder)
        }
        _ => return None,
    };
    let mut inflated = Vec::new();
    decoder.take(MAX_MESSAGE as u64).read_to_end(&mut inflated).ok()?;
    *over_limit |= inflated.len() == MAX_MESSAGE;
    Some(inflated)
}

/// What derives the keys, what seals a payload, and what hides a QUIC packet's number.
type Suite = (hkdf::Algorithm, &'static aead::Algorithm, &'static aead::quic::Algorithm);

struct Keys {
    payload: aead::LessSafeKey,
    iv: [u8; 12],
    header: aead::quic::HeaderProtectionKey,
}

impl Keys {
    fn derive((hash, cipher, mask): Suite, secret: &[u8], [key, iv, header]: [&str; 3]) -> Option<Self> {
        let secret = hkdf::Prk::new_less_safe(hash, secret);
        let info = |label| quic::expansion_info(label, cipher.key_len());
        // A shorter output is the start of a longer one with the same `info`.
        let mut block = vec![0; cipher.key_len()];
        secret.expand(&[&quic::expansion_info(iv, 12)], cipher).ok()?.fill(&mut block).ok()?;
        Some(Self {
            payload: aead::LessSafeKey::new(secret.expand(&[&info(key)], cipher).ok()?.into()),
            iv: *block.first_chunk()?,
            header: secret.expand(&[&info(header)], mask).ok()?.into(),
        })
    }
}

impl Protection for Keys {
    fn iv(&self) -> [u8; 12] {
        self.iv
    }

    fn header_mask(&self, sample: &[u8; 16]) -> [u8; 16] {
        let mask = self.header.new_mask(sample).unwrap_or_default();
        std::array::from_fn(|at| mask.get(at).copied().unwrap_or(0))
    }

    fn decrypt(&self, nonce: &[u8; 12], header: &[u8], payload: &mut Vec<u8>) -> Option<()> {
        let nonce = aead::Nonce::assume_unique_for_key(*nonce);
        let length = self.payload.open_in_place(nonce, aead::Aad::from(header), payload).ok()?.len();
        payload.truncate(length);
        Some(())
    }
}
