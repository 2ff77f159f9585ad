//! Prints judged records, in any format. Any number of threads may render them.

use super::{cells::Layout, eve, printable, rows::Format};
use leafscore_core::{Verdict, json::Object};
use leafscore_input::Record;
use std::{
    io::{self, BufWriter, Stdout, Write},
    sync::{Mutex, PoisonError},
};

/// Less than a batch of records, which thus go out without being copied.
const BUFFER: usize = 64 * 1024;
const USUAL_LINE: usize = 1536;

pub struct Printer {
    format: Format,
    layout: Layout,
    memos: Mutex<eve::Memos>,
    /// With the header, until a table has its first row.
    out: Mutex<(BufWriter<Stdout>, Vec<u8>)>,
}

impl Printer {
    pub fn new(format: Format, layout: Layout) -> io::Result<Self> {
        let mut header = Vec::new();
        format.write_header(&mut header, layout.cells(format, &Record::default(), &Verdict::default()))?;
        let out = Mutex::new((BufWriter::with_capacity(BUFFER, io::stdout()), header));
        Ok(Self { format, layout, memos: Mutex::default(), out })
    }

    /// `more` adds members to each line of JSON.
    pub fn render<'r>(
        &self,
        records: impl Iterator<Item = (&'r Record<'r>, &'r Verdict)>,
        more: impl Fn(&mut Object<'_>),
    ) -> io::Result<Vec<u8>> {
        let (mut text, mut memos) =
            (Vec::with_capacity(USUAL_LINE * records.size_hint().1.unwrap_or(1)), None);
        for (record, verdict) in records {
            if self.format != Format::Eve {
                self.format.write(&mut text, self.layout.cells(self.format, record, verdict))?;
                if (self.format, self.layout) == (Format::Table, Layout::Files) {
                    verdict
                        .findings
                        .iter()
                        .try_for_each(|finding| writeln!(text, "{:7}{}", "", printable(finding)))?;
                }
                continue;
            }
            let line = &mut Object::line(&mut text);
            eve::connection(line, record, self.layout == Layout::Files);
            match &record.handshake {
                Some(handshake) => memos
                    .get_or_insert_with(|| self.memos.lock().unwrap_or_else(PoisonError::into_inner))
                    .captured(&mut line.object("tls"), handshake, verdict),
                None => eve::logged(&mut line.object("tls"), record),
            }
            line.verdict(verdict);
            more(line);
        }
        Ok(text)
    }

    /// Without `flush`, the text may wait for more.
    pub fn write(&self, text: &[u8], flush: bool) -> io::Result<()> {
        let (out, header) = &mut *self.out.lock().unwrap_or_else(PoisonError::into_inner);
        if !text.is_empty() || self.format == Format::Csv {
            out.write_all(&std::mem::take(header))?;
        }
        out.write_all(text)?;
        if flush { out.flush() } else { Ok(()) }
    }
}
