//! One client's connections to one server.

use super::{Activity, Span};
use leafscore_input::{
    Record,
    capture::{SECOND, Volume},
};

/// Enough to tell a rhythm. Keeping the earliest makes the input's order of no account.
const KEPT_SECONDS: usize = 48;
const FEWEST_GAPS: usize = 7;

/// One client's connections to one server.
#[derive(Default)]
pub struct Contact {
    /// Their number and times.
    pub span: Span,
    /// Only where the triage is detailed.
    pub activity: Option<Box<Activity>>,
    /// Their bytes together and the longest duration, of those for which the input tells it.
    pub volume: Option<Volume>,
    /// Whether any of them has a score.
    pub(super) is_judged: bool,
    /// The earliest seconds in which one began, in order.
    seconds: Vec<u32>,
    /// Connections whose own times are unknown.
    untimed: u64,
}

impl Contact {
    pub(super) fn add(&mut self, record: &Record<'_>, is_detailed: bool) {
        let span = Span { connections: record.count, first: record.time, last: record.last.or(record.time) };
        self.span = self.span.join(span);
        match record.time.and_then(|time| u32::try_from(time / SECOND).ok()) {
            Some(second) if record.count == 1 => self.note(second),
            _ => self.untimed = self.untimed.saturating_add(record.count),
        }
        self.carry(record.volume);
        if is_detailed {
            self.activity.get_or_insert_default().add(span);
        }
    }

    pub(super) fn carry(&mut self, more: Option<Volume>) {
        self.volume = self.volume.into_iter().chain(more).reduce(Volume::join);
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.carry(other.volume);
        self.span = self.span.join(other.span);
        self.is_judged |= other.is_judged;
        self.untimed = self.untimed.saturating_add(other.untimed);
        other.seconds.into_iter().for_each(|second| self.note(second));
        if let Some(activity) = other.activity {
            self.activity.get_or_insert_default().absorb(&activity);
        }
    }

    fn note(&mut self, second: u32) {
        if self.seconds.get(KEPT_SECONDS - 1).is_some_and(|&latest| latest <= second) {
            return;
        }
        if let Err(place) = self.seconds.binary_search(&second) {
            self.seconds.truncate(KEPT_SECONDS - 1);
            self.seconds.insert(place, second);
        }
    }

    /// How often the client came. The connections that a browser opens at once count as one.
    pub(super) fn visits(&self) -> u64 {
        match self.seconds.len() {
            KEPT_SECONDS => self.span.connections,
            seconds => self.untimed.saturating_add(seconds as u64),
        }
    }

    /// The usual seconds between visits, if two thirds of the gaps are within half of that again.
    /// A beacon with 50% jitter passes. Of gaps that fall by chance, under a third would.
    pub(super) fn period(&self) -> Option<u32> {
        let mut gaps: Vec<u32> = self.seconds.windows(2).map(|pair| pair[1] - pair[0]).collect();
        // One visit may run over into the next second, unless contact never pauses at all.
        if gaps.iter().filter(|&&gap| gap == 1).count() < KEPT_SECONDS * 3 / 4 {
            gaps.retain(|&gap| gap > 1);
        }
        gaps.sort_unstable();
        let median = *gaps.get(gaps.len() / 2).filter(|_| gaps.len() >= FEWEST_GAPS)?;
        let usual = f64::from(median) / 1.5..=f64::from(median) * 1.5;
        let near = gaps.iter().filter(|&&gap| usual.contains(&f64::from(gap))).count();
        (3 * near >= 2 * gaps.len()).then_some(median)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leafscore_input::Evidence;
    use rand::RngExt;

    fn contact(seconds: impl IntoIterator<Item = i64>) -> Contact {
        let mut contact = Contact::default();
        for second in seconds {
            contact
                .add(&Record { time: Some(second * SECOND), ..Record::new(0, Evidence::Elsewhere) }, false);
        }
        contact
    }

    fn after(gaps: impl Iterator<Item = f64>) -> Contact {
        contact(gaps.scan(0.0, |time, gap| {
            *time += gap;
            Some(*time as i64)
        }))
    }

    #[test]
    fn a_beacon_has_a_period_in_any_order_and_with_jitter() {
        assert_eq!(contact((0..500).map(|beat| 60 * beat)).period(), Some(60));
        assert_eq!(contact((0..500).map(|beat| 60 * (beat * 7 % 500))).period(), Some(60));
        assert_eq!(contact((0..20).flat_map(|beat| [300 * beat, 300 * beat + 1])).period(), Some(299));
        assert_eq!(contact(0..100).period(), Some(1));
        let mut rng = leafscore_lab::rng(0, "jitter");
        assert!(after((0..100).map(|_| rng.random_range(30.0..60.0))).period().is_some());
    }

    #[test]
    fn chance_and_bursts_have_none() {
        let mut rng = leafscore_lab::rng(0, "chance");
        let mut by_chance = || after((0..30).map(|_| -600.0 * rng.random::<f64>().ln())).period();
        assert_eq!((0..200).filter_map(|_| by_chance()).count(), 0);
        let burst = contact([5, 5, 5, 5, 5, 6, 6, 6, 7, 7]);
        assert_eq!((burst.period(), burst.visits(), burst.span.connections), (None, 3, 10));
    }
}
