//! What became of every packet.

use crate::capture::{decode::Stop, layer::Layer};
use itertools::Itertools;
use std::fmt;

/// Headers that are named one by one. Damaged packets would make up thousands.
const MAX_HEADERS: usize = 64;
const SHOWN_HEADERS: usize = 3;

#[derive(Default)]
pub struct Tally {
    pub(crate) packets: u64,
    pub(crate) tcp: u64,
    pub(crate) udp: u64,
    pub(crate) cut: u64,
    pub(crate) too_deep: u64,
    other: u64,
    fragments: u64,
    undecoded: u64,
    headers: Vec<(Layer, u64)>,
}

impl Tally {
    pub(crate) fn stop(&mut self, stop: Stop) {
        match stop {
            Stop::Other => self.other += 1,
            Stop::Fragment => self.fragments += 1,
            Stop::TooDeep => self.too_deep += 1,
            Stop::At(layer) => {
                self.undecoded += 1;
                match self.headers.iter().position(|header| header.0 == layer) {
                    Some(place) => self.headers[place].1 += 1,
                    None if self.headers.len() < MAX_HEADERS => self.headers.push((layer, 1)),
                    None => {}
                }
            }
        }
    }

    /// Whether any packet was cut short or not understood, so that a handshake may have been missed.
    pub fn has_losses(&self) -> bool {
        self.cut + self.undecoded + self.too_deep > 0
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} packet{}", self.packets, if self.packets == 1 { "" } else { "s" })?;
        let kinds = [
            (self.tcp, "TCP"),
            (self.udp, "UDP"),
            (self.other, "of other protocols"),
            (self.fragments, "IP fragments"),
            (self.too_deep, "in too many tunnels"),
            (self.undecoded, "not decoded"),
        ];
        for (place, (count, kind)) in kinds.into_iter().filter(|kind| kind.0 > 0).enumerate() {
            write!(out, "{} {count} {kind}", if place == 0 { ':' } else { ',' })?;
        }
        let shown =
            self.headers.iter().sorted_by_key(|header| std::cmp::Reverse(header.1)).take(SHOWN_HEADERS);
        let mut places = shown.clone().map(|(layer, count)| format!("{count} at {layer}")).collect_vec();
        let rest = self.undecoded - shown.map(|header| header.1).sum::<u64>();
        places.extend((rest > 0).then(|| format!("{rest} elsewhere")));
        if !places.is_empty() {
            write!(out, " ({})", places.join(", "))?;
        }
        if self.cut > 0 {
            write!(out, "; {} cut short by the snap length", self.cut)?;
        }
        Ok(())
    }
}
