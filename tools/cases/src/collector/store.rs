//! A connection that is open for writing, and short ways to use it.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Params, types::FromSql};
use sha1::{Digest, Sha1};

/// Adds a row's connections to those of the row that it meets.
pub const ADD_UP: &str = "count = count + excluded.count,
    first = coalesce(min(first, excluded.first), first, excluded.first),
    last = coalesce(max(last, excluded.last), last, excluded.last)";

pub struct Store(pub Connection);

impl Store {
    pub fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        Ok(self.0.prepare_cached(sql)?.execute(values).map(drop)?)
    }

    pub fn one<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?)
    }

    pub fn all<T: FromSql>(&self, sql: &str, values: impl Params) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

/// Stored, so it may never change.
pub fn short_hash(facts: impl serde::Serialize) -> Result<i64> {
    Ok(i64::from_be_bytes(Sha1::digest(serde_json::to_vec(&facts)?)[..8].try_into()?))
}
