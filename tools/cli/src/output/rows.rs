//! Rows of named cells as a table, JSON lines or CSV.

use super::printable;
use itertools::Itertools;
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

/// A name, a width in the table, and a value. A cell of no width is left out of the table.
pub type Cell = (&'static str, usize, Value);

/// A column with the way to its cell in a row.
pub type Field<'f, Row> = (&'static str, usize, &'f dyn Fn(&Row) -> Value);

/// Prints rows under their header. `whole` gives a row's line of JSON, where that is not its cells.
pub fn print<Row>(
    format: Format,
    fields: &[Field<'_, Row>],
    all: &[Row],
    whole: Option<fn(&Row) -> Value>,
) -> io::Result<()> {
    let out = &mut BufWriter::with_capacity(256 * 1024, io::stdout());
    format.write_header(out, fields.iter().map(|&(name, width, _)| (name, width, Value::Null)))?;
    for row in all {
        match whole.filter(|_| format == Format::Eve) {
            Some(whole) => writeln!(out, "{}", safe_json(&whole(row)))?,
            None => format.write(out, fields.iter().map(|&(name, width, cell)| (name, width, cell(row))))?,
        }
    }
    out.flush()
}

impl Format {
    /// The one for rows like this.
    pub fn write_header(self, out: &mut impl Write, row: impl IntoIterator<Item = Cell>) -> io::Result<()> {
        let title = |name: &str| if self == Self::Table { name.to_uppercase() } else { name.into() };
        let titles = row.into_iter().map(|(name, width, _)| (name, width, title(name).into()));
        if self == Self::Eve { Ok(()) } else { self.write(out, titles) }
    }

    pub fn write(self, out: &mut impl Write, row: impl IntoIterator<Item = Cell>) -> io::Result<()> {
        let cells = row.into_iter();
        match self {
            Self::Table => {
                let pad = |(_, width, value): Cell| format!("{:width$}  ", shorten(text(&value), width));
                writeln!(out, "{}", cells.filter(|cell| cell.1 > 0).map(pad).join("").trim_end())
            }
            Self::Csv => {
                let mut line = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
                line.write_record(cells.map(|cell| inert(&cell.2)))?;
                out.write_all(&line.into_inner().map_err(|error| error.into_error())?)
            }
            Self::Eve => {
                let members = cells.filter(|cell| !cell.2.is_null()).map(|(name, _, value)| (name, value));
                writeln!(out, "{}", safe_json(&members.collect()))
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
