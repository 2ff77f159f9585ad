//! Rows of named cells as a table, JSON lines or CSV.

use super::printable;
use leafscore_core::json::safe_json;
use serde_json::Value;
use std::io::{self, BufWriter, IsTerminal, Write};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    /// JSON lines
    #[value(alias = "json")]
    Eve,
    Csv,
}

#[derive(clap::Args)]
#[group(id = "rows")]
pub struct Options {
    /// How to print the results [default: a table on a terminal, else JSON lines]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
}

impl Options {
    pub fn format(&self) -> Format {
        self.format.unwrap_or(if io::stdout().is_terminal() { Format::Table } else { Format::Eve })
    }
}

/// A name, and a width in the table. A column of no width is left out of the table.
pub type Column = (&'static str, usize);

pub struct Rows<W> {
    pub format: Format,
    pub out: W,
    columns: Vec<Column>,
}

/// A column with the way to its cell in a row.
pub type Field<'f, Row> = (&'static str, usize, &'f dyn Fn(&Row) -> Value);

/// Prints rows under their header. `whole` gives a row's line of JSON, where that is not its cells.
pub fn print<Row>(
    format: Format,
    fields: &[Field<'_, Row>],
    all: &[Row],
    whole: Option<fn(&Row) -> Value>,
) -> io::Result<()> {
    let columns = fields.iter().map(|&(name, width, _)| (name, width)).collect();
    let mut rows = Rows::new(format, columns, BufWriter::with_capacity(256 * 1024, io::stdout()));
    rows.write_header()?;
    for row in all {
        match whole.filter(|_| format == Format::Eve) {
            Some(whole) => writeln!(rows.out, "{}", safe_json(&whole(row)))?,
            None => rows.write(&Vec::from_iter(fields.iter().map(|(.., cell)| cell(row))))?,
        }
    }
    rows.out.flush()
}

impl<W: Write> Rows<W> {
    pub fn new(format: Format, columns: Vec<Column>, out: W) -> Self {
        Self { format, out, columns }
    }

    pub fn write_header(&mut self) -> io::Result<()> {
        let names = self.columns.iter().map(|column| column.0);
        match self.format {
            Format::Table => self.write(&Vec::from_iter(names.map(|name| name.to_uppercase().into()))),
            Format::Csv => self.write(&Vec::from_iter(names.map(Value::from))),
            Format::Eve => Ok(()),
        }
    }

    pub fn write(&mut self, cells: &[Value]) -> io::Result<()> {
        let named = self.columns.iter().zip(cells);
        match self.format {
            Format::Table => {
                let shown = named.filter(|(column, _)| column.1 > 0);
                let padded: String = shown
                    .map(|((_, width), cell)| format!("{:width$}  ", shorten(text(cell), *width)))
                    .collect();
                writeln!(self.out, "{}", padded.trim_end())
            }
            Format::Csv => {
                let mut line = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
                line.write_record(cells.iter().map(inert))?;
                self.out.write_all(&line.into_inner().map_err(|error| error.into_error())?)
            }
            Format::Eve => {
                let object = named
                    .filter(|(_, cell)| !cell.is_null())
                    .map(|(column, cell)| (column.0.into(), cell.clone()));
                writeln!(self.out, "{}", safe_json(&Value::Object(object.collect())))
            }
        }
    }
}

/// Names and hashes are cut to their column. Narrower columns hold addresses, which must stay whole.
fn shorten(text: String, width: usize) -> String {
    if width >= 40 && text.chars().count() > width {
        text.chars().take(width - 1).chain(['…']).collect()
    } else {
        text
    }
}

/// Keeps the end, where a host name has its owner.
pub fn end_of(name: &str, width: usize) -> String {
    let name = printable(name);
    match name.chars().count().checked_sub(width) {
        Some(excess @ 1..) => "…".chars().chain(name.chars().skip(excess + 1)).collect(),
        _ => name,
    }
}

fn text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// A spreadsheet runs a cell that starts like a formula, and may split cells at semicolons too.
fn inert(cell: &Value) -> String {
    let guard = |part: &str| {
        let is_formula =
            !cell.is_number() && part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    text(cell).split(';').map(guard).collect::<Vec<_>>().join(";")
}
