//! Times in UTC, as people and as EVE spell them.

use leafscore_input::capture::Micros;

/// To the second. Empty when it is unknown.
pub fn plain(time: Option<Micros>) -> String {
    time.and_then(|time| format(time, "%F %T")).unwrap_or_default()
}

pub(crate) fn eve(time: Option<Micros>) -> Option<String> {
    format(time?, "%FT%T%.6f+0000")
}

pub(crate) fn format(time: Micros, pattern: &str) -> Option<String> {
    Some(jiff::Timestamp::from_microsecond(time).ok()?.strftime(pattern).to_string())
}
