//! For each server, since when and by whom it is visited, and at what pace. All goes by packet time.

mod visits;
mod watch;

pub use watch::Watch;

use crate::{Counter, Counters, Settings};
use ahash::AHashMap;
use leafscore_core::{
    DAY,
    evidence::{MANY_CLIENTS, Past},
};
use serde::{Deserialize, Serialize};
use std::sync::{
    Mutex, MutexGuard, PoisonError,
    atomic::{AtomicU32, Ordering::Relaxed},
};
use visits::{Client, Visits};

/// So many that two threads seldom want the same one, and that clearing one is quick.
const SHARDS: usize = 1280;
/// In all, a million pairs with one visit or 700,000 with several, in at most 120 MiB.
const WEIGHT_OF_SHARD: usize = 1720;
const FAMOUS_ADDRESSES: usize = 1 << 16;
/// A client that has stayed away for longer is no longer counted.
const CLIENT_SECONDS: u32 = 7 * DAY as u32;
/// A server is new for this long, which is enough for a slow beacon to show.
const NEW_SECONDS: u32 = 3 * DAY as u32;
/// A rhythm counts once its server has been known for this long.
const MIN_KNOWN_SECONDS: u32 = 600;
/// The start of 2000. An earlier time is that of a clock that was never set.
const EARLIEST: u32 = 946_684_800;

/// One connection, as the history takes it.
#[derive(Clone, Copy)]
struct Visit {
    server: u64,
    client: Client,
    time: u32,
    is_doubted: bool,
    is_vouched_for: bool,
}

pub struct History {
    shards: Box<[Mutex<Shard>]>,
    hasher: ahash::RandomState,
    is_live: bool,
    /// The time of the first connection.
    started: AtomicU32,
    /// A server that was last visited before this time may have been forgotten.
    forgotten_until: AtomicU32,
    /// Parts of the keys of addresses that were lately asked for by a well-known name.
    famous_addresses: Box<[AtomicU32]>,
}

#[derive(Default)]
struct Shard {
    servers: AHashMap<u64, Server>,
    weight: usize,
}

/// The state file holds these, so a change needs a new version of it.
#[derive(Clone, Serialize, Deserialize)]
struct Server {
    first_seen: u32,
    is_vouched_for: bool,
    /// Past [`MANY_CLIENTS`] no rhythm matters, so no more are kept.
    clients: Box<[Visits]>,
}

/// The history in the state file.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    started: u32,
    forgotten_until: u32,
    /// Each is a list of servers in postcard, which takes a third of their memory.
    parts: Vec<Vec<u8>>,
}

impl History {
    pub fn new(settings: &Settings) -> Self {
        Self {
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            hasher: settings.hasher(),
            is_live: settings.is_live,
            started: u32::MAX.into(),
            forgotten_until: 0.into(),
            famous_addresses: (0..FAMOUS_ADDRESSES).map(|_| 0.into()).collect(),
        }
    }

    /// Notes that there was traffic at this time.
    fn tick(&self, time: u32) {
        if (EARLIEST..self.started.load(Relaxed)).contains(&time) {
            self.started.fetch_min(time, Relaxed);
        }
    }

    /// Returns the past with this visit, and whether the rest of a cluster needs to hear of it.
    fn add(&self, visit: Visit, counters: &Counters) -> Option<(Past, bool)> {
        let Some(mut shard) = self.shard(visit.server) else {
            counters.add(Counter::HistorySkipped, 1);
            return None;
        };
        counters.add(Counter::HistoryEvictions, self.make_room(&mut shard));
        let fresh = || Server { first_seen: visit.time, is_vouched_for: false, clients: Box::default() };
        let server = shard.servers.entry(visit.server).or_insert_with(fresh);
        let (weight, was_rare) = (server.weight(), server.clients_at(visit.time) < MANY_CLIENTS);
        let is_news = server.add(visit) && was_rare;
        let past = self.past(server, visit);
        shard.weight = server.weight() + shard.weight - weight;
        Some((past, is_news))
    }

    /// The past as it is, without this visit.
    fn get(&self, visit: Visit) -> Option<Past> {
        Some(self.past(self.shard(visit.server)?.servers.get(&visit.server)?, visit))
    }

    /// Notes that an address was asked for by a well-known name. A later one may take its place.
    fn mark_famous(&self, address: u64) {
        if !self.is_famous(address) {
            self.famous_slot(address).store((address >> 32) as u32, Relaxed);
        }
    }

    fn is_famous(&self, address: u64) -> bool {
        self.famous_slot(address).load(Relaxed) == (address >> 32) as u32
    }

    pub fn save(&self) -> Saved {
        let encode = |shard: &Mutex<Shard>| {
            let shard = shard.lock().unwrap_or_else(PoisonError::into_inner);
            let mut servers: Vec<_> = shard.servers.iter().collect();
            servers.sort_unstable_by_key(|entry| entry.0);
            (!servers.is_empty()).then(|| postcard::to_stdvec(&servers).ok())?
        };
        Saved {
            started: self.started.load(Relaxed),
            forgotten_until: self.forgotten_until.load(Relaxed),
            parts: self.shards.iter().filter_map(encode).collect(),
        }
    }

