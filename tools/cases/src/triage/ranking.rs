//! What only the whole input shows of a server.

use super::{Contact, Server, Shown, Sign};
use ahash::{AHashMap, AHashSet};
use leafscore_core::{
    Basis, Hidden, HomeNet, Level, Reason, Target, TargetHost,
    evidence::{MANY_CLIENTS, Setting},
    verdict::SUSPICIOUS_FROM,
};
use std::{cmp::Reverse, net::IpAddr};

/// Ports of databases, directories, telephony, push messages, remote management and log shippers,
/// beyond those that a verdict counts as usual.
const MORE_SERVICE_PORTS: [u16; 16] =
    [989, 1433, 2376, 2379, 2380, 3269, 3306, 3478, 5044, 5228, 5349, 5432, 5671, 5986, 6514, 9997];
/// The resolvers of Cloudflare, Google, Quad9 and Azure, which are asked by their addresses.
const RESOLVERS: [&str; 13] = [
    "1.1.1.1",
    "1.0.0.1",
    "8.8.8.8",
    "8.8.4.4",
    "9.9.9.9",
    "149.112.112.112",
    "168.63.129.16",
    "2606:4700:4700::1111",
    "2606:4700:4700::1001",
    "2001:4860:4860::8888",
    "2001:4860:4860::8844",
    "2620:fe::fe",
    "2620:fe::9",
];
/// With fewer clients or addresses than this in the input, none is rare and none is popular.
const CROWD: usize = 10;

/// Gives each server its signs, and puts the worst first. Ties keep their order.
pub(super) fn rank(servers: &mut [Server], home: &HomeNet) {
    let whole = Whole::of(servers, home);
    let signs: Vec<Vec<Sign>> = servers.iter().map(|server| whole.signs(server)).collect();
    for (server, signs) in servers.iter_mut().zip(signs) {
        server.signs = signs;
        let busiest = server.contacts.iter().max_by_key(|&(client, contact)| {
            (thousandths(of_contact(contact).map(Sign::points).sum()), contact.visits, client)
        });
        server.signs = busiest.map(|(_, contact)| for_one(server, contact)).unwrap_or_default();
    }
    servers.sort_by_cached_key(|server| Reverse((rank_of(server, &server.signs), server.span().connections)));
}

/// The greater is the worse: malicious, then suspicious, then all others by their signs alone.
/// A name's looks are too weak to lift a server over those.
pub(super) fn rank_of(server: &Server, signs: &[Sign]) -> impl Ord + use<> {
    let (tier, over) = match server.verdict.level() {
        Level::Malicious => (2, server.verdict.score),
        Level::Suspicious if !signs.contains(&Sign::PhishingName) && !signs.contains(&Sign::MalwareName) => {
            (1, server.verdict.score)
        }
        _ => (0, None),
    };
    let for_score = over.map_or(0.0, |score| f32::from(score - SUSPICIOUS_FROM) / 10.0);
    (!server.is_allowed(), tier, thousandths(for_score + signs.iter().map(|sign| sign.points()).sum::<f32>()))
}

/// A server's signs with the count and rhythm of one client, the weightiest first.
pub(super) fn for_one(server: &Server, contact: &Contact) -> Vec<Sign> {
    let shared = server.signs.iter().filter(|sign| !matches!(sign, Sign::Repeated(_) | Sign::Regular(_)));
    let mut signs: Vec<Sign> = shared.copied().chain(of_contact(contact)).collect();
    signs.sort_by(|a, b| b.points().total_cmp(&a.points()));
    signs
}

fn of_contact(contact: &Contact) -> impl Iterator<Item = Sign> {
    let repeated = (contact.visits > 1).then_some(Sign::Repeated(contact.visits));
    repeated.into_iter().chain(contact.rhythm.map(Sign::Regular))
}

fn thousandths(points: f32) -> i32 {
    (1000.0 * points).round() as i32
}

type Sets<K, V> = AHashMap<K, AHashSet<V>>;

/// What each server is compared with.
struct Whole<'s> {
    home: &'s HomeNet,
    resolvers: Vec<IpAddr>,
    clients: usize,
    /// The addresses that someone asked by a name.
    named: AHashSet<&'s Target>,
    by_certificate: Sets<&'s str, &'s TargetHost>,
    by_fingerprint: Sets<&'s str, &'s TargetHost>,
    fingerprinted: usize,
}

impl<'s> Whole<'s> {
    fn of(servers: &'s [Server], home: &'s HomeNet) -> Self {
        let clients: AHashSet<_> =
            servers.iter().flat_map(|server| server.contacts.keys().flatten()).collect();
        let mut whole = Self {
            home,
            resolvers: RESOLVERS.iter().filter_map(|address| address.parse().ok()).collect(),
            clients: clients.len(),
            named: AHashSet::new(),
            by_certificate: Sets::new(),
            by_fingerprint: Sets::new(),
            fingerprinted: servers.iter().filter(|server| !fingerprints(server).is_empty()).count(),
        };
        for server in servers {
            let Some(target) = &server.target else { continue };
            whole.named.extend(server.facts.name.filter(|_| !server.is_flagged()).map(|_| target));
            for shown in server.certificates.iter().filter(|shown| shown.is_home_made) {
                whole.by_certificate.entry(&shown.id).or_default().insert(&target.host);
            }
            for fingerprint in fingerprints(server) {
                whole.by_fingerprint.entry(fingerprint).or_default().insert(&target.host);
            }
        }
        whole
    }

