//! For which hosts and for which time a certificate stands, and who issued it.

use crate::{
    host,
    x509::{self, Certificate, Field},
};

/// No host name holds it.
const SEPARATOR: u8 = 0;

/// What a connection is compared with.
pub struct Scope {
    pub(crate) not_before: Option<i64>,
    pub(crate) not_after: Option<i64>,
    /// The encoded issuer, then the host names.
    names: Box<[u8]>,
    issuer_length: usize,
}

impl Scope {
    pub(crate) fn of(certificate: &Certificate<'_>) -> Self {
        let common_name = certificate.subject.get(Field::CommonName).map(str::as_bytes);
        let sans = &certificate.extensions.dns_names;
        let hosts = || sans.iter().copied().chain(common_name.filter(|name| sans.first() != Some(name)));
        let issuer = certificate.issuer.raw;
        let mut names = Vec::with_capacity(issuer.len() + hosts().map(|name| name.len() + 1).sum::<usize>());
        names.extend_from_slice(issuer);
        for name in hosts().filter(|name| memchr::memchr(SEPARATOR, name).is_none()) {
            names.extend_from_slice(name);
            names.push(SEPARATOR);
        }
        let Certificate { not_before, not_after, .. } = *certificate;
        Self { not_before, not_after, names: names.into(), issuer_length: issuer.len() }
    }

    /// Whether a SAN or the common name stands for the host.
    pub fn covers(&self, host: &[u8]) -> bool {
        self.names().any(|name| host::covers(name, host))
    }

    /// The SANs, then the common name.
    pub(crate) fn hosts(&self) -> impl Iterator<Item = host::Host<'_>> {
        self.names().map(host::Host::new)
    }

    fn names(&self) -> impl Iterator<Item = &[u8]> {
        let (names, mut start) = (&self.names[self.issuer_length..], 0);
        memchr::memchr_iter(SEPARATOR, names)
            .map(move |end| &names[std::mem::replace(&mut start, end + 1)..end])
    }

    /// Whether a certificate's subject is this leaf's issuer. The signature is not checked.
    pub fn names_as_issuer(&self, parent: &[u8]) -> bool {
        x509::raw_subject(parent) == Some(&self.names[..self.issuer_length])
    }

    pub(crate) fn memory(&self) -> usize {
        self.names.len()
    }
}
