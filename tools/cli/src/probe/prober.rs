//! One probe after another: fetch, judge, print, and list what is confirmed.

use super::options::Options;
use crate::output::{self, cells::Layout, printable, printer::Printer};
use anyhow::{Context, Result};
use leafscore_core::{Level, Reason, Route, Target, Verdict, json::Object};
use leafscore_engine::Engine;
use leafscore_input::{Record, Scorer};
use leafscore_probe::{Answer, Request, blocklist, fetch};
use std::{
    io::{self, Write},
    sync::Arc,
    time::{Duration, Instant},
};

pub struct Task<'a> {
    pub target: Target,
    pub sni: Option<&'a str>,
    /// The length of the Certificate message that a client got.
    pub shown: Option<u32>,
}

pub struct Prober<'a> {
    options: &'a Options,
    scorer: Scorer,
    printer: Printer,
    next_start: Instant,
}

impl<'a> Prober<'a> {
    pub fn new(options: &'a Options, engine: Arc<Engine>) -> Result<Self> {
        // A server's one try must not be spent on a result that cannot be kept.
        if let Some(path) = options.append_to.as_ref().filter(|_| !options.dry_run) {
            blocklist::open(path).with_context(|| path.display().to_string())?;
        }
        Ok(Self {
            options,
            scorer: Scorer::new(engine),
            printer: Printer::new(options.rows.format(), Layout::Packets)?,
            next_start: Instant::now(),
        })
    }

    /// Waits for its turn, and connects. A dry run gets an empty answer.
    pub fn fetch(&mut self, Task { target, sni, .. }: &Task<'_>) -> Answer {
        if self.options.dry_run {
            return Answer::default();
        }
        std::thread::sleep(self.next_start.saturating_duration_since(Instant::now()));
        self.next_start = Instant::now() + Duration::from_secs(60) / self.options.rate;
        let timeout = Duration::from_secs(self.options.timeout.into());
        fetch(&Request { target, sni: *sni, proxy: self.options.proxy.as_ref(), timeout })
    }

    pub fn report(&self, Task { target, sni, shown }: &Task<'_>, answer: &Answer) -> Result<()> {
        if self.options.dry_run {
            let name = sni.map_or("no name".into(), |name| format!("the name {}", printable(name)));
            return Ok(writeln!(io::stdout(), "would probe {target} with {name}")?);
        }
        answer.error.as_ref().inspect(|error| output::message(&format!("{target}: {error}")));
        let (Some(server), now) = (answer.server, jiff::Timestamp::now()) else { return Ok(()) };
        let handshake = Arc::new(answer.handshake.clone());
        let record = Record::of_handshake(now.as_microsecond(), answer.client, server, &handshake);
        let verdict = &self.scorer.score(&record);
        let reached = if record.route == Route::Direct { &server.into() } else { target };
        self.list(reached, answer, verdict, now)?;

        let lengths = shown.zip(answer.certificate_bytes());
        if let Some((shown, got)) = lengths.filter(|&(shown, _)| !answer.could_be(shown)) {
            output::message(&format!(
                "{target}: its certificate message has {got} bytes, and the client's had {shown}, so the client may have been shown another"
            ));
        } else if verdict.allowed.is_some() && !record.route.is_tunnel() && !answer.handshake.chain.is_empty()
        {
            output::message(&format!(
                "{target} is allowed, but a sensor cannot see a hidden certificate: to quiet it there, the allow-list needs {server}"
            ));
        }
        let more = |line: &mut Object<'_>| describe(&mut line.object("probe"), answer, *shown);
        Ok(self.printer.write(&self.printer.render([(&record, verdict)].into_iter(), more)?, true)?)
    }

    fn list(&self, target: &Target, answer: &Answer, verdict: &Verdict, now: jiff::Timestamp) -> Result<()> {
        // A server that is listed already must not renew its own line.
        let is_confirmed = verdict.level() == Level::Malicious
            && verdict.allowed.is_none()
            && !answer.handshake.chain.is_empty()
            && !verdict.reasons.contains(&Reason::ListedServer);
        let Some(path) = self.options.append_to.as_ref().filter(|_| is_confirmed) else { return Ok(()) };
        let sni = answer.handshake.sni().map(String::from_utf8_lossy);
        let line = blocklist::line(target, sni.as_deref(), verdict, now);
        if blocklist::append(path, &line)
            .with_context(|| format!("cannot add `{line}` to {}", path.display()))?
        {
            output::message(&format!("{target} is malicious, and was added to {}", path.display()));
        }
        Ok(())
    }
}

fn describe(probe: &mut Object<'_>, answer: &Answer, shown: Option<u32>) {
    answer.error.as_ref().inspect(|error| probe.value("error", &error.to_string()));
    answer.certificate_bytes().inspect(|bytes| probe.value("certificate_bytes", bytes));
    if let Some(shown) = shown {
        probe.value("shown_bytes", &shown);
        answer.certificate_bytes().inspect(|_| probe.value("differs", &!answer.could_be(shown)));
    }
}
