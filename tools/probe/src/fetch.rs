//! One handshake, broken off at the server's certificate.

use crate::{
    error::{FetchError, SocksError},
    socks,
    stream::Stream,
};
use leafscore_core::{Chain, ClientHello, Handshake, Hidden, Route, Target, Transport};
use leafscore_wire::{Reader, Side};
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

pub struct Request<'a> {
    pub target: &'a Target,
    /// The name to ask for. An address is not sent.
    pub sni: Option<&'a str>,
    /// A SOCKS 5 proxy, through which alone the server is then reached.
    pub proxy: Option<&'a Target>,
    /// For the whole probe.
    pub timeout: Duration,
}

#[derive(Default)]
pub struct Answer {
    /// Our own end, once connected.
    pub client: Option<SocketAddr>,
    /// The server's address, or the proxy's where only the proxy knows that.
    pub server: Option<SocketAddr>,
    /// Of our own hello it has only the name, since the rest says nothing of the server.
    pub handshake: Handshake,
    pub error: Option<FetchError>,
    /// The length of the OCSP response that came with it.
    staple: usize,
}

/// Connects once, sends no application data, and ends the handshake with an alert as soon as the
/// certificate is there. A demand for the client's own certificate thus never comes due.
pub fn fetch(request: &Request<'_>) -> Answer {
    let mut answer = Answer::default();
    let mut reader = Reader::new(Transport::Tcp);
    let keeper = Arc::new(Keeper::default());
    let outcome = answer.exchange(request, &keeper, &mut reader);

    // Up to TLS 1.2 the reader sees the certificate too, even of a server that rustls turns down.
    let seen = reader.finish().map(|outcome| outcome.handshake).unwrap_or_default();
    let (chain, staple) = keeper.0.get().cloned().unwrap_or((seen.chain, 0));
    let is_name_at_proxy = request.proxy.is_some() && request.target.address().is_none();
    answer.error = outcome.err().filter(|_| chain.is_empty());
    answer.staple = staple;
    answer.handshake = Handshake {
        client: Some(ClientHello { sni: seen.client.and_then(|hello| hello.sni), ..ClientHello::default() }),
        server: seen.server,
        hidden: chain.is_empty().then_some(Hidden::Incomplete),
        route: if is_name_at_proxy { Route::Tunnel(Some(request.target.clone())) } else { Route::Direct },
        chain,
        ..Handshake::default()
    };
    answer
}

impl Answer {
    /// The length of the Certificate message in TLS 1.3, without an OCSP response.
    pub fn certificate_bytes(&self) -> Option<u32> {
        let entries: usize = self.handshake.chain.iter().map(|der| der.len() + 5).sum();
        (entries > 0).then_some(8 + entries as u32)
    }

    /// Whether a client that saw a Certificate message of this length could have got this chain.
    pub fn could_be(&self, shown: u32) -> bool {
        let staple = if self.staple == 0 { 0 } else { self.staple as u32 + 8 };
        self.certificate_bytes().is_some_and(|bytes| shown == bytes || shown == bytes + staple)
    }

    fn exchange(
        &mut self,
        request: &Request<'_>,
        keeper: &Arc<Keeper>,
        reader: &mut Reader,
    ) -> Result<(), FetchError> {
        let deadline = Instant::now() + request.timeout;
        self.server = request.target.address().map(|address| SocketAddr::new(address, request.target.port));
        let mut tls = client(request.sni, keeper.clone())?;
        let mut stream = match request.proxy {
            Some(proxy) => self.connect(proxy, deadline).map_err(SocksError::Unreachable)?,
            None => self.connect(request.target, deadline)?,
        };
        if request.proxy.is_some() {
            socks::connect(&mut stream, request.target)?;
        }
        let mut buffer = [0; 4096];
        loop {
            send(&mut tls, &mut stream, reader)?;
            let length = stream.read(&mut buffer)?;
            let mut received = Some(&buffer[..length]).filter(|_| length > 0).ok_or(FetchError::Closed)?;
            reader.feed(Side::B, received);
            while !received.is_empty() && tls.read_tls(&mut received)? > 0 {
                if let Err(error) = tls.process_new_packets() {
                    _ = send(&mut tls, &mut stream, reader);
                    return Err(error.into());
                }
            }
        }
    }

    /// Tries each of a name's addresses.
    fn connect(&mut self, target: &Target, deadline: Instant) -> io::Result<Stream> {
        let (known, mut outcome) = (self.server, Err(io::ErrorKind::NotFound.into()));
        for address in target.to_string().to_socket_addrs()? {
            self.server = known.or(Some(address));
            outcome = Stream::connect(address, deadline);
            if let Ok(stream) = &outcome {
                self.client = stream.socket.local_addr().ok();
                break;
            }
        }
        outcome
    }
}

fn client(sni: Option<&str>, keeper: Arc<Keeper>) -> Result<ClientConnection, FetchError> {
    let name = match sni {
        Some(name) => ServerName::try_from(name.to_owned()).map_err(|_| FetchError::Name(name.into()))?,
        // rustls sends no name for an address.
        None => Ipv4Addr::UNSPECIFIED.into(),
    };
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, and a probe has no secret to keep")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(keeper)
        .with_no_client_auth();
    Ok(ClientConnection::new(config.into(), name)?)
}

fn send(tls: &mut ClientConnection, stream: &mut Stream, reader: &mut Reader) -> io::Result<()> {
    let mut bytes = Vec::new();
    while tls.wants_write() {
        tls.write_tls(&mut bytes)?;
    }
    reader.feed(Side::A, &bytes);
    stream.write_all(&bytes)
}

/// Keeps the chain and the length of its OCSP response, and trusts no one.
#[derive(Debug, Default)]
struct Keeper(OnceLock<(Chain, usize)>);

/// The alert that any client sends for a home-made certificate.
const UNTRUSTED: rustls::Error = rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer);

impl ServerCertVerifier for Keeper {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        staple: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.0.get_or_init(|| ([leaf].into_iter().chain(others).collect(), staple.len()));
        Err(UNTRUSTED)
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(UNTRUSTED)
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(UNTRUSTED)
    }

    /// No signature is checked, so every kind of key is welcome: ECDSA, EdDSA, RSA, and ML-DSA.
    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let schemes = [0x0403, 0x0503, 0x0603].into_iter().chain(0x0804..=0x080b);
        let schemes = schemes.chain([0x0401, 0x0501, 0x0601, 0x0201, 0x0203]).chain(0x0904..=0x0906);
        schemes.map(SignatureScheme::from).collect()
    }
}
