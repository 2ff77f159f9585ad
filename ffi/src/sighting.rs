//! An observation as bytes, for one node of a cluster to tell the others.

use leafscore_core::{
    ClientHello, Flight, Handshake, Hidden, Observation, Route, ServerHello, Target, Transport,
};
use serde::{Deserialize, Serialize};
use std::net::{IpAddr, SocketAddr};

/// Comes first, so that nodes of different releases refuse each other's rather than misread them.
const VERSION: u8 = 1;
const TRANSPORTS: [Transport; 3] = [Transport::Tcp, Transport::Quic, Transport::Dtls];

#[derive(Serialize, Deserialize)]
struct Sighting<'a> {
    time: Option<i64>,
    client: Option<IpAddr>,
    server: Option<SocketAddr>,
    transport: usize,
    /// In a tunnel, its target.
    tunnel: Option<Option<Target>>,
    /// The JA3 string and the SNI.
    client_hello: Option<(String, Option<&'a [u8]>)>,
    /// The JA3S string and the version in use.
    server_hello: Option<(String, u16)>,
    #[serde(borrow)]
    chain: Vec<&'a [u8]>,
    hidden: Option<&'a str>,
    flight: Option<Flight>,
}

pub fn encode(seen: &Observation<'_>) -> Option<Vec<u8>> {
    let Observation { handshake, time, client, server, .. } = *seen;
    let sighting = Sighting {
        time,
        client,
        server,
        transport: TRANSPORTS.iter().position(|&transport| transport == handshake.transport)?,
        tunnel: handshake.route.is_tunnel().then(|| seen.target()),
        client_hello: handshake.client.as_ref().map(|hello| (hello.ja3(), hello.sni.as_deref())),
        server_hello: handshake.server.as_ref().map(|hello| (hello.ja3s(), hello.negotiated)),
        chain: handshake.chain.iter().collect(),
        hidden: handshake.hidden.map(Hidden::code),
        flight: handshake.flight,
    };
    postcard::to_extend(&sighting, vec![VERSION]).ok()
}

/// `None` for bytes that [`encode`] did not make.
pub fn decode<T>(bytes: &[u8], take: impl FnOnce(&Observation<'_>) -> T) -> Option<T> {
    let sighting: Sighting<'_> = postcard::from_bytes(bytes.strip_prefix(&[VERSION])?).ok()?;
    let handshake = Handshake {
        transport: *TRANSPORTS.get(sighting.transport)?,
        client: sighting.client_hello.map(|(ja3, sni)| ClientHello {
            sni: sni.map(<[u8]>::to_vec),
            ..ClientHello::from_ja3(&ja3).unwrap_or_default()
        }),
        server: sighting.server_hello.map(|(ja3s, negotiated)| ServerHello {
            negotiated,
            ..ServerHello::from_ja3s(&ja3s).unwrap_or_default()
        }),
        chain: sighting.chain.into_iter().collect(),
        hidden: sighting.hidden.and_then(Hidden::from_code),
        flight: sighting.flight,
        route: sighting.tunnel.map_or(Route::Direct, Route::Tunnel),
        over_limit: false,
    };
    let Sighting { time, client, server, .. } = sighting;
    Some(take(&Observation { time, client, server, ..Observation::of(&handshake) }))
}
