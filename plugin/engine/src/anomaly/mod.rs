//! How unusual a connection is for this sensor: one model for certificates, and one for the
//! connections that show none.

mod detector;
mod trees;

pub use detector::{Detector, Rating};
pub use trees::{Cut, DIMENSIONS, Leaves, Point, WINDOW};

use crate::Entry;
use arrayvec::ArrayVec;
use detector::Saved;
use leafscore_core::{
    Observation, Verdict,
    features::{self, Connection, MISSING, Row, Selection},
    lexicon::hash_text,
    stored::FormatError,
};

const SEED: u64 = 2011;
/// The percentile from which a verdict names the features that isolated it.
const EXPLAINED_FROM: u8 = 90;

/// What the two models have learned.
pub(crate) type Learned = [Saved; 2];

/// A feature, and the values that map to the two ends of its dimension.
type Axis = (&'static str, i16, i16);

const CERTIFICATE_AXES: [Axis; 24] = [
    ("self_issued", 0, 1),
    ("orphan", 0, 1),
    ("issued_like_public", 0, 1),
    ("is_ca", 0, 1),
    ("extension_count", 0, 8),
    ("has_san", 0, 1),
    ("lifetime_days", 400, 4000),
    ("validity_years", 10, 60),
    ("serial_bits", 0, 128),
    ("signature_digest", 3, 5),
    ("empty_values", 0, 1),
    ("empty_issuer", 0, 1),
    ("has_street", 0, 1),
    ("order_breaks", 0, 2),
    ("subject_country_invalid", 0, 1),
    ("repeated_values", 2, 5),
    ("unknown_words", 1, 5),
    ("organization_surprise", 64, 112),
    ("locality_surprise", 64, 112),
    ("case_flips", 1, 5),
    ("digits_in_words", 0, 4),
    ("cn_suffix", 0, 4),
    ("unfilled_values", 0, 2),
    ("defects", 0, 1),
];

const HIDDEN_AXES: [Axis; 13] = [
    ("over_udp", 0, 1),
    ("hello_cipher_count", 0, 40),
    ("hello_extension_count", 4, 20),
    ("hello_group_count", 0, 12),
    ("hello_has_alpn", 0, 1),
    ("ja3_ciphers", 0, i16::MAX),
    ("sni_length", 0, 60),
    ("sni_digits", 0, 16),
    ("sni_suffix", 0, 6),
    ("server_tls13", 0, 1),
    ("server_cipher", 0, 4),
    ("server_extension_count", 0, 8),
    ("flight_size", 500, 3500),
];

/// The features that a leaf must have for its anomaly to be computed.
pub(crate) fn certificate_features() -> impl Iterator<Item = usize> {
    places(&CERTIFICATE_AXES)
}

fn places(axes: &[Axis]) -> impl Iterator<Item = usize> {
    axes.iter().map(|axis| features::find(axis.0).expect("checked by the tests"))
}

/// Some features as the dimensions of the unit cube.
pub struct Space {
    axes: &'static [Axis],
    places: Vec<usize>,
}

impl Space {
    /// The space of the model for certificates.
    pub fn of_certificates() -> Self {
        Self::new(&CERTIFICATE_AXES)
    }

    fn new(axes: &'static [Axis]) -> Self {
        Self { axes, places: places(axes).collect() }
    }

    /// Each dimension's feature, by its place in a row.
    pub fn places(&self) -> &[usize] {
        &self.places
    }

    /// The name of a dimension's feature.
    pub fn feature(&self, dimension: usize) -> &'static str {
        self.axes[dimension].0
    }

    /// The feature's value at a coordinate.
    pub fn value_at(&self, dimension: usize, coordinate: f32) -> f32 {
        let (_, low, high) = self.axes[dimension];
        f32::from(low) + coordinate * f32::from(high - low)
    }

    /// A missing value lies at the low end.
    pub fn point(&self, row: &Row) -> Point {
        let mut point = [0.0; DIMENSIONS];
        for ((coordinate, &(_, low, high)), &place) in point.iter_mut().zip(self.axes).zip(&self.places) {
            *coordinate = f32::from(row[place].clamp(low, high) - low) / f32::from(high - low);
        }
        point
    }

    /// A detector that has learned nothing yet.
    pub fn detector(&self) -> Detector {
        Detector::new(self.axes.len(), SEED)
    }
}

struct Stream {
    space: Space,
    detector: Detector,
}

impl Stream {
    fn new(space: Space) -> Self {
        Self { detector: space.detector(), space }
    }

    fn locate(&self, row: &Row) -> Leaves {
        self.detector.locate(&self.space.point(row))
    }
}

/// Where a connection lies in one of the two models.
pub(crate) struct Position {
    has_certificate: bool,
    leaves: Leaves,
    /// Stable across restarts, since it is saved.
    identity: u64,
}

pub(crate) struct Anomaly {
    certificates: Stream,
    hidden: Stream,
    hidden_features: Selection,
}

impl Anomaly {
    pub fn new() -> Self {
        Self {
            certificates: Stream::new(Space::of_certificates()),
            hidden: Stream::new(Space::new(&HIDDEN_AXES)),
            hidden_features: Selection::of(places(&HIDDEN_AXES)),
        }
    }

    pub fn leaves_of(&self, certificate: &Row) -> Leaves {
        self.certificates.locate(certificate)
    }

    pub fn locate(&self, entry: Option<&Entry>, seen: &Observation<'_>) -> Position {
        if let Some(&Entry { ref leaf, leaves: Some(leaves), .. }) = entry {
            let identity = u64::from_le_bytes(std::array::from_fn(|at| leaf.sha1[at]));
            return Position { has_certificate: true, leaves, identity };
        }
        let mut row = [MISSING; _];
        self.hidden_features.extract_connection(
            &Connection {
                leaf: None,
                handshake: seen.handshake,
                time: seen.time,
                setting: Default::default(),
            },
            &mut row,
        );
        // One kind of client with one server counts once, however its flights vary.
        let server = match (seen.handshake.sni(), seen.server) {
            (Some(sni), _) => hash_text(sni),
            (None, server) => {
                hash_text(server.map(|server| server.to_string()).unwrap_or_default().as_bytes())
            }
        };
        let client = seen
            .handshake
            .client
            .iter()
            .flat_map(|hello| &hello.ciphers)
            .map(|&cipher| u64::from(cipher))
            .sum::<u64>();
        let identity = (server ^ client).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(24);
        Position { has_certificate: false, leaves: self.hidden.locate(&row), identity }
    }

    pub fn observe(&self, position: &Position, verdict: &mut Verdict) {
        let Stream { space, detector } =
            if position.has_certificate { &self.certificates } else { &self.hidden };
        verdict.anomaly =
            detector.observe(&position.leaves, position.identity).and_then(|rating| rating.percentile);
        if verdict.anomaly >= Some(EXPLAINED_FROM) {
            let blame = detector.isolation(&position.leaves);
            let mut ranked: ArrayVec<_, DIMENSIONS> =
                blame.iter().zip(space.axes).filter(|entry| *entry.0 > 0.0).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(a.0));
            let room = verdict.anomaly_reasons.capacity();
            verdict.anomaly_reasons = ranked.iter().take(room).map(|entry| entry.1.0).collect();
        }
    }

    pub fn save(&self) -> Learned {
        [self.certificates.detector.save(), self.hidden.detector.save()]
    }

    pub fn restore(&self, [certificates, hidden]: Learned) -> Result<(), FormatError> {
        let restored =
            self.certificates.detector.restore(certificates).and(self.hidden.detector.restore(hidden));
        restored.ok_or(FormatError::Damaged)
    }
}
