//! The servers that were probed in the last day.
//!
//! The file's first line names its version. Each further line has a Unix time and a server.

use leafscore_core::DAY;
use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    net::SocketAddr,
    path::PathBuf,
};

const HEADING: &str = "leafscore probes ";
const VERSION: &str = "1";

/// Why the record of tries cannot be used. Without it nothing is probed.
#[derive(Debug, thiserror::Error)]
pub enum TriedError {
    /// The file is someone else's, and stays as it is.
    #[error("it is not a record of probes")]
    Foreign,
    /// With the version that it names.
    #[error("it has version {0:?}, and this release reads version {VERSION}")]
    Version(String),
    /// With the line's number.
    #[error("line {0} is damaged; remove the line")]
    Damaged(usize),
    /// It cannot be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Gives each server one try a day, across runs and among processes that share the file.
pub struct Tried {
    path: PathBuf,
    times: HashMap<SocketAddr, i64>,
    is_dry_run: bool,
}

impl Tried {
    /// In a dry run the file is read, and never written.
    pub fn open(path: PathBuf, is_dry_run: bool) -> Result<Self, TriedError> {
        let mut tried = Self { path, times: HashMap::new(), is_dry_run };
        tried.load()?;
        Ok(tried)
    }

    /// Whether the server may be tried now. If so, the try is on disk before this returns.
    pub fn claim(&mut self, server: SocketAddr, now: i64) -> Result<bool, TriedError> {
        // A time in the future counts too: the clock may have been set back.
        let is_recent = |time: &i64| now.abs_diff(*time) < DAY as u64;
        if self.times.get(&server).is_some_and(is_recent) {
            return Ok(false);
        }
        let lock = if self.is_dry_run { None } else { Some(self.lock()?) };
        if lock.is_some() {
            self.load()?;
        }
        self.times.retain(|_, time| is_recent(time));
        if self.times.contains_key(&server) {
            return Ok(false);
        }
        self.times.insert(server, now);
        if lock.is_some() {
            let mut text = Vec::new();
            writeln!(text, "{HEADING}{VERSION}")?;
            self.times.iter().try_for_each(|(server, time)| writeln!(text, "{time} {server}"))?;
            leafscore_engine::files::write(&self.path, &text)
                .map_err(|problem| io::Error::other(problem.message))?;
        }
        Ok(true)
    }

    /// The file is replaced on each write, so the lock is on another beside it.
    fn lock(&self) -> io::Result<File> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().create(true).append(true).open(self.path.with_added_extension("lock"))?;
        file.lock().map(|()| file)
    }

    fn load(&mut self) -> Result<(), TriedError> {
        let text = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            bytes => leafscore_engine::files::decode(&bytes?),
        };
        let mut lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
        match lines.next().map(|(line, _)| line.strip_prefix(HEADING)) {
            None | Some(Some(VERSION)) => {}
            Some(Some(version)) => return Err(TriedError::Version(version.into())),
            Some(None) => return Err(TriedError::Foreign),
        }
        let entry = |line: &str| {
            let (time, server) = line.split_once(' ')?;
            Some((server.parse().ok()?, time.parse().ok()?))
        };
        self.times = lines
            .map(|(line, number)| entry(line).ok_or(TriedError::Damaged(number)))
            .collect::<Result<_, _>>()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERVER: SocketAddr =
        SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::new(203, 0, 113, 7)), 443);

    #[test]
    fn a_server_gets_one_try_a_day_among_all_who_share_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let open = |is_dry_run| Tried::open(folder.path().join("new/probes"), is_dry_run).unwrap();
        let (mut dry, mut first, mut second) = (open(true), open(false), open(false));
        assert!(dry.claim(SERVER, 1000).unwrap() && !dry.claim(SERVER, 1001).unwrap());
        assert!(first.claim(SERVER, 1000).unwrap());
        for (now, expected) in [(900, false), (999 + DAY, false), (1000 + DAY, true)] {
            assert_eq!(second.claim(SERVER, now).unwrap(), expected, "{now}");
        }
        let file = fs::read_to_string(folder.path().join("new/probes")).unwrap();
        assert_eq!(file, "leafscore probes 1\n87400 203.0.113.7:443\n");
    }

    #[test]
    fn another_file_or_version_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cases = [
            ("notes\n", "not a record"),
            ("leafscore probes 2\n", "version \"2\""),
            ("leafscore probes 1\n\n7\n", "line 3"),
        ];
        for (text, cause) in cases {
            fs::write(&file, text).unwrap();
            assert!(
                Tried::open(file.path().into(), false).is_err_and(|error| error.to_string().contains(cause))
            );
        }
    }
}
