//! One stream of points: learns from each distinct one once, and ranks any point among them.

use super::trees::{Cut, Leaves, Masses, NODES, Point, Scores, TREES, Trees, WINDOW};
use arc_swap::ArcSwapOption;
use serde::{Deserialize, Serialize};
use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

/// Recent distinct points among which a percentile is taken.
const RANKED: usize = 4 * WINDOW as usize;
/// Slots that remember what was learned. A point whose slot was taken over is learned again.
const SLOTS: usize = 1 << 17;

/// What is learned from: the part that needs a lock, and the part that is saved.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Learner {
    reference: Vec<Leaves>,
    latest: Vec<Leaves>,
    /// Each point's normality when it arrived, before it was learned.
    recent: VecDeque<u32>,
    /// `recent` as it was when the reference window last changed, sorted.
    ranked: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    learner: Learner,
    learned: Vec<u32>,
}

/// What is scored against. Readers take it without a lock.
struct Profile {
    masses: Masses,
    scores: Scores,
    /// For each percentile from 1, the normality under which a point reaches it.
    steps: Option<[u32; 100]>,
}

/// Half-Space Trees that threads may share.
pub struct Detector {
    trees: Trees,
    profile: ArcSwapOption<Profile>,
    learner: Mutex<Learner>,
    learned: Box<[AtomicU32]>,
}

/// How usual a point is.
pub struct Rating {
    /// Higher is more ordinary.
    pub normality: u32,
    /// `None` until two windows have passed.
    pub percentile: Option<u8>,
}

impl Rating {
    /// The normality as a share of the most that there can be.
    pub fn share(&self) -> f64 {
        f64::from(self.normality) / (TREES * usize::from(WINDOW) * (NODES - 1)) as f64
    }
}

impl Detector {
    /// The cuts and one window's masses.
    pub const BYTES: usize = TREES * NODES * (4 + 2);

    /// The seed decides the trees' cuts.
    pub fn new(dimensions: usize, seed: u64) -> Self {
        Self {
            trees: Trees::new(dimensions, seed),
            profile: ArcSwapOption::empty(),
            learner: Mutex::default(),
            learned: (0..SLOTS).map(|_| AtomicU32::new(0)).collect(),
        }
    }

    /// The leaf of each tree in which a point lies.
    pub fn locate(&self, point: &Point) -> Leaves {
        self.trees.leaves(point)
    }

    /// `None` until one window has passed.
    pub fn rate(&self, leaves: &Leaves) -> Option<Rating> {
        self.profile.load().as_ref().map(|profile| {
            let normality = profile.scores.normality(leaves);
            let reached =
                |steps: &[u32; 100]| steps.iter().map(|&step| u32::from(normality < step)).sum::<u32>();
            Rating { normality, percentile: profile.steps.as_ref().map(|steps| reached(steps) as u8) }
        })
    }

    /// Rates a point, then learns it unless its `identity` was learned before.
    pub fn observe(&self, leaves: &Leaves, identity: u64) -> Option<Rating> {
        let rating = self.rate(leaves);
        let (slot, tag) = (&self.learned[identity as usize % SLOTS], (identity >> 32) as u32 | 1);
        // If another thread is learning, this point is learned when it next comes by.
        if slot.load(Relaxed) != tag
            && let Ok(mut learner) = self.learner.try_lock()
        {
            slot.store(tag, Relaxed);
            self.learn(&mut learner, leaves, rating.as_ref());
        }
        rating
    }

    /// For each dimension, how much it did to isolate the point.
    pub fn isolation(&self, leaves: &Leaves) -> Point {
        self.profile
            .load()
            .as_ref()
            .map(|profile| self.trees.isolation(leaves, &profile.masses))
            .unwrap_or_default()
    }

    /// The cuts of the tree that isolates the point most.
    pub fn loneliest_walk(&self, leaves: &Leaves) -> Vec<Cut> {
        self.profile
            .load()
            .as_ref()
            .map(|profile| self.trees.loneliest_walk(leaves, &profile.masses))
            .unwrap_or_default()
    }

    /// All that was learned.
    pub fn save(&self) -> Saved {
        let learner = self.learner.lock().map(|learner| learner.clone()).unwrap_or_default();
        Saved { learner, learned: self.learned.iter().map(|slot| slot.load(Relaxed)).collect() }
    }

    /// `None` when the sizes are not those of a saved detector.
    pub fn restore(&self, Saved { learner, learned }: Saved) -> Option<()> {
        let window = usize::from(WINDOW);
        let leaves = || learner.reference.iter().chain(&learner.latest).flatten();
        let is_sound = learned.len() == SLOTS
            && [0, window].contains(&learner.reference.len())
            && learner.latest.len() < window
            && learner.recent.len().max(learner.ranked.len()) <= RANKED
            && leaves().all(|leaf| leaf >> super::trees::HEIGHT == 1);
        is_sound.then_some(())?;
        self.learned.iter().zip(learned).for_each(|(slot, tag)| slot.store(tag, Relaxed));
        self.publish(&learner);
        *self.learner.lock().ok()? = learner;
        Some(())
    }

    fn learn(&self, learner: &mut Learner, leaves: &Leaves, rating: Option<&Rating>) {
        learner.recent.extend(rating.map(|rating| rating.normality));
        if learner.recent.len() > RANKED {
            learner.recent.pop_front();
        }
        learner.latest.push(*leaves);
        if learner.latest.len() == usize::from(WINDOW) {
            std::mem::swap(&mut learner.reference, &mut learner.latest);
            learner.latest.clear();
            learner.ranked = learner.recent.iter().copied().collect();
            learner.ranked.sort_unstable();
            self.publish(learner);
        }
    }

    fn publish(&self, learner: &Learner) {
        if !learner.reference.is_empty() {
            let masses = Masses::of(&learner.reference);
            let ranked = &learner.ranked;
            let step = |at: usize| ranked[ranked.len() - ((at + 1) * ranked.len()).div_ceil(100)];
            let steps = (!ranked.is_empty()).then(|| std::array::from_fn(step));
            self.profile.store(Some(Arc::new(Profile { scores: masses.scores(), masses, steps })));
        }
    }
}
