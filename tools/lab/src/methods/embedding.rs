//! Subject and issuer as a vector, in which like names lie near one another.

use anyhow::{Result, bail};
use leafscore_core::lexicon::hash_text;
use rayon::prelude::*;

#[cfg(feature = "deep")]
use super::language_model::{LanguageModel, failed};

const GRAM_DIMENSIONS: usize = 256;
/// The certificates that a language model embeds in a few minutes.
const MOST_FOR_A_MODEL: usize = 10_000;

pub enum Embedder {
    /// Hashed character trigrams.
    Grams,
    #[cfg(feature = "deep")]
    LanguageModel(Box<LanguageModel>),
}

impl Embedder {
    /// A language model by its name on Hugging Face or by its folder, or else n-grams.
    pub fn new(language_model: Option<&str>) -> Result<Self> {
        match language_model {
            None => Ok(Self::Grams),
            #[cfg(feature = "deep")]
            Some(name) => Ok(Self::LanguageModel(LanguageModel::load(name).map_err(failed)?.into())),
            #[cfg(not(feature = "deep"))]
            Some(_) => bail!("this build has no language models: build with `--features deep`"),
        }
    }

    /// The two names are embedded apart and joined, to a length of one.
    pub fn embed(&self, names: &[[&str; 2]]) -> Result<Vec<Vec<f32>>> {
        let one = |name: &str| -> Result<Vec<f32>> {
            let mut vector = match self {
                Self::Grams => grams(name),
                #[cfg(feature = "deep")]
                Self::LanguageModel(model) => model.embed(name).map_err(failed)?,
            };
            let length =
                (2.0 * vector.iter().map(|value| value * value).sum::<f32>()).sqrt().max(f32::MIN_POSITIVE);
            vector.iter_mut().for_each(|value| *value /= length);
            Ok(vector)
        };
        let both = |&[subject, issuer]: &[&str; 2]| {
            let first = one(subject)?;
            Ok([&first[..], &if issuer == subject { first.clone() } else { one(issuer)? }].concat())
        };
        names.par_iter().map(both).collect()
    }

    /// The `count` nearest to one certificate, each with its cosine similarity.
    pub fn neighbours(&self, of: [&str; 2], among: &[[&str; 2]], count: usize) -> Result<Vec<(f32, usize)>> {
        if among.len() > MOST_FOR_A_MODEL && !matches!(self, Self::Grams) {
            bail!(
                "a language model takes at most {MOST_FOR_A_MODEL} certificates, and there are {}",
                among.len()
            );
        }
        let wanted = self.embed(&[of])?.remove(0);
        let mut found = Vec::new();
        for (chunk, start) in among.chunks(4096).zip((0..).step_by(4096)) {
            let near = super::models::nearest(&self.embed(chunk)?, &wanted, count);
            found.extend(near.into_iter().map(|(squared, place)| (1.0 - squared / 2.0, start + place)));
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.truncate(count);
        Ok(found)
    }
}

fn grams(name: &str) -> Vec<f32> {
    let mut vector = vec![0.0; GRAM_DIMENSIONS];
    for gram in format!("^^{name}$").as_bytes().windows(3) {
        let hash = hash_text(gram).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        vector[(hash >> 40) as usize % GRAM_DIMENSIONS] += if hash >> 63 == 0 { 1.0 } else { -1.0 };
    }
    vector
}
