//! The lengths of a TLS 1.3 flight's records, after a number that chooses the cipher suite.
#![no_main]

use leafscore_core::CertificateSize::{AtMost, Coalesced, Exact, Quic};
use leafscore_wire::flight;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let numbers: Vec<u16> = bytes.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
    let Some((suite, records)) = numbers.split_first() else { return };
    let cipher = 0x1300 + suite % 7;
    let Some(whole) = flight::read(cipher, records) else { return };
    if let Some(Exact(size) | AtMost(size) | Coalesced(size) | Quic(size)) = whole.size {
        assert!(size < whole.bytes);
    }
    // What follows Finished changes no exact length, and a cut flight gives no other.
    for count in 1..records.len() {
        if let Some(size @ Exact(_)) = flight::read(cipher, &records[..count]).and_then(|cut| cut.size) {
            assert_eq!(whole.size, Some(size));
        }
    }
});
