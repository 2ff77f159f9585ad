//! Where a certificate is met: on which side of the site's border, by what name, on what port.

use crate::{Observation, Route, TargetHost, host::Host};
use std::net::IpAddr;

/// The ports that IANA gives to TLS, or to protocols that are commonly upgraded to it.
const USUAL_PORTS: [u16; 19] =
    [21, 25, 110, 143, 389, 443, 465, 587, 636, 853, 990, 993, 995, 3389, 5061, 5222, 5223, 8443, 8883];
const LOCAL_SUFFIXES: [&str; 7] = ["local", "localdomain", "localhost", "lan", "internal", "corp", "home"];

/// What a source does not tell is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    /// The server is in none of the site's own networks.
    pub is_outside: Option<bool>,
    /// The client asked for the server by a name, which an address in the SNI is not.
    pub is_named: Option<bool>,
    /// The server's port, not a proxy's.
    pub port: Option<u16>,
}

impl Setting {
    /// A proxy is there to reach the outside, so a tunnel leads there unless its target says otherwise.
    pub fn of(seen: &Observation<'_>, is_home: impl Fn(IpAddr) -> bool) -> Self {
        let (is_outside, port) = match &seen.handshake.route {
            Route::Direct => seen.server.map(|server| (!is_home(server.ip()), server.port())).unzip(),
            Route::Tunnel(None) => (Some(true), None),
            Route::Tunnel(Some(target)) => {
                let is_outside = match &target.host {
                    TargetHost::Address(address) => !is_home(*address),
                    TargetHost::Name(name) => {
                        !name.rsplit('.').next().is_some_and(|top| LOCAL_SUFFIXES.contains(&top))
                    }
                };
                (Some(is_outside), Some(target.port))
            }
        };
        let is_named = seen
            .handshake
            .client
            .as_ref()
            .map(|hello| hello.sni.as_deref().is_some_and(|sni| !is_address(sni)));
        Self { is_outside, is_named, port: port.filter(|&port| port != 0) }
    }

    /// Whether the port is known, and is not one on which TLS is usually served.
    pub fn has_odd_port(self) -> bool {
        self.port.is_some_and(|port| !USUAL_PORTS.contains(&port))
    }

    /// Points that the setting adds to a home-made certificate's score.
    pub(super) fn points(self) -> u8 {
        5 * u8::from(self.is_named == Some(false)) + 5 * u8::from(self.has_odd_port())
    }

    /// `foreign_name` is an SNI that the certificate does not cover.
    pub(super) fn finding(self, foreign_name: Option<&[u8]>) -> Option<String> {
        let mut finding = String::from(if self.is_outside? { "outside server" } else { "inside server" });
        finding.extend(self.port.map(|port| format!(" on port {port}")));
        match (self.is_named, foreign_name) {
            (Some(false), _) => finding += ", asked for without a name",
            (_, Some(name)) => {
                let name = crate::text::quote(Host::new(name).as_str());
                finding += &format!(", asked for as {name}, which the certificate lacks");
            }
            _ => {}
        }
        Some(finding)
    }
}

fn is_address(sni: &[u8]) -> bool {
    // Nearly every name ends in a letter and has no colon, which spares the parser.
    (sni.last().is_some_and(u8::is_ascii_digit) || sni.contains(&b':'))
        && str::from_utf8(sni).is_ok_and(|text| {
            text.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || text.parse::<std::net::SocketAddr>().is_ok()
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ClientHello, Handshake, Target};

    fn setting(route: Route, sni: Option<&str>) -> Setting {
        let client = Some(ClientHello { sni: sni.map(Vec::from), ..ClientHello::default() });
        let handshake = Handshake { route, client, ..Handshake::default() };
        let seen = Observation { server: "10.0.0.1:3128".parse().ok(), ..Observation::of(&handshake) };
        Setting::of(&seen, |address| matches!(address, IpAddr::V4(address) if address.is_private()))
    }

    #[test]
    fn a_tunnel_is_placed_by_its_target() {
        let through = |target| setting(Route::Tunnel(Target::parse(target)), None);
        assert_eq!(setting(Route::Direct, None).is_outside, Some(false));
        assert_eq!(
            through("192.0.2.1:449").finding(None).unwrap(),
            "outside server on port 449, asked for without a name"
        );
        let places = ["10.1.1.1:443", "nas.lan:443", "a.example:443", "unknown"]
            .map(|target| through(target).is_outside);
        assert_eq!(places, [false, false, true, true].map(Some));
    }

    #[test]
    fn an_address_is_no_name() {
        let named = ["192.0.2.1", "192.0.2.1:443", "[2001:db8::a]", "web1"]
            .map(|sni| setting(Route::Direct, Some(sni)).is_named);
        assert_eq!(named, [false, false, false, true].map(Some));
        assert_eq!(Setting::of(&Observation::of(&Handshake::default()), |_| true), Setting::default());
    }
}
