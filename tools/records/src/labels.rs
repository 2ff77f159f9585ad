//! Analysts' labels: lines that hold a certificate's hash and a verdict, in any order.

use anyhow::{Context, Result, bail};
use leafscore_engine::files;
use sha1::{Digest, Sha1};
use sha2::Sha256;
use std::{collections::BTreeMap, path::Path};

/// SHA-1, then SHA-256.
pub fn hashes(der: &[u8]) -> [String; 2] {
    [const_hex::encode(Sha1::digest(der)), const_hex::encode(Sha256::digest(der))]
}

/// Whether each hash is malicious. A line with neither a hash nor a label is a title or a header.
pub fn read(path: &Path) -> Result<BTreeMap<String, bool>> {
    let text = files::decode(&files::read(path)?).to_ascii_lowercase();
    let mut labels = BTreeMap::new();
    for (line, number) in text.lines().zip(1..) {
        let place = || format!("{}:{number}", path.display());
        let line = line.split('#').next().unwrap_or_default().replace(':', "");
        let words = || line.split(|letter: char| !letter.is_ascii_alphanumeric());
        let hash = words().find(|word| matches!(word.len(), 40 | 64) && const_hex::check_raw(word));
        let has = |label| words().any(|word| word == label);
        let is_malicious = match (has("benign"), has("malicious")) {
            _ if hash.is_some() && ["not", "non", "no"].into_iter().any(has) => bail!(
                "{}: a negated label is ambiguous: write benign or malicious, and put remarks after #",
                place()
            ),
            (benign, malicious) if benign != malicious && (hash.is_some() || !labels.is_empty()) => malicious,
            _ if hash.is_none() => continue,
            _ => bail!("{}: the label must be either benign or malicious", place()),
        };
        let hash = hash.with_context(|| format!("{}: there is no whole SHA-1 or SHA-256", place()))?;
        if labels.insert(hash.to_owned(), is_malicious) == Some(!is_malicious) {
            bail!("{}: an earlier line gives this certificate the other label", place());
        }
    }
    anyhow::ensure!(!labels.is_empty(), "{}: no line has a certificate's hash and a label", path.display());
    Ok(labels)
}
