//! The handshake reader on ordered bytes.

mod flights;
mod tunnels;

use crate::{handshake, read};
use leafscore_core::{Hidden, Transport::Tcp};
use leafscore_tests::{
    certificates::{benign, malicious},
    tls::{self, Hello},
};
use leafscore_wire::{
    Progress, Reader,
    Side::{A, B},
    messages::MAX_MESSAGE,
};

const PREAMBLES: [(&str, &[&[u8]]); 14] = [
    ("SMTP", tls::SMTP),
    ("IMAP", &[b"<* OK ready\r\n", b">a STARTTLS\r\n", b"<a OK begin\r\n"]),
    ("POP3", &[b"<+OK ready\r\n", b">STLS\r\n", b"<+OK begin\r\n"]),
    ("FTP", &[b"<220 ready\r\n", b">AUTH TLS\r\n", b"<234 begin\r\n"]),
    ("XMPP", &[b"><stream:stream>", b"<<stream:features/>", b"><starttls/>", b"<<proceed/>"]),
    ("IRC", &[b">STARTTLS\r\n", b"<:irc.example 670 * :go ahead\r\n"]),
    (
        "LDAP",
        &[
            b">\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037",
            b"<\x30\x0c\x02\x01\x01\x78\x07\x0a\x01\0\x04\0\x04\0",
        ],
    ),
    ("PostgreSQL", &[b">\0\0\0\x08\x04\xd2\x16\x2f", b"<S"]),
    (
        "MySQL",
        &[
            b"<\x0e\0\0\0\x0a8.0.36\0\x01\0\0\0\x16\x03",
            b">\x20\0\0\x01\x85\xae\xff\x19\0\0\0\x01\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
        ],
    ),
    (
        "RDP",
        &[
            b">\x03\0\0\x13\x0e\xe0\0\0\0\0\0\x01\0\x08\0\x03\0\0\0",
            b"<\x03\0\0\x13\x0e\xd0\0\0\x12\x34\0\x02\0\x08\0\x02\0\0\0",
        ],
    ),
    ("PROXY protocol", &[b">PROXY TCP4 192.0.2.1 192.0.2.2 1 443\r\n"]),
    ("tunnel: CONNECT", tls::CONNECT),
    ("tunnel: SOCKS 4", &[b">\x04\x01\x01\xbb\xc0\0\x02\x01\0", b"<\0\x5a\0\0\0\0\0\0"]),
    (
        "tunnel: SOCKS 5",
        &[b">\x05\x01\0", b"<\x05\0", b">\x05\x01\0\x01\xc0\0\x02\x01\x01\xbb", b"<\x05\0\0\x01\0\0\0\0\0\0"],
    ),
];

#[test]
fn tls_is_found_after_each_preamble_at_any_chunk_size() {
    for (name, preamble) in PREAMBLES {
        let turns = tls::after(preamble, tls::showing(Some("a.example"), &benign()));
        for size in [1, 2, 7, 1460] {
            let found = read(Tcp, &turns, size).unwrap_or_else(|| panic!("{name}")).handshake;
            assert_eq!(
                (found.sni(), found.chain.leaf()),
                (Some(&b"a.example"[..]), Some(&benign()[..])),
                "{name}"
            );
            assert_eq!(found.route.is_tunnel(), name.starts_with("tunnel"), "{name}");
        }
    }
}

#[test]
fn every_split_point_and_record_size_gives_the_same_result() {
    let (hello, chain) = (Hello::new(Some("a.example")), [benign(), malicious()]);
    let whole = handshake(&tls::full(&hello, &chain));
    assert_eq!(whole.chain.iter().collect::<Vec<_>>(), chain);
    for record_size in [1, 3, 4, 5, 100, 16_384] {
        let turns = vec![
            (A, tls::records(&tls::message(1, &hello.body()), record_size)),
            (B, tls::records(&tls::server_flight(&chain), record_size)),
        ];
        for size in 1..=hello.record().len() {
            assert_eq!(
                read(Tcp, &turns, size).unwrap().handshake,
                whole,
                "records of {record_size}, chunks of {size}"
            );
        }
    }
}

