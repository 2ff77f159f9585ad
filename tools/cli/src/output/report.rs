//! The `--report` option.

use anyhow::Result;
use leafscore_cases::{report, triage::Case};
use leafscore_input::Account;
use leafscore_lab::methods::{Inventory, cluster};
use std::path::PathBuf;

#[derive(clap::Args, Clone)]
#[group(id = "page")]
pub struct Options {
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE.html", value_parser = page_name)]
    report: Option<PathBuf>,
}

/// `--report *.pcap` must not write over the first capture.
fn page_name(name: &str) -> Result<PathBuf, &'static str> {
    let is_page = [".html", ".htm"].iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
    is_page.then(|| name.into()).ok_or("the name must end in .html")
}

impl Options {
    pub fn is_wanted(&self) -> bool {
        self.report.is_some()
    }

    pub fn write_traffic(&self, case: &Case, inventory: &Inventory, account: &Account) -> Result<()> {
        let member = |&place: &usize| {
            let specimen = &inventory.specimens[place];
            (format!("{} ({})", specimen.summary.subject, specimen.summary.id), specimen.verdict.score)
        };
        let describe = |cluster::Cluster { members, shares }| report::Cluster {
            shares,
            members: members.iter().map(member).collect(),
        };
        self.write(|| {
            let clusters = cluster::cluster(inventory, None).unwrap_or_default().into_iter().map(describe);
            report::traffic_page(case, clusters.collect(), account)
        })
    }

    /// A file that is there stays as it is unless the whole page can take its place.
    pub fn write(&self, page: impl FnOnce() -> Result<String>) -> Result<()> {
        if let Some(path) = &self.report {
            leafscore_engine::files::write(path, page()?.as_bytes())?;
        }
        Ok(())
    }
}
