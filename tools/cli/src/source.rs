//! The inputs of a command, and the terminal that hears how reading them goes.

use crate::{
    engine_options::{self, EngineOptions},
    output,
};
use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use leafscore_engine::Settings;
use leafscore_input::{Console, Reading, Seen};
use leafscore_lab::methods::Inventory;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::PathBuf,
    process::ExitCode,
    sync::{Arc, atomic::AtomicBool},
};

/// More than a sensor keeps, since months of logs may be read at once.
const CACHED_CERTIFICATES: usize = 131_072;
/// Only one thread reads at a time, and one judges, which keeps no more than this many busy.
const MOST_USEFUL_THREADS: usize = 4;
/// Less than this is over before a bar could be read.
const LONG_WORK: u64 = 64 * 1024 * 1024;

#[derive(clap::Args)]
pub struct Source {
    /// Certificates, Zeek or EVE logs, certificate CSV, captures or a collector's database; compressed
    /// or not, or folders of them. "-", or none, reads standard input
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub engine: EngineOptions,
}

pub fn for_logs(engine: &EngineOptions) -> Result<Settings> {
    engine.settings_over(Settings { cache_size: CACHED_CERTIFICATES, ..Settings::default() })
}

pub fn reading(engine: &EngineOptions) -> Result<Reading> {
    reading_with(for_logs(engine)?)
}

pub fn reading_with(settings: Settings) -> Result<Reading> {
    let engine = Arc::new(engine_options::start(settings)?);
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")?;
    let mut reading = Reading::new(engine, Arc::new(Terminal(ProgressBar::hidden().with_style(style))));
    reading.reader.threads =
        std::thread::available_parallelism().map_or(1, usize::from).min(MOST_USEFUL_THREADS);
    Ok(reading)
}

/// The distinct certificates in some inputs.
pub fn inventory(reading: &mut Reading, paths: &[PathBuf]) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    let take = &mut |scorer: &_, seen: Seen<'_>| {
        if let Seen::Record(record, judgement) = seen {
            inventory.add(scorer, record, &judgement.verdict);
        }
        Ok(())
    };
    reading.files(paths, take, None).map(|()| inventory)
}

pub fn status(reading: &Reading) -> ExitCode {
    if reading.account.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A flag that SIGINT and SIGTERM set. A second signal ends the command even while it is blocked.
pub fn stop_on_signal() -> io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}

struct Terminal(ProgressBar);

impl Console for Terminal {
    fn say(&self, message: &str) {
        self.0.suspend(|| output::message(message));
    }

    fn expect(&self, bytes: u64) {
        self.0.finish_and_clear();
        // Results on the same terminal would tear the bar, and show progress themselves.
        if bytes >= LONG_WORK && !io::stdout().is_terminal() {
            self.0.set_length(bytes);
            self.0.reset();
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    fn watch(&self, file: File) -> Box<dyn Read + Send> {
        Box::new(self.0.wrap_read(file))
    }
}
