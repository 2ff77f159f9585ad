//! The flow table: follows each connection until its handshake is read, and no longer.

use crate::{
    Micros, Packet, SECOND,
    decode::{Decoder, Segment, TcpControl},
    decrypt,
    key_log::{KeyLog, KeyLogError, Secret},
    tcp::{self, Stream},
};
use leafscore_core::{Handshake, Transport};
use leafscore_wire::{Progress, Reader, Sealed, Side};
use schnellru::{LruMap, Unlimited};
use std::{
    collections::VecDeque,
    io::BufRead,
    net::{Ipv6Addr, SocketAddr},
};

/// Just under the load at which the table would double.
const MAX_FLOWS: usize = 200_000;
/// Bytes held by all unfinished handshakes.
const MAX_MEMORY: usize = 64 * 1024 * 1024;
const IDLE_TIMEOUT: Micros = 120 * SECOND;
/// A file that starts this soon after the one before continues it, as rotated captures do.
const ROTATION_GAP: Micros = 10 * SECOND;
/// A hello this far from a finished connection's start is a new connection whose SYN was missed.
const REUSE_DISTANCE: u32 = 1 << 20;

/// A connection that showed a handshake.
pub struct Connection {
    /// Counts connections by their first hello, from zero and without gaps.
    pub order: u64,
    /// The time of the packet that completed the first hello.
    pub time: Micros,
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub handshake: Handshake,
    /// The encrypted handshake with its secret, if a key log had one.
    sealed: Option<(Box<Sealed>, Secret)>,
}

impl Connection {
    /// Reads the certificate out of a TLS 1.3 or QUIC handshake whose secret is known.
    pub fn decrypt(&mut self) {
        if let Some((sealed, secret)) = self.sealed.take() {
            decrypt::open(&mut self.handshake, &sealed, &secret);
        }
    }
}

/// Side A is the lower endpoint.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    addresses: (u128, u128),
    /// Both ports, and a bit for TCP.
    ports: u64,
}

impl Key {
    fn of(segment: &Segment<'_>) -> (Self, Side) {
        let source = (segment.addresses.source, segment.ports[0]);
        let destination = (segment.addresses.destination, segment.ports[1]);
        let (a, b, sender) = if source <= destination {
            (source, destination, Side::A)
        } else {
            (destination, source, Side::B)
        };
        let ports = u64::from(segment.tcp.is_some()) << 32 | u64::from(b.1) << 16 | u64::from(a.1);
        (Self { addresses: (a.0, b.0), ports }, sender)
    }

    fn endpoint(&self, side: Side) -> SocketAddr {
        let address = if side == Side::A { self.addresses.0 } else { self.addresses.1 };
        SocketAddr::new(Ipv6Addr::from(address).to_canonical(), (self.ports >> (16 * side as u8)) as u16)
    }
}

#[derive(Default)]
struct Flow {
    last_seen: Micros,
    /// TCP: the sequence number of each side's first byte. UDP: the opening ID, in the first place.
    first: [Option<u32>; 2],
    has_syn: [bool; 2],
    /// The entry stays, so that a retransmitted hello is not taken for a new connection.
    is_done: bool,
    reading: Option<Box<Reading>>,
}

struct Reading {
    reader: Reader,
    streams: [Stream; 2],
    /// The order and time, once a hello is read.
    began: Option<(u64, Micros)>,
    memory: usize,
}

/// What the flows share, apart from the table so that both can be borrowed at once.
#[derive(Default)]
struct Ledger {
    next_order: u64,
    memory: usize,
    secrets: KeyLog,
    finished: VecDeque<Connection>,
}

pub struct Tracker {
    decoder: Decoder,
    flows: LruMap<Key, Flow, Unlimited, ahash::RandomState>,
    ledger: Ledger,
    now: Micros,
    next_sweep: Micros,
    is_new_file: bool,
    evicted: u64,
}

impl Default for Tracker {
    fn default() -> Self {
        Self {
            decoder: Decoder::default(),
            flows: LruMap::with_hasher(Unlimited, ahash::RandomState::new()),
            ledger: Ledger::default(),
            now: 0,
            next_sweep: 0,
            is_new_file: false,
            evicted: 0,
        }
    }
}

