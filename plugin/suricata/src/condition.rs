//! What a keyword's argument asks of a connection.

use crate::{
    api::{Opaque, api},
    connection::{Connection, Visit},
};
use leafscore_core::{
    lexicon::hash_text,
    verdict::{FIELDS, Value, ValueKind, VerdictField},
};
use schnellru::{ByLength, LruMap};
use std::{
    ffi::CStr,
    net::IpAddr,
    sync::{LazyLock, Mutex},
};

/// Past so many, the pair that has been quiet longest may match again.
const MAX_REPORTED: u32 = 1 << 16;

/// What a keyword tests.
#[derive(Clone, Copy)]
pub enum Subject {
    Field(&'static VerdictField),
    /// A fact about the flow, which is `yes` or `no`.
    Flag(fn(&Connection) -> bool),
    /// Suricata's thresholds go by address, which a proxy hides and a named server may change.
    Once,
}

impl Subject {
    pub const fn field(name: &str) -> Self {
        let mut place = 0;
        while !FIELDS[place].name.eq_ignore_ascii_case(name) {
            place += 1;
        }
        Self::Field(&FIELDS[place])
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Field(field) => field.meaning,
            Self::Flag(_) => "yes or no",
            Self::Once => "NAME,SECONDS: once in so long for a client and server",
        }
    }
}

pub enum Condition {
    Number(&'static VerdictField, Comparison),
    Words { subject: Subject, words: Vec<String>, is_negated: bool },
    Once { name: u64, seconds: u64 },
}

#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    #[error("{0:?} is not a comparison such as >=90")]
    NoComparison(String),
    #[error("{0:?} is not a name and a number of seconds, such as beacon,86400")]
    NoPeriod(String),
    #[error("a value is missing")]
    Missing,
    #[error("{0:?} is not one of {known}", known = .1.join(", "))]
    Unknown(String, &'static [&'static str]),
}

impl Condition {
    pub fn parse(subject: Subject, argument: &CStr) -> Result<Self, ArgumentError> {
        let text = argument.to_string_lossy();
        let known: &[&str] = match subject {
            Subject::Once => {
                let period = text.split_once(',').and_then(|(name, seconds)| {
                    Some(Self::Once {
                        name: hash_text(name.trim().as_bytes()),
                        seconds: seconds.trim().parse().ok()?,
                    })
                });
                return period.ok_or_else(|| ArgumentError::NoPeriod(text.into()));
            }
            Subject::Field(field @ VerdictField { kind: ValueKind::Number | ValueKind::Count, .. }) => {
                let can_hold = |comparison: &Comparison| {
                    matches!(field.kind, ValueKind::Count) || (0..=255).any(|number| comparison.holds(number))
                };
                let comparison = Comparison::parse(argument).filter(can_hold);
                return Ok(Self::Number(
                    field,
                    comparison.ok_or_else(|| ArgumentError::NoComparison(text.into()))?,
                ));
            }
            Subject::Field(VerdictField {
                kind: ValueKind::OneOf(known) | ValueKind::ListOf(known), ..
            }) => known,
            Subject::Field(_) => &[],
            Subject::Flag(_) => &["yes", "no"],
        };
        let (is_negated, list) = text.trim().strip_prefix('!').map_or((false, &*text), |list| (true, list));
        let words: Vec<String> =
            list.split(',').map(|word| word.trim().trim_matches('"').trim().into()).collect();
        let is_known =
            |word: &str| known.is_empty() || known.iter().any(|code| code.eq_ignore_ascii_case(word));
        match words.iter().find(|word| word.is_empty() || !is_known(word)) {
            Some(word) if word.is_empty() => Err(ArgumentError::Missing),
            Some(word) => Err(ArgumentError::Unknown(word.clone(), known)),
            None => Ok(Self::Words { subject, words, is_negated }),
        }
    }

    pub fn holds(&self, connection: &Connection) -> bool {
        let Some(verdict) = connection.verdict().filter(|verdict| verdict.allowed.is_none()) else {
            return false;
        };
        match self {
            Self::Number(field, comparison) => match (field.get)(verdict) {
                Some(Value::Number(number)) => comparison.holds(number.into()),
                Some(Value::Count(count)) => comparison.holds(count),
                _ => false,
            },
            Self::Words { subject, words, is_negated } => {
                let is_listed = |text: &str| words.iter().any(|word| word.eq_ignore_ascii_case(text));
                let is_found = match subject {
                    Subject::Field(field) => match (field.get)(verdict) {
                        Some(Value::Text(text)) => is_listed(text),
                        Some(Value::List(codes)) => codes.into_iter().any(is_listed),
                        _ => false,
                    },
                    Subject::Flag(is_set) => is_listed(if is_set(connection) { "yes" } else { "no" }),
                    Subject::Once => false,
                };
                is_found != *is_negated
            }
            Self::Once { name, seconds } => {
                connection.visit.is_none_or(|visit| is_first(*name, *seconds, visit))
            }
        }
    }
}

/// The record outlives a reload of the rules. In doubt it says yes: a second alert is better than none.
fn is_first(name: u64, seconds: u64, visit: Visit) -> bool {
    type Reported = LruMap<(u64, (IpAddr, u64)), Visit>;
    static REPORTED: LazyLock<Mutex<Reported>> =
        LazyLock::new(|| LruMap::new(ByLength::new(MAX_REPORTED)).into());
    // Another thread holds it for one look-up, which is shorter than these attempts take.
    let attempt = |_| REPORTED.try_lock().inspect_err(|_| std::hint::spin_loop()).ok();
    let Some(mut reported) = (0..1000).find_map(attempt) else { return true };
    let Some(first) = reported.get_or_insert((name, visit.pair), || visit) else { return true };
    if visit.time.abs_diff(first.time) >= seconds {
        *first = visit;
    }
    // Suricata asks more than once for the same connection.
    (first.time, first.source_port) == (visit.time, visit.source_port)
}

/// Parsed by Suricata, so that the syntax is exactly its own.
pub struct Comparison(Opaque);

impl Comparison {
    fn parse(text: &CStr) -> Option<Self> {
        // SAFETY: the text is a C string.
        let parsed = unsafe { (api().SCDetectU32Parse)(text.as_ptr()) };
        (!parsed.is_null()).then(|| Self(parsed))
    }

    fn holds(&self, number: u32) -> bool {
        // SAFETY: it was parsed, and is only read.
        unsafe { (api().SCDetectU32Match)(number, self.0) == 1 }
    }
}

impl Drop for Comparison {
    fn drop(&mut self) {
        // SAFETY: it was parsed, and is freed once.
        unsafe { (api().SCDetectU32Free)(self.0) }
    }
}
