//! One connection or certificate, whichever front end it came through.

use crate::{Handshake, HomeNet, Route, Target, logged::Printed};
use std::net::{IpAddr, SocketAddr};

/// What a source lacks is `None`.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Observation<'a> {
    pub handshake: &'a Handshake,
    /// The leaf as a log prints it, where the handshake has no chain.
    pub printed: Option<&'a Printed<'a>>,
    /// The leaf's SHA-1 or SHA-256 as a log gives it, likewise.
    pub fingerprint: Option<&'a [u8]>,
    /// The packet's time in Unix seconds.
    pub time: Option<i64>,
    pub client: Option<IpAddr>,
    /// The address on the packets, which in a tunnel is the proxy's.
    pub server: Option<SocketAddr>,
    /// The hash of the client's JA3 as a log gives it, where the handshake lacks the hello.
    pub ja3_hash: Option<&'a str>,
    /// Its JA4, likewise.
    pub ja4: Option<&'a str>,
    /// The sensor's networks for this connection, where they differ among its tenants.
    pub home: Option<&'a HomeNet>,
}

impl<'a> Observation<'a> {
    /// A handshake of which nothing else is known.
    pub fn of(handshake: &'a Handshake) -> Self {
        Self {
            handshake,
            printed: None,
            fingerprint: None,
            time: None,
            client: None,
            server: None,
            ja3_hash: None,
            ja4: None,
            home: None,
        }
    }

    /// Who answered the hello: in a tunnel, the proxy's target.
    pub fn target(&self) -> Option<Target> {
        match &self.handshake.route {
            Route::Direct => self.server.map(Target::from),
            Route::Tunnel(target) => target.clone(),
        }
    }
}
