//! The distinct certificates of some inputs, with where they were seen.

use crate::names;
use ahash::AHashMap;
use leafscore_capture::Micros;
use leafscore_core::Verdict;
use leafscore_engine::anomaly::{Point, Space};
use leafscore_records::{Record, Scorer};
use std::net::SocketAddr;

/// Servers and names kept for one certificate.
const KEPT: usize = 16;

pub struct Specimen {
    pub id: String,
    pub subject: String,
    pub issuer: String,
    /// The sighting with the highest score, and that verdict.
    pub record: Record<'static>,
    pub verdict: Verdict,
    /// Its place in the space of the anomaly model.
    pub point: Point,
    pub count: u64,
    pub last: Option<Micros>,
    pub servers: Vec<SocketAddr>,
    pub names: Vec<String>,
}

pub struct Inventory {
    /// In the order first seen.
    pub specimens: Vec<Specimen>,
    pub space: Space,
    places: AHashMap<String, usize>,
}

impl Default for Inventory {
    fn default() -> Self {
        Self { specimens: Vec::new(), space: Space::of_certificates(), places: AHashMap::new() }
    }
}

impl Inventory {
    pub fn add(&mut self, scorer: &Scorer, record: &Record<'_>, verdict: &Verdict) -> Option<()> {
        verdict.score?;
        let id = record.certificate_id()?;
        let place = match self.places.get(&id) {
            Some(&place) => place,
            None => {
                let [subject, issuer] = names(record)?;
                let point = scorer.point(&self.space, record)?;
                self.places.insert(id.clone(), self.specimens.len());
                let (record, verdict) = (record.clone().into_owned(), verdict.clone());
                self.specimens.push(Specimen {
                    id,
                    subject,
                    issuer,
                    record,
                    verdict,
                    point,
                    count: 0,

                    last: None,
                    servers: Vec::new(),
                    names: Vec::new(),
                });
                self.specimens.len() - 1
            }
        };
        let specimen = &mut self.specimens[place];
        if verdict.score > specimen.verdict.score {
            (specimen.record, specimen.verdict) = (record.clone().into_owned(), verdict.clone());
        }
        specimen.count = specimen.count.saturating_add(record.count);
        specimen.last = specimen.last.max(record.last.or(record.time));
        keep(&mut specimen.servers, record.server);
        keep(&mut specimen.names, record.sni.as_deref().map(String::from));
        Some(())
    }

    /// By the start of its hash, in any case and with or without colons. Without one, the only one.
    pub fn find(&self, hash: Option<&str>) -> anyhow::Result<usize> {
        let wanted = hash.unwrap_or_default().replace(':', "").to_ascii_lowercase();
        let is_wanted = |place: &usize| {
            let specimen = &self.specimens[*place];
            specimen.id.to_ascii_lowercase().starts_with(&wanted)
                || specimen
                    .verdict
                    .certificate
                    .is_some_and(|sha1| const_hex::encode(sha1).starts_with(&wanted))
        };
        match (0..self.specimens.len()).filter(is_wanted).collect::<Vec<_>>()[..] {
            [place] => Ok(place),
            [] if hash.is_some() => anyhow::bail!("no certificate's hash starts with {wanted:?}"),
            [] => anyhow::bail!("there is no certificate in the input"),
            ref several => anyhow::bail!(
                "{} certificates fit: choose one with --certificate and the start of its hash",
                several.len()
            ),
        }
    }

    pub fn points(&self) -> Vec<Point> {
        self.specimens.iter().map(|specimen| specimen.point).collect()
    }
}

fn keep<T: PartialEq>(kept: &mut Vec<T>, new: Option<T>) {
    let new = new.filter(|new| kept.len() < KEPT && !kept.contains(new));
    kept.extend(new);
}
