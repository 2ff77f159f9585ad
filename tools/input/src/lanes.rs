//! Spreads an input over threads, and keeps its order.
//!
//! Each thread reads a batch and takes it through every step, so that it stays in one core's cache.
//! For the steps that need the input's order, it waits its turn.

use anyhow::Result;
use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, Sender, channel},
    },
    thread,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Flowing,
    /// The input is a pipe that has run dry.
    Idle,
    Last,
}

/// A batch's place in the queue for one step. Dropping it lets the next batch in.
#[derive(Default)]
pub struct Turn {
    /// Nothing is sent: each closes when its sender's turn is over.
    earlier: Option<Receiver<()>>,
    _later: Option<Sender<()>>,
}

impl Turn {
    /// Returns when all earlier batches are through the step.
    pub fn wait(&self) {
        self.earlier.iter().for_each(|earlier| _ = earlier.recv());
    }

    fn after(last: &mut Option<Receiver<()>>) -> Self {
        let (later, this) = channel();
        Self { earlier: last.replace(this), _later: Some(later) }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.wait();
    }
}

#[derive(Default)]
pub struct Turns {
    pub judge: Turn,
    pub print: Turn,
}

/// Runs a thread for each lane. One at a time is in `fill`. An error of either function stops all.
pub fn run<Lane: Send>(
    lanes: &mut [Lane],
    fill: impl FnMut(&mut Lane) -> Result<Pace> + Send,
    work: impl Fn(&mut Lane, Turns) -> Result<()> + Sync,
) -> Result<()> {
    let (source, is_over) = (Mutex::new((fill, None, None)), AtomicBool::new(false));
    let stop = |_: &anyhow::Error| is_over.store(true, Relaxed);
    let go = |lane: &mut Lane| {
        while let Some(mut source) = source.lock().ok().filter(|_| !is_over.load(Relaxed)) {
            let (fill, last_judged, last_printed) = &mut *source;
            let pace = fill(lane).inspect_err(stop)?;
            is_over.fetch_or(pace == Pace::Last, Relaxed);
            let turns = Turns { judge: Turn::after(last_judged), print: Turn::after(last_printed) };
            // No other thread may wait on an idle pipe: this one could not then stop the run.
            let _held = (pace == Pace::Idle).then_some(source);
            work(lane, turns).inspect_err(stop)?;
        }
        Ok(())
    };
    let Some((own, others)) = lanes.split_first_mut() else { return Ok(()) };
    thread::scope(|scope| {
        let others: Vec<_> = others.iter_mut().map(|lane| scope.spawn(|| go(lane))).collect();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.fold(go(own), Result::and)
    })
}
