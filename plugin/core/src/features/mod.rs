//! Every feature, each declared once with its name, input, reason, meaning and extractor.
//!
//! Stored models refer to features by name. A feature that changes its values needs a new name.

mod connection;
mod countries;
mod fidelis;
mod hosts;
mod imda;
mod issuer;
pub(crate) mod junk;
mod structure;
mod subject;
mod words;

pub(crate) use countries::is_country;
pub use subject::Subject;

use crate::{Handshake, Leaf, Reason, evidence::Setting, lexicon::hash_text};
use std::sync::LazyLock;

/// The value of a feature whose input is absent. It sorts below every other.
pub const MISSING: i16 = i16::MIN;

/// Values by place in [`all`]. The length lets a byte index it without a bounds check.
pub type Row = [i16; 256];

/// One number that a forest may test.
#[expect(missing_docs, reason = "the names say it")]
pub struct Feature {
    pub name: &'static str,
    pub meaning: &'static str,
    pub origin: Origin,
    pub input: Input,
    /// What a verdict says when this feature raised its score.
    pub reason: Reason,
}

/// Where the idea of a feature comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Origin {
    Imda,
    Fidelis,
    Leafscore,
}

/// What a source must give for a feature to have a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Input {
    /// The values of C, ST, L, O, OU and CN, which every log has.
    Names,
    /// All the attributes of both names, in their order.
    WholeNames,
    Serial,
    Dates,
    /// The certificate itself: its key, its extensions and its string types.
    Encoding,
    Time,
    Sni,
    Setting,
    Chain,
    /// More of the client's hello than its SNI.
    Hello,
    ServerHello,
    Flight,
}

impl Input {
    /// Whether it is the same in every connection that shows a certificate.
    pub const fn is_of_certificate(self) -> bool {
        self as u8 <= Self::Encoding as u8
    }

    /// Whether some log of Zeek or Suricata gives it.
    pub fn is_logged(self) -> bool {
        self != Self::Encoding && self <= Self::Setting
    }
}

/// Features that are declared together, and computed by one function. A pointer to each would cost
/// a mispredicted branch inside a sensor, where this code is seldom in the processor's caches.
struct Group {
    features: &'static [Feature],
    extractor: Extractor,
}

