//! `leafscore score`.

use super::{Reading, Source};
use crate::output::{
    self, eve, report,
    rows::{self, Column, Format, Rows},
    table,
};
use anyhow::Result;
use leafscore_analyst::report::Traffic;
use leafscore_core::Verdict;
use leafscore_records::{Evidence, Record};
use serde_json::json;
use std::{io::Write, path::Path, process::ExitCode};

const COLUMNS: &[Column] = &[
    ("file", 0),
    ("line", 0),
    ("time", 0),
    ("client", 0),
    ("score", 5),
    ("verdict", 10),
    ("server", 21),
    ("sni", 0),
    ("subject", 48),
    ("issuer", 0),
    ("certificate", 0),
    ("count", 0),
    ("basis", 0),
    ("why", 1),
];

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    rows: rows::Options,

    /// Print only the records with at least this score
    #[arg(long, value_name = "SCORE", value_parser = clap::value_parser!(u8).range(..=100))]
    min_score: Option<u8>,

    #[command(flatten)]
    report: report::Options,

    #[command(flatten)]
    source: Source,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let mut reading = Reading::new(&options.source.engine)?;
    let mut rows = Rows::start(&options.rows, COLUMNS)?;
    let (mut traffic, mut line, mut unjoined) = (Traffic::default(), Vec::new(), 0u64);
    reading.files(&options.source.files, &mut |scorer, path, record| {
        let Some(record) = record else { return Ok(rows.out.flush()?) };
        let verdict = scorer.score(&record);
        unjoined += u64::from(matches!(record.evidence, Evidence::Elsewhere));
        if options.report.is_wanted() {
            traffic.add(scorer, &record, &verdict);
        }
        if verdict.score < options.min_score {
            return Ok(());
        }
        if rows.format != Format::Eve {
            return Ok(write_row(&mut rows, path, &record, &verdict)?);
        }
        line.clear();
        eve::record(&mut line, path, &record, &verdict)?;
        Ok(rows.out.write_all(&line)?)
    })?;
    rows.out.flush()?;
    if unjoined > 0 {
        output::message(&format!(
            "{unjoined} rows of ssl.log are unscored: their certificates are in no x509.log that was given"
        ));
    }
    options.report.write(|| traffic.page())?;
    Ok(reading.status())
}

fn write_row(rows: &mut Rows, path: &Path, record: &Record<'_>, verdict: &Verdict) -> std::io::Result<()> {
    let [subject, issuer] = leafscore_analyst::names(record).unwrap_or_default();
    let time = record.time.and_then(|time| jiff::Timestamp::from_microsecond(time).ok());
    rows.write(&[
        json!(path.to_string_lossy()),
        json!(Some(record.line).filter(|&line| line > 0)),
        json!(time.map(|time| time.to_string())),
        json!(record.client),
        json!(verdict.score),
        json!(verdict.level().code()),
        json!(record.server),
        json!(record.sni),
        json!(subject),
        json!(issuer),
        json!(record.certificate_id()),
        json!(record.count),
        json!(verdict.basis.map(|basis| basis.code())),
        json!(table::why(verdict)),
    ])
}
