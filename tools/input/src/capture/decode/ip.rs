//! IP and its transports.

use super::{fragments::Fragment, link::MPLS, tunnels};
use crate::capture::{
    layer::{Layer, Opaque},
    segment::{Path, Segment, TcpControl},
};
use etherparse::{Ipv4HeaderSlice, Ipv6HeaderSlice, TcpHeaderSlice};
use leafscore_wire::Cursor;

#[inline]
pub fn after_ip(input: &mut Cursor<'_>, path: &mut Path, fragment: &mut Option<Fragment>) -> Option<Layer> {
    if input.0.first()? >> 4 != 4 {
        let header = Ipv6HeaderSlice::from_slice(input.0).ok()?;
        path.address(header.source_addr(), header.destination_addr());
        input.take(header.slice().len())?;
        trim(input, header.payload_length());
        return Some(Layer::Protocol(header.next_header().0));
    }
    let header = Ipv4HeaderSlice::from_slice(input.0).ok()?;
    path.address(header.source_addr().to_ipv6_mapped(), header.destination_addr().to_ipv6_mapped());
    *fragment = header.is_fragmenting_payload().then(|| Fragment {
        id: u32::from(header.protocol().0) << 16 | u32::from(header.identification()),
        offset: u64::from(header.fragments_offset().value()) * 8,
        is_last: !header.more_fragments(),
    });
    trim(input, header.total_len());
    input.take(header.slice().len())?;
    Some(Layer::Protocol(header.protocol().0))
}

/// Cuts off the link's padding. With segmentation offload, the stated length is zero.
fn trim(input: &mut Cursor<'_>, length: u16) {
    if length > 0 {
        input.0 = input.take_up_to(length.into());
    }
}

pub fn after_protocol(
    protocol: u8,
    input: &mut Cursor<'_>,
    path: &mut Path,
    fragment: &mut Option<Fragment>,
) -> Option<Layer> {
    match protocol {
        4 | 41 => Some(Layer::Ip),
        47 => tunnels::gre(input, path),
        137 => Some(Layer::EtherType(MPLS)),
        // IPv6's options and routing headers, and the authentication header.
        0 | 43 | 60 | 51 => {
            let [next, units] = input.array()?;
            input.take(6 + usize::from(units) * if protocol == 51 { 4 } else { 8 })?;
            Some(Layer::Protocol(next))
        }
        44 => {
            let [next, _] = input.array()?;
            let place = input.u16()?;
            let id = input.number(4)? as u32;
            *fragment = Some(Fragment { id, offset: u64::from(place & !7), is_last: place & 1 == 0 });
            Some(Layer::Protocol(next))
        }
        50 => Some(Layer::Opaque(Opaque::Esp)),
        // ICMP, IGMP, ICMPv6, no next header, EIGRP, OSPF, PIM and VRRP.
        1 | 2 | 58 | 59 | 88 | 89 | 103 | 112 => Some(Layer::Other),
        _ => None,
    }
}

#[inline]
pub fn tcp(bytes: &[u8], path: Path) -> Option<Segment<'_>> {
    let header = TcpHeaderSlice::from_slice(bytes).ok()?;
    let control = TcpControl {
        sequence: header.sequence_number().wrapping_add(header.syn().into()),
        acknowledged: header.ack().then(|| header.acknowledgment_number()),
        syn: header.syn(),
        fin: header.fin(),
        rst: header.rst(),
    };
    // The text that some stacks put in a reset is not part of the stream.
    let payload = if control.rst { &[] } else { &bytes[header.slice().len()..] };
    Some(Segment {
        path,
        ports: [header.source_port(), header.destination_port()],
        tcp: Some(control),
        payload,
    })
}

pub fn udp<'a>(input: &mut Cursor<'a>, path: Path) -> Option<Segment<'a>> {
    let ports = [input.u16()?, input.u16()?];
    input.take(4)?;
    Some(Segment { path, ports, tcp: None, payload: input.0 })
}
