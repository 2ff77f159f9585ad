//! Checks chains against Mozilla's roots, at a bounded rate and never the same signature twice.

use crate::{
    Counter, Counters,
    cache::Keys,
    signature::{Link, PublicKey, path_to_root},
};
use ahash::{AHashMap, AHashSet};
use leafscore_core::{
    Chain,
    evidence::{Issuance, Stakes},
    lexicon::{Lexicon, Phrase},
    x509::{Certificate, Field, KeyKind, Name, der},
};
use quick_cache::{UnitWeighter, sync};
use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU8, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

const KEPT_SIGNATURES: usize = 8192;

static ROOTS: LazyLock<Roots> = LazyLock::new(|| {
    let mut roots = Roots::default();
    for root in webpki_roots::TLS_SERVER_ROOTS {
        roots.keys.insert(&root.subject, &root.subject_public_key_info);
        roots.owners.extend(Name::from_content(&root.subject).get(Field::Organization).map(String::from));
    }
    roots
});

/// Names and keys lack the header of their outer sequence.
#[derive(Default)]
struct Roots {
    keys: AHashMap<&'static [u8], &'static [u8]>,
    owners: AHashSet<String>,
}

impl Roots {
    fn key_of(&self, name: &[u8]) -> Option<Vec<u8>> {
        let content = self.keys.get(der::Elements(name).next()?.content)?;
        let header = match (content.len() as u16).to_be_bytes() {
            [0, short @ ..0x80] => vec![der::SEQUENCE, short],
            [0, low] => vec![der::SEQUENCE, 0x81, low],
            [high, low] => vec![der::SEQUENCE, 0x82, high, low],
        };
        Some([&header, *content].concat())
    }
}

/// What earlier checks of one leaf found. A chain is the sender's to choose, so what was proved of
/// one is never taken to hold for the next.
#[derive(Default)]
pub struct Standing(AtomicU8);

impl Standing {
    /// Nothing was wrong, so it is checked again only if it raises an alarm.
    const SETTLED: u8 = 1;
    const ONCE_FORGED: u8 = 2;
    /// It is self-signed under no CA's name, which no chain can change.
    const CLAIMS_NOTHING: u8 = 3;
}

/// A rate limit, as the time up to which work is already paid for.
struct Budget {
    paid_until: AtomicU64,
    /// Nanoseconds in which one unit is earned.
    interval: u64,
    burst: u64,
}

impl Budget {
    fn new(burst: u64, each_second: u64) -> Self {
        Self { paid_until: AtomicU64::new(0), interval: 1_000_000_000 / each_second, burst }
    }

    /// The last check may overdraw.
    fn has_room(&self, now: Duration) -> bool {
        self.paid_until.load(Relaxed) < now.as_nanos() as u64 + self.burst * self.interval
    }

    fn spend(&self, now: Duration, units: u64) {
        self.paid_until.fetch_max(now.as_nanos() as u64, Relaxed);
        self.paid_until.fetch_add(units * self.interval, Relaxed);
    }
}

/// The budget ran out.
struct Postponed;

pub struct Trust {
    signatures: sync::Cache<u128, Option<bool>, UnitWeighter, ahash::RandomState>,
    keys: Keys,
    started: Instant,
    /// In units of one RSA check.
    for_alarms: Budget,
    for_the_rest: Budget,
}

