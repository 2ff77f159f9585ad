//! The engine's life: starting, reloading and saving.

use crate::{
    Counter, Counters, Problem, Settings,
    files::{self, Loader, Stamp},
    snapshot::Snapshot,
    state::State,
};
use arc_swap::ArcSwap;
use leafscore_core::{HomeNet, Model, Observation, evidence::Setting, verdict::Label};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

/// Any number of threads may share an engine. Judging never blocks and does no I/O.
pub struct Engine {
    /// What it has seen so far.
    pub counters: Counters,
    pub(crate) settings: Settings,
    pub(crate) snapshot: ArcSwap<Snapshot>,
    sensor_home: ArcSwap<HomeNet>,
    /// The files as they were at the last attempt to load them.
    stamps: Mutex<Vec<(PathBuf, Stamp)>>,
    pub(crate) state: State,
}

impl Engine {
    /// Always gives an engine: what cannot be loaded is left out, and is among the problems.
    pub fn new(settings: Settings) -> (Self, Vec<Problem>) {
        let mut loader = Loader::default();
        let snapshot = Snapshot::load(&settings, None, &mut loader);
        let state = State::new(&settings);
        loader.problems.extend(settings.state.as_ref().and_then(|path| state.load(path, true).err()));
        let engine = Self {
            counters: Counters::default(),
            snapshot: ArcSwap::from_pointee(snapshot),
            sensor_home: ArcSwap::default(),
            stamps: Mutex::new(loader.stamps),
            state,
            settings,
        };
        engine.counters.add(Counter::LoadErrors, loader.problems.len() as u64);
        (engine, loader.problems)
    }

    /// The `home-net` setting. Ask [`Self::setting`] where a connection's server is.
    pub fn home_net(&self) -> &HomeNet {
        &self.settings.home_net
    }

    /// Gives the sensor's own networks, which count unless `home-net` is set.
    pub fn set_sensor_home(&self, home: HomeNet) {
        self.sensor_home.store(home.into());
    }

    /// The identifier of the model in force.
    pub fn model_id(&self) -> Label {
        self.snapshot.load().model.id
    }

    /// Where a connection's server is, by `home-net`, and how it was asked for.
    pub fn setting(&self, seen: &Observation<'_>) -> Setting {
        Setting::of(seen, |address| match seen.home {
            _ if self.settings.home_net.is_set() => self.settings.home_net.contains(address),
            Some(home) => home.contains(address),
            None => self.sensor_home.load().contains(address),
        })
    }

    /// Whether the chain that was shown leads to a public root, and covers the name.
    pub fn vouches_for(&self, seen: &Observation<'_>, name: &str) -> bool {
        self.snapshot.load().vouches_for(seen, name, &self.counters)
    }

    /// The model for certificates of which only a log's fields are known.
    pub fn fields_model(&self) -> Arc<Model> {
        Arc::clone(&crate::snapshot::FIELDS)
    }

    /// The model in force.
    pub fn model(&self) -> Arc<Model> {
        self.snapshot.load().model.clone()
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
        self.settings.state.as_ref().map_or(Ok(()), |path| self.state.save(path))
    }
}
