//! Logs to records. JSON and tables both become [`row::Row`]s through one table of spellings.

mod batch;
mod blocks;
mod document;
mod imda;
mod json;
mod keys;
mod parser;
mod row;
mod table;
mod tally;

pub use document::read_document;
pub use table::Table;

use crate::{event::Sink, lanes, problem::Summary};
use anyhow::Result;
use blocks::{Block, Blocks};
use bstr::ByteSlice;
use parser::Parser;
use std::{
    io::Read,
    sync::{Mutex, PoisonError},
};
use tally::Tally;

/// A log with a record to a line.
pub struct Lines {
    pub table: Table,
    /// The lines of its title and header, which have been taken off.
    pub skipped: u64,
    pub has_only_returns: bool,
}

/// What one thread works with. Its parsed chains are kept from one file to the next.
#[derive(Default)]
pub struct Lane {
    buffer: Vec<u8>,
    block: Block,
    /// As it is at the start of the block.
    table: Table,
    cells: csv::StringRecord,
    parser: Parser,
}

pub fn read_lines(
    input: &mut (dyn Read + Send),
    Lines { mut table, skipped, has_only_returns }: Lines,
    lanes: &mut [Lane],
    sink: &Sink<'_>,
) -> Result<Summary> {
    let mut blocks = Blocks::new(input, skipped + 1, has_only_returns, table.is_csv);
    let tally = Mutex::new(Tally::default());
    lanes.iter_mut().for_each(|lane| lane.parser.names = Default::default());
    let fill = |lane: &mut Lane| {
        (lane.block, lane.table) = (blocks.next(&mut lane.buffer)?, table.clone());
        if !table.is_csv {
            table.skim(&lane.buffer[..lane.block.length]);
        }
        Ok(blocks.pace)
    };
    lanes::run(lanes, fill, |Lane { buffer, block, table, cells, parser }, turns| {
        let text = buffer[..block.length].to_str_lossy();
        let mut batch = parser.parse(&text, cells, block, table)?;
        let names = if table.names.is_empty() { &parser.names.found } else { &table.names };
        turns.judge.wait();
        tally.lock().unwrap_or_else(PoisonError::into_inner).add(&mut batch, names);
        sink(batch.events, turns)
    })?;
    tally.into_inner().unwrap_or_else(PoisonError::into_inner).finish(sink)
}
