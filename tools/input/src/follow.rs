//! Reads a live log for good, through rotation and truncation.

use crate::problem::MAX_LINE;
use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

const PAUSE: Duration = Duration::from_millis(200);
const CHUNK: usize = 64 * 1024;
/// The last bytes read. A file that no longer holds them in their place has been written anew.
const TAIL: usize = 1024;
/// Rotated files that are still watched, since a sensor writes on until it is told to reopen its log.
const MOST_ROTATED: usize = 16;
/// One that was deleted takes up disk for as long as it is watched.
const DELETED_PATIENCE: Duration = Duration::from_secs(600);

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

/// Gives whole lines, and never ends. The file need not exist yet.
pub struct Followed {
    path: PathBuf,
    present: Option<Part>,
    /// The oldest first.
    rotated: VecDeque<Part>,
    lines: VecDeque<u8>,
    report: Box<dyn FnMut(Gap) + Send>,
}

/// One of the files that the log has been.
struct Part {
    file: File,
    position: u64,
    tail: Vec<u8>,
    /// The start of a line, which must not run into another file's.
    unfinished: Vec<u8>,
    grown_at: Instant,
}

impl Followed {
    /// Starts at the file's first byte.
    pub fn new(path: PathBuf, report: impl FnMut(Gap) + Send + 'static) -> Self {
        Self {
            path,
            present: None,
            rotated: VecDeque::new(),
            lines: VecDeque::new(),
            report: Box::new(report),
        }
    }

    /// Returns whether anything happened.
    fn look(&mut self) -> io::Result<bool> {
        for place in 0..self.rotated.len() {
            let (is_surplus, part) = (self.rotated.len() > MOST_ROTATED, &mut self.rotated[place]);
            let is_gone = part.grown_at.elapsed() > DELETED_PATIENCE && part.file.metadata()?.nlink() == 0;
            match part.read_on(&mut self.lines)? {
                Some(1..) => return Ok(true),
                Some(0) if !is_surplus && !is_gone => {}
                _ => {
                    part.end_line(&mut self.lines);
                    return Ok(self.rotated.remove(place).is_some());
                }
            }
        }
        let Some(mut part) = self.present.take() else {
            self.present = if_found(File::open(&self.path))?.map(Part::new);
            return Ok(self.present.is_some());
        };
        let Some(length) = part.read_on(&mut self.lines)? else {
            self.after_truncation(part);
            return Ok(true);
        };
        let own = part.file.metadata()?.ino();
        if length == 0 && if_found(fs::metadata(&self.path))?.is_some_and(|named| named.ino() != own) {
            self.rotated.push_back(part);
            return Ok(true);
        }
        self.present = Some(part);
        Ok(length > 0)
    }

    /// Goes on in the newest file beside the log that holds what was last read of it.
    fn after_truncation(&mut self, mut part: Part) {
        let folder = self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let others = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let files = others.filter(|path| path.file_name() != self.path.file_name() && path.is_file());
        let copy = files
            .filter_map(|path| File::open(&path).ok().map(|file| (path, file)))
            .filter(|(_, file)| part.ends_in(file))
            .max_by_key(|(_, file)| file.metadata().and_then(|file| file.modified()).ok());
        if let Some((path, file)) = copy {
            self.rotated.push_back(Part { file, ..part });
            (self.report)(Gap::Copied(path));
        } else {
            part.end_line(&mut self.lines);
            (self.report)(Gap::Truncated(part.position));
        }
    }
}

impl Read for Followed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.lines.is_empty() {
            if !self.look()? {
                std::thread::sleep(PAUSE);
            }
        }
        self.lines.read(buffer)
    }
}

impl Part {
    fn new(file: File) -> Self {
        Self { file, position: 0, tail: Vec::new(), unfinished: Vec::new(), grown_at: Instant::now() }
    }

    /// Whether a file has the bytes that were last read, in the same place.
    fn ends_in(&self, file: &File) -> bool {
        let found = &mut [0; TAIL][..self.tail.len()];
        file.read_exact_at(found, self.position - self.tail.len() as u64).is_ok() && *found == self.tail
    }

    /// Adds the lines that are whole. Gives the bytes read, or `None` if the file was truncated.
    fn read_on(&mut self, lines: &mut VecDeque<u8>) -> io::Result<Option<usize>> {
        let mut buffer = [0; CHUNK];
        let length = self.file.read_at(&mut buffer, self.position)?;
        // Checked after the read, so that a truncation during it shows too.
        if !self.ends_in(&self.file) {
            return Ok(None);
        }
        if length > 0 {
            (self.position, self.grown_at) = (self.position + length as u64, Instant::now());
        }
        // A writer that does not append goes on at its old place, and leaves zeros before that.
        let zeros = buffer[..length].iter().take_while(|&&byte| byte == 0 && self.tail.is_empty()).count();
        let new = &buffer[zeros..length];
        self.tail.extend_from_slice(&new[new.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        self.unfinished.extend_from_slice(new);
        let whole = match memchr::memrchr2(b'\n', b'\r', new) {
            Some(end) => self.unfinished.len() - new.len() + end + 1,
            None if self.unfinished.len() > MAX_LINE => self.unfinished.len(),
            None => 0,
        };
        lines.extend(self.unfinished.drain(..whole));
        Ok(Some(length))
    }

    /// Half a line is given as it is, to be reported.
    fn end_line(&mut self, lines: &mut VecDeque<u8>) {
        if !self.unfinished.is_empty() {
            lines.extend(self.unfinished.drain(..).chain([b'\n']));
        }
    }
}

fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
