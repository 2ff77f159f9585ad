//! What a record tells of its certificate, whichever input it came from.

use leafscore_core::{Verdict, x509::Certificate};
use leafscore_input::{Evidence, Record};
use sha1::{Digest, Sha1};
use sha2::Sha256;

/// A certificate's hashes in lower-case hex, as far as they are known.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Hashes {
    /// As Suricata logs it.
    pub sha1: Option<String>,
    /// As Zeek logs it.
    pub sha256: Option<String>,
}

impl Hashes {
    /// Both of a whole certificate. Otherwise the log's own, and any SHA-1 in the verdict.
    pub fn of(record: &Record<'_>, verdict: &Verdict) -> Self {
        if let Evidence::Whole(chain) = &record.evidence {
            return Self {
                sha1: chain.leaf().map(|der| const_hex::encode(Sha1::digest(der))),
                sha256: chain.leaf().map(|der| const_hex::encode(Sha256::digest(der))),
            };
        }
        let id = record.certificate_id().filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let of_length = |digits| id.clone().filter(|id| id.len() == digits);
        // A remembered verdict names the certificate of another connection.
        let verdicts = [Some(verdict), record.verdict.as_deref()].into_iter().flatten();
        let judged =
            verdicts.filter(|verdict| verdict.hidden.is_none()).find_map(|verdict| verdict.certificate);
        Self { sha1: of_length(40).or(judged.map(const_hex::encode)), sha256: of_length(64) }
    }
}

/// The subject and issuer, spelled alike whichever log they came from.
pub fn names(record: &Record<'_>) -> Option<[String; 2]> {
    inspect(record, |certificate| [certificate.subject.to_string(), certificate.issuer.to_string()])
}

/// Looks at the record's certificate, or at as much of it as its log has.
pub(crate) fn inspect<T>(record: &Record<'_>, look: impl FnOnce(Certificate<'_>) -> T) -> Option<T> {
    match &record.evidence {
        Evidence::Whole(chain) => chain.leaf().and_then(Certificate::parse).map(look),
        Evidence::Fields(printed) => Some(look(printed.parse().certificate())),
        _ => None,
    }
}
