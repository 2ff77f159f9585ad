//! From examples and shapes to a model.

use crate::{
    corpus::{Corpus, Example, fold},
    feature_sets::{FeatureSets, OF_CONTEXTS},
    lexicon::{self, Lesson},
    shapes::{Context, Shapes},
    targets::{self, Extractor, Target},
    thresholds,
    trees::{self, Grown, Growth},
};
use anyhow::{Result, ensure};
use itertools::Itertools;
use leafscore_core::{
    MAX_MODEL_BYTES, Model, ModelError, StoredModel,
    evidence::Setting,
    features::{self, Connection, Input},
    forest::CERTAIN,
    model::{Forests, Votes},
};
use rand::RngExt;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

pub const FOLDS: usize = 5;
/// The family forest needs only enough benign rows to learn "none of these".
const BENIGN_ROWS_PER_FAMILY_ROW: usize = 8;

/// One split tells them all, so the forest for improvised CAs needs few.
const SELF_SIGNED_FOR_EACH_USED: usize = 3;

pub const C2_GROWTH: Growth =
    Growth { trees: 48, features_tried: 20, min_leaf: 2, max_depth: 40, elects: false };
/// Every home-made certificate walks this forest, so it is the smaller.
const SUSPECT_GROWTH: Growth = Growth { trees: 32, min_leaf: 3, ..C2_GROWTH };
const PHISHING_GROWTH: Growth =
    Growth { trees: 24, features_tried: 5, min_leaf: 30, max_depth: 8, elects: false };
/// Every feature is tried, so that each tree begins by setting the self-signed apart.
pub const IMPROVISED_GROWTH: Growth =
    Growth { trees: 16, features_tried: usize::MAX, min_leaf: 8, max_depth: 20, elects: false };
const FAMILY_GROWTH: Growth =
    Growth { trees: 16, features_tried: 12, min_leaf: 3, max_depth: 40, elects: true };

pub struct Fitted {
    pub stored: StoredModel,
    pub importance: Forests<Vec<f64>>,
}

/// All that decides a model.
#[derive(Clone)]
pub struct Trainer<'a> {
    pub examples: Vec<&'a Example>,
    pub shapes: Shapes,
    pub features: FeatureSets,
    pub seed: u64,
    lessons: Vec<std::sync::Arc<Lesson>>,
}

