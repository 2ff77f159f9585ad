//! From examples and shapes to a model.

use crate::{
    Error, context,
    corpus::{Corpus, Example, Kind, fold},
    lexicon::{self, Lesson},
    shapes::{Context, Disguise, Shapes, Tier},
    thresholds,
    trees::{self, Grown, Growth},
};
use leafscore_core::{
    Leaf, MAX_MODEL_BYTES, Model, ModelError,
    features::{self, Row, Selection},
    forest::{CERTAIN, StoredNode},
    lexicon::Lexicon,
    model::{Forests, StoredModel, Votes},
    x509::Certificate,
};
use rand::RngExt;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;

pub const FOLDS: usize = 5;
/// The share of attack samples that are drawn under a public CA's name.
const FORGED_SHARE: f64 = 0.12;
/// The family forest needs only enough benign rows to learn "none of these".
const BENIGN_ROWS_PER_FAMILY_ROW: usize = 8;

const C2_GROWTH: Growth = Growth { trees: 48, features_tried: 20, min_leaf: 2, max_depth: 40, elects: false };
const PHISHING_GROWTH: Growth =
    Growth { trees: 24, features_tried: 5, min_leaf: 15, max_depth: 8, elects: false };
const FAMILY_GROWTH: Growth =
    Growth { trees: 16, features_tried: 12, min_leaf: 3, max_depth: 40, elects: true };

#[derive(Clone, serde::Deserialize)]
pub struct FeatureSets {
    /// Named groups, which `evaluate` leaves out one at a time.
    pub c2: std::collections::BTreeMap<String, Vec<String>>,
    pub phishing: std::collections::BTreeMap<String, Vec<String>>,
}

/// The features that each forest may use.
pub fn feature_sets() -> FeatureSets {
    toml::from_str(include_str!("../data/features.toml")).expect("checked by the tests")
}

fn places(groups: &std::collections::BTreeMap<String, Vec<String>>) -> Vec<usize> {
    groups.values().flatten().map(|name| features::find(name).expect("checked by the tests")).collect()
}

/// One row of the training matrix, and what each forest is to make of it.
pub struct Target<'a> {
    pub row: Row,
    /// `None` where a forest does not learn from the row.
    pub suspect: Option<bool>,
    pub distinctive: Option<bool>,
    pub phishing: Option<bool>,
    pub family: Option<&'a str>,
}

pub struct Fitted {
    pub stored: StoredModel,
    pub importance: Forests<Vec<f64>>,
}

#[derive(Clone)]
pub struct Trainer<'a> {
    pub examples: Vec<&'a Example>,
    pub shapes: Shapes,
    pub features: FeatureSets,
    pub seed: u64,
    lessons: Vec<std::sync::Arc<Lesson>>,
}

impl<'a> Trainer<'a> {
    pub fn new(corpus: &'a Corpus, shapes: Shapes, seed: u64) -> Self {
        let mut lessons: Vec<Lesson> = corpus.examples.par_iter().map(Lesson::from_example).collect();
        lessons.extend(corpus.names.iter().map(Lesson::from_name));
        for pool in [
            "state",
            "capital",
            "city",
            "first_name",
            "surname",
            "stem",
            "trade",
            "legal_form",
            "unit",
            "lazy",
            "role",
        ] {
            let entries = shapes.pools.get(pool).into_iter().flatten().filter(|entry| !entry.contains('{'));
            lessons.extend(entries.map(|entry| Lesson::from_words(entry, entry)));
        }
        let lessons = lessons.into_iter().map(Into::into).collect();
        Self { examples: corpus.examples.iter().collect(), shapes, features: feature_sets(), seed, lessons }
    }

