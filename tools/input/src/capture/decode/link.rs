//! Link headers, and the tags that follow them.

use crate::capture::{
    layer::{Layer, Link, Opaque},
    segment::Path,
};
use leafscore_wire::Cursor;

pub const BRIDGED_ETHERNET: u16 = 0x6558;
pub const ERSPAN_2: u16 = 0x88be;
pub const MPLS: u16 = 0x8847;
const ETHERNET: Layer = Layer::Link(Link::Ethernet);
/// The LLC header that announces an EtherType, but for the last byte of its vendor.
const SNAP: [u8; 5] = [0xaa, 0xaa, 0x03, 0, 0];
const NFLOG_PAYLOAD: u16 = 9;

#[inline]
pub fn after_link(link: Link, input: &mut Cursor<'_>) -> Option<Layer> {
    let inner = |number| Link::from_number(i32::from_le_bytes(number), false).ok().map(Layer::Link);
    match link {
        Link::Ethernet => input.take(12).and_then(|_| input.u16()).map(Layer::EtherType),
        Link::Typed { type_at, length } => {
            Cursor(&input.take(length.into())?[type_at.into()..]).u16().map(Layer::EtherType)
        }
        Link::Ip { skip } => input.take(skip.into()).map(|_| Layer::Ip),
        Link::Ppp => {
            input.0 = input.0.strip_prefix(&[0xff, 0x03]).unwrap_or(input.0);
            input.0 = input.0.strip_prefix(&[0]).unwrap_or(input.0);
            match input.u8()? {
                0x21 | 0x57 => Some(Layer::Ip),
                // The control protocols.
                0x80 | 0xc0 | 0xc2 => Some(Layer::Other),
                _ => None,
            }
        }
        Link::Nflog { big_endian } => {
            nflog(input, if big_endian { u16::from_be_bytes } else { u16::from_le_bytes })
        }
        Link::Pflog => input.take(usize::from(*input.0.first()?).next_multiple_of(4)).map(|_| Layer::Ip),
        Link::Pktap => {
            let header = input.take(u32::from_le_bytes(*input.0.first_chunk()?) as usize)?;
            inner(*header.get(8..)?.first_chunk()?)
        }
        Link::Radiotap | Link::Ppi => {
            let header = input.take(u16::from_le_bytes(*input.0.get(2..)?.first_chunk()?).into())?;
            if link == Link::Ppi {
                inner(*header.get(4..)?.first_chunk()?)
            } else {
                Some(Layer::Link(Link::Wifi))
            }
        }
        Link::Wifi => wifi(input),
    }
}

fn nflog(input: &mut Cursor<'_>, number: fn([u8; 2]) -> u16) -> Option<Layer> {
    input.take(4)?;
    loop {
        let (length, kind) = (usize::from(number(input.array()?)), number(input.array()?));
        if kind == NFLOG_PAYLOAD {
            return Some(Layer::Ip);
        }
        input.take(length.next_multiple_of(4).checked_sub(4)?)?;
    }
}

fn wifi(input: &mut Cursor<'_>) -> Option<Layer> {
    let [kind, flags] = input.array()?;
    // Of the data frames, the null ones are empty.
    if kind & 0x4c != 0x08 {
        return Some(Layer::Other);
    }
    if flags & 0x40 != 0 {
        return Some(Layer::Opaque(Opaque::EncryptedWifi));
    }
    input.take(if flags & 3 == 3 { 28 } else { 22 })?;
    let has_quality_of_service = kind & 0x80 != 0;
    if has_quality_of_service && input.take(if flags & 0x80 == 0 { 2 } else { 6 })?[0] & 0x80 != 0 {
        return Some(Layer::Opaque(Opaque::AggregatedWifi));
    }
    // Some drivers pad the header to a multiple of four bytes.
    input.take([0, 2].into_iter().find(|&padding| input.0.get(padding..padding + 3) == Some(&SNAP[..3]))?)?;
    Some(Layer::EtherType(0))
}

#[inline]
pub fn after_ether_type(kind: u16, input: &mut Cursor<'_>, path: &mut Path) -> Option<Layer> {
    let typed = |skip| Layer::Link(Link::Typed { type_at: skip, length: skip + 2 });
    let (skip, next) = match kind {
        0x0800 | 0x86dd => return Some(Layer::Ip),
        // VLAN and QinQ.
        0x8100 | 0x88a8 | 0x9100 | 0x9200 => {
            path.enter(input.number(2)? & 0xfff);
            (0, typed(0))
        }
        // VN-Tag; then Cisco's metadata, 802.1BR and Cisco's timestamp tag.
        0x8926 => (0, typed(4)),
        0x8909 | 0x893f | 0x8988 => (0, typed(6)),
        // 802.3 has a length here. LLC follows: SNAP, or a vendor's, spanning tree, IPX, NetBIOS or IS-IS.
        ..=1500 if input.0.starts_with(&SNAP) && matches!(input.0.get(5), Some(0 | 0xf8)) => (0, typed(6)),
        ..=1500 if matches!(input.0.first(), Some(0xaa | 0x42 | 0xe0 | 0xf0 | 0xfe)) => (0, Layer::Other),
        0x8864 => (6, Layer::Link(Link::Ppp)),
        0x880b => (0, Layer::Link(Link::Ppp)),
        BRIDGED_ETHERNET => (0, ETHERNET),
        // Provider backbone bridging, then ERSPAN II and III.
        0x88e7 => (4, ETHERNET),
        ERSPAN_2 => (8, ETHERNET),
        0x22eb => (if input.0.get(11)? & 1 == 1 { 20 } else { 12 }, ETHERNET),
        // Aruba's access points, in GRE.
        0x8200..=0x8370 if kind.is_multiple_of(16) => (0, Layer::Link(Link::Wifi)),
        MPLS | 0x8848 => {
            let entry = input.number(4)?;
            path.enter(entry >> 12);
            // MPLS does not say what follows its last label. Zero starts a pseudowire's control word.
            match (entry & 0x100, input.0.first()? >> 4) {
                (0, _) => (0, Layer::EtherType(kind)),
                (_, 4 | 6) => (0, Layer::Ip),
                (_, 0) => (4, ETHERNET),
                _ => (0, ETHERNET),
            }
        }
        // ARP, Wake-on-LAN, RARP, flow control, LACP, PPPoE discovery, EAPOL, LLDP, HomePlug, PTP, loop tests.
        0x0806 | 0x0842 | 0x8035 | 0x8808 | 0x8809 | 0x8863 | 0x888e | 0x88cc | 0x88e1 | 0x88f7 | 0x9000 => {
            (0, Layer::Other)
        }
        _ => return None,
    };
    input.take(skip).map(|_| next)
}
