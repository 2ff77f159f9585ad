//! `leafscore probe`.

mod flagged;
mod options;
mod prober;

pub use options::Options;

use crate::{engine_options, output, source};
use anyhow::{Context, Result, ensure};
use flagged::Flagged;
use leafscore_core::TargetHost;
use leafscore_input::{Seen, Take};
use leafscore_probe::{FetchError, Tried};
use prober::{Prober, Task};
use std::{env, path::PathBuf, process::ExitCode};

pub fn run(options: Options) -> Result<ExitCode> {
    if !options.log.is_empty() {
        return from_log(&options);
    }
    let mut prober = Prober::new(&options, engine_options::start(options.engine.settings()?)?.into())?;
    let mut has_failed = false;
    for target in &options.servers {
        let own_name = if let TargetHost::Name(name) = &target.host { Some(&**name) } else { None };
        let sni = options.sni.as_deref().or(own_name).filter(|name| !name.is_empty());
        let task = Task { target: target.clone(), sni, shown: None };
        let answer = prober.fetch(&task);
        prober.report(&task, &answer)?;
        has_failed |= answer.error.is_some();
    }
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn from_log(options: &Options) -> Result<ExitCode> {
    ensure!(
        !options.follow || options.log.len() == 1 && !options.log[0].is_dir(),
        "--follow takes one log file"
    );
    let path =
        options.tried.clone().or_else(default_tried).context("there is no home folder: give --tried FILE")?;
    let name = || path.display().to_string();
    let mut tried = Tried::open(path.clone(), options.dry_run).with_context(name)?;
    let mut reading = source::reading(&options.engine)?;
    let mut prober = Prober::new(options, reading.scorer.engine().clone())?;
    let (mut flagged, mut probed, mut repeated) = (Flagged::default(), 0u64, 0u64);
    let take: &mut Take<'_> = &mut |scorer, seen| {
        let Seen::Record(record, judgement) = seen else { return Ok(()) };
        let Some((server, task)) = flagged.task(record, &judgement.verdict, scorer.engine().home_net())
        else {
            return Ok(());
        };
        let now = jiff::Timestamp::now().as_second();
        let Some(answer) = tried.attempt(server, now, || prober.fetch(&task)).with_context(name)? else {
            repeated += 1;
            return Ok(());
        };
        probed += 1;
        prober.report(&task, &answer)?;
        let is_stuck = !options.follow && answer.error.as_ref().is_some_and(FetchError::is_the_proxys);
        ensure!(!is_stuck, "stopped, since the proxy does not work; the other servers keep their try");
        Ok(())
    };
    if options.follow {
        reading.follow(&options.log[0], take)
    } else {
        reading.files(&options.log, take, None)
    }?;
    output::message(&format!(
        "{probed} servers {}; passed over: {repeated} connections to servers tried in the last day, {} to others",
        if options.dry_run { "would be probed" } else { "probed" },
        flagged.refused,
    ));
    Ok(source::status(&reading))
}

fn default_tried() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("leafscore/probes"))
}
