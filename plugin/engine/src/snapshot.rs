//! One model with its lists and its cache. A reload replaces all of it at once, so no verdict
//! mixes old and new.

use crate::{
    Counter, Counters, EMBEDDED_MODEL, FIELDS_MODEL, Settings,
    anomaly::{self, Anomaly},
    cache::{Cache, Entry},
    files::Loader,
    lists::{self, AllowList, Blocklist, Ja3List, RiskyCas},
};
use leafscore_core::{
    Basis, Chain, Hidden, Model, Observation, Reason, Verdict,
    features::{self, Selection},
    verdict::MAX_REASONS,
    x509::Certificate,
};
use std::sync::{Arc, LazyLock};

const LISTED_SCORE: u8 = 100;

/// Loaded when a log first needs it, and so never in a sensor.
pub static FIELDS: LazyLock<Arc<Model>> =
    LazyLock::new(|| Model::from_bytes(FIELDS_MODEL).expect("checked by the tests").into());

pub struct Snapshot {
    pub model: Arc<Model>,
    model_reads_hello: bool,
    blocklist: Arc<Blocklist>,
    ja3_list: Arc<Ja3List>,
    risky_cas: Arc<RiskyCas>,
    allow: Arc<AllowList>,
    cache: Cache,
    describe: Option<fn(&Certificate<'_>) -> Vec<u8>>,
}

impl Snapshot {
    /// A part whose files have a problem stays as it is in `old`. Without an old one, it holds
    /// what could be read. Problems are noted in `loader`.
    pub fn load(settings: &Settings, old: Option<&Self>, loader: &mut Loader) -> Self {
        let model = renew(old.map(|old| &old.model), loader, |loader| load_model(settings, loader));
        let model_reads_hello =
            model.selection.places().any(|place| features::all()[place].reason == Reason::Hello);
        Self {
            model,
            model_reads_hello,
            blocklist: renew(old.map(|old| &old.blocklist), loader, |loader| {
                lists::blocklist(&settings.sslbl, loader)
            }),
            ja3_list: renew(old.map(|old| &old.ja3_list), loader, |loader| {
                lists::ja3_list(&settings.ja3_lists, loader)
            }),
            risky_cas: renew(old.map(|old| &old.risky_cas), loader, |loader| {
                RiskyCas::load(&settings.ca_scores, loader)
            }),
            allow: renew(old.map(|old| &old.allow), loader, |loader| {
                AllowList::load(&settings.allow_lists, loader)
            }),
            cache: Cache::new(settings.cache_size),
            describe: settings.describe,
        }
    }

    /// `None` without a leaf that can be read.
    pub fn entry(
        &self,
        seen: &Observation<'_>,
        anomaly: Option<&Anomaly>,
        counters: &Counters,
    ) -> Option<Arc<Entry>> {
        let chain = &seen.handshake.chain;
        let Some(der) = chain.leaf() else { return self.logged_entry(seen) };
        let follows_chain = self.allow.follows_chains() || !self.risky_cas.is_empty();
        let key = self.cache.key(chain.iter().take(if follows_chain { Chain::MAX_LENGTH } else { 1 }));
        if let Some(entry) = self.cache.get(key) {
            counters.add(Counter::CacheHits, 1);
            return Some(entry);
        }
        counters.add(Counter::CacheMisses, 1);
        let certificate = Certificate::parse(der);
        counters
            .add(Counter::ParseErrors, certificate.as_ref().is_none_or(|parsed| parsed.defects > 0).into());
        let certificate = certificate?;

        let leaf = self.model.examine(der, &certificate);
        let is_risky =
            |der| Certificate::parse(der).is_some_and(|parsed| self.risky_cas.contains(&parsed.issuer));
        let entry = Arc::new(Entry {
            description: self.describe.map(|describe| describe(&certificate)).unwrap_or_default(),
            rules: self.allow.examine(chain, &certificate, &leaf.sha1),
            has_risky_ca: !self.risky_cas.is_empty() && chain.iter().any(is_risky),
            leaves: anomaly.map(|anomaly| anomaly.leaves_of(&leaf.row)),
            is_logged: false,
            leaf,
        });
        counters.add(Counter::CacheEvictions, self.cache.insert(key, entry.clone()));
        Some(entry)
    }

