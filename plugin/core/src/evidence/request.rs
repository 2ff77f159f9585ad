//! Who asks, and for which name.

use super::Setting;
use crate::{
    ClientStack, Observation, Route, Target, TargetHost,
    host::Host,
    lexicon::{Lexicon, Phrase, hash_text},
    names::{Likeness, Names},
};

const ALPN: u16 = 16;
const ENCRYPTED_HELLO: u16 = 0xfe0d;
/// A log may not tell a tunnel from a direct connection to the proxy.
const PROXY_PORTS: [u16; 5] = [1080, 3128, 3129, 8080, 8118];

/// What the client's side of a connection tells.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Request {
    pub setting: Setting,
    pub stack: Option<ClientStack>,
    pub(super) has_alpn: Option<bool>,
    /// The client is no browser. `None` where that cannot be told.
    pub is_program: Option<bool>,
    /// `None` unless a name on the Internet was asked for.
    pub name: Option<Name>,
}

/// What is known of the domain that was asked for.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "`Domain` describes them")]
pub struct Name {
    /// A hash that is the same in every process.
    pub domain: u64,
    pub(super) is_tenant: bool,
    pub is_well_known: bool,
    pub is_like_malware: bool,
    pub(super) is_very_like_malware: bool,
    pub is_open_service: bool,
    /// Tor's clients make up a name for each connection.
    pub is_tors: bool,
}

impl Request {
    /// The lexicon has the domains that a site has declared ordinary.
    pub fn of(seen: &Observation<'_>, setting: Setting, lexicon: &Lexicon) -> Self {
        let hello = seen.handshake.client.as_ref().filter(|hello| !hello.ciphers.is_empty());
        let (stack, has_alpn) = match (hello, seen.ja4) {
            (Some(hello), _) => (ClientStack::of(hello), Some(hello.extensions.contains(&ALPN))),
            (None, Some(ja4)) => (ClientStack::of_ja4(ja4), ja4.get(8..10).map(|alpn| alpn != "00")),
            (None, None) => (None, None),
        };
        let is_encrypted = || hello.is_none_or(|hello| hello.extensions.contains(&ENCRYPTED_HELLO));
        let may_be_tor = has_alpn != Some(true)
            && matches!(stack, None | Some(ClientStack::OpenSsl | ClientStack::Rustls));
        let describe = |host: Host<'_>| {
            let domain = Names::EMBEDDED.domain(&host)?;
            let is_well_known = domain.is_well_known
                || lexicon.is(domain.name, Phrase::Familiar)
                || is_outer_name(host.as_str()) && is_encrypted();
            let is_tors = |label: &str| {
                stack == Some(ClientStack::Tor) || may_be_tor && label.contains(char::is_numeric)
            };
            let likeness = if is_well_known { Likeness::Unlike } else { Names::EMBEDDED.likeness(&domain) };
            Some(Name {
                domain: hash_text(domain.name.as_bytes()),
                is_tenant: domain.is_tenant,
                is_well_known,
                is_like_malware: likeness >= Likeness::Like,
                is_very_like_malware: likeness == Likeness::VeryLike,
                is_open_service: domain.is_open_service,
                is_tors: !is_well_known && base32_label(host.as_str()).is_some_and(is_tors),
            })
        };
        // A famous name in the hello does not cover for the one that the proxy was given.
        let name = hosts(seen).filter_map(describe).min_by_key(|name| name.is_well_known);
        Self { setting, name, has_alpn, ..Self::default() }.by(stack)
    }

    /// Every browser offers ALPN, so an unknown stack without it is none.
    pub fn by(self, stack: Option<ClientStack>) -> Self {
        let is_program =
            stack.map(|stack| !stack.may_be_a_browser()).or((self.has_alpn == Some(false)).then_some(true));
        Self { stack, is_program, ..self }
    }

    /// Whether the server is outside, or has a public name and is reached on a proxy's port.
    pub(super) fn leaves_the_site(&self) -> bool {
        let is_proxied =
            || self.name.is_some() && self.setting.port.is_some_and(|port| PROXY_PORTS.contains(&port));
        self.setting.is_outside.is_some_and(|is_outside| is_outside || is_proxied())
    }

    /// Whether a proxy looked up a well-known name itself, so that the client cannot have borrowed it.
    pub fn is_famous_by_proxy(&self, seen: &Observation<'_>) -> bool {
        let is_public = |name: &str| Host::new(name.as_bytes()).is_public();
        self.name.is_some_and(|name| name.is_well_known)
            && matches!(&seen.handshake.route, Route::Tunnel(Some(Target { host: TargetHost::Name(name), .. })) if is_public(name))
    }

    /// The host that [`Self::name`] describes.
    pub fn host<'a>(&self, seen: &Observation<'a>) -> Option<Host<'a>> {
        let key = |host: &Host<'_>| Some(hash_text(Names::EMBEDDED.domain(host)?.name.as_bytes()));
        let wanted = self.name?.domain;
        hosts(seen).find(|host| key(host) == Some(wanted))
    }
}

/// The SNI, then the name that a proxy was given.
fn hosts<'a>(seen: &Observation<'a>) -> impl Iterator<Item = Host<'a>> + use<'a> {
    let of_tunnel = match &seen.handshake.route {
        Route::Tunnel(Some(Target { host: TargetHost::Name(name), .. })) => Some(name.as_bytes()),
        _ => None,
    };
    seen.handshake.sni().into_iter().chain(of_tunnel).map(Host::new)
}

/// The name that an encrypted hello shows stands for many sites. Browsers send a dummy of that
/// extension everywhere, so the name must say so too.
fn is_outer_name(host: &str) -> bool {
    host.split(['.', '-']).any(|word| word == "ech")
}

fn base32_label(host: &str) -> Option<&str> {
    let label = host.strip_prefix("www.")?.strip_suffix(".com")?;
    let is_base32 = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7'));
    (is_base32 && (4..=25).contains(&label.len())).then_some(label)
}
