//! Files, folders and standard input, with a progress bar and a note of what failed.

use crate::output;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::{
    collections::{HashSet, VecDeque},
    fmt::Display,
    fs::{File, Metadata},
    io::{self, IsTerminal, Read},
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

const STANDARD_INPUT: &str = "-";
/// Less than this is over before a bar could be read.
const LONG_WORK: u64 = 64 * 1024 * 1024;

/// All the certificates in files of this size fit in memory at once, even if they are compressed.
const FEW_CERTIFICATES: u64 = 16 * 1024 * 1024;
/// What SQLite keeps beside a database.
const SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];

pub type Input = Box<dyn Read + Send>;

pub struct Inputs {
    paths: VecDeque<PathBuf>,
    bar: ProgressBar,
    pub failures: usize,
    /// The messages about them.
    pub problems: Vec<String>,
}

impl Inputs {
    /// Folders are read in order of name, without their hidden files, and each file in them once.
    pub fn find(arguments: &[PathBuf]) -> anyhow::Result<Self> {
        Self::find_without(arguments, None)
    }

    /// Leaves out `written`, as it does the files that standard output and error go to.
    pub fn find_without(arguments: &[PathBuf], written: Option<&Path>) -> anyhow::Result<Self> {
        if arguments.is_empty() && io::stdin().is_terminal() {
            anyhow::bail!("name a file or a folder, or pipe one in");
        }
        let mut inputs =
            Self { paths: VecDeque::new(), bar: ProgressBar::hidden(), failures: 0, problems: Vec::new() };
        let outputs = [io::stdout().as_fd(), io::stderr().as_fd()]
            .map(|output| File::from(output.try_clone_to_owned()?).metadata());
        let outputs = outputs.into_iter().chain(written.map(Path::metadata)).flatten();
        let outputs: HashSet<_> = outputs.filter(Metadata::is_file).map(|file| identity(&file)).collect();
        let mut seen = outputs.clone();
        for argument in in_numbered_order(arguments) {
            match argument.metadata() {
                Ok(folder) if folder.is_dir() => inputs.add_folder(argument, &mut seen),
                Ok(file) if outputs.contains(&identity(&file)) => {
                    output::message(&format!("{}: not read, since it is being written", argument.display()));
                }
                _ if is_side_file(argument) => {}
                _ => inputs.paths.push_back(argument.into()),
            }
        }
        if arguments.is_empty() {
            inputs.paths.push_back(STANDARD_INPUT.into());
        }
        let bytes = inputs.paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
        // Results on the same terminal would tear the bar, and show progress themselves.
        if bytes >= LONG_WORK && !io::stdout().is_terminal() {
            let style =
                ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")?;
            inputs.bar =
                ProgressBar::with_draw_target(Some(bytes), ProgressDrawTarget::stderr()).with_style(style);
        }
        Ok(inputs)
    }

    fn add_folder(&mut self, folder: &Path, seen: &mut HashSet<(u64, u64)>) {
        let (before, mut has_known) = (self.paths.len(), false);
        let is_new = |entry: &walkdir::DirEntry| {
            let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_known = !is_hidden && entry.metadata().is_ok_and(|found| !seen.insert(identity(&found)));
            has_known |= is_known;
            !is_hidden && !is_known && !is_side_file(entry.path())
        };
        let walk = walkdir::WalkDir::new(folder)
            .follow_links(true)
            .sort_by_key(|entry| natural(entry.file_name().as_ref()));
        for entry in walk.into_iter().filter_entry(is_new) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => self.paths.push_back(entry.into_path()),
                Err(error) if error.loop_ancestor().is_none() => self.fail(folder, error),
                _ => {}
            }
        }
        if self.paths.len() == before && !has_known {
            self.fail(folder, "the folder holds no file");
        }
    }

    /// Puts some files before all the others or, if they are large, before those of their folder.
    pub fn put_first(&mut self, is_first: impl Fn(&Path) -> bool) {
        if self.paths.len() < 2 {
            return;
        }
        let mut paths: Vec<_> = self.paths.drain(..).map(|path| (!is_first(&path), path)).collect();
        let first =
            paths.iter().filter(|(is_later, _)| !is_later).filter_map(|(_, path)| path.metadata().ok());
        let are_large = first.map(|file| file.len()).sum::<u64>() > FEW_CERTIFICATES;
        let mixed: HashSet<_> = paths
            .iter()
            .filter(|(is_later, _)| *is_later)
            .map(|(_, path)| path.parent().map(natural))
            .collect();
        paths.sort_by_cached_key(|(is_later, path)| {
            (
                path.parent()
                    .map(natural)
                    .filter(|folder| are_large && mixed.contains(&Some(folder.clone()))),
                *is_later,
            )
        });
        self.paths.extend(paths.into_iter().map(|(_, path)| path));
    }

    /// The next input that opens. One that does not is reported.
    pub fn open_next(&mut self) -> Option<(PathBuf, Input)> {
        while let Some(path) = self.paths.pop_front() {
            match path.to_str() {
                Some(STANDARD_INPUT) => return Some((path, Box::new(io::stdin()))),
                _ => match File::open(&path) {
                    Ok(file) => return Some((path, Box::new(self.bar.wrap_read(file)))),
                    Err(error) => self.fail(&path, error),
                },
            }
        }
        self.bar.finish_and_clear();
        None
    }

    pub fn fail(&mut self, path: &Path, error: impl Display) {
        self.failures += 1;
        let message = format!("{}: {error:#}", name(path));
        self.bar.suspend(|| output::message(&message));
        self.problems.push(message);
    }
}

/// What to call an input in a message.
pub fn name(path: &Path) -> std::path::Display<'_> {
    if path.to_str() == Some(STANDARD_INPUT) { Path::new("standard input") } else { path }.display()
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

fn is_side_file(path: &Path) -> bool {
    let database = |ending| path.to_str()?.strip_suffix(ending);
    SIDE_FILES.into_iter().filter_map(database).any(|database| Path::new(database).is_file())
}

/// A key by which numbers in names go by their value: `tcpdump -C` writes x.pcap, x.pcap1 ... x.pcap10.
/// Each part is some text and the number after it.
fn natural(path: &Path) -> Vec<(Vec<u8>, Option<u128>)> {
    let mut parts = vec![(Vec::new(), None::<u128>)];
    let name = path.as_os_str().as_encoded_bytes();
    for &byte in
        [&b".gz"[..], b".zst", b".xz"].iter().find_map(|ending| name.strip_suffix(*ending)).unwrap_or(name)
    {
        match (char::from(byte).to_digit(10), parts.last_mut()) {
            (Some(digit), Some((_, number))) => {
                *number = Some(number.unwrap_or(0).saturating_mul(10).saturating_add(digit.into()));
            }
            (None, Some((text, None))) => text.push(byte),
            _ => parts.push((vec![byte], None)),
        }
    }
    parts
}

/// A shell's `x.pcap*` puts file 10 before file 2. Other arguments keep the order that they were given in.
fn in_numbered_order(arguments: &[PathBuf]) -> Vec<&PathBuf> {
    let letters = |path: &Path| natural(path).into_iter().flat_map(|part| part.0).collect::<Vec<_>>();
    let mut ordered: Vec<_> = arguments.iter().collect();
    for series in ordered.chunk_by_mut(|a, b| letters(a) == letters(b)) {
        if series.len() > 2 && series.iter().any(|path| path.as_os_str().len() != series[0].as_os_str().len())
        {
            series.sort_by_cached_key(|path| natural(path));
        }
    }
    ordered
}
