//! The collector's database: distinct certificates and their sightings, in SQLite.

use anyhow::{Context, Result, ensure};
use leafscore_core::{Chain, Hidden, Route, Verdict, x509::der::Elements};
use leafscore_records::{Event, Evidence, Record, Scorer, Visit};
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};
use std::{ops::ControlFlow, path::Path, time::Duration};

/// "leaf", in the header of the file.
const APPLICATION_ID: i64 = 0x6c65_6166;
const SCHEMA_VERSION: i64 = 1;
const RECORDS_IN_A_TRANSACTION: usize = 20_000;

const SCHEMA: &str = "
CREATE TABLE certificates (
    id      TEXT PRIMARY KEY, -- the hash as its source gave it
    subject TEXT NOT NULL,
    issuer  TEXT NOT NULL,
    chain   BLOB,             -- DER, leaf first; or else
    fields  TEXT,             -- JSON: what the log had
    score   INTEGER,          -- the highest among its sightings
    verdict TEXT NOT NULL     -- JSON
);
CREATE TABLE sightings (
    certificate TEXT NOT NULL, -- an id, or hidden:CAUSE
    server      TEXT NOT NULL,
    name        TEXT NOT NULL, -- the SNI
    sensor      TEXT NOT NULL,
    tunnelled   INTEGER NOT NULL,
    first       INTEGER,       -- microseconds since 1970
    last        INTEGER,
    count       INTEGER NOT NULL,
    PRIMARY KEY (certificate, server, name, sensor, tunnelled)
) WITHOUT ROWID;
CREATE TABLE counted (record INTEGER PRIMARY KEY); -- a hash of each record, so that none counts twice
";

pub struct Database {
    connection: Connection,
    uncommitted: usize,
}

