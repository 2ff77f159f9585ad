//! What a model knows about words. Training fills the tables; the features read them.

use crate::{host::Host, x509::Field};
use ahash::AHashMap;
use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde::{Deserialize, Serialize};

/// Letters, and a mark for either end of a word.
pub const ALPHABET: usize = 27;
/// The length of `trigram_surprise`.
pub const TRIGRAMS: usize = ALPHABET * ALPHABET * ALPHABET;
/// The length of `word_filter`.
pub const WORD_FILTER_BYTES: usize = 1 << 14;
/// The length of `host_weights`.
pub const HOST_WEIGHTS: usize = 1 << 16;
/// Shorter brands turn up inside other words by chance.
const MIN_EMBEDDED_BRAND: usize = 5;

/// What a whole attribute value is known as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phrase {
    /// Written by an attack tool, in any field. Only models of format 1 have these.
    Tool,
    /// The answer to a prompt left unfilled, such as `Some-State`.
    Unfilled,
    /// From a tutorial that malware copied.
    Tutorial,
    /// A much-imitated company.
    Brand,
    /// The first word of a public CA's name.
    PublicCa,
    /// What people type to get past a prompt, such as `test`.
    Placeholder,
    /// How a value begins that an attack tool writes in this field.
    ToolIn(Field, ToolWord),
    /// A domain that is ordinary at the site to which the model was adapted.
    Familiar,
}

impl Phrase {
    fn bit(self) -> u8 {
        match self {
            Self::Tool => 1,
            Self::Unfilled => 2,
            Self::Tutorial => 4,
            Self::Brand => 8,
            Self::PublicCa => 16,
            Self::Placeholder => 32,
            Self::Familiar => 64,
            Self::ToolIn(..) => 0,
        }
    }
}

/// How much a tool's word says by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ToolWord {
    /// Others use it too, such as `operators`.
    Common,
    /// Only the tool does, such as `Pajfds`.
    Coined,
    /// Likewise, and it is all that the tool's subject holds, such as `AsyncRAT Server`.
    WholeName,
}

/// The stored form.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tables {
    /// The surprise of a letter after two others, in sixteenths of a bit.
    pub trigram_surprise: Vec<u8>,
    /// A Bloom filter of words in ordinary names.
    pub word_filter: Vec<u8>,
    /// A linear model over hashed n-grams. Higher is more like phishing.
    pub host_weights: Vec<i8>,
    /// In lower case.
    pub phrases: Vec<(String, Phrase)>,
}

/// Each word's first byte, and the words.
type ToolWords = (Vec<u8>, Vec<(String, ToolWord)>);

/// The word tables, laid out for look-up.
pub struct Lexicon {
    tables: Tables,
    /// A bit for each kind of phrase.
    phrases: AHashMap<u64, u8>,
    longest_phrase: usize,
    brand_skeletons: AhoCorasick,
    /// By field.
    tool_words: [ToolWords; Field::Other as usize + 1],
}

impl Lexicon {
    /// `None` when a table has the wrong size.
    pub fn new(tables: Tables) -> Option<Self> {
        let sizes = [tables.trigram_surprise.len(), tables.word_filter.len(), tables.host_weights.len()];
        if sizes != [TRIGRAMS, WORD_FILTER_BYTES, HOST_WEIGHTS] {
            return None;
        }
        let mut phrases = AHashMap::new();
        let mut tool_words: [ToolWords; _] = Default::default();
        for (text, kind) in &tables.phrases {
            *phrases.entry(hash_text(text.as_bytes())).or_default() |= kind.bit();
            if let (Phrase::ToolIn(field, word), Some(initial)) = (*kind, text.bytes().next()) {
                let (initials, words) = &mut tool_words[field as usize];
                initials.push(initial);
                words.push((text.clone(), word));
            }
        }
        let brands = tables.phrases.iter().filter(|(_, kind)| *kind == Phrase::Brand);
        let skeletons = brands.map(|(text, _)| skeleton(text));
        let brand_skeletons = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(skeletons.filter(|brand| brand.len() >= MIN_EMBEDDED_BRAND))
            .ok()?;
        let longest_phrase = tables.phrases.iter().map(|(text, _)| text.len()).max().unwrap_or(0);
        Some(Self { tables, phrases, longest_phrase, brand_skeletons, tool_words })
    }

    /// The stored form.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// Letter case is ignored.
    pub fn is(&self, text: &str, kind: Phrase) -> bool {
        self.is_any(text, &[kind])
    }

    /// Likewise for several kinds, at the cost of one.
    #[inline]
    pub fn is_any(&self, text: &str, kinds: &[Phrase]) -> bool {
        let wanted = kinds.iter().fold(0, |bits, kind| bits | kind.bit());
        text.len() <= self.longest_phrase
            && self.phrases.get(&hash_text(text.as_bytes())).is_some_and(|known| known & wanted != 0)
    }

