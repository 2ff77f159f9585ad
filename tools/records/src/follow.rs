//! Reads a live log for good, through rotation and truncation.

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::Duration,
};

const PAUSE: Duration = Duration::from_millis(200);

/// Never ends. The file need not exist yet.
pub struct Followed {
    path: PathBuf,
    file: Option<File>,
    /// Quiet checks of a file that was rotated away. Its writer may take a moment to let go.
    checks_since_rotation: u8,
    is_mid_line: bool,
}

impl Followed {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, checks_since_rotation: 0, is_mid_line: false }
    }

    /// Whether there is another file to read from its start.
    fn is_replaced(&mut self) -> io::Result<bool> {
        let named = match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            named => named?,
        };
        let Some(file) = &mut self.file else { return Ok(true) };
        if file.metadata()?.ino() == named.ino() {
            return Ok(named.len() < file.stream_position()?);
        }
        self.checks_since_rotation += 1;
        Ok(self.checks_since_rotation > 3 && named.len() > 0 || self.checks_since_rotation > 50)
    }
}

impl Read for Followed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.file.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
            if length > 0 || buffer.is_empty() {
                (self.checks_since_rotation, self.is_mid_line) = (0, buffer[..length].last() != Some(&b'\n'));
                return Ok(length);
            }
            if !self.is_replaced()? {
                std::thread::sleep(PAUSE);
                continue;
            }
            (self.file, self.checks_since_rotation) = (Some(File::open(&self.path)?), 0);
            // Half a line must not spoil the new file's first.
            if std::mem::take(&mut self.is_mid_line) {
                buffer[0] = b'\n';
                return Ok(1);
            }
        }
    }
}
