//! A packet, and the kinds of header that it is made of.

use std::fmt;

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;

/// What the next bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Link(Link),
    EtherType(u16),
    Ip,
    /// The payload of an IP packet with this protocol number.
    Protocol(u8),
    /// A protocol that carries no TLS.
    Other,
    /// Something that may carry TLS, and cannot be read.
    Opaque(Opaque),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    EncryptedWifi,
    AggregatedWifi,
    Esp,
}

impl fmt::Display for Layer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Link(Link::Ethernet | Link::Typed { .. } | Link::Ip { .. }) => {
                out.write_str("the link's header")
            }
            Self::Link(Link::Nflog { .. }) => out.write_str("the NFLOG header"),
            Self::Link(Link::Wifi) => out.write_str("the 802.11 header"),
            Self::Link(link) => write!(out, "the {} header", format!("{link:?}").to_uppercase()),
            Self::EtherType(kind) => write!(out, "EtherType {kind:#06x}"),
            Self::Ip => out.write_str("the IP header"),
            Self::Protocol(TCP) => out.write_str("the TCP header"),
            Self::Protocol(UDP) => out.write_str("the UDP header"),
            Self::Protocol(protocol) => write!(out, "IP protocol {protocol}"),
            Self::Other => out.write_str("another protocol"),
            Self::Opaque(Opaque::EncryptedWifi) => out.write_str("encrypted 802.11"),
            Self::Opaque(Opaque::AggregatedWifi) => out.write_str("an 802.11 A-MSDU"),
            Self::Opaque(Opaque::Esp) => out.write_str("IPsec's encryption"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Ethernet, or 802.3 with SNAP.
    Ethernet,
    /// A header of fixed length with an EtherType in it.
    Typed {
        type_at: u8,
        length: u8,
    },
    /// IP after a header of fixed length.
    Ip {
        skip: u8,
    },
    /// PPP, with or without HDLC's framing.
    Ppp,
    /// Linux's firewall log.
    Nflog {
        big_endian: bool,
    },
    /// The firewall log of the BSDs.
    Pflog,
    /// What macOS captures on several interfaces.
    Pktap,
    Radiotap,
    /// Another link after a Per-Packet Information header.
    Ppi,
    Wifi,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("unsupported link type {0}")]
pub struct UnsupportedLink(pub i32);

impl Link {
    /// From a LINKTYPE or DLT number, in a capture of this byte order.
    pub fn from_number(number: i32, big_endian: bool) -> Result<Self, UnsupportedLink> {
        // The high bits of a pcap header's field describe the frame check sequence.
        Ok(match number & 0xffff {
            1 => Self::Ethernet,
            // Linux's two cooked headers, and Cisco's HDLC.
            113 => Self::Typed { type_at: 14, length: 16 },
            276 => Self::Typed { type_at: 0, length: 20 },
            104 => Self::Typed { type_at: 2, length: 4 },
            // Loopback, then raw IP under each of its numbers.
            0 | 108 => Self::Ip { skip: 4 },
            12 | 14 | 101 | 228 | 229 => Self::Ip { skip: 0 },
            9 | 50 => Self::Ppp,
            239 => Self::Nflog { big_endian },
            117 => Self::Pflog,
            // Apple's tcpdump writes the first.
            149 | 258 => Self::Pktap,
            127 => Self::Radiotap,
            192 => Self::Ppi,
            105 => Self::Wifi,
            other => return Err(UnsupportedLink(other)),
        })
    }
}

/// Microseconds since 1970.
pub type Micros = i64;
pub const SECOND: Micros = 1_000_000;

pub struct Packet<'a> {
    pub time: Micros,
    pub link: Link,
    pub bytes: &'a [u8],
    /// It was longer than the snap length.
    pub is_cut: bool,
}

pub enum Item<'a> {
    Packet(Packet<'a>),
    /// A TLS key log embedded in pcapng.
    Secrets(&'a [u8]),
}
