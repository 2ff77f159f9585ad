//! Checks chains against Mozilla's roots, and never the same signature twice.

use crate::{
    Counter, Counters, Settings,
    keys::Keys,
    signature::{Link, PublicKey, QuickCheck, path_to_root},
};
use ahash::{AHashMap, AHashSet};
use leafscore_core::{
    Chain, Observation,
    evidence::{Issuance, Stakes},
    lexicon::{Lexicon, Phrase},
    x509::{Certificate, Extension, Field, KeyKind, Name, der},
};
use quick_cache::{UnitWeighter, sync};
use sha1::{Digest, Sha1};
use std::sync::{
    LazyLock,
    atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
};

const KEPT_SIGNATURES: usize = 8192;

static ROOTS: LazyLock<Roots> = LazyLock::new(|| {
    let mut roots = Roots::default();
    for root in webpki_roots::TLS_SERVER_ROOTS {
        let content = &root.subject_public_key_info[..];
        let header = match (content.len() as u16).to_be_bytes() {
            [0, short @ ..0x80] => vec![der::SEQUENCE, short],
            [0, low] => vec![der::SEQUENCE, 0x81, low],
            [high, low] => vec![der::SEQUENCE, 0x82, high, low],
        };
        roots.keys.entry(&root.subject).or_default().push([&header, content].concat());
        roots.owners.extend(Name::from_content(&root.subject).get(Field::Organization).map(String::from));
    }
    roots
});

#[derive(Default)]
struct Roots {
    /// By the content of a name's outer sequence. A CA may have several keys under one name.
    keys: AHashMap<&'static [u8], Vec<Vec<u8>>>,
    owners: AHashSet<String>,
}

impl Roots {
    fn keys_of(&self, name: &[u8]) -> &[Vec<u8>] {
        self.keys.get(der::Elements(name).next().unwrap_or_default().content).map_or(&[], Vec::as_slice)
    }
}

/// What the last check of one leaf found, in the low bits of a hash of the certificates that came
/// with it. They are the sender's to choose, so what was proved of one chain never holds for another.
#[derive(Default)]
pub struct Standing(AtomicU64);

impl Standing {
    const FOUND: [Issuance; 3] = [Issuance::Unproven, Issuance::Public, Issuance::Forged];
    const UNSEEN: u64 = 0;
}

/// A rate limit, as the packet time in milliseconds up to which work is already paid for.
struct Budget {
    paid_until: AtomicI64,
    /// The time in which one unit, an RSA check, is earned.
    interval: i64,
    burst: i64,
}

impl Budget {
    fn new(burst: i64, each_second: i64) -> Self {
        Self { paid_until: AtomicI64::new(i64::MIN), interval: 1000 / each_second, burst }
    }

    /// The last check may overdraw, and a clock that is set back costs no more than that.
    fn has_room(&self, second: i64) -> bool {
        let full = second.saturating_mul(1000).saturating_add(self.burst * self.interval);
        self.paid_until.fetch_min(full.saturating_add(2000), Relaxed) < full
    }

    fn spend(&self, second: i64, units: i64) {
        self.paid_until.fetch_max(second.saturating_mul(1000), Relaxed);
        self.paid_until.fetch_add(units * self.interval, Relaxed);
    }
}

/// A sensor's. New certificates cannot use up the share of those that were passed over and came back.
struct Budgets {
    for_alarms: Budget,
    for_new: Budget,
    for_returning: Budget,
}

/// The budget ran out.
struct Postponed;

pub struct Trust {
    signatures: sync::Cache<u128, Option<bool>, UnitWeighter, ahash::RandomState>,
    keys: Keys,
    budgets: Option<Budgets>,
    quick_check: Option<QuickCheck>,
}

impl Trust {
    /// Unless it is live, it checks every signature.
    pub fn new(settings: &Settings) -> Self {
        // Now, so that no packet thread waits for another to do it.
        LazyLock::force(&ROOTS);
        Self {
            signatures: sync::Cache::with(
                KEPT_SIGNATURES,
                KEPT_SIGNATURES as u64,
                UnitWeighter,
                Default::default(),
                Default::default(),
            ),
            keys: Keys::new(),
            quick_check: settings.quick_check,
            budgets: settings.is_live.then(|| Budgets {
                for_alarms: Budget::new(2000, 100),
                for_new: Budget::new(200, 20),
                for_returning: Budget::new(200, 20),
            }),
        }
    }

    pub fn check(
        &self,
        seen: &Observation<'_>,
        standing: &Standing,
        stakes: Stakes,
        lexicon: &Lexicon,
        counters: &Counters,
    ) -> Issuance {
        let chain = &seen.handshake.chain;
        let others = self.keys.of_certificates(chain.iter().skip(1)).map(|hash| hash as u64 & !3 | 4);
        let last = standing.0.load(Relaxed);
        if Some(last & !3) == others {
            return Standing::FOUND[(last & 3) as usize];
        }
        let budget = self.budgets.as_ref().zip(seen.time).map(|(budgets, time)| match (stakes, last) {
            (Stakes::High, _) => (&budgets.for_alarms, time),
            (Stakes::Low, Standing::UNSEEN) => (&budgets.for_new, time),
            (Stakes::Low, _) => (&budgets.for_returning, time),
        });
        let signed = |key: &[u8], link: &Link<'_>| self.signed(key, link, budget, counters);
        let proof = match budget {
            Some((budget, time)) if stakes == Stakes::Low && !budget.has_room(time) => Err(Postponed),
            _ => prove(chain, lexicon, signed),
        };
        let Ok(issuance) = proof else {
            standing.0.fetch_max(Standing::UNSEEN + 1, Relaxed);
            counters.add(
                if stakes == Stakes::High {
                    Counter::SignaturesSkipped
                } else {
                    Counter::SignaturesPostponed
                },
                1,
            );
            return Issuance::Unproven;
        };
        others.inspect(|others| standing.0.store(others | issuance as u64, Relaxed));
        issuance
    }

