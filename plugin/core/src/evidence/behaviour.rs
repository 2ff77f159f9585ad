//! What the name and the earlier visits add to a verdict.

use super::{Request, quote};
use crate::{
    Basis, ClientStack, Leaf, Level, Observation, Reason, Rhythm, Verdict,
    lexicon::hash_text,
    names::Names,
    verdict::{MALICIOUS_FROM, SUSPICIOUS_FROM},
};
use std::net::IpAddr;

/// A server with this many clients is part of the site's ordinary life.
pub const MANY_CLIENTS: usize = 10;
const UNKNOWN_NAME_SCORE: u8 = 55;
const BEACON_SCORE: u8 = 60;
/// Mail, chat and DNS, whose clients poll by nature.
const POLLED_PORTS: [u16; 10] = [25, 110, 143, 465, 587, 853, 993, 995, 5222, 5223];

/// The server whose history a connection belongs to.
#[derive(Clone, Copy)]
pub struct Server {
    /// The same in every process, since the state file holds it.
    pub key: u64,
    /// What the key is made of.
    pub known_by: KnownBy,
    /// Its certificate or its name already speaks against it.
    pub is_doubted: bool,
    /// It shows a certificate from a proper CA, and for no little-known name.
    pub is_vouched_for: bool,
}

/// Only the first two can make a server suspect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KnownBy {
    /// A little-known domain, at whatever address.
    Domain,
    /// An outside address, asked for without a name or under one that is not its own.
    Address,
    /// A well-known host name.
    FamousName,
    /// An address that is inside, or whose client's hello was not seen.
    Other,
}

/// What the history holds on a connection's client and server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Past {
    /// When any client first reached the server, in Unix seconds.
    pub first_seen: i64,
    /// Those of the last week, counted up to [`MANY_CLIENTS`].
    pub clients: usize,
    /// It was first seen lately, when the history was at least a day old.
    pub is_new: bool,
    /// Some connection to this address had a well-known name or a proper certificate.
    pub is_vouched_for: bool,
    /// This client's.
    pub rhythm: Option<Rhythm>,
}

impl Server {
    /// `verdict` is that of the certificate. One that `is_small` cannot be a famous name's own.
    pub fn of(
        seen: &Observation<'_>,
        request: &Request,
        leaf: Option<&Leaf>,
        verdict: &Verdict,
        is_small: bool,
    ) -> Option<Self> {
        let is_foreign = || leaf.zip(seen.handshake.sni()).is_none_or(|(leaf, sni)| !leaf.covers(sni));
        let is_borrowed = || is_small || verdict.is_home_made() || verdict.maker.is_some() && is_foreign();
        let (known_by, key) = match request.name.filter(|_| request.leaves_the_site()) {
            Some(name) if !name.is_well_known => (KnownBy::Domain, name.domain),
            // A browser's visits would drown those of an implant that uses the same service.
            Some(name) if !is_borrowed() => {
                let host = hash_text(seen.handshake.sni().unwrap_or_default().trim_ascii_end());
                (
                    KnownBy::FamousName,
                    name.domain ^ host.rotate_left(1) ^ u64::from(request.is_program == Some(false)),
                )
            }
            _ if request.leaves_the_site() && request.setting.is_named.is_some() => {
                (KnownBy::Address, key_of_target(seen)?)
            }
            _ => (KnownBy::Other, key_of_target(seen)? ^ u64::from(request.setting.port?) << 8),
        };
        let is_little_known = |leaf: &Leaf| {
            leaf.hosts()
                .next()
                .is_some_and(|host| Names::EMBEDDED.domain(&host).is_some_and(|domain| !domain.is_well_known))
        };
        Some(Self {
            // A site's mail says nothing of its web server.
            key: key ^ u64::from(is_polled_by_nature(request)) << 1,
            known_by,
            is_doubted: verdict.is_home_made() || request.name.is_some_and(|name| name.is_like_malware),
            is_vouched_for: known_by == KnownBy::Address
                && verdict.level() == Level::Benign
                && verdict.maker.is_none()
                && !leaf.is_some_and(is_little_known),
        })
    }

    /// Whether its history can change a verdict.
    pub fn is_watched(&self) -> bool {
        matches!(self.known_by, KnownBy::Domain | KnownBy::Address)
    }
}

/// A hash that is the same in every process.
pub fn key_of_address(address: IpAddr) -> u64 {
    let bits = match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    };
    let mix = |word: u64| (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(mix((bits >> 64) as u64) ^ bits as u64))
}

fn key_of_target(seen: &Observation<'_>) -> Option<u64> {
    Some(match seen.target()?.host {
        crate::TargetHost::Address(address) => key_of_address(address),
        crate::TargetHost::Name(name) => !hash_text(name.as_bytes()),
    })
}

