//! `HOME_NET`, as the rules in force have it: the sensor's, and each tenant's.

use crate::api::{Flow, Severity, configured_keys, configured_list, log};
use arc_swap::ArcSwap;
use ipnet::{IpNet, IpSubnets, Ipv4Subnets, Ipv6Subnets};
use leafscore_core::HomeNet;
use leafscore_engine::{Counter, Engine};
use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::{LazyLock, Mutex, PoisonError},
};

/// Variables within variables. This also ends one that names itself.
const MAX_DEPTH: usize = 8;

/// A value that an edit has replaced is not freed, since a packet thread may be using it.
static OF_TENANTS: LazyLock<ArcSwap<BTreeMap<u32, &'static HomeNet>>> = LazyLock::new(ArcSwap::default);

/// `None` where the sensor's own networks count.
pub fn of_tenant(flow: Flow<'_>) -> Option<&'static HomeNet> {
    let tenants = Some(OF_TENANTS.load()).filter(|tenants| !tenants.is_empty())?;
    tenants.get(&flow.tenant()?).copied()
}

/// Takes up each `HOME_NET` that has changed. Suricata must not be loading its configuration.
pub fn refresh(engine: &Engine) {
    static KNOWN: Mutex<BTreeMap<Option<u32>, String>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    // Suricata keeps each file that it loads again under a numbered key.
    let latest = |path: &str| configured_keys(path).pop().map(|number| format!("{path}.{number}."));
    let tenants = configured_keys("multi-detect").into_iter().filter_map(|key| {
        let (tenant, path) = (key.parse().ok()?, format!("multi-detect.{key}."));
        Some((Some(tenant), latest(&format!("{path}reload")).unwrap_or(path)))
    });
    for (tenant, scope) in tenants.chain([(None, latest("detect-engine-reloads").unwrap_or_default())]) {
        let Some(networks) = variable(&scope, "HOME_NET", 0) else { continue };
        if engine.home_net().is_set() || known.insert(tenant, networks.clone()).as_ref() == Some(&networks) {
            continue;
        }
        match (HomeNet::of_sensor(&networks), tenant) {
            (Ok(home), None) => engine.set_sensor_home(home),
            (Ok(home), Some(tenant)) => {
                let mut tenants = BTreeMap::clone(&OF_TENANTS.load());
                tenants.insert(tenant, Box::leak(home.into()));
                OF_TENANTS.store(tenants.into());
            }
            (Err(error), _) => {
                engine.counters.add(Counter::LoadErrors, 1);
                log(Severity::Error, &format!("HOME_NET: {error}; set home-net"));
            }
        }
    }
}

/// Replaces each `$VARIABLE`, and leaves the rest for the engine to check.
pub fn expand(setting: &str) -> String {
    map_words(setting, |word| if word.starts_with('$') { rewrite("", word, 0) } else { word.into() })
}

/// An address group, as the plain prefixes that `home-net` takes.
fn variable(scope: &str, name: &str, depth: usize) -> Option<String> {
    let items = configured_list(&format!("{scope}vars.address-groups.{name}"));
    (!items.is_empty() && depth < MAX_DEPTH).then(|| rewrite(scope, &items.join(","), depth + 1))
}

/// What cannot be understood stays, for the engine to name in its error.
fn rewrite(scope: &str, group: &str, depth: usize) -> String {
    map_words(group, |word| {
        let inner = match word.strip_prefix('$') {
            Some(name) => variable(scope, name, depth),
            None => prefixes(word).map(|prefixes| {
                // Like `any`, the whole Internet says nothing of which servers are the site's own.
                let parts = prefixes.iter().filter(|prefix| prefix.prefix_len() > 0);
                parts.map(ToString::to_string).collect::<Vec<_>>().join(",")
            }),
        };
        inner.map_or(word.into(), |inner| format!("[{inner}]"))
    })
}

fn map_words(group: &str, replace: impl Fn(&str) -> String) -> String {
    let is_syntax = |letter: char| letter.is_whitespace() || "[],!".contains(letter);
    let pieces = group.split_inclusive(is_syntax).map(|piece| {
        let (word, syntax) = piece.split_at(piece.trim_end_matches(is_syntax).len());
        replace(word) + syntax
    });
    pieces.collect()
}

/// Suricata also takes a range, a netmask, and a prefix with host bits set.
fn prefixes(word: &str) -> Option<Vec<IpNet>> {
    if let Some((first, last)) = word.split_once('-') {
        let range: IpSubnets = match (first.parse().ok()?, last.parse().ok()?) {
            (IpAddr::V4(first), IpAddr::V4(last)) => Ipv4Subnets::new(first, last, 0).into(),
            (IpAddr::V6(first), IpAddr::V6(last)) => Ipv6Subnets::new(first, last, 0).into(),
            _ => return None,
        };
        return Some(range.collect());
    }
    let (address, mask) = word.split_once('/')?;
    let length = mask.parse().ok().or_else(|| ipnet::ip_mask_to_prefix(mask.parse().ok()?).ok())?;
    Some(vec![IpNet::new(address.parse().ok()?, length).ok()?.trunc()])
}
