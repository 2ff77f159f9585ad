//! Files, pipes and interfaces to judged records, with an account of what could not be read.

use crate::{
    capture::{CaptureFile, Item, Tracker, decompress},
    certificates,
    connections::{Connections, Origin},
    database::Database,
    event::{Event, Sink},
    files::{self, Account, Console, name},
    follow::Followed,
    join::Earlier,
    log,
    pass::{Pass, Print, Progress, Seen, Take},
    problem::{Other, Problem, Summary},
    scorer::Scorer,
    sniff::{self, Content, Input},
};
use anyhow::{Context, Result, bail};
use itertools::Itertools;
use leafscore_engine::{Engine, Keeper};
use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Databases {
    /// A record for each sighting and client, with the count of its connections.
    #[default]
    Sums,
    /// A record for each connection, in order of time.
    Connections,
    /// The command gets the database itself.
    Whole,
}

/// Reads inputs. What cannot be read is reported and counted, and the rest is still read.
pub struct Reading {
    pub scorer: Scorer,
    pub account: Account,
    pub reader: Reader,
}

/// The choices of a command, and what runs on from one input into the next.
#[derive(Default)]
pub struct Reader {
    /// For captures, and for logs with a record to a line.
    pub threads: usize,
    pub databases: Databases,
    /// Anything but a capture is refused, and the command accounts for the packets itself.
    pub takes_only_captures: bool,
    /// A file that the command writes, and so must not read.
    pub skip: Option<PathBuf>,
    /// A command that knows each certificate by its id needs few of them kept for ssl.log.
    pub joins_few: bool,
    connections: Connections,
    lanes: Vec<log::Lane>,
    passed_over: BTreeMap<Other, u64>,
    /// Why the first log without records had none.
    why_empty: Option<String>,
}

impl Reading {
    pub fn new(engine: Arc<Engine>, console: Arc<dyn Console>) -> Self {
        let reader = Reader { threads: 1, ..Reader::default() };
        Self { scorer: Scorer::new(engine), account: Account::new(console), reader }
    }

    pub fn tracker(&mut self) -> &mut Tracker {
        &mut self.reader.connections.tracker
    }

    pub fn add_key_log(&mut self, path: &Path) -> Result<()> {
        let name = || path.display().to_string();
        if self.tracker().add_secrets(File::open(path).with_context(name)?).with_context(name)? == 0 {
            self.account
                .console
                .say(&format!("{}: it has no TLS 1.3 handshake secret, so it opens nothing", name()));
        }
        Ok(())
    }

    pub fn files(&mut self, paths: &[PathBuf], take: &mut Take<'_>, print: Option<&Print<'_>>) -> Result<()> {
        let (failures, console) = (self.account.failures, self.account.console.clone());
        let mut paths = files::find(paths, self.reader.skip.as_deref(), &mut self.account)?;
        if !self.reader.takes_only_captures {
            files::put_references_first(&mut paths);
        }
        console.expect(paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum());
        let outcome = self.pass(take, print, |reader, pass| {
            let mut has_database = false;
            for path in &paths {
                let input = files::open(path, &*console).map_err(anyhow::Error::from);
                match input.and_then(|input| reader.read(pass, path, input)) {
                    Ok(is_database) => has_database |= is_database,
                    Err(_) if pass.progress().so_far.error.is_some() => return Ok(()),
                    Err(error) => pass.progress().account.fail(path, error),
                }
            }
            if reader.finish_captures(pass).is_err() || reader.takes_only_captures {
                return Ok(());
            }
            let is_empty = !has_database && pass.progress().so_far.records == 0;
            let is_empty = is_empty && pass.progress().account.failures == failures;
            reader.sum_up(pass, is_empty);
            anyhow::ensure!(!is_empty, "the input holds no certificate and no TLS connection");
            Ok(())
        });
        console.expect(0);
        outcome
    }

    /// Reads one input that is open already.
    pub fn stream(&mut self, path: &Path, input: impl Read + Send, take: &mut Take<'_>) -> Result<()> {
        self.pass(take, None, |reader, pass| {
            let read = reader.read(pass, path, Box::new(input)).and_then(|_| reader.finish_captures(pass));
            read.with_context(|| path.display().to_string())
        })
    }

    /// Reads one log for good, as it grows and through its rotation. Changed lists are reloaded.
    pub fn follow(&mut self, path: &Path, take: &mut Take<'_>) -> Result<()> {
        let (_keeper, console) = (self.keeper()?, self.account.console.clone());
        let name = path.display().to_string();
        self.stream(path, Followed::new(path.into(), move |gap| console.say(&format!("{name}: {gap}"))), take)
    }

    /// Reads an interface, likewise. `feed` gives the tracker more packets, and says whether to go on.
    pub fn interface(
        &mut self,
        mut feed: impl FnMut(&mut Tracker) -> bool + Send,
        take: &mut Take<'_>,
        print: Option<&Print<'_>>,
    ) -> Result<()> {
        let _keeper = self.keeper()?;
        self.pass(take, print, |reader, pass| {
            let sink: &Sink<'_> = &|events, turns| pass.batch("", events, turns);
            reader.connections.read(Origin::Interface, &mut |tracker| Ok(feed(tracker).into()), 1, sink)?;
            reader.finish_captures(pass)
        })
    }

    fn keeper(&self) -> Result<Keeper> {
        let console = self.account.console.clone();
        Ok(Keeper::start(self.scorer.engine().clone(), move |notice| console.say(&notice.to_string()))?)
    }

