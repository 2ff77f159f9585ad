//! One row of the triage.

use super::{Contact, Sign, Span};
use ahash::AHashMap;
use itertools::Itertools;
use leafscore_core::{Basis, Level, Reason, Target, Verdict, evidence};
use leafscore_engine::Judgement;
use leafscore_input::{
    Evidence, Record, Scorer,
    capture::{SECOND, Volume},
    verdicts::{gravity, is_flagged},
};
use serde_json::{Value, json};
use std::{
    cmp::Reverse,
    net::{IpAddr, SocketAddr},
};

/// Certificates and fingerprints kept for one server. A browser has a new JA3 for each hello.
const KEPT: usize = 8;

/// An address, a port and a name, with the clients that asked for it.
#[derive(Default)]
pub struct Server {
    /// Where the packets went, which in a tunnel is the proxy. `None` for a certificate alone.
    pub address: Option<SocketAddr>,
    pub is_tunnel: bool,
    pub target: Option<Target>,
    /// The name that was asked for, in lower case.
    pub sni: Option<String>,
    /// Whether a hello is known to have had no name. Some inputs do not tell.
    pub is_nameless: bool,
    pub has_other_names: bool,
    /// That of its worst connection.
    pub verdict: Verdict,
    /// The highest score first.
    pub certificates: Vec<Shown>,
    /// The first few JA3 hashes of its clients.
    pub ja3: Vec<String>,
    pub ja4: Vec<String>,
    /// By client, where the input names one.
    pub contacts: AHashMap<Option<IpAddr>, Contact>,
    /// What ranked it, the weightiest first.
    pub signs: Vec<Sign>,
    pub facts: Facts,
    /// Whether it is flagged, and showed a chain for its name that leads to a public root.
    pub has_proven_name: bool,
    /// The host that made each probe of it.
    pub(super) probes: Vec<Option<IpAddr>>,
    /// Whether one was shown another certificate than its clients.
    pub(super) has_decoy: bool,
}

#[derive(Default)]
pub struct Facts {
    pub is_inside: bool,
    /// The name that it was asked for by, if that is one on the Internet.
    pub name: Option<evidence::Name>,
    pub has_program: bool,
    /// When the site first reached it, or its domain, in Unix seconds.
    pub first_seen: Option<i64>,
    /// How many of the site's clients use it, or its domain, up to [`evidence::MANY_CLIENTS`].
    pub clients: usize,
    pub is_new: bool,
}

impl Facts {
    fn add(&mut self, Judgement { request, past, .. }: &Judgement) {
        self.is_inside = request.setting.is_outside == Some(false);
        self.name = request.name.or(self.name);
        self.has_program |= request.is_program == Some(true);
        if let Some(past) = past {
            self.first_seen = self.first_seen.into_iter().chain([past.first_seen]).min();
            self.clients = self.clients.max(past.clients);
            self.is_new |= past.is_new;
        }
    }
}

pub struct Shown {
    /// Its hash or Zeek's file ID, as the input has it.
    pub id: String,
    /// In lower-case hex, where the input tells it.
    pub sha1: Option<String>,
    pub sha256: Option<String>,
    /// As Suricata spells it.
    pub subject: String,
    pub issuer: String,
    /// The highest that it got on this server.
    pub score: Option<u8>,
    /// Whether it is self-issued, or the verdict says that no public CA issued it.
    pub is_home_made: bool,
    /// Whether a verdict was against the certificate itself, and not only against its server.
    pub is_accused: bool,
    /// Spares working out `id` for each connection.
    key: u64,
}

impl Shown {
    pub fn hashes(&self) -> impl Iterator<Item = &str> {
        [Some(&self.id), self.sha1.as_ref(), self.sha256.as_ref()].into_iter().flatten().map(String::as_str)
    }
}

impl Server {
    pub(super) fn new(key: &Key, sni: Option<&str>) -> Self {
        let (address, target) = match &key.place {
            Place::Direct(address) => (Some(*address), Some((*address).into())),
            Place::Tunnel(proxy, target) => (Some(*proxy), target.clone()),
            Place::Nowhere(_) => (None, None),
        };
        Self {
            address,
            target,
            is_tunnel: matches!(key.place, Place::Tunnel(..)),
            sni: sni.map(|sni| sni.trim_end_matches('.').to_ascii_lowercase()),
            has_other_names: !matches!(key.name, Name::Asked(_)),
            ..Self::default()
        }
    }

