//! Labelled certificates and host names. `docs/development.md` describes the files.

use anyhow::{Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::MultiGzDecoder;
use itertools::Itertools;
use leafscore_core::{
    Chain, ClientHello, Handshake, Leaf, Model, features,
    host::Host,
    lexicon::hash_text,
    logged::Printed,
    x509::{Certificate, Field},
};
use serde::Deserialize;
use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

/// Certificates that OpenSSL, keytool and other programs made under model-written names.
const HOME_MADE: &[u8] = include_bytes!("../data/home-made.jsonl.gz");
const SCANNED_FOR_EACH_DRESSED: usize = 6;
const MAX_LINE: u64 = 4 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Self-signed or under the operator's own CA.
    PrivateC2,
    /// Under a public CA or a CDN's, which nothing in the certificate gives away.
    PublicC2,
    Phishing,
    Device,
    HomeMade,
    Web,
    Tor,
    /// Public host names from a scan, of which only the fields are known.
    LongTail,
}

impl Kind {
    /// In the order of the tables.
    pub const TITLED: [(Self, &str); 8] = [
        (Self::PrivateC2, "Private C2"),
        (Self::PublicC2, "C2 under a public CA or CDN"),
        (Self::Phishing, "Phishing"),
        (Self::Device, "Devices"),
        (Self::HomeMade, "Home-made"),
        (Self::Web, "Public web sites"),
        (Self::Tor, "Tor relays"),
        (Self::LongTail, "The long tail of host names"),
    ];

    /// Whether a flag on it is a false alarm.
    pub fn is_benign(self) -> bool {
        self >= Self::Device
    }
}

/// A labelled certificate, in the connection in which it was seen.
#[derive(Clone)]
pub struct Example {
    pub kind: Kind,
    pub family: Option<String>,
    /// Rows of one group never lie on both sides of a split.
    pub group: String,
    pub handshake: Handshake,
    /// When it was seen, in Unix seconds.
    pub time: Option<i64>,
}

impl Example {
    pub(crate) fn of(kind: Kind, der: &[u8]) -> Self {
        let handshake = Handshake { chain: Chain::from_iter([der]), ..Handshake::default() };
        Self { kind, family: None, group: String::new(), handshake, time: None }
    }

    /// Every feature of the leaf.
    pub(crate) fn row(&self, model: &Model) -> features::Row {
        *Leaf::new(self.der(), &self.certificate(), &model.lexicon, &features::Selection::everything()).row()
    }

    /// The leaf.
    pub fn der(&self) -> &[u8] {
        self.handshake.chain.leaf().unwrap_or_default()
    }

    pub fn certificate(&self) -> Certificate<'_> {
        Certificate::parse(self.der()).unwrap_or_default()
    }
}

pub struct LabelledName {
    pub host: Host<'static>,
    pub is_phishing: bool,
    /// The registered domain.
    pub group: String,
}

/// All that training learns from, apart from the shapes.
#[derive(Default)]
pub struct Corpus {
    pub examples: Vec<Example>,
    pub names: Vec<LabelledName>,
    /// Rows without a label or without a whole certificate.
    pub passed_over: usize,
    given: usize,
}

#[derive(Deserialize)]
struct Row {
    label: String,
    kind: Option<String>,
    issued_by: Option<String>,
    family: Option<String>,
    group: Option<String>,
    chain: Option<Vec<String>>,
    subject: Option<String>,
    issuer: Option<String>,
    sni: Option<String>,
    ja3: Option<String>,
    observed: Option<String>,
}

impl Corpus {
    /// Reads files and folders, and adds the built-in home-made certificates.
    pub fn load(paths: &[PathBuf]) -> Result<Self> {
        let mut corpus = Self::default();
        for path in paths {
            for path in files(path, &[".jsonl", ".jsonl.gz", ".tsv", ".tsv.gz"])? {
                let file = File::open(&path).map_err(|error| crate::at(path.display(), error))?;
                corpus.read(&path.display().to_string(), file)?;
            }
        }
        if corpus.examples.is_empty() && !paths.is_empty() {
            bail!("no labelled certificate was found: each line needs a label and a chain");
        }
        let mut seen = HashSet::new();
        corpus.examples.retain(|example| seen.insert((example.der().to_vec(), example.kind)));
        corpus.given = corpus.examples.len();
        corpus.read("home-made.jsonl.gz", HOME_MADE)?;
        Ok(corpus)
    }

    /// The examples without the built-in ones.
    pub fn given(&self) -> &[Example] {
        &self.examples[..self.given]
    }

    /// Takes a benign site of which only the names are known. Each teaches its host name, and some
    /// are dressed as a public CA would issue them, to set the threshold for phishing.
    fn add_scanned(&mut self, row: &Row) -> Option<()> {
        let is = |text: &str, wanted| text.trim().eq_ignore_ascii_case(wanted);
        (row.chain.is_none() && is(&row.label, "benign") && is(row.kind.as_deref()?, "web")).then_some(())?;
        let (subject, issuer) = (row.subject.as_deref()?.into(), row.issuer.as_deref()?.into());
        let logged = Printed { subject, issuer, ..Printed::default() }.parse();
        let certificate = logged.certificate();
        let name = certificate.subject.get(Field::CommonName)?;
        let host = Host::new(name.as_bytes()).into_owned();
        let group = row.group.clone().unwrap_or_else(|| host.split().domain.into());
        if fold(name, 0, SCANNED_FOR_EACH_DRESSED) == 0 {
            let der = crate::shapes::encode::publicly_issued(&certificate, name)?;
            self.examples.push(Example { group: group.clone(), ..Example::of(Kind::LongTail, &der) });
        }
        self.names.extend(host.is_public().then_some(LabelledName { host, is_phishing: false, group }));
        Some(())
    }

