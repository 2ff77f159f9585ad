//! The indicators of some servers that are safe to act on, and the formats that carry them.

mod formats;

pub use formats::{blocklist, stix, suricata_dataset, zeek_intel};

use crate::triage::{Case, Server, Shown, Sign};
use ahash::AHashSet;
use leafscore_core::{Reason, Target, TargetHost, host::Host, verdict::SUSPICIOUS_FROM};
use std::net::IpAddr;

/// Something to block or to watch for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Value {
    /// An address that serves nothing innocent in the input.
    Address(IpAddr),
    /// A host name that is the server's own.
    Name(String),
    /// A certificate's SHA-1, in lower-case hex.
    Sha1(String),
    /// Its SHA-256, likewise.
    Sha256(String),
}

impl Value {
    /// Its kind, and its text.
    pub fn parts(&self) -> (&'static str, String) {
        match self {
            Self::Address(address) => ("address", address.to_string()),
            Self::Name(name) => ("name", name.clone()),
            Self::Sha1(hash) => ("sha1", hash.clone()),
            Self::Sha256(hash) => ("sha256", hash.clone()),
        }
    }
}

/// What may be exported of one server.
pub struct Indicators<'c> {
    /// The row that they are of.
    pub server: &'c Server,
    /// Its address, name and certificates, as far as each is safe.
    pub values: Vec<Value>,
    /// What was left out, each with the reason.
    pub withheld: Vec<String>,
}

/// The indicators of the servers that `is_chosen` takes. All others count as innocent, unless
/// they are flagged. With `is_vouched`, the user named these servers, and so answers for one
/// that is inside or whose name no certificate proves.
pub fn indicators<'c>(
    case: &'c Case,
    is_chosen: impl Fn(&Server) -> bool,
    is_vouched: bool,
) -> Vec<Indicators<'c>> {
    let mut innocent = AHashSet::new();
    for server in &case.servers {
        innocent.extend(server.address.filter(|_| server.is_tunnel).map(|proxy| Value::Address(proxy.ip())));
        if is_chosen(server) || server.is_flagged() {
            continue;
        }
        // Nameless connections that showed nothing are most likely the same server's.
        if server.is_allowed() || server.name().is_some() || server.verdict.score.is_some() {
            innocent.extend(address(server).map(Value::Address));
        }
        if server.is_allowed() || server.verdict.score.is_some() {
            innocent.extend(name(server).map(Value::Name));
        }
        innocent.extend(server.certificates.iter().flat_map(hashes));
    }
    let chosen = case.servers.iter().chain(&case.loose).filter(|server| is_chosen(server));
    chosen.map(|server| Indicators::of(server, &innocent, is_vouched)).collect()
}

/// Each value once, with its worst server.
pub fn distinct<'i, 'c>(all: &'i [Indicators<'c>]) -> impl Iterator<Item = (&'i Value, &'c Server)> {
    let mut seen = AHashSet::new();
    let values = all.iter().flat_map(|one| one.values.iter().map(|value| (value, one.server)));
    values.filter(move |(value, _)| seen.insert(*value))
}

impl<'c> Indicators<'c> {
    fn of(server: &'c Server, innocent: &AHashSet<Value>, is_vouched: bool) -> Self {
        let mut all = Self { server, values: Vec::new(), withheld: Vec::new() };
        let mut offer = |value: Value, objections: &[(bool, &str)]| {
            let shared =
                (innocent.contains(&value), "it is also a proxy's, or an allowed or unflagged server's");
            match objections.iter().chain([&shared]).find(|objection| objection.0) {
                Some((_, why)) => all.withheld.push(format!("{}: {why}", value.parts().1)),
                None => all.values.push(value),
            }
        };
        let verdict = &server.verdict;
        let is_issued = server.certificates.first().is_some_and(|shown| !shown.is_home_made);
        // A CDN serves no home-made certificate, and nothing to a client that names no site.
        let may_be_hosted = server.name().is_some() && (is_issued || verdict.score.is_none());
        if let Some(address) = address(server) {
            let objections = [
                (server.signs.contains(&Sign::Resolver), "it is a public resolver"),
                (server.is_inside && !is_vouched, "it is in the home network"),
                (may_be_hosted, "its name may be one of many on a CDN or a shared host"),
            ];
            offer(Value::Address(address), &objections);
        }
        if let Some(name) = name(server) {
            let is_dialled = server.target.as_ref().is_some_and(|target| target.address().is_none());
            let is_borrowed = verdict.reasons.contains(&Reason::SniMismatch);
            let is_proven =
                is_dialled || !is_borrowed && (is_issued || is_vouched && server.certificates.is_empty());
            offer(
                Value::Name(name),
                &[(!is_proven, "no CA's certificate shows that the name is this server's")],
            );
        }
        let is_only_listed = is_issued && verdict.reasons.contains(&Reason::ListedServer);
        for shown in &server.certificates {
            let objections = [
                (verdict.maker.is_some(), "an ordinary product minted it"),
                (
                    !shown.is_home_made && (is_only_listed || shown.score < Some(SUSPICIOUS_FROM)),
                    "it may cover other sites",
                ),
            ];
            hashes(shown).for_each(|hash| offer(hash, &objections));
        }
        all
    }
}

fn address(server: &Server) -> Option<IpAddr> {
    server.target.as_ref()?.address()
}

/// Only a well-formed public name: anything else could break out of a line or a pattern.
fn name(server: &Server) -> Option<String> {
    let host = match server.target.as_ref().map(|target| &target.host) {
        Some(TargetHost::Name(dialled)) => dialled.clone(),
        _ => plain_sni(server)?,
    };
    Host::new(host.as_bytes()).is_public().then(|| host.into())
}

fn plain_sni(server: &Server) -> Option<Box<str>> {
    match Target::new(server.name().filter(|_| !server.has_other_names)?, 0)?.host {
        TargetHost::Name(name) => Some(name),
        TargetHost::Address(_) => None,
    }
}

fn hashes(shown: &Shown) -> impl Iterator<Item = Value> {
    shown.sha1.clone().map(Value::Sha1).into_iter().chain(shown.sha256.clone().map(Value::Sha256))
}
