//! What a feature is, and how one is declared.

use super::Subject;
use crate::{Handshake, Reason, evidence::Setting, lexicon::hash_text, scope::Scope};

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
pub(super) struct Group {
    pub features: &'static [Feature],
    pub extractor: Extractor,
}

/// Is given which of a group's features are wanted, and where their values go.
#[derive(Clone, Copy)]
pub(super) enum Extractor {
    Certificate(fn(&Subject<'_>, &[bool], &mut [i16])),
    Connection(fn(&Connection<'_>, &[bool], &mut [i16])),
}

/// The input of the features that depend on more than the certificate.
#[expect(missing_docs, reason = "the names say it")]
pub struct Connection<'a> {
    pub leaf: Option<&'a Scope>,
    pub handshake: &'a Handshake,
    /// The packet's time in Unix seconds.
    pub time: Option<i64>,
    pub setting: Setting,
}

/// Turns what an extractor finds into a feature value, saturating.
pub(super) trait IntoValue {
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
pub(super) fn category(value: impl AsRef<[u8]>) -> i64 {
    (hash_text(value.as_ref()) % 32_749) as i64
}

/// Declares `name, Input, Reason, "meaning" => expression;` features over one input.
macro_rules! features {
    ($list:ident: $kind:ident, $origin:ident, |$input:ident|
     $($name:ident, $needs:ident, $reason:ident, $meaning:literal => $value:expr;)*) => {
        pub(super) const $list: super::declaration::Group = {
            const FEATURES: &[super::declaration::Feature] = &[$(super::declaration::Feature {
                name: stringify!($name),
                meaning: $meaning,
                origin: super::declaration::Origin::$origin,
                input: super::declaration::Input::$needs,
                reason: crate::Reason::$reason,
            },)*];
            const EXTRACTOR: super::declaration::Extractor = super::declaration::Extractor::$kind(|$input, wanted, values| {
                let mut slots = wanted[..FEATURES.len()].iter().zip(&mut values[..FEATURES.len()]);
                $(if let Some((true, value)) = slots.next() {
                    *value = super::declaration::IntoValue::into_value($value);
                })*
            });
            $(assert!(
                super::declaration::Input::$needs.is_of_certificate() == matches!(EXTRACTOR, super::declaration::Extractor::Certificate(_))
            );)*
            super::declaration::Group { features: FEATURES, extractor: EXTRACTOR }
        };
    };
}
pub(super) use features;
