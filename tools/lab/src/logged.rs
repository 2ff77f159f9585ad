//! A certificate as far as a log tells it. What the log does not hold is unknown, not absent.

use crate::Rng;
use crate::corpus::Example;
use leafscore_core::{Leaf, Model, logged::Logged, x509::Field};
use rand::RngExt;

pub const MODEL_PREFIX: &str = "fields";

/// Drops what some logs lack, so that a forest learns to do without it.
pub(crate) fn with_gaps(mut logged: Logged, rng: &mut Rng) -> Logged {
    let gaps = rng.random_range(0..12);
    if gaps >= 7 {
        logged.serial = None;
    }
    if matches!(gaps, 6 | 9 | 10) {
        (logged.not_before, logged.not_after) = (None, None);
    }
    if gaps == 11 {
        logged.has_whole_names = false;
        for name in [&mut logged.subject, &mut logged.issuer] {
            name.retain(|(field, _)| {
                !matches!(field, Field::Street | Field::PostalCode | Field::Email | Field::Other)
            });
            name.sort_by_key(|attribute| attribute.0);
            name.dedup_by_key(|attribute| attribute.0);
        }
    }
    logged
}

/// A whole certificate as a model sees it. One for logs is shown neither more, nor the serial.
pub(crate) fn examine(model: &Model, example: &Example) -> Leaf {
    let (der, certificate) = (example.der(), &example.certificate());
    if model.id.starts_with(MODEL_PREFIX) {
        Logged { serial: None, ..Logged::of(certificate) }.leaf(|logged| model.examine(der, logged))
    } else {
        model.examine(der, certificate)
    }
}
