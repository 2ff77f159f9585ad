//! Reading and writing the engine's files. None of this runs on the packet path.

use atomic_write_file::AtomicWriteFile;
use std::{
    fmt, fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

/// A hundred times the size of the largest list in use.
const MAX_FILE_BYTES: u64 = 128 * 1024 * 1024;

/// What is wrong with a file, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Problem {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl Problem {
    /// `line` counts from one.
    pub fn new(path: &Path, line: Option<usize>, message: impl ToString) -> Self {
        Self { path: path.into(), line, message: message.to_string() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.path.display())?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))?;
        write!(out, ": {}", self.message)
    }
}

impl std::error::Error for Problem {}

/// Changes when a file is written, replaced or removed.
pub type Stamp = Option<(SystemTime, u64, u64)>;

/// `None` for a file that is not there.
pub fn stamp(path: &Path) -> Stamp {
    use std::os::unix::fs::MetadataExt;
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len(), metadata.ino()))
}

/// A whole file, up to a limit.
pub fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    match fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            Err(Problem::new(path, None, "the file is larger than 128 MiB"))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err(Problem::new(path, None, error)),
    }
}

/// With every kind of line end made a newline.
pub fn decode(file: &[u8]) -> String {
    encoding_rs::UTF_8.decode(file).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// Replaces a file whole or not at all. It keeps its mode and owner, and a link to it stays a link.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Problem> {
    let attempt = || -> io::Result<()> {
        let mut file = AtomicWriteFile::open(behind_links(path))?;
        file.write_all(bytes)?;
        file.commit()
    };
    attempt().map_err(|error| Problem::new(path, None, format!("cannot write: {error}")))
}

/// Makes other processes that ask for it wait until the result is dropped. The file itself gets
/// replaced, so the lock is on its folder.
pub(crate) fn lock(path: &Path) -> Result<fs::File, Problem> {
    let folder = fs::File::open(behind_links(path).with_file_name("."));
    let locked = folder.and_then(|folder| folder.lock().map(|()| folder));
    locked.map_err(|error| Problem::new(path, None, format!("cannot write: {error}")))
}

/// Unlike `canonicalize`, it follows a link to a file that is not there yet.
fn behind_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(40).last().unwrap_or_default()
}

/// Reads the files of one load, and notes each one's stamp and problems.
#[derive(Default)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Loader {
    pub stamps: Vec<(PathBuf, Stamp)>,
    pub problems: Vec<Problem>,
}

impl Loader {
    /// A file of garbage is reported by its first lines only.
    const MAX_PROBLEMS_IN_A_FILE: usize = 20;

    /// `None` after noting why the file cannot be read.
    pub fn bytes(&mut self, path: &Path) -> Option<Vec<u8>> {
        self.stamps.push((path.into(), stamp(path)));
        read(path).map_err(|problem| self.problems.push(problem)).ok()
    }

    /// The same, as text.
    pub fn text(&mut self, path: &Path) -> Option<String> {
        self.bytes(path).as_deref().map(decode)
    }

    /// What `load` gives, or the old version if its files had a problem.
    pub(crate) fn renew<T>(&mut self, old: Option<&Arc<T>>, load: impl FnOnce(&mut Self) -> T) -> Arc<T> {
        let problems = self.problems.len();
        let new = load(self);
        old.filter(|_| self.problems.len() > problems).map_or_else(|| Arc::new(new), Arc::clone)
    }

    /// Notes a problem, unless the file has many already.
    pub fn report(&mut self, path: &Path, line: Option<usize>, message: impl ToString) {
        if self.problems.iter().filter(|problem| problem.path == path).count() < Self::MAX_PROBLEMS_IN_A_FILE
        {
            self.problems.push(Problem::new(path, line, message));
        }
    }
}
