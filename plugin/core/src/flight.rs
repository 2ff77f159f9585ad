//! What the sizes of a server's encrypted handshake tell of its certificate.

use crate::named::named;
use serde::{Deserialize, Serialize};

/// A whole flight of a full TLS 1.3 or QUIC handshake, which the client has answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flight {
    /// Encrypted bytes before the client's answer.
    pub bytes: u32,
    /// `None` when the records do not have the form of a flight.
    pub size: Option<CertificateSize>,
    /// `None` unless the signature's length shows it.
    pub key: Option<FlightKey>,
    /// `None` unless the records tell the messages apart.
    pub asks_for_client_certificate: Option<bool>,
    /// Bytes that the stack adds to each record, where that shows.
    pub padding: Option<u16>,
}

/// Lengths count each message's four-byte header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CertificateSize {
    /// The Certificate message.
    Exact(u32),
    /// The most that the Certificate message can be, where padding blurs it.
    AtMost(u32),
    /// The most that the messages before Finished can be, where the records do not tell them apart.
    Coalesced(u32),
    /// All the messages in QUIC's Handshake packets.
    Quic(u32),
}

named! {
    /// A key, as the length of its signature gives it away.
    #[derive(Serialize, Deserialize)]
    FlightKey {
        Ed25519 = "ed25519",
        P256 = "p256",
        P384 = "p384",
        P521 = "p521",
        Rsa1024 = "rsa1024",
        Rsa2048 = "rsa2048",
        Rsa3072 = "rsa3072",
        Rsa4096 = "rsa4096",
    }
}
