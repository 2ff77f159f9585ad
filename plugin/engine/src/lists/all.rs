//! Every list in force, and what they make of a verdict.

use super::{
    published::{self, Ja3List, RiskyCas, Sslbl},
    site::{CertificateRules, Purpose, SiteList},
};
use crate::{Settings, files::Loader};
use leafscore_core::{
    Basis, Chain, ClientHello, Observation, Reason, Verdict,
    evidence::{Request, quote},
    ja3_hash,
    verdict::Label,
    x509::Certificate,
};
use std::sync::Arc;

const LISTED_SCORE: u8 = 100;

/// The published lists and the site's own.
pub struct Lists {
    sslbl: Arc<Sslbl>,
    ja3: Arc<Ja3List>,
    risky_cas: Arc<RiskyCas>,
    allow: Arc<SiteList>,
    block: Arc<SiteList>,
}

/// What the lists make of a certificate, whichever connection it is seen in.
#[derive(Default)]
pub struct Listing {
    allow: CertificateRules,
    block: CertificateRules,
    has_risky_ca: bool,
}

impl Listing {
    pub fn is_intercepted(&self) -> bool {
        self.allow.is_intercepted
    }

    pub fn memory(&self) -> usize {
        self.allow.memory() + self.block.memory()
    }
}

impl Lists {
    /// A list whose files have a problem stays as it is in `old`.
    pub fn load(settings: &Settings, old: Option<&Self>, loader: &mut Loader) -> Self {
        let site = |purpose, paths| move |loader: &mut Loader| SiteList::load(purpose, paths, loader);
        Self {
            sslbl: loader
                .renew(old.map(|old| &old.sslbl), |loader| published::sslbl(&settings.sslbl, loader)),
            ja3: loader
                .renew(old.map(|old| &old.ja3), |loader| published::ja3_list(&settings.ja3_lists, loader)),
            risky_cas: loader
                .renew(old.map(|old| &old.risky_cas), |loader| RiskyCas::load(&settings.ca_scores, loader)),
            allow: loader.renew(old.map(|old| &old.allow), site(Purpose::Allow, &settings.allow_lists[..])),
            block: loader.renew(old.map(|old| &old.block), site(Purpose::Block, &settings.blocklists[..])),
        }
    }

    /// Whether more of a chain than its leaf matters.
    pub fn follow_chains(&self) -> bool {
        self.allow.follows_chains() || self.block.follows_chains() || !self.risky_cas.is_empty()
    }

    /// Whether the site has said that a proxy inspects its traffic.
    pub fn has_inspector(&self) -> bool {
        self.allow.has_inspector()
    }

    /// The allow-list's `host` entry for a connection, which covers only its name and history.
    pub fn excuse(&self, request: &Request, seen: &Observation<'_>) -> Option<Arc<str>> {
        self.allow.find_host(request, seen).map(|rule| rule.text.clone())
    }

    /// Does all the work that depends on the chain alone.
    pub fn examine(&self, chain: &Chain, certificate: &Certificate<'_>, sha1: &[u8]) -> Listing {
        let is_risky =
            |der| Certificate::parse(der).is_some_and(|parsed| self.risky_cas.contains(&parsed.issuer));
        Listing {
            allow: self.allow.examine(chain, certificate, sha1),
            block: self.block.examine(chain, certificate, sha1),
            has_risky_ca: !self.risky_cas.is_empty() && chain.iter().any(is_risky),
        }
    }

    /// The same for a log's hash and issuer.
    pub fn examine_logged(&self, seen: &Observation<'_>) -> Listing {
        Listing {
            allow: self.allow.examine_logged(seen),
            block: self.block.examine_logged(seen),
            has_risky_ca: false,
        }
    }

    /// `seen` is the present connection, also where the verdict is of a remembered certificate.
    pub fn apply(&self, verdict: &mut Verdict, listing: &Listing, seen: &Observation<'_>) {
        if let Some(&family) = verdict.certificate.and_then(|sha1| self.sslbl.get(&sha1)) {
            condemn(verdict, Reason::Listed, family, "the certificate is on the SSL blacklist".into());
        }
        if let Some(rule) = self.block.find(&listing.block, seen) {
            let reason = if rule.names_a_server { Reason::ListedServer } else { Reason::Listed };
            condemn(verdict, reason, rule.terms.family, format!("on the blocklist as {}", quote(&rule.text)));
        }
        if listing.has_risky_ca && verdict.score.is_some() {
            verdict.note(Reason::RiskyCa);
        }
        if self.lists_ja3(seen) {
            verdict.note(Reason::ListedJa3);
        }
        verdict.allowed = self.allow.find(&listing.allow, seen).map(|rule| rule.text.clone());
    }

    fn lists_ja3(&self, seen: &Observation<'_>) -> bool {
        let is_listed =
            |hash: &str| const_hex::decode_to_array(hash).is_ok_and(|hash| self.ja3.contains(&hash));
        let of_hello = |hello: &ClientHello| is_listed(&ja3_hash(&hello.ja3()));
        !self.ja3.is_empty()
            && (seen.ja3_hash.is_some_and(is_listed) || seen.handshake.client.as_ref().is_some_and(of_hello))
    }
}

fn condemn(verdict: &mut Verdict, reason: Reason, family: Option<Label>, finding: String) {
    verdict.raise(LISTED_SCORE, reason);
    verdict.basis = Some(Basis::List);
    verdict.family = family.or(verdict.family);
    verdict.findings.insert(0, finding);
}
