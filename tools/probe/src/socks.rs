//! The client's side of SOCKS 5 (RFC 1928), without authentication.

use crate::error::{FetchError, SocksError};
use leafscore_core::{Target, TargetHost};
use std::{
    io::{self, Read, Write},
    net::IpAddr,
};

/// A name goes to the proxy unresolved, so that no query gives the prober away.
pub fn connect(proxy: &mut (impl Read + Write), target: &Target) -> Result<(), FetchError> {
    let greeting = proxy.write_all(&[5, 1, 0]).and_then(|()| read(proxy, 2));
    match greeting.map_err(SocksError::Unreachable)?[..] {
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
