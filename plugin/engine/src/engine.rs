//! A connection's handshake to its verdict.

use crate::{
    Counter, Counters, Entry, Problem, Settings,
    anomaly::{Anomaly, Position},
    files::{self, Loader, Stamp},
    memory::{Memory, Visit},
    snapshot::Snapshot,
};
use arc_swap::ArcSwap;
use leafscore_core::{Basis, Hidden, Level, Model, Observation, Verdict, verdict::Label};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

/// The part of a verdict that does not depend on earlier connections.
pub struct Assessment {
    verdict: Verdict,
    pub entry: Option<Arc<Entry>>,
    visit: Option<Visit>,
    position: Option<Position>,
}

pub struct Judgement {
    pub verdict: Verdict,
    /// What is remembered of the server changed, which the rest of a cluster should hear.
    pub is_news: bool,
}

/// Any number of threads may share an engine. Judging never blocks and does no I/O.
pub struct Engine {
    pub counters: Counters,
    pub(crate) settings: Settings,
    snapshot: ArcSwap<Snapshot>,
    /// The files as they were at the last attempt to load them.
    stamps: Mutex<Vec<(PathBuf, Stamp)>>,
    memory: Memory,
    anomaly: Option<Anomaly>,
    /// A state file that could not be read is someone's data, and is never overwritten.
    may_save: bool,
}

impl Engine {
    /// Always gives an engine: what cannot be loaded is left out, and is among the problems.
    pub fn new(settings: Settings) -> (Self, Vec<Problem>) {
        let mut loader = Loader::default();
        let snapshot = Snapshot::load(&settings, None, &mut loader);
        let anomaly = settings.anomaly.then(Anomaly::new);
        let restored = match (&anomaly, settings.state.as_deref().filter(|path| path.exists())) {
            (Some(anomaly), Some(path)) => files::read(path).and_then(|file| {
                anomaly
                    .restore(&file)
                    .map_err(|error| Problem::new(path, None, format!("{error}; remove it to start anew")))
            }),
            _ => Ok(()),
        };
        let engine = Self {
            counters: Counters::default(),
            snapshot: ArcSwap::from_pointee(snapshot),
            stamps: Mutex::new(loader.stamps),
            memory: Memory::new(settings.remember_hours),
            may_save: restored.is_ok(),
            anomaly,
            settings,
        };
        loader.problems.extend(restored.err());
        engine.counters.add(Counter::LoadErrors, loader.problems.len() as u64);
        (engine, loader.problems)
    }

    pub fn home_net(&self) -> &crate::HomeNet {
        &self.settings.home_net
    }

    pub fn model_id(&self) -> Label {
        self.snapshot.load().model.id
    }

    /// Whether more of a hello than its SNI matters to a certificate's verdict.
    pub fn reads_hello(&self) -> bool {
        self.snapshot.load().reads_hello()
    }

    /// Judges a connection, and learns from it.
    pub fn judge(&self, seen: &Observation<'_>) -> Judgement {
        self.conclude(self.assess(seen), seen)
    }

    /// Judges a certificate that was not seen in traffic: nothing is learned or remembered.
    pub fn score(&self, seen: &Observation<'_>) -> Verdict {
        let snapshot = self.snapshot.load();
        snapshot.judge(snapshot.entry(seen, self.anomaly.as_ref(), &self.counters).as_deref(), seen)
    }

    /// The model for certificates of which only a log's fields are known.
    pub fn fields_model(&self) -> Arc<Model> {
        Arc::clone(&crate::snapshot::FIELDS)
    }

    pub fn model(&self) -> Arc<Model> {
        self.snapshot.load().model.clone()
    }

    /// The first half of [`Self::judge`], which may run in any order.
    pub fn assess(&self, seen: &Observation<'_>) -> Assessment {
        let snapshot = self.snapshot.load();
        let entry = snapshot.entry(seen, self.anomaly.as_ref(), &self.counters);
        let verdict = snapshot.judge(entry.as_deref(), seen);
        let shown = entry.as_deref().filter(|_| verdict.hidden.is_none());
        let position = self.anomaly.as_ref().map(|anomaly| anomaly.locate(shown, seen));
        Assessment { verdict, entry, visit: self.memory.visit(seen), position }
    }

