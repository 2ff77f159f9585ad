//! Which TLS library wrote a hello. It is told by structure, which outlasts the releases that
//! change a fingerprint's hash.

use crate::{ClientHello, named::named};
use ClientStack::*;

const STATUS: u16 = 5;
const GROUPS: u16 = 10;
const POINTS: u16 = 11;
const SIGNATURES: u16 = 13;
const HEARTBEAT: u16 = 15;
const ALPN: u16 = 16;
const STATUS_V2: u16 = 17;
const SCT: u16 = 18;
const ENCRYPT_THEN_MAC: u16 = 22;
const MASTER_SECRET: u16 = 23;
const COMPRESSION: u16 = 27;
const RECORD_LIMIT: u16 = 28;
const DELEGATION: u16 = 34;
const TICKET: u16 = 35;
const QUIC: [u16; 2] = [57, 0xffa5];
const NEXT_PROTOCOL: u16 = 13172;
const ALPS: [u16; 2] = [17513, 17613];
const CHANNEL_ID: u16 = 30032;
const RENEGOTIATION: u16 = 0xff01;
/// Not a suite, but the older way to say [`RENEGOTIATION`].
const SIGNAL_SUITE: u16 = 0xff;

/// How Windows begins its suites, from 10 back to XP.
const OF_WINDOWS: [&[u16]; 7] = [
    &[0xc02c, 0xc02b, 0xc030, 0xc02f],
    &[0xc028, 0xc027, 0xc014, 0xc013],
    &[0xc014, 0xc013, 0xc00a, 0xc009],
    &[0xc014, 0xc013, 0x39, 0x33],
    &[0x3c, 0x2f, 0x3d, 0x35],
    &[0x2f, 0x35, 0x05, 0x0a],
    &[0x04, 0x05, 0x0a, 0x09, 0x64],
];
/// Firefox's, which Tor borrows.
const OF_FIREFOX: [u16; 7] = [0xc02b, 0xc02f, 0xcca9, 0xcca8, 0xc02c, 0xc030, 0xc00a];

/// The second part of a JA4, which hashes the suites, and the most extensions that go with it.
/// Android's apps offer the suites of a browser, with fewer extensions.
const BY_JA4: [(&str, u8, ClientStack); 19] = [
    ("8daaf6152771", 14, BoringSsl),
    ("8daaf6152771", 99, Chrome),
    ("46e7e9700bed", 99, Chrome),
    ("5b57614c22b0", 13, BoringSsl),
    ("5b57614c22b0", 99, Firefox),
    ("86a278354501", 99, Firefox),
    ("a09f3c656075", 99, Apple),
    ("2802a3db6c62", 99, Apple),
    ("2b729b4bf6f3", 99, Windows),
    ("d83cc789557e", 99, Windows),
    ("4b22cbed5bed", 99, Windows),
    ("76e208dd3e22", 99, Windows),
    ("9dc949149365", 99, Go),
    ("f57a46bbacb6", 12, Go),
    ("e8f1e7e78f70", 99, OpenSsl),
    ("1d37bd780c83", 99, OpenSsl),
    ("85036bcba153", 99, OpenSsl),
    ("a33745022dd6", 99, OpenSsl),
    ("7415a186c913", 99, GnuTls),
];

named! {
    /// A client's TLS library. A program can imitate any of them.
    ClientStack {
        Chrome = "Chrome",
        Firefox = "Firefox",
        Apple = "Apple",
        Windows = "Windows",
        Go = "Go",
        Java = "Java",
        OpenSsl = "OpenSSL",
        BoringSsl = "BoringSSL",
        GnuTls = "GnuTLS",
        MbedTls = "mbedTLS",
        WolfSsl = "wolfSSL",
        Rustls = "rustls",
        Tor = "Tor",
    }
}

