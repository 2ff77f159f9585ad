//! Spreads the work on connections over threads, and puts the results back in capture order.
//!
//! Each thread reads a batch, works on it, and writes it, so a connection stays in one core's
//! cache. The reader and the writer go round the threads like batons, which keeps the order.

use crate::capture::Connection;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::{collections::VecDeque, io, thread};

/// Connections in a batch: enough to pay for a hand-over, few enough to stay in cache.
pub const BATCH: usize = 128;
/// Results that wait for an earlier, unfinished handshake before it loses its place.
const ORDER_WINDOW: usize = 16_384;
/// The same, in bytes of their handshakes.
const ORDER_WINDOW_BYTES: usize = 32 * 1024 * 1024;

/// Fills a batch, and says whether more will follow.
pub type Source<'a> = dyn FnMut(&mut Vec<Connection>) -> bool + Send + 'a;

/// `work` runs on any thread, in any order. `write` gets each connection with its result, and `None`
/// after each batch, when more may be a while.
pub fn run<T: Send>(
    threads: usize,
    is_live: bool,
    read: &mut Source<'_>,
    work: impl Fn(&Connection) -> T + Sync,
    mut write: impl FnMut(Option<(Connection, T)>) -> io::Result<()> + Send,
) -> io::Result<()> {
    let mut window =
        Window { write: &mut write, is_open: is_live, next: 0, waiting: VecDeque::new(), bytes: 0 };
    let lane = |(reader, writer): (Relay<&mut Source<'_>>, Relay<&mut Window<'_, _>>)| {
        let (mut batch, mut results) = (Vec::new(), Vec::new());
        // When one thread ends, the next finds its channel closed, and so on round the ring.
        for read in &reader.from_previous {
            let is_last = !read(&mut batch);
            if !is_last {
                _ = reader.to_next.send(read);
            }
            results.extend(batch.drain(..).map(|mut connection| {
                connection.decrypt();
                let result = work(&connection);
                (connection.order, connection.handshake.memory(), (connection, result))
            }));
            let Ok(window) = writer.from_previous.recv() else { break };
            results.drain(..).try_for_each(|(order, bytes, result)| window.put(order, bytes, result))?;
            if is_last {
                return window.close();
            }
            (window.write)(None)?;
            _ = writer.to_next.send(window);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let relays = ring(threads, read).into_iter().zip(ring(threads, &mut window));
        let lanes: Vec<_> = relays.map(|relays| scope.spawn(|| lane(relays))).collect();
        lanes
            .into_iter()
            .try_for_each(|lane| lane.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// One thread's place in a ring.
struct Relay<B> {
    from_previous: Receiver<B>,
    to_next: Sender<B>,
}

/// The first thread starts with the baton.
fn ring<B>(threads: usize, baton: B) -> Vec<Relay<B>> {
    let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..threads.max(1)).map(|_| bounded(1)).unzip();
    _ = senders[0].send(baton);
    senders.rotate_left(1);
    receivers
        .into_iter()
        .zip(senders)
        .map(|(from_previous, to_next)| Relay { from_previous, to_next })
        .collect()
}

struct Window<'w, T> {
    write: &'w mut (dyn FnMut(Option<T>) -> io::Result<()> + Send),
    /// Nothing waits: live records are wanted as they happen.
    is_open: bool,
    /// The order of the first place in `waiting`.
    next: u64,
    waiting: VecDeque<Option<(usize, T)>>,
    bytes: usize,
}

impl<T> Window<'_, T> {
    fn put(&mut self, order: u64, bytes: usize, result: T) -> io::Result<()> {
        while !self.is_open && (order >= self.next + ORDER_WINDOW as u64 || self.bytes > ORDER_WINDOW_BYTES) {
            self.release()?;
        }
        match order.checked_sub(self.next).filter(|_| !self.is_open).map(|place| place as usize) {
            None => (self.write)(Some(result))?,
            Some(0) => self.release().and_then(|()| (self.write)(Some(result)))?,
            Some(place) => {
                self.waiting.resize_with(self.waiting.len().max(place + 1), || None);
                self.waiting[place] = Some((bytes, result));
                self.bytes += bytes;
            }
        }
        while self.waiting.front().is_some_and(Option::is_some) {
            self.release()?;
        }
        Ok(())
    }

    fn release(&mut self) -> io::Result<()> {
        self.next += 1;
        let Some((bytes, result)) = self.waiting.pop_front().flatten() else { return Ok(()) };
        self.bytes -= bytes;
        (self.write)(Some(result))
    }

    fn close(&mut self) -> io::Result<()> {
        (0..self.waiting.len()).try_for_each(|_| self.release())?;
        (self.write)(None)
    }
}
