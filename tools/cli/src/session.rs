//! What `replay` and `live` share: connections in, records and a summary out.

use crate::{
    engine_options::{self, EngineOptions},
    output::{self, Format, Judged, printer::Printer, report},
};
use anyhow::{Context, Result};
use leafscore_cases::report::Traffic;
use leafscore_core::{Hidden, Observation, Verdict};
use leafscore_engine::{Counter, Engine};
use leafscore_input::capture::{Connection, SECOND, Tracker, pipeline};
use leafscore_input::{Record, Scorer};
use std::{io, sync::Arc};

#[derive(clap::Args)]
#[group(id = "session")]
pub struct Options {
    /// How to print the records [default: a table on a terminal, else eve]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    /// Print only the connections with at least this score
    #[arg(long, value_name = "SCORE", value_parser = clap::value_parser!(u8).range(..=100))]
    min_score: Option<u8>,

    /// With --min-score, also print the connections that an allow-list covers
    #[arg(long)]
    allowed: bool,

    /// Leave out the closing summary
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    report: report::Options,

    #[command(flatten)]
    engine: EngineOptions,
}

pub struct Session<'a> {
    pub engine: Arc<Engine>,
    options: &'a Options,
    page: Option<(Traffic, Scorer)>,
}

impl Options {
    fn shows(&self, verdict: &Verdict) -> bool {
        self.min_score.is_none()
            || verdict.score >= self.min_score && (self.allowed || verdict.allowed.is_none())
    }
}

impl<'a> Session<'a> {
    pub fn start(options: &'a Options) -> Result<Self> {
        let engine = Arc::new(engine_options::start(options.engine.settings()?)?);
        // Freeing its cache, entry by entry, would only delay the exit.
        std::mem::forget(engine.clone());
        let page = options.report.is_wanted().then(|| (Traffic::default(), Scorer::new(engine.clone())));
        Ok(Self { engine, options, page })
    }

    pub fn run(&mut self, threads: usize, is_live: bool, read: &mut pipeline::Source<'_>) -> Result<()> {
        let Self { engine, options, page } = self;
        let mut printer = Some(Printer::new(Format::or_default(options.format)));
        let assess = |connection: &Connection| engine.assess(&observe(connection));
        let written = pipeline::run(threads, is_live, read, assess, |result| {
            let outcome = match result {
                None => printer.as_mut().map_or(Ok(()), Printer::flush),
                Some((connection, assessment)) => {
                    let leaf_sha1 = assessment.entry.as_ref().map(|entry| entry.leaf.sha1);
                    let verdict = &engine.conclude(assessment, &observe(&connection)).verdict;
                    if let Some((traffic, scorer)) = page {
                        traffic.add(scorer, &Record::of_connection(&connection), verdict);
                    }
                    let Connection { time, client, server, ref handshake, .. } = connection;
                    let judged = Judged { time, client: Some(client), server, handshake, leaf_sha1, verdict };
                    let printer = printer.as_mut().filter(|_| options.shows(verdict));
                    printer.map_or(Ok(()), |printer| printer.print(&judged))
                }
            };
            // The report is still wanted when the reader of the pipe has seen enough.
            if page.is_some()
                && outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
            {
                printer = None;
                return Ok(());
            }
            outcome
        });
        written.context("cannot write the results")
    }

    /// Writes the report, if one is wanted, given what was read and what could not be.
    pub fn write_report(self, inputs: Vec<String>, problems: Vec<String>) -> Result<()> {
        let Some((mut traffic, _)) = self.page else { return Ok(()) };
        traffic.cover(inputs, problems);
        self.options.report.write(|| traffic.page())
    }

    pub fn summarize(&self, tracker: &Tracker) {
        let count = |counter| self.engine.counters.get(counter);
        let is_empty = count(Counter::Connections) == 0;
        // No records from packets that could not be read must not pass for a clean capture.
        if self.options.quiet && !(is_empty && tracker.tally().has_losses()) {
            return;
        }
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
        if is_empty {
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
