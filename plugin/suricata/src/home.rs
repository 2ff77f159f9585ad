//! Suricata's address groups, as the plain prefixes that `home-net` takes.

use crate::api::configured_list;
use ipnet::{IpNet, IpSubnets, Ipv4Subnets, Ipv6Subnets};
use std::net::IpAddr;

/// Variables within variables. This also ends one that names itself.
const MAX_DEPTH: usize = 8;

/// `HOME_NET`, if it is set.
pub fn of_suricata() -> Option<String> {
    variable("HOME_NET").map(|group| rewrite(&group, 1))
}

/// Replaces each `$VARIABLE`, and leaves the rest for the engine to check.
pub fn expand(setting: &str) -> String {
    map_words(setting, |word| if word.starts_with('$') { rewrite(word, 0) } else { word.into() })
}

fn variable(name: &str) -> Option<String> {
    let items = configured_list(&format!("vars.address-groups.{name}"));
    (!items.is_empty()).then(|| items.join(","))
}

/// What cannot be understood stays, for the engine to name in its error.
fn rewrite(group: &str, depth: usize) -> String {
    map_words(group, |word| {
        let inner = match word.strip_prefix('$') {
            Some(name) => {
                variable(name).filter(|_| depth < MAX_DEPTH).map(|group| rewrite(&group, depth + 1))
            }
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
