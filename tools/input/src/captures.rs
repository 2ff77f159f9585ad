//! The connections of captures, in the order in which `replay` judges them.

use crate::capture::{CaptureFile, Connection, Item, Micros, Tracker};
use crate::{Event, ReadError, Record, VisitAll, proceed, sniff::Input};
use std::{collections::BTreeMap, ops::RangeInclusive, path::Path, sync::Arc};

/// Connections that wait for an earlier, unfinished handshake before it loses its place.
const ORDER_WINDOW: usize = 16_384;
/// The same, in bytes of their handshakes.
const ORDER_WINDOW_BYTES: usize = 32 * 1024 * 1024;

/// One flow table serves all files, so that a handshake may run on into a rotated capture.
#[derive(Default)]
pub struct Captures {
    tracker: Option<Tracker>,
    /// The file being read, and the one before it.
    files: [Option<Arc<Path>>; 2],
    /// The times of the packets of the file being read.
    times: Option<RangeInclusive<Micros>>,
    waiting: BTreeMap<u64, (Arc<Path>, Connection)>,
    waiting_bytes: usize,
    /// The order of the connection whose turn it is.
    next: u64,
}

impl Captures {
    pub fn read(&mut self, path: &Path, input: Input<'_>, visit: &mut VisitAll<'_>) -> Result<(), ReadError> {
        let mut file = CaptureFile::open(input)?;
        self.tracker.get_or_insert_default().start_file();
        (self.files, self.times) = ([Some(path.into()), self.files[0].take()], None);
        // What a pipe has brought must not wait for what it may never bring.
        let window = if path.is_file() { ORDER_WINDOW } else { 0 };
        loop {
            let (tracker, times) = (self.tracker.get_or_insert_default(), &mut self.times);
            let outcome = file.read_some(|item| match item {
                Item::Packet(packet) => {
                    let (first, last) =
                        times.take().map_or((packet.time, packet.time), RangeInclusive::into_inner);
                    *times = Some(first.min(packet.time)..=last.max(packet.time));
                    tracker.add(&packet);
                }
                // Secrets that cannot be read leave their connections hidden, as the records then say.
                Item::Secrets(key_log) => _ = tracker.add_secrets(key_log),
            });
            self.pass_on(window, visit)?;
            proceed(visit(path, &mut Event::Idle))?;
            if outcome? == 0 {
                return Ok(());
            }
        }
    }

    pub fn finish(&mut self, visit: &mut VisitAll<'_>) -> Result<(), ReadError> {
        self.tracker.iter_mut().for_each(Tracker::finish_all);
        self.pass_on(0, visit)
    }

    pub fn account(&self) -> Option<String> {
        let tally = self.tracker.as_ref()?.tally();
        (tally.has_losses() || self.next == 0).then(|| tally.to_string())
    }

    fn pass_on(&mut self, window: usize, visit: &mut VisitAll<'_>) -> Result<(), ReadError> {
        let (Some(tracker), [Some(present), previous]) = (&mut self.tracker, &self.files) else {
            return Ok(());
        };
        for mut connection in tracker.finished().drain(..) {
            connection.decrypt();
            let began_here = self.times.as_ref().is_some_and(|times| times.contains(&connection.time));
            let file = previous.as_ref().filter(|_| !began_here).unwrap_or(present);
            self.waiting_bytes += connection.handshake.memory();
            self.waiting.insert(connection.order, (file.clone(), connection));
        }
        while let (is_full, Some(first)) = (
            self.waiting.len() > window || self.waiting_bytes > ORDER_WINDOW_BYTES,
            self.waiting.first_entry(),
        ) && (is_full || *first.key() <= self.next)
        {
            let (file, connection) = first.remove();
            self.waiting_bytes -= connection.handshake.memory();
            self.next = self.next.max(connection.order + 1);
            proceed(visit(&file, &mut Event::Record(Record::of_connection(&connection))))?;
        }
        Ok(())
    }
}
