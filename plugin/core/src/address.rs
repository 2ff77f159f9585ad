//! Which addresses are the site's own, and which can be a server on the Internet.

use ipnet::IpNet;
use std::net::{IpAddr, Ipv4Addr};

/// Carrier-grade NAT, unique-local, loopback and link-local: they never lead to the Internet.
fn is_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            matches!(address.octets(), [100, 64..128, ..]) || address.is_loopback() || address.is_link_local()
        }
        IpAddr::V6(address) => {
            address.is_unique_local() || address.is_loopback() || address.is_unicast_link_local()
        }
    }
}

fn is_private(address: IpAddr) -> bool {
    is_local(address) || matches!(address, IpAddr::V4(address) if address.is_private())
}

/// Whether it is unicast and in none of IANA's special-purpose ranges. Those for documentation and
/// benchmarks count as global, since examples use them for outside servers.
pub fn is_global(address: IpAddr) -> bool {
    let is_special = |address: Ipv4Addr| {
        // After this network and multicast: protocol assignments, the 6to4 relays, AS112 and AMT.
        matches!(
            address.octets(),
            [0 | 224.., ..]
                | [192, 0, 0, _]
                | [192, 88, 99, _]
                | [192, 31, 196, _]
                | [192, 175, 48, _]
                | [192, 52, 193, _]
        )
    };
    match address.to_canonical() {
        address if is_private(address) => false,
        IpAddr::V4(address) => !is_special(address),
        // Teredo and 6to4 lead to an IPv4 address, which may be any of the above.
        IpAddr::V6(address) => match address.segments() {
            [0x2001, ..0x200, ..] | [0x2002, ..] | [0x2620, 0x4f, 0x8000, ..] => false,
            [first, ..] => first >> 13 == 1,
        },
    }
}

/// Why a text is no network.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum NetworkError {
    #[error("{0:?} is not an address or a prefix such as 10.20.0.0/16")]
    Unreadable(String),
    #[error("{0} is ambiguous, since it has host bits set: write {whole} for the network, or {one} for the one address", whole = .0.trunc(), one = .0.addr())]
    HostBits(IpNet),
}

/// An address or a prefix.
pub fn parse_network(text: &str) -> Result<IpNet, NetworkError> {
    let address = || text.parse::<IpAddr>().map(|address| address.to_canonical().into());
    let network: IpNet =
        text.parse().or_else(|_| address()).map_err(|_| NetworkError::Unreadable(text.into()))?;
    if network == network.trunc() { Ok(network) } else { Err(NetworkError::HostBits(network)) }
}

/// Networks less exceptions.
#[derive(Clone, Debug, Default)]
pub struct HomeNet {
    included: Vec<IpNet>,
    excluded: Vec<IpNet>,
    /// A sensor's list is written for its rules, and seldom names the local ranges.
    adds_local: bool,
}

impl HomeNet {
    /// A sensor's own networks, as for [`Self::add`], with the ranges that never lead to the Internet.
    pub fn of_sensor(list: &str) -> Result<Self, NetworkError> {
        let mut home = Self { adds_local: true, ..Self::default() };
        home.add(list).map(|()| home)
    }

    /// Takes prefixes with commas or spaces between them. Brackets and `!` work as in Suricata.
    /// `any` adds nothing: a sensor's rules may not care where a server is, but verdicts do.
    pub fn add(&mut self, list: &str) -> Result<(), NetworkError> {
        let mut new = self.clone();
        let (mut groups, mut is_negated) = (vec![false], false);
        for piece in list.split_inclusive([',', ';', ' ', '\t', '\n', '[', ']', '!']) {
            let is_excluded = is_negated != (groups.last() == Some(&true));
            let word = piece.trim_end_matches([',', ';', '[', ']', '!']).trim().trim_matches(['"', '\'']);
            if !word.is_empty() {
                is_negated = false;
                if !word.eq_ignore_ascii_case("any") {
                    if is_excluded { &mut new.excluded } else { &mut new.included }
                        .push(parse_network(word)?);
                }
            }
            match piece.chars().last() {
                Some('!') => is_negated = !is_negated,
                Some('[') => {
                    groups.push(is_excluded);
                    is_negated = false;
                }
                Some(']') => _ = groups.pop(),
                _ => {}
            }
        }
        (self.included, self.excluded) = (IpNet::aggregate(&new.included), IpNet::aggregate(&new.excluded));
        Ok(())
    }

    /// Whether any network was given.
    pub fn is_set(&self) -> bool {
        !self.included.is_empty() || !self.excluded.is_empty()
    }

    /// Without any network given, the private ranges are home.
    pub fn contains(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        // Aggregated prefixes are sorted and disjoint.
        let holds = |networks: &[IpNet]| {
            let after = networks.partition_point(|network| network.addr() <= address);
            networks[..after].last().is_some_and(|network| network.contains(&address))
        };
        let is_included = match self.included.is_empty() {
            true => is_private(address),
            false => holds(&self.included) || self.adds_local && is_local(address),
        };
        is_included && !holds(&self.excluded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(addresses: &str) -> impl Iterator<Item = IpAddr> {
        addresses.split(' ').map(|address| address.parse().unwrap())
    }

    #[test]
    fn a_sensors_home_has_the_local_ranges_unless_it_excludes_them() {
        let stock = HomeNet::of_sensor("[192.168.0.0/16,10.0.0.0/8,172.16.0.0/12,!100.65.0.0/16]").unwrap();
        assert!(all("169.254.1.1 100.64.0.1 fd00::1 fe80::1 ::1 10.0.0.1").all(|it| stock.contains(it)));
        assert!(!all("100.65.0.1 203.0.113.1 2001:db8::1").any(|it| stock.contains(it)));
    }

    #[test]
    fn special_ranges_are_not_global() {
        assert!(all("203.0.113.1 198.18.0.1 2001:db8::1 ::ffff:192.0.2.1").all(is_global));
        let special = "0.1.2.3 224.0.0.251 255.255.255.255 192.88.99.1 192.31.196.1 192.52.193.1 192.175.48.6 \
            100.64.0.1 ::ffff:10.0.0.1 ff02::1 64:ff9b::a00:1 100::1 2001::1 2002::1 2620:4f:8000::1 5f00::1";
        assert_eq!(all(special).find(|&address| is_global(address)), None);
    }
}
