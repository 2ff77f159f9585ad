//! The verdict, and the one declaration of its fields that every output derives from.

use crate::{ClientStack, FlightKey, Hidden, Reason, named::named};
use arrayvec::{ArrayString, ArrayVec};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::sync::Arc;

/// The least score that is worth a look.
pub const SUSPICIOUS_FROM: u8 = 50;
/// The least score that is fit to page someone.
pub const MALICIOUS_FROM: u8 = 90;
/// A verdict gives no more.
pub const MAX_REASONS: usize = 5;

/// A family's name or a model's identifier.
pub type Label = ArrayString<48>;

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
        Handshake = "handshake",
        Name = "name",
        History = "history",
    }
}

/// What leafscore says of one connection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "`FIELDS` describes them")]
pub struct Verdict {
    pub score: Option<u8>,
    pub reasons: ArrayVec<Reason, MAX_REASONS>,
    pub findings: Vec<String>,
    pub family: Option<Label>,
    pub maker: Option<Label>,
    pub basis: Option<Basis>,
    pub certificate: Option<[u8; 20]>,
    pub hidden: Option<Hidden>,
    pub certificate_bytes: Option<u32>,
    pub certificate_key: Option<FlightKey>,
    pub client_stack: Option<ClientStack>,
    pub beacon_seconds: Option<u32>,
    pub allowed: Option<Arc<str>>,
    pub anomaly: Option<u8>,
    pub anomaly_reasons: ArrayVec<&'static str, 3>,
    pub model: Label,
}

impl Verdict {
    /// Adds a reason that makes for at least this score. It leads if it decides.
    pub fn raise(&mut self, score: u8, reason: Reason) {
        self.reasons.retain(|other| *other != reason);
        self.make_room();
        let place = if self.score > Some(score) { self.reasons.len() } else { 0 };
        self.reasons.insert(place, reason);
        self.score = self.score.max(Some(score));
    }

    /// Adds a reason that changes no score.
    pub fn note(&mut self, reason: Reason) {
        if !self.reasons.contains(&reason) {
            self.make_room();
            self.reasons.push(reason);
        }
    }

    /// Undoes a score that rested on a hidden certificate's size.
    pub fn take_back_size(&mut self) {
        if self.basis == Some(Basis::Handshake) {
            (self.score, self.basis, self.findings) = (None, None, Vec::new());
            self.reasons.retain(|reason| *reason != Reason::HomeMadeOutside);
        }
    }

    /// With five reasons already, the forest's weakest makes way.
    fn make_room(&mut self) {
        if self.reasons.is_full() {
            let weakest = self.reasons.iter().rposition(|reason| reason.is_from_a_forest());
            self.reasons.remove(weakest.unwrap_or(MAX_REASONS - 1));
        }
    }

    /// Whether its reasons say that no proper CA issued the certificate.
    pub fn is_home_made(&self) -> bool {
        self.reasons.iter().any(|reason| matches!(reason, Reason::HomeMadeOutside | Reason::ForgedIssuer))
    }

