//! Shapes: how each attack tool and each ordinary program mints its certificates.

pub(crate) mod encode;
mod sample;
mod template;

pub use sample::Disguise;
pub use template::{Expander, Pools};

use anyhow::Result;
use include_dir::{Dir, include_dir};
use itertools::Itertools;
use leafscore_core::{
    lexicon::{Phrase, ToolWord},
    x509::{Certificate, Field},
};
use leafscore_engine::files;
use serde::Deserialize;
use std::{collections::BTreeMap, path::Path, sync::OnceLock};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/shapes");
const RECIPE_KEYS: [&str; 11] = [
    "subject",
    "issuer",
    "strings",
    "version",
    "serial",
    "start",
    "days",
    "key",
    "signer",
    "digest",
    "extensions",
];
const MAX_SAMPLES: usize = 100_000;
/// Draws that a shape must survive before it is accepted.
const TRIAL_DRAWS: usize = 200;

/// A template for each part of a certificate.
pub type Recipe = BTreeMap<String, String>;

/// The verdict that a certificate should get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// Ordinary software makes it.
    Benign,
    /// Attack tools make it, and so does ordinary software.
    Suspicious,
    /// Only attack tools make it.
    Malicious,
    /// The exact twin of a benign shape. It is described, but not trained on.
    Unjudged,
}

/// The connections in which a shape's verdict holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Context {
    /// All of them.
    #[default]
    Any,
    /// The certificate is under a month old, or the SNI is a public name that it does not cover.
    Suspect,
    /// Neither of those.
    Quiet,
}

#[derive(Clone, Deserialize)]
pub struct Shape {
    /// The file's name, without its ending.
    #[serde(skip)]
    pub name: String,
    pub family: Option<String>,
    pub verdict: Tier,
    pub evidence: String,
    pub source: String,
    #[serde(default)]
    pub context: Context,
    #[serde(default = "default_samples")]
    pub samples: usize,
    /// Only its extensions tell it from an ordinary certificate, and logs do not have them.
    #[serde(default)]
    pub needs_extensions: bool,
    /// Though only suspicious, it pages on an outside server that is not asked for by its name.
    #[serde(default)]
    pub pages_outside: bool,
    /// Though benign, its CA is of no organisation.
    #[serde(default)]
    pub improvised: bool,
    #[serde(default)]
    pub telltales: Vec<String>,
    /// Telltales that ordinary names hold too.
    #[serde(default)]
    pub common_words: Vec<String>,
    #[serde(default)]
    tutorial: Vec<String>,
    library: String,
    #[serde(default)]
    variant: Vec<Recipe>,
    #[serde(flatten)]
    recipe: Recipe,
}

fn default_samples() -> usize {
    160
}

#[derive(Clone, Deserialize)]
struct Phrases {
    unfilled: Vec<String>,
    brands: String,
    public_cas: String,
}

/// The shapes, with the pools and libraries that they draw on.
#[derive(Clone)]
pub struct Shapes {
    /// In order of name.
    pub all: Vec<Shape>,
    pub pools: Pools,
    libraries: BTreeMap<String, Recipe>,
    phrases: Phrases,
    tool_words: OnceLock<Vec<(Field, String, ToolWord)>>,
}

impl Shapes {
    pub fn built_in() -> Result<Self> {
        let pools: BTreeMap<String, String> = parse("words.toml", include_str!("../../data/words.toml"))?;
        let mut shapes = Self {
            all: Vec::new(),
            pools: pools.into_iter().map(|(name, pool)| (name, template::entries(&pool))).collect(),
            libraries: parse("libraries.toml", include_str!("../../data/libraries.toml"))?,
            phrases: parse("phrases.toml", include_str!("../../data/phrases.toml"))?,
            tool_words: OnceLock::new(),
        };
        for file in BUILT_IN.dirs().flat_map(Dir::files) {
            shapes.insert(file.path(), file.contents_utf8().unwrap_or_default())?;
        }
        Ok(shapes)
    }

    /// Adds a shape file, or each one in a folder. One with a built-in shape's name replaces it.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        for file in crate::corpus::files(path, &[".toml"])? {
            let bytes = files::read(&file).map_err(|problem| crate::at(file.display(), problem.message))?;
            let name = self.insert(&file, &files::decode(&bytes))?;
            let shape = self.get(&name).expect("just inserted");
            let mut rng = crate::rng(0, &name);
            for _ in 0..TRIAL_DRAWS {
                self.sample(shape, &mut rng).map_err(|problem| crate::at(file.display(), problem))?;
            }
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Shape> {
        self.all.iter().find(|shape| shape.name == name)
    }