#[test]
fn the_reader_is_done_at_the_certificate() {
    let turns = tls::showing(None, &benign());
    let mut reader = Reader::new(Tcp);
    assert_eq!(reader.feed(A, &turns[0].1), Progress::NeedsMore);
    assert_eq!(reader.feed(B, &turns[1].1), Progress::Done);
}

#[test]
fn the_reader_gives_up_on_other_protocols() {
    let mut reader = Reader::new(Tcp);
    let fed = (0..100).take_while(|_| reader.feed(B, &[b'x'; 1024]) == Progress::NeedsMore).count();
    assert_eq!(fed, 31);
    assert!(reader.finish().is_none());
}

#[test]
fn a_false_start_hides_no_hello_however_the_bytes_arrive() {
    let mut turns = tls::showing(Some("a.example"), &malicious());
    turns[0].1.splice(..0, [22, 3, 3, 1, 0, 1, 0, 0, 0]);
    for size in [1, usize::MAX] {
        assert_eq!(
            read(leafscore_core::Transport::Tcp, &turns, size).unwrap().handshake.sni(),
            Some(&b"a.example"[..])
        );
    }
}

#[test]
fn what_follows_the_certificate_is_not_read_however_the_bytes_arrive() {
    let messages = [tls::message(11, &tls::certificate_list(&[malicious()])), tls::server_hello_12()];
    let turns = vec![(A, Hello::new(None).record()), (B, tls::record(22, &messages.concat()))];
    for size in [1, usize::MAX] {
        let found = read(leafscore_core::Transport::Tcp, &turns, size).unwrap().handshake;
        assert_eq!((found.chain.len(), found.server), (1, None));
    }
}

#[test]
fn a_hello_inside_a_downloaded_file_is_not_a_connection() {
    let file = [vec![b'.'; 400], Hello::new(None).record()].concat();
    assert!(read(Tcp, &vec![(A, b"GET /a.pcap HTTP/1.1\r\n\r\n".into()), (B, file)], 100).is_none());
}

#[test]
fn each_version_from_ssl3_on_is_read() {
    for version in 0x0300..=0x0303 {
        let flight = [
            tls::message(2, &tls::server_hello(version, &[1; 32], 0x2f, &[])),
            tls::message(11, &tls::certificate_list(&[benign()])),
        ];
        let found = handshake(&vec![
            (A, Hello { version, ..Hello::new(None) }.record()),
            (B, tls::record(22, &flight.concat())),
        ]);
        assert_eq!((found.server.unwrap().negotiated, found.chain.len()), (version, 1));
    }
}

#[test]
fn a_hello_in_ssl2_format_is_read() {
    let body = [&[1, 3, 1, 0, 9, 0, 0, 0, 16, 0, 0, 0x2f, 7, 0, 0xc0, 0, 0, 0x35][..], &[1; 16]].concat();
    let turns = vec![
        (A, [&[0x80, body.len() as u8], &body[..]].concat()),
        (B, tls::record(22, &tls::server_flight(&[benign()]))),
    ];
    for size in [1, 1000] {
        let found = read(Tcp, &turns, size).unwrap().handshake;
        assert_eq!((found.client.unwrap().ja3().as_str(), found.chain.len()), ("769,47-53,,,", 1));
    }
}

#[test]
fn a_retry_request_keeps_the_first_hello_and_the_real_server_hello() {
    let first = Hello::new(Some("a.example")).offering_tls13();
    let mut turns = vec![
        (A, first.record()),
        (B, [&tls::record(22, &tls::server_hello_13(tls::RETRY_RANDOM)), tls::CHANGE_CIPHER_SPEC].concat()),
    ];
    turns.extend(tls::tls13(&first.clone().with(44, b"cookie"), 2000));
    assert_eq!(handshake(&turns), handshake(&tls::tls13(&first, 2000)));
}

