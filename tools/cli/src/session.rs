//! What `replay` and `live` share: connections in, records and a summary out.

use crate::{
    engine_options::{self, EngineOptions},
    output::{self, Format, eve, report, table},
};
use anyhow::{Context, Result};
use leafscore_analyst::report::Traffic;
use leafscore_capture::{Connection, SECOND, Tracker, pipeline};
use leafscore_core::{Hidden, Observation};
use leafscore_engine::{Counter, Engine};
use leafscore_records::{Record, Scorer};
use std::{
    io::{self, Write},
    sync::Arc,
};

const OUTPUT_BUFFER: usize = 256 * 1024;

#[derive(clap::Args)]
#[group(id = "session")]
pub struct Options {
    /// How to print the records [default: a table on a terminal, else eve]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    /// Print only the connections with at least this score
    #[arg(long, value_name = "SCORE", value_parser = clap::value_parser!(u8).range(..=100))]
    min_score: Option<u8>,

    /// Leave out the closing summary
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    report: report::Options,

    #[command(flatten)]
    engine: EngineOptions,
}

pub struct Session {
    pub engine: Arc<Engine>,
    format: Format,
    min_score: Option<u8>,
    quiet: bool,
    report: report::Options,
}

impl Session {
    pub fn start(options: &Options) -> Result<Self> {
        let format = Format::or_default(options.format);
        let mut settings = options.engine.settings()?;
        settings.describe = Some(if format == Format::Eve { eve::describe } else { table::describe });
        let engine = Arc::new(engine_options::start(settings)?);
        Ok(Self {
            engine,
            format,
            min_score: options.min_score,
            quiet: options.quiet,
            report: options.report.clone(),
        })
    }

    pub fn run(&self, threads: usize, is_live: bool, read: &mut pipeline::Source<'_>) -> Result<()> {
        let worker = || {
            let mut formatter = eve::Formatter::default();
            move |connection: Connection| {
                let assessment = self.engine.assess(&observe(&connection));
                let line = (self.format == Format::Eve)
                    .then(|| formatter.start(&connection, assessment.entry.as_deref()));
                (connection, assessment, line.unwrap_or_default())
            }
        };
        let mut pending = Vec::with_capacity(OUTPUT_BUFFER);
        let mut has_header = self.format != Format::Table;
        let flush = |pending: &mut Vec<u8>| io::stdout().write_all(pending).map(|()| pending.clear());
        let mut page =
            self.report.is_wanted().then(|| (Traffic::default(), Scorer::new(self.engine.clone())));
        let written = pipeline::run(threads, is_live, read, worker, |result| {
            let Some((connection, assessment, line)) = result else { return flush(&mut pending) };
            let entry = assessment.entry.clone().filter(|_| self.format == Format::Table);
            let verdict = self.engine.conclude(assessment, &observe(&connection)).verdict;
            if let Some((traffic, scorer)) = &mut page {
                traffic.add(scorer, &Record::of_connection(&connection), &verdict);
            }
            if verdict.score < self.min_score {
                return Ok(());
            }
            if !std::mem::replace(&mut has_header, true) {
                table::header(&mut pending)?;
            }
            match self.format {
                Format::Eve => eve::finish(&mut pending, &line, &verdict)?,
                Format::Table => table::row(&mut pending, &connection, entry.as_deref(), &verdict)?,
            }
            if pending.len() >= OUTPUT_BUFFER { flush(&mut pending) } else { Ok(()) }
        });
        written.context("cannot write the results")?;
        page.map_or(Ok(()), |(traffic, _)| self.report.write(|| traffic.page()))
    }

    pub fn summarize(&self, tracker: &Tracker) {
        if self.quiet {
            return;
        }
        let count = |counter| self.engine.counters.get(counter);
        let list = |parts: &mut dyn Iterator<Item = (u64, &str)>| {
            parts
                .filter(|part| part.0 > 0)
                .map(|(number, what)| format!("{number} {what}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut summary = format!(
            "{} connections: {} malicious, {} suspicious, {} benign, {} unscored",
            count(Counter::Connections),
            count(Counter::Malicious),
            count(Counter::Suspicious),
            count(Counter::Benign),
            count(Counter::Unscored),
        );
        if count(Counter::Connections) == 0 {
            summary = "0 connections: no packet held a TLS, DTLS or QUIC hello that could be read".into();
        }
        let hidden = list(&mut Hidden::ALL.iter().map(|&why| (count(why.into()), why.code())));
        let others = [
            (count(Counter::Remembered), "remembered"),
            (count(Counter::Allowed), "allowed"),
            (count(Counter::LimitsHit) + tracker.limits_hit(), "limits hit"),
        ];
        for (label, part) in [("; hidden: ", hidden), ("; ", list(&mut others.into_iter()))] {
            summary.extend([label, &part].into_iter().filter(|_| !part.is_empty()));
        }
        output::message(&tracker.tally().to_string());
        output::message(&summary);
    }
}

fn observe(connection: &Connection) -> Observation<'_> {
    Observation {
        time: Some(connection.time / SECOND),
        client: Some(connection.client.ip()),
        server: Some(connection.server),
        ..Observation::of(&connection.handshake)
    }
}