    pub(super) fn add(
        &mut self,
        scorer: &Scorer,
        record: &Record<'_>,
        judgement: &Judgement,
        is_detailed: bool,
    ) {
        let (verdict, client) = (&judgement.verdict, record.client.map(|client| client.ip().to_canonical()));
        // A beacon's latest finding tells how long it has lasted.
        let is_later = verdict.basis == Some(Basis::History) && gravity(verdict) == gravity(&self.verdict);
        if self.is_empty() || gravity(verdict) > gravity(&self.verdict) || is_later {
            self.verdict.clone_from(verdict);
        }
        self.facts.add(judgement);
        self.is_nameless |= record.is_nameless;
        if self.note_certificate(record, verdict).is_some() && is_flagged(verdict) {
            self.has_proven_name |= scorer.vouches_for_name(record);
        }
        if record.is_probe() {
            self.has_decoy |= record.is_decoy;
            return self.probes.push(client);
        }
        self.contacts.entry(client).or_default().add(record, judgement, is_detailed);
        let [ja3, ja4] = record.fingerprints();
        keep(&mut self.ja3, ja3.as_deref());
        keep(&mut self.ja4, ja4.as_deref());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.contacts.is_empty() && self.probes.is_empty()
    }

    /// A sensor sees the probes too, and they do not make their host a client.
    pub(super) fn forget_probing_hosts(&mut self) {
        let probes = |host: &Option<IpAddr>| self.probes.iter().filter(|other| *other == host).count() as u64;
        self.contacts.retain(|host, contact| host.is_none() || contact.span.connections > probes(host));
    }

    /// `None` unless the certificate is new here, or has a higher score now.
    fn note_certificate(&mut self, record: &Record<'_>, verdict: &Verdict) -> Option<()> {
        const HASHER: ahash::RandomState = ahash::RandomState::with_seeds(1, 2, 3, 4);
        let key = match &record.evidence {
            Evidence::Whole(chain) => HASHER.hash_one(chain.leaf()?),
            Evidence::Fields(printed) => HASHER.hash_one((&record.id, &printed.subject, &printed.serial)),
            _ => return None,
        };
        let is_of_server = matches!(verdict.basis, Some(Basis::Name | Basis::History))
            || verdict.reasons.contains(&Reason::ListedServer);
        let mut is_accused = is_flagged(verdict) && !is_of_server;
        if let Some(known) = self.certificates.iter().position(|shown| shown.key == key) {
            if self.certificates[known].score >= verdict.score {
                return None;
            }
            is_accused |= self.certificates.remove(known).is_accused;
        }
        let place = self.certificates.partition_point(|other| other.score >= verdict.score);
        let ([subject, issuer], id) =
            (place < KEPT).then(|| record.names().zip(record.certificate_id()))??;
        let [sha1, sha256] = record.hashes(verdict);
        // The model finds only attack tools' own certificates malicious, whatever issuer they name.
        let is_a_tools =
            verdict.level() == Level::Malicious && verdict.basis != Some(Basis::List) && is_accused;
        let is_home_made = subject == issuer || is_a_tools || verdict.is_home_made();
        self.certificates.truncate(KEPT - 1);
        self.certificates.reserve_exact(1);
        self.certificates.insert(
            place,
            Shown { id, sha1, sha256, subject, issuer, score: verdict.score, is_home_made, is_accused, key },
        );
        Some(())
    }

    /// Takes over the connections of another row, which showed no certificate.
    pub(super) fn absorb(&mut self, other: Self) {
        other.ja3.iter().for_each(|hash| keep(&mut self.ja3, Some(hash)));
        other.ja4.iter().for_each(|hash| keep(&mut self.ja4, Some(hash)));
        for (client, contact) in other.contacts {
            self.contacts.entry(client).or_default().absorb(contact);
        }
    }

    /// Whether the allow-list covers its connections. Any others have a row of their own.
    pub fn is_allowed(&self) -> bool {
        self.verdict.allowed.is_some()
    }

    pub fn is_flagged(&self) -> bool {
        is_flagged(&self.verdict) && !self.is_allowed()
    }

    pub fn is_malicious(&self) -> bool {
        self.verdict.level() == Level::Malicious && !self.is_allowed()
    }

