//! What the readers of all formats hand on.

use crate::{capture::Volume, lanes::Turns, problem::Problem, record::Record};
use anyhow::Result;
use leafscore_core::Target;

/// What reading comes upon, in the input's order. A `u64` before a value is a [`Record::flow`].
#[expect(clippy::large_enum_variant, reason = "nearly every event is a record")]
pub enum Event<'a> {
    Record(Record<'a>),
    /// A connection whose record is to come asked a proxy for this target.
    Tunnel(u64, Option<Target>),
    /// A connection whose record is to come carried this much.
    Carried(u64, Volume),
    /// A connection whose record is past has ended, having carried this much.
    Ended(u64, Volume),
    /// The line's number and what is wrong with it. Reading goes on.
    BadLine(u64, Problem),
    /// The log lacks these columns, so its verdicts rest on less. Said once.
    Lacks(Vec<&'static str>),
    /// All that has arrived is read, and more may be a while.
    Idle,
}

/// Takes a batch of events. Several threads may be in it at once, and their turns keep the order.
pub type Sink<'s> = dyn Fn(Vec<Event<'_>>, Turns) -> Result<()> + Sync + 's;

impl Event<'_> {
    /// For an input that one thread reads.
    pub(crate) fn send(self, sink: &Sink<'_>) -> Result<()> {
        sink(vec![self], Turns::default())
    }
}