    /// Adds what another process knew. Of two records of one client, the later stays.
    pub fn restore(&self, saved: Saved) -> Result<(), postcard::Error> {
        self.tick(saved.started);
        self.forgotten_until.fetch_max(saved.forgotten_until, Relaxed);
        for part in saved.parts {
            for (key, other) in postcard::from_bytes::<Vec<(u64, Server)>>(&part)? {
                let mut shard = self.mutex(key).lock().unwrap_or_else(PoisonError::into_inner);
                self.make_room(&mut shard);
                let server = shard.servers.entry(key).or_insert(Server { clients: Box::default(), ..other });
                let weight = server.weight();
                server.merge(other);
                shard.weight = server.weight() + shard.weight - weight;
            }
        }
        Ok(())
    }

    fn past(&self, server: &Server, visit: Visit) -> Past {
        let knows_since = self.started.load(Relaxed).max(self.forgotten_until.load(Relaxed));
        let own = server.clients.iter().find(|visits| visits.client == visit.client);
        let age = own.map_or(0, |own| own.last).max(visit.time).saturating_sub(server.first_seen);
        Past {
            first_seen: server.first_seen.into(),
            clients: server.clients_at(visit.time),
            is_new: server.first_seen.saturating_sub(knows_since) >= DAY as u32 && age < NEW_SECONDS,
            is_vouched_for: server.is_vouched_for,
            rhythm: own.filter(|_| age >= MIN_KNOWN_SECONDS).and_then(Visits::rhythm),
        }
    }

    /// Forgets an eighth of a full shard, and returns how many servers that was.
    fn make_room(&self, shard: &mut Shard) -> u64 {
        if shard.weight < WEIGHT_OF_SHARD {
            return 0;
        }
        // Removing entries one by one would leave marks that make the table grow.
        let mut servers: Vec<_> = shard.servers.drain().collect();
        servers.sort_by_cached_key(|(key, server)| (server.clients.iter().map(Visits::rank).max(), *key));
        let kept = servers.split_off(servers.len().div_ceil(8));
        for visits in servers.iter().flat_map(|(_, server)| &server.clients) {
            self.forgotten_until.fetch_max(visits.last, Relaxed);
            shard.weight -= visits.weight();
        }
        shard.servers.extend(kept);
        servers.len() as u64
    }

    /// A sensor's thread never waits: it tries for about as long as another visit takes.
    fn shard(&self, server: u64) -> Option<MutexGuard<'_, Shard>> {
        let mutex = self.mutex(server);
        let attempt = |_| mutex.try_lock().inspect_err(|_| std::hint::spin_loop()).ok();
        if self.is_live { (0..200).find_map(attempt) } else { mutex.lock().ok() }
    }

    fn mutex(&self, server: u64) -> &Mutex<Shard> {
        &self.shards[self.hasher.hash_one(server) as usize % SHARDS]
    }

    fn famous_slot(&self, address: u64) -> &AtomicU32 {
        &self.famous_addresses[(address >> 16) as usize % FAMOUS_ADDRESSES]
    }
}

impl Server {
    /// Returns whether anything changed.
    fn add(&mut self, visit: Visit) -> bool {
        let Visit { client, time, is_doubted, .. } = visit;
        self.first_seen = self.first_seen.min(time);
        let is_newly_vouched_for = visit.is_vouched_for && !std::mem::replace(&mut self.is_vouched_for, true);
        let own = self.clients.iter().position(|visits| visits.client == client);
        match own.or_else(|| self.clients.iter().position(|visits| visits.is_continued_by(client, time))) {
            Some(place) => {
                self.clients[place].client = client;
                self.clients[place].add(time, is_doubted) || is_newly_vouched_for
            }
            None => self.admit(Visits::new(client, time)),
        }
    }

    /// Returns whether there was room.
    fn admit(&mut self, new: Visits) -> bool {
        let count = self.clients.len();
        match self.clients.iter_mut().find(|old| new.last.saturating_sub(old.last) > CLIENT_SECONDS) {
            Some(old) => *old = new,
            None if count < MANY_CLIENTS => {
                self.clients = std::mem::take(&mut self.clients).into_iter().chain([new]).collect()
            }
            None => return false,
        }
        true
    }

    fn merge(&mut self, other: Self) {
        self.first_seen = self.first_seen.min(other.first_seen);
        self.is_vouched_for |= other.is_vouched_for;
        for theirs in other.clients {
            match self.clients.iter_mut().find(|own| own.client == theirs.client) {
                Some(own) if own.last < theirs.last => *own = theirs,
                Some(_) => {}
                None => _ = self.admit(theirs),
            }
        }
    }

    fn weight(&self) -> usize {
        self.clients.iter().map(Visits::weight).sum()
    }

    fn clients_at(&self, time: u32) -> usize {
        self.clients.iter().filter(|visits| time.saturating_sub(visits.last) <= CLIENT_SECONDS).count()
    }
}
