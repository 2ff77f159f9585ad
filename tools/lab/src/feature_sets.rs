//! The features that each forest may use, from `data/features.toml`.

use leafscore_core::features::{self, Feature, Input};
use serde::Deserialize;
use std::collections::BTreeMap;

/// The group that only shapes with a `context` have any use for.
pub(crate) const OF_CONTEXTS: &str = "age and SNI";

/// Feature names in named groups, which `evaluate` leaves out one at a time.
type Groups = BTreeMap<String, Vec<String>>;

#[derive(Clone, Deserialize)]
pub struct FeatureSets {
    pub c2: Groups,
    pub phishing: Groups,
    improvised: Vec<String>,
    phishing_in_logs: Vec<String>,
    #[serde(skip)]
    pub is_for_logs: bool,
}

impl FeatureSets {
    pub fn for_certificates() -> Self {
        toml::from_str(include_str!("../data/features.toml")).expect("checked by the tests")
    }

    pub fn for_logs() -> Self {
        let mut sets = Self { is_for_logs: true, ..Self::for_certificates() };
        sets.phishing.insert("issuer".into(), sets.phishing_in_logs.clone());
        for names in sets.c2.values_mut().chain(sets.phishing.values_mut()).chain([&mut sets.improvised]) {
            names.retain(|name| features::all()[place(name)].input.is_logged());
        }
        sets.c2.retain(|_, names| !names.is_empty());
        sets
    }

    /// Those of the forest that pages, by what they take.
    pub fn c2_places(&self, is_wanted: impl Fn(Input) -> bool) -> Vec<usize> {
        let places = self.c2.values().flatten().map(|name| place(name));
        places.filter(|&place| is_wanted(features::all()[place].input)).collect()
    }

    pub fn phishing_places(&self) -> Vec<usize> {
        self.phishing.values().flatten().map(|name| place(name)).collect()
    }

    pub fn improvised_places(&self) -> Vec<usize> {
        self.improvised.iter().map(|name| place(name)).collect()
    }

    pub(crate) fn places(&self) -> Vec<usize> {
        [self.c2_places(|_| true), self.phishing_places(), self.improvised_places()].concat()
    }
}

pub(crate) fn place(name: &str) -> usize {
    features::find(name).expect("checked by the tests")
}

pub(crate) fn places_where(is_wanted: impl Fn(&Feature) -> bool) -> Vec<usize> {
    (0..features::all().len()).filter(|&place| is_wanted(features::all()[place])).collect()
}
