//! `leafscore replay`.

use crate::{
    engine_options::EngineOptions,
    output::{self, cells::Layout},
    score::Records,
};
use anyhow::Result;
use itertools::Itertools;
use leafscore_core::{Hidden, Level};
use leafscore_engine::Counter;
use leafscore_input::Reading;
use std::{path::PathBuf, process::ExitCode};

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
    packets: Packets,
}

/// What `live` takes too.
#[derive(clap::Args)]
pub struct Packets {
    #[command(flatten)]
    pub records: Records,

    /// Leave out the closing summary
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    pub engine: EngineOptions,
}

pub fn run(Options { files, threads, keylog, packets }: Options) -> Result<ExitCode> {
    let mut reading = packets.records.reading(packets.engine.settings()?)?;
    // Two threads of one core would finish little sooner, at twice the cost.
    let cores = || reading.reader.threads.min(num_cpus::get_physical());
    reading.reader.threads = threads.map_or_else(cores, usize::from);
    reading.reader.takes_only_captures = true;
    keylog.iter().try_for_each(|path| reading.add_key_log(path))?;
    packets.records.print(Layout::Packets, &mut reading, |reading, take, print| {
        reading.files(&files, take, print)?;
        packets.summarize(reading);
        let losses =
            Some(&reading.tracker().tally).filter(|tally| tally.has_losses()).map(ToString::to_string);
        reading.account.problems.extend(losses);
        Ok(reading.scorer.engine().save()?)
    })
}

impl Packets {
    pub fn summarize(&self, reading: &mut Reading) {
        let (engine, tracker) = (reading.scorer.engine().clone(), reading.tracker());
        let count = |counter| engine.counters.get(counter);
        let is_empty = count(Counter::Connections) == 0;
        // No records from packets that could not be read must not pass for a clean capture.
        if self.quiet && !(is_empty && tracker.tally.has_losses()) {
            return;
        }
        let list = |parts: &mut dyn Iterator<Item = (u64, &str)>| {
            parts.filter(|part| part.0 > 0).map(|(number, what)| format!("{number} {what}")).join(", ")
        };
        let levels = [Counter::Malicious, Counter::Suspicious, Counter::Benign, Counter::Unscored].map(count);
        let levels = levels
            .iter()
            .zip(Level::CODES.iter().rev())
            .map(|(count, level)| format!("{count} {level}"))
            .join(", ");
        let found =
            if is_empty { "no packet held a TLS, DTLS or QUIC hello that could be read" } else { &levels };
        let mut summary = format!("{} connections: {found}", count(Counter::Connections));
        let hidden = list(&mut Hidden::ALL.iter().map(|&why| (count(why.into()), why.code())));
        let others = [
            (count(Counter::Remembered), "remembered"),
            (count(Counter::Allowed), "allowed"),
            (count(Counter::LimitsHit) + tracker.limits_hit(), "limits hit"),
        ];
        for (label, part) in [("; hidden: ", hidden), ("; ", list(&mut others.into_iter()))] {
            summary.extend([label, &part].into_iter().filter(|_| !part.is_empty()));
        }
        output::message(&tracker.tally.to_string());
        output::message(&summary);
    }
}
