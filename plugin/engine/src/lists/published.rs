//! abuse.ch's and Splunk's lists, as their publishers serve them.

use crate::files::Loader;
use ahash::{AHashMap, AHashSet};
use leafscore_core::{verdict::Label, x509::Name};
use std::path::{Path, PathBuf};

/// Standard deviations above other CAs' share of risky certificates.
const RISKY_Z_SCORE: f64 = 2.0;
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// SSLBL's SHA-1 hashes, each with its listed family.
pub type Sslbl = AHashMap<[u8; 20], Option<Label>>;
/// MD5 hashes.
pub type Ja3List = AHashSet<[u8; 16]>;

pub fn sslbl(paths: &[PathBuf], loader: &mut Loader) -> Sslbl {
    let mut list = Sslbl::new();
    for path in paths {
        read_hashes(path, "SHA-1", loader, |hash, reason| _ = list.insert(hash, family(reason)));
    }
    list
}

pub fn ja3_list(paths: &[PathBuf], loader: &mut Loader) -> Ja3List {
    let mut list = Ja3List::new();
    for path in paths {
        read_hashes(path, "MD5", loader, |hash, _| _ = list.insert(hash));
    }
    list
}

#[derive(Default)]
pub struct RiskyCas(AHashSet<String>);

impl RiskyCas {
    pub fn load(paths: &[PathBuf], loader: &mut Loader) -> Self {
        let mut list = Self::default();
        paths.iter().for_each(|path| list.read_ca_scores(path, loader));
        list
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, authority: &Name<'_>) -> bool {
        self.0.contains(&letters(&authority.to_string()))
    }

    fn read_ca_scores(&mut self, path: &Path, loader: &mut Loader) {
        let Some(text) = loader.text(path) else { return };
        let is_score = |cell: &str| letters(cell) == "zscore";
        let header = text.lines().enumerate().find_map(|(number, line)| {
            let separator = SEPARATORS
                .into_iter()
                .find(|&separator| line.contains(separator) && line.split(separator).any(is_score))?;
            Some((number + 1, separator, line.split(separator).position(is_score)?))
        });
        let Some((header_line, separator, column)) = header else {
            return loader.report(path, None, "there is no header with a zscore column");
        };
        let mut reader = csv::ReaderBuilder::new();
        let rows =
            reader.delimiter(separator as u8).has_headers(false).flexible(true).from_reader(text.as_bytes());
        for row in rows.into_records().flatten() {
            let line = row.position().map_or(0, |position| position.line() as usize);
            if line <= header_line
                || row.iter().all(|cell| cell.trim().is_empty())
                || row.get(column).is_some_and(is_score)
            {
                continue;
            }
            let name = row.iter().find(|cell| cell.contains('=')).unwrap_or_default();
            match row.get(column).and_then(|score| score.trim().replace(',', ".").parse::<f64>().ok()) {
                Some(score) if score >= RISKY_Z_SCORE && !name.is_empty() => _ = self.0.insert(letters(name)),
                Some(_) => {}
                None => loader.report(path, Some(line), "the z-score is not a number"),
            }
        }
    }
}

/// Visits each row's hash, in whichever column it is, and the first word-like cell after it or,
/// lacking one, before it.
fn read_hashes<const N: usize>(
    path: &Path,
    kind: &str,
    loader: &mut Loader,
    mut visit: impl FnMut([u8; N], &str),
) {
    let Some(text) = loader.text(path) else { return };
    let (mut entries, mut has_banner, mut has_end) = (0, false, false);
    for (line, number) in text.lines().zip(1..) {
        let cells = || {
            line.split(SEPARATORS)
                .map(|cell| cell.trim().trim_matches('"').trim())
                .filter(|cell| !cell.is_empty())
        };
        let Some(first) = cells().next() else { continue };
        if first.starts_with('#') {
            has_banner |= first.contains("abuse.ch");
            has_end |= first.starts_with("# END");
        } else if let Some(hash) =
            cells().find_map(|cell| const_hex::decode_to_array(cell.replace(':', "")).ok())
        {
            let is_reason = |cell: &&str| cell.contains(char::is_alphabetic) && !is_hex(cell);
            let is_hash = |cell: &&str| cell.len() >= 2 * N && is_hex(cell);
            let reason = cells().skip_while(|cell| !is_hash(cell)).chain(cells()).find(is_reason);
            visit(hash, reason.unwrap_or_default());
            entries += 1;
        } else if entries > 0 {
            // Before the first entry, such a line is a title or a header.
            loader.report(path, Some(number), format!("there is no {kind} hash on this line"));
        }
    }
    if entries == 0 {
        loader.report(path, None, format!("there is no {kind} hash in this file"));
    } else if has_banner && !has_end {
        loader.report(path, None, "the download is incomplete: its closing \"# END\" line is missing");
    }
}

fn is_hex(cell: &str) -> bool {
    cell.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':')
}

/// From a listing reason such as `Dridex C&C`.
fn family(reason: &str) -> Option<Label> {
    let reason = &reason.replace(char::is_whitespace, " ");
    let name = [" C&C", " MITM", " malware distribution", " distribution"]
        .iter()
        .find_map(|role| reason.strip_suffix(role));
    let name = name.unwrap_or(reason);
    let is_a_name =
        !name.is_empty() && !name.eq_ignore_ascii_case("malware") && !name.contains(char::is_control);
    Label::from(name).ok().filter(|_| is_a_name)
}

/// Splunk and Suricata punctuate and escape names differently.
fn letters(name: &str) -> String {
    name.to_ascii_lowercase()
        .replace("emailaddress=", "email=")
        .replace(|c: char| !c.is_ascii_alphanumeric(), "")
}
