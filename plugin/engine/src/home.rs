//! The site's own networks.

use ipnet::IpNet;
use std::net::IpAddr;

/// The private, shared, loopback and link-local ranges.
fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            address.is_private() || is_shared || address.is_loopback() || address.is_link_local()
        }
        IpAddr::V6(address) => {
            address.is_unique_local() || address.is_loopback() || address.is_unicast_link_local()
        }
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
}

impl HomeNet {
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
        *self = Self { included: IpNet::aggregate(&new.included), excluded: IpNet::aggregate(&new.excluded) };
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
        let is_included = if self.included.is_empty() { is_private(address) } else { holds(&self.included) };
        is_included && !holds(&self.excluded)
    }
}
