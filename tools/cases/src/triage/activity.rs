//! Connections over time, in bounded memory.

use crate::time;
use leafscore_core::DAY;
use leafscore_input::capture::{Micros, SECOND};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The widths of a step in seconds. Each divides the next, so that steps can be joined.
const UNITS: [i64; 13] = [1, 5, 15, 60, 300, 900, 3600, DAY / 8, DAY / 2, DAY, 7 * DAY, 28 * DAY, 364 * DAY];
const MOST_STEPS: usize = 180;
/// Times this far from all others, and ten times as far as those reach, are from a wrong clock.
const STRAY: i64 = 30 * DAY;

#[derive(Clone, Default)]
pub struct Activity {
    /// A step's first second, and its connections, in order.
    steps: Vec<(i64, u64)>,
    /// A place in [`UNITS`].
    unit: usize,
    /// Connections that are spread evenly, since only their first and last time are known.
    spread: u64,
}

impl Activity {
    pub(super) fn add(&mut self, span: Span) {
        let Some((first, last)) = span.first.zip(span.last) else { return };
        let (first, last) = (first.div_euclid(SECOND), last.div_euclid(SECOND));
        let parts =
            if first == last { span.connections.min(1) } else { span.connections.min(MOST_STEPS as u64) };
        self.spread = self.spread.saturating_add(if parts > 2 { span.connections } else { 0 });
        for part in 0..parts {
            let second = first + (last - first) * part as i64 / (parts as i64 - 1).max(1);
            self.count(second, span.connections / parts + u64::from(part < span.connections % parts));
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.widen(self.unit.max(other.unit));
        self.spread = self.spread.saturating_add(other.spread);
        other.steps.iter().for_each(|&(second, connections)| self.count(second, connections));
    }

    fn count(&mut self, second: i64, connections: u64) {
        let start = floor(second, self.unit);
        match self.steps.binary_search_by_key(&start, |step| step.0) {
            Ok(place) => self.steps[place].1 = self.steps[place].1.saturating_add(connections),
            Err(place) => self.steps.insert(place, (start, connections)),
        }
        while self.steps.len() > MOST_STEPS && self.unit + 1 < UNITS.len() {
            self.widen(self.unit + 1);
        }
    }

    fn widen(&mut self, unit: usize) {
        self.unit = unit;
        self.steps.iter_mut().for_each(|step| step.0 = floor(step.0, unit));
        self.steps.dedup_by(|next, kept| {
            kept.1 = kept.1.saturating_add(if next.0 == kept.0 { next.1 } else { 0 });
            next.0 == kept.0
        });
    }
}

fn floor(second: i64, unit: usize) -> i64 {
    second - second.rem_euclid(UNITS[unit])
}

pub struct Timeline {
    /// The first step's first second.
    pub start: i64,
    /// The seconds in a step.
    pub unit: i64,
    pub steps: usize,
    /// Connections that lie too far from the rest to be on it.
    pub strays: u64,
    /// Connections that are spread evenly between their first and last time.
    pub spread: u64,
}

impl Timeline {
    /// `None` when nothing has a time.
    pub fn over<'a>(activities: impl Iterator<Item = &'a Activity>) -> Option<Self> {
        let (mut all, mut unit, mut spread) = (BTreeMap::<i64, u64>::new(), 0, 0u64);
        for activity in activities {
            (unit, spread) = (unit.max(activity.unit), spread.saturating_add(activity.spread));
            for &(second, connections) in &activity.steps {
                let sum = all.entry(second).or_default();
                *sum = sum.saturating_add(connections);
            }
        }
        let all = Vec::from_iter(all);
        let kept = without_strays(&all);
        let (first, last) = (kept.first()?.0, kept.last()?.0);
        let steps = |unit| ((floor(last, unit) - floor(first, unit)) / UNITS[unit]) as usize + 1;
        let unit = (unit..UNITS.len()).find(|&unit| steps(unit) <= MOST_STEPS).unwrap_or(UNITS.len() - 1);
        let mut timeline =
            Self { start: floor(first, unit), unit: UNITS[unit], steps: steps(unit), strays: 0, spread };
        timeline.strays = total(all.iter().filter(|step| timeline.step(step.0).is_none()));
        Some(timeline)
    }

