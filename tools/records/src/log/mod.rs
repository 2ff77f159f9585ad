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

use crate::{ReadError, Sink, Summary};
use blocks::Blocks;
use bstr::ByteSlice;
use parser::Parser;
use std::{
    io::Read,
    sync::{Mutex, mpsc},
    thread,
};
use tally::Tally;

/// Records are visited one at a time, which keeps no more than this many parsers busy.
const MOST_USEFUL_THREADS: usize = 3;

/// A log with a record to a line.
pub struct Lines {
    pub layout: Layout,
    /// The lines of its title and header, which have been taken off.
    pub skipped: u64,
    pub has_only_returns: bool,
}

/// How to read a line that does not start with a brace.
#[derive(Clone, Default)]
pub struct Layout {
    table: Table,
    has_prefix: bool,
}

impl Layout {
    pub fn of(table: Table) -> Self {
        Self { table, has_prefix: false }
    }

    pub fn behind_prefix() -> Self {
        Self { has_prefix: true, ..Self::default() }
    }

    /// Takes in the headers in a block, without parsing its rows.
    fn skim(&mut self, block: &[u8]) {
        let starts = memchr::memchr_iter(b'#', block).filter(|&at| at == 0 || block[at - 1] == b'\n');
        for line in starts.filter_map(|at| ByteSlice::lines(&block[at..]).next()) {
            self.table.direct(&line.to_str_lossy());
        }
    }
}

/// Each thread reads a block, parses it, and visits its records once those of the block before
/// have been. So a record stays in one core's cache, and the order is the log's.
pub fn read_lines(
    input: &mut (dyn Read + Send),
    lines: Lines,
    sink: &mut Sink<'_>,
) -> Result<Summary, ReadError> {
    let Lines { layout, skipped, has_only_returns } = lines;
    let mut tally = Tally::new(sink);
    let (first, turn) = mpsc::sync_channel(1);
    _ = first.send(&mut tally);
    let source =
        Mutex::new((Blocks::new(input, skipped + 1, has_only_returns, layout.table.is_csv), layout, turn));
    let lane = || {
        let (mut buffer, mut cells, mut parser) = (Vec::new(), csv::StringRecord::new(), Parser::default());
        while let Some(mut source) = source.lock().ok().filter(|source| !source.0.is_over) {
            let (pass_on, next_turn) = mpsc::sync_channel(1);
            let (blocks, layout, turn) = &mut *source;
            let turn = std::mem::replace(turn, next_turn);
            let block = blocks.next(&mut buffer)?;
            let (bytes, mut layout_here) = (&buffer[..block.length], layout.clone());
            if !layout.table.is_csv {
                layout.skim(bytes);
            }
            // While a pipe is idle, no other thread may wait on it: this one could not then stop the run.
            let held = (!block.is_flowing).then_some(source);
            let text = bytes.to_str_lossy();
            let batch = parser.parse(&text, &mut cells, &block, &mut layout_here)?;
            // A thread that stops passes nothing on, which stops the others.
            let Ok(tally) = turn.recv() else { break };
            let names = if layout_here.table.names.is_empty() {
                &parser.names.found
            } else {
                &layout_here.table.names
            };
            tally
                .add(batch, names)
                .inspect_err(|_| held.into_iter().for_each(|mut source| source.0.is_over = true))?;
            _ = pass_on.send(tally);
        }
        Ok::<_, ReadError>(())
    };
    thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_USEFUL_THREADS);
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(lane)).collect();
        let joined = |other: thread::ScopedJoinHandle<'_, _>| {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        lane().and(others.into_iter().map(joined).fold(Ok(()), Result::and))
    })?;
    drop((source, first));
    tally.finish()
}
