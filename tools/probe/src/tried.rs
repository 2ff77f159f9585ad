//! The servers that were probed in the last day.
//!
//! The file's first line names its version. Each further line has a Unix time and a server.

use crate::{Answer, FetchError};
use anyhow::{Context, Result, anyhow, bail};
use leafscore_core::DAY;
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    net::SocketAddr,
    path::PathBuf,
};

const HEADING: &str = "leafscore probes ";
const VERSION: &str = "1";

/// Gives each server one try a day, across runs and among processes that share the file.
pub struct Tried {
    path: PathBuf,
    times: BTreeMap<SocketAddr, i64>,
    is_dry_run: bool,
}

impl Tried {
    /// In a dry run the file is read, and never written.
    pub fn open(path: PathBuf, is_dry_run: bool) -> Result<Self> {
        let mut tried = Self { path, times: BTreeMap::new(), is_dry_run };
        tried.load()?;
        Ok(tried)
    }

    /// Makes the probe unless the server has had its try. The try is on disk before the probe
    /// begins, and is given back if the proxy never asked the server.
    pub fn attempt(
        &mut self,
        server: SocketAddr,
        now: i64,
        probe: impl FnOnce() -> Answer,
    ) -> Result<Option<Answer>> {
        let answer = self.claim(server, now)?.then(probe);
        if answer.as_ref().and_then(|answer| answer.error.as_ref()).is_some_and(FetchError::is_the_proxys) {
            self.change(|times| times.remove(&server).is_some())?;
        }
        Ok(answer)
    }

    fn claim(&mut self, server: SocketAddr, now: i64) -> Result<bool> {
        // A time in the future counts too: the clock may have been set back.
        let is_recent = |time: &i64| now.abs_diff(*time) < DAY as u64;
        if self.times.get(&server).is_some_and(is_recent) {
            return Ok(false);
        }
        self.change(|times| {
            times.retain(|_, time| is_recent(time));
            !times.contains_key(&server) && times.insert(server, now).is_none()
        })
    }

    /// `edit` gets the times as they are on disk, and says whether to write them back.
    fn change(&mut self, edit: impl FnOnce(&mut BTreeMap<SocketAddr, i64>) -> bool) -> Result<bool> {
        if self.is_dry_run {
            return Ok(edit(&mut self.times));
        }
        let _lock = self.lock()?;
        self.load()?;
        if !edit(&mut self.times) {
            return Ok(false);
        }
        let lines: String = self.times.iter().map(|(server, time)| format!("{time} {server}\n")).collect();
        leafscore_engine::files::write(&self.path, format!("{HEADING}{VERSION}\n{lines}").as_bytes())
            .map_err(|problem| anyhow!(problem.message))?;
        Ok(true)
    }

    /// The file is replaced on each write, so the lock is on another beside it.
    fn lock(&self) -> io::Result<File> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().create(true).append(true).open(self.path.with_added_extension("lock"))?;
        file.lock().map(|()| file)
    }

    fn load(&mut self) -> Result<()> {
        let text = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            bytes => leafscore_engine::files::decode(&bytes?),
        };
        let mut lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
        match lines.next().map(|(line, _)| line.strip_prefix(HEADING)) {
            None | Some(Some(VERSION)) => {}
            Some(Some(version)) => {
                bail!("it has version {version:?}, and this release reads version {VERSION}")
            }
            Some(None) => bail!("it is not a record of probes"),
        }
        let entry = |line: &str| {
            let (time, server) = line.split_once(' ')?;
            Some((server.parse().ok()?, time.parse().ok()?))
        };
        let read = |(line, number)| {
            entry(line).with_context(|| format!("line {number} is damaged; remove the line"))
        };
        self.times = lines.map(read).collect::<Result<_>>()?;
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
    fn a_dead_proxy_uses_up_no_try() {
        let [server, proxy] = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let addresses = [&server, &proxy].map(|listener| listener.local_addr().unwrap());
        let [target, through] = addresses.map(leafscore_core::Target::from);
        std::thread::spawn(move || proxy.incoming().take(2).for_each(drop));
        let folder = tempfile::tempdir().unwrap();
        let attempt = |proxy, milliseconds| {
            let timeout = std::time::Duration::from_millis(milliseconds);
            let probe = || crate::fetch(&crate::Request { target: &target, sni: None, proxy, timeout });
            let mut tried = Tried::open(folder.path().join("probes"), false).unwrap();
            tried.attempt(addresses[0], 1000, probe).unwrap().is_some()
        };
        assert!(attempt(Some(&through), 5000) && attempt(Some(&through), 5000));
        assert!(attempt(None, 50) && !attempt(None, 50));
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
