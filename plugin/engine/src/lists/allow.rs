//! The allow-list. `docs/tuning.md` describes its lines.

use super::authority::Authority;
use crate::files::Loader;
use ahash::AHashMap;
use base64::{Engine, prelude::BASE64_STANDARD};
use ipnet::IpNet;
use leafscore_core::{Chain, Observation, host, x509::Certificate};
use sha2::{Digest, Sha256};
use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

/// One line. Its anchor, which an attacker cannot choose, is the key under which it is filed.
struct Rule {
    text: Arc<str>,
    port: Option<u16>,
    sni: Option<String>,
    /// In lower case.
    issuer: Option<String>,
}

/// What the allow-list makes of a chain, whichever connection it is seen in.
#[derive(Default)]
pub struct CertificateRules {
    /// Places in `AllowList::rules` whose hash or CA matches.
    anchored: Vec<usize>,
    /// In lower case, and only if some rule asks for it.
    issuer: String,
    pub is_intercepted: bool,
}

#[derive(Default)]
pub struct AllowList {
    rules: Vec<Rule>,
    /// By SHA-1 or SHA-256.
    certificates: AHashMap<Vec<u8>, Vec<usize>>,
    keys: AHashMap<Vec<u8>, Vec<usize>>,
    networks: AHashMap<IpNet, Vec<usize>>,
    prefix_lengths: BTreeSet<u8>,
    authorities: Vec<(Authority, usize)>,
    inspectors: Vec<Authority>,
    names_issuers: bool,
}

