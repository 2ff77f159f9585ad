//! Sums connections up by server and by client, and ranks them. Memory grows with the servers
//! and their clients, not with the connections.

mod activity;
mod clients;
mod contact;
mod server;
mod signs;
mod tor;

pub use activity::{Activity, Timeline};
pub use clients::Client;
pub use contact::{Contact, Span};
pub use server::{Server, Shown};
pub use signs::Sign;

use ahash::AHashMap;
use leafscore_core::{Level, Route, Target, Verdict};
use leafscore_engine::HomeNet;
use leafscore_input::Record;
use std::net::SocketAddr;

/// Names past this many on one address share a row, since a client can make up one for each hello.
const MOST_NAMES: usize = 1024;

/// What makes connections one row.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    place: Place,
    name: Name,
    is_allowed: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Place {
    Direct(SocketAddr),
    /// The proxy, and its target where that is known.
    Tunnel(SocketAddr, Option<Target>),
    /// A certificate from a file or from x509.log, by its hash.
    Nowhere(String),
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Name {
    Asked(Option<Box<str>>),
    /// Any that a Tor client made up.
    Random,
    /// Any past [`MOST_NAMES`]. A flagged one never joins the others.
    Surplus {
        is_flagged: bool,
    },
}

/// Takes connections in any order, and gives the [`Case`].
#[derive(Default)]
pub struct Triage {
    servers: AHashMap<Key, Box<Server>>,
    names_at: AHashMap<Place, usize>,
    is_detailed: bool,
}

/// All that some inputs show.
pub struct Case {
    /// The worst first, and the allowed ones last.
    pub servers: Vec<Server>,
    /// Certificates that no connection showed, likewise.
    pub loose: Vec<Server>,
}

impl Triage {
    /// One that also keeps what a report needs: each contact's [`Activity`], and the benign
    /// certificates of x509.log.
    pub fn detailed() -> Self {
        Self { is_detailed: true, ..Self::default() }
    }

    /// Counts a record under its server.
    pub fn add(&mut self, record: &Record<'_>, verdict: &Verdict) {
        let is_flagged = is_flagged(verdict);
        let server = record.server.map(|server| SocketAddr::new(server.ip().to_canonical(), server.port()));
        let place = match (server, &record.route) {
            (Some(server), Route::Direct) => Place::Direct(server),
            (Some(proxy), Route::Tunnel(target)) => Place::Tunnel(proxy, target.clone()),
            (None, _) if record.count == 0 && !is_flagged && !self.is_detailed => return,
            (None, _) => Place::Nowhere(record.certificate_id().unwrap_or_default()),
        };
        let sni = record.sni.as_deref().filter(|sni| !sni.is_empty());
        let name = match sni {
            Some(_) if verdict.maker.as_deref() == Some(tor::MAKER) => Name::Random,
            _ => Name::Asked(sni.map(|sni| sni.to_ascii_lowercase().into())),
        };
        let mut key = Key { place, name, is_allowed: verdict.allowed.is_some() };
        if let Some(server) = self.servers.get_mut(&key) {
            return server.add(record, verdict, self.is_detailed);
        }
        // A proxy of unknown targets stands for many servers, which only their names tell apart.
        if matches!(key.place, Place::Direct(_) | Place::Tunnel(_, Some(_))) && sni.is_some() {
            let names = self.names_at.entry(key.place.clone()).or_default();
            *names += 1;
            if *names > MOST_NAMES {
                key.name = Name::Surplus { is_flagged };
            }
        }
        let server = self.servers.entry(key).or_insert_with_key(|key| Server::new(key, sni).into());
        server.add(record, verdict, self.is_detailed);
    }

    /// Ranks the servers. `home` tells which of them are outside.
    pub fn finish(mut self, home: &HomeNet) -> Case {
        self.join_tor_names();
        self.allow_hidden_connections();
        let mut rows: Vec<_> = self.servers.into_iter().filter(|row| !row.1.contacts.is_empty()).collect();
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let (mut servers, mut loose): (Vec<_>, Vec<_>) =
            rows.into_iter().map(|row| *row.1).partition(|server| server.address.is_some());
        let shown: ahash::AHashSet<&str> =
            servers.iter().flat_map(|server| &server.certificates).flat_map(Shown::hashes).collect();
        loose.retain(|row| !row.certificates.iter().flat_map(Shown::hashes).any(|hash| shown.contains(hash)));
        signs::rank(&mut servers, home);
        loose.sort_by_key(|row| std::cmp::Reverse((!row.is_allowed(), row.verdict.score)));
        Case { servers, loose }
    }

    /// Tor asks a relay by a new name each time, and its certificate may never have shown.
    fn join_tor_names(&mut self) {
        let mut candidates = AHashMap::<(Place, bool), Vec<Box<str>>>::new();
        for (key, server) in &self.servers {
            if let Name::Asked(Some(name)) = &key.name
                && server.certificates.is_empty()
                && tor::could_be_made_up(name, server.span().connections)
            {
                candidates.entry((key.place.clone(), key.is_allowed)).or_default().push(name.clone());
            }
        }
        for ((place, is_allowed), mut names) in candidates {
            let key = |name| Key { place: place.clone(), name, is_allowed };
            let is_known = self.servers.contains_key(&key(Name::Random));
            if !is_known && !tor::are_random(&names) {
                continue;
            }
            names.sort_unstable();
            let mut relay = self.servers.remove(&key(Name::Random));
            for server in
                names.into_iter().filter_map(|name| self.servers.remove(&key(Name::Asked(Some(name)))))
            {
                match &mut relay {
                    Some(relay) => relay.absorb(*server),
                    None => relay = Some(server),
                }
            }
            if let Some(mut relay) = relay {
                relay.has_other_names = true;
                relay.verdict.maker = tor::MAKER.try_into().ok();
                self.servers.insert(key(Name::Random), relay);
            }
        }
    }

    /// An entry that allows a certificate cannot match a resumed session. A client whose other
    /// connections to a server were all allowed must not come back as a lead by those.
    fn allow_hidden_connections(&mut self) {
        let allowed: Vec<Key> = self.servers.keys().filter(|key| key.is_allowed).cloned().collect();
        for key in allowed {
            let other = Key { is_allowed: false, ..key.clone() };
            let [Some(allowed), Some(rest)] = self.servers.get_disjoint_mut([&key, &other]) else { continue };
            for (client, contact) in &mut allowed.contacts {
                if rest.contacts.get(client).is_some_and(|hidden| !hidden.is_judged) {
                    contact.absorb(rest.contacts.remove(client).unwrap_or_default());
                }
            }
        }
    }
}

/// Whether a verdict is suspicious or malicious, allowed or not.
pub fn is_flagged(verdict: &Verdict) -> bool {
    matches!(verdict.level(), Level::Suspicious | Level::Malicious)
}

/// The verdict in a word, where `allowed` takes the place of any other.
pub fn standing(verdict: &Verdict) -> &'static str {
    if verdict.allowed.is_some() { "allowed" } else { verdict.level().code() }
}

/// Of two verdicts, the greater speaks for both: the one that is not allowed, has the higher
/// score, saw the certificate, or got further into the handshake.
pub(crate) fn gravity(verdict: &Verdict) -> impl Ord + use<> {
    let why_hidden = verdict.hidden.map(|why| why as u8);
    (verdict.allowed.is_none(), verdict.score, std::cmp::Reverse(why_hidden), verdict.reasons.len())
}