#[test]
fn a_missing_certificate_is_explained() {
    let hello = || (A, Hello::new(None).record());
    let then = |more: &[u8]| vec![hello(), (B, [&tls::record(22, &tls::server_hello_12()), more].concat())];
    let cases = [
        (tls::tls13(&Hello::new(None), 1500), Hidden::Tls13),
        (tls::resumed(None), Hidden::Resumed),
        (then(&tls::record(22, &tls::message(4, &[0; 40]))), Hidden::Resumed),
        (vec![hello()], Hidden::Incomplete),
        (vec![hello(), (B, tls::record(21, &[2, 40]))], Hidden::Incomplete),
        (
            then(&[&tls::record(22, &tls::message(14, &[])), tls::CHANGE_CIPHER_SPEC].concat()),
            Hidden::Incomplete,
        ),
        (then(b"not a record"), Hidden::Malformed),
        (then(&tls::record(22, &tls::message(11, &[0, 0, 0]))), Hidden::Malformed),
        (tls::showing(None, &vec![0x30; MAX_MESSAGE + 1]), Hidden::Limit),
        (then(&tls::record(21, &[1; 16_000]).repeat(600)), Hidden::Limit),
    ];
    for (number, (turns, why)) in cases.iter().enumerate() {
        assert_eq!(handshake(turns).hidden, Some(*why), "case {number}");
    }
}

#[test]
fn a_hello_request_before_the_server_hello_changes_nothing() {
    let (plain, request) = (tls::showing(None, &malicious()), tls::message(0, &[]));
    let flight = tls::server_flight(&[malicious()]);
    let in_one_record = tls::record(22, &[&request[..], &request, &flight].concat());
    for answer in [in_one_record, [tls::record(22, &request), tls::record(22, &flight)].concat()] {
        let turns = vec![plain[0].clone(), (B, answer)];
        for size in [1, usize::MAX] {
            assert_eq!(read(Tcp, &turns, size).unwrap().handshake, handshake(&plain));
        }
    }
}

#[test]
fn a_clients_certificate_is_never_the_servers() {
    let certificate = (A, tls::record(22, &tls::message(11, &tls::certificate_list(&[malicious()]))));
    let mut turns = tls::showing(None, &benign());
    turns.insert(1, certificate.clone());
    assert_eq!(handshake(&turns).chain.leaf(), Some(&benign()[..]));
    assert!(handshake(&turns[..2].to_vec()).chain.is_empty());
    assert!(read(Tcp, &vec![certificate], 100).is_none());
}

#[test]
fn roles_come_from_the_hellos_not_from_who_connected() {
    let reversed =
        tls::showing(None, &benign()).into_iter().map(|(side, bytes)| (side.other(), bytes)).collect();
    let outcome = read(Tcp, &reversed, 100).unwrap();
    assert_eq!((outcome.client, outcome.handshake.chain.len()), (B, 1));
}

#[test]
fn a_warning_before_the_server_hello_and_an_error_after_the_certificate_change_nothing() {
    let plain = tls::showing(None, &malicious());
    let mut noisy = plain.clone();
    noisy[1].1 = [tls::record(21, &[1, 112]), noisy[1].1.clone(), b"garbage".into()].concat();
    assert_eq!(handshake(&noisy), handshake(&plain));
}

#[test]
fn a_whole_leaf_survives_a_cut_or_oversized_chain() {
    let padded = tls::full(&Hello::new(None), &[malicious(), vec![0; 2 * MAX_MESSAGE]]);
    let found = handshake(&padded);
    assert_eq!((found.chain.leaf(), found.over_limit, found.hidden), (Some(&malicious()[..]), true, None));
    let cut = vec![padded[0].clone(), (B, padded[1].1[..3000].to_vec())];
    assert_eq!(handshake(&cut).chain.leaf(), Some(&malicious()[..]));
}
