//! How many connections there were, and when.

use crate::time;
use leafscore_input::capture::Micros;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub connections: u64,
    pub first: Option<Micros>,
    pub last: Option<Micros>,
}

impl Span {
    /// Adds its members to a row of JSON.
    pub(super) fn added_to(self, mut row: Value) -> Value {
        row["first"] = json!(time::eve(self.first));
        row["last"] = json!(time::eve(self.last));
        row["connections"] = self.connections.into();
        row
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self {
            connections: self.connections.saturating_add(other.connections),
            first: self.first.into_iter().chain(other.first).min(),
            last: self.last.max(other.last),
        }
    }
}

impl std::iter::Sum for Span {
    fn sum<I: Iterator<Item = Self>>(spans: I) -> Self {
        spans.fold(Self::default(), Self::join)
    }
}
