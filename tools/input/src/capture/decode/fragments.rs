//! Reassembles fragmented IP packets.

use crate::capture::{Micros, SECOND, segment::Path};
use leafscore_wire::Reorder;
use schnellru::{ByLength, LruMap};

const MAX_PENDING: u32 = 256;
/// A full packet in the smallest fragments that networks make, with bookkeeping.
const MAX_MEMORY: usize = 128 * 1024;
const TIMEOUT: Micros = 30 * SECOND;

pub struct Fragment {
    pub id: u32,
    pub offset: u64,
    pub is_last: bool,
}

#[derive(Default)]
struct Pending {
    began: Micros,
    pieces: Reorder,
    bytes: Vec<u8>,
    length: Option<u64>,
}

pub struct Fragments(LruMap<(Path, u32), Pending>);

impl Default for Fragments {
    fn default() -> Self {
        Self(LruMap::new(ByLength::new(MAX_PENDING)))
    }
}

impl Fragments {
    /// Gives the packet's payload once it is whole.
    pub fn add(&mut self, time: Micros, path: Path, fragment: &Fragment, bytes: &[u8]) -> Option<Vec<u8>> {
        let key = (path, fragment.id);
        let fresh = || Pending { began: time, ..Pending::default() };
        let pending = self.0.get_or_insert(key, fresh)?;
        if (time - pending.began).abs() > TIMEOUT
            || pending.pieces.memory() + pending.bytes.len() > MAX_MEMORY
        {
            *pending = fresh();
        }
        if fragment.is_last {
            pending.length = Some(fragment.offset + bytes.len() as u64);
        }
        pending.pieces.insert(fragment.offset, bytes, |bytes| pending.bytes.extend_from_slice(bytes));
        if pending.pieces.next_offset() < pending.length? {
            return None;
        }
        self.0.remove(&key).map(|pending| pending.bytes)
    }
}