impl Tracker {
    /// Takes in a key log, for the connections that begin from now on. Returns how many TLS 1.3
    /// handshakes it has secrets for.
    pub fn add_secrets(&mut self, key_log: impl BufRead) -> Result<usize, KeyLogError> {
        self.ledger.secrets.read(key_log)
    }

    /// Says that the next packet is the first of another file.
    pub fn start_file(&mut self) {
        self.is_new_file = true;
    }

    pub fn add(&mut self, packet: &Packet<'_>) {
        if std::mem::take(&mut self.is_new_file) && !(0..=ROTATION_GAP).contains(&(packet.time - self.now)) {
            self.finish_all();
        }
        self.advance(packet.time);
        let Self { decoder, flows, ledger, .. } = self;
        decoder.decode(packet, &mut |segment| {
            let (key, side) = Key::of(segment);
            let opens = match segment.tcp {
                Some(control) => control.syn || !segment.payload.is_empty(),
                None => Reader::sniff(segment.payload).is_some(),
            };
            // A bare acknowledgement keeps no flow alive, which spares half of the table's upkeep.
            let is_bare = segment.payload.is_empty() && !opens;
            let flow = match (opens, is_bare) {
                (true, _) => flows.get_or_insert(key, Flow::default),
                (_, true) => flows.peek_mut(&key),
                _ => flows.get(&key),
            };
            let Some(flow) = flow else { return };
            if !is_bare {
                flow.last_seen = packet.time;
            }
            match segment.tcp {
                Some(control) => flow.add_tcp(ledger, &key, side, control, segment.payload),
                None => flow.add_udp(ledger, &key, side, segment.payload),
            }
        });
        while self.flows.len() > MAX_FLOWS || self.ledger.memory > MAX_MEMORY {
            let Some((key, mut flow)) = self.flows.pop_oldest() else { break };
            if let Some(reading) = &mut flow.reading {
                reading.reader.hit_limit();
                self.evicted += 1;
            }
            flow.finish(&mut self.ledger, &key);
        }
    }

    /// Moves the clock, and ends the flows that have been idle for too long.
    pub fn advance(&mut self, now: Micros) {
        self.now = now;
        if (now - self.next_sweep).abs() < SECOND {
            return;
        }
        self.next_sweep = now;
        while self.flows.peek_oldest().is_some_and(|(_, flow)| now - flow.last_seen > IDLE_TIMEOUT)
            && let Some((key, mut flow)) = self.flows.pop_oldest()
        {
            flow.finish(&mut self.ledger, &key);
        }
    }

    pub fn finish_all(&mut self) {
        self.flows.iter_mut().rev().for_each(|(key, flow)| flow.finish(&mut self.ledger, key));
        self.flows.clear();
    }

    /// Connections whose handshake is read. The caller takes them out.
    pub fn finished(&mut self) -> &mut VecDeque<Connection> {
        &mut self.ledger.finished
    }

    /// Flows evicted while being read, and packets dropped for too many layers.
    pub fn limits_hit(&self) -> u64 {
        self.evicted + self.decoder.too_deep
    }
}

impl Flow {
    fn add_tcp(&mut self, ledger: &mut Ledger, key: &Key, side: Side, control: TcpControl, payload: &[u8]) {
        let (own, other) = (side as usize, side.other() as usize);
        let sequence = control.sequence.wrapping_add(control.syn.into());
        let is_reused = match self.first[own] {
            _ if control.syn && control.acknowledged.is_some() => false,
            Some(first) if control.syn => self.is_done || first != sequence,
            None if control.syn => self.is_done,
            first => {
                self.is_done
                    && matches!(payload, [22, 3, _, _, _, 1, 0, _, _, 3, ..])
                    && first.is_some_and(|first| {
                        (sequence.wrapping_sub(first) as i32).unsigned_abs() > REUSE_DISTANCE
                    })
            }
        };
        if is_reused {
            self.restart(ledger, key);
        }
        if self.is_done {
            return;
        }
        // A server that answers a repeated SYN may choose a new number each time.
        if control.syn && self.reading.as_ref().is_none_or(|reading| reading.streams[own].is_untouched()) {
            (self.first[own], self.has_syn[own]) = (Some(sequence), true);
        }
        if control.syn || control.fin || !payload.is_empty() {
            self.first[own].get_or_insert(sequence);
        }
        if self.reading.is_none() && !payload.is_empty() {
            self.reading = Some(ledger.start(Transport::Tcp, self.has_syn));
        }
        let Some(reading) = &mut self.reading else { return };

        if let Some((first, acknowledged)) = self.first[other].zip(control.acknowledged) {
            reading.streams[other].acknowledged = tcp::offset(first, acknowledged);
            reading.reader.expect(side.other(), reading.streams[other].missing());
        }
        if payload.is_empty() && !control.fin {
            return;
        }
        let offset = tcp::offset(self.first[own].unwrap_or(sequence), sequence);
        if !payload.is_empty() {
            reading.streams[own].add(&mut reading.reader, side, offset, payload);
        }
        if control.fin {
            reading.streams[own].end = Some(offset + payload.len() as u64);
        }
        self.take_stock(ledger, key);
    }

