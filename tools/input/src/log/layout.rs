//! How the lines of one log are written.

use super::table::Table;
use bstr::ByteSlice;

/// How to read a line that does not start with a brace.
#[derive(Clone, Default)]
pub struct Layout {
    pub(super) table: Table,
    pub(super) has_prefix: bool,
}

impl Layout {
    pub fn of(table: Table) -> Self {
        Self { table, has_prefix: false }
    }

    pub fn behind_prefix() -> Self {
        Self { has_prefix: true, ..Self::default() }
    }

    /// Takes in the headers in a block, without parsing its rows.
    pub(super) fn skim(&mut self, block: &[u8]) {
        let starts = memchr::memchr_iter(b'#', block).filter(|&at| at == 0 || block[at - 1] == b'\n');
        for line in starts.filter_map(|at| ByteSlice::lines(&block[at..]).next()) {
            self.table.direct(&line.to_str_lossy());
        }
    }
}
