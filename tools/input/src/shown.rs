//! What a record tells of its certificate, whichever input it came from.

use crate::{
    labels,
    record::{Evidence, Record},
};
use leafscore_core::{Verdict, x509::Certificate};
use sha1::{Digest, Sha1};

impl Record<'_> {
    /// What tells this certificate from others: the log's hash, else our own.
    pub fn certificate_id(&self) -> Option<String> {
        match (&self.id, &self.evidence) {
            (_, Evidence::Hidden(_)) => None,
            (Some(id), _) if id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':') => {
                Some(labels::plain(id))
            }
            (Some(id), _) => Some(id.to_string()),
            (None, Evidence::Whole(chain)) => chain.leaf().map(|der| const_hex::encode(Sha1::digest(der))),
            (None, Evidence::Fields(printed)) => Some(format!(
                "fields-{}",
                const_hex::encode(&Sha1::digest(serde_json::to_vec(printed).ok()?)[..12])
            )),
            (None, Evidence::Elsewhere) => None,
        }
    }

    /// The SHA-1 and SHA-256 in lower-case hex: both of a whole certificate, otherwise the log's own, and
    /// any SHA-1 in the verdict.
    pub fn hashes(&self, verdict: &Verdict) -> [Option<String>; 2] {
        if let Evidence::Whole(chain) = &self.evidence {
            return chain.leaf().map(|der| labels::hashes(der).map(Some)).unwrap_or_default();
        }
        let id = self.certificate_id().filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let of_length = |digits| id.clone().filter(|id| id.len() == digits);
        // A remembered verdict names the certificate of another connection.
        let verdicts = [Some(verdict), self.verdict.as_deref()].into_iter().flatten();
        let judged =
            verdicts.filter(|verdict| verdict.hidden.is_none()).find_map(|verdict| verdict.certificate);
        [of_length(40).or(judged.map(const_hex::encode)), of_length(64)]
    }

    /// The subject and issuer, spelled alike whichever log they came from.
    pub fn names(&self) -> Option<[String; 2]> {
        self.inspect(|certificate| [certificate.subject.to_string(), certificate.issuer.to_string()])
    }

    /// Looks at its certificate, or at as much of it as its log has.
    pub fn inspect<T>(&self, look: impl FnOnce(Certificate<'_>) -> T) -> Option<T> {
        match &self.evidence {
            Evidence::Whole(chain) => chain.leaf().and_then(Certificate::parse).map(look),
            Evidence::Fields(printed) => Some(look(printed.parse().certificate())),
            _ => None,
        }
    }

    /// The same for a record that is read again, from whichever copy of its file. Databases store it.
    pub fn identity(&self, sensor: Option<&str>) -> i64 {
        let Self { time, client, server, sni, count, .. } = self;
        // Without a time, only its place in the file tells a record from a like one.
        let line = time.is_none().then_some(self.line);
        let sensor = self.sensor.as_deref().or(sensor);
        let facts =
            serde_json::to_vec(&(time, line, client, server, sni, sensor, count, self.certificate_id()))
                .unwrap_or_default();
        i64::from_le_bytes(*Sha1::digest(facts).first_chunk().expect("a hash has twenty bytes"))
    }
}
