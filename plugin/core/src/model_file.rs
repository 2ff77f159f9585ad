//! The model file.

use crate::{
    Model,
    features::{self, Selection},
    forest::{CERTAIN, Forest, StoredNode},
    lexicon::{Lexicon, Phrase, Tables},
    model::{Forests, Votes},
    stored::{Format, FormatError},
    verdict::Label,
};
use serde::{Deserialize, Serialize};

/// A larger file is refused.
pub const MAX_MODEL_BYTES: usize = 1024 * 1024;
const FORMAT: Format = Format { name: "model", version: 3 };

/// Why a model file cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ModelError {
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error("the model is larger than the limit of {} KiB", MAX_MODEL_BYTES / 1024)]
    TooLarge,
    #[error("the model needs the feature {0:?}, which this release does not have")]
    UnknownFeature(String),
    #[error("the model is invalid: {0}")]
    Invalid(&'static str),
}

/// The body of a model file.
#[derive(Clone, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct StoredModel {
    pub id: String,
    /// Nodes refer to features by their place here, so a release may add and reorder its own.
    pub features: Vec<String>,
    pub families: Vec<String>,
    pub thresholds: Votes,
    pub lexicon: Tables,
    pub forests: Forests<Vec<StoredNode>>,
    pub improvised: Option<Vec<StoredNode>>,
}

/// The body in format 1, which ended before `improvised`.
type FirstFormat = (String, Vec<String>, Vec<String>, Votes, Tables, Forests<Vec<StoredNode>>);

impl StoredModel {
    /// The whole file. Format 3 adds only the site's domains, so a model without any stays in format 2.
    pub fn to_bytes(&self) -> Vec<u8> {
        let has_domains = self.lexicon.phrases.iter().any(|phrase| phrase.1 == Phrase::Familiar);
        Format { version: if has_domains { 3 } else { 2 }, ..FORMAT }.encode(self)
    }

    /// Reads a file of any released format.
    pub fn from_bytes(file: &[u8]) -> Result<Self, ModelError> {
        if file.len() > MAX_MODEL_BYTES {
            return Err(ModelError::TooLarge);
        }
        let body = FORMAT.open(file)?;
        if body.version > 1 {
            return Ok(body.decode()?);
        }
        let (id, features, families, thresholds, lexicon, forests): FirstFormat = body.decode()?;
        Ok(Self { id, features, families, thresholds, lexicon, forests, improvised: None })
    }

    /// The feature of every split in every forest.
    pub fn tested_features(&mut self) -> impl Iterator<Item = &mut u8> {
        let Forests { suspect, distinctive, phishing, family } = &mut self.forests;
        let nodes =
            [suspect, distinctive, phishing, family].into_iter().chain(&mut self.improvised).flatten();
        nodes.filter_map(
            |node| if let StoredNode::Split { feature, .. } = node { Some(feature) } else { None },
        )
    }

    /// Checks the model and lays it out for inference.
    pub fn load(self) -> Result<Model, ModelError> {
        let place =
            |name: &String| features::find(name).ok_or_else(|| ModelError::UnknownFeature(name.clone()));
        let places = self.features.iter().map(place).collect::<Result<Vec<_>, _>>()?;
        let lay_out = |nodes: &Vec<StoredNode>| {
            let mut nodes = nodes.clone();
            for node in &mut nodes {
                if let StoredNode::Split { feature, .. } = node {
                    let place = places.get(usize::from(*feature));
                    *feature = *place.ok_or(ModelError::Invalid("a tree tests an unlisted feature"))? as u8;
                }
            }
            Forest::new(&nodes).ok_or(ModelError::Invalid("a tree is incomplete or too deep"))
        };
        let (forests, improvised) =
            (self.forests.try_map(lay_out)?, self.improvised.as_ref().map(lay_out).transpose()?);
        let of_phishing = self.forests.phishing.iter().filter_map(|node| match node {
            StoredNode::Split { feature, .. } => places.get(usize::from(*feature)).copied(),
            StoredNode::Leaf { .. } => None,
        });
        let of_public = Selection::of(of_phishing);
        let Votes { suspect, distinctive, phishing } = self.thresholds;
        if [suspect, distinctive, phishing].iter().any(|vote| !(1..=CERTAIN + 1).contains(vote)) {
            return Err(ModelError::Invalid("a threshold is out of range"));
        }
        Ok(Model {
            id: label(&self.id)?,
            lexicon: Lexicon::new(self.lexicon)
                .ok_or(ModelError::Invalid("a word table has the wrong size"))?,
            forests,
            improvised,
            of_public,
            thresholds: self.thresholds,
            families: self.families.iter().map(|family| label(family)).collect::<Result<_, _>>()?,
            selection: Selection::of(places),
        })
    }
}

impl Model {
    /// Reads and checks a model file.
    pub fn from_bytes(file: &[u8]) -> Result<Self, ModelError> {
        StoredModel::from_bytes(file)?.load()
    }
}

fn label(text: &str) -> Result<Label, ModelError> {
    Label::from(text)
        .ok()
        .filter(|label| !label.is_empty() && !label.contains(char::is_control))
        .ok_or(ModelError::Invalid("an identifier or family is not 1 to 48 printable bytes"))
}