    fn logged_entry(&self, seen: &Observation<'_>) -> Option<Arc<Entry>> {
        let printed = seen.printed?;
        let key = self.cache.key_of((printed, seen.fingerprint));
        self.cache.get(key).or_else(|| {
            let entry = Arc::new(Entry {
                leaf: printed.parse().leaf(|certificate| FIELDS.examine(&[], certificate)),
                is_logged: true,
                description: Vec::new(),
                rules: self.allow.examine_logged(seen.fingerprint.unwrap_or_default(), &printed.issuer),
                has_risky_ca: false,
                leaves: None,
            });
            self.cache.insert(key, entry.clone());
            Some(entry)
        })
    }

    pub fn judge(&self, entry: Option<&Entry>, seen: &Observation<'_>) -> Verdict {
        let handshake = seen.handshake;
        let unscored = |why| Verdict { hidden: Some(why), model: self.model.id, ..Verdict::default() };
        let mut verdict = match entry {
            Some(entry) if entry.rules.is_intercepted => unscored(Hidden::Intercepted),
            Some(entry) => self.judge_certificate(entry, seen),
            None if handshake.chain.is_empty() => unscored(handshake.hidden.unwrap_or(Hidden::Incomplete)),
            None => unscored(Hidden::Malformed),
        };
        if self.lists_ja3(seen) {
            add_context(&mut verdict, Reason::ListedJa3);
        }
        verdict.allowed = self.allow.allows(entry.map(|entry| &entry.rules), seen);
        verdict
    }

    fn judge_certificate(&self, entry: &Entry, seen: &Observation<'_>) -> Verdict {
        let mut verdict =
            if entry.is_logged { &FIELDS } else { &self.model }.judge(&entry.leaf, seen.handshake, seen.time);
        if entry.is_logged {
            verdict.basis = Some(Basis::Fields);
            verdict.certificate = seen.fingerprint.and_then(|hash| hash.try_into().ok());
        }
        self.apply_blocklist(&mut verdict);
        if entry.has_risky_ca {
            add_context(&mut verdict, Reason::RiskyCa);
        }
        verdict
    }

    fn apply_blocklist(&self, verdict: &mut Verdict) {
        if let Some(&family) = verdict.certificate.and_then(|sha1| self.blocklist.get(&sha1)) {
            verdict.reasons.truncate(MAX_REASONS - 1);
            verdict.reasons.insert(0, Reason::Listed);
            (verdict.score, verdict.basis) = (Some(LISTED_SCORE), Some(Basis::List));
            verdict.family = family.or(verdict.family);
        }
    }

    pub fn reads_hello(&self) -> bool {
        self.model_reads_hello || !self.ja3_list.is_empty()
    }

    fn lists_ja3(&self, seen: &Observation<'_>) -> bool {
        !self.ja3_list.is_empty()
            && seen.handshake.client.as_ref().is_some_and(|hello| {
                let hash = const_hex::decode_to_array(leafscore_core::ja3_hash(&hello.ja3()).as_str());
                hash.is_ok_and(|hash| self.ja3_list.contains(&hash))
            })
    }
}

fn renew<T>(old: Option<&Arc<T>>, loader: &mut Loader, load: impl FnOnce(&mut Loader) -> T) -> Arc<T> {
    let problems = loader.problems.len();
    let new = load(loader);
    old.filter(|_| loader.problems.len() > problems).map_or_else(|| Arc::new(new), Arc::clone)
}

fn load_model(settings: &Settings, loader: &mut Loader) -> Model {
    let chosen = settings.model.as_ref().and_then(|path| {
        Model::from_bytes(&loader.bytes(path)?).map_err(|error| loader.report(path, None, error)).ok()
    });
    let mut model =
        chosen.unwrap_or_else(|| Model::from_bytes(EMBEDDED_MODEL).expect("checked by the tests"));
    if settings.anomaly {
        model.selection = Selection::of(model.selection.places().chain(anomaly::certificate_features()));
    }
    model
}

/// With five reasons already, context takes the place of the forest's weakest.
fn add_context(verdict: &mut Verdict, context: Reason) {
    if verdict.reasons.is_full() {
        let weakest =
            verdict.reasons.iter().rposition(|reason| !matches!(reason, Reason::ListedJa3 | Reason::RiskyCa));
        verdict.reasons.pop_at(weakest.unwrap_or(0));
    }
    verdict.reasons.push(context);
}
