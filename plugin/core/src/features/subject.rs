//! The input of the certificate features, with the work that several of them share.

use crate::{
    evidence::issuance::has_public_form,
    host::Host,
    lexicon::{Lexicon, Phrase},
    x509::{Certificate, Field},
};
use arrayvec::ArrayVec;
use std::ops::Deref;

/// Host names that the n-gram model reads. More add cost and little else.
const SCORED_HOSTS: usize = 4;

/// A certificate, with its host names scored and split.
pub struct Subject<'a> {
    certificate: &'a Certificate<'a>,
    pub(crate) lexicon: &'a Lexicon,
    pub(crate) self_issued: bool,
    /// The common name, read as a host name.
    pub(super) common_name: Option<Host<'a>>,
    /// The first distinct names that the certificate is for, each with its n-gram score.
    pub(super) hosts: ArrayVec<(Host<'a>, i64), SCORED_HOSTS>,
    pub(super) worst: Option<WorstHost>,
}

/// What the list of public suffixes says of the most phishing-like host name, looked up once.
pub(super) struct WorstHost {
    place: usize,
    pub is_hosted: bool,
    pub is_providers: bool,
    pub is_owner_a_brand: bool,
}

impl<'a> Subject<'a> {
    /// Does the shared work.
    pub fn new(certificate: &'a Certificate<'a>, lexicon: &'a Lexicon) -> Self {
        let with_score = |host| {
            let score = lexicon.host_score(&host);
            (host, score)
        };
        let hosts: ArrayVec<_, SCORED_HOSTS> =
            Self::scored_hosts(certificate).into_iter().map(with_score).collect();
        let worst = (0..hosts.len()).max_by_key(|&place| hosts[place].1).map(|place| {
            let parts = hosts[place].0.split();
            let is_owner_a_brand = lexicon.is(parts.owner, Phrase::Brand);
            WorstHost { place, is_hosted: parts.hosted, is_providers: parts.is_suffix, is_owner_a_brand }
        });
        Self {
            certificate,
            lexicon,
            self_issued: certificate.is_self_issued(),
            common_name: certificate.subject.get(Field::CommonName).map(|name| Host::new(name.as_bytes())),
            hosts,
            worst,
        }
    }

    /// The most phishing-like host name.
    pub(crate) fn worst_host(&self) -> Option<&Host<'a>> {
        self.worst.as_ref().map(|worst| &self.hosts[worst.place].0)
    }

    /// The public names that stand for a certificate in the n-gram model.
    pub fn scored_hosts(certificate: &'a Certificate<'a>) -> ArrayVec<Host<'a>, SCORED_HOSTS> {
        let mut hosts = ArrayVec::<Host<'a>, SCORED_HOSTS>::new();
        for name in certificate.host_names().take(2 * SCORED_HOSTS) {
            let host = Host::new(name.strip_prefix(b"www.").unwrap_or(name));
            // A CDN's own name on its customers' certificates says nothing about them.
            let is_new = !host.as_str().ends_with(".cloudflaressl.com")
                && hosts.iter().all(|seen| !is_within(host.as_str(), seen.as_str()));
            if is_new && host.is_public() {
                hosts.retain(|seen| !is_within(seen.as_str(), host.as_str()));
                if hosts.try_push(host).is_err() {
                    break;
                }
            }
        }
        hosts
    }

    /// The common name or, lacking one, the first public SAN.
    pub(super) fn domain(&self) -> Option<&Host<'a>> {
        self.common_name.as_ref().or(self.hosts.first().map(|entry| &entry.0))
    }

    pub(crate) fn names_public_ca(&self) -> bool {
        let first_word = self.issuer.get(Field::Organization).and_then(|name| name.split([' ', ',']).next());
        first_word.is_some_and(|word| self.lexicon.is(word, Phrase::PublicCa))
    }

    /// Whether the forests for C2 have nothing to say of it.
    pub(crate) fn is_plainly_public(&self) -> bool {
        has_public_form(self)
            && self.subject.values().all(|(field, value)| self.lexicon.tool_word(field, value).is_none())
    }

    pub(super) fn field(&self, field: Field) -> Option<&str> {
        self.subject.get(field)
    }

    /// The subject's values, then the issuer's if it is another name.
    pub(super) fn all_values(&self) -> impl Iterator<Item = (Field, &str)> {
        let issuer = self.issuer.values().take(if self.self_issued { 0 } else { usize::MAX });
        self.subject.values().chain(issuer)
    }
}

impl<'a> Deref for Subject<'a> {
    type Target = Certificate<'a>;

    fn deref(&self) -> &Self::Target {
        self.certificate
    }
}

/// Whether `name` is `parent` or lies under it.
fn is_within(name: &str, parent: &str) -> bool {
    name.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
