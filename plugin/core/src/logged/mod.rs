//! A certificate as far as a log tells it. What the log does not hold is unknown, not absent.

mod names;

pub use names::{Spelling, escape, is_attribute};

use crate::x509::{Certificate, Field, Name};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// A certificate's fields as a log prints them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Printed<'a> {
    pub subject: Cow<'a, str>,
    pub issuer: Cow<'a, str>,
    pub spelling: Spelling,
    pub serial: Option<Cow<'a, str>>,
    pub not_before: Option<i64>,
    pub not_after: Option<i64>,
}

impl Printed<'_> {
    /// A copy that outlives the log's line.
    pub fn into_owned(self) -> Printed<'static> {
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        let Self { subject, issuer, spelling, serial, not_before, not_after } = self;
        Printed {
            subject: own(subject),
            issuer: own(issuer),
            serial: serial.map(own),
            spelling,
            not_before,
            not_after,
        }
    }

    /// Splits the names into their attributes.
    pub fn parse(&self) -> Logged {
        let serial = self.serial.as_ref().and_then(|serial| {
            let digits: String = serial.chars().filter(char::is_ascii_hexdigit).collect();
            const_hex::decode(format!("{digits:0>width$}", width = digits.len().next_multiple_of(2))).ok()
        });
        Logged {
            subject: names::parse(&self.subject, self.spelling),
            issuer: names::parse(&self.issuer, self.spelling),
            has_whole_names: self.spelling != Spelling::Unordered,
            serial,
            not_before: self.not_before,
            not_after: self.not_after,
        }
    }
}

/// The fields of a certificate that logs hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Logged {
    /// In encoded order, if `has_whole_names`.
    pub subject: Vec<(Field, String)>,
    pub issuer: Vec<(Field, String)>,
    /// Otherwise the log has only C, ST, L, O, OU and CN, in no order.
    pub has_whole_names: bool,
    pub serial: Option<Vec<u8>>,
    pub not_before: Option<i64>,
    pub not_after: Option<i64>,
}

impl Logged {
    /// All that Zeek's and Suricata's logs both have.
    pub fn of(certificate: &Certificate<'_>) -> Self {
        let values = |name: &Name<'_>| name.values().map(|(field, value)| (field, value.into())).collect();
        Self {
            subject: values(&certificate.subject),
            issuer: values(&certificate.issuer),
            has_whole_names: true,
            serial: Some(certificate.serial.into()),
            not_before: certificate.not_before,
            not_after: certificate.not_after,
        }
    }

    /// What is not logged stays at its default.
    pub fn certificate(&self) -> Certificate<'_> {
        let [subject, issuer] = [&self.subject, &self.issuer]
            .map(|name| Name::from_values(name.iter().map(|(field, value)| (*field, value.as_str()))));
        let Self { not_before, not_after, .. } = *self;
        Certificate {
            subject,
            issuer,
            serial: self.serial.as_deref().unwrap_or_default(),
            not_before,
            not_after,
            ..Certificate::default()
        }
    }
}