    fn signed(
        &self,
        key: &[u8],
        link: &Link<'_>,
        budget: Option<(&Budget, i64)>,
        counters: &Counters,
    ) -> Result<Option<bool>, Postponed> {
        let pair = self.keys.of_certificates([key, link.0].into_iter());
        if let Some(known) = pair.and_then(|pair| self.signatures.try_get(&pair).ok().flatten()) {
            return Ok(known);
        }
        if let Some((budget, time)) = budget {
            budget.has_room(time).then_some(()).ok_or(Postponed)?;
            // The cost grows with the square of an RSA key's length, and the cube of a curve's.
            let units = match (link.1.signature_algorithm.kind, key.len() as i64) {
                (KeyKind::Rsa, bytes) => (bytes / 256).pow(2).max(1),
                (_, 101..) => 16,
                _ => 4,
            };
            budget.spend(time, units);
        }
        counters.add(Counter::SignaturesChecked, 1);
        let quick = self.quick_check.and_then(|check| check(key, der::inside(link.0).next()?.raw, &link.1));
        let answer = quick.or_else(|| PublicKey::parse(key)?.signed(link));
        pair.inspect(|&pair| _ = self.signatures.try_insert(pair, answer));
        Ok(answer)
    }
}

fn prove(
    chain: &Chain,
    lexicon: &Lexicon,
    signed: impl Fn(&[u8], &Link<'_>) -> Result<Option<bool>, Postponed>,
) -> Result<Issuance, Postponed> {
    let (path, is_rooted) = path_to_root(chain, |issuer| !ROOTS.keys_of(issuer).is_empty());
    let (Some(leaf), Some(top)) = (path.first(), path.last()) else { return Ok(Issuance::Unproven) };
    if !is_rooted {
        // Without the CA's key there is one proof left: that the leaf's own key made the signature.
        let is_public = |owner: &str| {
            ROOTS.owners.contains(owner)
                || owner.split([' ', ',']).next().is_some_and(|word| lexicon.is(word, Phrase::PublicCa))
        };
        let is_forged = leaf.1.issuer.get(Field::Organization).is_some_and(is_public)
            && leaf.1.could_have_signed_itself()
            && !(leaf.1.is_self_issued() && ROOTS.keys_of(leaf.1.issuer.raw).is_empty())
            && signed(leaf.1.key.info, leaf)? == Some(true);
        return Ok(if is_forged { Issuance::Forged } else { Issuance::Unproven });
    }
    // Roots come without their identifiers, which nearly all are this hash.
    let id_of = |key: &[u8]| {
        Sha1::digest(der::inside(key).nth(1).and_then(|bits| bits.content.get(1..)).unwrap_or_default())
    };
    let is_named = |key: &&Vec<u8>| top.1.extensions.authority_key_id == Some(&id_of(key));
    let Some(root) = ROOTS.keys_of(top.1.issuer.raw).iter().max_by_key(is_named) else {
        return Ok(Issuance::Unproven);
    };
    let root_id = id_of(root);
    let (mut key, mut key_id) = (&root[..], Some(&root_id[..]));
    for link in path.iter().rev() {
        match signed(key, link)? {
            Some(true) => (key, key_id) = (link.1.key.info, link.1.extensions.subject_key_id),
            Some(false) if !may_be_of_another_key(&link.1, key_id, &leaf.1) => return Ok(Issuance::Forged),
            _ => return Ok(Issuance::Unproven),
        }
    }
    Ok(Issuance::Public)
}

/// A CA may get a new key under its old name. A signature that fails under the key at hand proves
/// nothing if it never claimed that key, unless no public CA can have issued the leaf.
fn may_be_of_another_key(
    certificate: &Certificate<'_>,
    key_id: Option<&[u8]>,
    leaf: &Certificate<'_>,
) -> bool {
    let of_public_cas = [Extension::Policies, Extension::AuthorityInfo, Extension::CrlPoints];
    certificate.extensions.authority_key_id.is_none_or(|claimed| Some(claimed) != key_id)
        && of_public_cas.into_iter().any(|extension| leaf.extensions.has(extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_allows_a_burst_and_then_its_rate_whatever_the_clock_does() {
        let budget = Budget::new(20, 10);
        let granted =
            |now| (0..1000).take_while(|_| budget.has_room(now)).inspect(|_| budget.spend(now, 1)).count();
        assert_eq!([0, 1, 3600, 5, 8].map(granted), [20, 10, 20, 0, 10]);
    }

    #[test]
    fn nearly_every_root_has_a_key_that_can_be_used() {
        let usable = ROOTS.keys.values().flatten().filter_map(|key| PublicKey::parse(key)).count();
        assert!(usable > 100 && usable + 3 >= ROOTS.keys.len(), "{usable}");
    }
}