    /// The second half of [`Self::judge`]. The same order of connections gives the same verdicts.
    pub fn conclude(&self, assessment: Assessment, seen: &Observation<'_>) -> Judgement {
        let Assessment { mut verdict, visit, position, .. } = assessment;
        let is_news = visit.is_some_and(|visit| self.update_memory(visit, &verdict, seen));
        if let Some(recalled) = visit.and_then(|visit| self.recall(visit, &verdict, seen)) {
            verdict = recalled;
            self.counters.add(Counter::Remembered, 1);
        }
        if let Some((anomaly, position)) = self.anomaly.as_ref().zip(position) {
            anomaly.observe(&position, &mut verdict);
        }
        self.counters.add(verdict.level().into(), 1);
        self.counters.add(Counter::Allowed, verdict.allowed.is_some().into());
        self.counters.add(Counter::LimitsHit, seen.handshake.over_limit.into());
        if let Some(why) = verdict.hidden {
            self.counters.add(why.into(), 1);
        }
        Judgement { verdict, is_news }
    }

    /// Takes in a certificate that another sensor of a cluster saw.
    pub fn hear_of(&self, seen: &Observation<'_>) {
        if let Some(visit) = self.memory.visit(seen) {
            self.update_memory(visit, &self.score(seen), seen);
        }
    }

    /// The files' stamps, if any differs from the last attempt to load it.
    pub(crate) fn changed_files(&self) -> Option<Vec<Stamp>> {
        let known = self.stamps.lock().unwrap_or_else(PoisonError::into_inner);
        let now: Vec<Stamp> = known.iter().map(|(path, _)| files::stamp(path)).collect();
        known.iter().map(|(_, stamp)| stamp).ne(&now).then_some(now)
    }

    /// Reads the model and lists again. One with a problem stays as it was. This blocks, so it is
    /// never called on the packet path.
    pub fn reload(&self) -> Vec<Problem> {
        let mut stamps = self.stamps.lock().unwrap_or_else(PoisonError::into_inner);
        let mut loader = Loader::default();
        let snapshot = Snapshot::load(&self.settings, Some(&self.snapshot.load_full()), &mut loader);
        *stamps = loader.stamps;
        let old = self.snapshot.swap(Arc::new(snapshot));
        self.counters.add(Counter::Reloads, loader.problems.is_empty().into());
        self.counters.add(Counter::LoadErrors, loader.problems.len() as u64);
        // Whoever lets go last frees the old cache, and that must not be a packet thread.
        while Arc::strong_count(&old) > 1 {
            std::thread::yield_now();
        }
        loader.problems
    }

    /// Writes the state file, if the settings name one. This blocks.
    pub fn save(&self) -> Result<(), Problem> {
        match (&self.anomaly, &self.settings.state) {
            (Some(anomaly), Some(path)) if self.may_save => files::write(path, &anomaly.save()),
            _ => Ok(()),
        }
    }

    fn update_memory(&self, visit: Visit, verdict: &Verdict, seen: &Observation<'_>) -> bool {
        match verdict.level() {
            Level::Unscored => false,
            Level::Benign => self.memory.forget(visit),
            Level::Suspicious | Level::Malicious => self.memory.store(visit, seen.handshake),
        }
    }

    fn recall(&self, visit: Visit, unscored: &Verdict, seen: &Observation<'_>) -> Option<Verdict> {
        let hidden =
            unscored.hidden.filter(|why| matches!(why, Hidden::Tls13 | Hidden::Quic | Hidden::Resumed));
        let sighting = hidden.and_then(|_| self.memory.recall(visit))?;
        let earlier =
            self.score(&Observation { handshake: &sighting.handshake, time: Some(sighting.time), ..*seen });
        matches!(earlier.level(), Level::Suspicious | Level::Malicious).then_some(Verdict {
            basis: Some(Basis::Remembered),
            hidden,
            ..earlier
        })
    }
}
