//! Cuts a stream into blocks of whole lines.

use crate::{lanes::Pace, problem::MAX_LINE};
use std::io::{self, Read};

/// Enough to pay for a hand-over between threads, and small enough to stay in a core's cache.
const BLOCK: usize = 256 * 1024;
/// A shorter read suggests a pipe that has run dry.
const FLOWING: usize = 16 * 1024;

pub struct Blocks<'i> {
    input: &'i mut (dyn Read + Send),
    has_only_returns: bool,
    /// A line end between quotes is inside a cell.
    is_csv: bool,
    /// The start of the next block.
    rest: Vec<u8>,
    line: u64,
    /// What may follow the last block.
    pub pace: Pace,
}

/// The start of the buffer that was filled.
#[derive(Default)]
pub struct Block {
    pub length: usize,
    /// The number of its first line.
    pub line: u64,
    /// The first line was too long, and is left empty.
    pub has_long_line: bool,
}

impl<'i> Blocks<'i> {
    pub fn new(input: &'i mut (dyn Read + Send), line: u64, has_only_returns: bool, is_csv: bool) -> Self {
        Self { input, has_only_returns, is_csv, rest: Vec::new(), line, pace: Pace::Flowing }
    }

    /// Waits for one line, and takes all that have arrived with it.
    pub fn next(&mut self, buffer: &mut Vec<u8>) -> io::Result<Block> {
        let (mut filled, mut has_long_line) = (self.rest.len(), false);
        buffer.resize(buffer.len().max(filled), 0);
        buffer[..filled].copy_from_slice(&self.rest);
        let mut quotes = self.count_quotes(&self.rest);
        let (length, count) = loop {
            buffer.resize(buffer.len().max(filled + BLOCK), 0);
            let count = match self.input.read(&mut buffer[filled..filled + BLOCK]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                count => count?,
            };
            let (start, new) = (filled, &mut buffer[filled..filled + count]);
            if self.has_only_returns {
                new.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
            }
            (filled, quotes) = (filled + count, quotes + self.count_quotes(new));
            let (mut before, mut end) = (quotes, new.len());
            let cut = memchr::memrchr_iter(b'\n', new).find(|&at| {
                before -= self.count_quotes(&new[at..std::mem::replace(&mut end, at)]);
                before % 2 == 0 || has_long_line
            });
            match cut {
                Some(at) => break (start + at + 1, count),
                None if count == 0 => break (filled, count),
                None if filled <= MAX_LINE => {}
                // With a line end, a stray quote is to blame, and the CSV parser will know.
                None => match memchr::memrchr(b'\n', &buffer[..filled]) {
                    Some(at) => break (at + 1, count),
                    None => (filled, quotes, has_long_line) = (0, 0, true),
                },
            }
        };
        if has_long_line {
            buffer[..length].iter_mut().take_while(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        self.rest.clear();
        self.rest.extend_from_slice(&buffer[length..filled]);
        let line = self.line;
        self.line += memchr::memchr_iter(b'\n', &buffer[..length]).count() as u64;
        self.pace = match count {
            0 => Pace::Last,
            1..FLOWING => Pace::Idle,
            _ => Pace::Flowing,
        };
        Ok(Block { length, line, has_long_line })
    }

    fn count_quotes(&self, bytes: &[u8]) -> usize {
        if self.is_csv { memchr::memchr_iter(b'"', bytes).count() } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(pieces: [&[u8]; 2], is_csv: bool) -> Vec<(u64, bool, String)> {
        let (mut input, mut buffer, mut found) = (pieces[0].chain(pieces[1]), Vec::new(), Vec::new());
        let mut blocks = Blocks::new(&mut input, 1, false, is_csv);
        while blocks.pace != Pace::Last {
            let block = blocks.next(&mut buffer).unwrap();
            found.push((
                block.line,
                block.has_long_line,
                String::from_utf8_lossy(&buffer[..block.length]).trim().into(),
            ));
        }
        found
    }

    #[test]
    fn a_quoted_cell_is_not_cut() {
        let found = blocks([b"a\n\"b\n", b"c\"\nd"], true);
        assert_eq!(found, [(1, false, "a".into()), (2, false, "\"b\nc\"".into()), (4, false, "d".into())]);
    }

    #[test]
    fn a_long_line_costs_only_itself() {
        let found = blocks([&vec![b'x'; 2 * MAX_LINE + 5], b"x\nb\n"], false);
        assert_eq!(found[0], (1, true, "b".into()));
    }
}
