//! One pass over some inputs: joins and judges their records, and hands them to the command.

use crate::{
    capture::Volume,
    database::Database,
    event::Event,
    files::{Account, name},
    join::Earlier,
    lanes::{Turn, Turns},
    record::{Evidence, Record},
    scorer::Scorer,
};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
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
pub type Take<'t> = dyn FnMut(&Scorer, Seen<'_>) -> Result<()> + Send + 't;
/// Gets batches whose records now hold our own verdicts. Several threads may be in it at once.
pub type Print<'p> = dyn Fn(&[Event<'_>], &Turn) -> io::Result<()> + Sync + 'p;

pub struct Pass<'p> {
    scorer: &'p Scorer,
    print: Option<&'p Print<'p>>,
    progress: Mutex<Progress<'p>>,
}

pub struct Progress<'p> {
    pub scorer: &'p Scorer,
    pub take: &'p mut Take<'p>,
    pub account: &'p mut Account,
    pub earlier: Earlier,
    /// Each record gets our verdict, to be printed.
    pub keeps_verdicts: bool,
    pub so_far: SoFar,
}

#[derive(Default)]
pub struct SoFar {
    /// Those that were read. What they hold must not count again.
    pub databases: Vec<Database>,
    /// What stopped the pass.
    pub error: Option<anyhow::Error>,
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
    pub fn new(progress: Progress<'p>, print: Option<&'p Print<'p>>) -> Self {
        Self { scorer: progress.scorer, print, progress: Mutex::new(progress) }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress<'p>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a batch of the input `file`. Captured records name their own.
    pub fn batch<'e>(&self, file: &'e str, mut events: Vec<Event<'e>>, turns: Turns) -> Result<()> {
        // Captured connections wait for no other rows, so most of their judging needs no order.
        let assess = |event: &Event<'_>| match event {
            Event::Record(record) if record.handshake.is_some() => Some(self.scorer.assess(record)),
            _ => None,
        };
        let mut assessments = events.iter().map_while(assess).collect_vec().into_iter();
        turns.judge.wait();
        self.unless_stopped(|progress| {
            events.iter_mut().try_for_each(|event| match event {
                Event::Record(record) => progress.record(file, record, assessments.next()),
                other => progress.event(name(file), other),
            })
        })?;
        drop(turns.judge);
        match self.print.map(|print| print(&events, &turns.print)) {
            Some(error @ Err(_)) => self.unless_stopped(|_| error.context("cannot write the results")),
            _ => Ok(()),
        }
    }

    pub fn hand_over(&self, database: &Database) -> Result<()> {
        self.unless_stopped(|progress| (progress.take)(self.scorer, Seen::Database(database)))
    }

    /// Says how many bad lines went unsaid.
    pub fn end_file(&self, file: &str) {
        let progress = &mut *self.progress();
        if let more @ 1.. = std::mem::take(&mut progress.so_far.bad_lines).saturating_sub(BAD_LINES_SHOWN) {
            progress.account.say(format!("{}: {more} more lines could not be read", name(file)));
        }
    }

    fn unless_stopped(&self, work: impl FnOnce(&mut Progress<'p>) -> Result<()>) -> Result<()> {
        let progress = &mut *self.progress();
        if progress.so_far.error.is_none() {
            progress.so_far.error = work(progress).err();
        }
        ensure!(progress.so_far.error.is_none(), "reading was stopped");
        Ok(())
    }
}

impl Progress<'_> {
    fn event(&mut self, file: &str, event: &mut Event<'_>) -> Result<()> {
        let Self { scorer, take, account, earlier, so_far, .. } = self;
        match event {
            Event::Idle => take(scorer, Seen::Idle)?,
            Event::Ended(flow, volume) => take(scorer, Seen::Ended(*flow, *volume))?,
            Event::Carried(flow, volume) => _ = earlier.volumes.insert(*flow, *volume),
            Event::Tunnel(flow, target) => _ = earlier.tunnels.insert(*flow, target.take()),
            Event::BadLine(line, problem) => {
                account.failures += 1;
                so_far.bad_lines += 1;
                // A log that is followed has no end at which to give the count.
                let count = match so_far.bad_lines {
                    ..=BAD_LINES_SHOWN => String::new(),
                    count if count.is_power_of_two() => format!(" ({count} bad lines so far)"),
                    _ => return Ok(()),
                };
                account.say(format!("{file}:{line}: {problem}{count}"));
            }
            Event::Lacks(columns) if *columns != so_far.lacking => {
                account.say(format!(
                    "{file}: no record has {}, so the verdicts rest on less",
                    columns.join(", ")
                ));
                so_far.lacking.clone_from(columns);
            }
            Event::Lacks(_) | Event::Record(_) => {}
        }
        Ok(())
    }

    fn record<'e>(
        &mut self,
        file: &'e str,
        record: &mut Record<'e>,
        begun: Option<Assessment>,
    ) -> Result<()> {
        let Self { scorer, take, earlier, so_far, .. } = self;
        if record.handshake.is_none() {
            record.file = file;
            earlier.join(record);
        }
        so_far.records += 1;
        so_far.unjoined +=
            u64::from(matches!(record.evidence, Evidence::Elsewhere) && record.verdict.is_none());
        // A database's own records have no line and no handshake, and it leaves out its repeats itself.
        for database in so_far.databases.iter().filter(|_| record.line > 0 || record.handshake.is_some()) {
            if record.count > 0 && database.has_counted(record)? {
                so_far.repeats += 1;
                record.verdict = Some(scorer.preview(record).into());
                return Ok(());
            }
        }
        let judgement = scorer.judge(record, begun);
        take(scorer, Seen::Record(record, &judgement))?;
        if self.keeps_verdicts {
            record.verdict = Some(judgement.verdict.into());
        }
        Ok(())
    }
}
