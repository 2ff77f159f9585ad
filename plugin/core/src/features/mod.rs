//! Every feature, each declared once with its name, input, reason, meaning and extractor.
//!
//! Stored models refer to features by name. A feature that changes its values needs a new name.

mod connection;
mod countries;
mod declaration;
mod fidelis;
mod hosts;
mod imda;
mod issuer;
pub(crate) mod junk;
mod structure;
mod subject;
mod words;

pub(crate) use countries::is_country;
pub use declaration::{Connection, Feature, Input, MISSING, Origin, Row};
pub use subject::Subject;

use declaration::{Extractor, Group};
use std::sync::LazyLock;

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
