//! A frame to its innermost TCP segment or UDP datagram. Checksums are ignored.

use crate::{
    Link, Micros, Packet,
    fragments::{Fragment, Fragments},
};
use etherparse::{Ipv4HeaderSlice, Ipv6HeaderSlice, TcpHeaderSlice};
use leafscore_wire::Cursor;
use std::net::Ipv6Addr;

/// Headers of any kind before the transport's. A tunnel takes up to six.
const MAX_LAYERS: usize = 48;

const TCP: u8 = 6;
const UDP: u8 = 17;
const BRIDGED_ETHERNET: u16 = 0x6558;

/// IPv4 addresses are mapped into IPv6.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Addresses {
    pub source: u128,
    pub destination: u128,
}

#[derive(Clone, Copy)]
pub struct TcpControl {
    pub sequence: u32,
    pub acknowledged: Option<u32>,
    pub syn: bool,
    pub fin: bool,
}

pub struct Segment<'a> {
    pub addresses: Addresses,
    pub ports: [u16; 2],
    /// `None` for UDP.
    pub tcp: Option<TcpControl>,
    pub payload: &'a [u8],
}

/// What the next bytes are.
#[derive(Clone, Copy)]
enum Layer {
    Link(Link),
    EtherType(u16),
    Ip,
    /// The payload of an IP packet with this protocol number.
    Protocol(u8),
}

#[derive(Default)]
pub struct Decoder {
    fragments: Fragments,
    /// Packets that were dropped for having more than [`MAX_LAYERS`].
    pub too_deep: u64,
}

impl Decoder {
    pub fn decode(&mut self, packet: &Packet<'_>, visit: &mut impl FnMut(&Segment<'_>)) {
        let start = Layer::Link(packet.link);
        self.descend(packet.time, start, Addresses::default(), Cursor(packet.bytes), 0, visit);
    }

    fn descend(
        &mut self,
        time: Micros,
        mut layer: Layer,
        mut addresses: Addresses,
        mut input: Cursor<'_>,
        depth: usize,
        visit: &mut impl FnMut(&Segment<'_>),
    ) -> Option<()> {
        for depth in depth..MAX_LAYERS {
            let mut fragment = None;
            layer = match layer {
                Layer::Link(link) => after_link(link, &mut input)?,
                Layer::EtherType(kind) => after_ether_type(kind, &mut input)?,
                Layer::Ip if input.0.first()? >> 4 == 4 => ipv4(&mut input, &mut addresses, &mut fragment)?,
                Layer::Ip => ipv6(&mut input, &mut addresses)?,
                Layer::Protocol(TCP) => {
                    let header = TcpHeaderSlice::from_slice(input.0).ok()?;
                    let control = TcpControl {
                        sequence: header.sequence_number(),
                        acknowledged: header.ack().then(|| header.acknowledgment_number()),
                        syn: header.syn(),
                        fin: header.fin(),
                    };
                    let ports = [header.source_port(), header.destination_port()];
                    // The text that some stacks put in a reset is not part of the stream.
                    let payload = if header.rst() { &[] } else { &input.0[header.slice().len()..] };
                    visit(&Segment { addresses, ports, tcp: Some(control), payload });
                    return Some(());
                }
                Layer::Protocol(UDP) => {
                    let ports = [input.u16()?, input.u16()?];
                    input.take(4)?;
                    let payload = input.0;
                    let Some(inner) = udp_tunnel(ports[1], &mut input) else {
                        visit(&Segment { addresses, ports, tcp: None, payload });
                        return Some(());
                    };
                    inner
                }
                Layer::Protocol(protocol) => after_protocol(protocol, &mut input, &mut fragment)?,
            };
            if let Some(fragment) = fragment {
                let whole = self.fragments.add(time, addresses, &fragment, input.0)?;
                return self.descend(time, layer, addresses, Cursor(&whole), depth + 1, visit);
            }
        }
        self.too_deep += 1;
        None
    }
}

fn after_link(link: Link, input: &mut Cursor<'_>) -> Option<Layer> {
    match link {
        Link::Ethernet => input.take(12).and_then(|_| input.u16()).map(Layer::EtherType),
        Link::Typed { type_at, length } => {
            Cursor(&input.take(length.into())?[type_at.into()..]).u16().map(Layer::EtherType)
        }
        Link::Ip { skip } => input.take(skip.into()).map(|_| Layer::Ip),
        Link::Ppp => {
            input.0 = input.0.strip_prefix(&[0xff, 0x03]).unwrap_or(input.0);
            input.0 = input.0.strip_prefix(&[0]).unwrap_or(input.0);
            matches!(input.u8()?, 0x21 | 0x57).then_some(Layer::Ip)
        }
    }
}

