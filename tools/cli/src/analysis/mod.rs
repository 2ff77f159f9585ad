//! The analyst's commands, and the reading that they share.

pub mod adapt;
pub mod cases;
pub mod score;

use crate::{
    engine_options::{self, EngineOptions},
    inputs::Inputs,
    output,
};
use anyhow::Result;
use leafscore_analyst::{Inventory, collector::Database};
use leafscore_records::{Event, Record, Scorer, Visit, follow::Followed};
use std::{
    io::Read,
    ops::ControlFlow,
    path::{Path, PathBuf},
    process::ExitCode,
};

#[derive(clap::Args)]
pub struct Source {
    /// Certificates, Zeek or EVE logs, certificate CSV, captures or a collector's database; gzipped
    /// or not, or folders of them. "-", or none, reads standard input
    files: Vec<PathBuf>,

    #[command(flatten)]
    engine: EngineOptions,
}

/// Takes each record, and `None` whenever the input may pause.
type Take<'t> = dyn FnMut(&mut Scorer, &Path, Option<Record<'_>>) -> Result<()> + Send + 't;
/// Reads the collector's database at a path.
type ReadDatabase = dyn Fn(&Path, &mut Visit<'_>) -> Result<ControlFlow<()>>;

/// Reads inputs. What cannot be read is reported and counted, and the rest is still read.
struct Reading {
    scorer: Scorer,
    database: Box<ReadDatabase>,
    /// The names of the inputs that were opened.
    inputs: Vec<String>,
    /// What could not be read or was passed over, as it was said on standard error.
    problems: Vec<String>,
    records: u64,
    failures: usize,
}

impl Reading {
    fn new(engine: &EngineOptions) -> Result<Self> {
        Ok(Self {
            scorer: Scorer::new(engine_options::start(engine.settings()?)?.into()),
            database: Box::new(|path, visit| Database::open_existing(path)?.read(visit)),
            inputs: Vec::new(),
            problems: Vec::new(),
            records: 0,
            failures: 0,
        })
    }

    fn files(&mut self, paths: &[PathBuf], take: &mut Take<'_>) -> Result<()> {
        let mut inputs = Inputs::find(paths)?;
        inputs.put_first_in_each_folder("x509");
        let (mut taken, records_before) = (Ok(()), self.records);
        while taken.is_ok()
            && let Some((path, mut file)) = inputs.open_next()
        {
            if let Err(error) = self.stream(&path, &mut file, take, &mut taken) {
                inputs.fail(&path, error);
            }
        }
        self.failures += inputs.failures;
        self.problems.append(&mut inputs.problems);
        anyhow::ensure!(
            self.records > records_before || self.failures > 0 || taken.is_err(),
            "the input holds no certificate and no TLS connection"
        );
        taken
    }

    /// Reads one log for good, as it grows and through its rotation.
    #[allow(dead_code)]
    fn follow(&mut self, path: &Path, take: &mut Take<'_>) -> Result<()> {
        let mut taken = Ok(());
        let read = self.stream(path, &mut Followed::new(path.into()), take, &mut taken);
        _ = anyhow::Context::with_context(read, || path.display().to_string())?;
        taken
    }

    /// An error of `take` ends all reading, and is left in `taken`.
    fn stream(
        &mut self,
        path: &Path,
        input: &mut (dyn Read + Send),
        take: &mut Take<'_>,
        taken: &mut Result<()>,
    ) -> Result<ControlFlow<()>> {
        self.inputs.push(path.display().to_string());
        leafscore_records::read(input, &|visit| (self.database)(path, visit), &mut |event| {
            *taken = match event {
                Event::Idle => take(&mut self.scorer, path, None),
                Event::Record(mut record) => {
                    self.records += 1;
                    self.scorer.join(&mut record);
                    take(&mut self.scorer, path, Some(record))
                }
                Event::BadLine(line, problem) => {
                    self.failures += 1;
                    output::message(&format!("{}:{line}: {problem}", path.display()));
                    Ok(())
                }
            };
            if taken.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    }

    fn inventory(&mut self, paths: &[PathBuf]) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        self.files(paths, &mut |scorer, _, record| {
            if let Some(record) = record {
                let verdict = scorer.score(&record);
                inventory.add(scorer, &record, &verdict);
            }
            Ok(())
        })?;
        Ok(inventory)
    }

    fn status(&self) -> ExitCode {
        if self.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

impl Source {
    fn inventory(&self) -> Result<(Reading, Inventory)> {
        let mut reading = Reading::new(&self.engine)?;
        reading.inventory(&self.files).map(|inventory| (reading, inventory))
    }
}
