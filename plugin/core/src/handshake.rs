//! What a front end saw of one connection's handshake.

use crate::{Flight, Target, named::named};
use arrayvec::ArrayVec;
use std::ops::Range;
use tls_parser::{TlsCipherAu as Au, TlsCipherKx as Kx, TlsCipherSuite};

named! {
    /// Why the server's certificate was not read.
    Hidden {
        Tls13 = "tls13",
        Quic = "quic",
        Resumed = "resumed",
        Incomplete = "incomplete",
        Intercepted = "intercepted",
        Malformed = "malformed",
        Limit = "limit",
        NoCertificate = "no_certificate",
    }
}

/// What carries the handshake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Transport {
    #[default]
    Tcp,
    Quic,
    Dtls,
}

/// How the client reached the server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Route {
    /// The packets carry the server's own address.
    #[default]
    Direct,
    /// Through an HTTP CONNECT or SOCKS proxy, whose address the packets carry, to this target.
    Tunnel(Option<Target>),
}

impl Route {
    /// Whether the packets carry a proxy's address.
    pub fn is_tunnel(&self) -> bool {
        *self != Self::Direct
    }
}

/// The part of a connection that is judged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Handshake {
    pub transport: Transport,
    /// The first ClientHello. One without an SNI says that the client named no server.
    pub client: Option<ClientHello>,
    pub server: Option<ServerHello>,
    /// The server's certificates, leaf first.
    pub chain: Chain,
    /// Why `chain` is empty. `None` stands for `Incomplete`.
    pub hidden: Option<Hidden>,
    pub flight: Option<Flight>,
    pub route: Route,
    /// Something was cut off at a limit.
    pub over_limit: bool,
}

impl Handshake {
    /// The name that the client asked for, as raw bytes.
    pub fn sni(&self) -> Option<&[u8]> {
        self.client.as_ref()?.sni.as_deref()
    }

    /// Heap bytes held, roughly.
    pub fn memory(&self) -> usize {
        let of_client = self.client.iter().flat_map(|hello| {
            [&hello.ciphers, &hello.extensions, &hello.groups, &hello.signature_algorithms]
        });
        let lists = of_client.chain(self.server.as_ref().map(|hello| &hello.extensions));
        2 * lists.map(Vec::capacity).sum::<usize>() + self.sni().map_or(0, <[u8]>::len) + self.chain.memory()
    }
}

/// Lists are in wire order, without GREASE.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub struct ClientHello {
    /// The hello's own version field. `None` when a front end knows the SNI alone.
    pub version: Option<u16>,
    /// The highest entry of `supported_versions`.
    pub highest_version: Option<u16>,
    pub ciphers: Vec<u16>,
    pub extensions: Vec<u16>,
    pub groups: Vec<u16>,
    pub point_formats: Vec<u16>,
    pub signature_algorithms: Vec<u16>,
    /// The first and last byte of the first ALPN protocol.
    pub alpn: Option<[u8; 2]>,
    pub sni: Option<Vec<u8>>,
}

/// The server's hello, and not a request to retry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub struct ServerHello {
    /// The hello's own version field.
    pub version: u16,
    /// The version in use, which `supported_versions` may override.
    pub negotiated: u16,
    pub cipher: u16,
    pub extensions: Vec<u16>,
}

impl ServerHello {
    /// Whether all that follows this hello is encrypted: TLS 1.3, its drafts, and DTLS 1.3.
    pub fn encrypts_certificate(&self) -> bool {
        matches!(self.negotiated, 0x0304 | 0x7f00..=0x7fff | 0xfb00..=0xfbff | 0xfefc)
    }

    /// Whether its suite proves the server by a shared secret, or not at all.
    pub fn needs_no_certificate(&self) -> bool {
        let is_without = |suite: &TlsCipherSuite| {
            suite.kx != Kx::Rsa && matches!(suite.au, Au::Null | Au::Psk | Au::Krb5 | Au::Srp | Au::Eccpwd)
        };
        self.cipher != 0 && TlsCipherSuite::from_id(self.cipher).is_some_and(is_without)
    }
}

/// DER certificates in one buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chain {
    bytes: Vec<u8>,
    certificates: Vec<Range<usize>>,
}

impl Chain {
    /// Certificates past this many are dropped.
    pub const MAX_LENGTH: usize = 32;

    /// Takes over a buffer, such as a Certificate message, in which the certificates lie.
    pub fn within(bytes: Vec<u8>, mut certificates: Vec<Range<usize>>) -> Self {
        certificates.truncate(Self::MAX_LENGTH);
        Self { bytes, certificates }
    }

    /// Adds a certificate, unless the chain is full.
    pub fn push(&mut self, certificate: &[u8]) {
        if self.len() < Self::MAX_LENGTH {
            self.certificates.push(self.bytes.len()..self.bytes.len() + certificate.len());
            self.bytes.extend_from_slice(certificate);
        }
    }

    /// The leaf is at place zero.
    pub fn get(&self, place: usize) -> Option<&[u8]> {
        self.bytes.get(self.certificates.get(place)?.clone())
    }

    /// The server's own certificate.
    pub fn leaf(&self) -> Option<&[u8]> {
        self.get(0)
    }

    /// The certificates, leaf first.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).filter_map(|place| self.get(place))
    }

    /// How many certificates there are.
    pub fn len(&self) -> usize {
        self.certificates.len()
    }

    /// Whether not even a leaf was seen.
    pub fn is_empty(&self) -> bool {
        self.certificates.is_empty()
    }

    /// Heap bytes held.
    pub fn memory(&self) -> usize {
        self.bytes.capacity()
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Chain {
    fn from_iter<I: IntoIterator<Item = T>>(certificates: I) -> Self {
        let certificates: ArrayVec<T, { Self::MAX_LENGTH }> =
            certificates.into_iter().take(Self::MAX_LENGTH).collect();
        let mut chain = Self::default();
        chain.bytes.reserve_exact(certificates.iter().map(|certificate| certificate.as_ref().len()).sum());
        certificates.iter().for_each(|certificate| chain.push(certificate.as_ref()));
        chain
    }
}
