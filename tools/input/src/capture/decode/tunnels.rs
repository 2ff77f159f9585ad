//! Tunnels and mirroring protocols over IP.

use super::link::{BRIDGED_ETHERNET, ERSPAN_2};
use crate::capture::{
    layer::{Layer, Link},
    segment::Path,
};
use leafscore_wire::Cursor;

const ETHERNET: Layer = Layer::Link(Link::Ethernet);

pub fn gre(input: &mut Cursor<'_>, path: &mut Path) -> Option<Layer> {
    let [flags, kind] = [input.u16()?, input.u16()?];
    let mut field = |flag: u16| if flags & flag == 0 { Some(None) } else { input.number(4).map(Some) };
    let [_checksum, key, sequence, _acknowledgement] =
        [field(0x8000)?, field(0x2000)?, field(0x1000)?, field(0x80)?];
    // PPTP's key holds each packet's length, and the last byte of NVGRE's may vary as well.
    let mask = if flags & 7 == 1 {
        0xffff
    } else if kind == BRIDGED_ETHERNET {
        !0xff
    } else {
        !0
    };
    path.enter(key.unwrap_or(0) & mask);
    let is_erspan_1 = kind == ERSPAN_2 && sequence.is_none();
    Some(Layer::EtherType(if is_erspan_1 { BRIDGED_ETHERNET } else { kind }))
}

/// `None` when the datagram is no tunnel's.
pub fn in_udp(port: u16, input: &mut Cursor<'_>, path: &mut Path) -> Option<Layer> {
    let mut with_network = |input: &mut Cursor<'_>, length| {
        path.enter(Cursor(&input.take(length)?[4..]).number(3)?);
        Some(())
    };
    match (port, input.0) {
        // VXLAN, on its standard port and on Linux's, then VXLAN-GPE.
        (4789 | 8472, [flags, ..]) if flags & 0x78 == 0x08 => with_network(input, 8).map(|()| ETHERNET),
        (4790, &[0x0c, _, _, next, ..]) => {
            with_network(input, 8).map(|()| if next == 3 { ETHERNET } else { Layer::Ip })
        }
        // Geneve.
        (6081, &[words @ 0..0x40, _, high, low, ..]) => with_network(input, 8 + 4 * usize::from(words))
            .map(|()| Layer::EtherType(u16::from_be_bytes([high, low]))),
        (2152, &[flags @ 0x30..0x40, 0xff, ..]) => gtp(flags, input, path),
        (37008, [1, 0 | 1, ..]) => tzsp(input),
        // VXLAN on a port of the site's choice, and HP's remote mirroring.
        (_, [8, 0, 0, 0, _, _, _, 0, frame @ ..]) if is_ethernet(frame) => {
            with_network(input, 8).map(|()| ETHERNET)
        }
        (7932, bytes) if bytes.get(12..).is_some_and(is_ethernet) => input.take(12).map(|_| ETHERNET),
        _ => None,
    }
}

fn is_ethernet(frame: &[u8]) -> bool {
    matches!(
        frame.get(12..),
        Some([0x08, 0, 0x45..=0x4f, ..] | [0x86, 0xdd, 0x60..=0x6f, ..] | [0x81, 0, ..])
    )
}

fn gtp(flags: u8, input: &mut Cursor<'_>, path: &mut Path) -> Option<Layer> {
    input.take(4)?;
    path.enter(input.number(4)?);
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

/// What MikroTik's routers stream to a sniffer.
fn tzsp(input: &mut Cursor<'_>) -> Option<Layer> {
    const PADDING: u8 = 0;
    const END: u8 = 1;
    let link = match input.array()? {
        [_, _, 0, 1] => Link::Ethernet,
        [_, _, 0, 18] => Link::Wifi,
        _ => return None,
    };
    loop {
        match input.u8()? {
            PADDING => {}
            END => return Some(Layer::Link(link)),
            _ => _ = input.prefixed(1)?,
        }
    }
}
