//! `leafscore collect`.

use crate::analysis::{Reading, Source, Take};
use crate::output;
use anyhow::{Context, Result, anyhow, bail};
use leafscore_cases::collector::{Collector, Database, Entry, Tally};
use leafscore_input::{Evidence, Record, Scorer};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::{
    ops::ControlFlow,
    path::PathBuf,
    process::ExitCode,
    sync::{
        Arc,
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

#[derive(Debug)]
struct Stopped;

impl std::fmt::Display for Stopped {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("stopped before the end of the input; the same command completes it")
    }
}

pub fn run(options: Options) -> Result<ExitCode> {
    let (files, name) = (&options.source.files, options.database.display().to_string());
    if options.follow && (files.len() != 1 || files[0].is_dir()) {
        bail!("--follow takes one log file; several collectors may share a database");
    }
    if options.rescore && !options.database.exists() {
        bail!("{name}: there is no such database");
    }
    let has_an_end = !options.follow && files.iter().any(|path| path.is_file() || path.is_dir());
    let scorer = Reading::new(&options.source.engine)?.scorer;
    let mut collector = Collector::open(&options.database, scorer).context(name.clone())?;
    if options.rescore {
        let certificates = collector.rescore().and_then(|()| collector.certificates()).context(name)?;
        output::message(&format!("rescored {certificates} certificates"));
        return Ok(ExitCode::SUCCESS);
    }

    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal ends it even while it waits for the lock.
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    // Reading may block for good, so it has a thread of its own, which a signal leaves behind.
    let (sender, entries) = mpsc::sync_channel(QUEUE);
    let reader = std::thread::spawn({
        let stop = stop.clone();
        move || read(&options, sender, stop)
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

fn read(options: &Options, sender: SyncSender<Entry>, stop: Arc<AtomicBool>) -> Result<ExitCode> {
    let mut reading = Reading::new(&options.source.engine)?;
    reading.skip = Some(options.database.clone());
    reading.database = Box::new({
        let (engine, sensor, sender, stop) =
            (reading.scorer.engine().clone(), options.sensor.clone(), sender.clone(), stop.clone());
        move |path, _| {
            let send = |entry| match stop.load(Relaxed) || sender.send(entry).is_err() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            let flow = Database::open_existing(path)?.entries(
                &mut Scorer::new(engine.clone()),
                sensor.as_deref(),
                send,
            )?;
            if flow.is_break() { Err(anyhow!(Stopped)) } else { Ok(flow) }
        }
    });
    let mut stopped_at = None;
    let take: &mut Take<'_> = &mut |scorer, _, record| match record {
        Some(record) => {
            let verdict = scorer.score(record);
            let sensor = record.sensor.clone().or(options.sensor.as_deref().map(Into::into));
            // Nothing looks at it again, and its chain is not worth copying.
            let record = std::mem::replace(record, Record::new(0, Evidence::Elsewhere));
            sender.send(Entry::new(Record { sensor, ..record }, verdict)).map_err(|_| anyhow!(Stopped))
        }
        None if stop.load(Relaxed) && stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE => {
            Err(anyhow!(Stopped))
        }
        None => Ok(()),
    };
    match &options.source.files[..] {
        [log] if options.follow => reading.follow(log, take),
        files => reading.files(files, take),
    }
    .map(|()| reading.status())
}
