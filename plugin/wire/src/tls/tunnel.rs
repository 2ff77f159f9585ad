//! The server that a client asked an HTTP or SOCKS proxy for, before its hello.

use crate::Cursor;
use leafscore_core::{Route, Target};
use std::net::{IpAddr, SocketAddr};

/// Enough to tell a request to a proxy, or its reply, from other bytes.
const OPENING: usize = 12;

/// What one side sent before TLS, as far as it concerns a proxy.
#[derive(Clone, Default)]
pub struct Preamble {
    opening: [u8; OPENING],
    opening_length: usize,
    /// From the first request on. The search for a hello bounds it.
    requests: Vec<u8>,
    has_lost_request: bool,
}

impl Preamble {
    /// An HTTP client may make other requests first, so each of its turns can start a tunnel.
    pub fn add(&mut self, bytes: &[u8], starts_turn: bool) {
        if starts_turn && !is_request(&self.requests) {
            self.requests.clear();
        }
        let may_start = match bytes.first() {
            Some(b'C' | b'c') => starts_turn,
            Some(4 | 5 | b'P' | b'\r') => self.opening_length == 0,
            _ => false,
        };
        if may_start || !self.requests.is_empty() {
            self.requests.extend_from_slice(bytes);
            let start = self.requests.get(..OPENING);
            if start.is_some_and(|start| !is_request(start) && !start.starts_with(b"PROXY ")) {
                self.requests = Vec::new();
            }
        }
        for (slot, &byte) in self.opening[self.opening_length..].iter_mut().zip(bytes) {
            *slot = byte;
            self.opening_length += 1;
        }
    }

    /// For bytes that do not follow on from the last.
    pub fn restart(&mut self) {
        self.has_lost_request |= is_request(&std::mem::take(&mut self.requests));
        self.opening_length = 0;
    }

    pub fn memory(&self) -> usize {
        self.requests.capacity()
    }

    /// The route of the connection in which this is the client's side.
    pub fn route(&self, server: &Self) -> Route {
        if is_request(&self.requests) {
            Route::Tunnel(target(&self.requests))
        } else if self.has_lost_request || is_reply(&server.opening) {
            Route::Tunnel(None)
        } else {
            Route::Direct
        }
    }
}

/// Passes over empty lines, and the line in which a load balancer names the client.
fn trim(bytes: &[u8]) -> &[u8] {
    let mut input = Cursor(bytes.trim_ascii_start());
    if input.0.starts_with(b"PROXY ") {
        until(&mut input, b'\n');
    }
    input.0
}

fn is_request(bytes: &[u8]) -> bool {
    match trim(bytes) {
        // SOCKS 4 has its command next, and SOCKS 5 a count of methods. MySQL's length has zeros.
        [4, 1, ..] | [5, 1..=9, ..] => true,
        text => text.get(..8).is_some_and(|method| method.eq_ignore_ascii_case(b"CONNECT ")),
    }
}

fn is_reply(opening: &[u8; OPENING]) -> bool {
    matches!(opening, [0, 0x5a, ..] | [5, 0, 5, 0, ..] | [5, 2, 1, 0, ..])
        || opening.starts_with(b"HTTP/1.") && matches!(&opening[9..], b"200" | b"407")
}

/// A request is repeated for each round of authentication. Requests that differ name no target:
/// the later one may have gone through the tunnel, to a server that would like another blamed.
fn target(requests: &[u8]) -> Option<Target> {
    let (mut input, mut found) = (Cursor(requests), None);
    while is_request(input.0) {
        input.0 = trim(input.0);
        let target = match input.0[0] {
            4 => socks4(&mut input),
            5 => socks5(&mut input),
            _ => connect(&mut input),
        }?;
        if *found.get_or_insert_with(|| target.clone()) != target {
            return None;
        }
    }
    found
}

fn connect(input: &mut Cursor<'_>) -> Option<Target> {
    let line = str::from_utf8(until(input, b'\n')?).ok()?;
    while !until(input, b'\n')?.trim_ascii().is_empty() {}
    Target::parse(line.split_ascii_whitespace().nth(1)?)
}

fn socks4(input: &mut Cursor<'_>) -> Option<Target> {
    let [_version, _command, high, low, address @ ..] = input.array::<8>()?;
    let port = u16::from_be_bytes([high, low]);
    let _user = until(input, 0)?;
    match address {
        // SOCKS 4a: a name follows.
        [0, 0, 0, 1..=255] => Target::new(str::from_utf8(until(input, 0)?).ok()?, port),
        _ => Some(SocketAddr::from((address, port)).into()),
    }
}

fn socks5(input: &mut Cursor<'_>) -> Option<Target> {
    let (_version, _methods) = (input.u8()?, input.prefixed(1)?);
    if input.0.first() == Some(&1) {
        let (_version, _user, _password) = (input.u8()?, input.prefixed(1)?, input.prefixed(1)?);
    }
    let address: IpAddr = match input.array()? {
        [5, 1, 0, 1] => input.array::<4>()?.into(),
        [5, 1, 0, 4] => input.array::<16>()?.into(),
        [5, 1, 0, 3] => return Target::new(str::from_utf8(input.prefixed(1)?).ok()?, input.u16()?),
        _ => return None,
    };
    Some(SocketAddr::new(address, input.u16()?).into())
}

/// The bytes before the next `end`, which is consumed too.
fn until<'a>(input: &mut Cursor<'a>, end: u8) -> Option<&'a [u8]> {
    let bytes = input.take(memchr::memchr(end, input.0)?);
    input.u8().and(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_request_names_its_target() {
        let cases: [(&[u8], &str); 8] = [
            (b"CONNECT Far.Example.:443 HTTP/1.1\r\nHost: other.example:1\r\n\r\n", "far.example:443"),
            (b"connect [2001:db8::1]:8443 HTTP/1.0\n\n", "[2001:db8::1]:8443"),
            (b"PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\nCONNECT a:1 HTTP/1.1\r\n\r\n", "a:1"),
            (b"CONNECT a:1 HTTP/1.1\r\nX: y\r\nCONNECT b:2 HTTP/1.1\r\n\r\n", "a:1"),
            (b"\x04\x01\x01\xbb\xc0\0\x02\x01user\0", "192.0.2.1:443"),
            (b"\x04\x01\x01\xbb\0\0\0\x01\0far.example\0", "far.example:443"),
            (b"\x05\x02\0\x02\x01\x01u\x02pw\x05\x01\0\x03\x03a.b\0\x19EHLO", "a.b:25"),
            (b"\x05\x01\0\x05\x01\0\x04\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\0\x02\x01\0\x01", "192.0.2.1:1"),
        ];
        for (requests, expected) in cases {
            assert_eq!(target(requests).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn a_doubtful_request_names_none() {
        let cases: [&[u8]; 6] = [
            b"CONNECT a:1 HTTP/1.1\r\n\r\nCONNECT b:1 HTTP/1.1\r\n\r\n",
            b"CONNECT a:1080 HTTP/1.1\r\n\r\n\x04\x01\x01\xbb\xc0\0\x02\x01\0",
            b"CONNECT a HTTP/1.1\r\n\r\n",
            b"CONNECT \x1b[2J:1 HTTP/1.1\r\n\r\n",
            b"\x05\x01\0\x05\x02\0\x01\xc0\0\x02\x01\0\x01",
            b"\x05\x01\x01\x01\x01\0\x02ab\x01\x03\0\x02cd",
        ];
        for requests in cases {
            assert_eq!(target(requests), None, "{}", requests.escape_ascii());
        }
    }
}
