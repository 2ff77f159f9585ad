//! `leafscore probe`.

mod flagged;
mod prober;

use crate::{
    analysis::Reading,
    engine_options::{self, EngineOptions},
    output::{self, Format},
};
use anyhow::{Context, Result, ensure};
use flagged::Flagged;
use leafscore_core::{Target, TargetHost};
use leafscore_probe::Tried;
use prober::{Prober, Task};
use std::{env, path::PathBuf, process::ExitCode};

#[derive(clap::Args)]
#[command(after_help = "The server's operator can see a probe, and the address that it comes from.")]
pub struct Options {
    /// The servers to ask for their certificates
    #[arg(value_name = "HOST:PORT", value_parser = server, required_unless_present = "log", conflicts_with = "log")]
    servers: Vec<Target>,

    /// The name to ask for; '' for none [default: HOST, unless it is an address]
    #[arg(long, value_name = "NAME", conflicts_with = "log")]
    sni: Option<String>,

    /// Probe the outside servers whose hidden certificates are suspicious in this log or capture
    #[arg(long, value_name = "FILE")]
    log: Vec<PathBuf>,

    /// Keep reading the log as it grows, through rotation
    #[arg(long, short, requires = "log")]
    follow: bool,

    /// Where a log's servers are noted, for one try a day [default: ~/.local/state/leafscore/probes]
    #[arg(long, value_name = "FILE", requires = "log")]
    tried: Option<PathBuf>,

    /// Print what would be probed, and connect to nothing
    #[arg(long, short = 'n')]
    dry_run: bool,

    /// Add each server that proves malicious to this blocklist, for 30 days
    #[arg(long, value_name = "FILE")]
    append_to: Option<PathBuf>,

    /// Connect through this SOCKS 5 proxy, which also resolves names
    #[arg(long, value_name = "HOST:PORT", value_parser = proxy)]
    proxy: Option<Target>,

    /// Give up on a server after so long
    #[arg(long, value_name = "SECONDS", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,

    /// The most probes in a minute
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,

    /// How to print the records [default: a table on a terminal, else eve]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    #[command(flatten)]
    engine: EngineOptions,
}

fn server(text: &str) -> Result<Target, &'static str> {
    // Without brackets, the end of an IPv6 address would pass for a port.
    let is_clear = text.starts_with('[') || text.matches(':').count() == 1;
    let target = Target::parse(text.trim()).filter(|target| is_clear && target.port != 0);
    target.ok_or("write a host and a port, such as 203.0.113.7:443, [2001:db8::7]:443 or c2.example:443")
}

fn proxy(text: &str) -> Result<Target, &'static str> {
    let address = ["socks5://", "socks5h://"].iter().find_map(|scheme| text.strip_prefix(scheme));
    server(address.unwrap_or(text).trim_end_matches('/'))
        .or(Err("write a SOCKS 5 proxy without a login, such as 127.0.0.1:9050"))
}

pub fn run(options: Options) -> Result<ExitCode> {
    if !options.log.is_empty() {
        return from_log(&options);
    }
    let mut prober = Prober::new(&options, engine_options::start(options.engine.settings()?)?.into())?;
    let mut has_failed = false;
    for target in &options.servers {
        let own_name = if let TargetHost::Name(name) = &target.host { Some(&**name) } else { None };
        let sni = options.sni.as_deref().or(own_name).filter(|name| !name.is_empty());
        has_failed |= !prober.probe(&Task { target: target.clone(), sni, shown: None })?;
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
    let mut reading = Reading::new(&options.engine)?;
    let mut prober = Prober::new(options, reading.scorer.engine().clone())?;
    let (mut flagged, mut probed, mut repeated) = (Flagged::default(), 0u64, 0u64);
    let take: &mut crate::analysis::Take<'_> = &mut |scorer, _, record| {
        let Some(record) = &record else { return Ok(()) };
        let verdict = scorer.score(record);
        let Some((server, task)) = flagged.task(record, &verdict, scorer.engine().home_net()) else {
            return Ok(());
        };
        if tried.claim(server, jiff::Timestamp::now().as_second()).with_context(name)? {
            probed += 1;
            prober.probe(&task)?;
        } else {
            repeated += 1;
        }
        Ok(())
    };
    if options.follow { reading.follow(&options.log[0], take) } else { reading.files(&options.log, take) }?;
    output::message(&format!(
        "{probed} servers {}; passed over: {repeated} connections to servers tried in the last day, {} to others",
        if options.dry_run { "would be probed" } else { "probed" },
        flagged.refused,
    ));
    Ok(reading.status())
}

fn default_tried() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("leafscore/probes"))
}
