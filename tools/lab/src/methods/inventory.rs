//! The distinct certificates of some inputs, with where they were seen.

use ahash::AHashMap;
use anyhow::{Result, bail};
use itertools::Itertools;
use leafscore_core::Verdict;
use leafscore_engine::anomaly::{Point, Space};
use leafscore_input::labels::plain;
use leafscore_input::{Record, Scorer, verdicts::gravity};
use std::net::SocketAddr;

#[derive(Default)]
pub struct Summary {
    /// Its hash, as the input first gave it.
    pub id: String,
    /// As Suricata spells it.
    pub subject: String,
    pub issuer: String,
    /// The highest that it got.
    pub score: Option<u8>,
    pub count: u64,
    /// The first few that showed it.
    pub servers: Vec<SocketAddr>,
}

impl Summary {
    pub(crate) const MOST_SERVERS: usize = 16;
}

/// A certificate with all that is needed to judge it again.
pub struct Specimen {
    pub summary: Summary,
    /// Its worst sighting.
    pub record: Record<'static>,
    pub verdict: Verdict,
    /// Its place in the space of the anomaly model.
    pub point: Point,
}

pub struct Inventory {
    /// In the order first seen.
    pub specimens: Vec<Specimen>,
    pub space: Space,
    /// By each of its hashes.
    places: AHashMap<String, usize>,
}

impl Default for Inventory {
    fn default() -> Self {
        Self { specimens: Vec::new(), space: Space::of_certificates(), places: AHashMap::new() }
    }
}

impl Inventory {
    /// Counts a record. `None` when it has no certificate that was judged.
    pub fn add(&mut self, scorer: &Scorer, record: &Record<'_>, verdict: &Verdict) -> Option<()> {
        verdict.score?;
        let id = record.certificate_id()?;
        let place = self.places.get(&id).copied().or_else(|| self.admit(&id, scorer, record, verdict))?;
        let specimen = &mut self.specimens[place];
        if gravity(verdict) > gravity(&specimen.verdict) {
            (specimen.record, specimen.verdict) = (record.clone().into_owned(), verdict.clone());
        }
        let Summary { score, count, servers, .. } = &mut specimen.summary;
        (*score, *count) = (specimen.verdict.score, count.saturating_add(record.count));
        let is_wanted =
            |server: &SocketAddr| servers.len() < Summary::MOST_SERVERS && !servers.contains(server);
        servers.extend(record.server.filter(is_wanted));
        Some(())
    }

    /// The place for an id that is new, though the certificate may be known by its other hash.
    fn admit(&mut self, id: &str, scorer: &Scorer, record: &Record<'_>, verdict: &Verdict) -> Option<usize> {
        let ([subject, issuer], point) = record.names().zip(scorer.point(&self.space, record))?;
        let hashes =
            [id.into()].into_iter().chain(record.hashes(verdict).into_iter().flatten()).collect_vec();
        let place =
            hashes.iter().find_map(|hash| self.places.get(hash).copied()).unwrap_or(self.specimens.len());
        self.places.extend(hashes.into_iter().map(|hash| (hash, place)));
        if place == self.specimens.len() {
            let (record, verdict) = (record.clone().into_owned(), verdict.clone());
            let summary = Summary { id: id.into(), subject, issuer, ..Summary::default() };
            self.specimens.push(Specimen { summary, record, verdict, point });
        }
        Some(place)
    }

    /// By the start of either hash, in any case and with or without colons.
    pub fn fitting(&self, hash: &str) -> Vec<usize> {
        let wanted = plain(hash);
        let fitting = self.places.iter().filter(|(hash, _)| hash.to_ascii_lowercase().starts_with(&wanted));
        fitting.map(|(_, &place)| place).unique().collect()
    }

    /// The one that fits. Without a hash, the only one.
    pub fn find(&self, hash: Option<&str>) -> Result<usize> {
        match (&self.fitting(hash.unwrap_or_default())[..], hash) {
            (&[place], _) => Ok(place),
            ([], Some(hash)) => bail!("no certificate's hash starts with {:?}", plain(hash)),
            ([], None) => bail!("there is no certificate in the input"),
            (all, _) => bail!(
                "{} certificates fit: choose one with --certificate and the start of its hash",
                all.len()
            ),
        }
    }

    /// Every hash that is known of the specimen at a place.
    pub fn hashes(&self, place: usize) -> Vec<&str> {
        let hashes = self.places.iter().filter(|entry| *entry.1 == place).map(|entry| &**entry.0);
        hashes.sorted_by_key(|hash| (hash.len(), *hash)).collect()
    }
}