impl AllowList {
    pub fn load(paths: &[PathBuf], loader: &mut Loader) -> Self {
        let mut list = Self::default();
        for path in paths {
            for (line, number) in loader.text(path).unwrap_or_default().lines().zip(1..) {
                let comment = line
                    .match_indices('#')
                    .find(|(at, _)| *at == 0 || line[..*at].ends_with(char::is_whitespace));
                let line = line[..comment.map_or(line.len(), |(at, _)| at)].trim();
                if let Err(message) = if line.is_empty() { Ok(()) } else { list.add(line, path, loader) } {
                    loader.report(path, Some(number), message);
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

    /// For a certificate of which only a hash and the issuer's name are known.
    pub fn examine_logged(&self, hash: &[u8], issuer: &str) -> CertificateRules {
        let issuer = if self.names_issuers { issuer.to_lowercase() } else { String::new() };
        CertificateRules {
            anchored: self.certificates.get(hash).cloned().unwrap_or_default(),
            issuer,
            is_intercepted: false,
        }
    }

    /// The first line that allows a connection.
    pub fn allows(&self, certificate: Option<&CertificateRules>, seen: &Observation<'_>) -> Option<Arc<str>> {
        // A tunnel's packets carry the proxy's address, which says nothing of the server.
        let server = seen.server.filter(|_| !seen.handshake.route.is_tunnel());
        let networks = self.prefix_lengths.iter().filter_map(|&length| IpNet::new(server?.ip(), length).ok());
        let by_address = networks.filter_map(|network| self.networks.get(&network.trunc())).flatten();
        let candidates = certificate.into_iter().flat_map(|rules| &rules.anchored).chain(by_address);
        let holds = |place: &&usize| {
            let Rule { port, sni, issuer, .. } = &self.rules[**place];
            port.is_none_or(|port| server.is_some_and(|server| server.port() == port))
                && sni.as_ref().is_none_or(|name| {
                    seen.handshake.sni().is_some_and(|sni| host::covers(name.as_bytes(), sni))
                })
                && issuer
                    .as_ref()
                    .is_none_or(|text| certificate.is_some_and(|rules| rules.issuer.contains(text)))
        };
        candidates.filter(holds).min().map(|&place| self.rules[place].text.clone())
    }

    fn add(&mut self, line: &str, file: &Path, loader: &mut Loader) -> Result<(), String> {
        let (rest, issuer) = take_condition(line, "issuer=");
        let (anchor, sni) = take_condition(rest, "sni=");
        // An issuer's name may hold spaces, so an SNI after it is found inside it.
        let (issuer, later_sni) = issuer.map_or((None, None), |text| {
            let (issuer, sni) = take_condition(text, "sni=");
            (Some(issuer), sni)
        });
        let sni = sni.or(later_sni).map(unquote);
        if sni.is_some_and(|name| name.is_empty() || name.contains(char::is_whitespace)) {
            return Err("sni= takes one host name".into());
        }
        let issuer = issuer.map(|text| unquote(text).to_lowercase());
        if issuer.as_deref() == Some("") {
            return Err("issuer= takes part of the issuer's name".into());
        }

        let place = self.rules.len();
        let (keyword, argument) = anchor.split_once(char::is_whitespace).unwrap_or((anchor, ""));
        let mut port = None;
        match (keyword.to_ascii_lowercase().as_str(), unquote(argument)) {
            ("", _) => return Err(NAME_ALONE.into()),
            ("ca", path) => {
                self.authorities.extend(authorities(file, path, loader)?.into_iter().map(|ca| (ca, place)))
            }
            ("inspection-ca", _) if sni.is_some() || issuer.is_some() => {
                return Err("inspection-ca takes no condition".into());
            }
            ("inspection-ca", path) => self.inspectors.extend(authorities(file, path, loader)?),
            ("key", text) => {
                let hash = [hex(text), BASE64_STANDARD.decode(text).ok()]
                    .into_iter()
                    .flatten()
                    .find(|hash| hash.len() == 32);
                let hash = hash.ok_or("key takes the SHA-256 of a public key, in hex or base64")?;
                self.keys.entry(hash).or_default().push(place);
            }
            _ => match (hex(unquote(anchor)), network(unquote(anchor))) {
                (_, Some((network, its_port))) => {
                    port = its_port;
                    self.prefix_lengths.insert(network.prefix_len());
                    self.networks.entry(network.trunc()).or_default().push(place);
                }
                (Some(hash), _) if matches!(hash.len(), 20 | 32) => {
                    self.certificates.entry(hash).or_default().push(place)
                }
                _ if anchor.contains('.') && anchor.contains(char::is_alphabetic) => {
                    return Err(NAME_ALONE.into());
                }
                _ => {
                    return Err(format!(
                        "{anchor:?} is not a SHA-1 or SHA-256 hash, an address, a network, key, ca or inspection-ca"
                    ));
                }
            },
        }
        self.names_issuers |= issuer.is_some();
        self.rules.push(Rule { text: line.into(), port, sni: sni.map(String::from), issuer });
        Ok(())
    }
}

const NAME_ALONE: &str = "a name alone allows nothing, since an attacker can choose it: write a hash, key, address \
                          or ca first, then sni=NAME or issuer=TEXT";

/// The text before a label, and the text after it.
fn take_condition<'a>(text: &'a str, label: &str) -> (&'a str, Option<&'a str>) {
    let lower = text.to_ascii_lowercase();
    let found =
        lower.match_indices(label).find(|(at, _)| *at == 0 || text[..*at].ends_with(char::is_whitespace));
    found.map_or((text, None), |(at, _)| (text[..at].trim(), Some(text[at + label.len()..].trim())))
}

fn unquote(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// Also as `openssl x509 -fingerprint` and Windows print a hash.
fn hex(text: &str) -> Option<Vec<u8>> {
    const_hex::decode(text.rsplit('=').next()?.replace([':', ' '], "")).ok()
}

fn network(text: &str) -> Option<(IpNet, Option<u16>)> {
    let endpoint = || {
        text.parse::<SocketAddr>().ok().map(|server| (server.ip().to_canonical().into(), Some(server.port())))
    };
    let address = || text.parse::<IpAddr>().ok().map(|address| (address.to_canonical().into(), None));
    text.parse().ok().map(|network| (network, None)).or_else(address).or_else(endpoint)
}

/// The certificates in a PEM or DER file, whose path starts from the allow-list's folder.
fn authorities(list: &Path, path: &str, loader: &mut Loader) -> Result<Vec<Authority>, String> {
    let refuse = |why: &str| format!("cannot use the CA in {path:?}: {why}");
    let bytes =
        loader.bytes(&list.with_file_name("").join(path)).ok_or_else(|| refuse("the file cannot be read"))?;
    let blocks = pem::parse_many(&bytes).map_err(|error| refuse(&error.to_string()))?;
    let mut certificates: Vec<&[u8]> =
        blocks.iter().filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::contents).collect();
    if certificates.is_empty() {
        certificates.push(&bytes);
    }
    certificates.into_iter().map(|der| Authority::parse(der).map_err(refuse)).collect()
}

impl CertificateRules {
    pub fn memory(&self) -> usize {
        self.issuer.len() + size_of_val(&self.anchored[..])
    }
}
