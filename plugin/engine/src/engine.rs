//! A connection's handshake to its verdict.

use crate::{
    Counter, Counters, Entry, Problem, Settings,
    anomaly::Position,
    files::{self, Loader, Stamp},
    memory::Visit,
    snapshot::Snapshot,
    state::State,
};
use arc_swap::ArcSwap;
use leafscore_core::{
    Basis, Hidden, HomeNet, Level, Model, Observation, Reason, Verdict,
    evidence::{Setting, is_small},
    verdict::Label,
};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

/// The part of a verdict that does not depend on earlier connections.
pub struct Assessment {
    verdict: Verdict,
    /// The certificate, if one could be read.
    pub entry: Option<Arc<Entry>>,
    visit: Option<Visit>,
    position: Option<Position>,
}

impl Assessment {
    /// A verdict that a sensor logged. It stays as it is, and its server is not remembered.
    pub fn of(verdict: Verdict) -> Self {
        Self { verdict, entry: None, visit: None, position: None }
    }
}

/// The outcome of judging a connection.
pub struct Judgement {
    /// With what is remembered, and the anomaly.
    pub verdict: Verdict,
    /// What is remembered of the server changed, which the rest of a cluster should hear.
    pub is_news: bool,
    /// Whether the server, or a tunnel's target, is in none of the site's networks.
    pub is_outside: Option<bool>,
}

/// Any number of threads may share an engine. Judging never blocks and does no I/O.
pub struct Engine {
    /// What it has seen so far.
    pub counters: Counters,
    pub(crate) settings: Settings,
    snapshot: ArcSwap<Snapshot>,
    sensor_home: ArcSwap<HomeNet>,
    /// The files as they were at the last attempt to load them.
    stamps: Mutex<Vec<(PathBuf, Stamp)>>,
    state: State,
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

    /// Whether more of a hello than its SNI matters to a certificate's verdict.
    pub fn reads_hello(&self) -> bool {
        self.snapshot.load().reads_hello()
    }

    /// Judges a connection, and learns from it.
    pub fn judge(&self, seen: &Observation<'_>) -> Judgement {
        self.conclude(self.assess(seen), seen)
    }

    /// Judges a connection or a certificate by itself: nothing is learned, remembered or recalled.
    pub fn score(&self, seen: &Observation<'_>) -> Verdict {
        self.weigh(seen, seen).0
    }

    /// What [`Self::judge`] would say, without learning or counting the connection.
    pub fn preview(&self, seen: &Observation<'_>) -> Verdict {
        let verdict = self.score(seen);
        self.state.memory.visit(seen).and_then(|visit| self.recall(visit, &verdict, seen)).unwrap_or(verdict)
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

    /// The first half of [`Self::judge`], which may run in any order.
    pub fn assess(&self, seen: &Observation<'_>) -> Assessment {
        let mut assessment = self.assess_logged(seen);
        let shown = assessment.entry.as_deref().filter(|_| assessment.verdict.hidden.is_none());
        assessment.position = self.state.anomaly.as_ref().map(|anomaly| anomaly.locate(shown, seen));
        assessment
    }

    /// The same without `anomaly`, for which a log says too little.
    pub fn assess_logged(&self, seen: &Observation<'_>) -> Assessment {
        let (verdict, entry) = self.weigh(seen, seen);
        Assessment { verdict, entry, visit: self.state.memory.visit(seen), position: None }
    }

    /// The second half of [`Self::judge`]. The same order of connections gives the same verdicts.
    pub fn conclude(&self, assessment: Assessment, seen: &Observation<'_>) -> Judgement {
        let Assessment { mut verdict, visit, position, .. } = assessment;
        let is_news = visit.is_some_and(|visit| self.update_memory(visit, &verdict, seen));
        if let Some(recalled) = visit.and_then(|visit| self.recall(visit, &verdict, seen)) {
            verdict = recalled;
            self.counters.add(Counter::Remembered, 1);
        }
        if let Some((anomaly, position)) = self.state.anomaly.as_ref().zip(position) {
            anomaly.observe(&position, &mut verdict);
        }
        self.counters.add(verdict.level().into(), 1);
        self.counters.add(Counter::Allowed, verdict.allowed.is_some().into());
        self.counters.add(Counter::LimitsHit, seen.handshake.over_limit.into());
        if let Some(why) = verdict.hidden {
            self.counters.add(why.into(), 1);
        }
        Judgement { verdict, is_news, is_outside: self.setting(seen).is_outside }
    }

    /// Takes in a certificate or a flight that another sensor of a cluster saw.
    pub fn hear_of(&self, seen: &Observation<'_>) {
        if let Some(visit) = self.state.memory.visit(seen) {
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
        self.settings.state.as_ref().map_or(Ok(()), |path| self.state.save(path))
    }

    /// Judges what a server has `shown`, in the setting of the `present` connection.
    fn weigh(&self, shown: &Observation<'_>, present: &Observation<'_>) -> (Verdict, Option<Arc<Entry>>) {
        let snapshot = self.snapshot.load();
        let entry = snapshot.entry(shown, self.state.anomaly.as_ref(), &self.counters);
        (snapshot.judge(entry.as_deref(), shown, present, self.setting(present), &self.counters), entry)
    }

    fn update_memory(&self, visit: Visit, verdict: &Verdict, seen: &Observation<'_>) -> bool {
        match verdict.level() {
            // The blocklist needs no help to know its servers.
            _ if verdict.reasons.contains(&Reason::ListedServer) => false,
            Level::Benign => self.state.memory.forget(visit),
            Level::Suspicious | Level::Malicious => self.state.memory.store(visit, seen, &self.counters),
            Level::Unscored => {
                seen.handshake.flight.as_ref().and_then(is_small) == Some(false)
                    && self.state.memory.forget_flight(visit)
            }
        }
    }

    fn recall(&self, visit: Visit, present: &Verdict, seen: &Observation<'_>) -> Option<Verdict> {
        let is_hidden = matches!(present.hidden, Some(Hidden::Tls13 | Hidden::Quic | Hidden::Resumed));
        if !is_hidden || present.basis == Some(Basis::List) {
            return None;
        }
        let sighting = self.state.memory.recall(visit, &self.counters)?;
        if sighting.shown.is_flight() && present.score.is_some() {
            return None;
        }
        let earlier = sighting.replay(|shown| self.weigh(shown, seen).0);
        matches!(earlier.level(), Level::Suspicious | Level::Malicious).then_some(Verdict {
            basis: Some(Basis::Remembered),
            hidden: present.hidden,
            certificate_bytes: present.certificate_bytes,
            certificate_key: present.certificate_key,
            ..earlier
        })
    }
}
