//! The site's allow-list or blocklist, filed for quick matching.

use super::{
    authority::{Authority, AuthorityError},
    line::{self, Anchor, LineError, Terms},
};
use crate::files::Loader;
use ahash::AHashMap;
use ipnet::IpNet;
use leafscore_core::{
    Chain, Observation, Target, TargetHost,
    evidence::Request,
    host::{self, Host},
    names::Names,
    x509::Certificate,
};
use sha2::{Digest, Sha256};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Allow,
    Block,
}

/// One line. Its anchor is the key under which it is filed.
pub struct Rule {
    pub text: Arc<str>,
    pub names_a_server: bool,
    pub terms: Terms,
}

/// What a list makes of a chain, whichever connection it is seen in.
#[derive(Default)]
pub struct CertificateRules {
    /// Places in `SiteList::rules` whose hash or CA matches.
    anchored: Vec<usize>,
    /// In lower case, and only if some rule asks for it.
    issuer: String,
    pub is_intercepted: bool,
}

#[derive(Default)]
pub struct SiteList {
    purpose: Purpose,
    rules: Vec<Rule>,
    /// By SHA-1 or SHA-256.
    certificates: AHashMap<Vec<u8>, Vec<usize>>,
    keys: AHashMap<Vec<u8>, Vec<usize>>,
    networks: AHashMap<IpNet, Vec<usize>>,
    prefix_lengths: BTreeSet<u8>,
    hosts: AHashMap<Box<str>, Vec<usize>>,
    authorities: Vec<(Authority, usize)>,
    inspectors: Vec<Authority>,
    names_issuers: bool,
}

impl SiteList {
    pub fn load(purpose: Purpose, paths: &[PathBuf], loader: &mut Loader) -> Self {
        let mut list = Self { purpose, ..Self::default() };
        for path in paths {
            let text = loader.text(path).unwrap_or_default();
            for (line, number) in text.lines().map(line::trim).zip(1..).filter(|(line, _)| !line.is_empty()) {
                match list.add(line, path, loader) {
                    Err(LineError::NameAlone) if purpose == Purpose::Block => {
                        loader.report(path, Some(number), LineError::NameWithoutHost);
                    }
                    Err(error) => loader.report(path, Some(number), error),
                    Ok(()) => {}
                }
            }
        }
        list
    }

    /// Whether more of a chain than its leaf matters.
    pub fn follows_chains(&self) -> bool {
        !self.authorities.is_empty() || !self.inspectors.is_empty()
    }

    pub fn examine(&self, chain: &Chain, certificate: &Certificate<'_>, sha1: &[u8]) -> CertificateRules {
        let mut anchored = Vec::new();
        if !self.certificates.is_empty() {
            let sha256 = Sha256::digest(chain.leaf().unwrap_or_default());
            anchored.extend([sha1, &sha256].iter().filter_map(|hash| self.certificates.get(*hash)).flatten());
        }
        if !self.keys.is_empty() {
            anchored.extend(self.keys.get(&Sha256::digest(certificate.key.info)[..]).into_iter().flatten());
        }
        anchored.extend(
            self.authorities.iter().filter(|(authority, _)| authority.signed(chain)).map(|entry| entry.1),
        );
        CertificateRules {
            anchored,
            issuer: if self.names_issuers {
                certificate.issuer.to_string().to_lowercase()
            } else {
                String::new()
            },
            is_intercepted: self.inspectors.iter().any(|authority| authority.signed(chain)),
        }
    }

    /// For a certificate of which at most a hash and the issuer's name are known.
    pub fn examine_logged(&self, seen: &Observation<'_>) -> CertificateRules {
        let issuer = seen.printed.filter(|_| self.names_issuers).map(|printed| printed.issuer.to_lowercase());
        CertificateRules {
            anchored: seen
                .fingerprint
                .and_then(|hash| self.certificates.get(hash))
                .cloned()
                .unwrap_or_default(),
            issuer: issuer.unwrap_or_default(),
            is_intercepted: false,
        }
    }

    /// The first line that holds for a connection.
    pub fn find(&self, certificate: &CertificateRules, seen: &Observation<'_>) -> Option<&Rule> {
        if self.rules.is_empty() {
            return None;
        }
        let target = seen.target();
        let address = target.as_ref().and_then(Target::address);
        let networks = self.prefix_lengths.iter().filter_map(|&length| IpNet::new(address?, length).ok());
        let by_address = networks.filter_map(|network| self.networks.get(&network.trunc()));
        let asked = seen.handshake.sni().filter(|_| !self.hosts.is_empty() && self.purpose == Purpose::Block);
        let asked = asked.and_then(|sni| Target::new(str::from_utf8(sni).ok()?, 0));
        let by_name = target.iter().chain(&asked).filter_map(|target| match &target.host {
            TargetHost::Name(name) if self.purpose == Purpose::Block => self.hosts.get(name),
            _ => None,
        });
        self.first_of(
            certificate.anchored.iter().chain(by_address.chain(by_name).flatten()),
            &certificate.issuer,
            seen,
        )
    }

