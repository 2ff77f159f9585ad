//! Decryption with the user's own keys.

use crate::{column, sha1};
use aes_gcm::{Aes128Gcm, KeyInit, aead::AeadInOut};
use leafscore_tests::{
    certificates::malicious,
    net::{Capture, Flow, MSS},
    openssl::MALICIOUS_NAME,
    pcapng::{self, pcapng},
    prefixed,
    programs::{Scratch, succeed, text},
    tls::{self, Hello},
};
use leafscore_wire::quic::expansion_info;
use std::io::Write;

#[test]
fn a_real_tls13_handshake_opens_with_each_suite() {
    let scratch = Scratch::default();
    let der = scratch.openssl_certificate("c2", MALICIOUS_NAME, "");
    let (_server, port) = scratch.openssl_server("c2", "-groups P-256");
    let options = [
        "-ciphersuites TLS_AES_128_GCM_SHA256 -groups P-256",
        "-ciphersuites TLS_AES_256_GCM_SHA384 -groups P-256 -sess_out ticket",
        // The server lacks the first group, and so asks for a second hello.
        "-ciphersuites TLS_CHACHA20_POLY1305_SHA256 -groups X25519:P-256",
        "-ciphersuites TLS_AES_256_GCM_SHA384 -groups P-256 -sess_in ticket",
    ];
    let connections =
        options.map(|options| scratch.openssl_client(port, &format!("-tls1_3 -keylogfile keys {options}")));
    scratch.write("in.pcap", Capture::of(connections.clone()).bytes);
    assert_eq!(column(&scratch.replay(&[]), "hidden"), ["tls13"; 4]);

    let opened = scratch.replay(&["--keylog", "keys"]);
    assert_eq!(column(&opened, "certificate")[..3], [(); 3].map(|()| sha1(&der)));
    assert_eq!(column(&opened, "verdict"), ["malicious", "malicious", "malicious", "unscored"]);
    assert_eq!(column(&opened, "hidden"), ["-", "-", "-", "resumed"]);

    let keys = scratch.read("keys");
    let output = succeed(&mut scratch.leafscore(&["replay", "in.pcap", "--keylog", "keys"]));
    for secret in
        text(&keys).lines().filter_map(|line| line.split(' ').nth(2)).filter(|word| word.len() >= 64)
    {
        assert!(!text(&output.stdout).contains(secret) && !text(&output.stderr).contains(secret));
    }

    let secrets = pcapng::secrets(&keys);
    let frames: Vec<_> =
        Flow::number(0).tcp(&connections[0], MSS).iter().map(|segment| segment.frame()).collect();
    scratch.write("in.pcap", pcapng(1, &secrets, &frames, false));
    assert_eq!(column(&scratch.replay(&[]), "certificate"), [sha1(&der)]);
}

/// Replays a handshake whose encrypted flight holds one compressed certificate.
fn compressed(algorithm: u8, data: &[u8], key_log_secret: u8) -> Vec<serde_json::Value> {
    let line = format!("\u{feff}{}", key_log_line(7, key_log_secret));
    replay_sealed(
        &Hello::new(None),
        &tls::message(25, &[&[0, algorithm, 0, 0, 0], &prefixed(3, data)[..]].concat()),
        &line,
    )
}

fn key_log_line(random: u8, secret: u8) -> String {
    let [random, secret] = [random, secret].map(|byte| const_hex::encode([byte; 32]));
    format!("server_handshake_traffic_secret {random} {secret}\r\n")
}

/// Replays a handshake whose flight holds this message, under a secret of ones.
fn replay_sealed(hello: &Hello, message: &[u8], key_log: &str) -> Vec<serde_json::Value> {
    let expand = |label, output: &mut [u8]| {
        hkdf::Hkdf::<sha2::Sha256>::from_prk(&[1; 32])
            .unwrap()
            .expand(&expansion_info(label, output.len()), output)
            .unwrap();
    };
    let (mut key, mut iv) = ([0; 16], [0; 12]);
    expand("key", &mut key);
    expand("iv", &mut iv);
    let mut inner = [tls::message(8, &[0, 0]), message.into(), vec![22, 0, 0]].concat();
    let header = tls::record(23, &vec![0; inner.len() + 16])[..5].to_vec();
    Aes128Gcm::new(&key.into()).encrypt_in_place(&iv.into(), &header, &mut inner).unwrap();

    let mut turns = tls::tls13(hello, 0);
    turns[1].1 = [tls::record(22, &tls::server_hello_13(&[9; 32])), header, inner].concat();
    let scratch = Scratch::with_capture(&Capture::of([turns]).bytes);
    scratch.write("keys", key_log);
    scratch.replay(&["--keylog", "keys"])
}

#[test]
fn an_accepted_ech_opens_although_its_secret_goes_by_the_inner_random() {
    let entry = [prefixed(3, &malicious()), vec![0, 0]].concat();
    let message = tls::message(11, &[vec![0], prefixed(3, &entry)].concat());
    let key_log: String =
        [(20, 3), (21, 1), (22, 4)].map(|(random, secret)| key_log_line(random, secret)).concat();
    let records = replay_sealed(&Hello::new(None).with(0xfe0d, &[0; 200]), &message, &key_log);
    assert_eq!(column(&records, "certificate"), [sha1(&malicious())]);
}

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compressed_certificates_are_scored_within_a_limit() {
    let body = |chain: &[Vec<u8>]| {
        let entries: Vec<u8> = chain.iter().flat_map(|der| [prefixed(3, der), vec![0, 0]].concat()).collect();
        [vec![0], prefixed(3, &entries)].concat()
    };
    let plain = body(&[malicious()]);
    // Both formats can carry a block as it is, which needs no compressor here.
    let brotli = [&((plain.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes()[..3], &plain, &[3]].concat();
    let zstd =
        [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x50], &((plain.len() as u32) << 3 | 1).to_le_bytes()[..3], &plain]
            .concat();
    for (algorithm, data) in
        [(1, zlib(&plain)), (2, brotli), (3, zstd), (1, zlib(&body(&[malicious(), vec![0; 8_000_000]])))]
    {
        assert_eq!(
            column(&compressed(algorithm, &data, 1), "certificate"),
            [sha1(&malicious())],
            "algorithm {algorithm}"
        );
    }
    assert_eq!(column(&compressed(1, &zlib(&body(&[vec![0; 8_000_000]])), 1), "hidden"), ["limit"]);
    assert_eq!(column(&compressed(1, b"not zlib", 1), "hidden"), ["malformed"]);
    assert_eq!(column(&compressed(1, &zlib(&plain), 2), "hidden"), ["tls13"], "a wrong secret");
}

#[test]
fn a_bad_key_log_is_refused_by_line() {
    let scratch = Scratch::with_capture(&Capture::default().bytes);
    scratch.write("keys", "# a comment\nSERVER_HANDSHAKE_TRAFFIC_SECRET 1234 5ec2e7\n");
    let output = scratch.leafscore(&["replay", "in.pcap", "--keylog", "keys"]).output().unwrap();
    assert!(
        !output.status.success()
            && text(&output.stderr).contains("keys: line 2:")
            && !text(&output.stderr).contains("5ec2e7")
    );
}
