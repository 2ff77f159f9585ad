//! What a server showed when it got a bad verdict.

use leafscore_core::{Chain, ClientHello, Flight, Handshake, Hidden, Observation, Target, logged::Printed};
use serde::{Deserialize, Serialize};

/// The state file holds these, so a change needs a new version of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sighting {
    pub target: Target,
    /// In lower case.
    pub sni: Option<Vec<u8>>,
    pub time: i64,
    pub shown: Shown,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Shown {
    Chain(Vec<Vec<u8>>),
    Logged {
        printed: Option<Printed<'static>>,
        fingerprint: Option<Vec<u8>>,
    },
    Flight(Flight),
    /// Something harmless, later.
    Cleared,
}

impl Shown {
    /// A chain of more than this many bytes is kept as its leaf alone.
    const MAX_CHAIN: usize = 16 * 1024;

    pub fn of(seen: &Observation<'_>) -> Option<Self> {
        let chain = &seen.handshake.chain;
        if !chain.is_empty() {
            let is_short = chain.iter().map(<[u8]>::len).sum::<usize>() <= Self::MAX_CHAIN;
            Some(Self::Chain(
                chain.iter().take(if is_short { usize::MAX } else { 1 }).map(Vec::from).collect(),
            ))
        } else if seen.printed.is_some() || seen.fingerprint.is_some() {
            let printed = seen.printed.map(|printed| printed.clone().into_owned());
            Some(Self::Logged { printed, fingerprint: seen.fingerprint.map(Vec::from) })
        } else {
            seen.handshake.flight.map(Self::Flight)
        }
    }

    pub fn is_flight(&self) -> bool {
        matches!(self, Self::Flight(_))
    }
}

impl Sighting {
    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        let shown = match &self.shown {
            Shown::Chain(chain) => chain.iter().map(Vec::len).sum(),
            Shown::Logged { printed: Some(printed), .. } => printed.subject.len() + printed.issuer.len(),
            _ => 0,
        };
        size_of::<Self>() + self.sni.as_ref().map_or(0, Vec::len) + shown
    }

    /// Calls `judge` on the connection as it was then.
    pub fn replay<T>(&self, judge: impl FnOnce(&Observation<'_>) -> T) -> T {
        let hello = ClientHello { sni: self.sni.clone(), ..ClientHello::default() };
        let (mut handshake, mut logged) = (Handshake::default(), (None, None));
        match &self.shown {
            Shown::Chain(chain) => handshake.chain = Chain::from_iter(chain),
            Shown::Logged { printed, fingerprint } => logged = (printed.as_ref(), fingerprint.as_deref()),
            Shown::Cleared => {}
            Shown::Flight(flight) => {
                (handshake.flight, handshake.hidden) = (Some(*flight), Some(Hidden::Tls13))
            }
        }
        handshake.client = Some(ClientHello { version: handshake.flight.map(|_| 0x0303), ..hello });
        judge(&Observation {
            printed: logged.0,
            fingerprint: logged.1,
            time: Some(self.time),
            ..Observation::of(&handshake)
        })
    }
}
