//! What Suricata's parser has found in a TLS flow.

use arrayvec::ArrayVec;
use leafscore_core::{Chain, ClientHello, Handshake, Hidden, Route, ServerHello};

/// It borrows from the parser, or from the Lua stack.
#[derive(Default, PartialEq)]
pub struct View<'a> {
    pub has_client_hello: bool,
    pub sni: Option<&'a [u8]>,
    pub ja3: Option<&'a [u8]>,
    /// `None` without a server's hello. This and `ja3s` are read only when there is no chain.
    pub is_tls13: Option<bool>,
    pub ja3s: Option<&'a [u8]>,
    /// From the first certificate that Suricata could parse.
    pub chain: ArrayVec<&'a [u8], { Chain::MAX_LENGTH }>,
}

impl View<'_> {
    pub fn handshake(&self, route: &Route) -> Handshake {
        let server = self.is_tls13.map(|is_tls13| {
            let hello = self.ja3s.and_then(ServerHello::from_ja3s).unwrap_or_default();
            ServerHello { negotiated: if is_tls13 { 0x0304 } else { hello.version }, ..hello }
        });
        Handshake {
            client: self.has_client_hello.then(|| client_hello(self.sni, self.ja3)),
            server,
            chain: Chain::from_iter(&self.chain),
            hidden: (self.is_tls13 == Some(true)).then_some(Hidden::Tls13),
            route: route.clone(),
            ..Handshake::default()
        }
    }
}

pub fn client_hello(sni: Option<&[u8]>, ja3: Option<&[u8]>) -> ClientHello {
    ClientHello { sni: sni.map(<[u8]>::to_vec), ..ja3.and_then(ClientHello::from_ja3).unwrap_or_default() }
}
