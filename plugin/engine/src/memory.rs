//! The servers that last showed a suspicious or malicious certificate.
//!
//! The certificate is kept rather than its verdict, and is judged again when it is recalled. So a
//! new model or list outdates exactly the verdicts that it changes.

use leafscore_core::{Chain, ClientHello, Handshake, Observation};
use quick_cache::{OptionsBuilder, Weighter, sync};
use std::sync::Arc;

const MAX_BYTES: u64 = 16 * 1024 * 1024;
const USUAL_SIGHTING_BYTES: u64 = 2048;
/// A sighting this much later than the stored one replaces it, and is news to a cluster.
const REFRESH_SECONDS: i64 = 600;
/// Tries at a table that another thread holds for a few nanoseconds.
const ATTEMPTS: usize = 4096;

pub struct Sighting {
    pub handshake: Handshake,
    pub time: i64,
}

#[derive(Clone)]
struct Size;

impl Weighter<u64, Arc<Sighting>> for Size {
    fn weight(&self, _: &u64, sighting: &Arc<Sighting>) -> u64 {
        let Handshake { chain, .. } = &sighting.handshake;
        (size_of::<Sighting>() + chain.memory() + sighting.handshake.sni().map_or(0, <[u8]>::len)) as u64
    }
}

pub struct Memory {
    sightings: sync::Cache<u64, Arc<Sighting>, Size, ahash::RandomState>,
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
    pub fn new(hours: u32) -> Self {
        // One shard, so that what is evicted does not depend on a random hash.
        let mut options = OptionsBuilder::new();
        options
            .shards(1)
            .weight_capacity(MAX_BYTES)
            .estimated_items_capacity((MAX_BYTES / USUAL_SIGHTING_BYTES) as usize);
        let options = options.build().expect("the options are constant");
        Self {
            sightings: sync::Cache::with_options(
                options,
                Size,
                ahash::RandomState::new(),
                Default::default(),
            ),
            hasher: ahash::RandomState::new(),
            lifetime: i64::from(hours) * 3600,
        }
    }

    /// `None` when the server cannot be told from others.
    pub fn visit(&self, seen: &Observation<'_>) -> Option<Visit> {
        let sni = seen.handshake.sni();
        if self.lifetime == 0 || seen.handshake.route.is_tunnel() && sni.is_none() {
            return None;
        }
        let server = (seen.server?.ip(), seen.server?.port(), sni.map(<[u8]>::to_ascii_lowercase));
        Some(Visit { key: self.hasher.hash_one(server), time: seen.time? })
    }

    pub fn recall(&self, visit: Visit) -> Option<Arc<Sighting>> {
        // Sensors' threads are not quite in step, so a sighting may lie a little ahead.
        self.get(visit).filter(|sighting| {
            (-REFRESH_SECONDS..=self.lifetime).contains(&visit.time.saturating_sub(sighting.time))
        })
    }

    /// Returns whether this is news.
    pub fn store(&self, visit: Visit, handshake: &Handshake) -> bool {
        let is_known = self.get(visit).is_some_and(|known| {
            known.handshake.chain.leaf() == handshake.chain.leaf()
                && known.time.abs_diff(visit.time) < REFRESH_SECONDS as u64
        });
        if is_known {
            return false;
        }
        let client = handshake
            .client
            .as_ref()
            .map(|hello| ClientHello { sni: hello.sni.clone(), ..ClientHello::default() });
        let chain: Chain = handshake.chain.iter().collect();
        let handshake = Handshake { client, chain, route: handshake.route.clone(), ..Handshake::default() };
        let sighting = Arc::new(Sighting { handshake, time: visit.time });
        persist(|| self.sightings.try_insert(visit.key, sighting.clone()).ok()).is_some()
    }

    /// Returns whether there was anything to forget.
    pub fn forget(&self, visit: Visit) -> bool {
        self.get(visit).is_some() && persist(|| self.sightings.try_remove(&visit.key).ok()).is_some()
    }

    fn get(&self, visit: Visit) -> Option<Arc<Sighting>> {
        persist(|| self.sightings.try_get(&visit.key).ok()).flatten()
    }
}

/// Gives up rather than wait for a thread that lost its processor.
fn persist<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    (0..ATTEMPTS).find_map(|_| attempt())
}
