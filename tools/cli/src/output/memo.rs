//! Keeps the members that many records share, so that each is rendered once.

use ahash::{AHashMap, RandomState};
use leafscore_core::json::Object;
use std::{hash::Hash, ops::Range};

/// At `MAX_BYTES` it starts again, which costs each common member one more rendering.
#[derive(Default)]
pub struct Memo<const MAX_BYTES: usize> {
    /// By a hash under a random key, which no one on the wire can make collide.
    places: AHashMap<u64, Range<u32>>,
    hasher: RandomState,
    text: Vec<u8>,
}

impl<const MAX_BYTES: usize> Memo<MAX_BYTES> {
    /// Adds the members that `render` writes, which must follow from `key` alone.
    pub fn write(&mut self, object: &mut Object<'_>, key: impl Hash, render: impl FnOnce(&mut Object<'_>)) {
        if self.text.len() + 64 * self.places.len() > MAX_BYTES {
            self.places.clear();
            self.text.clear();
        }
        // Growing would copy it to new pages each time.
        self.text.reserve(MAX_BYTES.saturating_sub(self.text.len()));
        let place = self.places.entry(self.hasher.hash_one(key)).or_insert_with(|| {
            let start = self.text.len() as u32;
            render(&mut Object::part(&mut self.text));
            start..self.text.len() as u32
        });
        object.paste(&self.text[place.start as usize..place.end as usize]);
    }
}