    pub fn span(&self) -> Span {
        self.contacts.values().map(|contact| contact.span).sum()
    }

    /// The busiest first.
    pub fn clients(&self) -> Vec<IpAddr> {
        let rank = |client: &IpAddr| (Reverse(self.contacts[&Some(*client)].span.connections), *client);
        self.contacts.keys().flatten().copied().sorted_by_cached_key(rank).collect()
    }

    /// The SNI, unless that is only an address.
    pub fn name(&self) -> Option<&str> {
        let is_address = |sni: &str| sni.parse::<IpAddr>().is_ok() || sni.parse::<SocketAddr>().is_ok();
        self.sni.as_deref().filter(|sni| !is_address(sni))
    }

    /// The target or, failing that, the proxy, in words.
    pub fn place(&self) -> String {
        match (&self.target, self.address) {
            (Some(target), _) => target.to_string(),
            (None, Some(proxy)) => format!("behind {proxy}"),
            (None, None) => String::new(),
        }
    }

    /// Whether it goes by this address, address and port, or name, or is under this domain.
    pub fn answers_to(&self, wanted: &str) -> bool {
        self.is_at(wanted) || self.is_under(wanted)
    }

    /// Whether its target is this host, with or without a port.
    pub fn is_at(&self, wanted: &str) -> bool {
        let Some(target) = &self.target else { return false };
        match Target::parse(wanted).filter(|_| wanted.parse::<IpAddr>().is_err()) {
            Some(with_port) => *target == with_port,
            None => Target::new(wanted, 0).is_some_and(|wanted| wanted.host == target.host),
        }
    }

    /// Whether it was asked for by this name, or by one under this domain.
    pub fn is_under(&self, wanted: &str) -> bool {
        let wanted = wanted.trim_end_matches('.').to_ascii_lowercase();
        let rest = self.sni.as_ref().and_then(|sni| sni.strip_suffix(&wanted));
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    pub fn ip(&self) -> Option<IpAddr> {
        self.target.as_ref()?.address()
    }

    /// Its line of `triage --format eve`.
    pub fn to_json(&self) -> Value {
        let known =
            self.target.as_ref().and_then(|target| Some(SocketAddr::new(target.address()?, target.port)));
        let destination = known.or(self.address);
        let mut line = self.span().added_to(json!({
            "dest_ip": destination.map(|address| address.ip()),
            "dest_port": destination.map(|address| address.port()),
            "sni": self.sni,
            "clients": self.clients(),
            "leafscore": self.verdict,
            "ranked_by": self.signs,
            "ja3": self.ja3,
            "ja4": self.ja4,
        }));
        let describe = |shown: &Shown| json!({"subject": shown.subject, "issuer": shown.issuer, "sha1": shown.sha1, "sha256": shown.sha256});
        line["certificates"] = self.certificates.iter().map(describe).collect();
        if let Some(volume) = self.contacts.values().filter_map(|contact| contact.volume).reduce(Volume::join)
        {
            (line["bytes_toserver"], line["bytes_toclient"]) =
                (volume.to_server.into(), volume.to_client.into());
            line["longest_seconds"] = (volume.duration / SECOND).into();
        }
        if self.is_tunnel {
            line["tunnel"] =
                json!({"proxy": self.address, "target": self.target.as_ref().map(Target::to_string)});
        }
        if self.has_other_names {
            line["other_names"] = true.into();
        }
        line
    }
}

fn keep(kept: &mut Vec<String>, new: Option<&str>) {
    let new = new.filter(|new| kept.len() < KEPT && !kept.iter().any(|old| old == new));
    kept.extend(new.map(String::from));
}

/// Names past this many on one address share a row, since a client can make up one for each hello.
pub const MOST_NAMES: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub place: Place,
    pub name: Name,
    pub is_allowed: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Direct(SocketAddr),
    /// The proxy, and its target where that is known.
    Tunnel(SocketAddr, Option<Target>),
    /// A certificate from a file or from x509.log, by its hash.
    Nowhere(String),
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Name {
    Asked(Option<Box<str>>),
    /// Any that a Tor client made up.
    Random,
    /// Any past [`MOST_NAMES`]. A flagged one never joins the others.
    Surplus {
        is_flagged: bool,
    },
}
