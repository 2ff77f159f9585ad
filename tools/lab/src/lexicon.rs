//! Learns the word tables: ordinary words, a character model of them, and the phishing n-grams.

use crate::{
    corpus::{Example, Kind, LabelledName},
    shapes::Pools,
};
use leafscore_core::{
    features::Subject,
    host::Host,
    lexicon::{self, ALPHABET, HOST_WEIGHTS, Lexicon, Phrase, TRIGRAMS, Tables, WORD_FILTER_BYTES},
    x509::Field,
};
use rand::seq::SliceRandom;
use std::collections::{BTreeMap, BTreeSet};

/// More passes learn the training names by heart, and find fewer new ones.
const OF_PHISHING: Descent = Descent { passes: 2, rate: 0.5, damping: 0.3, steps_in_a_unit: 32.0 };
/// A false alarm on a site costs more than a missed phishing name.
const BENIGN_WEIGHT: f32 = 6.0;
/// How many sightings a shorter context counts for in the character model.
const SMOOTHING: f64 = 4.0;

/// The shapes' pools that real values join.
const POOLS: [(Field, &str); 4] = [
    (Field::State, "state"),
    (Field::Locality, "city"),
    (Field::Organization, "company"),
    (Field::Unit, "unit"),
];

/// What the tables learn from one certificate or name, drawn out once for all the folds.
pub struct Lesson {
    pub group: String,
    words: Vec<Vec<u8>>,
    /// Each host's n-grams, and whether it is phishing.
    hosts: Vec<(Vec<u16>, bool)>,
    /// Values that the benign shapes may borrow, by pool.
    values: Vec<(&'static str, String)>,
}

impl Lesson {
    pub fn from_example(example: &Example) -> Self {
        let certificate = example.certificate();
        let hosts = Subject::scored_hosts(&certificate);
        let mut lesson = Self::from_words(&example.group, "");
        if matches!(example.kind, Kind::Web | Kind::Phishing) {
            // A phishing page on a hosting service has the service's certificate.
            let own = hosts.iter().filter(|host| !host.split().is_suffix);
            lesson.hosts = own.map(|host| (grams(host), example.kind == Kind::Phishing)).collect();
        }
        if matches!(example.kind, Kind::Web | Kind::Device) {
            for (field, value) in certificate.subject.values().filter(|(_, value)| !value.is_empty()) {
                lesson.words.extend(lexicon::words(value).map(<[u8]>::to_ascii_lowercase));
                lesson
                    .values
                    .extend(POOLS.iter().find(|pool| pool.0 == field).map(|pool| (pool.1, value.into())));
            }
            lesson.values.extend(hosts.first().map(|host| ("domain", host.split().domain.into())));
        }
        lesson
    }

    pub fn from_name(name: &LabelledName) -> Self {
        Self { hosts: vec![(grams(&name.host), name.is_phishing)], ..Self::from_words(&name.group, "") }
    }

