//! What the checks of both sensors report, and share.

use crate::output::printable;
use std::{env, path::Path, process::Command};

#[derive(Default)]
pub struct Findings {
    pub lines: Vec<String>,
    pub problems: usize,
}

impl Findings {
    pub fn good(&mut self, what: &str) {
        self.lines.push(format!("ok       {}", printable(what)));
    }

    pub fn bad(&mut self, what: &str, fix: &str) {
        self.problems += 1;
        self.lines.push(format!("PROBLEM  {}", printable(what)));
        self.lines.extend(fix.lines().map(|line| format!("         {}", printable(line))));
    }
}

/// Where a file of ours is: in a package, or else in the checkout that this command was built in.
pub fn installed(in_package: &str, in_checkout: &str) -> String {
    let command = env::current_exe().unwrap_or_default();
    let folder = command.parent().unwrap_or(Path::new(""));
    let found = [folder.join("..").join(in_package), folder.join(in_checkout)]
        .into_iter()
        .find_map(|path| path.canonicalize().ok());
    found.map_or(format!("/usr/{in_package}"), |path| path.display().to_string())
}

/// Whether it succeeded, and all that it printed.
pub fn attempt(command: &mut Command) -> (bool, String) {
    match command.output() {
        Ok(output) => (
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        ),
        Err(error) => (false, format!("error: {}: {error}", command.get_program().display())),
    }
}

pub fn last_errors(printed: &str) -> String {
    let errors: Vec<&str> = printed
        .lines()
        .filter(|line| line.to_ascii_lowercase().contains("error") || line.starts_with("E:"))
        .collect();
    errors[errors.len().saturating_sub(3)..].join("\n")
}
