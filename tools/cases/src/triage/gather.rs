//! Takes connections, and gives the ranked rows.

use super::{
    Server, Shown,
    key::{Key, MOST_NAMES, Name, Place},
    ranking, tor,
};
use ahash::{AHashMap, AHashSet};
use leafscore_core::{HomeNet, Route};
use leafscore_engine::Judgement;
use leafscore_input::{Record, Scorer, capture::Volume, verdicts::is_flagged};
use schnellru::{ByLength, LruMap};
use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

/// Connections whose bytes are still to be told.
const MOST_OPEN: u32 = 200_000;
/// An address with outside clients from this many networks is a server that the sensor stands before.
const MANY_NETWORKS: usize = 5;

/// Takes connections, and gives the [`Case`].
pub struct Triage {
    servers: AHashMap<Key, Box<Server>>,
    names_at: AHashMap<Place, usize>,
    /// The row and client of each, by its flow.
    open: LruMap<u64, (Key, Option<IpAddr>)>,
    is_detailed: bool,
}

/// All that some inputs show.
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

    /// Counts a record under its server.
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
            Some(_) if verdict.maker.as_deref() == Some(tor::MAKER) => Name::Random,
            _ => Name::Asked(sni.map(|sni| sni.to_ascii_lowercase().into())),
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
        if let Some(flow) = record.flow.filter(|_| record.is_open) {
            self.open.insert(flow, (key, record.client.map(|client| client.ip().to_canonical())));
        }
    }

    /// Counts what a connection carried, when it has ended.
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
        self.join_tor_names();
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
    /// What to tell the user of addresses that seem to be the site's own.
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
    for server in servers.iter().filter(|server| !server.is_inside && !server.is_tunnel) {
        for (address, &client) in
            server.contacts.keys().flatten().filter_map(|client| Some((server.ip()?, client)))
        {
            if !home.contains(client) {
                strangers.entry(address).or_default().insert(client);
            }
        }
    }
    let network = |client: &IpAddr| match client {
        IpAddr::V4(client) => client.to_bits() >> 16,
        IpAddr::V6(client) => (client.to_bits() >> 96) as u32,
    };
    strangers
        .retain(|_, clients| clients.iter().map(network).collect::<AHashSet<_>>().len() >= MANY_NETWORKS);
    strangers.into_iter().map(|(address, clients)| (address, clients.len())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::Client;
    use leafscore_core::{Hidden, Reason, Verdict, logged::Printed};
    use leafscore_engine::Engine;
    use leafscore_input::{Evidence, capture::SECOND};

    /// A client's last byte, a server, its name, its connections a minute apart, and its verdict.
    type Beacon<'a> = (u8, &'a str, &'a str, i64, Verdict);

    fn hidden() -> Verdict {
        Verdict { hidden: Some(Hidden::Tls13), ..Verdict::default() }
    }

    fn scored(score: u8, reasons: &[Reason]) -> Verdict {
        Verdict { score: Some(score), reasons: reasons.iter().copied().collect(), ..Verdict::default() }
    }

    fn case(beacons: &[Beacon<'_>]) -> Case {
        let mut triage = Triage::new(false);
        let scorer = Scorer::new(Engine::new(Default::default()).0.into());
        for (client, server, name, count, verdict) in beacons {
            let issued = Printed {
                subject: format!("CN={name}").into(),
                issuer: "CN=R1".into(),
                ..Printed::default()
            };
            for beat in 0..*count {
                let record = Record {
                    time: Some(60 * beat * SECOND),
                    client: Some(([10, 0, 0, *client], 50_000).into()),
                    server: server.parse().ok(),
                    sni: Some((*name).into()),
                    is_nameless: name.is_empty(),
                    ..Record::new(
                        0,
                        verdict.hidden.map_or(Evidence::Fields(issued.clone()), Evidence::Hidden),
                    )
                };
                let judgement = Judgement { verdict: verdict.clone(), ..scorer.judge(&record, None) };
                triage.add(&scorer, &record, &judgement);
            }
        }
        triage.finish(&Default::default())
    }

    /// The beacons are given worst first, and read in the opposite order.
    #[track_caller]
    fn assert_ranked(beacons: &[Beacon<'_>]) {
        let ranked = case(&beacons.iter().rev().cloned().collect::<Vec<_>>());
        let places: Vec<_> = ranked.servers.iter().map(|server| server.place()).collect();
        assert_eq!(places, beacons.iter().map(|beacon| beacon.1).collect::<Vec<_>>());
    }

    #[test]
    fn verdicts_come_first_then_signs_and_allowed_servers_last() {
        assert_ranked(&[
            (1, "203.0.113.1:443", "a.example.com", 1, scored(95, &[])),
            (1, "203.0.113.2:443", "", 300, scored(55, &[Reason::HomeMadeOutside])),
            (1, "203.0.113.3:443", "b.example.net", 1, scored(80, &[Reason::HomeMadeOutside])),
            (1, "203.0.113.4:4444", "", 900, hidden()),
            (1, "203.0.113.5:443", "login.example.org", 1, scored(85, &[Reason::PhishingName])),
            (1, "203.0.113.6:443", "www.example.edu", 1, scored(40, &[])),
            (1, "203.0.113.7:443", "", 900, Verdict { allowed: Some("lab".into()), ..scored(100, &[]) }),
        ]);
    }

    #[test]
    fn a_few_nameless_visits_outrank_ordinary_clockwork() {
        assert_ranked(&[
            (1, "192.168.56.4:443", "", 8, hidden()),
            (1, "198.51.100.1:993", "", 60, hidden()),
            (1, "198.51.100.2:443", "a.example.com", 130, hidden()),
            (1, "198.51.100.3:443", "b.example.com", 120, hidden()),
            (1, "198.51.100.4:443", "c.example.com", 110, hidden()),
            (1, "1.1.1.1:443", "", 2, hidden()),
        ]);
    }

    #[test]
    fn a_beacon_to_a_lone_domain_outranks_one_to_a_common_domain() {
        let benign = || scored(0, &[]);
        assert_ranked(&[
            (1, "203.0.113.1:443", "cdn.example.net", 60, benign()),
            (1, "198.51.100.1:443", "a.example.com", 300, benign()),
            (1, "198.51.100.2:443", "b.example.com", 3, benign()),
            (1, "198.51.100.3:443", "c.example.com", 2, benign()),
            (1, "198.51.100.4:443", "d.example.com", 1, benign()),
        ]);
    }

    #[test]
    fn a_client_is_ranked_by_its_own_contact() {
        let flagged = || scored(70, &[]);
        let case =
            case(&[(1, "203.0.113.1:443", "", 1, flagged()), (2, "203.0.113.1:443", "", 50, flagged())]);
        let clients = Client::all_of(&case.servers);
        assert_eq!(clients.iter().map(|client| client.concern().connections).collect::<Vec<_>>(), [50, 1]);
        assert_eq!(
            case.servers[0].clients(),
            clients.iter().map(|client| client.address).collect::<Vec<_>>()
        );
    }

    #[test]
    fn resumed_sessions_stay_with_a_client_whose_certificate_was_allowed() {
        let allowed = Verdict { allowed: Some("lab".into()), ..scored(100, &[]) };
        let at = "203.0.113.1:443";
        let case =
            case(&[(1, at, "", 1, allowed), (1, at, "", 9, hidden()), (2, at, "", 3, scored(100, &[]))]);
        let rows: Vec<_> =
            case.servers.iter().map(|row| (row.is_allowed(), row.span().connections)).collect();
        assert_eq!(rows, [(false, 3), (true, 10)]);
    }

    #[test]
    fn names_without_end_share_a_row_that_hides_nothing_flagged() {
        let names: Vec<String> = (0..3000).map(|number| format!("{number}.example.com")).collect();
        let mut beacons: Vec<Beacon<'_>> =
            names.iter().map(|name| (1, "203.0.113.1:443", &**name, 1, hidden())).collect();
        beacons.push((2, "203.0.113.1:443", "bad.example.net", 1, scored(100, &[])));
        let servers = case(&beacons).servers;
        assert_eq!((servers.len(), servers[0].clients().len()), (1026, 1));
        assert_eq!(servers.iter().map(|server| server.span().connections).sum::<u64>(), 3001);
    }
}
