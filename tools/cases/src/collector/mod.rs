//! Writes the database. The lock is held only while entries that are at hand are written, never
//! while more are awaited, so any number of collectors can take turns.

mod certificates;
mod entry;
mod store;

pub use entry::Entry;

use anyhow::Result;
use certificates::Certificates;
use leafscore_core::{Route, Verdict};
use leafscore_input::{Record, Scorer, database::schema, verdicts::standing};
use rusqlite::{Connection, ErrorCode, params};
use std::{
    path::Path,
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, RecvTimeoutError},
    },
    thread::sleep,
    time::{Duration, Instant},
};
use store::{ADD_UP, Store, short_hash};

const MOST_IN_A_TRANSACTION: usize = 10_000;
/// The longest that an entry waits for others to share its transaction.
const GATHERING: Duration = Duration::from_millis(200);
/// How often a collector tries for the lock. The one that has it lets go for several times as long.
const TURN: Duration = Duration::from_millis(2);
/// After this long without an entry, a collector that was told to stop has all that was read.
const QUIET: Duration = Duration::from_millis(500);

const SIGHTING: &str = "(certificate, server, name, sensor, tunnelled) = (?1, ?2, ?3, ?4, ?5)";

pub struct Collector {
    store: Store,
    /// Judges a record again where the database knows its certificate better.
    scorer: Scorer,
}

#[derive(Default)]
pub struct Tally {
    pub new: u64,
    pub known: u64,
}

/// The key of a row of `sightings`.
struct Sighting<'r>(&'r str, String, &'r str, &'r str, bool);

impl<'r> Sighting<'r> {
    fn of(id: &'r str, record: &'r Record<'_>) -> Self {
        let server = record.server.map(|server| server.to_string()).unwrap_or_default();
        let [name, sensor] = [&record.sni, &record.sensor].map(|text| text.as_deref().unwrap_or_default());
        Self(id, server, name, sensor, record.route.is_tunnel())
    }
}

