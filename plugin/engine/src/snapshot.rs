//! One model with its lists and its cache. A reload replaces all of it at once, so no verdict
//! mixes old and new.

use crate::{
    Counter, Counters, EMBEDDED_MODEL, FIELDS_MODEL, Settings,
    anomaly::{self, Anomaly},
    cache::{Cache, Entry},
    files::Loader,
    lists::{Listing, Lists},
    trust::Trust,
};
use leafscore_core::{
    Basis, Chain, Hidden, Model, Observation, Verdict,
    evidence::{self, Issuance, Request, Stakes},
    host,
    x509::Certificate,
};
use std::sync::{Arc, LazyLock};

/// Loaded when a log first needs it, and so never in a sensor.
pub static FIELDS: LazyLock<Arc<Model>> =
    LazyLock::new(|| Model::from_bytes(FIELDS_MODEL).expect("checked by the tests").into());

pub struct Snapshot {
    pub model: Arc<Model>,
    pub lists: Lists,
    cache: Cache,
    trust: Arc<Trust>,
}

impl Snapshot {
    /// A part whose files have a problem stays as it is in `old`. Without an old one, it holds
    /// what could be read. Problems are noted in `loader`.
    pub fn load(settings: &Settings, old: Option<&Self>, loader: &mut Loader) -> Self {
        let model = loader.renew(old.map(|old| &old.model), |loader| load_model(settings, loader));
        Self {
            model,
            lists: Lists::load(settings, old.map(|old| &old.lists), loader),
            cache: Cache::new(settings.cache_size),
            trust: old.map_or_else(|| Arc::new(Trust::new(settings)), |old| old.trust.clone()),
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
        let key = match seen.printed {
            _ if !chain.is_empty() => {
                self.cache.keys.of_certificates(chain.iter().take(if self.lists.follow_chains() {
                    Chain::MAX_LENGTH
                } else {
                    1
                }))
            }
            Some(printed) => Some(self.cache.keys.of_logged((printed, seen.fingerprint))),
            None => return None,
        };
        if let Some(entry) = key.and_then(|key| self.cache.get(key)) {
            counters.add(Counter::CacheHits, 1);
            return Some(entry);
        }
        counters.add(Counter::CacheMisses, 1);
        let entry = Arc::new(match chain.leaf() {
            Some(der) => self.examine(der, chain, anomaly, counters)?,
            None => Entry {
                leaf: seen.printed?.parse().leaf(|certificate| FIELDS.examine(&[], certificate)),
                listing: self.lists.examine_logged(seen),
                standing: None,
                leaves: None,
            },
        });
        counters.add(Counter::CacheEvictions, key.map_or(0, |key| self.cache.insert(key, entry.clone())));
        Some(entry)
    }

    /// Judges what a server has `shown`. That is the `present` connection, unless it is remembered.
    pub fn judge(
        &self,
        entry: Option<&Entry>,
        shown: &Observation<'_>,
        present: &Observation<'_>,
        request: &Request,
        counters: &Counters,
    ) -> Verdict {
        let (handshake, model, setting) = (shown.handshake, &*self.model, request.setting);
        let hidden = |why| evidence::judge_hidden(model, shown, request, why);
        let logged_hash = || shown.fingerprint.and_then(|hash| hash.try_into().ok());
        let mut verdict = match entry {
            Some(entry) if entry.listing.is_intercepted() => hidden(Hidden::Intercepted),
            Some(Entry { leaf, standing: Some(standing), .. }) => {
                let check = |stakes| {
                    self.trust.check(
                        &Observation { time: present.time, ..*shown },
                        standing,
                        stakes,
                        &model.lexicon,
                        counters,
                    )
                };
                evidence::judge_certificate(model, leaf, shown, setting, check)
            }
            Some(entry) => Verdict {
                basis: Some(Basis::Fields),
                certificate: logged_hash(),
                ..evidence::judge_certificate(&FIELDS, &entry.leaf, shown, setting, |_| Issuance::Unproven)
            },
            None if handshake.chain.is_empty() => Verdict {
                certificate: logged_hash(),
                ..hidden(handshake.hidden.unwrap_or(Hidden::Incomplete))
            },
            None => hidden(Hidden::Malformed),
        };
        match entry {
            Some(entry) => self.lists.apply(&mut verdict, &entry.listing, present),
            None if shown.fingerprint.is_some() => {
                self.lists.apply(&mut verdict, &self.lists.examine_logged(shown), present)
            }
            None => self.lists.apply(&mut verdict, &Listing::default(), present),
        }
        verdict.certificate = verdict.certificate.filter(|_| verdict.score.is_some());
        verdict
    }

    pub fn vouches_for(&self, seen: &Observation<'_>, name: &str, counters: &Counters) -> bool {
        let chain = &seen.handshake.chain;
        let covers = |leaf: Certificate<'_>| leaf.host_names().any(|own| host::covers(own, name.as_bytes()));
        chain.leaf().and_then(Certificate::parse).is_some_and(covers)
            && self.trust.check(seen, &Default::default(), Stakes::High, &self.model.lexicon, counters)
                == Issuance::Public
    }

    fn examine(
        &self,
        der: &[u8],
        chain: &Chain,
        anomaly: Option<&Anomaly>,
        counters: &Counters,
    ) -> Option<Entry> {
        let certificate = Certificate::parse(der);
        counters
            .add(Counter::ParseErrors, certificate.as_ref().is_none_or(|parsed| parsed.defects > 0).into());
        let certificate = certificate?;
        let mut leaf = self.model.examine(der, &certificate);
        let leaves = anomaly.map(|anomaly| anomaly.leaves_of(leaf.row()));
        self.model.lighten(&mut leaf);
        Some(Entry {
            listing: self.lists.examine(chain, &certificate, &leaf.sha1),
            standing: Some(Default::default()),
            leaves,
            leaf,
        })
    }
}

fn load_model(settings: &Settings, loader: &mut Loader) -> Model {
    let chosen = settings.model.as_ref().and_then(|path| {
        Model::from_bytes(&loader.bytes(path)?).map_err(|error| loader.report(path, None, error)).ok()
    });
    let mut model =
        chosen.unwrap_or_else(|| Model::from_bytes(EMBEDDED_MODEL).expect("checked by the tests"));
    if settings.anomaly {
        model.also_extract(&anomaly::certificate_features().collect::<Vec<_>>());
    }
    model
}