    pub fn from_words(group: &str, text: &str) -> Self {
        let words = lexicon::words(text).map(<[u8]>::to_ascii_lowercase).collect();
        Self { group: group.into(), words, hosts: Vec::new(), values: Vec::new() }
    }
}

pub fn learn(lessons: &[&Lesson], phrases: &[(String, Phrase)], seed: u64) -> Lexicon {
    let words: BTreeSet<&[u8]> = lessons.iter().flat_map(|lesson| &lesson.words).map(Vec::as_slice).collect();
    let mut word_filter = vec![0; WORD_FILTER_BYTES];
    for bit in words.iter().flat_map(|word| lexicon::word_bits(word)) {
        word_filter[bit / 8] |= 1 << (bit % 8);
    }
    let tables = Tables {
        trigram_surprise: trigram_surprise(&words),
        word_filter,
        host_weights: host_weights(lessons, seed),
        phrases: phrases.to_vec(),
    };
    Lexicon::new(tables).expect("the tables were made at their sizes")
}

/// Real values for the benign shapes, less any that would pass for a brand or a default.
pub fn real_pools(lessons: &[&Lesson], lexicon: &Lexicon) -> Pools {
    let mut pools = Pools::new();
    for (pool, value) in BTreeSet::from_iter(lessons.iter().flat_map(|lesson| &lesson.values)) {
        let first_word = value.split([' ', ',', '.']).next().unwrap_or_default();
        let kinds = [Phrase::Brand, Phrase::PublicCa, Phrase::Unfilled, Phrase::Tutorial];
        if !kinds.iter().any(|&kind| lexicon.is(first_word, kind) || lexicon.is(value, kind)) {
            pools.entry(pool.to_string()).or_default().push(value.clone());
        }
    }
    pools
}

fn grams(host: &Host<'_>) -> Vec<u16> {
    let mut grams = Vec::new();
    lexicon::host_grams(host, |gram| grams.push(gram));
    grams
}

/// Trigram counts, backed off to bigrams and then to a uniform choice.
fn trigram_surprise(words: &BTreeSet<&[u8]>) -> Vec<u8> {
    let (mut trigrams, mut bigrams) = (vec![0.0; TRIGRAMS], vec![0.0; ALPHABET * ALPHABET]);
    for trigram in words.iter().flat_map(|word| lexicon::trigrams(word)) {
        trigrams[trigram] += 1.0;
        bigrams[trigram % (ALPHABET * ALPHABET)] += 1.0;
    }
    let smoothed = |counts: &[f64], at: usize, prior: f64| {
        let context: f64 = counts[at - at % ALPHABET..][..ALPHABET].iter().sum();
        (counts[at] + SMOOTHING * prior) / (context + SMOOTHING)
    };
    let surprise = |trigram| {
        let bigram = smoothed(&bigrams, trigram % (ALPHABET * ALPHABET), 1.0 / ALPHABET as f64);
        (-smoothed(&trigrams, trigram, bigram).log2() * 16.0).round() as u8
    };
    (0..TRIGRAMS).map(surprise).collect()
}

/// A group counts less for each further name in it.
fn host_weights(lessons: &[&Lesson], seed: u64) -> Vec<i8> {
    let mut groups = BTreeMap::<&str, BTreeSet<&(Vec<u16>, bool)>>::new();
    for lesson in lessons {
        groups.entry(&lesson.group).or_default().extend(&lesson.hosts);
    }
    let samples = groups.values().flat_map(|hosts| {
        let importance = 1.0 / (hosts.len() as f32).sqrt();
        hosts.iter().map(move |(grams, is_phishing)| Sample {
            grams,
            is_bad: *is_phishing,
            weight: importance * if *is_phishing { 1.0 } else { BENIGN_WEIGHT },
        })
    });
    logistic(samples.collect(), OF_PHISHING, &mut crate::rng(seed, "host weights"))
}

/// A name, by its places in the weights.
pub struct Sample<'a> {
    pub grams: &'a [u16],
    pub is_bad: bool,
    pub weight: f32,
}

/// How AdaGrad runs.
pub struct Descent {
    pub passes: usize,
    pub rate: f32,
    /// The larger, the less a rare gram's weight moves.
    pub damping: f32,
    /// Of a stored weight, in log-odds.
    pub steps_in_a_unit: f32,
}

/// Logistic regression.
pub fn logistic(mut samples: Vec<Sample<'_>>, descent: Descent, rng: &mut crate::Rng) -> Vec<i8> {
    let (mut weights, mut squares) = (vec![0f32; HOST_WEIGHTS], vec![descent.damping; HOST_WEIGHTS]);
    let mut bias = -1.0;
    for _ in 0..descent.passes {
        samples.shuffle(rng);
        for Sample { grams, is_bad, weight } in &samples {
            let norm = 1.0 / (grams.len() as f32).sqrt();
            let logit = bias + grams.iter().map(|&gram| weights[usize::from(gram)]).sum::<f32>() * norm;
            let error = (1.0 / (1.0 + (-logit).exp()) - f32::from(u8::from(*is_bad))) * weight;
            bias -= 0.01 * error;
            for gram in grams.iter().map(|&gram| usize::from(gram)) {
                squares[gram] += (error * norm).powi(2);
                weights[gram] -= descent.rate * error * norm / squares[gram].sqrt();
            }
        }
    }
    weights.iter().map(|weight| (weight * descent.steps_in_a_unit).round() as i8).collect()
}
