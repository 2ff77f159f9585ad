//! `leafscore collect`.

use crate::{
    output,
    source::{self, Source},
};
use anyhow::{Context, Result, anyhow, bail};
use leafscore_cases::collector::{Collector, Entry, Tally};
use leafscore_input::{Databases, Reading, Seen, Take};
use std::{
    path::PathBuf,
    process::ExitCode,
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, SyncSender, TryRecvError},
    },
    time::{Duration, Instant},
};

/// Entries between the thread that reads and the one that writes.
const QUEUE: usize = 4096;
/// After a signal, the time for what a pipe still holds.
const GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Options {
    /// The SQLite database, which is made if it is not there
    #[arg(long, short, value_name = "FILE")]
    database: PathBuf,

    /// The sensor's name, for records that carry none
    #[arg(long, value_name = "NAME")]
    sensor: Option<String>,

    /// Keep reading one log as it grows, through rotation
    #[arg(long, short)]
    follow: bool,

    /// Read nothing: judge all that the database holds again, as with another --model or list
    #[arg(long, conflicts_with_all = ["files", "follow", "sensor"])]
    rescore: bool,

    #[command(flatten)]
    source: Source,
}

#[derive(Debug, thiserror::Error)]
#[error("stopped before the end of the input; the same command completes it")]
struct Stopped;

pub fn run(options: Options) -> Result<ExitCode> {
    let (files, name) = (&options.source.files, options.database.display().to_string());
    if options.follow && (files.len() != 1 || files[0].is_dir()) {
        bail!("--follow takes one log file; several collectors may share a database");
    }
    if options.rescore && !options.database.exists() {
        bail!("{name}: there is no such database");
    }
    let has_an_end = !options.follow && files.iter().any(|path| path.is_file() || path.is_dir());
    let reading = source::reading(&options.source.engine)?;
    let collector = Collector::open(&options.database, reading.scorer.clone()).context(name.clone())?;
    if options.rescore {
        let certificates = collector.rescore().and_then(|()| collector.certificates()).context(name)?;
        output::message(&format!("rescored {certificates} certificates"));
        return Ok(ExitCode::SUCCESS);
    }

    let stop = source::stop_on_signal()?;
    // Reading may block for good, so it has a thread of its own, which a signal leaves behind.
    let (sender, entries) = mpsc::sync_channel(QUEUE);
    let reader = std::thread::spawn({
        let stop = stop.clone();
        move || read(&options, reading, &sender, &stop)
    });
    let Tally { new, known } = collector.keep(&entries, &stop).context(name)?;
    let outcome = match entries.try_recv() {
        Err(TryRecvError::Disconnected) => {
            reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }
        _ => Err(anyhow!(Stopped)),
    };
    if outcome.is_ok() || new + known > 0 {
        output::message(&format!(
            "{new} new records, {known} known; {} certificates in all",
            collector.certificates()?
        ));
    }
    outcome.or_else(
        |error| if error.is::<Stopped>() && !has_an_end { Ok(ExitCode::SUCCESS) } else { Err(error) },
    )
}

fn read(
    options: &Options,
    mut reading: Reading,
    sender: &SyncSender<Entry>,
    stop: &AtomicBool,
) -> Result<ExitCode> {
    (reading.reader.skip, reading.reader.databases) = (Some(options.database.clone()), Databases::Whole);
    let (sensor, mut stopped_at) = (options.sensor.as_deref(), None);
    let send = |entry| sender.send(entry).map_err(|_| anyhow!(Stopped));
    let take: &mut Take<'_> = &mut |scorer, seen| match seen {
        Seen::Record(record, judgement) => send(Entry::new(record, &judgement.verdict, sensor)),
        Seen::Database(database) => Entry::all_of(database, scorer, sensor, |entry| {
            if stop.load(Relaxed) { bail!(Stopped) } else { send(entry) }
        }),
        Seen::Idle if stop.load(Relaxed) && stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE => {
            bail!(Stopped)
        }
        _ => Ok(()),
    };
    match &options.source.files[..] {
        [log] if options.follow => reading.follow(log, take),
        files => reading.files(files, take, None),
    }
    .map(|()| source::status(&reading))
}
