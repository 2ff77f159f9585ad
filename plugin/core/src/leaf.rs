//! All that is kept of a certificate, so that a repeat need not be parsed again.

use crate::{
    Handshake, Observation, Reason,
    evidence::{Setting, findings},
    features::{self, Connection, Input, MISSING, Row, Selection, Subject},
    lexicon::Lexicon,
    logged::Logged,
    scope::Scope,
    votes::{Explanation, Votes},
    x509::Certificate,
};
use sha1::{Digest, Sha1};
use std::sync::{
    OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// A server's certificate, as features.
#[expect(missing_docs, reason = "the names say it")]
pub struct Leaf {
    pub sha1: [u8; 20],
    /// `None` once [`crate::Model::lighten`] has found that nothing will read it.
    pub(crate) row: Option<Box<Row>>,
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
    pub scope: Scope,
}

impl Leaf {
    /// Extracts the features, without a model's votes.
    pub fn new(der: &[u8], certificate: &Certificate<'_>, lexicon: &Lexicon, selection: &Selection) -> Self {
        Self::of(der, &Subject::new(certificate, lexicon), selection)
    }

    pub(crate) fn of(der: &[u8], certificate: &Subject<'_>, selection: &Selection) -> Self {
        let mut row = Box::new([MISSING; _]);
        selection.extract_certificate(certificate, &mut row);

        Self {
            sha1: Sha1::digest(der).into(),
            row: Some(row),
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
            scope: Scope::of(certificate),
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

    /// Bytes held, on the heap too.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.row.as_deref().map_or(0, size_of_val) + self.scope.memory()
    }
}

impl std::ops::Deref for Leaf {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.scope
    }
}

impl Logged {
    /// Extracts the features, and marks those that the log cannot tell as missing.
    pub fn leaf(&self, extract: impl FnOnce(&Certificate<'_>) -> Leaf) -> Leaf {
        let mut leaf = extract(&self.certificate());
        for (value, feature) in leaf.row.iter_mut().flat_map(|row| &mut **row).zip(features::all()) {
            let is_known = match feature.input {
                Input::Serial => self.serial.is_some(),
                Input::WholeNames => self.has_whole_names,
                input => input.is_logged(),
            };
            *value = if is_known { *value } else { MISSING };
        }
        leaf
    }
}
