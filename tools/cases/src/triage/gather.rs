//! Takes connections, and gives the ranked rows.

use super::{
    Server, Shown, Span, ranking,
    server::{Key, MOST_NAMES, Name, Place},
};
use ahash::{AHashMap, AHashSet};
use itertools::Itertools;
use leafscore_core::{HomeNet, Route};
use leafscore_engine::Judgement;
use leafscore_input::{
    Record, Scorer,
    capture::Volume,
    verdicts::{is_flagged, standing},
};
use schnellru::{ByLength, LruMap};
use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

const TOR: &str = "Tor";
/// Connections whose bytes are still to be told.
const MOST_OPEN: u32 = 200_000;
/// An address with outside clients from this many networks is a server that the sensor stands before.
const MANY_NETWORKS: usize = 5;

pub struct Triage {
    servers: AHashMap<Key, Box<Server>>,
    names_at: AHashMap<Place, usize>,
    /// The row and client of each, by its flow.
    open: LruMap<u64, (Key, Option<IpAddr>)>,
    is_detailed: bool,
}

pub struct Case {
    /// The worst first, and the allowed ones last.
    pub servers: Vec<Server>,
    /// Certificates that no connection showed, likewise.
    pub loose: Vec<Server>,
    /// Addresses outside the home network that seem to be the site's own, with their number of clients.
    pub probably_own: BTreeMap<IpAddr, usize>,
}

impl Triage {
    /// A detailed one also keeps what a report needs: each contact's [`Activity`](super::Activity),
    /// and the benign certificates of x509.log.
    pub fn new(is_detailed: bool) -> Self {
        let open = LruMap::new(ByLength::new(MOST_OPEN));
        Self { servers: AHashMap::new(), names_at: AHashMap::new(), open, is_detailed }
    }

    pub fn add(&mut self, scorer: &Scorer, record: &Record<'_>, judgement: &Judgement) {
        let verdict = &judgement.verdict;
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
            Some(_) if verdict.maker.as_deref() == Some(TOR) => Name::Random,
            Some(_) if !is_flagged && judgement.request.name.is_some_and(|name| name.is_tors) => Name::Random,
            _ => Name::Asked(sni.map(|sni| sni.trim_end_matches('.').to_ascii_lowercase().into())),
        };
        let mut key = Key { place, name, is_allowed: verdict.allowed.is_some() };
        let server = match self.servers.get_mut(&key) {
            Some(server) => server,
            None => {
                // A proxy of unknown targets stands for many servers, which only their names tell apart.
                if matches!(key.place, Place::Direct(_) | Place::Tunnel(_, Some(_))) && sni.is_some() {
                    let names = self.names_at.entry(key.place.clone()).or_default();
                    *names += 1;
                    if *names > MOST_NAMES {
                        key.name = Name::Surplus { is_flagged };
                    }
                }
                self.servers.entry(key.clone()).or_insert_with_key(|key| Server::new(key, sni).into())
            }
        };
        server.add(scorer, record, judgement, self.is_detailed);
        if key.name == Name::Random {
            server.verdict.maker = TOR.try_into().ok();
        }
        if let Some(flow) = record.flow.filter(|_| record.is_open) {
            self.open.insert(flow, (key, record.client.map(|client| client.ip().to_canonical())));
        }
    }

    pub fn end(&mut self, flow: u64, volume: Volume) {
        if let Some((key, client)) = self.open.remove(&flow)
            && let Some(contact) =
                self.servers.get_mut(&key).and_then(|server| server.contacts.get_mut(&client))
        {
            contact.carry(Some(volume));
        }
    }

    /// Ranks the servers. `home` tells which clients are outside.
    pub fn finish(mut self, home: &HomeNet) -> Case {
        self.allow_hidden_connections();
        let mut rows: Vec<_> = self.servers.into_iter().filter(|row| !row.1.is_empty()).collect();
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let (mut servers, mut loose): (Vec<_>, Vec<_>) =
            rows.into_iter().map(|row| *row.1).partition(|server| server.address.is_some());
        let shown: AHashSet<&str> =
            servers.iter().flat_map(|server| &server.certificates).flat_map(Shown::hashes).collect();
        loose.retain(|row| !row.certificates.iter().flat_map(Shown::hashes).any(|hash| shown.contains(hash)));
        servers.iter_mut().for_each(Server::forget_probing_hosts);
        ranking::rank(&mut servers, home);
        loose.sort_by_key(|row| std::cmp::Reverse((!row.is_allowed(), row.verdict.score)));
        Case { probably_own: probably_own(&servers, home), servers, loose }
    }

    /// An entry that allows a certificate cannot match a resumed session. A client whose other
    /// connections to a server were all allowed must not come back as a lead by those. Nor must a
    /// hidden server whose allowed certificate a probe has fetched.
    fn allow_hidden_connections(&mut self) {
        let allowed: Vec<Key> = self.servers.keys().filter(|key| key.is_allowed).cloned().collect();
        for key in allowed {
            let other = Key { is_allowed: false, ..key.clone() };
            let [Some(allowed), Some(rest)] = self.servers.get_disjoint_mut([&key, &other]) else { continue };
            let is_cleared = !allowed.probes.is_empty() && !allowed.has_decoy && rest.certificates.is_empty();
            if is_cleared {
                allowed.absorb(std::mem::take(rest));
            }
            for (client, contact) in &mut allowed.contacts {
                if rest.contacts.get(client).is_some_and(|hidden| !hidden.is_judged) {
                    contact.absorb(rest.contacts.remove(client).unwrap_or_default());
                }
            }
        }
    }
}

impl Case {
    /// The servers with this [`standing`].
    pub fn count(&self, word: &str) -> usize {
        self.servers.iter().filter(|server| standing(&server.verdict) == word).count()
    }

    pub fn connections(&self) -> u64 {
        self.servers.iter().map(Server::span).sum::<Span>().connections
    }

    pub fn advice(&self) -> impl Iterator<Item = String> {
        self.probably_own.iter().map(|(address, clients)| {
            format!(
                "{clients} outside clients reached {address}, so it is probably your own, and is judged as if it \
                 were not: add it to --home-net"
            )
        })
    }
}

/// A site's own clients, even with public addresses, lie in a few networks.
fn probably_own(servers: &[Server], home: &HomeNet) -> BTreeMap<IpAddr, usize> {
    let mut strangers = BTreeMap::<IpAddr, AHashSet<IpAddr>>::new();
    for server in servers.iter().filter(|server| !server.facts.is_inside && !server.is_tunnel) {
        let Some(address) = server.ip() else { continue };
        for &client in server.contacts.keys().flatten().filter(|&&client| !home.contains(client)) {
            strangers.entry(address).or_default().insert(client);
        }
    }
    let network = |client: &IpAddr| match client {
        IpAddr::V4(client) => client.to_bits() >> 16,
        IpAddr::V6(client) => (client.to_bits() >> 96) as u32,
    };
    strangers.retain(|_, clients| clients.iter().map(network).unique().count() >= MANY_NETWORKS);
    strangers.into_iter().map(|(address, clients)| (address, clients.len())).collect()
}
