//! Finds the files to read, puts them in order, and keeps an account of what failed.

use crate::sniff::{self, Input};
use std::{
    collections::HashSet,
    fmt::Display,
    fs::{File, Metadata},
    io::{self, IsTerminal, Read},
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
};

const STANDARD_INPUT: &str = "-";
const PROBLEMS_KEPT: usize = 1000;
/// All the certificates in files of this size fit in memory at once, even if they are compressed.
const FEW_CERTIFICATES: u64 = 16 * 1024 * 1024;
/// What SQLite keeps beside a database.
const SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];

pub trait Console: Send + Sync {
    /// Shows a message.
    fn say(&self, message: &str);

    /// So many bytes are about to be read.
    fn expect(&self, _bytes: u64) {}

    /// Wraps a file, to show the progress in it.
    fn watch(&self, file: File) -> Box<dyn Read + Send> {
        Box::new(file)
    }
}

pub struct Account {
    pub(crate) console: Arc<dyn Console>,
    pub inputs: Vec<String>,
    /// What could not be read or was passed over, as it was said.
    pub problems: Vec<String>,
    /// Files and lines that could not be read.
    pub failures: usize,
}

impl Account {
    pub(crate) fn new(console: Arc<dyn Console>) -> Self {
        Self { console, inputs: Vec::new(), problems: Vec::new(), failures: 0 }
    }

    pub(crate) fn say(&mut self, message: String) {
        self.console.say(&message);
        if self.problems.len() < PROBLEMS_KEPT {
            self.problems.push(message);
        }
    }

    pub(crate) fn fail(&mut self, path: &Path, error: impl Display) {
        self.failures += 1;
        self.say(format!("{}: {error}", name(&path.to_string_lossy())));
    }
}

/// Folders are read in order of name, without their hidden files, and each file in them once.
/// It leaves out `written`, and the files that standard output and error go to.
pub fn find(
    arguments: &[PathBuf],
    written: Option<&Path>,
    account: &mut Account,
) -> anyhow::Result<Vec<PathBuf>> {
    if arguments.is_empty() {
        anyhow::ensure!(!io::stdin().is_terminal(), "name a file or a folder, or pipe one in");
        return Ok(vec![STANDARD_INPUT.into()]);
    }
    let outputs = [io::stdout().as_fd(), io::stderr().as_fd()]
        .map(|output| File::from(output.try_clone_to_owned()?).metadata());
    let outputs = outputs.into_iter().chain(written.map(Path::metadata)).flatten();
    let outputs: HashSet<_> = outputs.filter(Metadata::is_file).map(|file| identity(&file)).collect();
    let (mut paths, mut seen) = (Vec::new(), outputs.clone());
    for argument in in_numbered_order(arguments) {
        match argument.metadata() {
            Ok(folder) if folder.is_dir() => paths.extend(in_folder(argument, &mut seen, account)),
            Ok(file) if outputs.contains(&identity(&file)) => {
                account.console.say(&format!("{}: not read, since it is being written", argument.display()));
            }
            _ if is_side_file(argument) => {}
            _ => paths.push(argument.into()),
        }
    }
    Ok(paths)
}

fn in_folder(folder: &Path, seen: &mut HashSet<(u64, u64)>, account: &mut Account) -> Vec<PathBuf> {
    let (mut paths, mut has_known) = (Vec::new(), false);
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
            Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
            Err(error) if error.loop_ancestor().is_none() => account.fail(folder, error),
            _ => {}
        }
    }
    if paths.is_empty() && !has_known {
        account.fail(folder, "the folder holds no file");
    }
    paths
}

/// Databases go first. Logs that ssl.log refers to go before all the others or, if they are large,
/// before those of their folder.
pub fn put_references_first(paths: &mut Vec<PathBuf>) {
    if paths.len() < 2 {
        return;
    }
    let databases: Vec<_> = paths.extract_if(.., |path| path.is_file() && sniff::is_database(path)).collect();
    let mut logs: Vec<_> = paths.drain(..).map(|path| (!tells_of_later_rows(&path), path)).collect();
    let first = logs.iter().filter(|(is_later, _)| !is_later).filter_map(|(_, path)| path.metadata().ok());
    let are_large = first.map(|file| file.len()).sum::<u64>() > FEW_CERTIFICATES;
    let folder = |path: &Path| path.parent().map(natural);
    let mixed: HashSet<_> =
        logs.iter().filter(|(is_later, _)| *is_later).map(|(_, path)| folder(path)).collect();
    logs.sort_by_cached_key(|(is_later, path)| {
        (Some(folder(path)).filter(|folder| are_large && mixed.contains(folder)), *is_later)
    });
    paths.extend(databases.into_iter().chain(logs.into_iter().map(|(_, path)| path)));
}

/// The rows of ssl.log refer to certificates, and share their `uid` with those of some other logs.
fn tells_of_later_rows(path: &Path) -> bool {
    let name = lower_name(path);
    name.contains("x509")
        || ["http", "socks", "conn"].iter().any(|log| name.starts_with(log)) && name.contains(".log")
        || !name.starts_with("ssl") && path.is_file() && sniff::lists_certificates(path)
}

pub fn lower_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn open(path: &Path, console: &dyn Console) -> io::Result<Input<'static>> {
    Ok(if path == STANDARD_INPUT { Box::new(io::stdin()) } else { console.watch(File::open(path)?) })
}

pub fn name(file: &str) -> &str {
    if file == STANDARD_INPUT { "standard input" } else { file }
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
    let name = path.as_os_str().as_encoded_bytes();
    let name =
        [&b".gz"[..], b".zst", b".xz"].iter().find_map(|ending| name.strip_suffix(*ending)).unwrap_or(name);
    let split = |part: &[u8]| {
        let (text, digits) = part.split_at(part.partition_point(|byte| !byte.is_ascii_digit()));
        (text.into(), String::from_utf8_lossy(digits).parse().ok())
    };
    name.chunk_by(|a, b| !a.is_ascii_digit() || b.is_ascii_digit()).map(split).collect()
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
