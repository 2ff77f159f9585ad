//! A record to its verdict: the sensor's for a whole certificate, else the fields model's.

use crate::{Evidence, Printed, Record};
use leafscore_core::{
    ClientHello, Handshake, Hidden, Leaf, Model, Observation, Verdict,
    features::{Row, Selection},
    x509::Certificate,
};
use leafscore_engine::{
    Engine,
    anomaly::{Point, Space},
};
use schnellru::{LruMap, Unlimited};
use std::{borrow::Cow, sync::Arc};

/// x509.log rows kept for the ssl.log rows that refer to them. Zeek repeats each once a day.
const JOINED_BYTES: usize = 96 * 1024 * 1024;

pub struct Scorer {
    engine: Arc<Engine>,
    listed: LruMap<String, Evidence<'static>, Unlimited>,
    listed_bytes: usize,
    /// The features of the anomaly space.
    axes: Selection,
}

impl Scorer {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            listed: LruMap::new(Unlimited),
            listed_bytes: 0,
            axes: Selection::of(Space::of_certificates().places().iter().copied()),
        }
    }

    /// Gives an ssl.log record the certificate of the x509.log record that it refers to.
    pub fn join(&mut self, record: &mut Record<'_>) {
        match (&record.evidence, record.id.as_deref()) {
            (Evidence::Elsewhere, Some(id)) => {
                record.evidence = self.listed.get(id).map_or(Evidence::Elsewhere, |listed| listed.clone())
            }
            (listed, Some(id)) if record.count == 0 && self.listed.get(id).is_none() => {
                self.listed_bytes += weight(id, listed);
                self.listed.insert(id.into(), listed.clone().into_owned());
                while self.listed_bytes > JOINED_BYTES
                    && let Some((id, oldest)) = self.listed.pop_oldest()
                {
                    self.listed_bytes -= weight(&id, &oldest);
                }
            }
            _ => {}
        }
    }

    /// The engine that judges.
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// The verdict on a record. Give each record once, in order: a bad server is remembered.
    pub fn score(&mut self, record: &Record<'_>) -> Verdict {
        let handshake = handshake(record);
        let digits: Vec<u8> =
            record.id.iter().flat_map(|id| id.bytes()).filter(|&byte| byte != b':').collect();
        let fingerprint = const_hex::decode(digits).ok();
        let seen = Observation {
            printed: if let Evidence::Fields(printed) = &record.evidence { Some(printed) } else { None },
            fingerprint: fingerprint.as_deref(),
            time: record.seconds(),
            client: record.client.map(|client| client.ip()),
            server: record.server,
            ..Observation::of(&handshake)
        };
        if record.handshake.is_some() { self.engine.judge(&seen).verdict } else { self.engine.score(&seen) }
    }

    /// The model that judges a record.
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
        Some(leaf.row_in(&handshake(record), record.seconds(), selection))
    }

    pub fn point(&self, space: &Space, record: &Record<'_>) -> Option<Point> {
        self.features(record, &self.axes).map(|row| space.point(&row))
    }
}

/// With the table's own share.
fn weight(id: &str, evidence: &Evidence<'_>) -> usize {
    let held = match evidence {
        Evidence::Whole(chain) => chain.iter().map(<[u8]>::len).sum(),
        Evidence::Fields(Printed { subject, issuer, serial, .. }) => {
            subject.len() + issuer.len() + serial.as_deref().map_or(0, str::len)
        }
        _ => 0,
    };
    2 * size_of::<(String, Evidence<'_>)>() + id.len() + held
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
