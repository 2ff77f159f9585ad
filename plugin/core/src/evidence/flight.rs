//! A hidden certificate, judged by its size. Size shows that it is home-made, not that it is malicious.

use super::Request;
use crate::{CertificateSize, Flight, FlightKey, Handshake, Transport, text::thousands};

/// Whether the flight is too short for a public CA's certificate, let alone its chain. `None`
/// when its size is unknown.
pub fn is_small(flight: &Flight) -> Option<bool> {
    // Each limit lies under the shortest public leaf with that key.
    let limit = match flight.key {
        Some(FlightKey::Ed25519) => 700,
        Some(FlightKey::P256) | None => 760,
        Some(FlightKey::P384) => 820,
        Some(FlightKey::P521 | FlightKey::Rsa1024) => 900,
        Some(FlightKey::Rsa2048) => 1200,
        Some(FlightKey::Rsa3072) => 1250,
        Some(FlightKey::Rsa4096) => 1450,
    };
    Some(match flight.size? {
        CertificateSize::Exact(bytes) | CertificateSize::AtMost(bytes) => bytes <= limit,
        // A sum hides the key, so these lie under the shortest public leaf of any kind, sent alone
        // and compressed, with its signature.
        CertificateSize::Coalesced(bytes) => bytes <= 950,
        CertificateSize::Quic(bytes) => bytes <= 1090,
    })
}

/// The flight, if it shows a home-made certificate outside. Only a client whose hello was seen can
/// be told from Tor's.
pub(super) fn home_made_outside<'a>(handshake: &'a Handshake, request: &Request) -> Option<&'a Flight> {
    let flight = handshake.flight.as_ref()?;
    handshake.client.as_ref()?.version?;
    let is_excused = request.name.is_some_and(|name| {
        // A browser takes such a certificate for a famous name only from an inspection proxy, and
        // lost packets make a QUIC flight look small.
        let is_quic = handshake.transport == Transport::Quic;
        name.is_tors
            || request.is_program != Some(true) && (name.is_well_known || is_quic)
            || name.is_well_known && is_quic
    });
    (!is_excused && request.setting.is_outside? && is_small(flight)?).then_some(flight)
}

pub(super) fn findings(flight: &Flight) -> impl Iterator<Item = String> {
    let key = flight.key.map(|key| format!(" ({})", key.code())).unwrap_or_default();
    let size = flight.size.map(|size| {
        let size = match size {
            CertificateSize::Exact(bytes) => thousands(bytes.into()),
            CertificateSize::AtMost(bytes)
            | CertificateSize::Coalesced(bytes)
            | CertificateSize::Quic(bytes) => {
                format!("at most {}", thousands(bytes.into()))
            }
        };
        format!("hidden certificate of {size} bytes{key}, too small for a public CA's")
    });
    let request = (flight.asks_for_client_certificate == Some(true))
        .then(|| "the server asks for a client certificate".into());
    size.into_iter().chain(request)
}
