//! The collector's database, in SQLite: certificates, their sightings, and each client's contacts.
//!
//! While a collector runs, the file is in WAL mode, so that readers never hold it up. At rest it
//! has a plain journal, which anyone who may read the file can open without writing beside it.

mod read;
mod schema;

pub use read::{Database, Stored, evidence};
pub use schema::{Error, Result, make_or_upgrade};
