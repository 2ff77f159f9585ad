//! TLS handshakes, byte by byte.

use crate::{Turns, prefixed};
use leafscore_core::FlightKey;
use leafscore_wire::Side::{A, B};

pub const CHANGE_CIPHER_SPEC: &[u8] = &[20, 3, 3, 0, 1, 1];
pub const RETRY_RANDOM: &[u8; 32] =
    b"\xcf\x21\xad\x74\xe5\x9a\x61\x11\xbe\x1d\x8c\x02\x1e\x65\xb8\x91\xc2\xa2\x11\x16\x7a\xbb\x8c\x5e\x07\x9e\x09\xe2\xc8\xa8\x33\x9c";

pub fn numbers(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

#[derive(Clone, Debug)]
pub struct Hello {
    pub version: u16,
    pub random: [u8; 32],
    /// Only DTLS has one.
    pub cookie: Option<Vec<u8>>,
    pub ciphers: Vec<u16>,
    pub extensions: Vec<(u16, Vec<u8>)>,
}

impl Hello {
    pub fn new(sni: Option<&str>) -> Self {
        let name = sni.map(|name| (0, prefixed(2, &[&[0], &prefixed(2, name.as_bytes())[..]].concat())));
        let others = [
            (10, prefixed(2, &numbers(&[29, 23, 24]))),
            (11, vec![1, 0]),
            (13, prefixed(2, &numbers(&[0x0403, 0x0804, 0x0401]))),
            (23, vec![]),
            (0xff01, vec![0]),
        ];
        let ciphers = vec![0xc02b, 0xc02f, 0xc02c, 0xc030, 0x009c];
        Self {
            version: 0x0303,
            random: [7; 32],
            cookie: None,
            ciphers,
            extensions: name.into_iter().chain(others).collect(),
        }
    }

    /// Adds an extension, or replaces the one of this type.
    pub fn with(mut self, kind: u16, content: &[u8]) -> Self {
        match self.extensions.iter_mut().find(|extension| extension.0 == kind) {
            Some(extension) => extension.1 = content.into(),
            None => self.extensions.push((kind, content.into())),
        }
        self
    }

    pub fn with_alpn(self, protocol: &[u8]) -> Self {
        self.with(16, &prefixed(2, &prefixed(1, protocol)))
    }

    pub fn offering_tls13(self) -> Self {
        self.with(43, &prefixed(1, &numbers(&[0x0304, 0x0303])))
    }

    pub fn body(&self) -> Vec<u8> {
        let cookie = self.cookie.as_ref().map(|cookie| prefixed(1, cookie)).unwrap_or_default();
        let ciphers = prefixed(2, &numbers(&self.ciphers));
        [
            &self.version.to_be_bytes()[..],
            &self.random,
            &[0],
            &cookie,
            &ciphers,
            &[1, 0],
            &extensions(&self.extensions),
        ]
        .concat()
    }

    pub fn record(&self) -> Vec<u8> {
        records(&message(1, &self.body()), 16_384)
    }
}

fn extensions(list: &[(u16, Vec<u8>)]) -> Vec<u8> {
    let block: Vec<u8> = list
        .iter()
        .flat_map(|(kind, content)| [&kind.to_be_bytes()[..], &prefixed(2, content)].concat())
        .collect();
    if block.is_empty() { block } else { prefixed(2, &block) }
}

pub fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind], &prefixed(3, body)[..]].concat()
}

/// Handshake bytes in records of at most `size` bytes.
pub fn records(handshake: &[u8], size: usize) -> Vec<u8> {
    handshake.chunks(size).flat_map(|chunk| record(22, chunk)).collect()
}

pub fn record(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind, 3, 3], &prefixed(2, payload)[..]].concat()
}

pub fn server_hello(version: u16, random: &[u8; 32], cipher: u16, list: &[(u16, Vec<u8>)]) -> Vec<u8> {
    [&version.to_be_bytes()[..], random, &[0], &cipher.to_be_bytes(), &[0], &extensions(list)].concat()
}

pub fn server_hello_12() -> Vec<u8> {
    message(2, &server_hello(0x0303, &[9; 32], 0xc02f, &[(0xff01, vec![0]), (23, vec![])]))
}

pub fn server_hello_13(random: &[u8; 32]) -> Vec<u8> {
    let key_share = [&[0, 29][..], &prefixed(2, &[5; 32])].concat();
    message(2, &server_hello(0x0303, random, 0x1301, &[(43, vec![3, 4]), (51, key_share)]))
}

pub fn certificate_list(chain: &[impl AsRef<[u8]>]) -> Vec<u8> {
    prefixed(3, &chain.iter().flat_map(|der| prefixed(3, der.as_ref())).collect::<Vec<_>>())
}

/// The server's first flight in TLS 1.2, not yet cut into records.
pub fn server_flight(chain: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let key_exchange = [&[3, 0, 29][..], &prefixed(1, &[5; 32]), &[4, 1], &prefixed(2, &[6; 256])].concat();
    [server_hello_12(), message(11, &certificate_list(chain)), message(12, &key_exchange), message(14, &[])]
        .concat()
}

fn finished() -> Vec<u8> {
    [CHANGE_CIPHER_SPEC, &record(22, &[0; 40])].concat()
}

fn request_and_answer() -> [(leafscore_wire::Side, Vec<u8>); 2] {
    [(A, record(23, &[1; 120])), (B, record(23, &[2; 400]))]
}

