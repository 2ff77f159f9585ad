//! What a collector is given to keep.

use anyhow::Result;
use leafscore_core::{Basis, Verdict};
use leafscore_input::{
    Record, Scorer,
    database::{Database, Stored},
};

pub enum Entry {
    /// A record with its identity and verdict. Its own `verdict` is the sensor's.
    Record(i64, Record<'static>, Verdict),
    /// The part of another database's sighting that is not split by record.
    Sum(Record<'static>, Verdict),
    /// The identity of a record in such a sum.
    Counted(i64),
}

impl Entry {
    /// A record of any input but a database. `sensor` names it if it carries no name.
    pub fn new(record: &Record<'_>, verdict: &Verdict, sensor: Option<&str>) -> Self {
        let [ja3, ja4] = record.fingerprints();
        let mut kept = named(Record { ja3, ja4, handshake: None, ..record.clone() }.into_owned(), sensor);
        // Neither a handshake's sizes nor the history is stored, so such a verdict cannot be made again.
        if record.handshake.is_some() && verdict.hidden.is_some() || verdict.basis == Some(Basis::History) {
            kept.verdict = Some(Verdict { allowed: None, ..verdict.clone() }.into());
        }
        Self::Record(record.identity(sensor), kept, verdict.clone())
    }

    /// All of another database, judged anew.
    pub fn all_of(
        database: &Database,
        scorer: &Scorer,
        sensor: Option<&str>,
        mut take: impl FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        let judged = |Stored { record, logged, .. }| {
            let verdict = scorer.judge(&record, None).verdict;
            // The hashes of a certificate travel in the verdict.
            let certificate = verdict.certificate.or(record.verdict.and_then(|stored| stored.certificate));
            (named(Record { verdict: logged, ..record }, sensor), Verdict { certificate, ..verdict })
        };
        database.unsplit(|stored| {
            let (record, verdict) = judged(stored);
            take(Self::Sum(record, verdict))
        })?;
        database.summed(|identity| take(Self::Counted(identity)))?;
        database.connections(|identity, stored| {
            let (record, verdict) = judged(stored);
            take(Self::Record(identity, record, verdict))
        })
    }
}

fn named(record: Record<'static>, sensor: Option<&str>) -> Record<'static> {
    Record { sensor: record.sensor.or(sensor.map(|name| name.to_owned().into())), ..record }
}
