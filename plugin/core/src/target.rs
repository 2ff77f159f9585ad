//! A server, by address or by name.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
};

/// A server as a client names it to the network or to a proxy.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Target {
    pub host: TargetHost,
    pub port: u16,
}

/// A proxy may be given a name, and resolve it itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub enum TargetHost {
    Address(IpAddr),
    /// In lower case, without a final dot.
    Name(Box<str>),
}

impl Target {
    /// No DNS name is longer.
    const MAX_NAME: usize = 253;

    /// From a name or an address in text. `None` when it is neither.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Some(SocketAddr::new(address, port).into());
        }
        let name = host.strip_suffix('.').unwrap_or(host);
        let is_name = (1..=Self::MAX_NAME).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        is_name.then(|| Self { host: TargetHost::Name(name.to_ascii_lowercase().into()), port })
    }

    /// From `HOST:PORT`, as in a CONNECT request.
    pub fn parse(authority: &str) -> Option<Self> {
        let (host, port) = authority.rsplit_once(':')?;
        Self::new(host, port.parse().ok()?)
    }

    /// `None` where only a name is known.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            TargetHost::Address(address) => Some(address),
            TargetHost::Name(_) => None,
        }
    }
}

impl From<SocketAddr> for Target {
    fn from(server: SocketAddr) -> Self {
        Self { host: TargetHost::Address(server.ip().to_canonical()), port: server.port() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            TargetHost::Address(address) => SocketAddr::new(*address, self.port).fmt(out),
            TargetHost::Name(name) => write!(out, "{name}:{}", self.port),
        }
    }
}