    /// The score in a word.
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
#[expect(missing_docs, reason = "the names say it")]
pub enum Value<'a> {
    Number(u8),
    Count(u32),
    Text(&'a str),
    Hash(&'a [u8; 20]),
    List(ArrayVec<&'static str, MAX_REASONS>),
    Sentences(&'a [String]),
}

/// What a field can hold.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names say it")]
pub enum ValueKind {
    /// 0 to 100.
    Number,
    Count,
    Text,
    Hash,
    OneOf(&'static [&'static str]),
    /// Any text when the set is empty.
    ListOf(&'static [&'static str]),
}

/// A field as every output names it.
#[expect(missing_docs, reason = "the names say it")]
pub struct VerdictField {
    pub name: &'static str,
    pub kind: ValueKind,
    pub meaning: &'static str,
    /// `None` when the field is absent.
    pub get: fn(&Verdict) -> Option<Value<'_>>,
}

/// In the order in which they are written.
pub const FIELDS: &[VerdictField] = &[
    VerdictField {
        name: "score",
        kind: ValueKind::Number,
        meaning: "0 to 100. Absent when there is nothing to judge: unseen is never benign.",
        get: |verdict| verdict.score.map(Value::Number),
    },
    VerdictField {
        name: "verdict",
        kind: ValueKind::OneOf(Level::CODES),
        meaning: "The score in a word: suspicious from 50, malicious from 90.",
        get: |verdict| Some(Value::Text(verdict.level().code())),
    },
    VerdictField {
        name: "reasons",
        kind: ValueKind::ListOf(Reason::CODES),
        meaning: "Up to five codes, strongest first: why a score is 50 or more, then what the lists add.",
        get: |verdict| list(verdict.reasons.iter().map(|reason| reason.code())),
    },
    VerdictField {
        name: "family",
        kind: ValueKind::Text,
        meaning: "The likeliest tool or family, when there is a clear one.",
        get: |verdict| verdict.family.as_deref().map(Value::Text),
    },
    VerdictField {
        name: "basis",
        kind: ValueKind::OneOf(Basis::CODES),
        meaning: "What was judged.",
        get: |verdict| verdict.basis.map(|basis| Value::Text(basis.code())),
    },
    VerdictField {
        name: "certificate",
        kind: ValueKind::Hash,
        meaning: "The SHA-1 of the leaf that was judged, in lower-case hex.",
        get: |verdict| verdict.certificate.as_ref().map(Value::Hash),
    },
    VerdictField {
        name: "hidden",
        kind: ValueKind::OneOf(Hidden::CODES),
        meaning: "Why the server's certificate was not read.",
        get: |verdict| verdict.hidden.map(|hidden| Value::Text(hidden.code())),
    },
    VerdictField {
        name: "allowed",
        kind: ValueKind::Text,
        meaning: "The allow-list entry that matched. The score stays, but nothing fires.",
        get: |verdict| verdict.allowed.as_deref().map(Value::Text),
    },
    VerdictField {
        name: "anomaly",
        kind: ValueKind::Number,
        meaning: "How unusual the connection is for this sensor, as a percentile. Absent during warm-up.",
        get: |verdict| verdict.anomaly.map(Value::Number),
    },
    VerdictField {
        name: "anomaly_reasons",
        kind: ValueKind::ListOf(&[]),
        meaning: "Up to three features that isolated the connection, for an anomaly of 90 or more.",
        get: |verdict| list(verdict.anomaly_reasons.iter().copied()),
    },
    VerdictField {
        name: "model",
        kind: ValueKind::Text,
        meaning: "The model's identifier.",
        get: |verdict| Some(Value::Text(&verdict.model)),
    },
    VerdictField {
        name: "findings",
        kind: ValueKind::ListOf(&[]),
        meaning: "For a score of 50 or more: short sentences with the values, fit for a ticket.",
        get: |verdict| (!verdict.findings.is_empty()).then(|| Value::Sentences(&verdict.findings)),
    },
    VerdictField {
        name: "maker",
        kind: ValueKind::Text,
        meaning: "The ordinary program or product that clearly minted a home-made certificate.",
        get: |verdict| verdict.maker.as_deref().map(Value::Text),
    },
    VerdictField {
        name: "certificate_bytes",
        kind: ValueKind::Count,
        meaning: "Of a hidden certificate: the length of its message, header included, when the records give it exactly.",
        get: |verdict| verdict.certificate_bytes.map(Value::Count),
    },
    VerdictField {
        name: "certificate_key",
        kind: ValueKind::OneOf(FlightKey::CODES),
        meaning: "Of a hidden certificate: its key, when the records give it exactly.",
        get: |verdict| verdict.certificate_key.map(|key| Value::Text(key.code())),
    },
    VerdictField {
        name: "client_stack",
        kind: ValueKind::OneOf(ClientStack::CODES),
        meaning: "The client's TLS library, where the hello or its fingerprint shows it.",
        get: |verdict| verdict.client_stack.map(|stack| Value::Text(stack.code())),
    },
    VerdictField {
        name: "beacon_seconds",
        kind: ValueKind::Count,
        meaning: "The usual gap between this client's visits to a rare outside server, once they are regular.",
        get: |verdict| verdict.beacon_seconds.map(Value::Count),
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
            Self::Count(count) => serializer.serialize_u32(*count),
            Self::Sentences(sentences) => serializer.collect_seq(*sentences),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Hash(hash) => serializer.serialize_str(const_hex::Buffer::<20>::new().format(hash)),
            Self::List(codes) => serializer.collect_seq(codes),
        }
    }
}
