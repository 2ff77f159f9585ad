//! DTLS and QUIC handshakes, byte by byte.

use crate::{
    Turns, prefixed,
    tls::{self, Hello},
};
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes_gcm::{Aes128Gcm, aead::AeadInOut};
use hkdf::Hkdf;
use leafscore_wire::{
    Side::{A, B},
    quic::expansion_info,
};
use sha2::Sha256;

/// A version's number and its salt.
type Version = (u32, &'static [u8]);
const DRAFT_29: Version =
    (0xff00_001d, b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99");
const QUIC_1: Version =
    (1, b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a");

/// A DTLS handshake message as datagrams, each with at most `size` of its bytes.
pub fn dtls_fragments(kind: u8, sequence: u16, body: &[u8], size: usize) -> Vec<Vec<u8>> {
    let fragment = |(number, chunk): (usize, &[u8])| {
        let [length, offset] = [body.len(), number * size].map(|value| (value as u32).to_be_bytes());
        let fragment =
            [&[kind], &length[1..], &sequence.to_be_bytes(), &offset[1..], &prefixed(3, chunk)].concat();
        [&[22, 0xfe, 0xfd, 0, 0, 0, 0, 0, sequence as u8, 0, number as u8][..], &prefixed(2, &fragment)]
            .concat()
    };
    body.chunks(size).enumerate().map(fragment).collect()
}

/// With a cookie exchange, and with the client's own certificate after the server's.
pub fn dtls(leaf: &[u8], client_leaf: &[u8], size: usize) -> Turns {
    let hello =
        |cookie: &[u8]| Hello { version: 0xfefd, cookie: Some(cookie.into()), ..Hello::new(None) }.body();
    let messages = [
        (A, 1, 0, hello(b"")),
        (B, 3, 0, [&[0xfe, 0xff][..], &prefixed(1, b"cookie")].concat()),
        (A, 1, 1, hello(b"cookie")),
        (B, 2, 1, tls::server_hello(0xfefd, &[9; 32], 0xc02b, &[])),
        (B, 11, 2, tls::certificate_list(&[leaf])),
        (A, 11, 2, tls::certificate_list(&[client_leaf])),
    ];
    let datagrams = |(side, kind, sequence, body): (_, _, _, Vec<u8>)| {
        dtls_fragments(kind, sequence, &body, size).into_iter().map(move |datagram| (side, datagram))
    };
    messages.into_iter().flat_map(datagrams).collect()
}

/// A QUIC v1 Initial packet with one CRYPTO frame.
pub fn quic_initial(
    connection_id: &[u8],
    from_server: bool,
    number: u8,
    offset: usize,
    data: &[u8],
) -> Vec<u8> {
    initial(QUIC_1, connection_id, from_server, number, offset, data)
}

/// A client's first packet in a version from before the standard.
pub fn quic_draft_initial(connection_id: &[u8], data: &[u8]) -> Vec<u8> {
    initial(DRAFT_29, connection_id, false, 0, 0, data)
}

fn initial(
    (version, salt): Version,
    connection_id: &[u8],
    from_server: bool,
    number: u8,
    offset: usize,
    data: &[u8],
) -> Vec<u8> {
    fn expand<const N: usize>(secret: &Hkdf<Sha256>, label: &str) -> [u8; N] {
        let mut output = [0; N];
        secret.expand(&expansion_info(label, N), &mut output).expect("the output is short");
        output
    }
    let varint = |value: usize| (0x4000 | value as u16).to_be_bytes();
    let side: [u8; 32] =
        expand(&Hkdf::new(Some(salt), connection_id), if from_server { "server in" } else { "client in" });
    let secret = Hkdf::from_prk(&side).expect("the secret is long enough");

    let mut payload = [&[6][..], &varint(offset), &varint(data.len()), data].concat();
    payload.resize(payload.len().max(1170), 0);
    let ids = if from_server { [&[][..], b"server"] } else { [connection_id, &[]] };
    let mut header = [
        &[0xc0][..],
        &version.to_be_bytes(),
        &prefixed(1, ids[0]),
        &prefixed(1, ids[1]),
        &[0],
        &varint(payload.len() + 17),
        &[number],
    ]
    .concat();
    let mut nonce: [u8; 12] = expand(&secret, "quic iv");
    nonce[11] ^= number;
    Aes128Gcm::new(&expand::<16>(&secret, "quic key").into())
        .encrypt_in_place(&nonce.into(), &header, &mut payload)
        .expect("it fits");

    let mut mask = <[u8; 16]>::try_from(&payload[3..19]).expect("it is padded").into();
    aes::Aes128Enc::new(&expand::<16>(&secret, "quic hp").into()).encrypt_block(&mut mask);
    header[0] ^= mask[0] & 0x0f;
    *header.last_mut().expect("it has a number") ^= mask[1];
    [header, payload].concat()
}

/// The hello in packets of at most `size` of its bytes, then the server's answer.
pub fn quic(hello: &Hello, connection_id: &[u8], size: usize) -> Turns {
    let hello = tls::message(1, &hello.clone().offering_tls13().with_alpn(b"h3").body());
    let packets = hello
        .chunks(size)
        .enumerate()
        .map(|(number, chunk)| (A, quic_initial(connection_id, false, number as u8, number * size, chunk)));
    packets.chain([(B, quic_initial(connection_id, true, 0, 0, &tls::server_hello_13(&[9; 32])))]).collect()
}

/// A Handshake packet whose Length is `length`.
pub fn quic_handshake(filler: u8, length: usize) -> Vec<u8> {
    [&[0xe0, 0, 0, 0, 1, 0, 0][..], &(0x4000 | length as u16).to_be_bytes(), &vec![filler; length]].concat()
}

/// What follows [`quic`]: the server's flight in full packets, and the client's answer.
pub fn quic_flight(packets: u8) -> Turns {
    let answer = [quic_handshake(0, 60), vec![0x41; 40]].concat();
    (0..packets).map(|number| (B, quic_handshake(number, 1200))).chain([(A, answer)]).collect()
}
