//! The thread that reloads changed files and saves the state, off the packet path.

use crate::{Counter, Engine, Problem};
use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use std::{
    fmt, io,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

const SAVE_EVERY: Duration = Duration::from_secs(300);

/// Something for the sensor's log.
pub enum Notice {
    /// With the identifier of the model.
    Reloaded(String),
    /// A file had a problem, and its earlier version stays.
    Kept(Problem),
    /// The state file could not be written.
    NotSaved(Problem),
}

impl Notice {
    /// Whether the sensor should log it as an error.
    pub fn is_error(&self) -> bool {
        !matches!(self, Self::Reloaded(_))
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reloaded(model) => write!(out, "reloaded the model and lists; the model is {model}"),
            Self::Kept(problem) => write!(out, "{problem}; the earlier version stays in force"),
            Self::NotSaved(problem) => problem.fmt(out),
        }
    }
}

/// Dropping it saves the state a last time and ends the thread.
pub struct Keeper {
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Keeper {
    /// `log` is called on the new thread.
    pub fn start(engine: Arc<Engine>, log: impl Fn(Notice) + Send + 'static) -> io::Result<Self> {
        let (stop, stopped) = bounded(0);
        let reloads = engine.settings.reload_seconds > 0.0;
        let pause = if reloads {
            Duration::from_secs_f64(engine.settings.reload_seconds.max(0.001))
        } else {
            SAVE_EVERY
        };
        let keep = move || {
            let (mut saved, mut last_seen) = (Instant::now(), None);
            loop {
                let is_last = stopped.recv_timeout(pause.min(SAVE_EVERY)) != Err(RecvTimeoutError::Timeout);
                if is_last || saved.elapsed() >= SAVE_EVERY {
                    saved = Instant::now();
                    if let Err(problem) = engine.save() {
                        engine.counters.add(Counter::LoadErrors, 1);
                        log(Notice::NotSaved(problem));
                    }
                }
                if is_last {
                    return;
                }
                // A file that is still being written looks different at each check.
                let changed = engine.changed_files().filter(|_| reloads);
                if changed.is_some() && changed == last_seen {
                    let problems = engine.reload();
                    if problems.is_empty() {
                        log(Notice::Reloaded(engine.model_id().to_string()));
                    }
                    problems.into_iter().map(Notice::Kept).for_each(&log);
                }
                last_seen = changed;
            }
        };
        Ok(Self {
            stop: Some(stop),
            thread: Some(thread::Builder::new().name("leafscore".into()).spawn(keep)?),
        })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.stop = None;
        _ = self.thread.take().map(JoinHandle::join);
    }
}
