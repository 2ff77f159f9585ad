//! Keeps a repeated certificate from being parsed again. All threads share it, and none waits.

use crate::{anomaly::Leaves, keys::Keys, lists::Listing, trust::Standing};
use leafscore_core::Leaf;
use quick_cache::{Lifecycle, Weighter, sync};
use std::sync::Arc;

/// An entry counts as one until it is larger than this, which bounds the cache in bytes too.
const USUAL_ENTRY_BYTES: usize = 2048;

/// All that is known of a certificate, whichever connection it is seen in.
pub struct Entry {
    /// Its features and hash.
    pub leaf: Leaf,
    pub(crate) listing: Listing,
    /// `None` for a log's fields, which have no signature.
    pub(crate) standing: Option<Standing>,
    /// Where it lies in the anomaly model, if there is one.
    pub(crate) leaves: Option<Leaves>,
}

#[derive(Clone)]
struct Policy;

impl Weighter<u128, Arc<Entry>> for Policy {
    fn weight(&self, _: &u128, entry: &Arc<Entry>) -> u64 {
        (entry.leaf.memory() + entry.listing.memory()).div_ceil(USUAL_ENTRY_BYTES) as u64
    }
}

impl Lifecycle<u128, Arc<Entry>> for Policy {
    /// Evictions.
    type RequestState = u64;

    fn on_evict(&self, evictions: &mut u64, _: u128, _: Arc<Entry>) {
        *evictions += 1;
    }
}

pub struct Cache {
    entries: sync::Cache<u128, Arc<Entry>, Policy, ahash::RandomState, Policy>,
    pub keys: Keys,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        let entries = sync::Cache::with(capacity, capacity as u64, Policy, ahash::RandomState::new(), Policy);
        Self { entries, keys: Keys::new() }
    }

    /// An entry that another thread is writing counts as absent.
    pub fn get(&self, key: u128) -> Option<Arc<Entry>> {
        self.entries.try_get(&key).ok().flatten()
    }

    /// Returns how many entries made way.
    pub fn insert(&self, key: u128, entry: Arc<Entry>) -> u64 {
        let mut evictions = 0;
        _ = self.entries.try_insert_with_lifecycle(key, entry, &mut evictions);
        evictions
    }
}
