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

pub struct Subject<'a> {
    certificate: &'a Certificate<'a>,
    pub(crate) lexicon: &'a Lexicon,
    pub(crate) self_issued: bool,
    /// The common name, read as a host name.
    pub(super) common_name: Option<Host>,
    /// The first distinct names that the certificate is for, each with its n-gram score.
    pub(crate) hosts: ArrayVec<(Host, i64), SCORED_HOSTS>,
}

impl<'a> Subject<'a> {
    pub fn new(certificate: &'a Certificate<'a>, lexicon: &'a Lexicon) -> Self {
        Self {
            certificate,
            lexicon,
            self_issued: certificate.is_self_issued(),
            common_name: certificate.subject.get(Field::CommonName).map(|name| Host::new(name.as_bytes())),
            hosts: Self::scored_hosts(certificate)
                .into_iter()
                .map(|host| {
                    let score = lexicon.host_score(&host);
                    (host, score)
                })
                .collect(),
        }
    }

    /// The public names that stand for a certificate in the n-gram model.
    pub fn scored_hosts(certificate: &Certificate<'_>) -> ArrayVec<Host, SCORED_HOSTS> {
        let mut hosts = ArrayVec::<Host, SCORED_HOSTS>::new();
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
    pub(super) fn domain(&self) -> Option<&Host> {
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
