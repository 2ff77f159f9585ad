//! DTLS and QUIC.

use crate::{column, read, replay};
use leafscore_core::{Hidden, Transport};
use leafscore_tests::{
    certificates::{benign, malicious, of_shape},
    datagrams::{dtls, dtls_fragments, quic, quic_draft_initial, quic_initial},
    net::{Capture, Flow},
    tls::{self, Hello},
};
use leafscore_wire::{
    Reader,
    Side::{A, B},
};
use rand::seq::SliceRandom;

#[test]
fn dtls_fragments_in_any_order_give_the_servers_certificate() {
    for seed in 0..200 {
        let mut turns = dtls(&malicious(), &benign(), 60);
        turns.shuffle(&mut leafscore_lab::rng(seed, "order"));
        let found = read(Transport::Dtls, &turns, usize::MAX).unwrap().handshake;
        assert_eq!(found.chain.leaf(), Some(&malicious()[..]), "seed {seed}");
        assert!(found.client.unwrap().ja4(Transport::Dtls).starts_with("dd2i0505"), "seed {seed}");
    }
}

#[test]
fn dtls_is_scored_once_and_webrtc_stays_benign() {
    let mut capture = Capture::default();
    for (number, shape) in
        ["webrtc-chrome", "webrtc-firefox", "webrtc-pion", "asyncrat"].into_iter().enumerate()
    {
        let datagrams = Flow::number(number).udp(&dtls(&of_shape(shape, 0), &malicious(), 500));
        capture.add(&datagrams).add(&datagrams);
    }
    let records = replay(&capture);
    assert_eq!(column(&records, "verdict"), ["benign", "benign", "benign", "malicious"]);
    assert_eq!((&records[0]["proto"], &records[0]["tls"]["version"]), (&"UDP".into(), &"DTLS 1.2".into()));
}

#[test]
fn dtls_13_hides_its_certificate() {
    let hello = Hello { version: 0xfefd, cookie: Some(vec![]), ..Hello::new(None) }
        .with(43, &[4, 0xfe, 0xfc, 0xfe, 0xfd]);
    let answer = tls::server_hello(0xfefd, &[9; 32], 0x1301, &[(43, vec![0xfe, 0xfc])]);
    let turns = vec![
        (A, dtls_fragments(1, 0, &hello.body(), 999).remove(0)),
        (B, dtls_fragments(2, 0, &answer, 999).remove(0)),
    ];
    let found = read(Transport::Dtls, &turns, usize::MAX).unwrap().handshake;
    assert_eq!(
        (found.hidden, &found.client.unwrap().ja4(Transport::Dtls)[..3]),
        (Some(Hidden::Tls13), "dd3")
    );
}

#[test]
fn a_quic_hello_is_reassembled_by_offset() {
    let hello = Hello::new(Some("a.example")).with(21, &[0; 2000]);
    let expected = read(Transport::Quic, &quic(&hello, b"12345678", 3000), usize::MAX).unwrap().handshake;
    assert_eq!((expected.sni(), expected.hidden), (Some(&b"a.example"[..]), Some(Hidden::Quic)));
    let mut turns = quic(&hello, b"12345678", 500);
    turns[..5].reverse();
    assert_eq!(read(Transport::Quic, &turns, usize::MAX).unwrap().handshake, expected);
    let coalesced = vec![(A, turns[..5].iter().flat_map(|turn| turn.1.clone()).collect()), turns[5].clone()];
    assert_eq!(read(Transport::Quic, &coalesced, usize::MAX).unwrap().handshake, expected);
}

#[test]
fn a_quic_retry_and_late_packets_give_one_record_and_a_new_connection_another() {
    let hello = Hello::new(Some("a.example"));
    let mut turns = quic(&hello, b"first-id", 1000)[..1].to_vec();
    turns.push((B, [&[0xf0, 0, 0, 0, 1, 0, 8][..], b"retry-id", &[1; 40]].concat()));
    turns.extend(quic(&hello, b"retry-id", 1000));
    let mut late = quic_initial(b"retry-id", false, 1, 0, &[]);
    late[6..14].copy_from_slice(b"serverid");
    turns.push((A, late));
    turns.extend(quic(&hello, b"retry-id", 1000));
    turns.extend(quic(&Hello::new(Some("b.example")), b"other-id", 1000));
    let records = replay(Capture::default().add(&Flow::number(0).udp(&turns)));
    let seen: Vec<_> = records
        .iter()
        .map(|record| (record["tls"]["sni"].as_str().unwrap(), record["tls"]["ja3s"].is_object()))
        .collect();
    assert_eq!(seen, [("a.example", true), ("b.example", true)]);
}

#[test]
fn a_version_negotiation_that_keeps_the_connection_id_starts_the_hello_again() {
    let [first, second] = [1, 2].map(|byte| Hello { random: [byte; 32], ..Hello::new(Some("a.example")) });
    // The first attempt's hello never arrived whole, so none of it may stay.
    let draft = quic_draft_initial(b"12345678", &tls::message(1, &first.with(21, &[0; 900]).body())[..60]);
    let negotiation = [&[0x80, 0, 0, 0, 0, 0, 8][..], b"12345678", &[0, 0, 0, 1]].concat();
    let mut reader = Reader::new(Transport::Quic);
    reader.keep_sealed();
    let handshake_packet = [&[0xe0, 0, 0, 0, 1, 0, 0, 30][..], &[1; 30]].concat();
    let turns =
        [vec![(A, draft), (B, negotiation)], quic(&second, b"12345678", 1000), vec![(B, handshake_packet)]];
    turns.concat().iter().for_each(|(side, datagram)| _ = reader.feed(*side, datagram));
    let found = reader.finish().unwrap();
    assert_eq!(
        (found.handshake.sni(), found.sealed.unwrap().client_random),
        (Some(&b"a.example"[..]), [2; 32])
    );
}
