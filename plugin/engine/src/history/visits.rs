//! One client's recent visits to one server.

use leafscore_core::{DAY, Rhythm, evidence::key_of_address, rhythm::MAX_GAPS};
use serde::{Deserialize, Serialize};
use std::{
    net::{IpAddr, Ipv6Addr},
    sync::LazyLock,
};

/// A connection this soon after a visit, at most, is a retry or a part of that visit.
const MAX_RETRY_SECONDS: u32 = 120;
/// A rhythm counts once it has been kept for this long.
const MIN_LASTED: u32 = 300;

/// A client in four bytes. An IPv6 address keeps a hash of its network in the upper ones.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Client(pub u32);

impl From<IpAddr> for Client {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V4(address) => address.to_bits(),
            IpAddr::V6(own) => {
                let network = Ipv6Addr::from_bits(own.to_bits() >> 64 << 64).into();
                (0xf << 60 | key_of_address(network) >> 56 << 52 | key_of_address(address) >> 12)
                    .unbounded_shr(32) as u32
            }
        })
    }
}

/// Seconds in two bytes: exact up to nine hours, then in minutes. Zero stands for none.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Span(u16);

impl Span {
    const EXACT: u32 = 0x8000;

    fn new(seconds: u32) -> Self {
        Self(if seconds < Self::EXACT { seconds } else { (Self::EXACT + seconds / 60).min(0xffff) } as u16)
    }

    fn seconds(self) -> u32 {
        u32::from(self.0).checked_sub(Self::EXACT).map_or(self.0.into(), |minutes| minutes * 60)
    }
}

/// The state file holds these, so a change needs a new version of it. Times are Unix seconds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Visits {
    pub client: Client,
    pub last: u32,
    /// `None` until the second visit, so that a flood of single ones takes little memory.
    pace: Option<Box<Pace>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Pace {
    /// The newest first.
    gaps: [Span; MAX_GAPS],
    /// The last rhythm that was found, and the last visit that kept it.
    period: Span,
    jitter_percent: u8,
    lasted: u32,
    kept_until: u32,
}

impl Visits {
    pub fn new(client: Client, time: u32) -> Self {
        Self { client, last: time, pace: None }
    }

    /// Returns whether this was a visit of its own.
    pub fn add(&mut self, time: u32, is_doubted: bool) -> bool {
        let gap_at = |place: usize| self.pace().gaps.get(place).map_or(0, |gap| gap.seconds());
        // The gap into which it falls, from the newest on. Few rows are out of order.
        let (mut place, mut before, mut after) = (0, self.last, None);
        while time < before && gap_at(place) > 0 {
            (place, before, after) = (place + 1, before.saturating_sub(gap_at(place)), Some(before));
        }
        let is_oldest = time < before;
        let neighbour = gap_at(if is_oldest { place.saturating_sub(1) } else { place });
        let retry = (neighbour / 5).clamp(1, MAX_RETRY_SECONDS);
        if time.abs_diff(before) <= retry || after.is_some_and(|after| after - time <= retry) {
            return false;
        }
        if place == MAX_GAPS {
            // It is too old to be kept. If by far, the clock was wrong, and this is the present.
            return (self.last - time > DAY as u32).then(|| *self = Self::new(self.client, time)).is_some();
        }
        let gaps = &mut self.pace.get_or_insert_default().gaps;
        gaps[place..].rotate_right(1);
        gaps[place] = Span::new(time.abs_diff(before));
        match after {
            // A SIEM's export has the newest row first.
            _ if is_oldest => {}
            Some(after) => gaps[place - 1] = Span::new(after - time),
            None => self.last = time,
        }
        self.find_rhythm(is_doubted, is_oldest);
        true
    }

    fn find_rhythm(&mut self, is_doubted: bool, from_oldest: bool) {
        let gaps = &mut self.pace().gaps.map(Span::seconds)[..self.count() - 1];
        if from_oldest {
            gaps.reverse();
        }
        let kept = self
            .rhythm()
            .filter(|rhythm| self.last - self.pace().kept_until == gaps[0] && rhythm.is_kept_by(gaps));
        let Some(found) = kept.or_else(|| Rhythm::find(gaps, is_doubted)) else { return };
        // Only so can a fast rhythm last longer than the gaps that are kept.
        let since_last = Some(self.last - self.pace().kept_until).filter(|_| self.holds_rhythm());
        let continued = since_last.map_or(0, |seconds| self.pace().lasted + seconds.min(found.lasted));
        let pace = self.pace.get_or_insert_default();
        (pace.period, pace.jitter_percent) = (Span::new(found.seconds), found.jitter_percent);
        (pace.lasted, pace.kept_until) = (found.lasted.max(continued), self.last);
    }

    /// It holds for a day after the last visit that kept it, so a new sleep time does not hide a beacon.
    pub fn rhythm(&self) -> Option<Rhythm> {
        let rhythm = Rhythm {
            seconds: self.pace().period.seconds(),
            jitter_percent: self.pace().jitter_percent,
            lasted: self.pace().lasted,
        };
        (self.holds_rhythm() && self.pace().lasted >= MIN_LASTED).then_some(rhythm)
    }

    fn holds_rhythm(&self) -> bool {
        self.pace().lasted > 0
            && self.last.saturating_sub(self.pace().kept_until)
                <= (3 * self.pace().period.seconds()).max(DAY as u32)
    }

    /// Whether a client is this one under its next temporary IPv6 address: it is in the same
    /// network, and comes about when this one is due.
    pub fn is_continued_by(&self, client: Client, time: u32) -> bool {
        let gap = self.pace().gaps[0].seconds();
        client.0 >> 28 == 0xf
            && client.0 >> 20 == self.client.0 >> 20
            && gap > 0
            && time.saturating_sub(self.last) > gap / 3
    }

    /// Those that rank lowest are forgotten first. Each visit counts as six hours of freshness, so
    /// a flood of new names pushes out only its like.
    pub fn rank(&self) -> i64 {
        i64::from(self.last)
            + if self.holds_rhythm() { 30 * DAY } else { (self.count() as i64 - 1) * DAY / 4 }
    }

    /// Its share of the memory, with a server of its own.
    pub fn weight(&self) -> usize {
        if self.pace.is_some() { 3 } else { 2 }
    }

    fn pace(&self) -> &Pace {
        static OF_ONE_VISIT: LazyLock<Pace> = LazyLock::new(Pace::default);
        self.pace.as_deref().unwrap_or_else(|| &OF_ONE_VISIT)
    }

    fn count(&self) -> usize {
        1 + self.pace().gaps.iter().take_while(|gap| gap.0 > 0).count()
    }
}
