//! Adds confirmed servers to the blocklist that sensors reload.

use jiff::{Timestamp, ToSpan, tz::Offset};
use leafscore_core::{Target, Verdict};
use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

/// An address passes to another owner in time.
const DAYS_LISTED: i32 = 30;

/// The list's line for a server. It covers only the name that was asked for, or only the clients that
/// give none, since other sites may share the address. `sni` must be one that was sent, and so a host name.
pub fn line(target: &Target, sni: Option<&str>, verdict: &Verdict, now: Timestamp) -> String {
    let today = Offset::UTC.to_datetime(now).date();
    let mut words =
        vec![if target.address().is_some() { target.to_string() } else { format!("host {target}") }];
    words.extend(sni.map(|name| format!("sni={name}")));
    let family = verdict
        .family
        .map(|name| name.replace(|letter: char| letter.is_control() || "\"#".contains(letter), ""));
    words.extend(family.map(|name| format!("family=\"{name}\"")));
    words.push(format!("expires={}", today.saturating_add(DAYS_LISTED.days())));
    words.extend(sni.is_none().then(|| "sni=-".into()));
    format!("{} # probed on {today}", words.join(" "))
}

/// Makes the file if it is not there, and fails if lines could not be added to it.
pub fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(path)
}

/// Adds the line unless the list has it already, and returns whether it did.
pub fn append(path: &Path, line: &str) -> io::Result<bool> {
    let (mut file, mut bytes) = (open(path)?, Vec::new());
    file.lock()?;
    file.read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::other("it is not in UTF-8, so a line cannot be added: save it as UTF-8"));
    }
    let text = leafscore_engine::files::decode(&bytes);
    if text.lines().any(|known| known == line) {
        return Ok(false);
    }
    // One write, so that a sensor never reads half a line.
    let start = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    file.write_all(format!("{start}{line}\n").as_bytes())?;
    file.sync_all().map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_added_once_and_on_a_line_of_its_own() {
        let verdict = Verdict { family: "Cobalt Strike".try_into().ok(), ..Verdict::default() };
        let line = line(
            &Target::parse("c2.example:443").unwrap(),
            Some("a.example"),
            &verdict,
            Timestamp::UNIX_EPOCH,
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "192.0.2.1").unwrap();
        assert_eq!([(); 2].map(|()| append(file.path(), &line).unwrap()), [true, false]);
        assert_eq!(
            std::fs::read_to_string(&file).unwrap(),
            "192.0.2.1\nhost c2.example:443 sni=a.example family=\"Cobalt Strike\" expires=1970-01-31 # probed on 1970-01-01\n"
        );
    }
}
