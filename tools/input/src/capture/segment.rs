//! What is left of a packet once its headers are read.

use leafscore_wire::Side;
use std::net::{Ipv6Addr, SocketAddr};

/// Where a packet goes, and by which way.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Path {
    /// IPv4 addresses are mapped into IPv6.
    pub source: u128,
    pub destination: u128,
    /// A digest of the VLANs and tunnels around the packet. Each may be a network of its own, which
    /// uses the same addresses as another.
    pub scope: u32,
}

impl Path {
    /// Goes into the VLAN or tunnel that has this number.
    pub fn enter(&mut self, number: usize) {
        self.scope = (self.scope.rotate_left(13) ^ number as u32).wrapping_mul(0x9e37_79b1);
    }

    /// Takes an IP header's addresses. Any before them were the ends of a tunnel.
    #[inline]
    pub fn address(&mut self, source: Ipv6Addr, destination: Ipv6Addr) {
        let ends = self.source.wrapping_add(self.destination);
        self.enter((ends ^ ends >> 64 ^ ends >> 96) as usize);
        (self.source, self.destination) = (source.into(), destination.into());
    }
}

#[derive(Clone, Copy)]
pub struct TcpControl {
    /// Of the payload's first byte, which comes after a SYN.
    pub sequence: u32,
    pub acknowledged: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
}

impl TcpControl {
    pub fn opens(self) -> bool {
        self.syn && self.acknowledged.is_none()
    }
}

pub struct Segment<'a> {
    pub path: Path,
    pub ports: [u16; 2],
    /// `None` for UDP.
    pub tcp: Option<TcpControl>,
    pub payload: &'a [u8],
}

/// The two ends of a flow. Side A is the lower one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ends {
    addresses: (u128, u128),
    /// Both ports, and a bit for TCP.
    ports: u64,
}

impl Ends {
    /// With the side that sent the segment.
    #[inline]
    pub fn of(segment: &Segment<'_>) -> (Self, Side) {
        let source = (segment.path.source, segment.ports[0]);
        let destination = (segment.path.destination, segment.ports[1]);
        let (a, b, sender) = if source <= destination {
            (source, destination, Side::A)
        } else {
            (destination, source, Side::B)
        };
        let ports = u64::from(segment.tcp.is_some()) << 32 | u64::from(b.1) << 16 | u64::from(a.1);
        (Self { addresses: (a.0, b.0), ports }, sender)
    }

    pub fn get(&self, side: Side) -> SocketAddr {
        let address = if side == Side::A { self.addresses.0 } else { self.addresses.1 };
        SocketAddr::new(Ipv6Addr::from(address).to_canonical(), (self.ports >> (16 * side as u8)) as u16)
    }
}
