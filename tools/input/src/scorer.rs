//! A record to its verdict: the sensor's for a whole certificate, else the fields model's.

use crate::record::{Evidence, Record};
use leafscore_core::{
    Basis, Hidden, Leaf, Model, Observation, Reason, Verdict,
    features::{Connection, Row, Selection},
    x509::Certificate,
};
use leafscore_engine::{
    Assessment, Engine, Judgement,
    anomaly::{Point, Space},
};
use std::sync::Arc;

#[derive(Clone)]
pub struct Scorer {
    engine: Arc<Engine>,
    /// The features of the anomaly space.
    axes: Selection,
}

impl Scorer {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, axes: Selection::of(Space::of_certificates().places().iter().copied()) }
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// The verdict on a record by itself: ours, or the logged one if that was better informed.
    pub fn score(&self, record: &Record<'_>) -> Verdict {
        self.weigh(record, Engine::judge_alone).verdict
    }

    /// The same with what is known of its server. Nothing is learned.
    pub(crate) fn preview(&self, record: &Record<'_>) -> Verdict {
        match record.verdict.as_ref().is_some_and(|logged| self.is_better_informed(logged, record)) {
            true => self.score(record),
            false => self.weigh(record, |engine, _, seen| engine.preview(seen)).verdict,
        }
    }

    /// The part of judging a captured connection that needs no order.
    pub(crate) fn assess(&self, record: &Record<'_>) -> Assessment {
        observe(record, |seen| self.engine.assess(seen))
    }

    /// Give each record once, in order, since the engine learns from connections.
    pub fn judge(&self, record: &Record<'_>, assessment: Option<Assessment>) -> Judgement {
        match assessment {
            Some(assessment) => observe(record, |seen| self.engine.conclude(assessment, seen)),
            None if record.is_one_connection() => self.weigh(record, Engine::conclude),
            None => self.weigh(record, Engine::judge_alone),
        }
    }

    /// Whether the record's chain leads to a public root, and covers the name that was asked for.
    pub fn vouches_for_name(&self, record: &Record<'_>) -> bool {
        record.sni.as_deref().is_some_and(|name| observe(record, |seen| self.engine.vouches_for(seen, name)))
    }

    fn weigh(
        &self,
        record: &Record<'_>,
        finish: fn(&Engine, Assessment, &Observation<'_>) -> Judgement,
    ) -> Judgement {
        let engine = &self.engine;
        observe(record, |seen| {
            // Most records have no verdict, and a judgement is too large to copy for nothing.
            let Some(logged) = record.verdict.as_deref() else {
                return finish(engine, engine.assess_logged(seen), seen);
            };
            // Our verdict from less must not be remembered for the server.
            if self.is_better_informed(logged, record) {
                return finish(engine, engine.assess_as(self.under_lists(logged, seen), seen), seen);
            }
            let mut judgement = finish(engine, engine.assess_logged(seen), seen);
            add_logged(&mut judgement.verdict, logged);
            judgement
        })
    }

    fn under_lists(&self, logged: &Verdict, seen: &Observation<'_>) -> Verdict {
        let by_sha1 = Observation { fingerprint: logged.certificate.as_ref().map(|hash| &hash[..]), ..*seen };
        let other_hash =
            by_sha1.fingerprint.is_some_and(|hash| Some(hash) != seen.fingerprint).then_some(&by_sha1);
        let ours = other_hash.into_iter().chain([seen]).map(|seen| self.engine.assess_logged(seen).verdict);
        ours.fold(logged.clone(), with_lists)
    }

    /// With the same evidence, ours counts only if another model or the site's networks are at hand.
    fn is_better_informed(&self, logged: &Verdict, record: &Record<'_>) -> bool {
        let has_as_much = matches!(
            (&record.evidence, logged.basis),
            (Evidence::Whole(_), Some(Basis::Certificate | Basis::Fields))
                | (Evidence::Fields(_), Some(Basis::Fields))
        );
        let knows_more = || logged.model != self.model(record).id || self.engine.home_net().is_set();
        logged.hidden == Some(Hidden::Intercepted) || logged.score.is_some() && !(has_as_much && knows_more())
    }

    pub fn model(&self, record: &Record<'_>) -> Arc<Model> {
        if matches!(record.evidence, Evidence::Fields(_)) {
            self.engine.fields_model()
        } else {
            self.engine.model()
        }
    }

    pub fn features(&self, record: &Record<'_>, selection: &Selection) -> Option<Row> {
        let lexicon = &self.model(record).lexicon;
        let leaf = match &record.evidence {
            Evidence::Whole(chain) => {
                Leaf::new(chain.leaf()?, &Certificate::parse(chain.leaf()?)?, lexicon, selection)
            }
            Evidence::Fields(printed) => {
                printed.parse().leaf(|certificate| Leaf::new(&[], certificate, lexicon, selection))
            }
            _ => return None,
        };
        Some(observe(record, |seen| {
            let Observation { handshake, time, .. } = *seen;
            let setting = self.engine.setting(seen);
            leaf.row_with(&Connection { leaf: Some(&leaf), handshake, time, setting }, selection)
        }))
    }

    pub fn point(&self, space: &Space, record: &Record<'_>) -> Option<Point> {
        self.features(record, &self.axes).map(|row| space.point(&row))
    }
}

