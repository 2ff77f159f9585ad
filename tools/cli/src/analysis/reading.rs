//! Inputs to records, with an account of what could not be read.

use crate::{
    engine_options::{self, EngineOptions},
    inputs::{self, Inputs},
    output,
};
use anyhow::{Context, Result};
use leafscore_cases::{Inventory, collector::Database};
use leafscore_input::{
    Afterwards, Event, Evidence, Other, Problem, ReadError, Reader, Record, Scorer, Visit, VisitAll,
    follow::Followed,
};
use std::{
    collections::BTreeMap,
    io::Read,
    ops::ControlFlow,
    path::{Path, PathBuf},
    process::ExitCode,
};

/// A file of garbage is reported by its first lines only.
const BAD_LINES_SHOWN: u64 = 20;
const PROBLEMS_KEPT: usize = 1000;
/// More than a sensor keeps, since months of logs may be read at once.
const CACHED_CERTIFICATES: usize = 131_072;

/// Takes each record in order, and `None` whenever the input may pause.
pub type Take<'t> = dyn FnMut(&mut Scorer, &Path, Option<&mut Record<'_>>) -> Result<()> + Send + 't;
/// Reads the collector's database at a path.
type ReadDatabase = dyn Fn(&Path, &mut Visit<'_>) -> Result<ControlFlow<()>>;

/// Reads inputs. What cannot be read is reported and counted, and the rest is still read.
pub struct Reading {
    pub scorer: Scorer,
    pub database: Box<ReadDatabase>,
    /// A file that the command writes, and so must not read.
    pub skip: Option<PathBuf>,
    /// The names of the inputs that were opened.
    pub inputs: Vec<String>,
    /// What could not be read or was passed over, as it was said on standard error.
    pub problems: Vec<String>,
    pub records: u64,
    pub failures: usize,
}

impl Reading {
    pub fn new(engine: &EngineOptions) -> Result<Self> {
        let mut settings = engine.settings()?;
        if !engine.0.iter().any(|(name, _)| *name == "cache-size") {
            settings.cache_size = CACHED_CERTIFICATES;
        }
        Ok(Self {
            scorer: Scorer::new(engine_options::start(settings)?.into()),
            database: Box::new(|path, visit| Ok(Database::open_existing(path)?.read(visit)?)),
            skip: None,
            inputs: Vec::new(),
            problems: Vec::new(),
            records: 0,
            failures: 0,
        })
    }

    /// An error of `take` ends all reading.
    pub fn files(&mut self, paths: &[PathBuf], take: &mut Take<'_>) -> Result<()> {
        self.files_then(paths, take, &|_, _, _| ControlFlow::Continue(()))
    }

    /// The same, with more to do for the records that were taken. A break ends all reading.
    pub fn files_then(
        &mut self,
        paths: &[PathBuf],
        take: &mut Take<'_>,
        afterwards: &Afterwards<'_>,
    ) -> Result<()> {
        let mut inputs = Inputs::find_without(paths, self.skip.as_deref())?;
        inputs.put_first(tells_of_later_rows);
        let (mut reader, mut pass) = (Reader::new(afterwards), Pass::new(&mut self.scorer, take));
        let (mut has_database, mut flow) = (false, ControlFlow::Continue(()));
        while flow.is_continue()
            && pass.taken.is_ok()
            && let Some((path, mut file)) = inputs.open_next()
        {
            self.inputs.push(inputs::name(&path).to_string());
            let outcome = match pass.read(&mut reader, &path, &mut file) {
                Err(ReadError::Database) => {
                    has_database = true;
                    let visit: &mut VisitAll<'_> = &mut |path, event| pass.visit(path, event);
                    (self.database)(&path, &mut |mut event| reader.visit(&path, &mut event, visit))
                }
                Err(ReadError::Stopped) => Ok(ControlFlow::Break(())),
                outcome => outcome.map(ControlFlow::Continue).map_err(Into::into),
            };
            flow = outcome.unwrap_or_else(|error| {
                inputs.fail(&path, error);
                ControlFlow::Continue(())
            });
        }
        let is_through = flow.is_continue()
            && pass.taken.is_ok()
            && reader.finish(&mut |path, event| pass.visit(path, event)).is_ok();
        let is_empty = pass.records == 0 && !has_database && pass.failures + inputs.failures == 0;
        if is_through {
            pass.sum_up(reader.packets(), is_empty);
        }
        self.records += pass.records;
        self.failures += pass.failures + inputs.failures;
        self.problems.extend(inputs.problems.into_iter().chain(pass.problems));
        pass.taken?;
        anyhow::ensure!(!is_empty, "the input holds no certificate and no TLS connection");
        Ok(())
    }

    /// Reads one log for good, as it grows and through its rotation.
    pub fn follow(&mut self, path: &Path, take: &mut Take<'_>) -> Result<()> {
        let name = path.display().to_string();
        let mut log =
            Followed::new(path.into()).reporting(move |gap| output::message(&format!("{name}: {gap}")));
        let mut pass = Pass::new(&mut self.scorer, take);
        let outcome = pass.read(&mut Reader::default(), path, &mut log);
        pass.taken.and(outcome.with_context(|| path.display().to_string()))
    }

    pub fn inventory(&mut self, paths: &[PathBuf]) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        self.files(paths, &mut |scorer, _, record| {
            if let Some(record) = record {
                let verdict = scorer.score(record);
                inventory.add(scorer, record, &verdict);
            }
            Ok(())
        })?;
        Ok(inventory)
    }

    pub fn status(&self) -> ExitCode {
        if self.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

/// The rows of ssl.log refer to certificates, and share their `uid` with requests for a tunnel.
fn tells_of_later_rows(path: &Path) -> bool {
    let name = file_name(path);
    name.contains("x509")
        || ["http", "socks"].iter().any(|log| name.starts_with(log)) && name.contains(".log")
        || !name.starts_with("ssl") && path.is_file() && leafscore_input::lists_certificates(path)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// One pass over some inputs.
struct Pass<'p, 't> {
    scorer: &'p mut Scorer,
    take: &'p mut Take<'t>,
    taken: Result<()>,
    records: u64,
    /// Connections whose certificate is in an x509.log that was not read.
    unjoined: u64,
    passed_over: BTreeMap<Other, u64>,
    /// Why the first log without records had none.
    why_empty: Option<String>,
    /// In the present input.
    bad_lines: u64,
    /// The columns that the last log lacked. A folder of hourly logs lacks the same in each.
    lacking: Vec<&'static str>,
    failures: usize,
    problems: Vec<String>,
}

impl<'p, 't> Pass<'p, 't> {
    fn new(scorer: &'p mut Scorer, take: &'p mut Take<'t>) -> Self {
        Self {
            scorer,
            take,
            taken: Ok(()),
            records: 0,
            unjoined: 0,
            passed_over: BTreeMap::new(),
            why_empty: None,
            bad_lines: 0,
            lacking: Vec::new(),
            failures: 0,
            problems: Vec::new(),
        }
    }

    fn read(
        &mut self,
        reader: &mut Reader<'_>,
        path: &Path,
        input: &mut (dyn Read + Send),
    ) -> Result<(), ReadError> {
        let (records_before, name) = (self.records, inputs::name(path));
        let outcome = reader.read(path, input, &mut |path, event| self.visit(path, event));
        if let more @ 1.. = std::mem::take(&mut self.bad_lines).saturating_sub(BAD_LINES_SHOWN) {
            self.say(format!("{name}: {more} more lines could not be read"));
        }
        let summary = outcome?;
        if let Some(why) = summary.why_empty().filter(|_| self.records == records_before) {
            if ["ssl.", "x509."].iter().any(|log| file_name(path).starts_with(log)) {
                self.failures += 1;
                self.say(format!("{name}: {why}"));
                return Ok(());
            }
            self.why_empty.get_or_insert_with(|| format!("{name}: {why}"));
        }
        summary
            .passed_over
            .into_iter()
            .for_each(|(why, count)| *self.passed_over.entry(why).or_default() += count);
        Ok(())
    }

    fn visit(&mut self, path: &Path, event: &mut Event<'_>) -> ControlFlow<()> {
        match event {
            Event::Record(record) => {
                self.scorer.join(record);
                self.records += 1;
                self.unjoined +=
                    u64::from(matches!(record.evidence, Evidence::Elsewhere) && record.verdict.is_none());
                self.taken = (self.take)(self.scorer, path, Some(record));
            }
            Event::Idle => self.taken = (self.take)(self.scorer, path, None),
            Event::Tunnel(flow, target) => self.scorer.add_tunnel(*flow, target.take()),
            Event::BadLine(line, problem) => self.refuse(path, *line, problem),
            Event::Lacks(columns) if *columns == self.lacking => {}
            Event::Lacks(columns) => {
                let (name, list) = (inputs::name(path), columns.join(", "));
                self.say(format!("{name}: no record has {list}, so the verdicts rest on less"));
                self.lacking.clone_from(columns);
            }
        }
        if self.taken.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn refuse(&mut self, path: &Path, line: u64, problem: &Problem) {
        (self.failures, self.bad_lines) = (self.failures + 1, self.bad_lines + 1);
        let name = inputs::name(path);
        // A log that is followed has no end at which to give the count.
        match self.bad_lines {
            ..=BAD_LINES_SHOWN => self.say(format!("{name}:{line}: {problem}")),
            count if count.is_power_of_two() => {
                self.say(format!("{name}:{line}: {problem} ({count} bad lines so far)"))
            }
            _ => {}
        }
    }

    fn sum_up(&mut self, packets: Option<String>, is_empty: bool) {
        let unjoined = (self.unjoined > 0).then(|| {
            format!(
                "{} connections name a certificate that is in no x509.log that was given. Zeek logs a certificate \
                 once a day: add the earlier x509 logs, or the collector's database",
                self.unjoined
            )
        });
        let counts: Vec<_> = self.passed_over.iter().map(|(why, count)| format!("{count} {why}")).collect();
        let passed_over = (!counts.is_empty()).then(|| format!("rows passed over: {}", counts.join(", ")));
        let why_empty = self.why_empty.take().filter(|_| is_empty);
        [packets, passed_over, unjoined, why_empty]
            .into_iter()
            .flatten()
            .for_each(|message| self.say(message));
    }

    fn say(&mut self, message: String) {
        output::message(&message);
        if self.problems.len() < PROBLEMS_KEPT {
            self.problems.push(message);
        }
    }
}
