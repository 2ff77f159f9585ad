//! Keeps each certificate once, under whichever hashes its records give it.

use super::store::{ADD_UP, Store, short_hash};
use ahash::AHashMap;
use anyhow::Result;
use leafscore_core::{Basis, Hidden, Reason, Verdict, verdict::SUSPICIOUS_FROM};
use leafscore_input::{
    Evidence, Record, Scorer,
    database::{Stored, evidence},
    verdicts::{gravity, standing},
};
use rusqlite::{OptionalExtension, params};
use std::net::SocketAddr;

/// Other collectors write too, so it lasts one transaction.
pub struct Certificates<'t> {
    store: &'t Store,
    scorer: &'t Scorer,
    /// By a record's certificate and server.
    known: AHashMap<(String, Option<SocketAddr>), Known>,
}

/// A certificate's id, and the best that is stored of it.
#[derive(Clone)]
struct Known(String, Evidence<'static>);

/// The whole certificate replaces a log's fields, and is never replaced by them.
fn worth(evidence: &Evidence<'_>) -> u8 {
    match evidence {
        Evidence::Whole(_) => 2,
        Evidence::Fields(_) => 1,
        _ => 0,
    }
}

impl<'t> Certificates<'t> {
    pub fn new(store: &'t Store, scorer: &'t Scorer) -> Self {
        Self { store, scorer, known: AHashMap::new() }
    }

    /// Returns the id for the record's sighting, and its verdict given all that is stored.
    pub fn keep(&mut self, record: &Record<'_>, verdict: Verdict) -> Result<(String, Verdict)> {
        let own_id = match (&record.evidence, record.certificate_id()) {
            (_, Some(id)) => id,
            (Evidence::Hidden(why), _) => return Ok((format!("hidden:{}", why.code()), verdict)),
            _ => return Ok(("hidden:incomplete".into(), verdict)),
        };
        let key = (own_id, record.server);
        let Known(id, stored) = match self.known.get(&key) {
            Some(known) if worth(&known.1) >= worth(&record.evidence) => known.clone(),
            _ => {
                let id = self.identify(&key.0, record, &verdict)?;
                let known = Known(id.clone(), self.save(&id, record, &verdict)?);
                self.known.entry(key).insert_entry(known).get().clone()
            }
        };
        let verdict = if worth(&stored) > worth(&record.evidence) {
            self.scorer.score(&Record { evidence: stored, ..record.clone() })
        } else {
            verdict
        };
        // Allowed on one server, it must not look allowed on all.
        self.store.run(
            "UPDATE certificates SET score = ?2, verdict = ?3
             WHERE id = ?1 AND (verdict ->> 'allowed' IS NULL, coalesce(score, -1)) < (?4, coalesce(?2, -1))",
            params![id, verdict.score, serde_json::to_string(&verdict)?, verdict.allowed.is_none()],
        )?;
        Ok((id, verdict))
    }

    /// For a database of version 1, in which one certificate may have a row for each hash.
    pub fn identify_all(&mut self) -> Result<()> {
        let shown = "SELECT DISTINCT certificate FROM sightings WHERE certificate NOT LIKE 'hidden:%'";
        let ids: Vec<String> = self.store.all(shown, [])?;
        ids.iter().try_for_each(|id| self.store.run("INSERT INTO hashes VALUES (?1, ?1)", [id]))?;
        for id in ids {
            for stored in self.stored(&id)? {
                self.identify(&id, &stored.record, &Verdict::default())?;
            }
        }
        Ok(())
    }

    /// Judges all that is stored by the present model and lists.
    pub fn rescore(&self) -> Result<()> {
        let ids: Vec<String> = self.store.all("SELECT DISTINCT certificate FROM sightings", [])?;
        ids.iter().try_for_each(|id| self.judge_again(id, without_lists))
    }

    /// Gives each of a certificate's contacts a new verdict, and the certificate the gravest.
    fn judge_again(&self, id: &str, keep: fn(Verdict, &Evidence<'_>) -> Verdict) -> Result<()> {
        let mut gravest: Option<Verdict> = None;
        for Stored { contact, record, logged } in self.stored(id)? {
            let logged = logged.map(|logged| keep(*logged, &record.evidence).into());
            let verdict = self.scorer.score(&Record { verdict: logged, ..record });
            self.store.run(
                "UPDATE contacts SET standing = ?, score = ?, verdict = ? WHERE id = ?",
                params![standing(&verdict), verdict.score, serde_json::to_string(&verdict)?, contact],
            )?;
            gravest = gravest.into_iter().chain([verdict]).max_by_key(gravity);
        }
        let Some(verdict) = gravest else { return Ok(()) };
        self.store.run(
            "UPDATE certificates SET score = ?, verdict = ? WHERE id = ?",
            params![verdict.score, serde_json::to_string(&verdict)?, id],
        )
    }

    fn stored(&self, id: &str) -> Result<Vec<Stored>> {
        let mut statement = self.store.0.prepare_cached("SELECT * FROM stored WHERE certificate = ?")?;
        statement.query_and_then([id], Stored::of)?.collect()
    }

    /// Stores the record's certificate if it shows more than the stored one. Returns the better.
    fn save(&mut self, id: &str, record: &Record<'_>, verdict: &Verdict) -> Result<Evidence<'static>> {
        let mut statement =
            self.store.0.prepare_cached("SELECT chain, fields FROM certificates WHERE id = ?")?;
        let (chain, fields) = statement.query_one([id], |row| row.try_into()).optional()?.unwrap_or_default();
        let stored = evidence(chain, fields)?;
        let (chain, fields) = match &record.evidence {
            new if worth(new) <= worth(&stored) => return Ok(stored),
            Evidence::Whole(chain) => (Some(chain.iter().collect::<Vec<_>>().concat()), None),
            Evidence::Fields(printed) => (None, Some(serde_json::to_string(printed)?)),
            _ => return Ok(stored),
        };
        let [subject, issuer] = record.names().unwrap_or_default();
        self.store.run(
            "INSERT OR REPLACE INTO certificates VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![id, subject, issuer, chain, fields, verdict.score, serde_json::to_string(verdict)?],
        )?;
        if self.store.one::<u8>("SELECT 1 FROM sightings WHERE certificate = ?", [id])?.is_some() {
            self.known.clear();
            self.judge_again(id, |logged, _| logged)?;
        }
        Ok(record.evidence.clone().into_owned())
    }

    /// The id under which the record's certificate is kept. Rows that it shows to be one become one.
    fn identify(&mut self, own_id: &str, record: &Record<'_>, verdict: &Verdict) -> Result<String> {
        let [sha1, sha256] = record.hashes(verdict);
        let has_one_hash = sha1.is_some() != sha256.is_some();
        let hashes: Vec<String> = [Some(own_id.into()), sha1, sha256].into_iter().flatten().collect();
        let mut ids: Vec<String> = Vec::new();
        for hash in &hashes {
            ids.extend(self.store.one("SELECT certificate FROM hashes WHERE hash = ?", [hash])?);
        }
        if has_one_hash {
            ids.extend(self.twin(own_id, record)?);
        }
        // Verdicts and lists go by the SHA-1, so that is the id that stays.
        ids.sort_by(|a, b| (a.len() != 40, a).cmp(&(b.len() != 40, b)));
        ids.dedup();
        let id = ids.first().map_or(own_id, String::as_str);
        hashes
            .iter()
            .try_for_each(|hash| self.store.run("INSERT OR IGNORE INTO hashes VALUES (?, ?)", [hash, id]))?;
        ids.iter().skip(1).try_for_each(|other| self.join(id, other))?;
        Ok(id.into())
    }

    /// The one certificate with the same names, serial number and dates on the same server, where
    /// each of the two is known only by the hash that the other lacks. Those fields alone prove
    /// nothing, since attack tools copy them.
    fn twin(&self, hash: &str, record: &Record<'_>) -> Result<Option<String>> {
        let Some(outline) = outline(record)? else { return Ok(None) };
        let is_sha1 = hash.len() == 40;
        self.store.run("INSERT OR IGNORE INTO outlines VALUES (?, ?, ?)", params![outline, is_sha1, hash])?;
        let of_kind = |is_sha1| -> Result<Vec<String>> {
            self.store.all(
                "SELECT hash FROM outlines WHERE (outline, is_sha1) = (?, ?) LIMIT 2",
                params![outline, is_sha1],
            )
        };
        let (ours, theirs) = (of_kind(is_sha1)?, of_kind(!is_sha1)?);
        let ([_], [twin]) = (&ours[..], &theirs[..]) else { return Ok(None) };
        self.store.one(
            "SELECT certificate FROM hashes WHERE hash = ?2 AND NOT EXISTS (
                 SELECT 1 FROM hashes AS own JOIN hashes AS other USING (certificate)
                 WHERE own.hash IN (?1, ?2) AND length(other.hash) = 40 + 64 - length(own.hash))",
            [hash, twin],
        )
    }

    fn join(&mut self, id: &str, other: &str) -> Result<()> {
        let sightings = format!(
            "INSERT INTO sightings SELECT ?1, server, name, sensor, tunnelled, first, last, count
             FROM sightings WHERE certificate = ?2 ON CONFLICT DO UPDATE SET {ADD_UP}"
        );
        for sql in [
            &sightings,
            "DELETE FROM sightings WHERE certificate = ?2",
            "UPDATE contacts SET certificate = ?1 WHERE certificate = ?2",
            "UPDATE hashes SET certificate = ?1 WHERE certificate = ?2",
            "UPDATE OR REPLACE certificates SET id = ?1 WHERE id = ?2
             AND (chain IS NOT NULL OR NOT EXISTS (SELECT 1 FROM certificates WHERE id = ?1))",
            "DELETE FROM certificates WHERE id = ?2",
        ] {
            self.store.run(sql, [id, other])?;
        }
        self.known.clear();
        self.judge_again(id, |logged, _| logged)
    }
}

/// A logged verdict less what a list made of it, since the entry may be gone.
fn without_lists(mut logged: Verdict, evidence: &Evidence<'_>) -> Verdict {
    let condemns = |reason: &Reason| matches!(reason, Reason::Listed | Reason::ListedServer);
    let findings = logged.reasons.iter().filter(|reason| condemns(reason)).count();
    logged
        .reasons
        .retain(|reason| !condemns(reason) && !matches!(reason, Reason::ListedJa3 | Reason::RiskyCa));
    if matches!(evidence, Evidence::Whole(_)) {
        logged.hidden.take_if(|why| *why == Hidden::Intercepted);
    }
    if findings == 0 && logged.basis != Some(Basis::List) {
        return logged;
    }
    // The list's score took the place of any other. Without a certificate to judge again, other
    // reasons stand for the least score that has any.
    let is_suspicious = worth(evidence) == 0 && !logged.reasons.is_empty();
    logged.findings.drain(..findings.min(logged.findings.len()));
    Verdict {
        score: is_suspicious.then_some(SUSPICIOUS_FROM),
        basis: Some(if logged.certificate.is_some() { Basis::Remembered } else { Basis::Handshake }),
        family: None,
        ..logged
    }
}

fn outline(record: &Record<'_>) -> Result<Option<i64>> {
    let facts = record.inspect(|certificate| {
        let serial: Vec<u8> = certificate.serial.iter().copied().skip_while(|&byte| byte == 0).collect();
        let names = [&certificate.subject, &certificate.issuer].map(ToString::to_string);
        let (start, end) = certificate.not_before.zip(certificate.not_after)?;
        (!certificate.serial.is_empty()).then_some((names, serial, start, end))
    });
    facts.flatten().zip(record.server).map(short_hash).transpose()
}
