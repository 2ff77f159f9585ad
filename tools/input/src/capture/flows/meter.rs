//! How much a connection carried, and for how long.

use crate::capture::{Micros, segment::Segment};
use leafscore_wire::Side;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    pub to_server: u64,
    pub to_client: u64,
    /// From its first bytes to its last.
    pub duration: Micros,
}

impl Volume {
    /// The bytes of both, and the longer duration.
    pub fn join(self, other: Self) -> Self {
        Self {
            to_server: self.to_server.saturating_add(other.to_server),
            to_client: self.to_client.saturating_add(other.to_client),
            duration: self.duration.max(other.duration),
        }
    }
}

/// Counts payload, and each byte of a TCP stream once.
#[derive(Default)]
pub struct Meter {
    /// The connection's order and its client's side, once its handshake is read.
    pub owner: Option<(u64, Side)>,
    bytes: [u64; 2],
    /// The sequence number after the furthest byte.
    furthest: [Option<u32>; 2],
    times: Option<(Micros, Micros)>,
}

impl Meter {
    pub fn add(&mut self, side: Side, segment: &Segment<'_>, time: Micros) {
        let mut length = segment.payload.len() as u32;
        if let Some(control) = segment.tcp {
            let furthest = self.furthest[side as usize].get_or_insert(control.sequence);
            length = (control.sequence.wrapping_add(length).wrapping_sub(*furthest) as i32).max(0) as u32;
            *furthest = furthest.wrapping_add(length);
        }
        self.bytes[side as usize] += u64::from(length);
        self.times = Some((self.times.map_or(time, |times| times.0), time));
    }

    /// `None` for a connection without a handshake.
    pub fn reading(&self) -> Option<(u64, Volume)> {
        let ((order, client), (first, last)) = self.owner.zip(self.times)?;
        let [to_server, to_client] = [client, client.other()].map(|side| self.bytes[side as usize]);
        Some((order, Volume { to_server, to_client, duration: (last - first).max(0) }))
    }
}
