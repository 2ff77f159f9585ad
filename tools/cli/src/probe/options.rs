//! The arguments of `leafscore probe`.

use crate::{engine_options::EngineOptions, output::rows};
use leafscore_core::Target;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "The server's operator can see a probe, and the address that it comes from.")]
pub struct Options {
    /// The servers to ask for their certificates
    #[arg(value_name = "HOST:PORT", value_parser = server, required_unless_present = "log", conflicts_with = "log")]
    pub servers: Vec<Target>,

    /// The name to ask for; '' for none [default: HOST, unless it is an address]
    #[arg(long, value_name = "NAME", conflicts_with = "log")]
    pub sni: Option<String>,

    /// Probe the outside servers whose hidden certificates are suspicious in this log or capture
    #[arg(long, value_name = "FILE")]
    pub log: Vec<PathBuf>,

    /// Keep reading the log as it grows, through rotation
    #[arg(long, short, requires = "log")]
    pub follow: bool,

    /// Where a log's servers are noted, for one try a day [default: ~/.local/state/leafscore/probes]
    #[arg(long, value_name = "FILE", requires = "log")]
    pub tried: Option<PathBuf>,

    /// Print what would be probed, and connect to nothing
    #[arg(long, short = 'n')]
    pub dry_run: bool,

    /// Add each server that proves malicious to this blocklist, for 30 days
    #[arg(long, value_name = "FILE")]
    pub append_to: Option<PathBuf>,

    /// Connect through this SOCKS 5 proxy, which also resolves names
    #[arg(long, value_name = "HOST:PORT", value_parser = proxy)]
    pub proxy: Option<Target>,

    /// Give up on a server after so long
    #[arg(long, value_name = "SECONDS", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    pub timeout: u16,

    /// The most probes in a minute
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub rate: u32,

    #[command(flatten)]
    pub rows: rows::Options,

    #[command(flatten)]
    pub engine: EngineOptions,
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
