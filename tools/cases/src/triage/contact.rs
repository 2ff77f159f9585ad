//! One client's connections to one server.

use super::{Activity, Span};
use leafscore_engine::Judgement;
use leafscore_input::{
    Record,
    capture::{SECOND, Volume},
};

#[derive(Default)]
pub struct Contact {
    pub span: Span,
    /// Only where the triage is detailed.
    pub activity: Option<Box<Activity>>,
    /// Their bytes together and the longest duration, of those for which the input tells it.
    pub volume: Option<Volume>,
    /// The usual seconds between its visits, when the engine last found them regular.
    pub rhythm: Option<u32>,
    /// Whether any of them has a score.
    pub(super) is_judged: bool,
    /// The connections that a browser opens in one second count as one.
    pub(super) visits: u64,
}

impl Contact {
    pub(super) fn add(&mut self, record: &Record<'_>, judgement: &Judgement, is_detailed: bool) {
        let is_same_visit =
            self.span.last.is_some_and(|last| Some(last.div_euclid(SECOND)) == record.seconds());
        self.visits =
            self.visits.saturating_add(if is_same_visit && record.count == 1 { 0 } else { record.count });
        let span = Span { connections: record.count, first: record.time, last: record.last.or(record.time) };
        self.span = self.span.join(span);
        let found = judgement.past.and_then(|past| Some(past.rhythm?.seconds));
        self.rhythm = found.or(judgement.verdict.beacon_seconds).or(self.rhythm);
        self.is_judged |= judgement.verdict.score.is_some();
        self.carry(record.volume);
        if is_detailed {
            self.activity.get_or_insert_default().add(span);
        }
    }

    pub(super) fn carry(&mut self, more: Option<Volume>) {
        self.volume = self.volume.into_iter().chain(more).reduce(Volume::join);
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.span = self.span.join(other.span);
        self.visits = self.visits.saturating_add(other.visits);
        self.rhythm = self.rhythm.or(other.rhythm);
        self.is_judged |= other.is_judged;
        self.carry(other.volume);
        if let Some(activity) = other.activity {
            self.activity.get_or_insert_default().absorb(&activity);
        }
    }
}
