//! JSON that is not a record to a line. A record's `line` is its place among the records.

use super::{batch::Batch, json::Names, parser::Parser, row::Row, tally::Tally};
use crate::{MAX_LINE, ReadError, Sink, Summary};
use std::{
    cell::RefCell,
    io::{self, BufReader, Read},
};

const BUFFER: usize = 256 * 1024;

/// The records that are parsed and not yet passed on.
struct Pending<'t, 's> {
    tally: Tally<'t, 's>,
    batch: Batch<'static>,
    keys: Vec<String>,
    bytes_since_last_record: usize,
    visited: Result<(), ReadError>,
}

/// Passes the records on before it waits for more, and fails a record that never ends.
struct Feed<'f, 't, 's>(&'f mut dyn Read, &'f RefCell<Pending<'t, 's>>);

impl Read for Feed<'_, '_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let pending = &mut *self.1.borrow_mut();
        if pending.visited.is_ok() {
            pending.visited = pending.tally.add(&mut std::mem::take(&mut pending.batch), &pending.keys);
        }
        match pending.bytes_since_last_record {
            _ if pending.visited.is_err() => Err(io::ErrorKind::Other.into()),
            MAX_LINE.. => Err(io::Error::other("a record is longer than 4 MiB")),
            _ => self.0.read(buffer).inspect(|length| pending.bytes_since_last_record += length),
        }
    }
}

pub fn read_document(input: &mut dyn Read, sink: &mut Sink<'_>) -> Result<Summary, ReadError> {
    let (tally, batch) = (Tally::new(sink), Batch::default());
    let pending =
        RefCell::new(Pending { tally, batch, keys: Vec::new(), bytes_since_last_record: 0, visited: Ok(()) });
    let mut json =
        serde_json::Deserializer::from_reader(BufReader::with_capacity(BUFFER, Feed(input, &pending)));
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
    let Pending { mut tally, mut batch, keys, visited, .. } = pending.into_inner();
    visited?;
    tally.add(&mut batch, &keys)?;
    parsed?;
    tally.finish()
}
