//! One probe after another: fetch, judge, print, and list what is confirmed.

use super::Options;
use crate::output::{self, Format, Judged, printable, printer::Printer};
use anyhow::{Context, Result};
use leafscore_core::json::Object;
use leafscore_core::{Level, Observation, Reason, Target, Verdict};
use leafscore_engine::Engine;
use leafscore_probe::{Answer, Request, blocklist, fetch};
use sha1::{Digest, Sha1};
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
    engine: Arc<Engine>,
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
            engine,
            printer: Printer::new(Format::or_default(options.format)),
            next_start: Instant::now(),
        })
    }

    /// Returns whether it got a certificate.
    pub fn probe(&mut self, task: &Task<'_>) -> Result<bool> {
        let Task { target, sni, shown } = task;
        if self.options.dry_run {
            let name = sni.map_or("no name".into(), |name| format!("the name {}", printable(name)));
            writeln!(io::stdout(), "would probe {target} with {name}")?;
            return Ok(true);
        }
        std::thread::sleep(self.next_start.saturating_duration_since(Instant::now()));
        self.next_start = Instant::now() + Duration::from_secs(60) / self.options.rate;

        let (now, timeout) = (jiff::Timestamp::now(), Duration::from_secs(self.options.timeout.into()));
        let answer = fetch(&Request { target, sni: *sni, proxy: self.options.proxy.as_ref(), timeout });
        let Answer { client, handshake, error, .. } = &answer;
        error.as_ref().inspect(|error| output::message(&format!("{target}: {error}")));
        let Some(server) = answer.server else { return Ok(false) };
        let seen =
            Observation { time: Some(now.as_second()), server: Some(server), ..Observation::of(handshake) };
        let verdict = &self.engine.score(&seen);
        seen.target().map_or(Ok(()), |target| self.list(&target, &answer, verdict, now))?;

        let lengths = shown.zip(answer.certificate_bytes());
        if let Some((shown, got)) = lengths.filter(|&(shown, _)| !answer.could_be(shown)) {
            output::message(&format!(
                "{target}: its certificate message has {got} bytes, and the client's had {shown}, so the client may have been shown another"
            ));
        }
        let leaf_sha1 = handshake.chain.leaf().map(|der| Sha1::digest(der).into());
        let judged =
            Judged { time: now.as_microsecond(), client: *client, server, handshake, leaf_sha1, verdict };
        self.printer.print_with(&judged, |line| describe(&mut line.object("probe"), &answer, *shown))?;
        self.printer.flush()?;
        Ok(error.is_none())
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
