//! TLS over TCP, with its flights and tunnels. How the bytes are cut into chunks must not matter.
#![no_main]

mod turns;

use leafscore_core::{Route, Target, Transport};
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
    let Some(handshake) = whole else { return };
    assert_eq!(handshake.chain.is_empty(), handshake.hidden.is_some());
    // A target goes into logs and lists, and must be one when it is read back.
    if let Route::Tunnel(Some(target)) = handshake.route {
        assert_eq!(Target::parse(&target.to_string()).map(|read| read.port), Some(target.port));
    }
});