    /// A trainer that knows nothing of the groups for which `keep` is false.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut trainer = self.clone();
        trainer.examples.retain(|example| keep(&example.group));
        trainer.lessons.retain(|lesson| keep(&lesson.group));
        trainer
    }

    /// The finished model, with thresholds set on rows that its stand-ins did not train on.
    pub fn train(&self) -> Result<Fitted, Error> {
        let mut validation = Vec::new();
        for (held_out, model) in self.cross_validate("thresholds", Self::fit)? {
            validation.extend(held_out.iter().map(|&example| (example, votes(&model, example))));
        }
        let mut fitted = self.fit()?;
        fitted.stored.thresholds = thresholds::choose(&validation);
        let hash = Sha256::digest(fitted.stored.to_bytes());
        fitted.stored.id = format!("rf-{}", const_hex::encode(&hash[..5]));
        if fitted.stored.to_bytes().len() > MAX_MODEL_BYTES {
            return Err(ModelError::TooLarge.into());
        }
        Ok(fitted)
    }

    /// For each fold of the groups, its examples and a model that was made without them.
    pub fn cross_validate(
        &self,
        purpose: &str,
        make: impl Fn(&Self) -> Result<Fitted, Error> + Sync,
    ) -> Result<Vec<(Vec<&'a Example>, Model)>, Error> {
        let split = crate::rng(self.seed, purpose).random();
        let one = |part| {
            let held_out = self.examples.iter().filter(|example| fold(&example.group, split, FOLDS) == part);
            let fitted = make(&self.only(|group| fold(group, split, FOLDS) != part))?;
            Ok((held_out.copied().collect(), fitted.stored.load()?))
        };
        (0..FOLDS).into_par_iter().map(one).collect()
    }

    /// The forests and tables, with every threshold at one half.
    pub fn fit(&self) -> Result<Fitted, Error> {
        let targets = self.matrix()?;
        let (c2, phishing) = (places(&self.features.c2), places(&self.features.phishing));
        let families: Vec<&str> =
            targets.iter().filter_map(|t| t.family).collect::<BTreeSet<_>>().into_iter().collect();
        if families.len() > usize::from(u8::MAX) {
            return Err(Error::Data("there are more than 255 families"));
        }
        let grow = |features: &[usize], growth, class: &dyn Fn(usize, &Target<'_>) -> Option<u8>| -> Grown {
            let chosen = targets.iter().enumerate().filter_map(|(at, t)| Some((&t.row, class(at, t)?)));
            let (rows, classes): (Vec<_>, Vec<_>) = chosen.unzip();
            trees::grow(&rows, &classes, features, growth, self.seed)
        };
        let grown = Forests {
            suspect: grow(&c2, C2_GROWTH, &|_, t| t.suspect.map(u8::from)),
            distinctive: grow(&c2, C2_GROWTH, &|_, t| t.distinctive.map(u8::from)),
            phishing: grow(&phishing, PHISHING_GROWTH, &|_, t| t.phishing.map(u8::from)),
            family: grow(&c2, FAMILY_GROWTH, &|at, t| match t.family {
                Some(family) => {
                    families.iter().position(|known| *known == family).map(|class| class as u8 + 1)
                }
                None => (t.suspect? || at % BENIGN_ROWS_PER_FAMILY_ROW == 0).then_some(0),
            }),
        };

        let mut used = Vec::new();
        let forests = grown.map(|forest| {
            let mut nodes = forest.nodes.clone();
            for node in &mut nodes {
                if let StoredNode::Split { feature, .. } = node {
                    let place = used.iter().position(|known| known == feature).unwrap_or(used.len());
                    used.extend((place == used.len()).then_some(*feature));
                    *feature = place as u8;
                }
            }
            nodes
        });
        let half = CERTAIN / 2;
        let lessons: Vec<&Lesson> = self.lessons.iter().map(AsRef::as_ref).collect();
        let stored = StoredModel {
            id: "uncalibrated".into(),
            features: used.iter().map(|&place| features::all()[usize::from(place)].name.into()).collect(),
            families: families.iter().map(|&family| family.into()).collect(),
            thresholds: Votes { suspect: half, distinctive: half, phishing: half },
            lexicon: lexicon::learn(&lessons, &self.shapes.phrases(), self.seed).tables().clone(),
            forests,
        };
        Ok(Fitted { stored, importance: grown.map(|forest| forest.importance.clone()) })
    }

    /// Each row's features come from word tables that were learned without its group. Otherwise
    /// every training word would be known, and the forests would trust the tables too much.
    pub fn matrix(&self) -> Result<Vec<Target<'_>>, Error> {
        let split = crate::rng(self.seed, "word tables").random();
        let phrases = self.shapes.phrases();
        let needed = ["unfilled_values", "tutorial_values"].into_iter().filter_map(features::find);
        let selection = Selection::of(
            places(&self.features.c2).into_iter().chain(places(&self.features.phishing)).chain(needed),
        );
        let part = |part: usize| {
            let (inside, outside): (Vec<&Lesson>, Vec<&Lesson>) = self
                .lessons
                .iter()
                .map(AsRef::as_ref)
                .partition(|lesson| fold(&lesson.group, split, FOLDS) == part);
            let lexicon = lexicon::learn(&outside, &phrases, self.seed);
            let extractor = Extractor { lexicon: &lexicon, selection: &selection };
            let mut targets = Vec::new();
            let mut rng = crate::rng(self.seed, &format!("contexts {part}"));
            for example in self.examples.iter().filter(|example| fold(&example.group, split, FOLDS) == part) {
                targets.extend(extractor.real(example, &mut rng));
            }
            let real = lexicon::real_pools(&inside, &lexicon);
            for shape in self.shapes.all.iter().filter(|shape| shape.verdict != Tier::Unjudged) {
                let mut rng = crate::rng(self.seed, &format!("{} {part}", shape.name));
                let is_malicious = shape.verdict == Tier::Malicious;
                for _ in 0..shape.samples.div_ceil(FOLDS) {
                    let disguise = if is_malicious && rng.random_bool(FORGED_SHARE) {
                        Disguise::ForgedIssuer
                    } else {
                        Disguise::None
                    };
                    let der = self
                        .shapes
                        .sample_with(shape, disguise, &real, &mut rng)
                        .map_err(|problem| Error::at(&shape.name, problem))?;
                    let (certificate, leaf) = extractor.leaf(&der);
                    targets.push(Target {
                        row: extractor.row(&der, &certificate, &leaf, shape.context, &mut rng),
                        suspect: Some(shape.verdict != Tier::Benign),
                        distinctive: Some(is_malicious),
                        phishing: (shape.verdict == Tier::Benign).then_some(false),
                        family: shape.family.as_deref().filter(|_| is_malicious),
                    });
                }
            }
            Ok(targets)
        };
        let parts: Vec<Vec<Target<'_>>> =
            (0..FOLDS).into_par_iter().map(part).collect::<Result<_, Error>>()?;
        Ok(parts.into_iter().flatten().collect())
    }
}