    /// The error of `take` or `print` comes before that of `read`.
    fn pass(
        &mut self,
        take: &mut Take<'_>,
        print: Option<&Print<'_>>,
        read: impl FnOnce(&mut Reader, &Pass<'_>) -> Result<()>,
    ) -> Result<()> {
        let earlier = Earlier::new(self.reader.joins_few, self.tracker().is_metering());
        let take = &mut |scorer: &Scorer, seen: Seen<'_>| take(scorer, seen);
        let (scorer, account, keeps_verdicts) = (&self.scorer, &mut self.account, print.is_some());
        let progress =
            Progress { scorer, take, account, earlier, keeps_verdicts, so_far: Default::default() };
        let pass = Pass::new(progress, print.map(|print| print as _));
        let outcome = read(&mut self.reader, &pass);
        pass.progress().so_far.error.take().map_or(outcome, Err)
    }
}

impl Reader {
    /// Reads a capture, a log, certificates or a database. Returns whether it was the last of these.
    fn read(&mut self, pass: &Pass<'_>, path: &Path, input: Input<'_>) -> Result<bool> {
        let file = &*path.to_string_lossy();
        let (content, mut input) = if self.takes_only_captures {
            (Content::Capture, decompress(input)?)
        } else {
            sniff::open(input)?
        };
        if matches!(content, Content::Capture) {
            return self.read_capture(pass, path, input).map(|()| false);
        }
        self.finish_captures(pass)?;
        pass.progress().account.inputs.push(name(file).into());
        let records_before = pass.progress().so_far.records;
        let sink: &Sink<'_> = &|events, turns| pass.batch(file, events, turns);
        let summary = match content {
            Content::Capture | Content::Database => {
                return self.read_database(pass, path, sink).map(|()| true);
            }
            Content::Der => certificates::read_der(&mut input, sink).map(|()| Summary::default()),
            Content::Pem { is_bare } => {
                certificates::read_pem(&mut BufReader::new(input), is_bare, sink).map(|()| Summary::default())
            }
            Content::JsonDocument => log::read_document(&mut input, sink),
            Content::Lines(lines) => {
                self.lanes.resize_with(self.threads, Default::default);
                log::read_lines(&mut input, lines, &mut self.lanes, sink)
            }
        };
        pass.end_file(file);
        let (summary, progress) = (summary?, &mut *pass.progress());
        // A log that was meant to hold records may be of a kind that is not known.
        if progress.so_far.records == records_before && summary.passed_over.contains_key(&Other::Event) {
            let why = Problem::NotUnderstood(summary.keys);
            if ["ssl.", "x509."].iter().any(|log| files::lower_name(path).starts_with(log)) {
                bail!(why);
            }
            self.why_empty.get_or_insert_with(|| format!("{}: {why}", name(file)));
        }
        for (why, count) in summary.passed_over {
            *self.passed_over.entry(why).or_default() += count;
        }
        Ok(false)
    }

    fn read_capture(&mut self, pass: &Pass<'_>, path: &Path, input: Input<'_>) -> Result<()> {
        let (mut capture, file) = (CaptureFile::open(input)?, &*path.to_string_lossy());
        pass.progress().account.inputs.push(name(file).into());
        self.connections.start_file(file.into());
        let console = pass.progress().account.console.clone();
        let feed = &mut |tracker: &mut Tracker| {
            capture.read_some(|item| match item {
                Item::Packet(packet) => tracker.add(&packet),
                Item::Secrets(key_log) => {
                    if let Err(error) = tracker.add_secrets(key_log) {
                        console.say(&format!("{}: its embedded secrets: {error}", name(file)));
                    }
                }
            })
        };
        let origin = if path.is_file() { Origin::File } else { Origin::Pipe };
        self.connections.read(origin, feed, self.threads, &|events, turns| pass.batch("", events, turns))
    }

    fn finish_captures(&mut self, pass: &Pass<'_>) -> Result<()> {
        self.connections.finish(self.threads, &|events, turns| pass.batch("", events, turns))
    }

    fn read_database(&self, pass: &Pass<'_>, path: &Path, sink: &Sink<'_>) -> Result<()> {
        let database = Database::open_existing(path)?;
        match self.databases {
            Databases::Whole => return pass.hand_over(&database),
            Databases::Sums => database.sums(|stored| Event::Record(stored.record).send(sink))?,
            Databases::Connections => {
                database.unsplit(|stored| Event::Record(stored.record).send(sink))?;
                database.connections(|identity, stored| {
                    for earlier in &pass.progress().so_far.databases {
                        if earlier.has(identity)? {
                            return Ok(());
                        }
                    }
                    Event::Record(stored.record).send(sink)
                })?;
            }
        }
        pass.progress().so_far.databases.push(database);
        Ok(())
    }

    fn sum_up(&mut self, pass: &Pass<'_>, is_empty: bool) {
        let progress = &mut *pass.progress();
        let unjoined = (progress.so_far.unjoined > 0).then(|| {
            format!(
                "{} connections name a certificate that is in no x509.log that was given. Zeek logs a certificate \
                 once a day: add the earlier x509 logs, or the collector's database",
                progress.so_far.unjoined
            )
        });
        let list = std::mem::take(&mut self.passed_over)
            .iter()
            .map(|(why, count)| format!("{count} {why}"))
            .join(", ");
        let passed_over = (!list.is_empty()).then(|| format!("rows passed over: {list}"));
        let why_empty = self.why_empty.take().filter(|_| is_empty);
        for message in [self.connections.account(), passed_over, unjoined, why_empty].into_iter().flatten() {
            progress.account.say(message);
        }
        if progress.so_far.repeats > 0 {
            let message =
                format!("{} records are in a database too, and count once", progress.so_far.repeats);
            progress.account.console.say(&message);
        }
    }
}
