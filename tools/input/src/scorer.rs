//! A record to its verdict: the sensor's for a whole certificate, else the fields model's.

use crate::{Evidence, Record, join::Earlier};
use leafscore_core::{
    Basis, ClientHello, Handshake, Hidden, Leaf, Model, Observation, Reason, Target, Verdict,
    features::{Connection, Row, Selection},
    x509::Certificate,
};
use leafscore_engine::{
    Engine,
    anomaly::{Point, Space},
};
use std::{borrow::Cow, sync::Arc};

/// Judges the records of one run.
pub struct Scorer {
    engine: Arc<Engine>,
    earlier: Earlier,
    /// The features of the anomaly space.
    axes: Selection,
}

impl Scorer {
    /// One that has seen no record.
    pub fn new(engine: Arc<Engine>) -> Self {
        let axes = Selection::of(Space::of_certificates().places().iter().copied());
        Self { engine, earlier: Earlier::default(), axes }
    }

    /// The engine that judges.
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// Takes in an [`Event::Tunnel`](crate::Event::Tunnel).
    pub fn add_tunnel(&mut self, flow: u64, target: Option<Target>) {
        self.earlier.add_tunnel(flow, target);
    }

    /// Gives a connection the certificate and the tunnel that earlier records told of.
    pub fn join(&mut self, record: &mut Record<'_>) {
        self.earlier.join(record);
    }

    /// The verdict on a record: ours, or the logged one if that was better informed. Give each
    /// record once, in order, since a bad server is remembered.
    pub fn score(&mut self, record: &Record<'_>) -> Verdict {
        let (handshake, mut hash) = (handshake(record), [0; 32]);
        let logged = record.verdict.as_deref();
        let logged_hash = logged.and_then(|logged| Some(&logged.certificate.as_ref()?[..]));
        let fingerprint = record.id.as_deref().and_then(|id| decode_hash(id, &mut hash)).or(logged_hash);
        let seen = Observation { fingerprint, ..observe(record, &handshake) };
        let is_one_connection = record.count == 1 && record.last.is_none() && record.server.is_some();
        match logged {
            // Our verdict from less must not be remembered for the server.
            Some(logged) if self.is_better_informed(logged, record) => {
                let by_sha1 = Observation { fingerprint: logged_hash, ..seen };
                let other_hash =
                    (logged_hash.is_some() && logged_hash != seen.fingerprint).then_some(&by_sha1);
                other_hash
                    .into_iter()
                    .chain([&seen])
                    .map(|seen| self.engine.score(seen))
                    .fold(logged.clone(), with_lists)
            }
            _ if record.handshake.is_some() => self.engine.judge(&seen).verdict,
            _ if is_one_connection => {
                with_logged(self.engine.conclude(self.engine.assess_logged(&seen), &seen).verdict, logged)
            }
            _ => with_logged(self.engine.score(&seen), logged),
        }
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

    /// The model that judges a record.
    pub fn model(&self, record: &Record<'_>) -> Arc<Model> {
        if matches!(record.evidence, Evidence::Fields(_)) {
            self.engine.fields_model()
        } else {
            self.engine.model()
        }
    }

    /// The features of a record's certificate, if it shows one.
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
        let handshake = &handshake(record);
        let setting = self.engine.setting(&observe(record, handshake));
        Some(leaf.row_with(
            &Connection { leaf: Some(&leaf), handshake, time: record.seconds(), setting },
            selection,
        ))
    }

    /// Where its certificate lies in the anomaly space.
    pub fn point(&self, space: &Space, record: &Record<'_>) -> Option<Point> {
        self.features(record, &self.axes).map(|row| space.point(&row))
    }
}

/// A logged verdict under the lists that gave `ours`.
fn with_lists(mut logged: Verdict, ours: Verdict) -> Verdict {
    if ours.basis == Some(Basis::List) && logged.basis != Some(Basis::List) {
        let Verdict { anomaly, anomaly_reasons, certificate_bytes, certificate_key, .. } = logged;
        let (certificate, family) = (ours.certificate.or(logged.certificate), ours.family.or(logged.family));
        return Verdict {
            certificate,
            family,
            anomaly,
            anomaly_reasons,
            certificate_bytes,
            certificate_key,
            ..ours
        };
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

/// Our verdict, with what only the sensor could know.
fn with_logged(mut ours: Verdict, logged: Option<&Verdict>) -> Verdict {
    let Some(logged) = logged else { return ours };
    if ours.basis != Some(Basis::List) {
        ours.allowed = ours.allowed.or_else(|| logged.allowed.clone());
    }
    if ours.score.is_none() && ours.reasons.is_empty() {
        ours.reasons = logged.reasons.clone();
    }
    let Verdict { anomaly, certificate_bytes, certificate_key, .. } = *logged;
    Verdict {
        anomaly,
        anomaly_reasons: logged.anomaly_reasons.clone(),
        certificate_bytes,
        certificate_key,
        ..ours
    }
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

fn observe<'a>(record: &'a Record<'_>, handshake: &'a Handshake) -> Observation<'a> {
    Observation {
        printed: if let Evidence::Fields(printed) = &record.evidence { Some(printed) } else { None },
        time: record.seconds(),
        client: record.client.map(|client| client.ip()),
        server: record.server,
        ..Observation::of(handshake)
    }
}

fn handshake<'r>(record: &'r Record<'_>) -> Cow<'r, Handshake> {
    if let Some(captured) = &record.handshake {
        return Cow::Borrowed(captured);
    }
    let sni = record.sni.as_ref().map(|sni| sni.as_bytes().to_vec());
    let client = (sni.is_some() || record.is_nameless).then(|| ClientHello { sni, ..ClientHello::default() });
    let (chain, hidden) = match &record.evidence {
        Evidence::Whole(chain) => (chain.clone(), None),
        Evidence::Hidden(why) => (Default::default(), Some(*why)),
        _ => (Default::default(), Some(Hidden::Incomplete)),
    };
    Cow::Owned(Handshake { client, chain, hidden, route: record.route.clone(), ..Handshake::default() })
}
