//! DTLS and QUIC.
#![no_main]

mod turns;

use leafscore_core::Transport;
use leafscore_wire::{Reader, Side, parse_chain, quic};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for transport in [Transport::Dtls, Transport::Quic] {
        let mut reader = Reader::new(transport);
        for (is_originator, _, datagram) in turns::turns(bytes) {
            Reader::opening_id(datagram);
            reader.feed(if is_originator { Side::A } else { Side::B }, datagram);
        }
        if let Some(outcome) = reader.finish() {
            assert_eq!(outcome.handshake.chain.is_empty(), outcome.handshake.hidden.is_some());
        }
    }
    // A fuzzer cannot seal a packet, so what lies under the encryption is also read bare.
    assert!(quic::crypto_frames(bytes).map(|frame| frame.1.len()).sum::<usize>() <= bytes.len());
    assert!(parse_chain(bytes.into(), true).iter().map(<[u8]>::len).sum::<usize>() <= bytes.len());
});
