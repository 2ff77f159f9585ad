//! A certificate as far as a log tells it. What the log does not hold is unknown, not absent.

use crate::{Rng, feature_sets::place};
use leafscore_core::{
    Leaf, Model,
    features::MISSING,
    x509::{Certificate, Field, Name},
};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// How the identifier of a model for logs begins.
pub const MODEL_PREFIX: &str = "fields";

static OF_THE_SERIAL: LazyLock<[usize; 3]> =
    LazyLock::new(|| ["serial_bits", "serial_value", "serial_is_time"].map(place));
static OF_WHOLE_NAMES: LazyLock<[usize; 8]> = LazyLock::new(|| {
    [
        "subject_first",
        "subject_last",
        "issuer_last",
        "order_breaks",
        "locality_after_unit",
        "has_street",
        "has_email",
        "email_from_unit",
    ]
    .map(place)
});

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

    /// Drops what some logs lack, so that a forest learns to do without it.
    pub(crate) fn with_gaps(mut self, rng: &mut Rng) -> Self {
        let gaps = rng.random_range(0..8);
        if gaps >= 4 {
            self.serial = None;
        }
        if gaps == 6 {
            (self.not_before, self.not_after) = (None, None);
        }
        if gaps == 7 {
            self.has_whole_names = false;
            for name in [&mut self.subject, &mut self.issuer] {
                name.retain(|(field, _)| {
                    !matches!(field, Field::Street | Field::PostalCode | Field::Email | Field::Other)
                });
                name.sort_by_key(|attribute| attribute.0);
                name.dedup_by_key(|attribute| attribute.0);
            }
        }
        self
    }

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

    /// Extracts the features, and marks those that the log cannot tell as missing.
    pub fn leaf(&self, extract: impl FnOnce(&Certificate<'_>) -> Leaf) -> Leaf {
        let mut leaf = extract(&self.certificate());
        let of_the_serial = OF_THE_SERIAL.iter().filter(|_| self.serial.is_none());
        of_the_serial
            .chain(OF_WHOLE_NAMES.iter().filter(|_| !self.has_whole_names))
            .for_each(|&place| leaf.row[place] = MISSING);
        leaf
    }
}

/// A whole certificate as a model sees it. One for logs is shown neither more, nor the serial.
pub(crate) fn examine(model: &Model, der: &[u8], certificate: &Certificate<'_>, is_for_logs: bool) -> Leaf {
    if is_for_logs {
        Logged { serial: None, ..Logged::of(certificate) }.leaf(|logged| model.examine(der, logged))
    } else {
        model.examine(der, certificate)
    }
}
