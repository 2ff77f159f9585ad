//! One pass over some inputs: joins and judges their records, and hands them to the command.

use crate::{
    capture::Volume,
    database::Database,
    event::Event,
    files::{Account, name},
    join::Earlier,
    lanes::{Turn, Turns},
    problem::ReadError,
    record::{Evidence, Record},
    scorer::Scorer,
};
use anyhow::Context;
use leafscore_engine::{Assessment, Judgement};
use std::{
    io,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// A file of garbage is reported by its first lines only.
const BAD_LINES_SHOWN: u64 = 20;

#[derive(Clone, Copy)]
pub enum Seen<'s> {
    Record(&'s Record<'s>, &'s Judgement),
    /// The connection with this [`Record::flow`] has ended.
    Ended(u64, Volume),
    /// A database that the command wants whole.
    Database(&'s Database),
    /// More may be a while.
    Idle,
}

/// It is called in order, though not from one thread. Its error ends all reading.
pub type Take<'t> = dyn FnMut(&Scorer, Seen<'_>) -> anyhow::Result<()> + Send + 't;
/// Gets batches whose records now hold our own verdicts. Several threads may be in it at once.
pub type Print<'p> = dyn Fn(&[Event<'_>], &Turn) -> io::Result<()> + Sync + 'p;

pub struct Pass<'p> {
    scorer: &'p Scorer,
    print: Option<&'p Print<'p>>,
    progress: Mutex<Progress<'p>>,
}

/// What changes from record to record.
pub struct Progress<'p> {
    take: &'p mut Take<'p>,
    pub account: &'p mut Account,
    pub earlier: Earlier,
    /// Those that were read. What they hold must not count again.
    pub databases: Vec<Database>,
    pub outcome: anyhow::Result<()>,
    pub records: u64,
    pub repeats: u64,
    /// Connections whose certificate is in an x509.log that was not read.
    pub unjoined: u64,
    /// In the present input.
    bad_lines: u64,
    /// The columns that the last log lacked. A folder of hourly logs lacks the same in each.
    lacking: Vec<&'static str>,
}

impl<'p> Pass<'p> {
    pub fn new(
        scorer: &'p Scorer,
        earlier: Earlier,
        account: &'p mut Account,
        take: &'p mut Take<'p>,
        print: Option<&'p Print<'p>>,
    ) -> Self {
        let progress = Progress {
            take,
            account,
            earlier,
            databases: Vec::new(),
            outcome: Ok(()),
            records: 0,
            repeats: 0,
            unjoined: 0,
            bad_lines: 0,
            lacking: Vec::new(),
        };
        Self { scorer, print, progress: Mutex::new(progress) }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress<'p>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a batch of the input `file`. Captured records name their own.
    pub fn batch<'e>(
        &self,
        file: &'e str,
        mut events: Vec<Event<'e>>,
        turns: Turns,
    ) -> Result<(), ReadError> {
        // Captured connections wait for no other rows, so most of their judging needs no order.
        let mut assessments = Vec::new();
        if matches!(events[..], [Event::Record(Record { handshake: Some(_), .. }), ..]) {
            assessments.extend(events.iter().map(|event| match event {
                Event::Record(record) => Some(self.scorer.assess(record)),
                _ => None,
            }));
        }
        let mut assessments = assessments.into_iter();
        turns.judge.wait();
        self.unless_stopped(|progress| {
            events
                .iter_mut()
                .try_for_each(|event| self.event(progress, file, event, assessments.next().flatten()))
        })?;
        drop(turns.judge);
        match self.print.map(|print| print(&events, &turns.print)) {
            Some(error @ Err(_)) => self.unless_stopped(|_| error.context("cannot write the results")),
            _ => Ok(()),
        }
    }

    pub fn hand_over(&self, database: &Database) -> Result<(), ReadError> {
        self.unless_stopped(|progress| (progress.take)(self.scorer, Seen::Database(database)))
    }

    /// Says how many bad lines went unsaid.
    pub fn end_file(&self, file: &str) {
        let progress = &mut *self.progress();
        if let more @ 1.. = std::mem::take(&mut progress.bad_lines).saturating_sub(BAD_LINES_SHOWN) {
            progress.account.say(format!("{}: {more} more lines could not be read", name(file)));
        }
    }

    fn unless_stopped(
        &self,
        work: impl FnOnce(&mut Progress<'p>) -> anyhow::Result<()>,
    ) -> Result<(), ReadError> {
        let progress = &mut *self.progress();
        if progress.outcome.is_ok() {
            progress.outcome = work(progress);
        }
        progress.outcome.as_ref().map_or(Err(ReadError::Stopped), |()| Ok(()))
    }

    fn event<'e>(
        &self,
        progress: &mut Progress<'p>,
        file: &'e str,
        event: &mut Event<'e>,
        assessment: Option<Assessment>,
    ) -> anyhow::Result<()> {
        match event {
            Event::Record(record) => self.record(progress, file, record, assessment)?,
            Event::Idle => (progress.take)(self.scorer, Seen::Idle)?,
            Event::Ended(flow, volume) => (progress.take)(self.scorer, Seen::Ended(*flow, *volume))?,
            Event::Carried(flow, volume) => progress.earlier.add_volume(*flow, *volume),
            Event::Tunnel(flow, target) => progress.earlier.add_tunnel(*flow, target.take()),
            Event::BadLine(line, problem) => {
                progress.account.failures += 1;
                progress.bad_lines += 1;
                // A log that is followed has no end at which to give the count.
                let so_far = match progress.bad_lines {
                    ..=BAD_LINES_SHOWN => String::new(),
                    count if count.is_power_of_two() => format!(" ({count} bad lines so far)"),
                    _ => return Ok(()),
                };
                progress.account.say(format!("{}:{line}: {problem}{so_far}", name(file)));
            }
            Event::Lacks(columns) if *columns == progress.lacking => {}
            Event::Lacks(columns) => {
                let list = columns.join(", ");
                progress
                    .account
                    .say(format!("{}: no record has {list}, so the verdicts rest on less", name(file)));
                progress.lacking.clone_from(columns);
            }
        }
        Ok(())
    }

    fn record<'e>(
        &self,
        progress: &mut Progress<'p>,
        file: &'e str,
        record: &mut Record<'e>,
        assessment: Option<Assessment>,
    ) -> anyhow::Result<()> {
        if record.handshake.is_none() {
            record.file = file;
            progress.earlier.join(record);
        }
        progress.records += 1;
        progress.unjoined +=
            u64::from(matches!(record.evidence, Evidence::Elsewhere) && record.verdict.is_none());
        let mut is_repeat = false;
        // A database's own records have no line and no handshake, and it leaves out its repeats itself.
        for database in progress.databases.iter().filter(|_| record.line > 0 || record.handshake.is_some()) {
            is_repeat = is_repeat || record.count > 0 && database.has_counted(record)?;
        }
        let verdict = if is_repeat {
            progress.repeats += 1;
            self.scorer.preview(record)
        } else {
            let judgement = self.scorer.judge(record, assessment);
            (progress.take)(self.scorer, Seen::Record(record, &judgement))?;
            judgement.verdict
        };
        if self.print.is_some() {
            record.verdict = Some(verdict.into());
        }
        Ok(())
    }
}
