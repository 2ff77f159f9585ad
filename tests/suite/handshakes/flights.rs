//! The sizes of TLS 1.3 and QUIC flights.

use crate::{captures::connections, handshake, read};
use leafscore_core::{
    CertificateSize::{self, AtMost, Coalesced, Exact, Quic},
    FlightKey, Transport,
};
use leafscore_tests::{
    Turns, datagrams,
    net::{Capture, Flow, Segment},
    programs::{Scratch, json_lines, shared},
    tls::{self, Hello, Server13},
};
use leafscore_wire::Side::{A, B};

fn size_in(segments: &[Segment]) -> Option<CertificateSize> {
    connections(&Capture::default().add(segments).bytes)[0].handshake.flight?.size
}

#[test]
fn every_stack_is_read_exactly_or_bounded() {
    let Some(folder) = shared("tls13") else { return };
    let mut exact = 0;
    for truth in json_lines(&std::fs::read(folder.join("stacks.jsonl")).unwrap()) {
        let all = connections(&std::fs::read(folder.join(truth["path"].as_str().unwrap())).unwrap());
        let found = all.iter().find(|connection| truth["client_port"] == connection.client.port()).unwrap();
        let flight = found.handshake.flight.unwrap_or_default();
        let length = |message: &str| truth[message].as_u64().unwrap_or(0) as u32;
        let certificate = length("certificate_message");
        let others = ["encrypted_extensions", "certificate_request", "certificate_verify"].map(length);
        let messages = certificate + others.iter().sum::<u32>();
        let stack = truth["stack"].as_str().unwrap().split('-').next().unwrap();
        let is_right = match (stack, flight.size) {
            (_, size) if truth["resumed"] == true => size.is_none(),
            (_, Some(Coalesced(sum))) if truth["case"] == "pad" => sum >= messages,
            ("boringssl" | "nss" | "rustls", size) => size == Some(Coalesced(messages)),
            ("mbedtls", Some(AtMost(most))) => (certificate..certificate + 16).contains(&most),
            ("quic", Some(Quic(sum))) => sum + 3 >= messages + length("finished"),
            (_, size) => size == Some(Exact(certificate)) && flight.key.is_some(),
        };
        let asks = flight.asks_for_client_certificate;
        assert!(
            is_right
                && flight.key.is_none_or(|key| truth["key"] == key.code())
                && asks.is_none_or(|asks| asks == truth["certificate_request"].is_u64()),
            "{flight:?} for {truth}"
        );
        exact += usize::from(matches!(flight.size, Some(Exact(_))));
    }
    assert!(exact > 400, "{exact}");
}

#[test]
fn a_real_servers_certificate_is_measured() {
    let scratch = Scratch::default();
    let der = scratch.openssl_certificate("a", "/CN=a", "-newkey ec -pkeyopt ec_paramgen_curve:P-384");
    for (options, asks) in [("", false), ("-verify 1", true)] {
        let (_server, port) = scratch.openssl_server("a", options);
        let flight = handshake(&scratch.openssl_client(port, "-tls1_3")).flight.unwrap();
        assert_eq!(
            (flight.size, flight.key, flight.asks_for_client_certificate),
            (Some(Exact(der.len() as u32 + 13)), Some(FlightKey::P384), Some(asks))
        );
    }
}

#[test]
fn padding_or_short_records_never_give_a_wrong_length_or_key() {
    let scratch = Scratch::default();
    let name = format!("/CN=a{}", "/OU=a-unit-with-a-long-name".repeat(20));
    let der = scratch.openssl_certificate("a", &name, "-newkey ec -pkeyopt ec_paramgen_curve:P-256");
    let truth = der.len() as u32 + 13;
    let paddings = [8, 16, 32, 48, 64, 256].map(|block| format!("-record_padding {block}"));
    for options in paddings.iter().map(String::as_str).chain(["-max_send_frag 512", "-max_send_frag 1024"]) {
        let (_server, port) = scratch.openssl_server("a", options);
        for suite in ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"] {
            let flight =
                handshake(&scratch.openssl_client(port, &format!("-ciphersuites {suite}"))).flight.unwrap();
            let is_right = match flight.size.unwrap() {
                Exact(length) => length == truth,
                AtMost(most) | Coalesced(most) | Quic(most) => most >= truth,
            };
            assert!(
                is_right && flight.key.is_none_or(|key| key == FlightKey::P256),
                "{options} {suite}: {flight:?}"
            );
        }
    }
}

#[test]
fn the_flight_is_the_same_however_the_bytes_arrive() {
    let server = Server13::new(40_000, FlightKey::P521).asking_for_client_certificate();
    for size in [1, 7, 1460, usize::MAX] {
        let found = read(Transport::Tcp, &server.answering(&Hello::new(None)), size).unwrap();
        let flight = found.handshake.flight.unwrap();
        assert_eq!((flight.size, flight.key), (Some(Exact(40_000)), Some(FlightKey::P521)));
        assert_eq!(flight.bytes as usize, server.records().iter().sum::<usize>());
    }
}

#[test]
fn an_unanswered_or_resumed_handshake_has_no_flight() {
    assert_eq!(handshake(&Server13::SMALL.answering(&Hello::new(None))[..2].to_vec()).flight, None);
    assert_eq!(handshake(&tls::resumed_13(&Hello::new(None))).flight, None);
}

#[test]
fn a_record_that_the_capture_lost_or_delayed_never_makes_a_flight_small() {
    let mut turns = tls::tls13(&Hello::new(None), 1017);
    turns.insert(2, (B, tls::record(23, &[3; 1400])));
    let whole = Flow::number(0).tcp(&turns, 1448);
    let second = whole.iter().position(|segment| segment.payload.len() == 1405).unwrap();
    assert_eq!(size_in(&whole), Some(Coalesced(2347)));

    let mut changed = whole.clone();
    changed[second].payload.truncate(100);
    assert_eq!(size_in(&changed), None);
    changed.remove(second);
    assert_eq!(size_in(&changed), None);
    changed.insert(second + 3, whole[second].clone());
    assert_eq!(size_in(&changed), Some(Coalesced(2347)));
}

#[test]
fn early_data_is_not_taken_for_the_answer() {
    let early = (A, tls::record(23, &[1; 300]));
    let mut turns = Server13::SMALL.answering(&Hello::new(None).with(42, &[]));
    turns.insert(1, early.clone());
    assert_eq!(handshake(&turns).flight.unwrap().size, Some(Exact(850)));
    let mut turns = tls::tls13(&Hello::new(None).with(42, &[]), 1017);
    turns.splice(2..2, [early, (B, tls::record(23, &[3; 2000]))]);
    assert_eq!(handshake(&turns).flight.unwrap().size, None);
}

#[test]
fn a_quic_flight_is_the_sum_of_its_distinct_packets() {
    let packet = datagrams::quic_handshake;
    let size = |more: Turns| {
        let turns = [datagrams::quic(&Hello::new(None), b"12345678", 1000), more].concat();
        read(Transport::Quic, &turns, usize::MAX).unwrap().handshake.flight?.size
    };
    let (first, second) = ((B, packet(1, 1022)), (B, packet(2, 522)));
    let (acknowledgement, answer) = ((A, packet(3, 30)), (A, [packet(4, 60), vec![0x41; 40]].concat()));
    let whole = vec![first.clone(), first.clone(), acknowledgement.clone(), second.clone(), answer.clone()];
    assert_eq!(size(whole), Some(Quic(1500)));
    assert_eq!(size(vec![first.clone(), acknowledgement]), None);
    assert_eq!(size(vec![first, (B, second.1[..200].to_vec()), answer]), None);
}