    /// The first `host` line for the name that was asked for, or for a parent of it with the same owner.
    pub fn find_host(&self, request: &Request, seen: &Observation<'_>) -> Option<&Rule> {
        let host = (!self.hosts.is_empty()).then(|| request.host(seen))??;
        let shortest = Names::EMBEDDED.domain(&host)?.name.len();
        let names = std::iter::successors(Some(host.as_str()), |name| Some(name.split_once('.')?.1));
        let owned = names.take_while(|name| name.len() >= shortest);
        self.first_of(owned.filter_map(|name| self.hosts.get(name)).flatten(), "", seen)
    }

    pub fn has_inspector(&self) -> bool {
        !self.inspectors.is_empty()
    }

    fn first_of<'a>(
        &self,
        places: impl Iterator<Item = &'a usize>,
        issuer_name: &str,
        seen: &Observation<'_>,
    ) -> Option<&Rule> {
        let holds = |place: &&usize| {
            let Terms { port, sni, issuer, client, expires, .. } = &self.rules[**place].terms;
            port.is_none_or(|port| seen.target().is_some_and(|target| target.port == port))
                && sni.as_ref().is_none_or(|name| {
                    seen.handshake.sni().map_or(name == "-", |sni| host::covers(name.as_bytes(), sni))
                })
                && issuer.as_ref().is_none_or(|text| issuer_name.contains(text))
                && client.is_none_or(|network| {
                    seen.client.is_some_and(|client| network.contains(&client.to_canonical()))
                })
                && expires
                    .is_none_or(|end| seen.time.unwrap_or_else(|| jiff::Timestamp::now().as_second()) < end)
        };
        places.filter(holds).min().map(|&place| &self.rules[place])
    }

    fn add(&mut self, line: &str, file: &Path, loader: &mut Loader) -> Result<(), LineError> {
        let (anchor, terms) = line::parse(line)?;
        let (place, allows) = (self.rules.len(), self.purpose == Purpose::Allow);
        let names_a_server = matches!(anchor, Anchor::Network(_) | Anchor::Host(_));
        // A CA's path starts from the list's folder.
        let mut authorities = |path: &str| {
            let bytes = loader.bytes(&file.with_file_name("").join(path)).ok_or(AuthorityError::Unreadable);
            bytes
                .and_then(|bytes| Authority::all_in(&bytes))
                .map_err(|error| LineError::Authority(path.into(), error))
        };
        match anchor {
            _ if allows && terms.family.is_some() => return Err(LineError::OtherList("family=")),
            Anchor::Host(_) if allows && terms.issuer.is_some() => {
                return Err(LineError::Takes("host", "no issuer= in this list"));
            }
            Anchor::Host(name) if allows && Host::new(name.as_bytes()).split().is_suffix => {
                return Err(LineError::Takes(
                    "host",
                    "a name with one owner, not a suffix under which anyone can have one",
                ));
            }
            Anchor::Inspector(_) if !allows => return Err(LineError::OtherList("inspection-ca")),
            Anchor::Inspector(_) if terms != Terms::default() => {
                return Err(LineError::Takes("inspection-ca", "no condition"));
            }
            Anchor::Inspector(path) => self.inspectors.extend(authorities(path)?),
            Anchor::Authority(path) => {
                self.authorities.extend(authorities(path)?.into_iter().map(|ca| (ca, place)))
            }
            Anchor::Certificate(hash) => self.certificates.entry(hash).or_default().push(place),
            Anchor::Key(hash) => self.keys.entry(hash).or_default().push(place),
            Anchor::Host(name) => self.hosts.entry(name).or_default().push(place),
            Anchor::Network(network) => {
                self.prefix_lengths.insert(network.prefix_len());
                self.networks.entry(network).or_default().push(place);
            }
        }
        self.names_issuers |= terms.issuer.is_some();
        self.rules.push(Rule { text: line.into(), names_a_server, terms });
        Ok(())
    }
}

impl CertificateRules {
    pub fn memory(&self) -> usize {
        self.issuer.len() + size_of_val(&self.anchored[..])
    }
}
