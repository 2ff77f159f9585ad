//! Passes a log's events on in order, and keeps what only the whole log shows.

use super::{batch::Batch, keys::Key, row::Columns};
use crate::{Event, Other, Problem, ReadError, Sink, Summary};

/// A log that has not shown a column in this many events is said to lack it, for a log may never end.
const PATIENCE: usize = 50_000;

pub struct Tally<'t, 's> {
    sink: &'t mut Sink<'s>,
    summary: Summary,
    columns: Columns,
    wanted: u64,
    events: usize,
}

impl<'t, 's> Tally<'t, 's> {
    pub fn new(sink: &'t mut Sink<'s>) -> Self {
        Self { sink, summary: Summary::default(), columns: Columns::default(), wanted: 0, events: 0 }
    }

    /// `names` are the log's keys or columns.
    pub fn add(&mut self, batch: &mut Batch<'_>, names: &[String]) -> Result<(), ReadError> {
        self.columns.keys |= batch.columns.keys;
        self.columns.dialects |= batch.columns.dialects;
        self.wanted |= batch.wanted;
        if batch.is_whole_ssl_log && !self.columns.has(Key::NameMatches) {
            self.columns.keys |= Key::Sni.bit();
        }
        for &place in batch.unnamed.iter().filter(|_| self.columns.has(Key::Sni)) {
            if let Event::Record(record) = &mut batch.events[place] {
                record.is_nameless = true;
            }
        }
        if self.summary.keys.is_empty() && !batch.passed_over.is_empty() {
            self.summary.keys = names.into();
        }
        if let Some(line) =
            batch.strange_line.filter(|_| !self.summary.passed_over.contains_key(&Other::NotUnderstood))
        {
            (self.sink)(&mut Event::BadLine(line, Problem::NotUnderstood(names.into())))?;
        }
        for (&why, count) in &batch.passed_over {
            *self.summary.passed_over.entry(why).or_default() += count;
        }
        let was_patient = self.events < PATIENCE;
        self.events += batch.events.len();
        batch.events.iter_mut().try_for_each(&mut *self.sink)?;
        if was_patient && self.events >= PATIENCE {
            self.say_what_lacks()?;
        }
        (self.sink)(batch.events.push_mut(Event::Idle))
    }

    pub fn finish(mut self) -> Result<Summary, ReadError> {
        if self.events < PATIENCE {
            self.say_what_lacks()?;
        }
        Ok(self.summary)
    }

    fn say_what_lacks(&mut self) -> Result<(), ReadError> {
        match self.wanted & !self.columns.keys {
            0 => Ok(()),
            lacking => (self.sink)(&mut Event::Lacks(Key::names(lacking, self.columns.dialects))),
        }
    }
}
