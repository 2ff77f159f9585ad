//! The captures that the benchmarks run on.

use leafscore_core::FlightKey;
use leafscore_tests::{
    Turns,
    certificates::{self, mint, of_shape},
    datagrams,
    net::{Capture, Flow, MSS, Segment},
    prefixed,
    programs::{Scratch, text},
    tls::{self, Hello, Server13, numbers},
};
use leafscore_wire::Side;
use rand::{RngExt, seq::SliceRandom};
use std::sync::LazyLock;

/// Connections that are open at once.
const CONCURRENT: usize = 50;

/// `SEED` gives other traffic of the same kinds, on which nothing was tuned.
fn seed() -> u64 {
    std::env::var("SEED").map_or(0, |seed| seed.parse().expect("SEED is a number"))
}

/// Real leaves in a random order or, without the corpus, sampled ones.
pub static LEAVES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let sampled = || {
        (0..8000)
            .map(|seed| of_shape(["public-ca", "public-ca", "public-ca", "appliance"][seed % 4], seed as u64))
            .collect()
    };
    let mut leaves: Vec<_> = certificates::corpus()
        .map_or_else(sampled, |corpus| corpus.given().iter().map(|e| e.der().to_vec()).collect());
    leaves.shuffle(&mut leafscore_lab::rng(seed(), "leaves"));
    leaves
});

/// A different certificate for each number: past the corpus, only its signature differs.
pub fn leaf(number: usize) -> Vec<u8> {
    let mut der = LEAVES[number % LEAVES.len()].clone();
    let round = ((number / LEAVES.len()) as u16).to_le_bytes();
    der.iter_mut().rev().zip(round).for_each(|(byte, mask)| *byte ^= mask);
    der
}

/// Half are a browser's, with shuffled extensions. The rest are from forty other clients.
pub fn hello(number: usize, sni: &str) -> Hello {
    let mut rng = leafscore_lab::rng(seed() << 32 | number as u64, "hello");
    let mut hello = Hello { random: rng.random(), ..Hello::new(Some(sni)) }
        .with_alpn(b"h2")
        .with(35, &[])
        .with(5, &[1, 0, 0, 0, 0]);
    hello = hello.with(13, &prefixed(2, &numbers(&[0x403, 0x804, 0x401, 0x503, 0x805, 0x501, 0x806, 0x601])));
    hello.ciphers.extend([0xcca9, 0xcca8, 0xc013, 0xc014, 0x9d, 0x2f, 0x35]);
    if number.is_multiple_of(2) {
        hello.ciphers.splice(..0, [0x2a2a, 0x1301, 0x1302, 0x1303]);
        hello = hello
            .offering_tls13()
            .with(18, &[])
            .with(27, &[2, 0, 2])
            .with(45, &[1, 1])
            .with(51, &[0; 43])
            .with(0x1a1a, &[]);
        hello.extensions.shuffle(&mut rng);
    } else {
        hello.ciphers.extend((0..rng.random_range(0..40)).map(|more| 0xc001 + more));
    }
    hello.with(21, &[0; 200])
}

pub fn handshake(number: usize, leaf: &[u8]) -> Turns {
    static INTERMEDIATE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        mint(
            "library = 'go'\nsubject = 'C=US/O=Example Trust/CN=R1'\nissuer = 'CN=Example Root'\nsigner = 'rsa4096'",
        )
    });
    let certificate = leafscore_core::x509::Certificate::parse(leaf).unwrap_or_default();
    let sni = text(certificate.host_names().next().unwrap_or(b"example.com")).replace('*', "www");
    tls::full(&hello(number, &sni), &[leaf, &INTERMEDIATE])
}

fn interleave(connections: impl Iterator<Item = Vec<Segment>>) -> Capture {
    let (mut capture, mut connections) = (Capture::default(), connections.peekable());
    while connections.peek().is_some() {
        let open: Vec<_> = connections.by_ref().take(CONCURRENT).collect();
        for step in 0..open.iter().map(Vec::len).max().unwrap_or(0) {
            open.iter()
                .filter_map(|segments| segments.get(step))
                .for_each(|segment| _ = capture.frame(&segment.frame()));
        }
    }
    capture
}

/// Whole TLS 1.2 connections, among which `distinct` certificates recur at random.
pub fn handshakes(count: usize, distinct: usize) -> Capture {
    let mut order: Vec<usize> = (0..count).map(|number| number % distinct).collect();
    order.shuffle(&mut leafscore_lab::rng(seed(), "order"));
    interleave(
        order
            .into_iter()
            .enumerate()
            .map(|(number, which)| Flow::number(number).tcp(&handshake(number, &leaf(which)), MSS)),
    )
}

/// A TLS 1.3 connection. A third are resumed, and half of the others have their flight in one record.
/// One in two hundred has a small certificate and no name.
fn hidden(number: usize, sni: &str) -> Turns {
    let bytes = 3000 + number % 2000;
    match number / 10 % 3 {
        _ if number % 200 == 1 => Server13::SMALL.answering(&Hello::new(None)),
        0 => tls::tls13(&hello(number, sni), bytes),
        1 => Server13::new(bytes, FlightKey::P256).answering(&hello(number, sni)),
        _ => tls::resumed_13(&hello(number, sni)),
    }
}

/// Whole TLS 1.3 connections.
pub fn tls13(count: usize) -> Capture {
    let sni = |number: usize| format!("www.site{}.example.com", number % 3001);
    interleave((0..count).map(|number| Flow::number(number).tcp(&hidden(number, &sni(number)), MSS)))
}

fn downloading(mut turns: Turns, kib: usize) -> Turns {
    turns.push((Side::B, tls::record(23, &[0x5a; 16_384]).repeat(kib / 16)));
    turns
}

/// Downloads of 2 MiB, half of them not TLS.
pub fn bulk(count: usize) -> Capture {
    let start = |number: usize| {
        if number.is_multiple_of(2) {
            handshake(number, &leaf(number))
        } else {
            vec![(Side::A, b"fetch\n".into())]
        }
    };
    let flow = |number: usize| {
        Flow::number(number).to(if number.is_multiple_of(2) {
            "198.51.100.1:443"
        } else {
            "198.51.100.1:9000"
        })
    };
    interleave((0..count).map(|number| flow(number).tcp(&downloading(start(number), 2048), MSS)))
}

/// Of ten connections, five are TLS 1.3, two QUIC, two TLS 1.2 and one resumed. One in fifty
/// downloads half a MiB.
pub fn mix(count: usize) -> Capture {
    interleave((0..count).map(|number| {
        let (flow, sni) = (Flow::number(number), format!("www.site{}.example.com", number % 3001));
        let turns = match number % 10 {
            0..5 => hidden(number, &sni),
            5..7 => {
                let hellos = datagrams::quic(&hello(number, &sni), &number.to_le_bytes(), 1100);
                return flow.udp(&[hellos, datagrams::quic_flight(3)].concat());
            }
            7..9 => handshake(number, &leaf(number % 2003)),
            _ => tls::resumed(Some(&sni)),
        };
        flow.tcp(&downloading(turns, if number % 50 == 0 { 512 } else { 0 }), MSS)
    }))
}

pub fn lay_out(name: &str, capture: Capture) -> Scratch {
    if let Some(folder) = std::env::var_os("KEEP_CAPTURES") {
        let file = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "") + ".pcap";
        std::fs::write(std::path::Path::new(&folder).join(file), &capture.bytes)
            .expect("the folder is writable");
    }
    Scratch::with_capture(&capture.bytes)
}