impl Database {
    /// Makes it if it is not there.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.execute_batch("BEGIN IMMEDIATE")?;
        if connection.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
            connection.execute_batch(&format!(
                "{SCHEMA} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION};"
            ))?;
        }
        connection.execute_batch("COMMIT")?;
        let database = Self::checked(connection)?;
        database.connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA cache_size = -65536")?;
        Ok(database)
    }

    pub fn open_existing(path: &Path) -> Result<Self> {
        ensure!(path.is_file(), "a database must be named as a file, not piped in");
        Self::checked(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?)
    }

    fn checked(connection: Connection) -> Result<Self> {
        let [application, version] = ["application_id", "user_version"]
            .map(|name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0)));
        ensure!(application? == APPLICATION_ID, "not a leafscore database");
        let version = version?;
        ensure!(
            version == SCHEMA_VERSION,
            "the database has schema version {version}; this release reads version {SCHEMA_VERSION}"
        );
        Ok(Self { connection, uncommitted: 0 })
    }

    /// Returns whether the record is new. It is safe once [`Self::commit`] has returned.
    pub fn add(&mut self, scorer: &mut Scorer, record: &Record<'_>) -> Result<bool> {
        self.begin()?;
        let run = |sql, values: &[&dyn rusqlite::ToSql]| self.connection.prepare_cached(sql)?.execute(values);
        let is_new = run("INSERT OR IGNORE INTO counted VALUES (?)", params![record.identity()])? == 1;
        let id = match &record.evidence {
            Evidence::Hidden(why) => format!("hidden:{}", why.code()),
            _ => record.certificate_id().context("a record names no certificate")?,
        };
        if is_new {
            let server = record.server.map(|server| server.to_string()).unwrap_or_default();
            let [name, sensor] =
                [&record.sni, &record.sensor].map(|text| text.as_deref().unwrap_or_default());
            run(
                "INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count,
                 first = coalesce(min(first, excluded.first), first, excluded.first), last = coalesce(max(last, excluded.last), last, excluded.last)",
                params![id, server, name, sensor, record.route.is_tunnel(), record.time, record.last.or(record.time), record.count],
            )?;
        }
        self.keep_certificate(scorer, &id, record)?;
        self.uncommitted += 1;
        if self.uncommitted >= RECORDS_IN_A_TRANSACTION {
            self.commit()?;
        }
        Ok(is_new)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.uncommitted = 0;
        Ok(if self.connection.is_autocommit() { Ok(()) } else { self.connection.execute_batch("COMMIT") }?)
    }

    /// Judges every certificate again, in one transaction. Returns how many there are.
    pub fn rescore(&mut self, scorer: &mut Scorer) -> Result<u64> {
        self.begin()?;
        self.connection.execute("UPDATE certificates SET score = NULL", [])?;
        let mut outcome = Ok(());
        _ = self.read(&mut |event| {
            if let Event::Record(record) = event
                && let Some(id) = record.id.as_deref().filter(|_| outcome.is_ok())
            {
                outcome = self.raise_score(id, &scorer.score(&record));
            }
            ControlFlow::Continue(())
        })?;
        outcome?;
        self.commit()?;
        self.certificates()
    }

    pub fn certificates(&self) -> Result<u64> {
        Ok(self.connection.query_one("SELECT count(*) FROM certificates", [], |row| row.get(0))?)
    }

    /// A record for each sighting.
    pub fn read(&self, visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        let mut statement = self.connection.prepare(
            "SELECT certificate, server, name, sensor, tunnelled, first, last, count, chain, fields
             FROM sightings LEFT JOIN certificates ON id = certificate ORDER BY certificate",
        )?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let text =
                |column| row.get::<_, String>(column).map(|text| (!text.is_empty()).then(|| text.into()));
            let id: String = row.get(0)?;
            let hidden = id.strip_prefix("hidden:").and_then(Hidden::from_code);
            let record = Record {
                server: row.get::<_, String>(1)?.parse().ok(),
                sni: text(2)?,
                sensor: text(3)?,
                route: if row.get(4)? { Route::Tunnel(None) } else { Route::Direct },
                time: row.get(5)?,
                last: row.get(6)?,
                count: row.get(7)?,
                id: hidden.is_none().then(|| id.into()),
                ..Record::new(
                    0,
                    hidden.map_or_else(
                        || evidence(row.get(8)?, row.get(9)?),
                        |why| Ok(Evidence::Hidden(why)),
                    )?,
                )
            };
            if visit(Event::Record(record)).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn begin(&self) -> rusqlite::Result<()> {
        if self.connection.is_autocommit() {
            self.connection.execute_batch("BEGIN IMMEDIATE")
        } else {
            Ok(())
        }
    }

    /// The whole certificate replaces a log's fields, and is never replaced by them.
    fn keep_certificate(&self, scorer: &mut Scorer, id: &str, record: &Record<'_>) -> Result<()> {
        let mut lookup =
            self.connection.prepare_cached("SELECT chain, fields FROM certificates WHERE id = ?")?;
        let stored = lookup.query_one([id], |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
        let stored = stored.map(|(chain, fields)| evidence(chain, fields)).transpose()?;
        let (chain, fields) = match (&record.evidence, stored) {
            (Evidence::Whole(chain), None | Some(Evidence::Fields(_))) => {
                (Some(chain.iter().collect::<Vec<_>>().concat()), None)
            }
            (Evidence::Fields(printed), None) => (None, Some(serde_json::to_string(printed)?)),
            (_, Some(evidence)) => {
                return self.raise_score(id, &scorer.score(&Record { evidence, ..record.clone() }));
            }
            (_, None) => return Ok(()),
        };
        let ([subject, issuer], verdict) = (crate::names(record).unwrap_or_default(), scorer.score(record));
        let mut insert = self
            .connection
            .prepare_cached("INSERT OR REPLACE INTO certificates VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        insert.execute(params![
            id,
            subject,
            issuer,
            chain,
            fields,
            verdict.score,
            serde_json::to_string(&verdict)?
        ])?;
        Ok(())
    }

    fn raise_score(&self, id: &str, verdict: &Verdict) -> Result<()> {
        let sql = "UPDATE certificates SET score = ?2, verdict = ?3 WHERE id = ?1 AND (score IS NULL OR score < ?2)";
        self.connection.prepare_cached(sql)?.execute(params![
            id,
            verdict.score,
            serde_json::to_string(verdict)?
        ])?;
        Ok(())
    }
}

fn evidence(chain: Option<Vec<u8>>, fields: Option<String>) -> Result<Evidence<'static>> {
    Ok(match (chain, fields) {
        (Some(bytes), _) => {
            let chain: Chain = Elements(&bytes).map(|certificate| certificate.raw).collect();
            Evidence::Whole(if chain.is_empty() { Chain::from_iter([bytes]) } else { chain })
        }
        (_, Some(fields)) => Evidence::Fields(serde_json::from_str(&fields)?),
        _ => Evidence::Elsewhere,
    })
}