    fn read(&mut self, name: &str, input: impl Read) -> Result<()> {
        let lower = name.to_ascii_lowercase();
        let input: Box<dyn Read> =
            if lower.ends_with(".gz") { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
        let is_names = lower.trim_end_matches(".gz").ends_with(".tsv");
        let (mut input, mut line) = (BufReader::new(input), String::new());
        for number in 1.. {
            line.clear();
            let outcome = match input.by_ref().take(MAX_LINE).read_line(&mut line) {
                Ok(0) => break,
                Ok(length) if length as u64 == MAX_LINE => Err("the line is longer than 4 MiB".into()),
                Ok(_) => self.add_line(line.trim_start_matches('\u{feff}'), is_names),
                Err(error) => Err(error.to_string()),
            };
            outcome.map_err(|problem| crate::at(format!("{name}:{number}"), problem))?;
        }
        Ok(())
    }

    fn add_line(&mut self, line: &str, is_name: bool) -> Result<(), String> {
        if is_name {
            self.names.extend(parse_name(line));
        } else if !line.trim().is_empty() {
            let row =
                serde_json::from_str(line).map_err(|error| format!("not a labelled certificate: {error}"))?;
            if self.add_scanned(&row).is_none() {
                match parse_example(row)? {
                    Some(example) => self.examples.push(example),
                    None => self.passed_over += 1,
                }
            }
        }
        Ok(())
    }
}

/// A file itself, or the files under a folder that have one of the endings, in order of name.
pub(crate) fn files(path: &Path, endings: &[&str]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry.map_err(|error| crate::at(path.display(), io::Error::from(error)))?;
        let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
        if !entry.file_type().is_dir()
            && (entry.depth() == 0 || endings.iter().any(|ending| name.ends_with(ending)))
        {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}

/// Which of `count` parts a group falls in. Each `split` deals the groups anew.
pub fn fold(group: &str, split: u64, count: usize) -> usize {
    let hash = (hash_text(group.as_bytes()) ^ split).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize % count
}

fn parse_name(line: &str) -> Option<LabelledName> {
    let mut columns = line.split('\t').map(str::trim);
    let name = columns.next()?;
    let is_phishing = match columns.next()?.to_ascii_lowercase().as_str() {
        "phishing" => true,
        "benign" => false,
        _ => return None,
    };
    // Hosting panels put these in front of every customer's domain.
    let panels =
        ["www.", "mail.", "webmail.", "webdisk.", "cpanel.", "cpcontacts.", "cpcalendars.", "autodiscover."];
    let name = panels.iter().find_map(|panel| name.strip_prefix(panel)).unwrap_or(name);
    let host = Some(Host::new(name.as_bytes())).filter(Host::is_public)?.into_owned();
    let group = host.split().domain.to_owned();
    (group != "cloudflaressl.com").then_some(LabelledName { host, is_phishing, group })
}

fn parse_example(row: Row) -> Result<Option<Example>, String> {
    let lower = |text: &Option<String>| text.as_deref().unwrap_or_default().trim().to_ascii_lowercase();
    let (label, kind, issued_by) = (lower(&Some(row.label)), lower(&row.kind), lower(&row.issued_by));
    let Some(chain) = row.chain.filter(|_| label != "unlabelled") else { return Ok(None) };
    let decode = |text: &String| BASE64_STANDARD.decode(text.split_ascii_whitespace().join(""));
    let chain: Chain = chain
        .iter()
        .map(decode)
        .try_collect()
        .map_err(|error| format!("the chain is not base64: {error}"))?;
    let leaf =
        chain.leaf().and_then(Certificate::parse).ok_or("the chain does not start with a certificate")?;

    let is_public = leaf.extensions.has(leafscore_core::x509::Extension::Policies) && !leaf.is_self_issued();
    let kind = match (label.as_str(), kind.as_str(), issued_by.as_str()) {
        ("malicious", "phishing", _) => Kind::Phishing,
        ("malicious", _, "cdn" | "public") => Kind::PublicC2,
        ("malicious", _, "") if is_public => Kind::PublicC2,
        ("malicious", ..) => Kind::PrivateC2,
        ("benign", "tor", _) => Kind::Tor,
        ("benign", "home-made", _) => Kind::HomeMade,
        ("benign", "web", _) => Kind::Web,
        ("benign", "", _) if is_public => Kind::Web,
        ("benign", ..) => Kind::Device,
        _ => return Err(format!("the label {label:?} is not benign, malicious or unlabelled")),
    };
    let group = row.group.unwrap_or_else(|| leaf.subject.to_string());
    let time = row.observed.as_deref().filter(|date| !date.is_empty()).map(parse_date).transpose()?;
    let hello = row.ja3.as_deref().and_then(ClientHello::from_ja3);
    let client = (hello.is_some() || row.sni.is_some())
        .then(|| ClientHello { sni: row.sni.map(String::into_bytes), ..hello.unwrap_or_default() });
    let handshake = Handshake { client, chain, ..Handshake::default() };
    Ok(Some(Example { kind, family: row.family, group, handshake, time }))
}

/// The middle of a year, month or day.
fn parse_date(text: &str) -> Result<i64, String> {
    let whole = match text.len() {
        4 => format!("{text}-07-01"),
        7 => format!("{text}-15"),
        _ => text.chars().take(10).collect(),
    };
    let time = format!("{whole}T12:00:00Z").parse::<jiff::Timestamp>();
    time.map(|time| time.as_second()).map_err(|_| format!("the date {text:?} is not written as YYYY-MM-DD"))
}
