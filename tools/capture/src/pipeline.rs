//! Spreads the work on connections over threads, and puts the results back in capture order.
//!
//! One thread reads and tracks flows, so batches are the same for any number of workers.

use crate::Connection;
use crossbeam_channel::bounded;
use std::{collections::VecDeque, io, ops::ControlFlow, thread};

/// Connections in a batch: enough to pay for a hand-over, few enough to stay in cache.
pub const BATCH: usize = 64;
const QUEUED_BATCHES: usize = 8;
/// Results that wait for an earlier, unfinished handshake before it loses its place.
const ORDER_WINDOW: usize = 16_384;

/// Hands a batch on, leaving it empty. Breaks when the last stage has failed.
pub type Submit<'a> = dyn FnMut(&mut Vec<Connection>) -> ControlFlow<()> + 'a;

/// Runs `read` on this thread. Each worker, made by `worker`, turns connections into results.
pub fn run<T: Send, W: FnMut(Connection) -> T>(
    threads: usize,
    is_live: bool,
    read: impl FnOnce(&mut Submit<'_>),
    worker: impl Fn() -> W + Sync,
    mut write: impl FnMut(T) -> io::Result<()> + Send,
) -> io::Result<()> {
    let mut window = Window { is_open: is_live, next: 0, waiting: VecDeque::new() };
    if threads <= 1 {
        let (mut work, mut outcome) = (worker(), Ok(()));
        read(&mut |batch| {
            if outcome.is_ok() {
                outcome = batch.drain(..).try_for_each(|next| window.put(next.order, work(next), &mut write));
            }
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        return outcome.and_then(|()| window.close(&mut write));
    }

    thread::scope(|scope| {
        let lane = |_| {
            let (input, batches) = bounded::<Vec<Connection>>(QUEUED_BATCHES);
            let (results, output) = bounded::<Vec<(u64, T)>>(QUEUED_BATCHES);
            let worker = &worker;
            scope.spawn(move || {
                let mut work = worker();
                batches
                    .iter()
                    .try_for_each(|batch| {
                        results.send(batch.into_iter().map(|next| (next.order, work(next))).collect())
                    })
                    .is_ok()
            });
            (input, output)
        };
        let (inputs, outputs): (Vec<_>, Vec<_>) = (0..threads).map(lane).unzip();
        // Batches are dealt and collected in turn, which keeps their order.
        let last_stage = scope.spawn(move || {
            for (order, result) in outputs.iter().cycle().map_while(|output| output.recv().ok()).flatten() {
                window.put(order, result, &mut write)?;
            }
            window.close(&mut write)
        });
        let mut turn = 0;
        read(&mut |batch| {
            turn += 1;
            let sent = inputs[(turn - 1) % threads].send(std::mem::replace(batch, Vec::with_capacity(BATCH)));
            if sent.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        drop(inputs);
        last_stage.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

struct Window<T> {
    /// Nothing waits: live records are wanted as they happen.
    is_open: bool,
    /// The order of the first place in `waiting`.
    next: u64,
    waiting: VecDeque<Option<T>>,
}

impl<T> Window<T> {
    fn put(&mut self, order: u64, result: T, write: &mut impl FnMut(T) -> io::Result<()>) -> io::Result<()> {
        if self.is_open {
            return write(result);
        }
        while order >= self.next + ORDER_WINDOW as u64 {
            self.release(write)?;
        }
        let Some(place) = order.checked_sub(self.next).map(|place| place as usize) else {
            return write(result);
        };
        if self.waiting.len() <= place {
            self.waiting.resize_with(place + 1, || None);
        }
        self.waiting[place] = Some(result);
        while self.waiting.front().is_some_and(Option::is_some) {
            self.release(write)?;
        }
        Ok(())
    }

    fn release(&mut self, write: &mut impl FnMut(T) -> io::Result<()>) -> io::Result<()> {
        self.next += 1;
        self.waiting.pop_front().flatten().map_or(Ok(()), write)
    }

    fn close(self, write: &mut impl FnMut(T) -> io::Result<()>) -> io::Result<()> {
        self.waiting.into_iter().flatten().try_for_each(write)
    }
}
