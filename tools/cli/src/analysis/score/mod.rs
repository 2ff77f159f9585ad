//! `leafscore score`.

mod print;

use super::{Reading, Source, reading::Take};
use crate::output::{report, rows};
use anyhow::Result;
use leafscore_cases::report::Traffic;
use print::Printer;
use std::{io, ops::ControlFlow, process::ExitCode};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    rows: rows::Options,

    /// Print only the records with at least this score
    #[arg(long, value_name = "SCORE", value_parser = clap::value_parser!(u8).range(..=100))]
    min_score: Option<u8>,

    /// With --min-score, also print the records that the allow-list matches
    #[arg(long)]
    allowed: bool,

    #[command(flatten)]
    report: report::Options,

    #[command(flatten)]
    source: Source,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let mut reading = Reading::new(&options.source.engine)?;
    let (printer, mut traffic) = (Printer::new(options.rows.format())?, Traffic::default());
    // After `| head` has seen enough, the page is still owed.
    let is_harmless = |error| error == io::ErrorKind::BrokenPipe && options.report.is_wanted();
    let judge: &mut Take<'_> = &mut |scorer, _, record| {
        let Some(record) = record else { return Ok(()) };
        let verdict = scorer.score(record);
        if options.report.is_wanted() {
            traffic.add(scorer, record, &verdict);
        }
        let is_left_out = verdict.allowed.is_some() && options.min_score.is_some() && !options.allowed;
        record.verdict = (verdict.score >= options.min_score && !is_left_out).then(|| verdict.into());
        Ok(())
    };
    let read = reading.files_then(&options.source.files, judge, &|path, events, wait| match printer
        .print(path, events, wait)
    {
        Err(error) if !is_harmless(error) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    printer.finish().or_else(|error| if is_harmless(error.kind()) { Ok(()) } else { Err(error) })?;
    read?;
    // With nothing read, a good page is not replaced by an empty one.
    if reading.records > 0 || reading.failures == 0 {
        traffic.cover(reading.inputs.clone(), reading.problems.clone());
        options.report.write(|| traffic.page())?;
    }
    Ok(reading.status())
}