    fn add_udp(&mut self, ledger: &mut Ledger, key: &Key, side: Side, payload: &[u8]) {
        let was_reading = self.reading.is_some();
        if self.is_done && Reader::opening_id(payload).is_some_and(|id| self.first[0] != Some(id)) {
            self.reading = Reader::sniff(payload).map(|transport| ledger.start(transport, self.has_syn));
            self.is_done = false;
        }
        if self.reading.is_none() && !self.is_done {
            self.reading = Reader::sniff(payload).map(|transport| ledger.start(transport, self.has_syn));
        }
        let Some(reading) = &mut self.reading else { return };
        reading.reader.feed(side, payload);
        match reading.reader.id() {
            // A late packet of the finished connection looked like an opening, and was none.
            id if self.first[0].is_some() && id.is_none() => return self.finish(ledger, key),
            id => self.first[0] = id,
        }
        self.take_stock(ledger, key);
        // What ended the connection may have been the next one's opening.
        if was_reading && self.is_done {
            self.add_udp(ledger, key, side, payload);
        }
    }

    fn take_stock(&mut self, ledger: &mut Ledger, key: &Key) {
        let Some(reading) = &mut self.reading else { return };
        if reading.reader.progress() == Progress::Done || reading.streams.iter().all(Stream::has_ended) {
            return self.finish(ledger, key);
        }
        if reading.began.is_none() && reading.reader.has_begun() {
            reading.began = Some((ledger.take_order(), self.last_seen));
        }
        let streams: usize = reading.streams.iter().map(Stream::memory).sum();
        let memory = size_of::<Reading>() + reading.reader.memory() + streams;
        ledger.memory = ledger.memory + memory - std::mem::replace(&mut reading.memory, memory);
    }

    fn restart(&mut self, ledger: &mut Ledger, key: &Key) {
        self.finish(ledger, key);
        *self = Self { last_seen: self.last_seen, ..Self::default() };
    }

    fn finish(&mut self, ledger: &mut Ledger, key: &Key) {
        self.is_done = true;
        let Some(mut reading) = self.reading.take() else { return };
        ledger.memory -= reading.memory;
        for side in Side::BOTH {
            reading.streams[side as usize].flush(&mut reading.reader, side);
        }
        let Some(outcome) = reading.reader.finish() else { return };
        let (order, time) = reading.began.unwrap_or_else(|| (ledger.take_order(), self.last_seen));
        ledger.finished.push_back(Connection {
            order,
            time,
            client: key.endpoint(outcome.client),
            server: key.endpoint(outcome.client.other()),
            handshake: outcome.handshake,
            sealed: outcome
                .sealed
                .and_then(|sealed| ledger.secrets.get(&sealed.client_random).map(|secret| (sealed, secret))),
        });
    }
}

impl Ledger {
    fn start(&self, transport: Transport, has_syn: [bool; 2]) -> Box<Reading> {
        let mut reader = Reader::new(transport);
        if !self.secrets.is_empty() {
            reader.keep_sealed();
        }
        Box::new(Reading { reader, streams: has_syn.map(Stream::new), began: None, memory: 0 })
    }

    fn take_order(&mut self) -> u64 {
        self.next_order += 1;
        self.next_order - 1
    }
}
