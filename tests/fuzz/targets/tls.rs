//! TLS over TCP. How the bytes are cut into chunks must not matter.
#![no_main]

mod turns;

use leafscore_core::Transport;
use leafscore_wire::{Reader, Side};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [whole, chunked] = [usize::MAX, 3].map(|size| {
        let mut reader = Reader::new(Transport::Tcp);
        for (is_originator, has_gap, said) in turns::turns(bytes) {
            let side = if is_originator { Side::A } else { Side::B };
            if has_gap {
                reader.gap(side);
            }
            said.chunks(size).for_each(|chunk| _ = reader.feed(side, chunk));
        }
        reader.finish().map(|outcome| outcome.handshake)
    });
    assert_eq!(whole, chunked);
    assert!(whole.is_none_or(|handshake| handshake.chain.is_empty() == handshake.hidden.is_some()));
});
