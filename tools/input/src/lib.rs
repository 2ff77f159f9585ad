//! Every input as one stream of records. The kind of a file is told from its content.
#![warn(missing_docs)]

pub mod capture;
mod captures;
mod certificates;
pub mod follow;
mod join;
pub mod labels;
mod log;
mod problem;
mod record;
mod scorer;
mod sniff;
mod time;

pub use leafscore_core::logged::{Printed, Spelling};
pub use problem::{Other, Problem, ReadError, Summary};
pub use record::{Evidence, Record};
pub use scorer::Scorer;
pub use sniff::lists_certificates;

use captures::Captures;
use leafscore_core::Target;
use sniff::Content;
use std::{
    io::{BufReader, Read},
    ops::ControlFlow,
    path::Path,
};

/// A record with a post-quantum chain takes a twentieth of this.
const MAX_LINE: usize = 4 * 1024 * 1024;

/// What reading comes upon, in the input's order.
#[expect(clippy::large_enum_variant, reason = "nearly every event is a record")]
pub enum Event<'a> {
    /// A connection or a certificate.
    Record(Record<'a>),
    /// The connection with this [`Record::flow`] asked a proxy for this target.
    Tunnel(u64, Option<Target>),
    /// The line's number and what is wrong with it. Reading goes on.
    BadLine(u64, Problem),
    /// The log lacks these columns, so its verdicts rest on less. Said once.
    Lacks(Vec<&'static str>),
    /// All that has arrived is read, and more may be a while.
    Idle,
}

/// Takes the events of one input, and may stop the reading.
pub type Visit<'v> = dyn FnMut(Event<'_>) -> ControlFlow<()> + 'v;
/// Takes events with the input that each came from. It is called in order, though not from one thread.
pub type VisitAll<'v> = dyn FnMut(&Path, &mut Event<'_>) -> ControlFlow<()> + Send + 'v;
/// Takes events again after their visit, for work that needs no order. Several threads may be in it at
/// once. Its last argument waits until the calls for all earlier events have returned.
pub type Afterwards<'a> = dyn Fn(&Path, &[Event<'_>], &dyn Fn()) -> ControlFlow<()> + Sync + 'a;
type Sink<'s> = dyn FnMut(&mut Event<'_>) -> Result<(), ReadError> + Send + 's;

/// Reads one input after another. Captures that follow each other are read as one.
pub struct Reader<'r> {
    captures: Captures,
    chains: log::Spares,
    afterwards: &'r Afterwards<'r>,
}

impl Default for Reader<'_> {
    fn default() -> Self {
        Self::new(&|_, _, _| ControlFlow::Continue(()))
    }
}

impl<'r> Reader<'r> {
    /// One that passes each event on to `afterwards`.
    pub fn new(afterwards: &'r Afterwards<'r>) -> Self {
        Self { captures: Captures::default(), chains: log::Spares::default(), afterwards }
    }

    /// Passes on one event from elsewhere, as if it had been read.
    pub fn visit(&self, path: &Path, event: &mut Event<'_>, visit: &mut VisitAll<'_>) -> ControlFlow<()> {
        singly(visit, self.afterwards)(path, event)
    }

    /// Reads a capture, a log or certificates, compressed or not.
    pub fn read(
        &mut self,
        path: &Path,
        input: &mut (dyn Read + Send),
        visit: &mut VisitAll<'_>,
    ) -> Result<Summary, ReadError> {
        let (content, mut input) = sniff::open(input)?;
        if !matches!(content, Content::Capture) {
            self.finish(visit)?;
        }
        let afterwards = self.afterwards;
        let one_by_one =
            |visit: &mut VisitAll<'_>, event: &mut Event<'_>| proceed(singly(visit, afterwards)(path, event));
        match content {
            Content::Capture => self.captures.read(path, input, &mut singly(visit, afterwards))?,
            Content::Database => return Err(ReadError::Database),
            Content::Der => certificates::read_der(&mut input, &mut |event| one_by_one(visit, event))?,
            Content::Pem { is_bare } => {
                certificates::read_pem(&mut BufReader::new(input), is_bare, &mut |event| {
                    one_by_one(visit, event)
                })?
            }
            Content::JsonDocument => {
                return log::read_document(&mut input, &mut |event| one_by_one(visit, event));
            }
            Content::Lines(lines) => {
                let sink = &mut |event: &mut Event<'_>| proceed(visit(path, event));
                let then = |events: &[Event<'_>], wait: &dyn Fn()| proceed(afterwards(path, events, wait));
                return log::read_lines(&mut input, lines, &self.chains, sink, then);
            }
        }
        Ok(Summary::default())
    }

    /// Gives the connections that the last capture left unfinished.
    pub fn finish(&mut self, visit: &mut VisitAll<'_>) -> Result<(), ReadError> {
        self.captures.finish(&mut singly(visit, self.afterwards))
    }

    /// What the captures held, if packets were lost or none of them gave a connection.
    pub fn packets(&self) -> Option<String> {
        self.captures.account()
    }
}

/// For inputs that one thread reads.
fn singly(
    visit: &mut VisitAll<'_>,
    afterwards: &Afterwards<'_>,
) -> impl FnMut(&Path, &mut Event<'_>) -> ControlFlow<()> {
    |path, event| {
        visit(path, event)?;
        afterwards(path, std::slice::from_ref(event), &|| ())
    }
}

fn proceed(flow: ControlFlow<()>) -> Result<(), ReadError> {
    flow.continue_value().ok_or(ReadError::Stopped)
}
