//! Logs to records. JSON and tables both become [`row::Row`]s through one table of spellings.

mod batch;
mod blocks;
mod document;
mod imda;
mod json;
mod keys;
mod layout;
mod parser;
mod row;
mod table;
mod tally;

pub use document::read_document;
pub use layout::Layout;
pub use table::Table;

use crate::{
    event::Sink,
    lanes,
    problem::{ReadError, Summary},
};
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
    pub layout: Layout,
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
    layout: Layout,
    cells: csv::StringRecord,
    parser: Parser,
}

pub fn read_lines(
    input: &mut (dyn Read + Send),
    Lines { mut layout, skipped, has_only_returns }: Lines,
    lanes: &mut [Lane],
    sink: &Sink<'_>,
) -> Result<Summary, ReadError> {
    let mut blocks = Blocks::new(input, skipped + 1, has_only_returns, layout.table.is_csv);
    let tally = Mutex::new(Tally::default());
    lanes.iter_mut().for_each(|lane| lane.parser.names = Default::default());
    let fill = |lane: &mut Lane| {
        (lane.block, lane.layout) = (blocks.next(&mut lane.buffer)?, layout.clone());
        if !layout.table.is_csv {
            layout.skim(&lane.buffer[..lane.block.length]);
        }
        Ok(blocks.pace)
    };
    lanes::run(lanes, fill, |Lane { buffer, block, layout, cells, parser }, turns| {
        let text = buffer[..block.length].to_str_lossy();
        let mut batch = parser.parse(&text, cells, block, layout)?;
        let names = if layout.table.names.is_empty() { &parser.names.found } else { &layout.table.names };
        turns.judge.wait();
        tally.lock().unwrap_or_else(PoisonError::into_inner).add(&mut batch, names);
        sink(batch.events, turns)
    })?;
    tally.into_inner().unwrap_or_else(PoisonError::into_inner).finish(sink)
}
