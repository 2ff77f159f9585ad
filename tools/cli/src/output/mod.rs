//! Results go to standard output, and messages to standard error.

pub mod eve;
mod memo;
pub mod printer;
pub mod report;
pub mod rows;
pub mod table;

use leafscore_core::{Handshake, Verdict};
use leafscore_input::capture::Micros;
use std::{
    io::{self, IsTerminal, Write},
    net::SocketAddr,
};

/// A connection and its verdict, as they are printed.
pub struct Judged<'a> {
    pub time: Micros,
    /// `None` for a probe that could not connect.
    pub client: Option<SocketAddr>,
    pub server: SocketAddr,
    pub handshake: &'a Handshake,
    /// From the engine, which has it cached.
    pub leaf_sha1: Option<[u8; 20]>,
    pub verdict: &'a Verdict,
}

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
    // Where both streams go to one place, this keeps it out of a line that another thread is writing.
    let _between_lines = std::io::stdout().lock();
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
