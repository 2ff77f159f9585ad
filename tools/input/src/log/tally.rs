//! Keeps what only the whole log shows.

use super::{batch::Batch, keys::Key, row::Columns};
use crate::{
    event::{Event, Sink},
    problem::{Other, Problem, Summary},
};
use anyhow::Result;

/// A log that has not shown a column in this many events is said to lack it, for a log may never end.
const PATIENCE: usize = 50_000;

#[derive(Default)]
pub struct Tally {
    summary: Summary,
    columns: Columns,
    wanted: u64,
    events: usize,
}

impl Tally {
    /// Takes the batches in order, and completes their events. `names` are the log's keys or columns.
    pub fn add(&mut self, batch: &mut Batch<'_>, names: &[String]) {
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
            batch.events.insert(0, Event::BadLine(line, Problem::NotUnderstood(names.into())));
        }
        for (&why, count) in &batch.passed_over {
            *self.summary.passed_over.entry(why).or_default() += count;
        }
        let was_patient = self.events < PATIENCE;
        self.events += batch.events.len();
        batch.events.extend(self.lacks().filter(|_| was_patient && self.events >= PATIENCE));
        batch.events.push(Event::Idle);
    }

    pub fn finish(self, sink: &Sink<'_>) -> Result<Summary> {
        self.lacks().filter(|_| self.events < PATIENCE).map_or(Ok(()), |lacks| lacks.send(sink))?;
        Ok(self.summary)
    }

    fn lacks<'a>(&self) -> Option<Event<'a>> {
        let lacking = self.wanted & !self.columns.keys;
        (lacking != 0).then(|| Event::Lacks(Key::names(lacking, self.columns.dialects)))
    }
}
