//! The little language in which shapes are written. `docs/development.md` describes it.

use crate::Rng;
use rand::{RngExt, seq::IndexedRandom};
use std::collections::BTreeMap;

/// Pools nest a few deep. More means that one refers to itself.
const MAX_DEPTH: usize = 16;
const MAX_REPEAT: i64 = 4096;
/// Values that refer to one another could else double with each attribute.
const MAX_VALUE: usize = 64 * 1024;

/// Lists of templates, by name.
pub type Pools = BTreeMap<String, Vec<String>>;
/// A name's attributes by label, in order.
pub type Attributes = Vec<(String, String)>;

pub struct Expander<'a> {
    pub pools: &'a Pools,
    /// Values from real certificates, which fill half of the draws from the pool of their name.
    pub real: &'a Pools,
    pub rng: &'a mut Rng,
    /// The subject's attributes so far, which later templates may refer to.
    pub subject: Attributes,
}

impl Expander<'_> {
    pub fn text(&mut self, template: &str) -> Result<String, String> {
        self.expand(template, 0)
    }

    /// A name as `(label, template)` pairs. Only its layout is drawn here, so that a value may
    /// hold a slash or refer to an earlier value.
    pub fn layout(&mut self, template: &str) -> Result<Attributes, String> {
        let mut attributes = Vec::new();
        let mut pending: Vec<String> = vec![template.into()];
        for _ in 0..MAX_DEPTH * MAX_DEPTH {
            let Some(next) = pending.pop() else { return Ok(attributes) };
            let next = self.choose(&next)?;
            if let Some((first, rest)) = next.split_once('/') {
                pending.extend([rest.into(), first.into()]);
            } else if let Some((label, value)) = next.split_once('=') {
                attributes.push((label.into(), value.into()));
            } else if !next.is_empty() {
                pending.push(self.entry(next.trim_matches(['{', '}']))?);
            }
        }
        Err(format!("the name {template:?} never ends"))
    }

    fn expand(&mut self, template: &str, depth: usize) -> Result<String, String> {
        if depth > MAX_DEPTH {
            return Err(format!("pools refer to each other without end in {template:?}"));
        }
        let template = self.choose(template)?;
        let (mut text, mut rest) = (String::new(), template.as_str());
        while let Some((before, after)) = rest.split_once('{') {
            let (inside, after) = after.split_once('}').ok_or_else(|| format!("no }} in {template:?}"))?;
            let (name, filter) = inside.split_once(':').unwrap_or((inside, ""));
            text += before;
            text += &apply(filter, self.value(name, depth)?)?;
            rest = after;
            if text.len() > MAX_VALUE {
                return Err("a value is longer than 64 KiB".into());
            }
        }
        Ok(text + rest)
    }

    /// Settles every `<a|b>`.
    pub fn choose(&mut self, template: &str) -> Result<String, String> {
        let mut text = template.to_owned();
        while let Some(close) = text.find('>') {
            let open = text[..close].rfind('<').ok_or_else(|| format!("a stray > in {template:?}"))?;
            let options: Vec<&str> = text[open + 1..close].split('|').collect();
            let chosen = options[self.rng.random_range(0..options.len())].to_owned();
            text.replace_range(open..=close, &chosen);
        }
        if text.contains('<') { Err(format!("a stray < in {template:?}")) } else { Ok(text) }
    }

    fn value(&mut self, name: &str, depth: usize) -> Result<String, String> {
        if let Some(range) = name.strip_prefix('#') {
            return Ok(self.number(range)?.to_string());
        }
        if let Some((class, lengths)) = name.split_once('*') {
            let (letters, length) = (letters(class), self.number(lengths)?.min(MAX_REPEAT));
            return Ok((0..length).filter_map(|_| letters.choose(self.rng)).collect());
        }
        if name.starts_with(|first: char| first.is_ascii_uppercase()) {
            let earlier = self.subject.iter().find(|(label, _)| label == name);
            return earlier
                .map(|(_, value)| value.clone())
                .map_or_else(|| self.expand("{coined}", depth + 1), Ok);
        }
        if let Some(real) = self.real.get(name).filter(|_| self.rng.random_bool(0.5))
            && let Some(value) = real.choose(self.rng)
        {
            return Ok(value.clone());
        }
        let entry = self.entry(name)?;
        self.expand(&entry, depth + 1)
    }

    fn entry(&mut self, pool: &str) -> Result<String, String> {
        let entry = self.pools.get(pool).and_then(|entries| entries.choose(self.rng));
        entry.cloned().ok_or_else(|| format!("there is no pool named {pool:?}"))
    }

    fn number(&mut self, range: &str) -> Result<i64, String> {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        match (low.parse::<i64>(), high.parse()) {
            (Ok(low), Ok(high)) if low <= high => Ok(self.rng.random_range(low..=high)),
            _ => Err(format!("{range:?} is not a number or a range")),
        }
    }
}

/// Splits a pool's text at each `|` that is not inside a choice.
pub fn entries(pool: &str) -> Vec<String> {
    let mut depth = 0;
    let splits_here = |letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        letter == '|' && depth == 0
    };
    pool.replace('\n', "").split(splits_here).map(String::from).collect()
}

fn letters(class: &str) -> Vec<char> {
    let class: Vec<char> = class.chars().collect();
    let (mut letters, mut rest) = (Vec::new(), class.as_slice());
    loop {
        rest = match rest {
            [low, '-', high, rest @ ..] => {
                letters.extend(*low..=*high);
                rest
            }
            [letter, rest @ ..] => {
                letters.push(*letter);
                rest
            }
            [] => return letters,
        };
    }
}

fn apply(filter: &str, value: String) -> Result<String, String> {
    let lower = value.to_lowercase();
    let mut words =
        lower.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Ok(match filter {
        "" => value,
        "lower" => lower,
        "upper" => value.to_uppercase(),
        "title" => value.chars().take(1).flat_map(char::to_uppercase).chain(value.chars().skip(1)).collect(),
        "first" => words.next().unwrap_or("host").into(),
        "slug" => words.collect(),
        "dots" => words.filter(|word| *word != "and").collect::<Vec<_>>().join("."),
        _ => return Err(format!("there is no filter named {filter:?}")),
    })
}