/// A logged verdict under the lists that gave `ours`.
fn with_lists(mut logged: Verdict, mut ours: Verdict) -> Verdict {
    if ours.basis == Some(Basis::List) && logged.basis != Some(Basis::List) {
        (ours.certificate, ours.family) =
            (ours.certificate.or(logged.certificate), ours.family.or(logged.family));
        add_measures(&mut ours, &logged);
        return ours;
    }
    if ours.hidden == Some(Hidden::Intercepted) {
        return ours;
    }
    ours.reasons
        .iter()
        .filter(|reason| matches!(reason, Reason::ListedJa3 | Reason::RiskyCa))
        .for_each(|&reason| logged.note(reason));
    Verdict { allowed: ours.allowed.or(logged.allowed), ..logged }
}

/// Adds to our verdict what only the sensor could know.
fn add_logged(ours: &mut Verdict, logged: &Verdict) {
    if ours.basis != Some(Basis::List) && ours.allowed.is_none() {
        ours.allowed.clone_from(&logged.allowed);
    }
    if ours.score.is_none() && ours.reasons.is_empty() {
        ours.reasons.clone_from(&logged.reasons);
    }
    ours.client_stack = logged.client_stack.or(ours.client_stack);
    add_measures(ours, logged);
}

fn add_measures(ours: &mut Verdict, logged: &Verdict) {
    (ours.anomaly, ours.anomaly_reasons) = (logged.anomaly, logged.anomaly_reasons.clone());
    (ours.certificate_bytes, ours.certificate_key) = (logged.certificate_bytes, logged.certificate_key);
}

/// A hash in hex, perhaps with colons. Zeek's file IDs are none.
fn decode_hash<'b>(id: &str, buffer: &'b mut [u8; 32]) -> Option<&'b [u8]> {
    let (id, mut digits) = (id.as_bytes(), [0; 64]);
    let digits = if id.get(2) == Some(&b':') {
        let pairs = digits.chunks_exact_mut(2).zip(id.chunks(3).filter_map(<[u8]>::first_chunk::<2>));
        let length = 2 * pairs.map(|(to, pair)| to.copy_from_slice(pair)).count();
        &digits[..length]
    } else {
        id
    };
    let hash = buffer.get_mut(..digits.len() / 2)?;
    const_hex::decode_to_slice(digits, hash).ok().map(|()| &*hash)
}

/// The one place where a record becomes an observation.
fn observe<T>(record: &Record<'_>, look: impl FnOnce(&Observation<'_>) -> T) -> T {
    let (handshake, mut hash) = (record.handshake(), [0; 32]);
    let logged_hash = record.verdict.as_ref().and_then(|logged| Some(&logged.certificate.as_ref()?[..]));
    look(&Observation {
        printed: if let Evidence::Fields(printed) = &record.evidence { Some(printed) } else { None },
        fingerprint: record.id.as_deref().and_then(|id| decode_hash(id, &mut hash)).or(logged_hash),
        time: record.seconds(),
        client: record.client.map(|client| client.ip()),
        server: record.server,
        ja3_hash: record.ja3.as_deref(),
        ja4: record.ja4.as_deref(),
        ..Observation::of(&handshake)
    })
}
