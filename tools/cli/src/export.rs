//! `leafscore triage --export`.

use crate::output::{
    self,
    rows::{self, Field},
};
use anyhow::{Result, ensure};
use itertools::Itertools;
use leafscore_cases::{
    export::{self, Indicators, Value},
    time,
    triage::Server,
};
use leafscore_core::json::safe_json;
use serde_json::json;
use std::io::{self, Write};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// For leafscore's blocklist setting
    Blocklist,
    /// For Zeek's Intelligence Framework
    #[value(alias = "intel", alias = "zeek-intel")]
    Zeek,
    /// A Suricata dataset of type ip
    #[value(alias = "dataset")]
    Suricata,
    /// One of type string, for tls.cert_fingerprint
    SuricataCertificates,
    /// One of type string, for tls.sni
    SuricataNames,
    /// A STIX 2.1 bundle
    Stix,
    /// For a spreadsheet, with the clients
    Csv,
}

pub fn print(format: Format, all: &[Indicators<'_>]) -> Result<()> {
    let text = match format {
        Format::Blocklist => export::blocklist(all),
        Format::Zeek => export::zeek_intel(all),
        Format::Suricata => export::suricata_dataset(all, "address"),
        Format::SuricataCertificates => export::suricata_dataset(all, "sha1"),
        Format::SuricataNames => export::suricata_dataset(all, "name"),
        Format::Stix => safe_json(&export::stix(all)) + "\n",
        Format::Csv => csv(all).map(|()| String::new())?,
    };
    io::stdout().write_all(text.as_bytes())?;

    for withheld in all.iter().flat_map(|one| &one.withheld).unique() {
        output::message(&format!("left out {withheld}"));
    }
    let kinds = ["address", "name", "sha1", "sha256"]
        .map(|kind| export::distinct(all).filter(|(value, _)| value.parts().0 == kind).count());
    let [addresses, names, sha1, sha256] = kinds;
    let servers = all.len();
    ensure!(
        servers > 0,
        "there is nothing to export: no server is malicious or fits; --min-score 50 takes the suspicious ones, \
         and --server any"
    );
    let summary = format!(
        "{servers} servers gave {addresses} addresses, {names} names, {sha1} SHA-1 and {sha256} SHA-256 hashes"
    );
    let is_empty = match format {
        Format::Zeek | Format::Stix | Format::Csv => kinds == [0; 4],
        _ => text.is_empty(),
    };
    ensure!(!is_empty, "there is nothing to export in this format: {summary}");
    output::message(&summary);
    Ok(())
}

fn csv(all: &[Indicators<'_>]) -> io::Result<()> {
    let fields: &[Field<'_, (&Value, &Server)>] = &[
        ("indicator", 0, &|(value, _)| json!(value.parts().1)),
        ("type", 0, &|(value, _)| json!(value.parts().0)),
        ("server", 0, &|(_, server)| json!(server.place())),
        ("score", 0, &|(_, server)| json!(server.verdict.score)),
        ("verdict", 0, &|(_, server)| json!(server.verdict.level().code())),
        ("family", 0, &|(_, server)| json!(server.verdict.family.as_deref())),
        ("clients", 0, &|(_, server)| json!(server.clients())),
        ("connections", 0, &|(_, server)| json!(server.span().connections)),
        ("first", 0, &|(_, server)| json!(time::plain(server.span().first))),
        ("last", 0, &|(_, server)| json!(time::plain(server.span().last))),
        ("findings", 0, &|(_, server)| json!(server.verdict.findings.join("; "))),
    ];
    let values = all.iter().flat_map(|one| one.values.iter().map(|value| (value, one.server)));
    rows::print(rows::Format::Csv, fields, &Vec::from_iter(values), None)
}
