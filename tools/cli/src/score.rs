//! `leafscore score`, and what `replay` and `live` share with it: a record for each verdict.

use crate::{
    gathered::Gathered,
    output::{cells::Layout, printer::Printer, report, rows},
    source::{self, Source},
};
use anyhow::Result;
use leafscore_core::Verdict;
use leafscore_engine::Settings;
use leafscore_input::{Event, Print, Reading, Record, Take};
use std::{io, process::ExitCode};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    records: Records,

    #[command(flatten)]
    source: Source,
}

#[derive(clap::Args)]
pub struct Records {
    #[command(flatten)]
    rows: rows::Options,

    /// Print only the records with at least this score
    #[arg(long, value_name = "SCORE", value_parser = clap::value_parser!(u8).range(..=100))]
    min_score: Option<u8>,

    /// With --min-score, also print the records that the allow-list covers
    #[arg(long)]
    allowed: bool,

    #[command(flatten)]
    report: report::Options,
}

pub fn run(Options { records, source }: Options) -> Result<ExitCode> {
    let reading = &mut records.reading(source::for_logs(&source.engine)?)?;
    records.print(Layout::Files, reading, |reading, take, print| reading.files(&source.files, take, print))
}

impl Records {
    /// A report ranks the servers, for which it needs the history of them all.
    pub fn reading(&self, settings: Settings) -> Result<Reading> {
        source::reading_with(Settings { keeps_every_server: self.report.is_wanted(), ..settings })
    }

    /// Prints what `read` reads, and then writes the report.
    pub fn print(
        &self,
        layout: Layout,
        reading: &mut Reading,
        read: impl FnOnce(&mut Reading, &mut Take<'_>, Option<&Print<'_>>) -> Result<()>,
    ) -> Result<ExitCode> {
        // Freeing its cache, entry by entry, would only delay the exit.
        std::mem::forget(reading.scorer.engine().clone());
        let printer = Printer::new(self.rows.format(), layout)?;
        let mut gathered = self.report.is_wanted().then(|| Gathered::new(reading, true, true));
        // After `| head` has seen enough, the page is still owed.
        let unless_harmless = |error: io::Error| match error.kind() {
            io::ErrorKind::BrokenPipe if self.report.is_wanted() => Ok(()),
            _ => Err(error),
        };
        let print: &Print<'_> = &|events, turn| {
            let records = events.iter().filter_map(|event| match event {
                Event::Record(record @ Record { verdict: Some(verdict), .. }) => Some((record, &**verdict)),
                _ => None,
            });
            let text = printer.render(records.filter(|(_, verdict)| self.shows(verdict)), |_| {})?;
            turn.wait();
            printer.write(&text, matches!(events, [.., Event::Idle])).or_else(unless_harmless)
        };
        let take: &mut Take<'_> =
            &mut |scorer, seen| gathered.as_mut().map_or(Ok(()), |all| all.take(scorer, seen));
        read(reading, take, Some(print))?;
        printer.write(&[], true).or_else(unless_harmless)?;
        if let Some((case, inventory)) = gathered.map(|gathered| gathered.finish(reading)) {
            self.report.write_traffic(&case, &inventory, &reading.account)?;
        }
        Ok(source::status(reading))
    }

    fn shows(&self, verdict: &Verdict) -> bool {
        self.min_score.is_none()
            || verdict.score >= self.min_score && (self.allowed || verdict.allowed.is_none())
    }
}
