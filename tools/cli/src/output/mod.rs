//! Results go to standard output, and messages to standard error.

pub mod cells;
mod eve;
mod memo;
pub mod printer;
pub mod report;
pub mod rows;

use std::io::{self, Write};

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
