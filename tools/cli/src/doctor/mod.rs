//! `leafscore doctor`: pushes the sample capture through each installed sensor, with the sensor's
//! own configuration, and reads what comes out.

mod findings;
mod suricata;
mod zeek;

use crate::engine_options::EngineOptions;
use anyhow::Result;
use findings::Findings;
use leafscore_engine::Engine;
use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

const SAMPLE: &[u8] = include_bytes!("../../../../examples/sample.pcap");

#[derive(clap::Args)]
pub struct Options {
    /// The Suricata to check [default: the one on PATH]
    #[arg(long, value_name = "PROGRAM")]
    suricata: Option<PathBuf>,

    /// Its configuration [default: its own default]
    #[arg(long, value_name = "FILE")]
    suricata_config: Option<PathBuf>,

    /// The Zeek to check [default: the one on PATH, or in /opt/zeek or /usr/local/zeek]
    #[arg(long, value_name = "PROGRAM")]
    zeek: Option<PathBuf>,

    /// The script that its site loads
    #[arg(long, value_name = "SCRIPT", default_value = "local")]
    zeek_site: String,

    #[command(flatten)]
    engine: EngineOptions,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let mut findings = Findings::default();
    let (engine, problems) = Engine::new(options.engine.settings()?);
    findings.good(&format!("leafscore {}, model {}", env!("CARGO_PKG_VERSION"), engine.model_id()));
    problems.iter().for_each(|problem| findings.bad(&problem.to_string(), ""));

    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("sample.pcap"), SAMPLE)?;
    let suricata = options.suricata.or_else(|| find("suricata", &["/usr/sbin", "/usr/local/sbin"]));
    let zeek = options.zeek.or_else(|| find("zeek", &["/opt/zeek/bin", "/usr/local/zeek/bin"]));
    if let Some(program) = &suricata {
        suricata::check(program, options.suricata_config.as_deref(), scratch.path(), &mut findings);
    }
    if let Some(program) = &zeek {
        zeek::check(program, &options.zeek_site, scratch.path(), &mut findings);
    }
    if suricata.is_none() && zeek.is_none() {
        findings.bad(
            "found neither Suricata nor Zeek",
            "Name one with --suricata or --zeek. `leafscore replay` and `live` need neither.",
        );
    }
    writeln!(io::stdout(), "{}", findings.lines.join("\n"))?;
    Ok(if findings.problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn find(program: &str, also_in: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain(also_in.iter().map(PathBuf::from))
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}
