//! The connections that share two addresses and two ports.
//!
//! There is nearly always one. Ports are used again, though; two VLANs or tunnels may hold the same
//! addresses; a mirror port may show one connection twice; and a SYN may be a stray.

use super::{
    flow::{Arrival, Flow, Misfit, Tags},
    ledger::Ledger,
};
use crate::capture::{Micros, segment::Ends};
use leafscore_wire::Reader;

/// Connections that are followed at once between the same ends.
const MAX_SHARING: usize = 64;

#[derive(Default)]
pub struct Slot {
    /// By the tracker's clock.
    pub last_seen: Micros,
    newest: Flow,
    /// The oldest first.
    older: Vec<Flow>,
}

impl Slot {
    #[inline]
    pub fn add(&mut self, ledger: &mut Ledger, arrival: &Arrival<'_>) {
        if self.older.is_empty() && self.newest.misfit(ledger, arrival).is_some() {
            return self.newest.add(ledger, arrival);
        }
        let misfits =
            self.flows().enumerate().filter_map(|(at, flow)| Some((at, flow.misfit(ledger, arrival)?)));
        // Of equals the newest is meant, but connections get their first answers in turn.
        let rank =
            |&(at, misfit): &(usize, Misfit)| (misfit, if misfit.tags == Tags::Unknown { at } else { !at });
        let mut place = match misfits.min_by_key(rank) {
            Some((place, _)) => place,
            None if arrival.is_bare() => return,
            None => self.open(ledger, arrival),
        };
        // Two connections that begin with the same bytes at the same place are one, seen twice.
        let is_unread = self.get(place).is_unread();
        let original = self.flows().position(|flow| is_unread && flow.began_with(ledger, arrival));
        if let Some(original) = original {
            self.remove(ledger, arrival.ends, place);
            place = original - usize::from(original > place);
        }
        self.get(place).add(ledger, arrival);
    }

    pub fn flows(&mut self) -> impl Iterator<Item = &mut Flow> {
        self.older.iter_mut().chain([&mut self.newest])
    }

    pub fn awaits_quic_flight(&self) -> bool {
        self.older.is_empty() && self.newest.reader().is_some_and(Reader::awaits_quic_flight)
    }

    pub fn is_over(&self) -> bool {
        self.older.is_empty() && self.newest.is_over()
    }

    /// Whether its last packet is of another file, and far from this time.
    pub fn is_left_over(&self, file: u32, time: Micros) -> bool {
        self.older.iter().chain([&self.newest]).all(|flow| flow.is_left_over(file, time))
    }

    pub fn finish(&mut self, ledger: &mut Ledger, ends: &Ends) {
        self.flows().for_each(|flow| flow.end(ledger, ends));
        ledger.memory -= size_of_val(&std::mem::take(&mut self.older)[..]);
    }

    fn get(&mut self, place: usize) -> &mut Flow {
        self.older.get_mut(place).unwrap_or(&mut self.newest)
    }

    /// Makes a new flow, and gives its place.
    fn open(&mut self, ledger: &mut Ledger, arrival: &Arrival<'_>) -> usize {
        ledger.memory += size_of::<Flow>();
        self.older.push(std::mem::take(&mut self.newest));
        for place in (0..self.older.len()).rev() {
            if self.older[place].is_superseded_by(arrival) {
                self.remove(ledger, arrival.ends, place);
            }
        }
        if self.older.len() == MAX_SHARING {
            let place = self.older.iter().position(|flow| flow.reader().is_none()).unwrap_or(0);
            self.older[place].evict(ledger, arrival.ends);
            self.remove(ledger, arrival.ends, place);
        }
        self.older.len()
    }

    /// There must be another flow.
    fn remove(&mut self, ledger: &mut Ledger, ends: &Ends, place: usize) {
        let removed = self.older.remove(place.min(self.older.len() - 1));
        let mut removed =
            if place > self.older.len() { std::mem::replace(&mut self.newest, removed) } else { removed };
        removed.end(ledger, ends);
        ledger.memory -= size_of::<Flow>();
    }
}