/// What each forest says of an example, in the connection in which it was seen.
pub fn votes(model: &Model, example: &Example) -> Votes {
    let leaf = model.examine(example.der(), &example.certificate());
    let row = leaf.row_in(&example.handshake, example.time, &model.selection);
    let Forests { suspect, distinctive, phishing, .. } = &model.forests;
    Votes { suspect: suspect.vote(&row), distinctive: distinctive.vote(&row), phishing: phishing.vote(&row) }
}

struct Extractor<'a> {
    lexicon: &'a Lexicon,
    selection: &'a Selection,
}

impl Extractor<'_> {
    fn leaf<'d>(&self, der: &'d [u8]) -> (Certificate<'d>, Leaf) {
        let certificate = Certificate::parse(der).unwrap_or_default();
        let leaf = Leaf::new(der, &certificate, self.lexicon, self.selection);
        (certificate, leaf)
    }

    fn row(
        &self,
        der: &[u8],
        certificate: &Certificate<'_>,
        leaf: &Leaf,
        context: Context,
        rng: &mut crate::Rng,
    ) -> Row {
        let (handshake, time) = context::draw(der, certificate, context, rng);
        leaf.row_in(&handshake, time, self.selection)
    }

    /// Scarce kinds are repeated, each time in another connection.
    fn real<'e>(&self, example: &'e Example, rng: &mut crate::Rng) -> Vec<Target<'e>> {
        let (certificate, leaf) = self.leaf(example.der());
        let count = |name| features::find(name).map_or(0, |place| leaf.row[place]);
        let (is_unfilled, is_tutorial) = (count("unfilled_values") >= 2, count("tutorial_values") >= 1);
        let (copies, suspect, distinctive) = match example.kind {
            // The shapes teach what unfilled prompts mean in which connection.
            Kind::PrivateC2 if is_unfilled => (0, None, None),
            Kind::PrivateC2 => (6, Some(true), Some(!is_tutorial)),
            Kind::PublicC2 => (0, None, None),
            Kind::Phishing => (1, None, None),
            Kind::Device => (6, Some(false), Some(false)),
            Kind::HomeMade | Kind::Tor => (3, Some(false), Some(false)),
            Kind::Web => (1, Some(false), Some(false)),
        };
        let context = if is_unfilled { Context::Quiet } else { Context::Any };
        let target = |copy| Target {
            row: self.row(example.der(), &certificate, &leaf, context, rng),
            suspect,
            distinctive,
            phishing: (copy == 0 && example.kind != Kind::PrivateC2)
                .then_some(example.kind == Kind::Phishing),
            family: example.family.as_deref().filter(|_| distinctive == Some(true)),
        };
        (0..copies).map(target).collect()
    }
}
