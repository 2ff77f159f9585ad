//! Who vouches for a certificate.

use crate::x509::{Certificate, Extension};

/// What the signatures of a chain prove.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Issuance {
    /// Nothing. An old root, a private one or a missing intermediate all end here.
    #[default]
    Unproven,
    /// They lead to a public root.
    Public,
    /// The issuer has a public CA's name, and that CA did not make the signature.
    Forged,
}

/// How much hangs on a check of the signatures, which costs as much as dozens of verdicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stakes {
    /// The names raise an alarm, or the certificate is unlike those of the CA that it names.
    High,
    /// Only a perfect copy of a public certificate would be found out.
    Low,
}

/// Whether a certificate has all that public CAs must put in, and nothing that they may not.
pub(crate) fn has_public_form(certificate: &Certificate<'_>) -> bool {
    let required =
        [Extension::Policies, Extension::AuthorityInfo, Extension::AuthorityKeyId, Extension::SubjectAltName];
    required.into_iter().all(|extension| certificate.extensions.has(extension))
        && !certificate.extensions.is_ca
        && certificate.defects == 0
        && certificate.issuer.attributes.len() >= 2
        && !certificate.is_self_issued()
}
