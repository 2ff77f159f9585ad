//! JSON that is not a record to a line. A record's `line` is its place among the records.

use super::{batch::Batch, json::Names, parser::Parser, row::Row, tally::Tally};
use crate::{
    event::Sink,
    problem::{MAX_LINE, Summary},
};
use anyhow::Result;
use std::{
    cell::RefCell,
    io::{self, BufReader, Read},
};

const BUFFER: usize = 256 * 1024;

/// The records that are parsed and not yet passed on.
#[derive(Default)]
struct Pending {
    tally: Tally,
    batch: Batch<'static>,
    keys: Vec<String>,
    bytes_since_last_record: usize,
}

impl Pending {
    fn pass_on(&mut self, sink: &Sink<'_>) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        self.tally.add(&mut batch, &self.keys);
        sink(batch.events, Default::default())
    }
}

/// Passes the records on before it waits for more, and fails a record that never ends.
struct Feed<'f>(&'f mut dyn Read, &'f RefCell<Pending>, &'f Sink<'f>);

impl Read for Feed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let pending = &mut *self.1.borrow_mut();
        pending.pass_on(self.2).map_err(io::Error::other)?;
        match pending.bytes_since_last_record {
            MAX_LINE.. => Err(io::Error::other("a record is longer than 4 MiB")),
            _ => self.0.read(buffer).inspect(|length| pending.bytes_since_last_record += length),
        }
    }
}

pub fn read_document(input: &mut dyn Read, sink: &Sink<'_>) -> Result<Summary> {
    let pending = RefCell::new(Pending::default());
    let mut json =
        serde_json::Deserializer::from_reader(BufReader::with_capacity(BUFFER, Feed(input, &pending, sink)));
    let (Parser { mut names, mut chains }, mut number, mut parsed) = (Parser::default(), 0, Ok(()));
    let emit = &mut |row: &mut Row<'static>, names: &Names| {
        let pending = &mut *pending.borrow_mut();
        (number, pending.bytes_since_last_record) = (number + 1, 0);
        pending.batch.add(number, row, &mut chains);
        pending.keys.extend_from_slice(&names.found[pending.keys.len()..]);
    };
    // Whatever stands where the input should end is the next value.
    while parsed.is_ok()
        && let Err(error) = json.end()
    {
        parsed = if error.is_io() { Err(error) } else { names.read(&mut json, emit) };
    }
    drop(json);
    let mut pending = pending.into_inner();
    pending.pass_on(sink)?;
    parsed?;
    pending.tally.finish(sink)
}