    /// All but those of a contact.
    fn signs(&self, server: &Server) -> Vec<Sign> {
        let (verdict, facts, certificate) = (&server.verdict, &server.facts, server.certificates.first());
        let port = server.target.as_ref().map_or(443, |target| target.port);
        let is_service = is_service(port);
        let issued = certificate.filter(|shown| !shown.is_home_made && verdict.level() == Level::Benign);
        let address = server.ip();
        let mut signs = Vec::new();
        let mut note = |holds: bool, sign| signs.extend(holds.then_some(sign));

        let has_name = if facts.is_inside { server.name().is_some() } else { facts.name.is_some() };
        let is_known_by_name = server.target.as_ref().is_some_and(|target| self.named.contains(target));
        let weight = match verdict.hidden {
            _ if is_service || issued.is_some() || is_known_by_name => 1.0,
            _ if server.sni.is_none() && !server.is_nameless => 3.0,
            // Without a handshake that hid its certificate, this may be any old client.
            Some(Hidden::Incomplete | Hidden::Resumed | Hidden::Limit) => 3.0,
            _ => 6.0,
        };
        note(!has_name, Sign::NoName(weight));
        note(![0, 443].contains(&port) && !is_service, Sign::OddPort(port));
        let is_about_name = |reason: &Reason| {
            matches!(reason, Reason::PhishingName | Reason::HostName | Reason::FamousBrand | Reason::RiskyCa)
        };
        let is_phishing =
            verdict.reasons.contains(&Reason::PhishingName) && verdict.reasons.iter().all(is_about_name);
        note(is_phishing && !certificate.is_some_and(|shown| shown.is_home_made), Sign::PhishingName);
        note(verdict.basis == Some(Basis::Name), Sign::MalwareName);

        let own_clients = server.contacts.keys().flatten().count();
        let clients = own_clients.max(facts.clients);
        if self.clients >= CROWD && clients > 0 {
            note(clients <= 2, Sign::FewClients(clients, self.clients));
            note(clients >= MANY_CLIENTS, Sign::ManyClients(clients, self.clients));
        }
        note(facts.is_new, Sign::New);
        note(facts.has_program && !is_service, Sign::NoBrowser);
        if let Some(name) = facts.name {
            let is_polled = server.contacts.values().any(|contact| contact.rhythm.is_some());
            // In a capture of one host, each of its updaters would be alone.
            let is_alone = clients == 1 && (name.is_open_service || self.clients >= CROWD);
            let is_lone_poller =
                name.is_well_known && facts.has_program && is_polled && is_alone && !is_service;
            note(is_lone_poller, Sign::LonePoller { is_open_service: name.is_open_service });
            // Anyone can ask for a famous name, so it excuses no server that is flagged.
            note(name.is_well_known && !is_lone_poller && !server.is_flagged(), Sign::WellKnown);
            note(!name.is_well_known && !server.has_other_names, Sign::LittleKnown);
        }
        let addresses = |shown: &Shown| self.by_certificate.get(&*shown.id).map_or(0, |hosts| hosts.len());
        let addresses = server.certificates.iter().map(addresses).max().unwrap_or(0);
        note(addresses > 1 && verdict.maker.is_none(), Sign::SharedCertificate(addresses));
        if let [only] = fingerprints(server) {
            let is_rare = self.by_fingerprint.get(&**only).is_some_and(|hosts| hosts.len() == 1);
            // A browser's JA3 is new each time, so one connection proves nothing.
            let is_steady = server.span().connections > 2;
            note(is_rare && is_steady && self.fingerprinted >= CROWD, Sign::RareFingerprint);
        }

        let to_organisation = issued.is_some_and(|shown| {
            shown.subject.split(", ").any(|part| part.len() > 2 && part.starts_with("O="))
        });
        note(issued.is_some(), Sign::Issued { to_organisation });
        note(verdict.maker.is_some(), Sign::Maker);
        note(address.is_some_and(|address| self.resolvers.contains(&address)), Sign::Resolver);
        let is_inbound =
            own_clients > 0 && !server.contacts.keys().flatten().any(|&client| self.home.contains(client));
        let side = match address {
            Some(address) if address.is_loopback() => Sign::Loopback,
            _ if is_inbound => Sign::Inbound,
            _ => Sign::Inside,
        };
        note(facts.is_inside, side);
        signs
    }
}

/// Such a service's clients often send no name, and come back by the clock. The web's do not.
fn is_service(port: u16) -> bool {
    let is_usual = !Setting { port: Some(port), ..Setting::default() }.has_odd_port();
    is_usual && ![443, 8443].contains(&port) || MORE_SERVICE_PORTS.contains(&port)
}

fn fingerprints(server: &Server) -> &[String] {
    if server.ja4.is_empty() { &server.ja3 } else { &server.ja4 }
}
