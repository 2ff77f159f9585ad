//! A frame to its innermost TCP segment or UDP datagram. Checksums are ignored.

mod fragments;
mod ip;
mod link;
mod tunnels;

use crate::capture::{
    Micros, Packet,
    layer::{Layer, TCP, UDP},
    segment::{Path, Segment},
};
use fragments::Fragments;
use leafscore_wire::Cursor;

/// Headers of any kind before the transport's. A tunnel takes up to six.
const MAX_LAYERS: usize = 48;

#[derive(Clone, Copy)]
pub enum Stop {
    /// ARP, ICMP and the like, which carry no TLS.
    Other,
    /// It is a piece of an IP packet that is not whole yet.
    Fragment,
    /// This header is unknown, damaged or encrypted.
    At(Layer),
    TooDeep,
}

#[derive(Default)]
pub struct Decoder(Fragments);

impl Decoder {
    pub fn decode(&mut self, packet: &Packet<'_>, visit: &mut impl FnMut(&Segment<'_>)) -> Result<(), Stop> {
        self.descend(packet.time, Layer::Link(packet.link), Path::default(), Cursor(packet.bytes), 0, visit)
    }

    fn descend(
        &mut self,
        time: Micros,
        mut layer: Layer,
        mut path: Path,
        mut input: Cursor<'_>,
        depth: usize,
        visit: &mut impl FnMut(&Segment<'_>),
    ) -> Result<(), Stop> {
        for depth in depth..MAX_LAYERS {
            let (stop, mut fragment) = (Stop::At(layer), None);
            let next = match layer {
                Layer::Link(link) => link::after_link(link, &mut input),
                Layer::EtherType(kind) => link::after_ether_type(kind, &mut input, &mut path),
                Layer::Ip => ip::after_ip(&mut input, &mut path, &mut fragment),
                Layer::Protocol(TCP) => {
                    return ip::tcp(input.0, path).map(|segment| visit(&segment)).ok_or(stop);
                }
                Layer::Protocol(UDP) => {
                    let datagram = ip::udp(&mut input, path).ok_or(stop)?;
                    let Some(inner) = tunnels::in_udp(datagram.ports[1], &mut input, &mut path) else {
                        visit(&datagram);
                        return Ok(());
                    };
                    Some(inner)
                }
                Layer::Protocol(protocol) => {
                    ip::after_protocol(protocol, &mut input, &mut path, &mut fragment)
                }
                Layer::Other => return Err(Stop::Other),
                Layer::Opaque(_) => None,
            };
            layer = next.ok_or(stop)?;
            if let Some(fragment) = fragment {
                let whole = self.0.add(time, path, &fragment, input.0).ok_or(Stop::Fragment)?;
                return self.descend(time, layer, path, Cursor(&whole), depth + 1, visit);
            }
        }
        Err(Stop::TooDeep)
    }
}