impl<'a> Trainer<'a> {
    /// For whole certificates, from all of the corpus.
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
        let (examples, features) = (corpus.examples.iter().collect(), FeatureSets::for_certificates());
        Self { examples, shapes, features, seed, lessons }
    }

    /// A trainer that knows nothing of the groups for which `keep` is false.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut trainer = self.clone();
        trainer.examples.retain(|example| keep(&example.group));
        trainer.lessons.retain(|lesson| keep(&lesson.group));
        trainer
    }

    /// The finished model, with thresholds set on rows that its stand-ins did not train on.
    pub fn train(&self) -> Result<Fitted> {
        let mut validation = Vec::new();
        for (held_out, model) in self.cross_validate("thresholds", |trainer| trainer.fit())? {
            validation.extend(held_out.iter().map(|&example| (example, votes(&model, example))));
        }
        let mut fitted = self.fit()?;
        fitted.stored.thresholds = thresholds::choose(&validation);
        seal(&mut fitted.stored, if self.features.is_for_logs { crate::logged::MODEL_PREFIX } else { "rf" })?;
        Ok(fitted)
    }

    /// For each fold of the groups, its examples and a model that was made without them.
    pub fn cross_validate(
        &self,
        purpose: &str,
        make: impl Fn(Self) -> Result<Fitted> + Sync,
    ) -> Result<Vec<(Vec<&'a Example>, Model)>> {
        let split = crate::rng(self.seed, purpose).random();
        let one = |part| {
            let held_out = self.examples.iter().filter(|example| fold(&example.group, split, FOLDS) == part);
            let fitted = make(self.only(|group| fold(group, split, FOLDS) != part))?;
            Ok((held_out.copied().collect(), fitted.stored.load()?))
        };
        (0..FOLDS).into_par_iter().map(one).collect()
    }

    /// The forests and tables, with every threshold at one half.
    pub fn fit(&self) -> Result<Fitted> {
        let targets = self.matrix()?;
        let mut sets = self.features.clone();
        if self.shapes.all.iter().all(|shape| shape.context == Context::Any) {
            sets.c2.remove(OF_CONTEXTS);
        }
        let (c2, phishing) = (sets.c2_places(|_| true), sets.phishing_places());
        // Only a page may depend on the setting: the combiner adds it to lower scores.
        let anywhere = sets.c2_places(|input| input != Input::Setting);
        let families = targets.iter().filter_map(|t| t.family).sorted().dedup().collect_vec();
        ensure!(families.len() <= usize::from(u8::MAX), "there are more than 255 families");
        let grow = |features: &[usize], growth, class: &dyn Fn(usize, &Target<'_>) -> Option<u8>| -> Grown {
            let chosen = targets.iter().enumerate().filter_map(|(at, t)| Some((&t.row, class(at, t)?)));
            let (rows, classes): (Vec<_>, Vec<_>) = chosen.unzip();
            trees::grow(&rows, &classes, features, growth, self.seed)
        };
        let grown = Forests {
            suspect: grow(&anywhere, SUSPECT_GROWTH, &|_, t| t.suspect.map(u8::from)),
            distinctive: grow(&c2, C2_GROWTH, &|_, t| t.distinctive.map(u8::from)),
            phishing: grow(&phishing, PHISHING_GROWTH, &|_, t| t.phishing.map(u8::from)),
            family: grow(&anywhere, FAMILY_GROWTH, &|at, t| match t.family {
                Some(family) => families.binary_search(&family).ok().map(|class| class as u8 + 1),
                None => (t.distinctive.and(t.suspect)? || at % BENIGN_ROWS_PER_FAMILY_ROW == 0).then_some(0),
            }),
        };

        let self_issued = crate::feature_sets::place("self_issued");
        let improvised = grow(&sets.improvised_places(), IMPROVISED_GROWTH, &|at, t| {
            t.improvised
                .filter(|_| t.row[self_issued] == 0 || at % SELF_SIGNED_FOR_EACH_USED == 0)
                .map(u8::from)
        });

        let half = CERTAIN / 2;
        let lessons: Vec<&Lesson> = self.lessons.iter().map(AsRef::as_ref).collect();
        let mut stored = StoredModel {
            id: if self.features.is_for_logs { crate::logged::MODEL_PREFIX } else { "uncalibrated" }.into(),
            features: Vec::new(),
            families: families.iter().map(|&family| family.into()).collect(),
            thresholds: Votes { suspect: half, distinctive: half, phishing: half },
            lexicon: lexicon::learn(&lessons, &self.shapes.phrases(), self.seed).tables().clone(),
            forests: grown.map(|forest| forest.nodes.clone()),
            improvised: Some(improvised.nodes),
        };
        name_features(&mut stored);
        Ok(Fitted { stored, importance: grown.map(|forest| forest.importance.clone()) })
    }

    /// Each row's features come from word tables that were learned without its group. Otherwise
    /// every training word would be known, and the forests would trust the tables too much.
    pub fn matrix(&self) -> Result<Vec<Target<'_>>> {
        let split = crate::rng(self.seed, "word tables").random();
        let phrases = self.shapes.phrases();
        let (selection, is_for_logs) =
            (&targets::selection(self.features.places()), self.features.is_for_logs);
        let part = |part: usize| {
            let is_inside = |group: &str| fold(group, split, FOLDS) == part;
            let (inside, outside): (Vec<&Lesson>, _) =
                self.lessons.iter().map(AsRef::as_ref).partition(|lesson| is_inside(&lesson.group));
            let lexicon = &lexicon::learn(&outside, &phrases, self.seed);
            let extractor = Extractor { shapes: &self.shapes, lexicon, selection, is_for_logs };
            let mut targets = Vec::new();
            let mut rng = crate::rng(self.seed, &format!("contexts {part}"));
            for example in self.examples.iter().filter(|example| is_inside(&example.group)) {
                targets.extend(extractor.real(example, &mut rng));
            }
            let real = lexicon::real_pools(&inside, lexicon);
            for shape in &self.shapes.all {
                let mut rng = crate::rng(self.seed, &format!("{} {part}", shape.name));
                targets.extend(extractor.sampled(shape, shape.samples.div_ceil(FOLDS), &real, &mut rng)?);
            }
            Ok(targets)
        };
        Ok((0..FOLDS).into_par_iter().map(part).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Renumbers the trees' features, from their places in a row to the order of first use, and names them.
pub fn name_features(stored: &mut StoredModel) {
    let used = stored.tested_features().map(|feature| *feature).unique().collect_vec();
    for feature in stored.tested_features() {
        *feature = used.iter().position(|known| known == feature).unwrap_or(0) as u8;
    }
    stored.features = used.iter().map(|&place| features::all()[usize::from(place)].name.into()).collect();
}

/// Gives a model its identifier, and checks that it fits.
pub fn seal(stored: &mut StoredModel, prefix: &str) -> Result<()> {
    stored.id = format!("{prefix}-{}", const_hex::encode(&Sha256::digest(stored.to_bytes())[..5]));
    if stored.to_bytes().len() > MAX_MODEL_BYTES { Err(ModelError::TooLarge.into()) } else { Ok(()) }
}

/// What each forest says of an example, in the setting that is worst for it.
fn votes(model: &Model, example: &Example) -> Votes {
    let leaf = crate::logged::examine(model, example);
    let setting = Setting { is_outside: Some(true), is_named: Some(false), port: None };
    let connection =
        Connection { leaf: Some(&leaf), handshake: &example.handshake, time: example.time, setting };
    let votes = model.votes(&leaf, &connection);
    // A page takes both forests. The first one's threshold is not yet set, but lies well above this.
    let may_page = votes.suspect >= CERTAIN / 10 * 4;
    let distinctive = || model.forests.distinctive.vote(&leaf.row_with(&connection, &model.selection));
    Votes { distinctive: if may_page { distinctive() } else { 0 }, ..votes }
}
