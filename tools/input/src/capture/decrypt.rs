//! Opens the server's side of a TLS 1.3 or QUIC handshake with its secret.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes_gcm::{Aes128Gcm, Aes256Gcm, aead::AeadInOut};
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use chacha20poly1305::ChaCha20Poly1305;
use hkdf::Hkdf;
use leafscore_core::{Handshake, Hidden, Transport};
use leafscore_wire::{
    Cursor, Reorder, Sealed,
    messages::{self, Deframer, MAX_MESSAGE},
    parse_chain,
    quic::{self, Protection},
};
use sha2::{Sha256, Sha384};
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
    let suite = Suite::from_id(handshake.server.as_ref()?.cipher)?;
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

#[derive(Clone, Copy)]
enum Suite {
    Aes128,
    Aes256,
    ChaCha20,
}

impl Suite {
    fn from_id(id: u16) -> Option<Self> {
        [Self::Aes128, Self::Aes256, Self::ChaCha20].get(usize::from(id.checked_sub(0x1301)?)).copied()
    }
}

/// AES-128 uses the first half of each key.
struct Keys {
    suite: Suite,
    key: [u8; 32],
    iv: [u8; 12],
    header_key: [u8; 32],
}

impl Keys {
    fn derive(suite: Suite, secret: &[u8], labels: [&str; 3]) -> Option<Self> {
        let mut keys = Self { suite, key: [0; 32], iv: [0; 12], header_key: [0; 32] };
        let length = if matches!(suite, Suite::Aes128) { 16 } else { 32 };
        for (label, output) in
            labels.into_iter().zip([&mut keys.key[..length], &mut keys.iv, &mut keys.header_key[..length]])
        {
            let info = quic::expansion_info(label, output.len());
            match suite {
                Suite::Aes256 => Hkdf::<Sha384>::from_prk(secret).ok()?.expand(&info, output).ok()?,
                _ => Hkdf::<Sha256>::from_prk(secret).ok()?.expand(&info, output).ok()?,
            }
        }
        Some(keys)
    }
}

impl Protection for Keys {
    fn iv(&self) -> [u8; 12] {
        self.iv
    }

    fn header_mask(&self, sample: &[u8; 16]) -> [u8; 16] {
        let mut block = (*sample).into();
        match self.suite {
            Suite::Aes128 => aes::Aes128Enc::new(&half(&self.header_key).into()).encrypt_block(&mut block),
            Suite::Aes256 => aes::Aes256Enc::new(&self.header_key.into()).encrypt_block(&mut block),
            Suite::ChaCha20 => {
                let [a, b, c, d, nonce @ ..] = *sample;
                let mut stream = chacha20::ChaCha20::new(&self.header_key.into(), &nonce.into());
                block = Default::default();
                // At the very end of the key stream this fails, and so does the packet.
                _ = stream
                    .try_seek(64 * u64::from(u32::from_le_bytes([a, b, c, d])))
                    .and_then(|()| stream.try_apply_keystream(&mut block));
            }
        }
        block.into()
    }

    fn decrypt(&self, nonce: &[u8; 12], header: &[u8], payload: &mut Vec<u8>) -> Option<()> {
        match self.suite {
            Suite::Aes128 => {
                Aes128Gcm::new(&half(&self.key).into()).decrypt_in_place(nonce.into(), header, payload)
            }
            Suite::Aes256 => Aes256Gcm::new(&self.key.into()).decrypt_in_place(nonce.into(), header, payload),
            Suite::ChaCha20 => {
                ChaCha20Poly1305::new(&self.key.into()).decrypt_in_place(nonce.into(), header, payload)
            }
        }
        .ok()
    }
}

fn half(key: &[u8; 32]) -> [u8; 16] {
    std::array::from_fn(|at| key[at])
}
