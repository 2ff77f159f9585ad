//! The servers that last got a suspicious or malicious verdict.
//!
//! What the server showed is kept rather than its verdict, and is judged again when it is recalled.
//! So a new model or list outdates exactly the verdicts that it changes.

mod sighting;
mod table;

pub use sighting::{Shown, Sighting};

use crate::{Counter, Counters};
use leafscore_core::{Observation, Target};
use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::Arc,
};
use table::Table;

/// The most bytes of a sighting, and how many fit, in each table. Large sightings only ever
/// take the place of other large ones.
const SIZES: [(usize, usize); 3] = [(2048, 16_384), (20 * 1024, 1024), (usize::MAX, 16)];
/// A sighting this much later than the stored one replaces it, and is news to a cluster.
const REFRESH_SECONDS: u64 = 600;

pub struct Memory {
    tables: [Table<Arc<Sighting>>; SIZES.len()],
    hasher: ahash::RandomState,
    lifetime: i64,
}

/// A server by address, port and SNI, at the time of one connection.
#[derive(Clone, Copy)]
pub struct Visit {
    key: u64,
    time: i64,
}

impl Memory {
    pub fn new(hours: u32, hasher: ahash::RandomState) -> Self {
        Self { tables: SIZES.map(|(_, slots)| Table::new(slots)), hasher, lifetime: i64::from(hours) * 3600 }
    }

    /// `None` when the server cannot be told from others. Without a client's hello, anyone could
    /// have sent the server's packets.
    pub fn visit(&self, seen: &Observation<'_>) -> Option<Visit> {
        let hello = seen.handshake.client.as_ref().filter(|_| self.lifetime > 0)?;
        Some(Visit { key: self.key(&seen.target()?, hello.sni.as_deref()), time: seen.time? })
    }

    pub fn recall(&self, visit: Visit, counters: &Counters) -> Option<Arc<Sighting>> {
        let sighting = self.get(visit)?;
        // A clock that was wrong must neither turn recall off nor make it last for years.
        if sighting.time.saturating_sub(visit.time) > self.lifetime {
            self.insert(visit.key, Sighting { time: visit.time, ..(*sighting).clone() }, counters);
        }
        Some(sighting)
    }

    /// Returns whether this is news.
    pub fn store(&self, visit: Visit, seen: &Observation<'_>, counters: &Counters) -> bool {
        let Some((shown, target)) = Shown::of(seen).zip(seen.target()) else { return false };
        let is_known = self.get(visit).is_some_and(|known| {
            let is_recent = known.time.abs_diff(visit.time) < REFRESH_SECONDS;
            match (known.shown.is_flight(), shown.is_flight()) {
                // A certificate says more than its size.
                (false, true) => true,
                // The length of an ECDSA signature differs each time.
                (true, true) => is_recent,
                _ => is_recent && known.shown == shown,
            }
        });
        if !is_known {
            let sni = seen.handshake.sni().map(<[u8]>::to_ascii_lowercase);
            self.insert(visit.key, Sighting { target, sni, time: visit.time, shown }, counters);
        }
        !is_known
    }

    /// Returns whether there was anything to forget.
    pub fn forget(&self, visit: Visit) -> bool {
        let Some(known) = self.get(visit) else { return false };
        // A note stays, so that another process's copy of the state does not bring it back.
        let (time, shown) = (visit.time.max(known.time.saturating_add(1)), Shown::Cleared);
        self.insert(visit.key, Sighting { time, shown, ..(*known).clone() }, &Counters::default());
        true
    }

    /// Forgets only a verdict that rested on sizes.
    pub fn forget_flight(&self, visit: Visit) -> bool {
        self.get(visit).is_some_and(|known| known.shown.is_flight()) && self.forget(visit)
    }

    pub fn save(&self) -> Vec<Sighting> {
        self.tables.iter().flat_map(Table::values).map(Arc::unwrap_or_clone).collect()
    }

    /// Of two sightings of one server, the later stays.
    pub fn restore(&self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            let key = self.key(&sighting.target, sighting.sni.as_deref());
            if self.tables.iter().find_map(|table| table.get(key)).is_none_or(|own| own.time < sighting.time)
            {
                self.insert(key, sighting, &Counters::default());
            }
        }
    }

    fn key(&self, target: &Target, sni: Option<&[u8]>) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        (target, sni.map(<[u8]>::len)).hash(&mut hasher);
        for piece in sni.unwrap_or_default().chunks(64) {
            let mut lower = [0; 64];
            lower[..piece.len()].copy_from_slice(piece);
            lower.make_ascii_lowercase();
            hasher.write(&lower);
        }
        hasher.finish()
    }

    fn get(&self, visit: Visit) -> Option<Arc<Sighting>> {
        let sighting = self.tables.iter().find_map(|table| table.get(visit.key))?;
        let is_recent = visit.time.saturating_sub(sighting.time) <= self.lifetime;
        (is_recent && sighting.shown != Shown::Cleared).then_some(sighting)
    }

    fn insert(&self, key: u64, sighting: Sighting, counters: &Counters) {
        let tables = &self.tables;
        let fitting = SIZES.iter().position(|&(bytes, _)| sighting.memory() <= bytes).unwrap_or_default();
        counters.add(Counter::MemoryEvictions, tables[fitting].insert(key, Arc::new(sighting)).into());
        tables
            .iter()
            .enumerate()
            .filter(|(place, _)| *place != fitting)
            .for_each(|(_, other)| other.remove(key));
    }
}