    /// Whether a value is a tool's word for its field. Any text may follow a coined word, and
    /// anything but a letter may follow a common one.
    pub fn tool_word(&self, field: Field, value: &str) -> Option<ToolWord> {
        let first = value.as_bytes().first()?.to_ascii_lowercase();
        let begins = |(text, word): &&(String, ToolWord)| {
            value.as_bytes().split_at_checked(text.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(text.as_bytes())
                    && (*word >= ToolWord::Coined || !rest.first().is_some_and(u8::is_ascii_alphabetic))
            })
        };
        let (initials, words) = &self.tool_words[field as usize];
        memchr::memchr_iter(first, initials).map(|at| &words[at]).filter(begins).map(|entry| entry.1).max()
    }

    /// Whether a brand, or a spelling that passes for it, is part of the text.
    pub fn resembles_brand(&self, text: &str) -> bool {
        self.brand_skeletons.is_match(&skeleton(text))
    }

    /// Whether ordinary names use a word.
    pub fn knows(&self, word: &[u8]) -> bool {
        word_bits(word).iter().all(|&bit| self.tables.word_filter[bit / 8] >> (bit % 8) & 1 == 1)
    }

    /// The mean surprise of the letters of a text's words, in sixteenths of a bit.
    pub fn surprise(&self, text: &str) -> Option<usize> {
        let (sum, count) = words(text).flat_map(trigrams).fold((0, 0), |(sum, count), trigram| {
            (sum + usize::from(self.tables.trigram_surprise[trigram]), count + 1)
        });
        sum.checked_div(count)
    }

    /// Higher is more like phishing.
    pub fn host_score(&self, host: &Host<'_>) -> i64 {
        let mut sum = Sum::default();
        host_grams(host, |gram| sum.add(self.tables.host_weights[usize::from(gram)]));
        sum.score() as i64
    }
}

/// The weights of a name's grams, summed so that a long name gains nothing.
#[derive(Default)]
pub(crate) struct Sum {
    total: i32,
    count: u32,
}

impl Sum {
    pub fn add(&mut self, weight: i8) {
        self.total += i32::from(weight);
        self.count += 1;
    }

    pub fn score(&self) -> f64 {
        f64::from(self.total) / f64::from(self.count.max(1)).sqrt()
    }
}

/// Runs of four or more ASCII letters. Shorter ones are mostly abbreviations.
pub fn words(text: &str) -> impl Iterator<Item = &[u8]> {
    // Other scripts say nothing to a model of ASCII, so a word with an accent is passed over.
    text.as_bytes()
        .split(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic())
        .filter(|word| word.len() >= 4 && word.is_ascii())
}

/// A word's places in `trigram_surprise`.
pub fn trigrams(word: &[u8]) -> impl Iterator<Item = usize> {
    let letters = word.iter().map(|letter| usize::from(letter & 0x1f)).chain([0]);
    letters.scan([0, 0], |before, letter| {
        let trigram = (before[0] * ALPHABET + before[1]) * ALPHABET + letter;
        *before = [before[1], letter];
        Some(trigram)
    })
}

/// A word's places in `word_filter`.
pub fn word_bits(word: &[u8]) -> [usize; 3] {
    let hash = hash_text(word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    [46, 28, 10].map(|shift| (hash >> shift) as usize % (WORD_FILTER_BYTES * 8))
}

/// Visits a host's places in `host_weights`: one for each run of three, four and five characters.
pub fn host_grams(host: &Host<'_>, mut visit: impl FnMut(u16)) {
    let name = host.as_str();
    let mut window = u64::from(b'^');
    for byte in name.strip_prefix("www.").unwrap_or(name).bytes().chain(*b"$") {
        window = window << 8 | u64::from(if byte.is_ascii_digit() { b'0' } else { byte });
        for mask in [0xff_ffff, 0xffff_ffff, 0xff_ffff_ffff] {
            visit(((window & mask).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16);
        }
    }
}

/// FNV-1a over lower case. Stored models depend on it, so it can never change.
pub fn hash_text(text: &[u8]) -> u64 {
    text.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0000_01b3)
    })
}

/// Folds the usual disguises of a word together: `paypa1`, `pay-pal` and `paypall`.
fn skeleton(text: &str) -> Vec<u8> {
    let mut folded = Vec::with_capacity(text.len());
    for byte in text.bytes() {
        let letter = match byte.to_ascii_lowercase() {
            b'-' | b' ' => continue,
            b'0' => b'o',
            b'1' | b'i' => b'l',
            b'3' => b'e',
            b'n' if folded.pop_if(|last| *last == b'r').is_some() => b'm',
            other => other,
        };
        if folded.last() != Some(&letter) {
            folded.push(letter);
        }
    }
    folded
}
