//! The collector's database, in SQLite: certificates, their sightings, and each client's contacts.
//!
//! While a collector runs, the file is in WAL mode, so that readers never hold it up. At rest it
//! has a plain journal, which anyone who may read the file can open without writing beside it.

mod certificates;
mod read;
mod write;

pub use read::Database;
pub use write::{Collector, Tally};

use leafscore_core::Verdict;
use leafscore_input::Record;
use rusqlite::Connection;
use sha1::{Digest, Sha1};

/// "leaf", in the header of the file.
const APPLICATION_ID: i64 = 0x6c65_6166;
const VERSION: i64 = 2;

/// Why a database cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is another program's.
    #[error("not a leafscore database")]
    Foreign,
    /// A later release wrote it.
    #[error("the database has schema version {0}; this release reads versions 1 to {VERSION}")]
    Version(i64),
    /// SQLite needs a file.
    #[error("a database must be named as a file, not piped in")]
    Piped,
    /// A collector began on a file that had to be read without a lock.
    #[error("the database changed while it was read: run the command again")]
    Changed,
    /// A stored value is not the JSON that it should be.
    #[error("the database is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    /// SQLite's own.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// The file's own.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

type Result<T> = std::result::Result<T, Error>;

/// Something for a [`Collector`] to keep.
pub struct Entry(Kept);

enum Kept {
    /// A record with its identity and verdict. Its own `verdict` is the sensor's.
    Record(i64, Record<'static>, Verdict),
    /// The part of another database's sighting that is not split by record.
    Sum(Record<'static>, Verdict),
    /// The identity of a record in such a sum.
    Counted(i64),
}

impl Entry {
    /// A record of any input but a database, and its verdict.
    pub fn new(mut record: Record<'_>, verdict: Verdict) -> Self {
        // What a captured handshake showed is not stored, so this verdict cannot be made again.
        if record.handshake.take().is_some() && verdict.hidden.is_some() {
            record.verdict = Some(Verdict { allowed: None, ..verdict.clone() }.into());
        }
        Self(Kept::Record(record.identity(), record.into_owned(), verdict))
    }
}

fn version(connection: &Connection) -> Result<i64> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, version @ 1..=VERSION) => Ok(version),
        (APPLICATION_ID, version) => Err(Error::Version(version)),
        _ => Err(Error::Foreign),
    }
}

/// Stored, so it may never change.
fn short_hash(facts: impl serde::Serialize) -> Result<i64> {
    Ok(Sha1::digest(serde_json::to_vec(&facts)?)[..8]
        .iter()
        .fold(0, |hash, &byte| hash << 8 | i64::from(byte)))
}
