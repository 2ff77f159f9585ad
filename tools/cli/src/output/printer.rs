//! Prints judged connections, through one buffer.

use super::{Format, Judged, eve, table};
use leafscore_core::json::Object;
use std::io::{self, Write};

const BUFFER: usize = 256 * 1024;

pub struct Printer {
    format: Format,
    formatter: eve::Formatter,
    has_header: bool,
    pending: Vec<u8>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, formatter: eve::Formatter::default(), has_header: false, pending: Vec::new() }
    }

    pub fn print(&mut self, judged: &Judged<'_>) -> io::Result<()> {
        self.print_with(judged, |_| {})
    }

    /// `more` adds members to a line of JSON.
    pub fn print_with(&mut self, judged: &Judged<'_>, more: impl FnOnce(&mut Object<'_>)) -> io::Result<()> {
        match self.format {
            Format::Eve => {
                let line = &mut Object::line(&mut self.pending);
                self.formatter.connection(line, judged);
                more(line);
            }
            Format::Table => {
                if !std::mem::replace(&mut self.has_header, true) {
                    self.pending.extend(table::header().bytes());
                }
                self.pending.extend(table::row(judged).bytes());
            }
        }
        if self.pending.len() >= BUFFER { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        io::stdout().write_all(&self.pending)?;
        self.pending.clear();
        Ok(())
    }
}
