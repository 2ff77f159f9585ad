//! Man pages and shell completions, derived from the arguments.

use anyhow::Result;
use clap_complete::Shell;
use std::{fs, path::PathBuf, process::ExitCode};

#[derive(clap::Args)]
pub struct Options {
    /// A folder such as usr/share
    share: PathBuf,
}

pub fn run(options: Options, mut command: clap::Command) -> Result<ExitCode> {
    let folder = |name| {
        let folder = options.share.join(name);
        fs::create_dir_all(&folder).map(|()| folder)
    };
    clap_mangen::generate_to(command.clone(), folder("man/man1")?)?;
    for (shell, place) in [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Zsh, "zsh/vendor-completions"),
        (Shell::Fish, "fish/vendor_completions.d"),
    ] {
        clap_complete::generate_to(shell, &mut command, "leafscore", folder(place)?)?;
    }
    Ok(ExitCode::SUCCESS)
}