impl Trust {
    pub fn new() -> Self {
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
            started: Instant::now(),
            for_alarms: Budget::new(2000, 100),
            for_the_rest: Budget::new(24, 10),
        }
    }

    pub fn check(
        &self,
        chain: &Chain,
        standing: &Standing,
        stakes: Stakes,
        lexicon: &Lexicon,
        counters: &Counters,
    ) -> Issuance {
        let is_needed = match standing.0.load(Relaxed) {
            Standing::CLAIMS_NOTHING => return Issuance::Unproven,
            Standing::SETTLED if stakes == Stakes::Low => return Issuance::Unproven,
            earlier => earlier == Standing::ONCE_FORGED || stakes == Stakes::High,
        };
        let budget = if is_needed { &self.for_alarms } else { &self.for_the_rest };
        if !is_needed && !budget.has_room(self.started.elapsed()) {
            return Issuance::Unproven;
        }
        let Some(leaf) = chain.leaf().and_then(|der| Some((der, Certificate::parse(der)?))) else {
            return Issuance::Unproven;
        };
        if leaf.1.is_self_issued() && ROOTS.key_of(leaf.1.issuer.raw).is_none() {
            standing.0.store(Standing::CLAIMS_NOTHING, Relaxed);
            return Issuance::Unproven;
        }
        let signed = |key: &[u8], link: &Link<'_>| self.signed(key, link, budget, counters);
        let Ok(issuance) = prove(chain, &leaf, lexicon, signed) else {
            counters.add(Counter::SignaturesSkipped, is_needed.into());
            return Issuance::Unproven;
        };
        standing.0.fetch_max(
            if issuance == Issuance::Forged { Standing::ONCE_FORGED } else { Standing::SETTLED },
            Relaxed,
        );
        issuance
    }

    fn signed(
        &self,
        key: &[u8],
        link: &Link<'_>,
        budget: &Budget,
        counters: &Counters,
    ) -> Result<Option<bool>, Postponed> {
        let pair = self.keys.of_certificates([key, link.0].into_iter());
        if let Some(known) = pair.and_then(|pair| self.signatures.try_get(&pair).ok().flatten()) {
            return Ok(known);
        }
        let now = self.started.elapsed();
        if !budget.has_room(now) {
            return Err(Postponed);
        }
        let is_rsa = link.1.signature_algorithm.kind == KeyKind::Rsa;
        // The cost grows with the square of an RSA key's length, and the cube of a curve's.
        budget.spend(
            now,
            if is_rsa {
                (key.len() as u64 / 256).pow(2).max(1)
            } else if key.len() > 100 {
                16
            } else {
                4
            },
        );
        counters.add(Counter::SignaturesChecked, 1);
        let answer = PublicKey::parse(key).and_then(|key| key.signed(link));
        pair.inspect(|&pair| _ = self.signatures.try_insert(pair, answer));
        Ok(answer)
    }
}

fn prove(
    chain: &Chain,
    leaf: &Link<'_>,
    lexicon: &Lexicon,
    signed: impl Fn(&[u8], &Link<'_>) -> Result<Option<bool>, Postponed>,
) -> Result<Issuance, Postponed> {
    let path = path_to_root(chain, |issuer| ROOTS.key_of(issuer).is_some()).unwrap_or_default();
    if let Some(root) = path.last().and_then(|top| ROOTS.key_of(top.1.issuer.raw)) {
        let mut key = root.as_slice();
        for link in path.iter().rev() {
            match signed(key, link)? {
                Some(true) => key = link.1.key.info,
                Some(false) => return Ok(Issuance::Forged),
                None => return Ok(Issuance::Unproven),
            }
        }
        return Ok(Issuance::Public);
    }
    // Without the CA's key there is one proof left: that the leaf's own key made the signature.
    let certificate = &leaf.1;
    let is_public = |owner: &str| {
        ROOTS.owners.contains(owner)
            || owner.split([' ', ',']).next().is_some_and(|word| lexicon.is(word, Phrase::PublicCa))
    };
    let is_forged = certificate.issuer.get(Field::Organization).is_some_and(is_public)
        && certificate.could_have_signed_itself()
        && signed(certificate.key.info, leaf)? == Some(true);
    Ok(if is_forged { Issuance::Forged } else { Issuance::Unproven })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_allows_a_burst_and_then_its_rate() {
        let budget = Budget::new(20, 10);
        let granted =
            |now| (0..1000).take_while(|_| budget.has_room(now)).inspect(|_| budget.spend(now, 1)).count();
        assert_eq!([0, 1, 3600].map(|seconds| granted(Duration::from_secs(seconds))), [20, 10, 20]);
    }

    #[test]
    fn nearly_every_root_has_a_key_that_can_be_used() {
        let name = |content: &[u8]| {
            [&[der::SEQUENCE, 0x82], &(content.len() as u16).to_be_bytes(), content].concat()
        };
        let usable =
            ROOTS.keys.keys().filter_map(|content| PublicKey::parse(&ROOTS.key_of(&name(content))?)).count();
        assert!(usable > 100 && usable + 3 >= ROOTS.keys.len(), "{usable}");
    }
}
