//! A table of fixed size that any number of threads use without a lock, and that forgets what was
//! used least recently.

use arc_swap::ArcSwapOption;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

const WAYS: usize = 16;

#[repr(C)]
struct Set<T> {
    /// Side by side, so that a miss reads two cache lines. Zero in a free slot.
    keys: [AtomicU64; WAYS],
    last_used: [AtomicU64; WAYS],
    /// With the key again, since two threads may write one slot.
    values: [ArcSwapOption<(u64, T)>; WAYS],
}

/// A key goes to the emptier of two sets. With only one, some sets overflow while most are half empty.
pub struct Table<T> {
    sets: Box<[Set<T>]>,
    /// For each set, a bit for each key that it has ever held. Nearly every server is in no set, and
    /// this tells so from memory that stays in the processor's cache.
    marks: Box<[AtomicU64]>,
    uses: AtomicU64,
}

impl<T: Clone> Table<T> {
    /// Has a quarter more slots than `capacity`, so that it holds that many before it forgets any.
    pub fn new(capacity: usize) -> Self {
        let set =
            |_| Set { keys: Default::default(), last_used: Default::default(), values: Default::default() };
        let sets: Box<[_]> = (0..capacity * 5 / 4 / WAYS).map(set).collect();
        Self { marks: sets.iter().map(|_| AtomicU64::new(0)).collect(), sets, uses: AtomicU64::new(0) }
    }

    pub fn get(&self, key: u64) -> Option<T> {
        self.slots_of(key).find_map(|(set, way)| {
            let value = set.values[way].load().as_ref().filter(|entry| entry.0 == key)?.1.clone();
            set.last_used[way].store(self.tick(), SeqCst);
            Some(value)
        })
    }

    /// Returns whether another key's value made way.
    pub fn insert(&self, key: u64, value: T) -> bool {
        let (set, way) = self.slots_of(key).next().unwrap_or_else(|| self.claim(key));
        let old = set.values[way].swap(Some(Arc::new((key, value))));
        set.keys[way].store(key | 1, SeqCst);
        set.last_used[way].store(self.tick(), SeqCst);
        // Two threads may each have made a slot for one new key. The first is the one that is read.
        self.slots_of(key).skip(1).for_each(|(set, way)| set.free(way));
        old.is_some_and(|old| old.0 != key)
    }

    pub fn remove(&self, key: u64) {
        self.slots_of(key).for_each(|(set, way)| set.free(way));
    }

    /// The least recently used first.
    pub fn values(&self) -> Vec<T> {
        let slots = self.sets.iter().flat_map(|set| set.last_used.iter().zip(&set.values));
        let mut all: Vec<_> =
            slots.filter_map(|(used, value)| Some((used.load(SeqCst), value.load_full()?))).collect();
        all.sort_unstable_by_key(|entry| entry.0);
        all.into_iter().map(|(_, entry)| entry.1.clone()).collect()
    }

    /// A free slot or, failing that, the least recently used.
    fn claim(&self, key: u64) -> (&Set<T>, usize) {
        // Each failure means that another thread took that slot, so some thread always gets on.
        loop {
            // Slots fill in order, so the first free one of either set lies in the emptier.
            let slots = self.places(key).flat_map(|place| (0..WAYS).map(move |way| (way, place)));
            let oldest = slots.map(|(way, place)| (self.sets[place].last_used[way].load(SeqCst), way, place));
            let (used, way, place) = oldest.min().unwrap_or_default();
            if self.sets[place].last_used[way].compare_exchange(used, self.tick(), SeqCst, SeqCst).is_ok() {
                self.marks[place].fetch_or(mark(key), SeqCst);
                return (&self.sets[place], way);
            }
        }
    }

    fn places(&self, key: u64) -> impl Iterator<Item = usize> + use<T> {
        let [first, second] =
            [key >> 40, key >> 16 & 0xff_ffff].map(|bits| (bits as usize * self.sets.len()) >> 24);
        [first].into_iter().chain((second != first).then_some(second))
    }

    fn slots_of(&self, key: u64) -> impl Iterator<Item = (&Set<T>, usize)> {
        let marked = self.places(key).filter(move |&place| self.marks[place].load(SeqCst) & mark(key) != 0);
        let slots = marked.flat_map(move |place| (0..WAYS).map(move |way| (&self.sets[place], way)));
        slots.filter(move |(set, way)| set.keys[*way].load(SeqCst) == key | 1)
    }

    fn tick(&self) -> u64 {
        self.uses.fetch_add(1, SeqCst) + 1
    }
}

fn mark(key: u64) -> u64 {
    1 << (key >> 1 & 63)
}

impl<T> Set<T> {
    fn free(&self, way: usize) {
        self.keys[way].store(0, SeqCst);
        self.values[way].store(None);
        self.last_used[way].store(0, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_makes_way() {
        let table = Table::new(WAYS);
        assert!((1..=WAYS as u64).all(|key| !table.insert(key << 1, key)));
        assert_eq!(table.get(2), Some(1));
        assert!(table.insert(100, 50));
        assert_eq!([2, 4, 100].map(|key| table.get(key)), [Some(1), None, Some(50)]);
        table.remove(2);
        assert!(table.get(2).is_none() && !table.insert(200, 0));
    }
}
