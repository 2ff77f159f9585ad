//! QUIC's packet protection (RFC 9001). Initial keys derive from public values.

use super::packet::{Packet, VERSION_2};
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes_gcm::{Aes128Gcm, aead::AeadInOut};
use hkdf::Hkdf;
use sha2::Sha256;

const SAMPLE_OFFSET: usize = 4;

/// A cipher suite's two operations, under one direction's keys.
pub trait Protection {
    /// What each nonce is made from.
    fn iv(&self) -> [u8; 12];
    /// What hides a QUIC packet's number, from a sample of its payload.
    fn header_mask(&self, sample: &[u8; 16]) -> [u8; 16];
    /// Decrypts in place and removes the tag.
    fn decrypt(&self, nonce: &[u8; 12], header: &[u8], payload: &mut Vec<u8>) -> Option<()>;

    /// Decrypts the record or packet of this number.
    fn decrypt_numbered(&self, number: u64, header: &[u8], payload: &[u8]) -> Option<Vec<u8>> {
        let mut nonce = self.iv();
        nonce[4..].iter_mut().zip(number.to_be_bytes()).for_each(|(byte, mask)| *byte ^= mask);
        let mut payload = payload.to_vec();
        self.decrypt(&nonce, header, &mut payload).map(|()| payload)
    }

    /// A packet's payload. Numbers this early in a connection are never abbreviated.
    fn open(&self, packet: &Packet<'_>) -> Option<Vec<u8>> {
        let mask = self.header_mask(packet.bytes.get(packet.number_offset + SAMPLE_OFFSET..)?.first_chunk()?);
        let flags = packet.bytes[0] ^ mask[0] & 0x0f;
        let (header, payload) = packet.bytes.split_at(packet.number_offset + usize::from(flags & 3) + 1);
        let mut header = header.to_vec();
        header[0] = flags;
        let mut number = 0;
        for (byte, mask) in header[packet.number_offset..].iter_mut().zip(&mask[1..]) {
            *byte ^= mask;
            number = number << 8 | u64::from(*byte);
        }
        self.decrypt_numbered(number, &header, payload)
    }
}

/// The `info` of TLS 1.3's HKDF-Expand-Label, with an empty context.
pub fn expansion_info(label: &str, length: usize) -> Vec<u8> {
    [&[0, length as u8, 6 + label.len() as u8], &b"tls13 "[..], label.as_bytes(), &[0]].concat()
}

/// The labels of the key, the IV and the header key.
pub fn labels(version: u32) -> [&'static str; 3] {
    if version == VERSION_2 {
        ["quicv2 key", "quicv2 iv", "quicv2 hp"]
    } else {
        ["quic key", "quic iv", "quic hp"]
    }
}

/// One direction's keys for Initial packets.
#[derive(Clone)]
pub struct InitialKeys {
    payload: Aes128Gcm,
    header: aes::Aes128Enc,
    iv: [u8; 12],
}

impl InitialKeys {
    /// `connection_id` is the destination of the client's first Initial packet.
    pub fn derive(version: u32, connection_id: &[u8], for_server: bool) -> Option<Self> {
        let initial = Hkdf::<Sha256>::new(Some(salt(version)?), connection_id);
        let secret: [u8; 32] = expand(&initial, if for_server { "server in" } else { "client in" })?;
        let secret = Hkdf::from_prk(&secret).ok()?;
        let [key, iv, header] = labels(version);
        Some(Self {
            payload: Aes128Gcm::new(&expand::<16>(&secret, key)?.into()),
            header: aes::Aes128Enc::new(&expand::<16>(&secret, header)?.into()),
            iv: expand(&secret, iv)?,
        })
    }
}

impl Protection for InitialKeys {
    fn iv(&self) -> [u8; 12] {
        self.iv
    }

    fn header_mask(&self, sample: &[u8; 16]) -> [u8; 16] {
        let mut block = (*sample).into();
        self.header.encrypt_block(&mut block);
        block.into()
    }

    fn decrypt(&self, nonce: &[u8; 12], header: &[u8], payload: &mut Vec<u8>) -> Option<()> {
        self.payload.decrypt_in_place(nonce.into(), header, payload).ok()
    }
}

pub fn salt(version: u32) -> Option<&'static [u8; 20]> {
    Some(match version {
        1 | 0xff00_0021..=0xff00_0022 => {
            b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"
        }
        VERSION_2 => b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9",
        0xff00_001d..=0xff00_0020 => {
            b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99"
        }
        // Versions that begin with "face" are Meta's mvfst.
        0xff00_0016 | 0xface_b001 => {
            b"\x7f\xbc\xdb\x0e\x7c\x66\xbb\xe9\x19\x3a\x96\xcd\x21\x51\x9e\xbd\x7a\x02\x64\x4a"
        }
        0xff00_0017..=0xff00_001c | 0xface_b002..=0xface_b01f => {
            b"\xc3\xee\xf7\x12\xc7\x2e\xbb\x5a\x11\xa7\xd2\x43\x2b\xb4\x63\x65\xbe\xf9\xf5\x02"
        }
        _ => return None,
    })
}

fn expand<const N: usize>(secret: &Hkdf<Sha256>, label: &str) -> Option<[u8; N]> {
    let mut output = [0; N];
    secret.expand(&expansion_info(label, N), &mut output).ok().map(|()| output)
}
