//! Results go to standard output, and messages to standard error.

pub mod eve;
pub mod json;
pub mod report;
pub mod rows;
pub mod table;

use std::io::{self, IsTerminal, Write};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    /// JSON lines, shaped like Suricata's tls events
    #[value(alias = "json")]
    Eve,
}

impl Format {
    pub fn or_default(chosen: Option<Self>) -> Self {
        chosen.unwrap_or(if io::stdout().is_terminal() { Self::Table } else { Self::Eve })
    }
}

pub fn message(text: &str) {
    // With standard error closed there is no one left to tell.
    _ = writeln!(io::stderr(), "leafscore: {}", printable(text));
}

/// Escapes whatever a terminal would act on or hide.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\'' | '"' | '\\' => escaped.push(letter),
            _ => escaped.extend(letter.escape_debug()),
        }
    }
    escaped
}
