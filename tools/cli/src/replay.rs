//! `leafscore replay`.

use crate::{inputs::Inputs, output, session};
use anyhow::{Context, Result};
use leafscore_capture::{Item, Tracker, pipeline::BATCH, read_capture};
use std::{fs::File, io::BufReader, ops::ControlFlow, path::PathBuf, process::ExitCode};

/// One thread reads, and keeps no more workers than this busy.
const MOST_USEFUL_THREADS: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// pcap or pcapng files, gzipped or not, or folders of them. "-", or none, reads standard input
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
    let session = session::Session::start(&options.session)?;
    let mut inputs = Inputs::find(&options.files)?;
    let mut tracker = Tracker::default();
    for path in &options.keylog {
        let name = || path.display().to_string();
        if tracker.add_secrets(BufReader::new(File::open(path).with_context(name)?)).with_context(name)? == 0
        {
            output::message(&format!("{}: it has no TLS 1.3 handshake secret, so it opens nothing", name()));
        }
    }

    session.run(threads, false, |submit| {
        inputs.each(|path, file| {
            tracker.start_file();
            let mut flow = ControlFlow::Continue(());
            let outcome = read_capture(file, |item| {
                match item {
                    Item::Packet(packet) => tracker.add(&packet),
                    Item::Secrets(key_log) => {
                        if let Err(error) = tracker.add_secrets(key_log) {
                            output::message(&format!("{}: its embedded secrets: {error}", path.display()));
                        }
                    }
                }
                if tracker.finished().len() >= BATCH {
                    flow = submit(tracker.finished());
                }
                flow
            });
            outcome.map(|()| flow)
        });
        tracker.finish_all();
        _ = submit(tracker.finished());
    })?;
    session.summarize(tracker.limits_hit());
    session.engine.save()?;
    Ok(if inputs.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
