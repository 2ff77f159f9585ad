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

use crate::{Event, ReadError, Sink, Summary};
use blocks::Blocks;
use bstr::ByteSlice;
use parser::Parser;
use std::{
    io::Read,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
};
use tally::Tally;

/// Records are visited one at a time, which keeps no more than this many threads busy.
const MOST_USEFUL_THREADS: usize = 4;

/// Each thread's parsed chains, kept from one file to the next.
#[derive(Default)]
pub struct Spares(Mutex<Vec<imda::Chains>>);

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
    spares: &Spares,
    sink: &mut Sink<'_>,
    afterwards: impl Fn(&[Event<'_>], &dyn Fn()) -> Result<(), ReadError> + Sync,
) -> Result<Summary, ReadError> {
    let Lines { layout, skipped, has_only_returns } = lines;
    let mut tally = Tally::new(sink);
    let (first, turn) = mpsc::sync_channel(1);
    _ = first.send(&mut tally);
    let blocks = Blocks::new(input, skipped + 1, has_only_returns, layout.table.is_csv);
    let source = Mutex::new((blocks, layout, (turn, mpsc::sync_channel::<()>(0).1)));
    let is_stopped = AtomicBool::new(false);
    let lane = || {
        let (mut buffer, mut cells, mut parser) = (Vec::new(), csv::StringRecord::new(), Parser::default());
        parser.chains = spares.0.lock().ok().and_then(|mut spares| spares.pop()).unwrap_or_default();
        while let Some(mut source) =
            source.lock().ok().filter(|source| !source.0.is_over && !is_stopped.load(Relaxed))
        {
            let (pass_on, next_turn) = mpsc::sync_channel(1);
            // Nothing is sent on this one: it closes when the block is done with.
            let (_in_hand, until_done) = mpsc::sync_channel(0);
            let (blocks, layout, turns) = &mut *source;
            let (turn, earlier) = std::mem::replace(turns, (next_turn, until_done));
            let block = blocks.next(&mut buffer)?;
            let (bytes, mut layout_here) = (&buffer[..block.length], layout.clone());
            if !layout.table.is_csv {
                layout.skim(bytes);
            }
            // While a pipe is idle, no other thread may wait on it: this one could not then stop the run.
            let _held = (!block.is_flowing).then_some(source);
            let text = bytes.to_str_lossy();
            let mut batch = parser.parse(&text, &mut cells, &block, &mut layout_here)?;
            // A thread that stops passes nothing on, which stops the others.
            let Ok(tally) = turn.recv() else { break };
            let names = if layout_here.table.names.is_empty() {
                &parser.names.found
            } else {
                &layout_here.table.names
            };
            let wait = || _ = earlier.recv();
            let outcome = tally.add(&mut batch, names).and_then(|()| {
                _ = pass_on.send(tally);
                afterwards(&batch.events, &wait)
            });
            outcome.inspect_err(|_| is_stopped.store(true, Relaxed))?;
        }
        spares.0.lock().into_iter().for_each(|mut spares| spares.push(std::mem::take(&mut parser.chains)));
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
