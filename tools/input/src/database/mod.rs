//! The collector's database, in SQLite: certificates, their sightings, and each client's contacts.
//!
//! While a collector runs, the file is in WAL mode, so that readers never hold it up. At rest it
//! has a plain journal, which anyone who may read the file can open without writing beside it.

pub mod schema;

use crate::record::{Evidence, Record};
use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use leafscore_core::{Chain, Hidden, Route, Target, Verdict, x509::der::Elements};
use leafscore_engine::files::{self, Stamp};
use rusqlite::{Connection, OpenFlags, Row};
use schnellru::{ByLength, LruMap};
use std::{
    borrow::Cow,
    fs::File,
    io::Read,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

/// Contacts that are kept at hand while their connections are read.
const CACHED_CONTACTS: u32 = 16_384;

/// One that is open for reading. Nothing is written to it or beside it.
pub struct Database {
    connection: Connection,
    /// The file as it was, if it is read without a lock.
    unlocked: Option<(PathBuf, Stamp)>,
    /// The names that `collect --sensor` may have given to records without one.
    sensors: Vec<String>,
}

/// A row of the view `stored`.
#[derive(Clone)]
pub struct Stored {
    /// `None` for what is left of a sighting.
    pub contact: Option<i64>,
    /// With the collector's verdict.
    pub record: Record<'static>,
    /// The sensor's verdict.
    pub logged: Option<Box<Verdict>>,
}

impl Database {
    /// Opens any version, and sees it as it is at this moment.
    pub fn open_existing(path: &Path) -> Result<Self> {
        ensure!(path.is_file(), "a database must be named as a file, not piped in");
        let (path, mut header) = (path.canonicalize()?, [0; 19]);
        File::open(&path)?.read_exact(&mut header)?;
        // Version 1 rests in WAL mode. To lock it, SQLite would make two files that belong to the reader.
        let is_at_rest =
            header[18] == 2 && !Path::new(&[path.as_os_str(), "-wal".as_ref()].join("".as_ref())).exists();
        let escaped: String =
            path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
        let unlocked = is_at_rest.then(|| (path.clone(), files::stamp(&path)));
        let connection = Connection::open_with_flags(
            format!("file:{escaped}?immutable={}", u8::from(is_at_rest)),
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        )?;
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.execute_batch("BEGIN")?;
        schema::view_as_latest(&connection)?;
        let sensors = connection
            .prepare("SELECT DISTINCT sensor FROM sightings")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        Ok(Self { connection, unlocked, sensors })
    }

    /// Each sighting by client, with the count of its connections.
    pub fn sums(&self, take: impl FnMut(Stored) -> Result<()>) -> Result<()> {
        self.each("SELECT * FROM stored ORDER BY certificate", Stored::of, take)
    }

    /// What is known only as a sum.
    pub fn unsplit(&self, take: impl FnMut(Stored) -> Result<()>) -> Result<()> {
        self.each("SELECT * FROM stored WHERE contact IS NULL", Stored::of, take)
    }

    /// The [identities](Record::identity) of the records in those sums.
    pub fn summed(&self, take: impl FnMut(i64) -> Result<()>) -> Result<()> {
        self.each("SELECT record FROM counted WHERE contact IS NULL", |row| Ok(row.get(0)?), take)
    }

    /// Each other record with its identity, in order of time.
    pub fn connections(&self, mut take: impl FnMut(i64, Stored) -> Result<()>) -> Result<()> {
        let mut contacts = LruMap::<i64, Option<Stored>>::new(ByLength::new(CACHED_CONTACTS));
        let read = |row: &Row<'_>| {
            let (identity, contact, time, count): (i64, i64, _, _) = row.try_into()?;
            let stored = contacts.get_or_insert_fallible(contact, || {
                let mut statement =
                    self.connection.prepare_cached("SELECT * FROM stored WHERE contact = ?")?;
                statement.query_and_then([contact], Stored::of)?.next().transpose()
            })?;
            let mut stored = stored.and_then(|stored| stored.clone());
            if let Some(Stored { record, .. }) = &mut stored {
                (record.time, record.last, record.count) = (time, None, count);
            }
            Ok(stored.map(|stored| (identity, stored)))
        };
        self.each(
            "SELECT record, contact, time, count FROM counted WHERE contact IS NOT NULL ORDER BY time, contact",
            read,
            |found| found.map_or(Ok(()), |(identity, stored)| take(identity, stored)),
        )
    }

    /// Whether a record of another input was collected here.
    pub(crate) fn has_counted(&self, record: &Record<'_>) -> Result<bool> {
        let names = self.sensors.iter().map(|name| Some(&**name).filter(|name| !name.is_empty()));
        let names = names.take(if record.sensor.is_some() { 1 } else { usize::MAX });
        names.map(|name| self.has(record.identity(name))).process_results(|mut found| found.contains(&true))
    }

    pub(crate) fn has(&self, identity: i64) -> Result<bool> {
        Ok(self.connection.prepare_cached("SELECT 1 FROM counted WHERE record = ?")?.exists([identity])?)
    }

    fn each<T>(
        &self,
        query: &str,
        read: impl FnMut(&Row<'_>) -> Result<T>,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.connection.prepare(query)?.query_and_then([], read)?.try_for_each(|item| take(item?))?;
        let is_unchanged = self.unlocked.as_ref().is_none_or(|(path, stamp)| files::stamp(path) == *stamp);
        ensure!(is_unchanged, "the database changed while it was read: run the command again");
        Ok(())
    }
}

impl Stored {
    /// From all the columns of the view.
    pub fn of(row: &Row<'_>) -> Result<Self> {
        let text = |column: &str| -> Result<Option<Cow<'static, str>>> {
            Ok(row.get::<_, Option<String>>(column)?.filter(|text| !text.is_empty()).map(Cow::Owned))
        };
        let verdict = |column| text(column)?.map(|json| parse::<Box<Verdict>>(&json)).transpose();
        let id = text("certificate")?;
        let hidden = id.as_deref().and_then(|id| Hidden::from_code(id.strip_prefix("hidden:")?));
        let evidence = hidden.map_or(evidence(row.get("chain")?, row.get("fields")?)?, Evidence::Hidden);
        let target = text("target")?.and_then(|target| Target::parse(&target));
        let mut record = Record {
            server: text("server")?.and_then(|server| server.parse().ok()),
            client: text("client")?.and_then(|client| Some(SocketAddr::new(client.parse().ok()?, 0))),
            sni: text("name")?,
            is_nameless: row.get("nameless")?,
            sensor: text("sensor")?,
            route: if row.get("tunnelled")? { Route::Tunnel(target) } else { Route::Direct },
            time: row.get("first")?,
            last: row.get("last")?,
            count: row.get("count")?,
            ja3: text("ja3")?,
            ja4: text("ja4")?,
            verdict: verdict("verdict")?,
            id: id.filter(|_| hidden.is_none()),
            ..Record::new(0, evidence)
        };
        // A log's fields give neither hash, so the record carries both as a sensor's log does.
        if let (Evidence::Fields(_), Some(sha1), Some(sha256)) =
            (&record.evidence, text("sha1")?, text("sha256")?)
        {
            record.verdict.get_or_insert_default().certificate = const_hex::decode_to_array(&*sha1).ok();
            record.id = Some(sha256);
        }
        Ok(Self { contact: row.get("contact")?, record, logged: verdict("logged")? })
    }
}

/// What a row of `certificates` holds.
pub fn evidence(chain: Option<Vec<u8>>, fields: Option<String>) -> Result<Evidence<'static>> {
    Ok(match (chain, fields) {
        (Some(bytes), _) => {
            let chain: Chain = Elements(&bytes).map(|certificate| certificate.raw).collect();
            Evidence::whole(if chain.is_empty() { Chain::from_iter([bytes]) } else { chain })
        }
        (_, Some(fields)) => Evidence::Fields(parse(&fields)?),
        _ => Evidence::Elsewhere,
    })
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| anyhow!("the database is damaged: {error}"))
}