fn after_ether_type(kind: u16, input: &mut Cursor<'_>) -> Option<Layer> {
    let typed = |skip| Layer::Link(Link::Typed { type_at: skip, length: skip + 2 });
    let (skip, next) = match kind {
        0x0800 | 0x86dd => (0, Layer::Ip),
        // VLAN and QinQ, VN-Tag, Cisco's metadata, 802.1BR, and 802.3 with SNAP.
        0x8100 | 0x88a8 | 0x9100 | 0x9200 => (0, typed(2)),
        0x8926 => (0, typed(4)),
        0x8909 | 0x893f => (0, typed(6)),
        ..=1500 if input.0.starts_with(&[0xaa, 0xaa, 0x03]) => (0, typed(6)),
        0x8864 => (6, Layer::Link(Link::Ppp)),
        0x880b => (0, Layer::Link(Link::Ppp)),
        BRIDGED_ETHERNET => (0, Layer::Link(Link::Ethernet)),
        // Provider backbone bridging, then ERSPAN II and III.
        0x88e7 => (4, Layer::Link(Link::Ethernet)),
        0x88be => (8, Layer::Link(Link::Ethernet)),
        0x22eb => (if input.0.get(11)? & 1 == 1 { 20 } else { 12 }, Layer::Link(Link::Ethernet)),
        // MPLS does not say what follows its last label. Zero starts a pseudowire's control word.
        0x8847 | 0x8848 => match (input.0.get(2)? & 1, input.0.get(4)? >> 4) {
            (0, _) => (4, Layer::EtherType(kind)),
            (_, 4 | 6) => (4, Layer::Ip),
            (_, 0) => (8, Layer::Link(Link::Ethernet)),
            _ => (4, Layer::Link(Link::Ethernet)),
        },
        _ => return None,
    };
    input.take(skip).map(|_| next)
}

fn ipv4(input: &mut Cursor<'_>, addresses: &mut Addresses, fragment: &mut Option<Fragment>) -> Option<Layer> {
    let header = Ipv4HeaderSlice::from_slice(input.0).ok()?;
    addresses.source = header.source_addr().to_ipv6_mapped().into();
    addresses.destination = header.destination_addr().to_ipv6_mapped().into();
    *fragment = header.is_fragmenting_payload().then(|| Fragment {
        id: u32::from(header.protocol().0) << 16 | u32::from(header.identification()),
        offset: u64::from(header.fragments_offset().value()) * 8,
        is_last: !header.more_fragments(),
    });
    trim(input, header.total_len());
    input.take(header.slice().len())?;
    Some(Layer::Protocol(header.protocol().0))
}

fn ipv6(input: &mut Cursor<'_>, addresses: &mut Addresses) -> Option<Layer> {
    let header = Ipv6HeaderSlice::from_slice(input.0).ok()?;
    addresses.source = Ipv6Addr::from(header.source()).into();
    addresses.destination = Ipv6Addr::from(header.destination()).into();
    input.take(header.slice().len())?;
    trim(input, header.payload_length());
    Some(Layer::Protocol(header.next_header().0))
}

/// Cuts off the link's padding. With segmentation offload, the stated length is zero.
fn trim(input: &mut Cursor<'_>, length: u16) {
    if length > 0 {
        input.0 = input.take_up_to(length.into());
    }
}

fn after_protocol(protocol: u8, input: &mut Cursor<'_>, fragment: &mut Option<Fragment>) -> Option<Layer> {
    match protocol {
        4 | 41 => Some(Layer::Ip),
        47 => gre(input),
        137 => Some(Layer::EtherType(0x8847)),
        // IPv6's options and routing headers, and the authentication header.
        0 | 43 | 60 | 51 => {
            let [next, units] = [input.u8()?, input.u8()?];
            input.take(6 + usize::from(units) * if protocol == 51 { 4 } else { 8 })?;
            Some(Layer::Protocol(next))
        }
        44 => {
            let [next, _] = [input.u8()?, input.u8()?];
            let place = input.u16()?;
            let id = input.number(4)? as u32;
            *fragment = Some(Fragment { id, offset: u64::from(place & !7), is_last: place & 1 == 0 });
            Some(Layer::Protocol(next))
        }
        _ => None,
    }
}

fn gre(input: &mut Cursor<'_>) -> Option<Layer> {
    const SEQUENCED: u16 = 0x1000;
    let [flags, kind] = [input.u16()?, input.u16()?];
    // Checksum, key, sequence number and PPTP's acknowledgement take four bytes each.
    input.take(4 * (flags & 0xb080).count_ones() as usize)?;
    let is_erspan_1 = kind == 0x88be && flags & SEQUENCED == 0;
    Some(Layer::EtherType(if is_erspan_1 { BRIDGED_ETHERNET } else { kind }))
}

fn udp_tunnel(port: u16, input: &mut Cursor<'_>) -> Option<Layer> {
    match (port, *input.0.first()?) {
        // VXLAN, on its standard port and on Linux's, then VXLAN-GPE.
        (4789 | 8472, flags) if flags & 0x78 == 0x08 => input.take(8).map(|_| Layer::Link(Link::Ethernet)),
        (4790, 0x0c) => Some(if input.take(8)?[3] == 3 { Layer::Link(Link::Ethernet) } else { Layer::Ip }),
        // Geneve.
        (6081, option_words @ ..0x40) => {
            Cursor(&input.take(8 + 4 * usize::from(option_words))?[2..]).u16().map(Layer::EtherType)
        }
        // GTP-U.
        (2152, flags @ 0x30..0x40) => {
            input.take(8).filter(|header| header[1] == 0xff)?;
            if flags & 0x07 != 0 {
                let next = input.take(4)?[3];
                let mut has_extension = flags & 0x04 != 0 && next != 0;
                while has_extension {
                    let words = usize::from(*input.0.first()?);
                    has_extension = *input.take(4 * words)?.last()? != 0;
                }
            }
            Some(Layer::Ip)
        }
        _ => None,
    }
}
