//! A table of fixed size that any number of threads use without a lock, and that forgets what was
//! used least recently.

use arc_swap::ArcSwapOption;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

/// The slots among which a key may lie.
const WAYS: usize = 16;

#[repr(C)]
struct Set<T> {
    /// Side by side, so that a miss reads two cache lines. Zero in a free slot.
    keys: [AtomicU64; WAYS],
    last_used: [AtomicU64; WAYS],
    /// With the key again, since two threads may write one slot.
    values: [ArcSwapOption<(u64, T)>; WAYS],
}

pub struct Table<T> {
    sets: Box<[Set<T>]>,
    /// For each set, a bit for each key that it has ever held. Nearly every server is in no set, and
    /// this tells so from memory that stays in the processor's cache.
    marks: Box<[AtomicU64]>,
    uses: AtomicU64,
}

impl<T: Clone> Table<T> {
    pub fn new(slots: usize) -> Self {
        let set =
            |_| Set { keys: Default::default(), last_used: Default::default(), values: Default::default() };
        let sets: Box<[_]> = (0..slots.div_ceil(WAYS)).map(set).collect();
        Self { marks: sets.iter().map(|_| AtomicU64::new(0)).collect(), sets, uses: AtomicU64::new(0) }
    }

    pub fn get(&self, key: u64) -> Option<T> {
        let set = self.marked_set(key)?;
        set.ways_of(key).find_map(|way| {
            let value = set.values[way].load().as_ref().filter(|entry| entry.0 == key)?.1.clone();
            set.last_used[way].store(self.tick(), SeqCst);
            Some(value)
        })
    }

    /// Returns whether another key's value made way.
    pub fn insert(&self, key: u64, value: T) -> bool {
        let set = &self.sets[self.place(key)];
        self.marks[self.place(key)].fetch_or(mark(key), SeqCst);
        let way = set.ways_of(key).next().unwrap_or_else(|| {
            // Each failure means that another thread took that slot, so some thread always gets on.
            loop {
                let oldest = (0..WAYS).map(|way| (set.last_used[way].load(SeqCst), way)).min();
                let (used, way) = oldest.unwrap_or_default();
                if set.last_used[way].compare_exchange(used, self.tick(), SeqCst, SeqCst).is_ok() {
                    break way;
                }
            }
        });
        let old = set.values[way].swap(Some(Arc::new((key, value))));
        set.keys[way].store(key | 1, SeqCst);
        set.last_used[way].store(self.tick(), SeqCst);
        // Two threads may each have made a slot for one new key. The first is the one that is read.
        set.ways_of(key).skip(1).for_each(|way| set.free(way));
        old.is_some_and(|old| old.0 != key)
    }

    /// Returns whether there was anything to remove.
    pub fn remove(&self, key: u64) -> bool {
        self.marked_set(key).is_some_and(|set| set.ways_of(key).inspect(|&way| set.free(way)).count() > 0)
    }

    /// The least recently used first.
    pub fn values(&self) -> Vec<T> {
        let slots = self.sets.iter().flat_map(|set| set.last_used.iter().zip(&set.values));
        let mut all: Vec<_> =
            slots.filter_map(|(used, value)| Some((used.load(SeqCst), value.load_full()?))).collect();
        all.sort_unstable_by_key(|entry| entry.0);
        all.into_iter().map(|(_, entry)| entry.1.clone()).collect()
    }

    fn place(&self, key: u64) -> usize {
        (((key >> 32) * self.sets.len() as u64) >> 32) as usize
    }

    /// `None` if the key is surely absent.
    fn marked_set(&self, key: u64) -> Option<&Set<T>> {
        let place = self.place(key);
        (self.marks[place].load(SeqCst) & mark(key) != 0).then(|| &self.sets[place])
    }

    fn tick(&self) -> u64 {
        self.uses.fetch_add(1, SeqCst) + 1
    }
}

fn mark(key: u64) -> u64 {
    1 << (key >> 1 & 63)
}

impl<T> Set<T> {
    fn ways_of(&self, key: u64) -> impl Iterator<Item = usize> {
        (0..WAYS).filter(move |&way| self.keys[way].load(SeqCst) == key | 1)
    }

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
        assert!(table.remove(2) && !table.remove(2) && !table.insert(200, 0));
    }
}
