//! What earlier rows said of later ones: x509.log's certificates, the targets of tunnels, and conn.log's bytes.

use crate::{
    capture::Volume,
    labels,
    record::{Evidence, Record},
};
use leafscore_core::{Route, Target, logged::Printed};
use schnellru::{ByLength, LruMap, Unlimited};

/// Before version 4.1, Zeek gave a certificate a new ID in each connection.
const IDS: u32 = 3_500_000;
const CERTIFICATE_BYTES: usize = 128 * 1024 * 1024;
const FLOWS: u32 = 1_750_000;
/// For a command that needs each certificate only once.
const FEW_IDS: u32 = 200_000;

/// Keys are hashes under a secret, which take less room than what they stand for.
pub struct Earlier {
    ids: LruMap<u64, u64>,
    certificates: LruMap<u64, Box<Evidence<'static>>, Unlimited>,
    certificate_bytes: usize,
    most_bytes: usize,
    pub tunnels: LruMap<u64, Option<Target>>,
    pub volumes: LruMap<u64, Volume>,
    hasher: ahash::RandomState,
}

impl Earlier {
    pub fn new(keeps_few: bool, keeps_volumes: bool) -> Self {
        Self {
            ids: LruMap::new(ByLength::new(if keeps_few { FEW_IDS } else { IDS })),
            certificates: LruMap::new(Unlimited),
            certificate_bytes: 0,
            most_bytes: if keeps_few { CERTIFICATE_BYTES / 4 } else { CERTIFICATE_BYTES },
            tunnels: LruMap::new(ByLength::new(FLOWS)),
            volumes: LruMap::new(ByLength::new(if keeps_volumes { FLOWS } else { 0 })),
            hasher: ahash::RandomState::new(),
        }
    }

    pub fn join(&mut self, record: &mut Record<'_>) {
        if let Some(target) = record.flow.and_then(|flow| self.tunnels.peek(&flow)) {
            record.route = Route::Tunnel(target.clone());
        }
        record.volume = record.flow.and_then(|flow| self.volumes.remove(&flow));
        let Some(id) = record.id.as_deref() else { return };
        let is_from_database = record.line == 0;
        match &record.evidence {
            Evidence::Whole(_) | Evidence::Fields(_) if record.count == 0 || is_from_database => {
                self.list(id, &record.evidence);
            }
            // An old ssl.log has the names itself, but x509.log has more.
            Evidence::Elsewhere | Evidence::Fields(Printed { not_before: None, .. }) => {
                if let Some(listed) =
                    self.ids.peek(&self.hasher.hash_one(id)).and_then(|key| self.certificates.peek(key))
                {
                    record.evidence = Evidence::clone(listed);
                }
            }
            _ => {}
        }
    }

    /// Also marks it as recent, since Zeek lists a certificate again for as long as it is in use.
    fn find(&mut self, id: &str) -> Option<&Evidence<'static>> {
        Some(self.certificates.get(self.ids.get(&self.hasher.hash_one(id))?)?)
    }

    fn list(&mut self, id: &str, evidence: &Evidence<'_>) {
        let key = match (self.find(id), evidence) {
            (Some(Evidence::Whole(_)), _) | (Some(_), Evidence::Fields(_)) => return,
            (_, Evidence::Fields(printed)) => self.hasher.hash_one(printed),
            (_, Evidence::Whole(chain)) => {
                let key = self.hasher.hash_one(chain.leaf());
                // Suricata knows it by one hash, and Zeek by the other.
                for hash in labels::hashes(chain.leaf().unwrap_or_default()) {
                    self.ids.insert(self.hasher.hash_one(hash.as_str()), key);
                }
                key
            }
            _ => return,
        };
        self.ids.insert(self.hasher.hash_one(id), key);
        if self.certificates.get(&key).is_none() {
            let owned = evidence.clone().into_owned();
            self.certificate_bytes += weight(&owned);
            self.certificates.insert(key, owned.into());
        }
        while self.certificate_bytes > self.most_bytes
            && let Some((_, oldest)) = self.certificates.pop_oldest()
        {
            self.certificate_bytes -= weight(&oldest);
        }
    }
}

/// With the table's own share.
fn weight(evidence: &Evidence<'_>) -> usize {
    let held = match evidence {
        Evidence::Whole(chain) => chain.memory(),
        Evidence::Fields(Printed { subject, issuer, serial, .. }) => {
            subject.len() + issuer.len() + serial.as_deref().map_or(0, str::len)
        }
        _ => 0,
    };
    2 * size_of::<Evidence<'_>>() + held
}
