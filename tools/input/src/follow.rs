//! Reads a live log for good, through rotation and truncation.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

const PAUSE: Duration = Duration::from_millis(200);
/// The last bytes read. A file that no longer holds them in their place has been written anew.
const TAIL: usize = 1024;

/// Lines that may never be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Gap {
    /// The copy that `copytruncate` made was found.
    #[error("the log was copied and truncated; the rest was read from {}, but lines written while it was being copied are in neither file", .0.display())]
    Copied(PathBuf),
    /// No copy was found.
    #[error(
        "the log was truncated after byte {0}, and no plain copy of it lies beside it; any later lines were not read"
    )]
    Truncated(u64),
}

enum Arrived {
    Bytes(usize),
    Zeros,
    Truncation,
}

/// Never ends. The file need not exist yet.
pub struct Followed {
    path: PathBuf,
    /// The log or, until its end, the copy that was made of it.
    file: Option<File>,
    is_copy: bool,
    position: u64,
    tail: Vec<u8>,
    /// Quiet checks of a file that was rotated away. Its writer may take a moment to let go.
    checks_since_rotation: u8,
    report: Box<dyn FnMut(Gap) + Send>,
}

impl Followed {
    /// Starts at the file's first byte.
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            is_copy: false,
            position: 0,
            tail: Vec::new(),
            checks_since_rotation: 0,
            report: Box::new(drop),
        }
    }

    /// Has each gap reported.
    pub fn reporting(self, report: impl FnMut(Gap) + Send + 'static) -> Self {
        Self { report: Box::new(report), ..self }
    }

    fn holds_tail(&self, file: &File) -> bool {
        let found = &mut [0; TAIL][..self.tail.len()];
        file.read_exact_at(found, self.position - self.tail.len() as u64).is_ok() && *found == self.tail
    }

    /// The newest file beside the log that holds what was last read of it.
    fn find_copy(&self) -> Option<(PathBuf, File)> {
        let folder = self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let others = fs::read_dir(folder)
            .ok()?
            .flatten()
            .filter(|entry| Some(&*entry.file_name()) != self.path.file_name());
        let files = others.map(|entry| entry.path()).filter(|path| path.is_file());
        let opened = files.filter_map(|path| File::open(&path).ok().map(|file| (path, file)));
        opened
            .filter(|(_, file)| self.holds_tail(file))
            .max_by_key(|(_, file)| file.metadata().and_then(|file| file.modified()).ok())
    }

    /// Whether the path names another file, which is to be read from its start.
    fn is_replaced(&mut self) -> io::Result<bool> {
        let named = match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            named => named?,
        };
        let Some(file) = self.file.as_ref().filter(|_| !self.is_copy) else { return Ok(true) };
        if file.metadata()?.ino() == named.ino() {
            return Ok(false);
        }
        self.checks_since_rotation += 1;
        Ok(self.checks_since_rotation > 3 && named.len() > 0 || self.checks_since_rotation > 50)
    }

    fn read_on(&mut self, buffer: &mut [u8]) -> io::Result<Arrived> {
        let Some(file) = &self.file else { return Ok(Arrived::Bytes(0)) };
        let length = file.read_at(buffer, self.position)?;
        // Checked after the read, so that a truncation during it shows too.
        if !self.holds_tail(file) {
            return Ok(Arrived::Truncation);
        }
        self.position += length as u64;
        // A writer that does not append goes on at its old place, and leaves zeros before that.
        let zeros = buffer[..length].iter().take_while(|&&byte| byte == 0 && self.tail.is_empty()).count();
        buffer.copy_within(zeros..length, 0);
        if zeros > 0 && zeros == length {
            return Ok(Arrived::Zeros);
        }
        let new = &buffer[..length - zeros];
        self.tail.extend_from_slice(&new[new.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        Ok(Arrived::Bytes(new.len()))
    }
}

impl Read for Followed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            match self.read_on(buffer)? {
                Arrived::Zeros => continue,
                Arrived::Bytes(0) if !self.is_replaced()? => {
                    std::thread::sleep(PAUSE);
                    continue;
                }
                Arrived::Bytes(0) => {}
                Arrived::Bytes(length) => {
                    self.checks_since_rotation = 0;
                    return Ok(length);
                }
                Arrived::Truncation => match self.find_copy() {
                    Some((path, copy)) => {
                        (self.file, self.is_copy) = (Some(copy), true);
                        (self.report)(Gap::Copied(path));
                        continue;
                    }
                    None => (self.report)(Gap::Truncated(self.position)),
                },
            }
            (self.file, self.is_copy) = (Some(File::open(&self.path)?), false);
            (self.position, self.checks_since_rotation) = (0, 0);
            // Half a line must not spoil the new file's first.
            if std::mem::take(&mut self.tail).last().is_some_and(|&last| last != b'\n') {
                buffer[0] = b'\n';
                return Ok(1);
            }
        }
        Ok(0)
    }
}
