//! `leafscore replay`.

use crate::{
    inputs::{self, Input, Inputs},
    output, session,
};
use anyhow::{Context, Result};
use leafscore_input::capture::{CaptureFile, Connection, Item, Tracker, decompress, pipeline::BATCH};
use std::{fs::File, path::PathBuf, process::ExitCode};

/// Capture bytes after which a batch is handed on, however few its connections.
const BATCH_BYTES: usize = 8 * 1024 * 1024;
/// A shorter read suggests a live pipe, whose records should not wait for a full batch.
const TRICKLE: usize = 16 * 1024;
/// Only one thread reads at a time, which keeps no more than this many busy.
const MOST_USEFUL_THREADS: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// pcap or pcapng files, plain or as gzip, zstd or xz, or folders of them. "-", or none, reads standard input
    files: Vec<PathBuf>,

    /// Worker threads. The output is the same for any number [default: one for each physical core, up to 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    threads: Option<u8>,

    /// A TLS key log (SSLKEYLOGFILE), to read the certificates of TLS 1.3 and QUIC
    #[arg(long, value_name = "FILE")]
    keylog: Vec<PathBuf>,

    #[command(flatten)]
    session: session::Options,
}

pub fn run(options: Options) -> Result<ExitCode> {
    // Two threads of one core would finish little sooner, at twice the cost.
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(num_cpus::get_physical());
    let threads = options.threads.map_or(cores.min(MOST_USEFUL_THREADS), usize::from);
    let mut session = session::Session::start(&options.session)?;
    let inputs = Inputs::find(&options.files)?;
    let mut tracker = Tracker::default();
    for path in &options.keylog {
        let name = || path.display().to_string();
        if tracker.add_secrets(File::open(path).with_context(name)?).with_context(name)? == 0 {
            output::message(&format!("{}: it has no TLS 1.3 handshake secret, so it opens nothing", name()));
        }
    }

    let mut captures = Captures { inputs, tracker, open: None, names: Vec::new() };
    session.run(threads, false, &mut |batch| captures.fill(batch))?;
    session.summarize(&captures.tracker);
    session.engine.save()?;
    let losses = Some(captures.tracker.tally()).filter(|tally| tally.has_losses()).map(ToString::to_string);
    session.write_report(captures.names, captures.inputs.problems.into_iter().chain(losses).collect())?;
    Ok(if captures.inputs.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Captures {
    inputs: Inputs,
    tracker: Tracker,
    open: Option<(PathBuf, CaptureFile<Input>)>,
    /// What was read, for the report.
    names: Vec<String>,
}

impl Captures {
    /// Returns whether more will follow.
    fn fill(&mut self, batch: &mut Vec<Connection>) -> bool {
        let (mut bytes, mut has_more) = (0, true);
        while has_more
            && self.tracker.finished().len() < BATCH
            && (bytes < BATCH_BYTES || self.tracker.finished().is_empty())
        {
            match self.read_some() {
                Some(1..TRICKLE) => bytes = BATCH_BYTES,
                Some(count) => bytes += count,
                None => {
                    self.tracker.finish_all();
                    has_more = false;
                }
            }
        }
        let finished = self.tracker.finished();
        batch.extend(finished.drain(..finished.len().min(2 * BATCH)));
        has_more || !finished.is_empty()
    }

    /// The number of bytes read, or `None` after the last input.
    fn read_some(&mut self) -> Option<usize> {
        let Some((path, file)) = &mut self.open else {
            let (path, input) = self.inputs.open_next()?;
            self.tracker.start_file();
            self.open = decompress(input)
                .map_err(anyhow::Error::from)
                .and_then(|input| Ok(CaptureFile::open(input)?))
                .map_err(|error| self.inputs.fail(&path, error))
                .ok()
                .map(|file| (path, file));
            return Some(0);
        };
        let outcome = file.read_some(|item| match item {
            Item::Packet(packet) => self.tracker.add(&packet),
            Item::Secrets(key_log) => {
                if let Err(error) = self.tracker.add_secrets(key_log) {
                    output::message(&format!("{}: its embedded secrets: {error}", path.display()));
                }
            }
        });
        if let Ok(count @ 1..) = outcome {
            return Some(count);
        }
        let (path, _) = self.open.take()?;
        self.names.push(inputs::name(&path).to_string());
        if let Err(error) = outcome {
            self.inputs.fail(&path, error);
        }
        Some(0)
    }
}
