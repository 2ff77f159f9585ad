//! Which servers a log may send a probe to. Whoever is on the wire chooses what a log holds.

use leafscore_core::{HomeNet, Target, address::is_global};
use std::net::{Ipv4Addr, SocketAddr};

/// Azure gives its hosts' services a public address.
const AZURE_HOST: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It is a tunnel's target, and was given by name.
    #[error("it is a name, which could lead anywhere")]
    Name,
    #[error("it is in the home network")]
    Inside,
    /// It is private, local, multicast or reserved, whatever `home-net` says.
    #[error("it is not a public unicast address")]
    Special,
}

/// The address to probe, if it is an outside unicast one.
pub fn check(target: &Target, home: &HomeNet) -> Result<SocketAddr, Refusal> {
    let address = target.address().ok_or(Refusal::Name)?.to_canonical();
    if !is_global(address) || address == AZURE_HOST || target.port == 0 {
        return Err(Refusal::Special);
    }
    if home.contains(address) { Err(Refusal::Inside) } else { Ok(SocketAddr::new(address, target.port)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(server: &str) -> Option<Refusal> {
        let mut home = HomeNet::default();
        home.add("198.51.100.0/24, 2001:db8:1::/48").unwrap();
        check(&Target::parse(server).unwrap(), &home).err()
    }

    #[test]
    fn only_outside_unicast_addresses_pass() {
        for server in ["203.0.113.7:443", "[2001:db8:2::1]:8443", "[::ffff:203.0.113.7]:1"] {
            assert_eq!(refusal(server), None, "{server}");
        }
        for server in ["198.51.100.9:443", "[::ffff:198.51.100.9]:443", "[2001:db8:1::9]:443"] {
            assert_eq!(refusal(server), Some(Refusal::Inside), "{server}");
        }
        for server in ["c2.example:443", "localhost:443", "2130706433:443", "0x7f.1:443"] {
            assert_eq!(refusal(server), Some(Refusal::Name), "{server}");
        }
    }

    #[test]
    fn special_addresses_never_pass_whatever_the_home_network() {
        let hosts = "0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 168.63.129.16 169.254.169.254 172.31.0.1 192.0.0.192 \
            192.168.1.1 224.0.0.1 240.0.0.1 255.255.255.255 [::] [::1] [::127.0.0.1] [::ffff:127.0.0.1] \
            [64:ff9b::10.0.0.1] [2001::1] [2002:a00:1::] [fd00:ec2::254] [fe80::1] [fec0::1] [ff02::1] \
            192.88.99.1 192.31.196.1 192.175.48.1 192.52.193.1 [2620:4f:8000::1] [64:ff9b:1::1] [100::1] [5f00::1]";
        for server in hosts.split(' ').map(|host| format!("{host}:443")).chain(["203.0.113.7:0".into()]) {
            assert_eq!(refusal(&server), Some(Refusal::Special), "{server}");
        }
    }
}
