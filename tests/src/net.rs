//! Turns to packets to capture files.

use crate::Turns;
use etherparse::PacketBuilder;
use leafscore_wire::Side;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// 2026-06-01 12:00:00 UTC.
pub const START: i64 = 1_780_315_200;
pub const ETHERNET: u32 = 1;
pub const MSS: usize = 1448;

#[derive(Clone, Copy)]
pub struct Flow {
    pub client: SocketAddr,
    pub server: SocketAddr,
    /// Each side's initial sequence number.
    pub initial: [u32; 2],
}

/// A TCP segment or a UDP datagram.
#[derive(Clone, Debug)]
pub struct Segment {
    pub from: SocketAddr,
    pub to: SocketAddr,
    /// `None` for UDP.
    pub sequence: Option<u32>,
    pub acknowledged: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub payload: Vec<u8>,
}

impl Flow {
    /// A client in the home network and an outside server, both of their own for each number.
    pub fn number(number: usize) -> Self {
        let address = |base: [u8; 4], offset: usize| {
            IpAddr::from(Ipv4Addr::from_bits(u32::from_be_bytes(base) + offset as u32))
        };
        Self {
            client: SocketAddr::new(
                address([10, 0, 0, 1], number % 16_000_000),
                40_000 + (number % 20_000) as u16,
            ),
            server: SocketAddr::new(address([198, 18, 0, 1], number % 130_000), 443),
            initial: [1000 + number as u32, u32::MAX - 700],
        }
    }

    pub fn to(self, server: &str) -> Self {
        Self { server: server.parse().expect("an address and a port"), ..self }
    }

    pub fn from(self, client: &str) -> Self {
        Self { client: client.parse().expect("an address and a port"), ..self }
    }

    /// From SYN to FIN, with each turn acknowledged.
    pub fn tcp(self, turns: &Turns, segment_size: usize) -> Vec<Segment> {
        let (mut next, mut segments) = (self.initial, Vec::new());
        let mut send = |side: Side, syn: bool, fin: bool, payload: &[u8]| {
            let acknowledged = (!segments.is_empty()).then_some(next[side.other() as usize]);
            segments.push(Segment {
                sequence: Some(next[side as usize]),
                acknowledged,
                syn,
                fin,
                ..self.datagram(side, payload)
            });
            next[side as usize] =
                next[side as usize].wrapping_add(payload.len() as u32 + u32::from(syn || fin));
        };
        [(Side::A, true), (Side::B, true), (Side::A, false)]
            .into_iter()
            .for_each(|(side, syn)| send(side, syn, false, &[]));
        for (side, bytes) in turns {
            for (number, chunk) in bytes.chunks(segment_size).enumerate() {
                send(*side, false, false, chunk);
                if number % 16 == 15 {
                    send(side.other(), false, false, &[]);
                }
            }
            if bytes.len() > 100 {
                send(side.other(), false, false, &[]);
            }
        }
        [(Side::A, true), (Side::B, true), (Side::A, false)]
            .into_iter()
            .for_each(|(side, fin)| send(side, false, fin, &[]));
        segments
    }

    pub fn udp(self, turns: &Turns) -> Vec<Segment> {
        turns.iter().map(|(side, datagram)| self.datagram(*side, datagram)).collect()
    }

    fn datagram(self, side: Side, payload: &[u8]) -> Segment {
        let (from, to) =
            if side == Side::A { (self.client, self.server) } else { (self.server, self.client) };
        Segment {
            from,
            to,
            sequence: None,
            acknowledged: None,
            syn: false,
            fin: false,
            payload: payload.into(),
        }
    }
}

impl Segment {
    pub fn ip_packet(&self) -> Vec<u8> {
        let ip = match (self.from.ip(), self.to.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => PacketBuilder::ipv4(from.octets(), to.octets(), 64),
            (IpAddr::V6(from), IpAddr::V6(to)) => PacketBuilder::ipv6(from.octets(), to.octets(), 64),
            _ => panic!("the two ends have different IP versions"),
        };
        let mut packet = Vec::new();
        let Some(sequence) = self.sequence else {
            ip.udp(self.from.port(), self.to.port()).write(&mut packet, &self.payload).expect("it fits");
            return packet;
        };
        let mut tcp = ip.tcp(self.from.port(), self.to.port(), sequence, u16::MAX);
        tcp = if self.syn { tcp.syn() } else { tcp };
        tcp = if self.fin { tcp.fin() } else { tcp };
        tcp = if let Some(number) = self.acknowledged { tcp.ack(number) } else { tcp };
        tcp.write(&mut packet, &self.payload).expect("it fits");
        packet
    }

    pub fn frame(&self) -> Vec<u8> {
        ethernet(if self.from.is_ipv4() { 0x0800 } else { 0x86dd }, &self.ip_packet())
    }
}

pub fn ethernet(ether_type: u16, payload: &[u8]) -> Vec<u8> {
    [&[2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2][..], &ether_type.to_be_bytes(), payload].concat()
}

/// A pcap file in memory.
pub struct Capture {
    pub bytes: Vec<u8>,
    /// The next packet's time, in microseconds.
    pub clock: i64,
    flows: usize,
}

impl Default for Capture {
    fn default() -> Self {
        Self::new(ETHERNET)
    }
}

impl Capture {
    pub fn new(link_type: u32) -> Self {
        let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 262_144, link_type];
        Self {
            bytes: header.iter().flat_map(|word: &u32| word.to_le_bytes()).collect(),
            clock: START * 1_000_000,
            flows: 0,
        }
    }

    /// One connection for each of the turns, each with a flow of its own.
    pub fn of(connections: impl IntoIterator<Item = Turns>) -> Self {
        let mut capture = Self::default();
        connections.into_iter().for_each(|turns| _ = capture.connect(&turns));
        capture
    }

    pub fn frame(&mut self, frame: &[u8]) -> &mut Self {
        self.cut_frame(frame, usize::MAX)
    }

    pub fn cut_frame(&mut self, whole: &[u8], snap_length: usize) -> &mut Self {
        let frame = &whole[..whole.len().min(snap_length)];
        let header = [self.clock / 1_000_000, self.clock % 1_000_000, frame.len() as i64, whole.len() as i64];
        self.bytes.extend(header.iter().flat_map(|&word| (word as u32).to_le_bytes()));
        self.bytes.extend_from_slice(frame);
        self.clock += 50;
        self
    }

    pub fn add(&mut self, segments: &[Segment]) -> &mut Self {
        segments.iter().for_each(|segment| _ = self.frame(&segment.frame()));
        self
    }

    pub fn tcp(&mut self, flow: Flow, turns: &Turns) -> &mut Self {
        self.add(&flow.tcp(turns, MSS))
    }

    pub fn connect(&mut self, turns: &Turns) -> &mut Self {
        self.flows += 1;
        self.tcp(Flow::number(self.flows - 1), turns)
    }

    pub fn wait(&mut self, seconds: i64) -> &mut Self {
        self.clock += seconds * 1_000_000;
        self
    }
}