    pub(crate) fn of_family(&self, family: &Option<String>) -> impl Iterator<Item = &Shape> + Clone {
        self.all.iter().filter(|shape| family.is_some() && shape.family == *family)
    }

    /// A certificate from a shape that is written out here, such as a test's.
    pub fn mint(&self, recipe: &str, rng: &mut crate::Rng) -> Result<Vec<u8>, String> {
        let text = format!("verdict = 'unjudged'\nevidence = ''\nsource = ''\n{recipe}");
        self.sample(&toml::from_str(&text).map_err(|error| error.to_string())?, rng)
    }

    /// Leaves out the shapes, and their words, for which `keep` is false.
    pub fn retain(&mut self, keep: impl FnMut(&Shape) -> bool) {
        self.all.retain(keep);
        self.tool_words.take();
    }

    /// Each telltale, with every field in which its own shape writes it.
    pub fn tool_words(&self) -> &[(Field, String, ToolWord)] {
        self.tool_words.get_or_init(|| {
            let mut found = std::collections::BTreeSet::new();
            for shape in self.all.iter().filter(|shape| shape.telltales.len() + shape.common_words.len() > 0)
            {
                let coined = shape.telltales.iter().map(|text| (text, ToolWord::Coined));
                let words = coined.chain(shape.common_words.iter().map(|text| (text, ToolWord::Common)));
                let mut rng = crate::rng(0, &shape.name);
                let draws = TRIAL_DRAWS / 4 * shape.variant.len().max(1).pow(2);
                for der in (0..draws).filter_map(|_| self.sample(shape, &mut rng).ok()) {
                    let Certificate { subject, issuer, .. } = Certificate::parse(&der).unwrap_or_default();
                    for (field, value) in subject.values().chain(issuer.values()) {
                        let written = words.clone().filter(|(text, _)| text.eq_ignore_ascii_case(value));
                        let is_whole = subject.values().eq([(field, value)]);
                        let kind = |word| {
                            if word == ToolWord::Coined && is_whole { ToolWord::WholeName } else { word }
                        };
                        found.extend(written.map(|(text, word)| (field, text.clone(), kind(word))));
                    }
                }
            }
            found.into_iter().collect()
        })
    }

    /// Every phrase for the lexicon.
    pub fn phrases(&self) -> Vec<(String, Phrase)> {
        let mut phrases = Vec::new();
        let mut add = |text: &str, kind| phrases.push((text.to_ascii_lowercase(), kind));
        self.phrases.unfilled.iter().for_each(|text| add(text, Phrase::Unfilled));
        self.phrases.brands.split_whitespace().for_each(|text| add(text, Phrase::Brand));
        self.phrases.public_cas.split_whitespace().for_each(|text| add(text, Phrase::PublicCa));
        let placeholders = ["lazy", "placeholder"].into_iter().flat_map(|pool| &self.pools[pool]);
        placeholders.filter(|text| !text.contains('{')).for_each(|text| add(text, Phrase::Placeholder));
        self.tool_words().iter().for_each(|(field, text, word)| add(text, Phrase::ToolIn(*field, *word)));
        self.all.iter().flat_map(|shape| &shape.tutorial).for_each(|text| add(text, Phrase::Tutorial));
        phrases.into_iter().sorted().dedup().collect()
    }

    fn insert(&mut self, path: &Path, text: &str) -> Result<String> {
        let refuse = |problem: String| Err(crate::at(path.display(), problem));
        let mut shape: Shape = parse(path.display(), text)?;
        let is_unknown = |key: &&String| !RECIPE_KEYS.contains(&key.as_str());
        if let Some(key) = shape.variant.iter().chain([&shape.recipe]).flat_map(Recipe::keys).find(is_unknown)
        {
            return refuse(format!("unknown key {key:?}"));
        }
        if !self.libraries.contains_key(&shape.library) {
            return refuse(format!("unknown library {:?}", shape.library));
        }
        if shape.samples > MAX_SAMPLES {
            return refuse(format!("more than {MAX_SAMPLES} samples"));
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        shape.name.clone_from(&name);
        self.retain(|other| other.name != name);
        self.all.insert(self.all.partition_point(|other| other.name < name), shape);
        Ok(name)
    }
}

fn parse<T: serde::de::DeserializeOwned>(place: impl std::fmt::Display, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| crate::at(place, error))
}