impl ClientStack {
    /// From no more than a JA3 string holds.
    pub fn of(hello: &ClientHello) -> Option<Self> {
        let ClientHello { ciphers, extensions, .. } = hello;
        let low = extensions.iter().fold(0, |bits, &kind| bits | 1u64.checked_shl(kind.into()).unwrap_or(0));
        let has = |kind: u16| if kind < 64 { low >> kind & 1 == 1 } else { extensions.contains(&kind) };
        let in_a_row = |kinds: &[u16]| extensions.windows(kinds.len()).any(|run| run == kinds);
        let is_of_13 = |suite: &u16| suite >> 8 == 0x13;
        let first_older = ciphers.iter().position(|suite| !is_of_13(suite) && *suite != SIGNAL_SUITE);
        let older = &ciphers[first_older.unwrap_or(ciphers.len())..];
        let is_quic = || QUIC.into_iter().any(has);
        let in_browser_order = || in_a_row(&[MASTER_SECRET, RENEGOTIATION, GROUPS, POINTS]);

        // Those that shuffle their extensions come first, since they can fall into any order.
        Some(match older {
            _ if has(DELEGATION) => Firefox,
            _ if ALPS.into_iter().any(has) => Chrome,
            [] if is_quic() && has(COMPRESSION) => {
                if has(SCT) {
                    Apple
                } else {
                    Chrome
                }
            }
            [0xc02c, 0xc02b, 0xcca9, 0xc030, 0xc02f, 0xcca8]
            | [0xc02c, 0xc02b, 0xcca9, 0xc030, 0xc02f, 0xcca8, SIGNAL_SUITE] => Rustls,
            [0xc02c, 0xc02b, ..] if has(STATUS) && has(SCT) && !ciphers.last().is_some_and(is_of_13) => Apple,
            _ if has(SCT) && has(TICKET) && has(ALPN) && (has(COMPRESSION) || has(CHANNEL_ID)) => Chrome,
            [_, .., last] if is_of_13(last) && has(SCT) => Go,
            _ if has(SCT) && (in_a_row(&[STATUS, GROUPS, POINTS]) || in_a_row(&[SCT, STATUS, GROUPS])) => Go,
            _ if has(STATUS_V2) => Java,
            [0xc024, 0xc028, 0x3d, ..] | [0xc023, 0xc027, 0x3c, ..] => Java,
            _ if older.starts_with(&OF_FIREFOX) && older.ends_with(&[SIGNAL_SUITE]) => Tor,
            _ if in_browser_order() && (has(RECORD_LIMIT) || older.starts_with(&OF_FIREFOX)) => Firefox,
            _ if has(NEXT_PROTOCOL) && in_a_row(&[GROUPS, POINTS, TICKET, NEXT_PROTOCOL]) => Firefox,
            _ if in_a_row(&[SIGNATURES, POINTS, GROUPS]) && !has(TICKET) => WolfSsl,
            _ if in_a_row(&[POINTS, GROUPS]) && has(ENCRYPT_THEN_MAC) => OpenSsl,
            _ if older.ends_with(&[SIGNAL_SUITE]) && (has(HEARTBEAT) || in_a_row(&[POINTS, GROUPS])) => {
                OpenSsl
            }
            _ if in_browser_order()
                || in_a_row(&[MASTER_SECRET, TICKET, SIGNATURES]) && older.first() != Some(&0xc02c) =>
            {
                BoringSsl
            }
            [0xc02c, 0xcca9, 0xc0ad, ..] | [0xc02b, 0xc02c, 0xc086, ..] | [0xc02c, 0xc087, ..] => GnuTls,
            _ if has(RENEGOTIATION) && OF_WINDOWS.iter().any(|start| older.starts_with(start)) => Windows,
            _ if in_a_row(&[POINTS, ENCRYPT_THEN_MAC, MASTER_SECRET]) => MbedTls,
            _ => return None,
        })
    }

    /// A JA4 hides the order of everything, so it tells only the usual sets of suites.
    pub fn of_ja4(ja4: &str) -> Option<Self> {
        let (extensions, suites) = (ja4.get(6..8)?.parse::<u8>().ok()?, ja4.get(11..23)?);
        BY_JA4.iter().find(|row| row.0 == suites && extensions <= row.1).map(|row| row.2)
    }

    /// Apple's is that of Safari and of every app alike. No browser in use has that of Windows.
    pub fn may_be_a_browser(self) -> bool {
        matches!(self, Chrome | Firefox | Apple)
    }
}
