//! What is safe to block of a server. An indicator is never wider than the evidence.

use crate::triage::{Case, Server, Shown, Sign};
use ahash::AHashSet;
use itertools::Itertools;
use leafscore_core::{Basis, HomeNet, Reason, Target, TargetHost, address::is_global, host::Host};
use std::net::IpAddr;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Value {
    /// An address that serves nothing innocent in the input.
    Address(IpAddr),
    /// A host name that is the server's own.
    Name(String),
    /// A certificate's SHA-1, in lower-case hex.
    Sha1(String),
    Sha256(String),
}

impl Value {
    pub fn parts(&self) -> (&'static str, String) {
        match self {
            Self::Address(address) => ("address", address.to_string()),
            Self::Name(name) => ("name", name.clone()),
            Self::Sha1(hash) => ("sha1", hash.clone()),
            Self::Sha256(hash) => ("sha256", hash.clone()),
        }
    }
}

pub struct Indicators<'c> {
    pub server: &'c Server,
    /// Its address, name and certificates, as far as each is safe.
    pub values: Vec<Value>,
    /// The narrowest blocklist entry for it, if any is safe.
    pub entry: Option<String>,
    pub withheld: Vec<String>,
}

/// The indicators of the servers that `is_chosen` takes. All others count as innocent, unless
/// they are flagged. The user answers for the addresses and names that they `named`.
pub fn indicators<'c>(
    case: &'c Case,
    is_chosen: impl Fn(&Server) -> bool,
    named: &[String],
) -> Vec<Indicators<'c>> {
    let mut innocent = AHashSet::new();
    for server in &case.servers {
        innocent.extend(server.address.filter(|_| server.is_tunnel).map(|proxy| Value::Address(proxy.ip())));
        if is_chosen(server) || server.is_flagged() {
            continue;
        }
        // Nameless connections that showed nothing are most likely the same server's.
        if server.is_allowed() || server.name().is_some() || server.verdict.score.is_some() {
            innocent.extend(server.ip().map(Value::Address));
        }
        if server.is_allowed() || server.verdict.score.is_some() {
            innocent.extend(name(server).map(Value::Name));
        }
        innocent.extend(server.certificates.iter().flat_map(hashes));
    }
    let chosen = case.servers.iter().chain(&case.loose).filter(|server| is_chosen(server));
    chosen.map(|server| Indicators::of(server, case, &innocent, named)).collect()
}

/// Each value once, with its worst server.
pub fn distinct<'i, 'c>(all: &'i [Indicators<'c>]) -> impl Iterator<Item = (&'i Value, &'c Server)> {
    let values = all.iter().flat_map(|one| one.values.iter().map(|value| (value, one.server)));
    values.unique_by(|(value, _)| *value)
}

/// Whether something holds against a value, and what.
type Objection = (bool, &'static str);

impl<'c> Indicators<'c> {
    fn of(server: &'c Server, case: &Case, innocent: &AHashSet<Value>, named: &[String]) -> Self {
        let mut all = Self { server, values: Vec::new(), entry: None, withheld: Vec::new() };
        let verdict = &server.verdict;
        let own = (
            server.ip().is_some_and(|address| case.probably_own.contains_key(&address)),
            "the server is probably your own; see --home-net",
        );
        let mut offer = |value: Value, objections: &[Objection]| {
            let shared =
                (innocent.contains(&value), "it is also a proxy's, or an allowed or unflagged server's");
            let objection =
                [&own].into_iter().chain(objections).chain([&shared]).find(|objection| objection.0);
            match objection {
                Some((_, why)) => all.withheld.push(format!("{}: {why}", value.parts().1)),
                None => all.values.push(value),
            }
            objection.is_none()
        };
        let is_named = named.iter().any(|wanted| server.is_at(wanted));
        let is_listed = verdict.reasons.contains(&Reason::ListedServer);
        let has_name = name(server).is_some_and(|name| {
            let objections = against_name(server, &name, named);
            offer(Value::Name(name), &objections)
        });
        all.entry = server.target.as_ref().and_then(|target| {
            let Some(address) = target.address() else { return has_name.then(|| format!("host {target}")) };
            let objections = against_address(server, address, is_named);
            // A CDN serves no home-made certificate, and nothing to a client that names no site.
            let is_hosted = server.name().is_some()
                && !server.certificates.first().is_some_and(|shown| shown.is_home_made);
            let hosted = (is_hosted, "its name may be one of many on a CDN or a shared host");
            if offer(Value::Address(address), &[&objections[..], &[hosted]].concat()) {
                return Some(target.to_string());
            }
            if has_name && is_against_name(server) {
                return name(server).map(|name| format!("host {name}"));
            }
            let is_sound = !own.0 && !objections.iter().any(|objection| objection.0);
            let name = plain_sni(server).filter(|_| is_sound && (has_name || is_listed || is_named))?;
            Some(format!("{target} sni={name}"))
        });
        for shown in &server.certificates {
            let may_cover_others = !shown.is_home_made && !shown.is_accused;
            let objections = [
                (verdict.maker.is_some(), "an ordinary product minted it"),
                (may_cover_others, "it may cover other sites"),
            ];
            hashes(shown).for_each(|hash| _ = offer(hash, &objections));
        }
        all
    }
}

fn against_address(server: &Server, address: IpAddr, is_named: bool) -> [Objection; 3] {
    let is_private = HomeNet::default().contains(address) && !address.is_loopback();
    [
        (server.signs.contains(&Sign::Resolver), "it is a public resolver"),
        (server.facts.is_inside && !is_named, "it is in the home network"),
        (!(is_global(address) || is_private && is_named), "it is not a public unicast address"),
    ]
}

/// Whether the verdict rests on a little-known name, or on the visits to it, wherever it is served.
fn is_against_name(server: &Server) -> bool {
    matches!(server.verdict.basis, Some(Basis::Name | Basis::History))
        && server.facts.name.is_some_and(|name| !name.is_well_known)
}

fn against_name(server: &Server, name: &str, named: &[String]) -> [Objection; 2] {
    let verdict = &server.verdict;
    let is_dialled = server.target.as_ref().is_some_and(|target| target.address().is_none());
    // A listed address says nothing against the sites on it.
    let is_owned = if verdict.reasons.contains(&Reason::ListedServer) {
        let entry = format!("\"host {name}\"");
        verdict.findings.iter().any(|finding| finding.to_ascii_lowercase().contains(&entry))
    } else {
        is_against_name(server)
            || server.has_proven_name && server.certificates.iter().any(|shown| shown.is_accused)
    };
    [
        (
            Host::new(name.as_bytes()).split().is_suffix,
            "it is a public suffix, with many owners' names under it",
        ),
        (
            !(is_owned || is_dialled || named.iter().any(|wanted| server.is_under(wanted))),
            "no verified certificate ties the name to the evidence, and a client can ask for any name",
        ),
    ]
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
