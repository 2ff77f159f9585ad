//! Packets to records, in the order of their hellos.

use crate::{
    capture::{Connection, Tracker, Volume},
    event::{Event, Sink},
    lanes::{self, Pace},
    record::Record,
};
use anyhow::Result;
use std::collections::BTreeMap;

/// Connections in a batch: enough to pay for a hand-over, few enough to stay in cache.
const BATCH: usize = 128;
/// Capture bytes after which a batch is handed on, however few its connections.
const BATCH_BYTES: usize = 8 * 1024 * 1024;
/// A shorter read suggests that a pipe has run dry, and its records should not wait for a full batch.
const TRICKLE: usize = 16 * 1024;
/// Connections that wait for an earlier, unfinished handshake before it loses its place.
const ORDER_WINDOW: usize = 16_384;
/// The same, in bytes of their handshakes.
const ORDER_WINDOW_BYTES: usize = 32 * 1024 * 1024;

/// Gives the tracker more packets, and says how many bytes they were. None is the end.
pub type Feed<'f> = dyn FnMut(&mut Tracker) -> Result<usize> + Send + 'f;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    File,
    Pipe,
    /// Records are wanted as they happen, so none waits for an earlier one.
    Interface,
}

/// One flow table serves all files, so that a handshake may run on into a rotated capture.
#[derive(Default)]
pub struct Connections {
    pub tracker: Tracker,
    /// The name of each file that the tracker was told of.
    files: Vec<String>,
    window: Window,
}

#[derive(Default)]
struct Window {
    waiting: BTreeMap<u64, Connection>,
    bytes: usize,
    /// The order of the connection whose turn it is.
    next: u64,
}

impl Connections {
    pub fn start_file(&mut self, name: String) {
        self.tracker.start_file();
        self.files.push(name);
    }

    /// What the captures held, if packets were lost or none of them gave a connection.
    pub fn account(&self) -> Option<String> {
        let tally = &self.tracker.tally;
        (tally.has_losses() || self.window.next == 0 && !self.files.is_empty()).then(|| tally.to_string())
    }

    /// Gives the connections that the last capture left unfinished.
    pub fn finish(&mut self, threads: usize, sink: &Sink<'_>) -> Result<()> {
        self.tracker.finish_all();
        if self.tracker.finished().is_empty() && self.tracker.ended().is_empty() {
            return Ok(());
        }
        self.read(Origin::File, &mut |_| Ok(0), threads, sink)
    }

    /// The records before an error of `feed` are all given.
    pub fn read(
        &mut self,
        origin: Origin,
        feed: &mut Feed<'_>,
        threads: usize,
        sink: &Sink<'_>,
    ) -> Result<()> {
        let Self { tracker, files, window } = self;
        let mut end = None;
        let fill = |(batch, ended): &mut (Vec<Connection>, Vec<(u64, Volume)>)| {
            let (mut bytes, mut is_dry) = (0, false);
            batch.clear();
            let pace = loop {
                let next = std::iter::from_fn(|| window.next(tracker, origin));
                batch.extend(next.take(BATCH - batch.len()));
                match end {
                    _ if batch.len() == BATCH || bytes >= BATCH_BYTES => break Pace::Flowing,
                    Some(_) => break Pace::Last,
                    None if is_dry => break Pace::Idle,
                    None => match feed(tracker) {
                        Ok(count @ 1..) => {
                            (bytes, is_dry) = (bytes + count, origin != Origin::File && count < TRICKLE)
                        }
                        outcome => end = Some(outcome.map(drop)),
                    },
                }
            };
            ended.extend(std::iter::from_fn(|| {
                tracker.ended().pop_front_if(|(order, _)| *order < window.next)
            }));
            Ok(pace)
        };
        let mut batches = Vec::from_iter((0..threads).map(|_| Default::default()));
        lanes::run(&mut batches, fill, |(batch, ended), turns| {
            let mut events = Vec::with_capacity(batch.len() + ended.len() + 1);
            for connection in batch {
                connection.decrypt();
                let Connection { order, time, file, client, server, ref handshake, .. } = *connection;
                events.push(Event::Record(Record {
                    file: (file as usize).checked_sub(1).map_or("", |place| &files[place]),
                    flow: Some(order),
                    is_open: true,
                    ..Record::of_handshake(time, Some(client), server, handshake)
                }));
            }
            events.extend(ended.drain(..).map(|(order, volume)| Event::Ended(order, volume)));
            events.push(Event::Idle);
            sink(events, turns)
        })?;
        end.unwrap_or(Ok(()))
    }
}

impl Window {
    fn next(&mut self, tracker: &mut Tracker, origin: Origin) -> Option<Connection> {
        loop {
            let is_full = self.waiting.len() > ORDER_WINDOW || self.bytes > ORDER_WINDOW_BYTES;
            let connection = match self.waiting.first_entry() {
                Some(first) if is_full || *first.key() <= self.next => {
                    self.bytes -= first.get().handshake.memory();
                    first.remove()
                }
                _ => match tracker.finished().pop_front()? {
                    early if early.order > self.next && origin != Origin::Interface => {
                        self.bytes += early.handshake.memory();
                        self.waiting.insert(early.order, early);
                        continue;
                    }
                    due => due,
                },
            };
            self.next = self.next.max(connection.order + 1);
            return Some(connection);
        }
    }
}
