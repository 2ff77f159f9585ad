//! What the engine has seen, for a sensor's statistics.

use leafscore_core::{Hidden, Level};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! counters {
    ($($variant:ident = $name:literal, $meaning:literal;)*) => {
        /// Something that is counted.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter { $(#[doc = $meaning] $variant,)* }

        impl Counter {
            /// Every counter.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in a sensor's statistics.
            pub fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }

            /// What it counts.
            pub fn meaning(self) -> &'static str {
                [$($meaning,)*][self as usize]
            }
        }
    };
}

counters! {
    Connections = "connections", "Connections judged";
    Scored = "scored", "Connections that got a score";
    Benign = "benign", "Benign verdicts";
    Suspicious = "suspicious", "Suspicious verdicts";
    Malicious = "malicious", "Malicious verdicts";
    Unscored = "unscored", "Connections without a score: the traffic that leafscore is blind to";
    HiddenTls13 = "hidden_tls13", "Certificates hidden by TLS 1.3";
    HiddenQuic = "hidden_quic", "Certificates hidden by QUIC";
    HiddenResumed = "hidden_resumed", "Resumed sessions, which send no certificate";
    HiddenIncomplete = "hidden_incomplete", "Handshakes that ended, or were lost, before a certificate";
    HiddenIntercepted = "hidden_intercepted", "Certificates that an inspection CA had replaced";
    HiddenMalformed = "hidden_malformed", "Handshakes or certificates that could not be parsed";
    HiddenLimit = "hidden_limit", "Certificates lost to a limit";
    HiddenNoCertificate = "hidden_no_certificate", "Sessions under a pre-shared key or an anonymous suite, which have no certificate";
    Remembered = "remembered", "Verdicts recalled for a hidden certificate";
    Allowed = "allowed", "Connections that matched an allow-list";
    CacheHits = "cache_hits", "Certificates found in the cache";
    CacheMisses = "cache_misses", "Certificates parsed";
    CacheEvictions = "cache_evictions", "Certificates dropped from the cache";
    ParseErrors = "parse_errors", "Certificates parsed that had defects or were unreadable";
    LimitsHit = "limits_hit", "Connections in which something was cut off at a limit";
    Reloads = "reloads", "Times that changed files took effect";
    LoadErrors = "load_errors", "Problems with a setting or a file";
    Panics = "panics", "Internal errors caught at the C boundary";
    SensorErrors = "sensor_errors", "Connections that the sensor could not hand over; its log says why";
    SignaturesChecked = "signatures_checked", "Signatures checked against public CAs";
    SignaturesSkipped = "signatures_skipped", "Alarming certificates whose signatures went unchecked at the rate limit";
    SignaturesPostponed = "signatures_postponed", "Other certificates whose check was left to a later connection at the rate limit";
    UnknownNames = "unknown_names", "Connections with the reason unknown_name";
    Beacons = "beacons", "Connections with the reason beacon";
    HistoryEvictions = "history_evictions", "Servers whose history made way for others";
    HistorySkipped = "history_skipped", "Visits that the history missed, since another thread was using that part of it";
    MemoryEvictions = "memory_evictions", "Remembered servers that made way for newer ones";
}

impl From<Level> for Counter {
    fn from(level: Level) -> Self {
        [Self::Unscored, Self::Benign, Self::Suspicious, Self::Malicious][level as usize]
    }
}

impl From<Hidden> for Counter {
    fn from(why: Hidden) -> Self {
        Self::ALL[Self::HiddenTls13 as usize + why as usize]
    }
}

/// A cache line to each, since different threads write different counters.
#[derive(Default)]
#[repr(align(64))]
struct Cell(AtomicU64);

/// The values, which any thread may add to.
pub struct Counters([Cell; Counter::ALL.len()]);

impl Default for Counters {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Cell::default()))
    }
}

impl Counters {
    /// Never blocks.
    pub fn add(&self, counter: Counter, amount: u64) {
        if amount > 0 {
            self.0[counter as usize].0.fetch_add(amount, Relaxed);
        }
    }

    /// The total so far.
    pub fn get(&self, counter: Counter) -> u64 {
        match counter {
            Counter::Connections => self.get(Counter::Scored) + self.get(Counter::Unscored),
            Counter::Scored => {
                [Counter::Benign, Counter::Suspicious, Counter::Malicious].map(|c| self.get(c)).iter().sum()
            }
            _ => self.0[counter as usize].0.load(Relaxed),
        }
    }
}
