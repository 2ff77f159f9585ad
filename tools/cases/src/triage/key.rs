//! What makes connections one row.

use leafscore_core::Target;
use std::net::SocketAddr;

/// Names past this many on one address share a row, since a client can make up one for each hello.
pub const MOST_NAMES: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub place: Place,
    pub name: Name,
    pub is_allowed: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Direct(SocketAddr),
    /// The proxy, and its target where that is known.
    Tunnel(SocketAddr, Option<Target>),
    /// A certificate from a file or from x509.log, by its hash.
    Nowhere(String),
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Name {
    Asked(Option<Box<str>>),
    /// Any that a Tor client made up.
    Random,
    /// Any past [`MOST_NAMES`]. A flagged one never joins the others.
    Surplus {
        is_flagged: bool,
    },
}