impl Collector {
    /// Makes the database if it is not there, and brings an older one up to date, whole or not at all.
    pub fn open(path: &Path, scorer: Scorer) -> Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.set_prepared_statement_cache_capacity(32);
        connection.busy_handler(Some(|_| {
            sleep(TURN);
            true
        }))?;
        connection.execute_batch("PRAGMA cache_size = -65536; BEGIN IMMEDIATE")?;
        let collector = Self { store: Store(connection), scorer };
        if schema::make_or_upgrade(&collector.store.0)? {
            Certificates::new(&collector.store, &collector.scorer).identify_all()?;
        }
        collector.store.0.execute_batch("COMMIT")?;
        // Of two that change the mode at once, SQLite turns one away without asking the handler.
        while let Err(error) = collector.store.0.execute_batch("PRAGMA main.journal_mode = WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) {
                return Err(error.into());
            }
            sleep(TURN);
        }
        Ok(collector)
    }

    /// Keeps entries until their sender is gone or, once `stop` is set, until it falls quiet.
    pub fn keep(&self, entries: &Receiver<Entry>, stop: &AtomicBool) -> Result<Tally> {
        let mut tally = Tally::default();
        loop {
            let was_stopped = stop.load(Relaxed);
            let first = match entries.recv_timeout(QUIET) {
                Ok(entry) => entry,
                Err(RecvTimeoutError::Timeout) if !was_stopped => continue,
                Err(_) => return Ok(tally),
            };
            let deadline = Instant::now() + GATHERING;
            let more = std::iter::from_fn(|| {
                entries.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
            });
            let batch: Vec<Entry> = [first].into_iter().chain(more).take(MOST_IN_A_TRANSACTION).collect();
            self.in_transaction(|certificates| {
                batch.into_iter().try_for_each(|entry| self.add(entry, certificates, &mut tally))
            })?;
            sleep(5 * TURN);
        }
    }

    /// Judges all that is stored again, in one transaction.
    pub fn rescore(&self) -> Result<()> {
        self.in_transaction(|certificates| certificates.rescore())
    }

    pub fn certificates(&self) -> Result<u64> {
        Ok(self.store.one("SELECT count(*) FROM certificates", [])?.unwrap_or(0))
    }

    fn in_transaction(&self, work: impl FnOnce(&mut Certificates<'_>) -> Result<()>) -> Result<()> {
        self.store.0.execute_batch("BEGIN IMMEDIATE")?;
        work(&mut Certificates::new(&self.store, &self.scorer))?;
        Ok(self.store.0.execute_batch("COMMIT")?)
    }

    fn add(&self, entry: Entry, certificates: &mut Certificates<'_>, tally: &mut Tally) -> Result<()> {
        let is_new = match entry {
            Entry::Counted(identity) => {
                return self.store.run("INSERT OR IGNORE INTO counted (record) VALUES (?)", [identity]);
            }
            Entry::Sum(record, verdict) => {
                let (id, _) = certificates.keep(&record, verdict)?;
                self.add_sum(&Sighting::of(&id, &record), &record)?
            }
            Entry::Record(identity, record, verdict) => {
                let (id, verdict) = certificates.keep(&record, verdict)?;
                self.add_record(identity, &id, &record, &verdict)?
            }
        };
        *(if is_new { &mut tally.new } else { &mut tally.known }) += 1;
        Ok(())
    }

    /// Returns whether it is new. One that version 1 counted gets its client now.
    fn add_record(&self, identity: i64, id: &str, record: &Record<'_>, verdict: &Verdict) -> Result<bool> {
        let key = &Sighting::of(id, record);
        let counted: Option<Option<i64>> =
            self.store.one("SELECT contact FROM counted WHERE record = ?", [identity])?;
        if counted.is_none() {
            self.add_sighting(key, record, record.count)?;
        }
        if counted.flatten().is_none() {
            let contact = (record.count > 0 || record.is_probe())
                .then(|| self.add_contact(key, record, verdict))
                .transpose()?;
            let values = params![identity, contact, record.time, record.count];
            self.store.run("INSERT OR REPLACE INTO counted VALUES (?, ?, ?, ?)", values)?;
        }
        Ok(counted.is_none())
    }

    /// Returns whether any of it is new. A sum that begins in the same microsecond as an earlier one,
    /// or as the sighting here, is of the same connections, and adds only what it has grown by.
    fn add_sum(&self, key: &Sighting<'_>, record: &Record<'_>) -> Result<bool> {
        let Sighting(id, server, name, sensor, tunnelled) = key;
        let origin = short_hash((server, name, sensor, tunnelled, record.certificate_id(), record.time))?;
        let taken = match self.store.one("SELECT count FROM merged WHERE sighting = ?", [origin])? {
            None => self.store.one(
                &format!("SELECT count FROM sightings WHERE {SIGHTING} AND first IS ?6"),
                params![id, server, name, sensor, tunnelled, record.time],
            )?,
            taken => taken,
        };
        let more = record.count.saturating_sub(taken.unwrap_or(0));
        self.add_sighting(key, record, more)?;
        self.store
            .run("INSERT OR REPLACE INTO merged VALUES (?, ?)", params![origin, taken.unwrap_or(0) + more])?;
        Ok(more > 0 || taken.is_none())
    }

    fn add_sighting(&self, key: &Sighting<'_>, record: &Record<'_>, count: u64) -> Result<()> {
        let Sighting(id, server, name, sensor, tunnelled) = key;
        self.store.run(
            &format!(
                "INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET {ADD_UP}"
            ),
            params![id, server, name, sensor, tunnelled, record.time, record.last.or(record.time), count],
        )
    }

    fn add_contact(&self, key: &Sighting<'_>, record: &Record<'_>, verdict: &Verdict) -> Result<i64> {
        let (Sighting(id, server, name, sensor, tunnelled), word) = (key, standing(verdict));
        let client = record.client.filter(|_| !record.is_probe());
        let client = client.map(|client| client.ip().to_string()).unwrap_or_default();
        let target =
            if let Route::Tunnel(Some(target)) = &record.route { target.to_string() } else { String::new() };
        let contact: Option<i64> = self.store.one(
            &format!(
                "SELECT id FROM contacts WHERE {SIGHTING} AND (client, target, standing) = (?6, ?7, ?8)"
            ),
            params![id, server, name, sensor, tunnelled, client, target, word],
        )?;
        let logged = record.verdict.as_deref().map(serde_json::to_string).transpose()?;
        let Record { is_nameless, ja3, ja4, time, count, .. } = record;
        self.store.run(
            &format!(
                "INSERT INTO contacts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                 ON CONFLICT (id) DO UPDATE SET {ADD_UP}, nameless = max(nameless, excluded.nameless),
                 ja3 = coalesce(ja3, excluded.ja3), ja4 = coalesce(ja4, excluded.ja4), score = max(score, excluded.score),
                 verdict = iif(excluded.score > score, excluded.verdict, verdict),
                 logged = iif(excluded.score > score, excluded.logged, coalesce(logged, excluded.logged))"
            ),
            params![
                contact, id, server, name, sensor, tunnelled, client, target, word, is_nameless, ja3, ja4,
                time, record.last.or(*time), count, verdict.score, serde_json::to_string(verdict)?, logged
            ],
        )?;
        Ok(contact.unwrap_or(self.store.0.last_insert_rowid()))
    }
}

impl Drop for Collector {
    /// The last to leave puts the file at rest. If that fails, it is whole all the same.
    fn drop(&mut self) {
        _ = self.store.0.execute_batch("ROLLBACK");
        _ = self.store.0.busy_timeout(GATHERING);
        _ = self.store.0.execute_batch("PRAGMA wal_checkpoint; PRAGMA main.journal_mode = DELETE");
    }
}
