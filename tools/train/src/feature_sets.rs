//! The features that each forest may use, from `data/features.toml`.

use leafscore_core::features::{self, Selection};
use serde::Deserialize;
use std::collections::BTreeMap;

/// Feature names in named groups, which `evaluate` leaves out one at a time.
type Groups = BTreeMap<String, Vec<String>>;

#[derive(Clone, Deserialize)]
pub struct FeatureSets {
    pub c2: Groups,
    pub phishing: Groups,
    logs: ForLogs,
    #[serde(skip)]
    pub is_for_logs: bool,
}

#[derive(Clone, Deserialize)]
struct ForLogs {
    without_groups: Vec<String>,
    without_features: Vec<String>,
    phishing: Vec<String>,
}

impl FeatureSets {
    pub fn for_certificates() -> Self {
        toml::from_str(include_str!("../data/features.toml")).expect("checked by the tests")
    }

    pub fn for_logs() -> Self {
        let Self { mut c2, mut phishing, logs, .. } = Self::for_certificates();
        c2.retain(|group, _| !logs.without_groups.contains(group));
        for names in c2.values_mut().chain(phishing.values_mut()) {
            names.retain(|name| !logs.without_features.contains(name));
        }
        phishing.insert("issuer".into(), logs.phishing.clone());
        Self { c2, phishing, logs, is_for_logs: true }
    }

    pub fn c2_places(&self) -> Vec<usize> {
        self.c2.values().flatten().map(|name| place(name)).collect()
    }

    pub fn phishing_places(&self) -> Vec<usize> {
        self.phishing.values().flatten().map(|name| place(name)).collect()
    }

    /// With the features that decide what a real row teaches.
    pub(crate) fn selection(&self) -> Selection {
        Selection::of(
            [
                self.c2_places(),
                self.phishing_places(),
                ["unfilled_values", "tutorial_values"].map(place).into(),
            ]
            .concat(),
        )
    }
}

pub(crate) fn place(name: &str) -> usize {
    features::find(name).expect("checked by the tests")
}
