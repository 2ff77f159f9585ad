//! `leafscore collect`.

use crate::analysis::{Reading, Source, Take};
use crate::output;
use anyhow::{Context, Result, bail};
use leafscore_analyst::collector::Database;
use leafscore_records::{Record, follow::Followed};
use std::{path::PathBuf, process::ExitCode};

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

    /// Read nothing: judge the database's certificates again, as with another --model
    #[arg(long, conflicts_with_all = ["files", "follow", "sensor"])]
    rescore: bool,

    #[command(flatten)]
    source: Source,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let (files, name) = (&options.source.files, || options.database.display().to_string());
    if options.follow && (files.len() != 1 || files[0].is_dir()) {
        bail!("--follow takes one log file; several collectors may share a database");
    }
    if options.rescore && !options.database.exists() {
        bail!("{}: there is no such database", name());
    }
    let mut reading = Reading::new(&options.source.engine)?;
    let mut database = Database::open(&options.database).with_context(name)?;
    if options.rescore {
        output::message(&format!(
            "rescored {} certificates",
            database.rescore(&mut reading.scorer).with_context(name)?
        ));
        return Ok(ExitCode::SUCCESS);
    }
    let (mut new, mut known) = (0u64, 0u64);
    let take: &mut Take<'_> = &mut |scorer, path, record| {
        match record {
            Some(record) => {
                let sensor = record.sensor.clone().or(options.sensor.as_deref().map(Into::into));
                let is_new = database.add(scorer, &Record { sensor, ..record }).with_context(name)?;
                *(if is_new { &mut new } else { &mut known }) += 1;
            }
            None if options.follow || !path.is_file() => database.commit().with_context(name)?,
            None => {}
        }
        Ok(())
    };
    if options.follow {
        let mut taken = Ok(());
        let read = reading.stream(&files[0], &mut Followed::new(files[0].clone()), take, &mut taken);
        _ = read.with_context(|| files[0].display().to_string())?;
        taken?;
    } else {
        reading.files(files, take)?;
    }
    database.commit().with_context(name)?;
    output::message(&format!(
        "{new} new records, {known} known; {} certificates in all",
        database.certificates()?
    ));
    Ok(reading.status())
}
