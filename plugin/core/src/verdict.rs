//! The verdict, and the one declaration of its fields that every output derives from.

use crate::Reason;
use arrayvec::{ArrayString, ArrayVec};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::sync::Arc;

pub const SUSPICIOUS_FROM: u8 = 50;
pub const MALICIOUS_FROM: u8 = 90;
pub const MAX_REASONS: usize = 5;

/// A family's name or a model's identifier.
pub type Label = ArrayString<48>;

/// Declares an enum whose values have stable names.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
            pub const CODES: &[&str] = &[$($code,)*];

            pub fn code(self) -> &'static str {
                Self::CODES[self as usize]
            }

            pub fn from_code(code: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.code().eq_ignore_ascii_case(code))
            }
        }
    };
}
pub(crate) use named;

named! {
    /// The score in a word.
    Level {
        Unscored = "unscored",
        Benign = "benign",
        Suspicious = "suspicious",
        Malicious = "malicious",
    }
}

named! {
    /// What was judged.
    Basis {
        Certificate = "certificate",
        Fields = "fields",
        Remembered = "remembered",
        List = "list",
    }
}

named! {
    /// Why the server's certificate was not read.
    Hidden {
        Tls13 = "tls13",
        Quic = "quic",
        Resumed = "resumed",
        Incomplete = "incomplete",
        Intercepted = "intercepted",
        Malformed = "malformed",
        Limit = "limit",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub score: Option<u8>,
    pub reasons: ArrayVec<Reason, MAX_REASONS>,
    pub family: Option<Label>,
    pub basis: Option<Basis>,
    pub certificate: Option<[u8; 20]>,
    pub hidden: Option<Hidden>,
    pub allowed: Option<Arc<str>>,
    pub anomaly: Option<u8>,
    pub anomaly_reasons: ArrayVec<&'static str, 3>,
    pub model: Label,
}

impl Verdict {
    pub fn level(&self) -> Level {
        match self.score {
            None => Level::Unscored,
            Some(MALICIOUS_FROM..) => Level::Malicious,
            Some(SUSPICIOUS_FROM..) => Level::Suspicious,
            Some(_) => Level::Benign,
        }
    }
}

/// A field's value in one verdict.
pub enum Value<'a> {
    Number(u8),
    Text(&'a str),
    Hash(&'a [u8; 20]),
    List(ArrayVec<&'static str, MAX_REASONS>),
}

/// What a field can hold.
#[derive(Clone, Copy)]
pub enum Kind {
    /// 0 to 100.
    Number,
    Text,
    Hash,
    OneOf(&'static [&'static str]),
    /// Any text when the set is empty.
    ListOf(&'static [&'static str]),
}

pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    pub meaning: &'static str,
    /// `None` when the field is absent.
    pub get: fn(&Verdict) -> Option<Value<'_>>,
}

pub const FIELDS: &[Field] = &[
    Field {
        name: "score",
        kind: Kind::Number,
        meaning: "0 to 100. Absent when there is no certificate to judge: unseen is never benign.",
        get: |verdict| verdict.score.map(Value::Number),
    },
    Field {
        name: "verdict",
        kind: Kind::OneOf(Level::CODES),
        meaning: "The score in a word: suspicious from 50, malicious from 90.",
        get: |verdict| Some(Value::Text(verdict.level().code())),
    },
    Field {
        name: "reasons",
        kind: Kind::ListOf(Reason::CODES),
        meaning: "Up to five codes, strongest first: why a score is 50 or more, then what the lists add.",
        get: |verdict| list(verdict.reasons.iter().map(|reason| reason.code())),
    },
    Field {
        name: "family",
        kind: Kind::Text,
        meaning: "The likeliest tool or family, when there is a clear one.",
        get: |verdict| verdict.family.as_deref().map(Value::Text),
    },
    Field {
        name: "basis",
        kind: Kind::OneOf(Basis::CODES),
        meaning: "What was judged.",
        get: |verdict| verdict.basis.map(|basis| Value::Text(basis.code())),
    },
    Field {
        name: "certificate",
        kind: Kind::Hash,
        meaning: "The SHA-1 of the leaf that was judged, in lower-case hex.",
        get: |verdict| verdict.certificate.as_ref().map(Value::Hash),
    },
    Field {
        name: "hidden",
        kind: Kind::OneOf(Hidden::CODES),
        meaning: "Why the server's certificate was not read.",
        get: |verdict| verdict.hidden.map(|hidden| Value::Text(hidden.code())),
    },
    Field {
        name: "allowed",
        kind: Kind::Text,
        meaning: "The allow-list entry that matched. The score stays, but nothing fires.",
        get: |verdict| verdict.allowed.as_deref().map(Value::Text),
    },
    Field {
        name: "anomaly",
        kind: Kind::Number,
        meaning: "How unusual the connection is for this sensor, as a percentile. Absent during warm-up.",
        get: |verdict| verdict.anomaly.map(Value::Number),
    },
    Field {
        name: "anomaly_reasons",
        kind: Kind::ListOf(&[]),
        meaning: "Up to three features that isolated the connection, for an anomaly of 90 or more.",
        get: |verdict| list(verdict.anomaly_reasons.iter().copied()),
    },
    Field {
        name: "model",
        kind: Kind::Text,
        meaning: "The model's identifier.",
        get: |verdict| Some(Value::Text(&verdict.model)),
    },
];

fn list(codes: impl ExactSizeIterator<Item = &'static str>) -> Option<Value<'static>> {
    (codes.len() > 0).then(|| Value::List(codes.collect()))
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for field in FIELDS {
            if let Some(value) = (field.get)(self) {
                object.serialize_entry(field.name, &value)?;
            }
        }
        object.end()
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => serializer.serialize_u8(*number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Hash(hash) => serializer.serialize_str(const_hex::Buffer::<20>::new().format(hash)),
            Self::List(codes) => serializer.collect_seq(codes),
        }
    }
}