/// Is given which of a group's features are wanted, and where their values go.
#[derive(Clone, Copy)]
enum Extractor {
    Certificate(fn(&Subject<'_>, &[bool], &mut [i16])),
    Connection(fn(&Connection<'_>, &[bool], &mut [i16])),
}

const GROUPS: [Group; 10] = [
    imda::CERTIFICATE,
    imda::CONNECTION,
    fidelis::CERTIFICATE,
    fidelis::CONNECTION,
    structure::CERTIFICATE,
    words::CERTIFICATE,
    junk::CERTIFICATE,
    issuer::CERTIFICATE,
    hosts::CERTIFICATE,
    connection::CONNECTION,
];

/// The input of the features that depend on more than the certificate.
#[expect(missing_docs, reason = "the names say it")]
pub struct Connection<'a> {
    pub leaf: Option<&'a Leaf>,
    pub handshake: &'a Handshake,
    /// The packet's time in Unix seconds.
    pub time: Option<i64>,
    pub setting: Setting,
}

/// Every feature, in the order of a [`Row`].
pub fn all() -> &'static [&'static Feature] {
    static ALL: LazyLock<Vec<&Feature>> =
        LazyLock::new(|| GROUPS.iter().flat_map(|group| group.features).collect());
    &ALL
}

/// A feature's place in [`all`] and in a [`Row`].
pub fn find(name: &str) -> Option<usize> {
    all().iter().position(|feature| feature.name == name)
}

/// Some of the features. The others cost nothing and stay missing.
#[derive(Clone, Default)]
pub struct Selection {
    /// By place in [`all`].
    wanted: Vec<bool>,
    /// The groups that have any of them, each with the place of its first feature.
    groups: Vec<(usize, Extractor)>,
    of_connection: Vec<u8>,
}

impl Selection {
    /// From places in [`all`].
    pub fn of(places: impl IntoIterator<Item = usize>) -> Self {
        let mut selection = Self { wanted: vec![false; all().len()], ..Self::default() };
        places.into_iter().for_each(|place| selection.wanted[place] = true);
        let mut start = 0;
        for Group { features, extractor } in GROUPS {
            if selection.wanted[start..][..features.len()].contains(&true) {
                selection.groups.push((start, extractor));
            }
            start += features.len();
        }
        let of_connection = selection.places().filter(|&place| !all()[place].input.is_of_certificate());
        Self { of_connection: of_connection.map(|place| place as u8).collect(), ..selection }
    }

    /// All the features.
    pub fn everything() -> Self {
        Self::of(0..all().len())
    }

    /// Their places in [`all`]: first those of the certificate.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        [true, false].into_iter().flat_map(move |is_first| {
            (0..self.wanted.len()).filter(move |&place| {
                self.wanted[place] && all()[place].input.is_of_certificate() == is_first
            })
        })
    }

    pub(crate) fn connection_places(&self) -> impl Iterator<Item = usize> {
        self.of_connection.iter().map(|&place| place.into())
    }

    /// Fills in those that depend on the certificate alone.
    pub fn extract_certificate(&self, subject: &Subject<'_>, row: &mut Row) {
        for &(start, extractor) in &self.groups {
            if let Extractor::Certificate(extract) = extractor {
                extract(subject, &self.wanted[start..], &mut row[start..]);
            }
        }
    }

    /// Fills in the others.
    pub fn extract_connection(&self, connection: &Connection<'_>, row: &mut Row) {
        for &(start, extractor) in &self.groups {
            if let Extractor::Connection(extract) = extractor {
                extract(connection, &self.wanted[start..], &mut row[start..]);
            }
        }
    }
}

/// Turns what an extractor finds into a feature value, saturating.
trait IntoValue {
    fn into_value(self) -> i16;
}

impl IntoValue for i64 {
    fn into_value(self) -> i16 {
        self.clamp(i64::from(MISSING) + 1, i16::MAX.into()) as i16
    }
}

impl IntoValue for usize {
    fn into_value(self) -> i16 {
        self.min(i16::MAX as usize) as i16
    }
}

impl IntoValue for bool {
    fn into_value(self) -> i16 {
        self.into()
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> i16 {
        self.map_or(MISSING, T::into_value)
    }
}

/// A number that stands for a value out of an open set.
fn category(value: impl AsRef<[u8]>) -> i64 {
    (hash_text(value.as_ref()) % 32_749) as i64
}

/// Declares `name, Input, Reason, "meaning" => expression;` features over one input.
macro_rules! features {
    ($list:ident: $kind:ident, $origin:ident, |$input:ident|
     $($name:ident, $needs:ident, $reason:ident, $meaning:literal => $value:expr;)*) => {
        pub(super) const $list: super::Group = {
            const FEATURES: &[super::Feature] = &[$(super::Feature {
                name: stringify!($name),
                meaning: $meaning,
                origin: super::Origin::$origin,
                input: super::Input::$needs,
                reason: crate::Reason::$reason,
            },)*];
            const EXTRACTOR: super::Extractor = super::Extractor::$kind(|$input, wanted, values| {
                let mut slots = wanted[..FEATURES.len()].iter().zip(&mut values[..FEATURES.len()]);
                $(if let Some((true, value)) = slots.next() {
                    *value = super::IntoValue::into_value($value);
                })*
            });
            $(assert!(
                super::Input::$needs.is_of_certificate() == matches!(EXTRACTOR, super::Extractor::Certificate(_))
            );)*
            super::Group { features: FEATURES, extractor: EXTRACTOR }
        };
    };
}
use features;
