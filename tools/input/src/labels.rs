//! Analysts' labels: lines that hold a certificate's hash and a verdict, in any order.

use leafscore_engine::{Problem, files};
use sha1::{Digest, Sha1};
use sha2::Sha256;
use std::{collections::BTreeMap, path::Path};

#[derive(Debug, PartialEq, thiserror::Error)]
enum LabelError {
    #[error("a negated label is ambiguous: write benign or malicious, and put remarks after #")]
    Negated,
    #[error("the label must be either benign or malicious")]
    Unclear,
    #[error("there is no whole SHA-1 or SHA-256")]
    NoHash,
    #[error("an earlier line gives this certificate the other label")]
    Contradicts,
    #[error("no line has a certificate's hash and a label")]
    Empty,
}

/// SHA-1, then SHA-256.
pub fn hashes(der: &[u8]) -> [String; 2] {
    [const_hex::encode(Sha1::digest(der)), const_hex::encode(Sha256::digest(der))]
}

/// A hash as we spell it.
pub fn plain(hash: &str) -> String {
    hash.replace(':', "").to_ascii_lowercase()
}

/// Whether each hash is malicious. A line with neither a hash nor a label is a title or a header.
pub fn read(path: &Path) -> Result<BTreeMap<String, bool>, Problem> {
    parse(&files::decode(&files::read(path)?)).map_err(|(line, error)| Problem::new(path, line, error))
}

fn parse(text: &str) -> Result<BTreeMap<String, bool>, (Option<usize>, LabelError)> {
    let (mut labels, mut column) = (BTreeMap::new(), None);
    for (line, number) in text.to_ascii_lowercase().lines().zip(1..) {
        let refused = |error| (Some(number), error);
        let line = line.split('#').next().unwrap_or_default().replace(':', "");
        let cells = cells(&line);
        let is_hash = |word: &&str| matches!(word.len(), 40 | 64) && const_hex::check_raw(word);
        let Some(hash) = cells.iter().flat_map(|cell| words(cell)).find(is_hash) else {
            if label(&cells, column).is_ok() && !labels.is_empty() {
                return Err(refused(LabelError::NoHash));
            }
            column =
                cells.iter().position(|cell| ["label", "verdict", "class"].contains(&cell.trim())).or(column);
            continue;
        };
        let is_malicious = label(&cells, column).map_err(refused)?;
        if labels.insert(hash.to_owned(), is_malicious) == Some(!is_malicious) {
            return Err(refused(LabelError::Contradicts));
        }
    }
    if labels.is_empty() { Err((None, LabelError::Empty)) } else { Ok(labels) }
}

fn cells(line: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let cells = line.split(|letter| {
        is_quoted ^= letter == '"';
        !is_quoted && matches!(letter, ',' | ';' | '\t' | '|')
    });
    cells.map(|cell| cell.trim().trim_matches('"')).collect()
}

fn words(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

/// The label is in the column that the header names, or else in a cell with no other word. Only
/// without either does a word among others count, so that a note cannot spoil or overrule it.
fn label(cells: &[&str], column: Option<usize>) -> Result<bool, LabelError> {
    let is_label = |word: &str| matches!(word, "benign" | "malicious");
    let is_alone = |cell: &&str| words(cell).filter(|word| word.len() < 40).map(is_label).eq([true]);
    let is_brief = |cell: &&str| words(cell).count() <= 2 && words(cell).any(is_label);
    let chosen: Vec<&str> = match column.and_then(|column| cells.get(column)) {
        Some(cell) => vec![cell],
        None if cells.iter().any(is_alone) => cells.iter().copied().filter(is_alone).collect(),
        None if cells.len() == 1 => cells.into(),
        None => cells.iter().copied().filter(is_brief).collect(),
    };
    let words: Vec<&str> = chosen.into_iter().flat_map(words).collect();
    let mut before = words.iter().take_while(|word| !is_label(word));
    match (words.contains(&"benign"), words.contains(&"malicious")) {
        _ if before.any(|word| ["not", "non", "no", "never"].contains(word)) => Err(LabelError::Negated),
        (benign, malicious) if benign != malicious => Ok(malicious),
        _ => Err(LabelError::Unclear),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label_of(text: &str) -> Result<bool, LabelError> {
        let labels = parse(&text.replace("HASH", &"ab".repeat(20))).map_err(|error| error.1)?;
        Ok(labels.into_values().next().unwrap())
    }

    #[test]
    fn a_note_neither_spoils_nor_overrules_the_label() {
        for text in [
            "HASH,malicious,no owner found",
            "HASH;Malicious;\"looked benign, but is not\"",
            "note,sha1,label\nbenign,HASH,malicious",
            "HASH malicious no owner found",
        ] {
            assert_eq!(label_of(text), Ok(true), "{text}");
        }
    }

    #[test]
    fn a_note_is_no_label() {
        assert_eq!(label_of("HASH,unsure,could well be malicious"), Err(LabelError::Unclear));
        assert_eq!(label_of("sha1,label,note\nHASH,,malicious"), Err(LabelError::Unclear));
        assert_eq!(label_of("HASH,not malicious"), Err(LabelError::Negated));
    }
}
