//! A database as records.

use super::{Entry, Error, Kept, Result, version};
use leafscore_core::{Chain, Hidden, Route, Target, Verdict, x509::der::Elements};
use leafscore_engine::files::{self, Stamp};
use leafscore_input::{Event, Evidence, Record, Scorer, Visit};
use rusqlite::{Connection, OpenFlags, Row};
use std::{
    borrow::Cow,
    fs::File,
    io::Read,
    net::SocketAddr,
    ops::ControlFlow,
    path::{Path, PathBuf},
    time::Duration,
};

/// One that is open for reading. Nothing is written to it or beside it.
pub struct Database {
    connection: Connection,
    /// The file as it was, if it is read without a lock.
    unlocked: Option<(PathBuf, Stamp)>,
}

/// A row of the view `stored`.
pub(super) struct Stored {
    /// `None` for what is left of a sighting.
    pub contact: Option<i64>,
    /// With the collector's verdict.
    pub record: Record<'static>,
    pub logged: Option<Box<Verdict>>,
}

/// A connection's contact, identity, time and count.
type Counted = (i64, i64, Option<i64>, u64);
type Flow = Result<ControlFlow<()>>;

impl Database {
    /// Opens any version, and sees it as it is at this moment.
    pub fn open_existing(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return Err(Error::Piped);
        }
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
        if version(&connection)? == 1 {
            connection.execute_batch(&include_str!("2.sql").replace("CREATE TABLE", "CREATE TEMP TABLE"))?;
            connection.execute_batch(
                "CREATE TEMP VIEW counted AS SELECT record, NULL AS contact, NULL AS time, NULL AS count FROM main.counted",
            )?;
        }
        connection.execute_batch(include_str!("stored.sql"))?;
        Ok(Self { connection, unlocked })
    }

    /// A record for each sighting and client, with the count of its connections.
    pub fn read(&self, visit: &mut Visit<'_>) -> Flow {
        self.each("ORDER BY certificate", |stored| Ok(visit(Event::Record(stored.record))))
    }

    /// A record for each connection, with its own time, as far as that is kept.
    pub fn read_connections(&self, visit: &mut Visit<'_>) -> Flow {
        if self.each("WHERE contact IS NULL", |stored| Ok(visit(Event::Record(stored.record))))?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        self.connections(|_, record, _| visit(Event::Record(record)))
    }

    /// All of it, judged anew, for another database. `sensor` names the records that have none.
    pub fn entries(
        &self,
        scorer: &mut Scorer,
        sensor: Option<&str>,
        mut take: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Flow {
        let mut judged = |mut record: Record<'static>, logged| {
            let verdict = scorer.score(&record);
            record.sensor = record.sensor.or(sensor.map(|name| name.to_owned().into()));
            // The hashes of a certificate travel in the verdict.
            let certificate = verdict.certificate.or(record.verdict.and_then(|stored| stored.certificate));
            (Record { verdict: logged, ..record }, Verdict { certificate, ..verdict })
        };
        let sums = self.each("WHERE contact IS NULL", |stored| {
            let (record, verdict) = judged(stored.record, None);
            Ok(take(Entry(Kept::Sum(record, verdict))))
        })?;
        let mut summed = self.connection.prepare("SELECT record FROM counted WHERE contact IS NULL")?;
        for identity in summed.query_map([], |row| row.get(0))? {
            if sums.is_break() || take(Entry(Kept::Counted(identity?))).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.connections(|identity, record, logged| {
            let (record, verdict) = judged(record, logged.clone());
            take(Entry(Kept::Record(identity, record, verdict)))
        })
    }

    fn each(&self, clause: &str, mut take: impl FnMut(Stored) -> Flow) -> Flow {
        let mut statement = self.connection.prepare(&format!("SELECT * FROM stored {clause}"))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            if take(Stored::of(row)?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.finished()
    }

    fn connections(
        &self,
        mut take: impl FnMut(i64, Record<'static>, &Option<Box<Verdict>>) -> ControlFlow<()>,
    ) -> Flow {
        let mut statement = self
            .connection
            .prepare("SELECT contact, record, time, count FROM counted WHERE contact IS NOT NULL ORDER BY contact, time")?;
        let mut rows = statement.query([])?;
        let mut next = || -> Result<Option<Counted>> { Ok(rows.next()?.map(TryInto::try_into).transpose()?) };
        let mut ahead = next()?;
        self.each("WHERE contact IS NOT NULL ORDER BY contact", |stored| {
            while let Some((contact, identity, time, count)) =
                ahead.filter(|row| Some(row.0) <= stored.contact)
            {
                let record = || Record { time, last: time, count, ..stored.record.clone() };
                if Some(contact) == stored.contact && take(identity, record(), &stored.logged).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                ahead = next()?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn finished(&self) -> Flow {
        match &self.unlocked {
            Some((path, stamp)) if files::stamp(path) != *stamp => Err(Error::Changed),
            _ => Ok(ControlFlow::Continue(())),
        }
    }
}

impl Stored {
    pub fn of(row: &Row<'_>) -> Result<Self> {
        let text = |column: &str| -> Result<Option<Cow<'static, str>>> {
            Ok(row.get::<_, Option<String>>(column)?.filter(|text| !text.is_empty()).map(Cow::Owned))
        };
        let verdict = |column| -> Result<Option<Box<Verdict>>> {
            Ok(text(column)?.map(|json| serde_json::from_str(&json)).transpose()?)
        };
        let id = text("certificate")?;
        let hidden = id.as_deref().and_then(|id| Hidden::from_code(id.strip_prefix("hidden:")?));
        let evidence = hidden.map_or_else(
            || evidence(row.get("chain")?, row.get("fields")?),
            |why| Ok(Evidence::Hidden(why)),
        )?;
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

pub(super) fn evidence(chain: Option<Vec<u8>>, fields: Option<String>) -> Result<Evidence<'static>> {
    Ok(match (chain, fields) {
        (Some(bytes), _) => {
            let chain: Chain = Elements(&bytes).map(|certificate| certificate.raw).collect();
            Evidence::Whole(if chain.is_empty() { Chain::from_iter([bytes]) } else { chain })
        }
        (_, Some(fields)) => Evidence::Fields(serde_json::from_str(&fields)?),
        _ => Evidence::Elsewhere,
    })
}
