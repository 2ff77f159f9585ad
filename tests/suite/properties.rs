//! Seeded property tests of the parsers.

use crate::{read, score};
use leafscore_core::{ClientHello, FlightKey, StoredModel, Transport};
use leafscore_engine::{EMBEDDED_MODEL, Engine, Settings};
use leafscore_input::capture::{CaptureFile, Item, Tracker};
use leafscore_tests::{
    Turns,
    certificates::{SHAPES, benign, malicious, of_shape},
    datagrams,
    net::{Capture, Flow},
    programs::Scratch,
    tls::{self, Hello, Server13},
};
use leafscore_wire::{Reorder, Side};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

type Edits = Vec<(Index, u8)>;

fn edits() -> impl Strategy<Value = Edits> {
    vec((any::<Index>(), prop_oneof![any::<u8>(), Just(0), Just(0xff), Just(0x80)]), 1..6)
}

fn edit(mut bytes: Vec<u8>, edits: &Edits) -> Vec<u8> {
    for (at, byte) in edits {
        *at.get_mut(&mut bytes) = *byte;
    }
    bytes
}

fn conversations() -> Vec<Turns> {
    let small = of_shape("webrtc-chrome", 0);
    vec![
        tls::showing(Some("a"), &small),
        tls::after(tls::SMTP, tls::showing(None, &small)),
        tls::resumed(None),
        tls::tls13(&Hello::new(None), 50),
        tls::after(tls::CONNECT, Server13::new(60, FlightKey::P256).answering(&Hello::new(None))),
        tls::after(
            &[b">\x05\x01\0", b"<\x05\0", b">\x05\x01\0\x03\x01a\0\x01"],
            tls::resumed_13(&Hello::new(None)),
        ),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn chunking_never_changes_a_result(which: Index, turn: Index, edits in edits(), size in 1..64usize) {
        let mut turns = which.get(&conversations()).clone();
        let damaged = &mut turn.get_mut(&mut turns).1;
        *damaged = edit(damaged.clone(), &edits);
        let [whole, chunked] = [usize::MAX, size].map(|size| read(Transport::Tcp, &turns, size).map(|outcome| outcome.handshake));
        prop_assert_eq!(whole, chunked);
    }

    #[test]
    fn a_hello_reads_back(ciphers in vec(0..0x0a00u16, 0..40), types in vec(100..0x0a00u16, 0..20), content in vec(any::<u8>(), 0..20)) {
        let extensions = types.iter().map(|&kind| (kind, content.clone())).collect();
        let record = Hello { ciphers: ciphers.clone(), extensions, ..Hello::new(None) }.record();
        let hello = crate::handshake(&vec![(Side::A, record)]).client.unwrap();
        prop_assert_eq!((&hello.ciphers, &hello.extensions), (&ciphers, &types));
        prop_assert_eq!(ClientHello::from_ja3(hello.ja3()), Some(hello));
    }

    #[test]
    fn a_damaged_certificate_is_scored_or_malformed(shape: Index, edits in edits()) {
        let verdict = score(&edit(of_shape(&shape.get(&SHAPES.all).name, 0), &edits));
        prop_assert!(verdict.score.is_some_and(|score| score <= 100) != verdict.hidden.is_some());
    }

    #[test]
    fn damaged_datagrams_give_a_certificate_or_a_reason(is_quic: bool, turn: Index, edits in edits()) {
        let (transport, mut turns) = match is_quic {
            true => (Transport::Quic, datagrams::quic(&Hello::new(None), b"12345678", 40)),
            false => (Transport::Dtls, datagrams::dtls(&benign(), &malicious(), 90)),
        };
        let damaged = &mut turn.get_mut(&mut turns).1;
        *damaged = edit(damaged.clone(), &edits);
        if let Some(outcome) = read(transport, &turns, usize::MAX) {
            prop_assert!(outcome.handshake.chain.is_empty() == outcome.handshake.hidden.is_some());
        }
    }

    #[test]
    fn pieces_in_any_order_give_the_stream(stream in vec(any::<u8>(), 1..200), cuts in vec((any::<Index>(), 1..50usize), 0..30)) {
        let (mut pieces, mut delivered) = (Reorder::default(), Vec::new());
        let random = cuts.iter().map(|(at, length)| (at.index(stream.len()), *length));
        for (start, length) in random.chain((0..stream.len()).step_by(7).rev().map(|start| (start, 7))) {
            pieces.insert(start as u64, &stream[start..stream.len().min(start + length)], |bytes| delivered.extend_from_slice(bytes));
        }
        prop_assert_eq!((delivered, pieces.memory()), (stream, 0));
    }

    #[test]
    fn a_damaged_capture_numbers_its_connections_without_gaps(is_pcapng: bool, edits in edits()) {
        let flows = conversations().into_iter().enumerate().flat_map(|(number, turns)| Flow::number(number).tcp(&turns, 90));
        let segments: Vec<_> = flows.chain(Flow::number(9).udp(&datagrams::dtls(b"a", b"b", 90))).collect();
        let frames: Vec<_> = segments.iter().map(|segment| segment.frame()).collect();
        let file = if is_pcapng { leafscore_tests::pcapng::pcapng(1, &[], &frames, false) } else { Capture::default().add(&segments).bytes.clone() };
        let mut tracker = Tracker::default();
        let Ok(mut file) = CaptureFile::open(std::io::Cursor::new(edit(file, &edits))) else { return Ok(()) };
        while let Ok(1..) = file.read_some(|item| if let Item::Packet(packet) = item { tracker.add(&packet) }) {}
        tracker.finish_all();
        tracker.finished().make_contiguous().sort_by_key(|connection| connection.order);
        prop_assert!(tracker.finished().iter().zip(0..).all(|(connection, order)| connection.order == order));
    }

    #[test]
    fn a_key_log_never_shows_its_secrets(edits in edits()) {
        let line = format!("SERVER_HANDSHAKE_TRAFFIC_SECRET {} {}\n", "11".repeat(32), "ab".repeat(32));
        match Tracker::default().add_secrets(&edit(line.into(), &edits)[..]) {
            Ok(found) => prop_assert!(found <= 1),
            Err(error) => prop_assert!(!error.to_string().contains("abab")),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_model_that_loads_gives_a_score(node: Index, feature: u8, threshold: i16, value: u8, is_leaf: bool) {
        use leafscore_core::{forest::StoredNode, x509::Certificate};
        let mut stored = StoredModel::from_bytes(EMBEDDED_MODEL).unwrap();
        *node.get_mut(&mut stored.forests.suspect) = if is_leaf { StoredNode::Leaf { value } } else { StoredNode::Split { feature, threshold, value } };
        if let Ok(model) = stored.load() {
            let leaf = model.examine(&malicious(), &Certificate::parse(&malicious()).unwrap());
            prop_assert!(model.judge(&leaf, &Default::default(), None).score <= Some(100));
        }
    }

    #[test]
    fn problems_in_a_list_name_lines_that_exist(edits in edits()) {
        let lines = format!("issuer,zscore\n\"/O=é\",3\n2025-01-01,{},X C&C\n10.0.0.0/8 sni=a issuer=\"É b\" # c\nkey {}\n", "ab".repeat(20), "cd".repeat(32));
        let scratch = Scratch::default();
        let path = vec![scratch.write("list", edit(lines.into(), &edits))];
        let settings = Settings { sslbl: path.clone(), ca_scores: path.clone(), allow_lists: path, anomaly: false, ..Settings::default() };
        prop_assert!(Engine::new(settings).1.iter().all(|problem| problem.line.is_none_or(|line| (1..=11).contains(&line))));
    }
}
