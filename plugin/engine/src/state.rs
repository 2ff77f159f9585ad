//! All that the engine learns from traffic, and the file that keeps it across restarts.

use crate::{
    Problem, Settings,
    anomaly::{Anomaly, Learned},
    files::{self, Stamp},
    history::{History, Saved},
    memory::{Memory, Sighting},
};
use leafscore_core::stored::{Format, FormatError};
use std::{
    path::Path,
    sync::{Mutex, PoisonError},
};

/// It holds positions in the anomaly trees. Any change to their features, ranges, seed or layout
/// needs a new version, and the old one's trees kept until its state ages out.
const FORMAT: Format = Format { name: "state", version: 3 };

type Body = (Option<Learned>, Vec<Sighting>, Option<Saved>);

pub struct State {
    pub memory: Memory,
    pub history: History,
    pub anomaly: Option<Anomaly>,
    file: Mutex<File>,
}

/// The file as this process last read or wrote it.
#[derive(Default)]
struct File {
    stamp: Stamp,
    /// What it held while `anomaly` is off, which is saved again as it was.
    unused_anomaly: Option<Learned>,
}

impl State {
    pub fn new(settings: &Settings) -> Self {
        Self {
            memory: Memory::new(settings.remember_hours, settings.hasher()),
            history: History::new(settings),
            anomaly: settings.anomaly.then(Anomaly::new),
            file: Mutex::default(),
        }
    }

    /// Adds what the file holds, if it has changed since this process last read or wrote it. Two
    /// sets of anomaly trees cannot be added up, so those are taken only at the start.
    pub fn load(&self, path: &Path, is_start: bool) -> Result<(), Problem> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(stamp) = files::stamp(path).filter(|&stamp| Some(stamp) != file.stamp) else {
            return Ok(());
        };
        let restore = |(learned, sightings, history): Body| {
            history.map_or(Ok(()), |saved| self.history.restore(saved)).map_err(|_| FormatError::Damaged)?;
            self.memory.restore(sightings);
            match (&self.anomaly, learned) {
                (Some(anomaly), Some(learned)) if is_start => anomaly.restore(learned)?,
                (Some(_), _) => {}
                (None, learned) => file.unused_anomaly = learned,
            }
            Ok(())
        };
        let restored = decode(&files::read(path)?).and_then(restore);
        restored.map_err(|error| Problem::new(path, None, format!("{error}; remove it to start anew")))?;
        file.stamp = Some(stamp);
        Ok(())
    }

    /// Keeps what other processes have saved meanwhile. A file that cannot be read is someone's
    /// data, and is never overwritten.
    pub fn save(&self, path: &Path) -> Result<(), Problem> {
        let _others_wait = files::lock(path)?;
        self.load(path, false)?;
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let learned = self.anomaly.as_ref().map(Anomaly::save).or_else(|| file.unused_anomaly.clone());
        let body: Body = (learned, self.memory.save(), Some(self.history.save()));
        files::write(path, &FORMAT.encode(&body))?;
        file.stamp = files::stamp(path);
        Ok(())
    }
}

fn decode(file: &[u8]) -> Result<Body, FormatError> {
    let body = FORMAT.open(file)?;
    match body.version {
        1 => Ok((Some(body.decode()?), Vec::new(), None)),
        2 => body.decode().map(|(learned, sightings)| (learned, sightings, None)),
        _ => body.decode(),
    }
}
