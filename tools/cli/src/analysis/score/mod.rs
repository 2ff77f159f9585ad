//! `leafscore score`.

mod print;

use super::{Reading, Source};
use crate::output::{report, rows};
use anyhow::Result;
use leafscore_analyst::report::Traffic;
use print::Printer;
use std::{io, process::ExitCode};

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
    let (mut printer, mut traffic, mut is_closed) =
        (Printer::new(options.rows.format())?, Traffic::default(), false);
    // After `| head` has seen enough, the page is still owed.
    let mut print =
        |write: &dyn Fn(&mut Printer) -> io::Result<()>| match (!is_closed).then(|| write(&mut printer)) {
            Some(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe && options.report.is_wanted() => {
                is_closed = true;
                Ok(())
            }
            written => written.unwrap_or(Ok(())),
        };
    let read = reading.files(&options.source.files, &mut |scorer, path, record| {
        let Some(record) = record else { return Ok(print(&Printer::flush)?) };
        let verdict = scorer.score(&record);
        if options.report.is_wanted() {
            traffic.add(scorer, &record, &verdict);
        }
        let is_left_out = verdict.allowed.is_some() && options.min_score.is_some() && !options.allowed;
        if verdict.score >= options.min_score && !is_left_out {
            print(&|printer| printer.print(path, &record, &verdict))?;
        }
        Ok(())
    });
    print(&Printer::flush)?;
    read?;
    // With nothing read, a good page is not replaced by an empty one.
    if reading.records > 0 || reading.failures == 0 {
        traffic.cover(reading.inputs.clone(), reading.problems.clone());
        options.report.write(|| traffic.page())?;
    }
    Ok(reading.status())
}
