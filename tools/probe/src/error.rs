//! What can go wrong in a probe.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{0:?} is not a name that TLS can ask for")]
    Name(String),
    #[error("no certificate came before the time-out")]
    TimedOut,
    #[error("the connection was closed before a certificate came")]
    Closed,
    #[error(transparent)]
    Network(io::Error),
    #[error(transparent)]
    Proxy(#[from] SocksError),
    #[error("the handshake failed: {0}")]
    Tls(#[from] rustls::Error),
}

impl FetchError {
    /// Whether the proxy is down or unfit, so that the server was never asked.
    pub fn is_the_proxys(&self) -> bool {
        // With these replies it may have tried.
        matches!(self, Self::Proxy(error) if !matches!(error, SocksError::Refused(1 | 4..=6)))
    }
}

impl From<io::Error> for FetchError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => Self::TimedOut,
            io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Network(error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SocksError {
    #[error("cannot reach the proxy: {0}")]
    Unreachable(io::Error),
    #[error("the proxy does not speak SOCKS 5")]
    NotSocks,
    #[error("the proxy wants a login, which probe cannot give")]
    WantsLogin,
    #[error("the proxy did not connect: {}", match .0 {
        2 => "its rules forbid it",
        3 | 4 => "the server is unreachable",
        5 => "the server refused",
        6 => "it timed out",
        _ => "it failed",
    })]
    Refused(u8),
}
