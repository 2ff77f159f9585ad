//! A block of lines to a batch of events.

use super::{
    batch::Batch,
    blocks::Block,
    imda,
    json::{self, Names},
    row::Row,
    table::Table,
};
use crate::{
    event::Event,
    problem::{Other, Problem},
};
use anyhow::Result;

/// What one thread remembers from block to block.
#[derive(Default)]
pub struct Parser {
    pub names: Names,
    pub chains: imda::Chains,
}

impl Parser {
    /// The records borrow from `text` or, where they had to be unquoted, from `cells`.
    pub fn parse<'a>(
        &mut self,
        text: &'a str,
        cells: &'a mut csv::StringRecord,
        block: &Block,
        table: &mut Table,
    ) -> Result<Batch<'a>> {
        let mut batch = Batch::default();
        cells.clear();
        batch.events.reserve(text.len() / 256);
        batch.events.extend(block.has_long_line.then_some(Event::BadLine(block.line, Problem::LongLine)));
        if table.is_csv {
            let mut builder = csv::ReaderBuilder::new();
            builder.delimiter(table.separator.as_bytes()[0]).has_headers(false).flexible(true);
            let (mut reader, mut row) = (builder.from_reader(text.as_bytes()), csv::StringRecord::new());
            // All cells go into one record, which spares each row its allocations.
            let mut rows = Vec::new();
            while reader.read_record(&mut row)? {
                if !table.is_remark(row.as_slice()) {
                    let place = row.position().map_or(0, |position| position.line() - 1);
                    rows.push((block.line + place, row.len()));
                    cells.extend(&row);
                }
            }
            let mut cells = cells.iter().map(str::trim_ascii);
            for (line, width) in rows {
                self.add_cells(&mut batch, line, table, cells.by_ref().take(width));
            }
            return Ok(batch);
        }
        let mut start = 0;
        for (end, number) in memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]).zip(block.line..)
        {
            let line = text[std::mem::replace(&mut start, end + 1)..end]
                .trim_end_matches('\r')
                .trim_start_matches('\u{feff}');
            let has_table = !table.names.is_empty();
            match line.trim_ascii().as_bytes() {
                [] => {}
                [b'#', ..] if table.is_remark(line.trim_ascii_start()) => {
                    table.direct(line.trim_ascii_start())
                }
                // Alone among Zeek's logs, loaded_scripts.log has no time.
                [b'{', ..] if line.starts_with("{\"name\":") && line.ends_with(".zeek\"}") => {
                    batch.pass_over(number, Other::Event)
                }
                [b'{', rest @ ..] if !has_table || rest.starts_with(b"\"") && rest.ends_with(b"}") => {
                    self.add_json(&mut batch, number, line)
                }
                _ if has_table => self.add_cells(&mut batch, number, table, table.split(line)),
                _ => match json::without_prefix(line) {
                    Some(json) => self.add_json(&mut batch, number, json),
                    None if table.has_prefix => batch.pass_over(number, Other::Syslog),
                    None => batch.events.push(Event::BadLine(number, Problem::NoHeader)),
                },
            }
        }
        Ok(batch)
    }

    fn add_cells<'a>(
        &mut self,
        batch: &mut Batch<'a>,
        line: u64,
        table: &Table,
        cells: impl Iterator<Item = &'a str>,
    ) {
        let mut row = Row::new();
        match table.fill(&mut row, cells) {
            Ok(true) => {
                self.names.unwrap(&mut row);
                batch.add(line, &mut row, &mut self.chains);
            }
            Ok(false) => {}
            Err(problem) => batch.events.push(Event::BadLine(line, problem)),
        }
    }

    fn add_json<'a>(&mut self, batch: &mut Batch<'a>, line: u64, text: &'a str) {
        let mut json = serde_json::Deserializer::from_str(text.trim_ascii_end().trim_end_matches(','));
        let emit = &mut |row: &mut Row<'a>, _: &Names| batch.add(line, row, &mut self.chains);
        if let Err(error) = self.names.read(&mut json, emit).and_then(|()| json.end()) {
            let problem = Problem::Json(error.to_string().replace(" at line 1 column", " at column"));
            batch.events.push(Event::BadLine(line, problem));
        }
    }
}
