//! The client's side of SOCKS 5 (RFC 1928), without authentication.

use crate::FetchError;
use leafscore_core::{Target, TargetHost};
use std::{
    io::{self, Read, Write},
    net::IpAddr,
};

/// Why a proxy made no connection.
#[derive(Debug, thiserror::Error)]
pub enum SocksError {
    /// It could not be reached itself.
    #[error("cannot reach the proxy: {0}")]
    Unreachable(io::Error),
    /// Its answer was of another protocol.
    #[error("the proxy does not speak SOCKS 5")]
    NotSocks,
    /// It takes no client without credentials.
    #[error("the proxy wants a login, which probe cannot give")]
    WantsLogin,
    /// With the code of its reply.
    #[error("the proxy did not connect: {}", match .0 {
        2 => "its rules forbid it",
        3 | 4 => "the server is unreachable",
        5 => "the server refused",
        6 => "it timed out",
        _ => "it failed",
    })]
    Refused(u8),
}

/// A name goes to the proxy unresolved, so that no query gives the prober away.
pub fn connect(proxy: &mut (impl Read + Write), target: &Target) -> Result<(), FetchError> {
    proxy.write_all(&[5, 1, 0])?;
    match read(proxy, 2)?[..] {
        [5, 0] => {}
        [5, _] => return Err(SocksError::WantsLogin.into()),
        _ => return Err(SocksError::NotSocks.into()),
    }
    let host = match &target.host {
        TargetHost::Address(IpAddr::V4(address)) => [&[1][..], &address.octets()].concat(),
        TargetHost::Address(IpAddr::V6(address)) => [&[4][..], &address.octets()].concat(),
        TargetHost::Name(name) => [&[3, name.len() as u8], name.as_bytes()].concat(),
    };
    proxy.write_all(&[&[5, 1, 0], &host[..], &target.port.to_be_bytes()].concat())?;
    let bound_address = match read(proxy, 4)?[..] {
        [5, 0, _, 1] => 4,
        [5, 0, _, 4] => 16,
        [5, 0, _, 3] => read(proxy, 1)?[0].into(),
        [5, code @ 1..=255, ..] => return Err(SocksError::Refused(code).into()),
        _ => return Err(SocksError::NotSocks.into()),
    };
    read(proxy, bound_address + 2)?;
    Ok(())
}

fn read(proxy: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    proxy.read_exact(&mut bytes).map(|()| bytes)
}