/// A whole TLS 1.2 connection.
pub fn full(hello: &Hello, chain: &[impl AsRef<[u8]>]) -> Turns {
    let key_exchange = [record(22, &message(16, &prefixed(1, &[4; 32]))), finished()].concat();
    let handshake = [
        (A, hello.record()),
        (B, records(&server_flight(chain), 16_384)),
        (A, key_exchange),
        (B, finished()),
    ];
    handshake.into_iter().chain(request_and_answer()).collect()
}

/// A TLS 1.2 connection that shows one certificate.
pub fn showing(sni: Option<&str>, leaf: &[u8]) -> Turns {
    full(&Hello::new(sni), &[leaf])
}

pub fn resumed(sni: Option<&str>) -> Turns {
    let answer = [record(22, &server_hello_12()), finished()].concat();
    let hello = Hello::new(sni).with(35, &[8; 64]);
    [(A, hello.record()), (B, answer), (A, finished())].into_iter().chain(request_and_answer()).collect()
}

/// A TLS 1.3 connection in which the server's whole flight is one record of this length.
pub fn tls13(hello: &Hello, flight: usize) -> Turns {
    tls13_records(hello, &server_hello_13(&[9; 32]), &[flight])
}

/// A TLS 1.3 connection in which the server's encrypted records have these lengths.
pub fn tls13_records(hello: &Hello, server_hello: &[u8], lengths: &[usize]) -> Turns {
    let mut answer = [&record(22, server_hello), CHANGE_CIPHER_SPEC].concat();
    answer.extend(lengths.iter().flat_map(|&length| record(23, &vec![3; length])));
    let finished = [CHANGE_CIPHER_SPEC, &record(23, &[4; 53])].concat();
    [(A, hello.clone().offering_tls13().record()), (B, answer), (A, finished)]
        .into_iter()
        .chain(request_and_answer())
        .collect()
}

/// A TLS 1.3 server that gives each message its own record, as OpenSSL and Go do.
#[derive(Clone, Copy, Debug)]
pub struct Server13 {
    /// The length of the Certificate message: for a lone certificate, its DER and 13.
    pub certificate_bytes: usize,
    pub key: FlightKey,
    pub asks_for_client_certificate: bool,
}

impl Server13 {
    /// A lone home-made certificate.
    pub const SMALL: Self = Self::new(850, FlightKey::Rsa2048);
    /// A public chain.
    pub const PUBLIC: Self = Self::new(3900, FlightKey::P256);

    pub const fn new(certificate_bytes: usize, key: FlightKey) -> Self {
        Self { certificate_bytes, key, asks_for_client_certificate: false }
    }

    pub const fn asking_for_client_certificate(self) -> Self {
        Self { asks_for_client_certificate: true, ..self }
    }

    /// The lengths of its encrypted records.
    pub fn records(self) -> Vec<usize> {
        let signature = match self.key {
            FlightKey::Ed25519 => 64,
            FlightKey::P256 => 71,
            FlightKey::P384 => 103,
            FlightKey::P521 => 139,
            FlightKey::Rsa1024 => 128,
            FlightKey::Rsa2048 => 256,
            FlightKey::Rsa3072 => 384,
            FlightKey::Rsa4096 => 512,
        };
        let request = self.asks_for_client_certificate.then_some(45);
        let pieces = (0..self.certificate_bytes).step_by(16_384);
        let certificate = pieces.map(|start| 16_384.min(self.certificate_bytes - start));
        let contents = [6].into_iter().chain(request).chain(certificate).chain([8 + signature, 36]);
        contents.map(|content| content + 17).collect()
    }

    /// A whole connection with a full handshake.
    pub fn answering(self, hello: &Hello) -> Turns {
        tls13_records(hello, &server_hello_13(&[9; 32]), &self.records())
    }
}

/// A TLS 1.3 connection that takes up an earlier session.
pub fn resumed_13(hello: &Hello) -> Turns {
    let key_share = [&[0, 29][..], &prefixed(2, &[5; 32])].concat();
    let extensions = [(43, vec![3, 4]), (51, key_share), (41, vec![0, 0])];
    let identity = prefixed(2, &[&prefixed(2, &[8; 64])[..], &[0; 4]].concat());
    let offer = [identity, prefixed(2, &prefixed(1, &[8; 32]))].concat();
    let hello = hello.clone().offering_tls13().with(45, &[1, 1]).with(41, &offer);
    tls13_records(&hello, &message(2, &server_hello(0x0303, &[9; 32], 0x1301, &extensions)), &[23, 53])
}

/// A plain-text preamble, in which `>` is the client and `<` the server, then TLS.
pub fn after(preamble: &[&[u8]], tls: Turns) -> Turns {
    preamble.iter().map(|line| (if line[0] == b'>' { A } else { B }, line[1..].to_vec())).chain(tls).collect()
}

pub const SMTP: &[&[u8]] = &[
    b"<220 mail.example ESMTP\r\n",
    b">EHLO client.example\r\n",
    b"<250-mail.example\r\n250 STARTTLS\r\n",
    b">STARTTLS\r\n",
    b"<220 Go ahead\r\n",
];
pub const CONNECT: &[&[u8]] = &[
    b">CONNECT far.example:443 HTTP/1.1\r\nHost: far.example:443\r\n\r\n",
    b"<HTTP/1.1 200 Connection established\r\n\r\n",
];
