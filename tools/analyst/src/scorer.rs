//! A record to its verdict: the sensor's for a whole certificate, else the fields model's.

use crate::records::{Evidence, Printed, Record};
use leafscore_core::{
    Basis, ClientHello, Handshake, Hidden, Leaf, Model, Verdict,
    features::{Row, Selection},
    x509::Certificate,
};
use leafscore_engine::{
    Engine, Observation,
    anomaly::{Point, Space},
};
use schnellru::{ByLength, LruMap, Unlimited};
use std::{cell::LazyCell, sync::Arc};

/// A forest that was trained on only the fields that logs hold.
pub const FIELDS_MODEL: &[u8] = include_bytes!("../fields.model");
const CACHED: u32 = 65_536;
/// x509.log rows kept for the ssl.log rows that refer to them. Zeek repeats each once a day.
const JOINED_BYTES: usize = 96 * 1024 * 1024;

pub struct Scorer {
    engine: Arc<Engine>,
    /// Not loaded for a lone certificate, whose whole cost is start-up.
    fields_model: LazyCell<Arc<Model>>,
    leaves: LruMap<[u64; 2], Box<Leaf>>,
    hashers: [ahash::RandomState; 2],
    listed: LruMap<String, Evidence<'static>, Unlimited>,
    listed_bytes: usize,
    /// The features of the anomaly space.
    axes: Selection,
}

impl Scorer {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            fields_model: LazyCell::new(|| {
                Model::from_bytes(FIELDS_MODEL).expect("checked by the tests").into()
            }),
            leaves: LruMap::new(ByLength::new(CACHED)),
            hashers: [ahash::RandomState::new(), ahash::RandomState::new()],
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

    pub fn score(&mut self, record: &Record<'_>) -> Verdict {
        let handshake = handshake(record);
        let seen = Observation { handshake: &handshake, time: record.seconds(), server: record.server };
        let Evidence::Fields(printed) = &record.evidence else { return self.engine.score(&seen) };

        let model: &Model = &self.fields_model;
        let key = self.hashers.each_ref().map(|hasher| hasher.hash_one(printed));
        let leaf = self
            .leaves
            .get_or_insert(key, || examine(model, printed).into())
            .expect("the cache has room for one");
        let mut verdict = model.judge(leaf, &handshake, seen.time);
        let digits: Vec<u8> =
            record.id.iter().flat_map(|id| id.bytes()).filter(|&byte| byte != b':').collect();
        let hash = const_hex::decode(digits).unwrap_or_default();
        (verdict.basis, verdict.certificate) = (Some(Basis::Fields), hash[..].try_into().ok());
        self.engine.apply_lists(&mut verdict, &hash, &printed.issuer, &seen);
        verdict
    }

    /// The model that judges a record.
    pub fn model(&self, record: &Record<'_>) -> Arc<Model> {
        if matches!(record.evidence, Evidence::Fields(_)) {
            Arc::clone(&self.fields_model)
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

fn examine(model: &Model, printed: &Printed<'_>) -> Leaf {
    printed.parse().leaf(|certificate| model.examine(&[], certificate))
}

fn handshake(record: &Record<'_>) -> Handshake {
    let sni = record.sni.as_ref().map(|sni| sni.as_bytes().to_vec());
    let client =
        (sni.is_some() || record.server.is_some()).then(|| ClientHello { sni, ..ClientHello::default() });
    let (chain, hidden) = match &record.evidence {
        Evidence::Whole(chain) => (chain.clone(), None),
        Evidence::Hidden(why) => (Default::default(), Some(*why)),
        _ => (Default::default(), Some(Hidden::Incomplete)),
    };
    Handshake { client, chain, hidden, tunnelled: record.tunnelled, ..Handshake::default() }
}
