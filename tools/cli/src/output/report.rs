//! The `--report` option.

use anyhow::Result;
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

    /// A file that is there stays as it is unless the whole page can take its place.
    pub fn write(&self, page: impl FnOnce() -> leafscore_cases::Result<String>) -> Result<()> {
        if let Some(path) = &self.report {
            leafscore_engine::files::write(path, page()?.as_bytes())?;
        }
        Ok(())
    }
}