    /// The steps in which an activity has connections, and how many. A step may come twice.
    pub fn place<'a>(&'a self, activity: &'a Activity) -> impl Iterator<Item = (usize, u64)> + 'a {
        activity.steps.iter().filter_map(|&(second, connections)| Some((self.step(second)?, connections)))
    }

    fn step(&self, second: i64) -> Option<usize> {
        usize::try_from((second - self.start).div_euclid(self.unit)).ok().filter(|&step| step < self.steps)
    }
}

fn total<'a>(steps: impl IntoIterator<Item = &'a (i64, u64)>) -> u64 {
    steps.into_iter().fold(0, |sum, step| sum.saturating_add(step.1))
}

fn without_strays(mut steps: &[(i64, u64)]) -> &[(i64, u64)] {
    let gap = |steps: &[(i64, u64)], at: usize| steps[at].0 - steps[at - 1].0;
    while let Some(widest) = (1..steps.len()).max_by_key(|&at| gap(steps, at)) {
        let (before, after) = steps.split_at(widest);
        let (few, most) = if total(before) <= total(after) { (before, after) } else { (after, before) };
        let reach = most[most.len() - 1].0 - most[0].0;
        let is_far = gap(steps, widest) > STRAY && gap(steps, widest) > 10 * reach;
        // Strays on both sides: the nearer ones stretch the reach, so the farther go by their number.
        let is_rare = gap(steps, widest) > 12 * STRAY && total(few) <= total(most) / 100;
        if !(is_rare || is_far && total(few) <= total(most) / 2) {
            break;
        }
        steps = most;
    }
    steps
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub connections: u64,
    pub first: Option<Micros>,
    pub last: Option<Micros>,
}

impl Span {
    /// Adds its members to a row of JSON.
    pub(super) fn added_to(self, mut row: Value) -> Value {
        row["first"] = json!(time::eve(self.first));
        row["last"] = json!(time::eve(self.last));
        row["connections"] = self.connections.into();
        row
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self {
            connections: self.connections.saturating_add(other.connections),
            first: self.first.into_iter().chain(other.first).min(),
            last: self.last.max(other.last),
        }
    }
}

impl std::iter::Sum for Span {
    fn sum<I: Iterator<Item = Self>>(spans: I) -> Self {
        spans.fold(Self::default(), Self::join)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_780_315_200;

    fn activity(seconds: impl IntoIterator<Item = i64>) -> Activity {
        let mut activity = Activity::default();
        for time in seconds.into_iter().map(|second| Some(second * SECOND)) {
            activity.add(Span { connections: 1, first: time, last: time });
        }
        activity
    }

    #[test]
    fn wrong_clocks_on_either_side_do_not_flatten_it() {
        let beacon = activity((0..601).map(|beat| NOW + 60 * beat).chain([0, 2 * NOW]));
        let timeline = Timeline::over([&beacon].into_iter()).unwrap();
        assert_eq!((timeline.start, timeline.unit, timeline.steps, timeline.strays), (NOW, 300, 121, 2));
        assert_eq!(timeline.place(&beacon).map(|step| step.1).sum::<u64>(), 601);
    }

    #[test]
    fn a_sum_is_spread_from_its_first_time_to_its_last() {
        let mut sum = Activity::default();
        sum.add(Span { connections: 601, first: Some(NOW * SECOND), last: Some((NOW + 36_000) * SECOND) });
        let timeline = Timeline::over([&sum].into_iter()).unwrap();
        assert_eq!((timeline.steps, timeline.spread), (121, 601));
        assert_eq!(timeline.place(&sum).map(|step| step.1).sum::<u64>(), 601);
    }
}