/// Adds the evidence of a name that resembles malware's, if a program that is no browser asks for it.
pub fn judge_name(verdict: &mut Verdict, seen: &Observation<'_>, request: &Request) {
    // Nearly all implants use one of these. Apps and devices, whose names are odd too, use the others.
    let is_of_implants = matches!(request.stack, Some(ClientStack::Windows | ClientStack::Go));
    let is_unknown = request.name.is_some_and(|name| {
        (name.is_very_like_malware || name.is_like_malware && is_of_implants) && !name.is_tors
    }) && request.is_program == Some(true)
        && request.leaves_the_site()
        && verdict.maker.as_deref() != Some("Tor")
        && !verdict.reasons.contains(&Reason::UnknownName);
    let Some(host) = is_unknown.then(|| request.host(seen)).flatten() else { return };
    if verdict.score < Some(SUSPICIOUS_FROM) {
        verdict.basis = Some(Basis::Name);
        verdict.raise(UNKNOWN_NAME_SCORE, Reason::UnknownName);
    }
    verdict.note(Reason::UnknownName);
    let stack = request.stack.map(|stack| format!(" ({})", stack.code())).unwrap_or_default();
    verdict.findings.push(format!(
        "a program that is no browser{stack} asks for {}, a little-known name that resembles malware's",
        quote(host.as_str())
    ));
}

/// Adds the evidence of a beacon and of a new server. Rhythm alone proves nothing, since updaters
/// keep perfect time: the server must also be rare and little known.
pub fn judge_history(verdict: &mut Verdict, request: &Request, server: &Server, past: &Past) {
    if !server.is_watched() || past.clients >= MANY_CLIENTS || verdict.reasons.contains(&Reason::Beacon) {
        return;
    }
    verdict.beacon_seconds = past.rhythm.map(|rhythm| rhythm.seconds);
    let is_home_made = verdict.is_home_made();
    let is_excused =
        !is_home_made && (past.is_vouched_for && verdict.maker.is_none() || is_polled_by_nature(request));
    if let Some(rhythm) = past.rhythm.filter(|_| !is_excused) {
        let signs = [
            server.is_doubted,
            request.is_program == Some(true),
            request.setting.has_odd_port(),
            past.is_new,
        ];
        let points = 5 * signs.into_iter().filter(|&sign| sign).count() as u8;
        let pages = is_home_made && past.is_new && is_unlike_a_home_server(request, server);
        let of_certificate = verdict.score.unwrap_or_default();
        if of_certificate < MALICIOUS_FROM {
            let score = (BEACON_SCORE.max(of_certificate + 5) + points).min(MALICIOUS_FROM - 1);
            verdict.raise(if pages { MALICIOUS_FROM } else { score }, Reason::Beacon);
            verdict.basis = Some(Basis::History);
        }
        verdict.note(Reason::Beacon);
        let place = if of_certificate < MALICIOUS_FROM { 0 } else { verdict.findings.len() };
        verdict.findings.insert(place, describe(rhythm, past.clients));
    }
    if past.is_new && verdict.score >= Some(SUSPICIOUS_FROM) && !verdict.reasons.contains(&Reason::NewServer)
    {
        verdict.note(Reason::NewServer);
        verdict.findings.push("the site had not used this server before".into());
    }
}

fn is_polled_by_nature(request: &Request) -> bool {
    request.setting.port.is_some_and(|port| POLLED_PORTS.contains(&port))
}

/// Someone's own mail, file or peer-to-peer server can be home-made, new and polled as well. It has
/// a name of its own or one under dynamic DNS, or a client that names its protocol.
fn is_unlike_a_home_server(request: &Request, server: &Server) -> bool {
    let may_be_a_peer = request.has_alpn == Some(true)
        && request.is_program != Some(false)
        && request.stack != Some(ClientStack::Windows);
    (server.known_by == KnownBy::Address
        || request.name.is_some_and(|name| name.is_like_malware && !name.is_tenant))
        && !may_be_a_peer
        && !is_polled_by_nature(request)
}

fn describe(rhythm: Rhythm, clients: usize) -> String {
    let jitter = match rhythm.jitter_percent {
        ..3 => String::new(),
        percent => format!(" ± {}%", (u32::from(percent) + 2) / 5 * 5),
    };
    let lasted = match rhythm.lasted / 60 {
        minutes @ ..120 => format!("{minutes} minutes"),
        minutes @ ..2880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    };
    let others = match clients {
        ..=1 => "no other client uses it".into(),
        2 => "one other client uses it".into(),
        _ => format!("{} other clients use it", clients - 1),
    };
    format!("every {} s{jitter} for {lasted}; {others}", rhythm.seconds)
}
