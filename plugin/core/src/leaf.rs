//! All that is kept of a certificate, so that a repeat need not be parsed again.

use crate::{
    Handshake, Observation, Reason,
    evidence::{Setting, findings},
    features::{Connection, MISSING, Row, Selection, Subject},
    host,
    lexicon::Lexicon,
    model::{Explanation, Votes},
    x509::{self, Certificate, Field},
};
use sha1::{Digest, Sha1};
use std::sync::{
    OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// Separates the names in `Leaf::names`. No host name holds it.
const SEPARATOR: u8 = 0;

/// A server's certificate, as features.
#[expect(missing_docs, reason = "the names say it")]
pub struct Leaf {
    pub sha1: [u8; 20],
    /// `None` once [`crate::Model::lighten`] has found that nothing will read it.
    pub(crate) row: Option<Box<Row>>,
    pub not_before: Option<i64>,
    pub not_after: Option<i64>,
    pub(crate) phishing_vote: u16,
    pub(crate) is_self_issued: bool,
    /// It has the form of a public CA's, so the forests for C2 are not asked.
    pub(crate) is_plainly_public: bool,
    /// It names a public CA as its issuer, and lacks even the address of that issuer.
    pub(crate) is_unlike_its_issuer: bool,
    /// It is self-signed, or under a CA that looks improvised.
    pub(crate) is_improvised: bool,
    /// Some of the subject's fields are empty, and some are not.
    pub(crate) is_partly_filled: bool,
    pub(crate) maker: Option<&'static str>,
    /// The reasons of the first verdict that had any, and those in words.
    first_findings: OnceLock<Box<(Vec<Reason>, Vec<String>)>>,
    first_explanation: OnceLock<Box<((u64, Votes), Explanation)>>,
    /// The last votes of two forests, each below the context that led to it.
    last_votes: [AtomicU64; 2],
    /// The encoded issuer, then the host names.
    names: Box<[u8]>,
    issuer_length: usize,
}

impl Leaf {
    /// Extracts the features, without a model's votes.
    pub fn new(der: &[u8], certificate: &Certificate<'_>, lexicon: &Lexicon, selection: &Selection) -> Self {
        Self::of(der, &Subject::new(certificate, lexicon), selection)
    }

    pub(crate) fn of(der: &[u8], certificate: &Subject<'_>, selection: &Selection) -> Self {
        let mut row = Box::new([MISSING; _]);
        selection.extract_certificate(certificate, &mut row);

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
        Self {
            sha1: Sha1::digest(der).into(),
            row: Some(row),
            not_before: certificate.not_before,
            not_after: certificate.not_after,
            phishing_vote: 0,
            is_self_issued: certificate.self_issued,
            is_plainly_public: false,
            is_unlike_its_issuer: false,
            is_improvised: false,
            is_partly_filled: false,
            maker: None,
            first_findings: OnceLock::new(),
            first_explanation: OnceLock::new(),
            last_votes: [u64::MAX; 2].map(AtomicU64::new),
            names: names.into(),
            issuer_length: issuer.len(),
        }
    }

    /// The certificate's features. Those of the connection are missing.
    pub fn row(&self) -> &Row {
        self.row.as_deref().unwrap_or(&[MISSING; _])
    }

    /// The certificate's features together with those of one connection.
    pub fn row_in(&self, handshake: &Handshake, time: Option<i64>, selection: &Selection) -> Row {
        self.row_with(
            &Connection { leaf: Some(self), handshake, time, setting: Setting::default() },
            selection,
        )
    }

    /// The same, where the setting is known.
    pub fn row_with(&self, connection: &Connection<'_>, selection: &Selection) -> Row {
        let mut row = *self.row();
        selection.extract_connection(connection, &mut row);
        row
    }

    /// `seen` must show this leaf, which is parsed again unless the reasons are those of the first time.
    pub(crate) fn findings(
        &self,
        lexicon: &Lexicon,
        seen: &Observation<'_>,
        reasons: &[Reason],
    ) -> Vec<String> {
        if let Some(first) = self.first_findings.get().filter(|first| first.0 == reasons) {
            return first.1.clone();
        }
        let describe = |certificate: &Certificate<'_>| {
            findings::of_certificate(&Subject::new(certificate, lexicon), reasons)
        };
        let findings = match (seen.handshake.chain.leaf().and_then(Certificate::parse), seen.printed) {
            (Some(certificate), _) => describe(&certificate),
            (None, Some(printed)) => describe(&printed.parse().certificate()),
            (None, None) => return Vec::new(),
        };
        // Two threads may both do the work, so that neither waits for the other.
        _ = self.first_findings.set(Box::new((reasons.into(), findings.clone())));
        findings
    }

    /// Spares a vote of the suspect or the distinctive forest when the `context` is that of the last.
    pub(crate) fn vote_once(&self, forest: usize, context: u64, vote: impl FnOnce() -> u16) -> u16 {
        let last = self.last_votes[forest].load(Relaxed);
        if last >> 16 == context >> 16 && last != u64::MAX {
            return last as u16;
        }
        let vote = vote();
        self.last_votes[forest].store(context & !0xffff | u64::from(vote), Relaxed);
        vote
    }

    /// Spares an explanation when the `context` and the votes are those of the first.
    pub(crate) fn explain_once(
        &self,
        case: (u64, Votes),
        explain: impl FnOnce() -> Explanation,
    ) -> Explanation {
        if let Some(first) = self.first_explanation.get().filter(|first| first.0 == case) {
            return first.1.clone();
        }
        let explanation = explain();
        _ = self.first_explanation.set(Box::new((case, explanation.clone())));
        explanation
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

    /// Bytes held, on the heap too.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.row.as_deref().map_or(0, size_of_val) + self.names.len()
    }
}
