//! One connection, from its first packet until its handshake is read.

use super::{
    ledger::Ledger,
    meter::Meter,
    tcp::{self, Stream},
};
use crate::capture::{
    Micros, SECOND,
    segment::{Ends, Segment, TcpControl},
};
use leafscore_core::Transport;
use leafscore_wire::{Progress, Reader, Side};

pub const IDLE_TIMEOUT: Micros = 120 * SECOND;
/// Sequence numbers this far apart are of different connections.
const FAR: u32 = 1 << 20;
/// How far into a stream a packet can be that overtakes its SYN.
const FIRST_WINDOW: u32 = 1 << 16;

pub struct Arrival<'a> {
    pub ends: &'a Ends,
    pub side: Side,
    pub segment: &'a Segment<'a>,
    pub time: Micros,
    pub file: u32,
}

impl Arrival<'_> {
    /// Whether it could begin no connection.
    pub fn is_bare(&self) -> bool {
        self.segment.payload.is_empty() && !self.segment.tcp.is_some_and(|control| control.syn)
    }

    fn is_hello(&self) -> bool {
        matches!(self.segment.payload, [22, 3, _, _, _, 1, 0, _, _, 3, ..])
    }

    fn digest(&self, ledger: &Ledger) -> u32 {
        let payload = self.segment.payload;
        let sequence = self.segment.tcp.map(|control| control.sequence);
        ledger.hasher.hash_one((sequence, &payload[..payload.len().min(256)])) as u32
    }
}

/// How badly a packet fits a flow. The fields are in order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Misfit {
    is_far: bool,
    pub tags: Tags,
    /// From the sequence and acknowledgement numbers that were expected.
    distance: u64,
}

/// A packet's VLANs and tunnels beside the flow's. Its two directions may have different ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tags {
    Same,
    Unknown,
    Other,
}

#[derive(Clone, Copy, Default)]
struct Direction {
    /// The VLANs and tunnels of its first packet.
    scope: Option<u32>,
    /// The sequence number of its first byte.
    first: Option<u32>,
    /// The sequence number after its latest segment.
    next: u32,
    has_syn: bool,
    /// A FIN or a reset came after the handshake.
    has_ended: bool,
}

#[derive(Default)]
pub struct Flow {
    directions: [Direction; 2],
    /// The time and file of the latest packet that was not bare.
    latest: Option<(Micros, u32)>,
    /// TCP: a digest of the first payload. UDP: the opening ID.
    opening: Option<u32>,
    /// The entry stays, so that a retransmitted hello is not taken for a new connection.
    is_done: bool,
    is_closed: bool,
    reading: Option<Box<Reading>>,
    meter: Option<Box<Meter>>,
}

struct Reading {
    reader: Reader,
    streams: [Stream; 2],
    /// The order, time and file, once a hello is read.
    began: Option<(u64, (Micros, u32))>,
    memory: usize,
}

impl Flow {
    /// `None` when the packet is of another connection.
    #[inline]
    pub fn misfit(&self, ledger: &Ledger, arrival: &Arrival<'_>) -> Option<Misfit> {
        let Arrival { side, segment, time, file, .. } = *arrival;
        let [own, other] = [side, side.other()].map(|side| &self.directions[side as usize]);
        let scope = Some(segment.path.scope);
        let tags = match own.scope {
            None if other.scope == scope => Tags::Same,
            None => Tags::Unknown,
            known if known == scope => Tags::Same,
            _ => Tags::Other,
        };
        let (is_elsewhere, close) = (tags == Tags::Other, Misfit { is_far: false, tags, distance: 0 });
        if self.is_left_over(file, time) {
            return None;
        }
        let Some(control) = segment.tcp else {
            let may_be_new = is_elsewhere || self.is_stale(time);
            let id = may_be_new.then(|| Reader::opening_id(segment.payload)).flatten();
            return id.is_none_or(|id| self.opening == Some(id)).then_some(close);
        };
        if control.opens() {
            let reach = if own.has_syn { 0 } else { FIRST_WINDOW };
            let is_its_own = own.first.is_none_or(|first| first.wrapping_sub(control.sequence) <= reach);
            return (is_its_own && !is_elsewhere && !self.is_done && !self.is_stale(time)).then_some(close);
        }
        let apart = |a: u32, b: u32| (a.wrapping_sub(b) as i32).unsigned_abs();
        if let Some(first) = own.first.filter(|_| arrival.is_hello()) {
            let is_out_of_place =
                is_elsewhere && control.sequence != own.next || self.is_closed && control.sequence == first;
            let is_other_hello =
                is_out_of_place && self.opening.is_some_and(|opening| opening != arrival.digest(ledger));
            if is_other_hello || apart(first, control.sequence) > FAR && (self.is_done || is_elsewhere) {
                return None;
            }
        }
        let distances =
            [(own, Some(control.sequence)), (other, control.acknowledged)].map(|(direction, number)| {
                direction.first.and(number).map_or(1, |number| apart(number, direction.next))
            });
        let is_far = distances[0].max(distances[1]) > FAR;
        let is_new = is_elsewhere && distances[0] > FAR;
        (!is_new).then_some(Misfit {
            is_far,
            tags,
            distance: u64::from(distances[0]) + u64::from(distances[1]),
        })
    }

    /// Whether the packet repeats the one with which this connection's bytes began.
    pub fn began_with(&self, ledger: &Ledger, arrival: &Arrival<'_>) -> bool {
        !arrival.segment.payload.is_empty() && self.opening == Some(arrival.digest(ledger))
    }

    /// Whether the new connection that this packet opens shows that this one is over. An open one
    /// stays, since the packet may be a stray or a copy.
    pub fn is_superseded_by(&self, arrival: &Arrival<'_>) -> bool {
        let own = &self.directions[arrival.side as usize];
        let is_reused = own.scope.is_none_or(|scope| scope == arrival.segment.path.scope)
            && (self.is_closed || own.first != arrival.segment.tcp.map(|control| control.sequence));
        self.is_done && is_reused || self.is_left_over(arrival.file, arrival.time)
    }

    pub fn is_left_over(&self, file: u32, time: Micros) -> bool {
        self.latest.is_some_and(|latest| latest.1 != file) && self.is_stale(time)
    }

    fn is_stale(&self, time: Micros) -> bool {
        self.latest.is_some_and(|latest| (time - latest.0).abs() > IDLE_TIMEOUT)
    }

    /// Whether only copies of its packets can still come.
    pub fn is_over(&self) -> bool {
        self.directions.iter().all(|direction| direction.has_ended)
    }

    pub fn is_unread(&self) -> bool {
        self.opening.is_none() && !self.is_done
    }

    pub fn reader(&self) -> Option<&Reader> {
        self.reading.as_ref().map(|reading| &reading.reader)
    }

    #[inline]
    pub fn add(&mut self, ledger: &mut Ledger, arrival: &Arrival<'_>) {
        if !arrival.is_bare() {
            self.latest = Some((arrival.time, arrival.file));
            self.directions[arrival.side as usize].scope.get_or_insert(arrival.segment.path.scope);
        }
        if ledger.is_metering && !arrival.segment.payload.is_empty() {
            self.meter.get_or_insert_default().add(arrival.side, arrival.segment, arrival.time);
        }
        match arrival.segment.tcp {
            Some(control) => self.add_tcp(ledger, arrival, control),
            None => self.add_udp(ledger, arrival),
        }
    }

    fn add_tcp(&mut self, ledger: &mut Ledger, arrival: &Arrival<'_>, control: TcpControl) {
        let (side, payload, sequence) = (arrival.side, arrival.segment.payload, control.sequence);
        let (own, other) = (side as usize, side.other() as usize);
        if control.syn && !self.is_done {
            self.synchronize(side, sequence);
        }
        if !payload.is_empty() {
            self.directions[own].first.get_or_insert(sequence);
            self.directions[own].next = sequence.wrapping_add(payload.len() as u32);
        }
        if self.is_done {
            self.directions[own].has_ended |= control.fin || control.rst;
            self.directions[other].has_ended |= control.rst;
            self.is_closed |= self.directions[own].has_ended;
            return;
        }
        if self.reading.is_none() && !payload.is_empty() {
            self.opening = Some(arrival.digest(ledger));
            self.start(ledger, Some(Transport::Tcp));
        }
        let Some(reading) = &mut self.reading else { return };

        if let Some((first, acknowledged)) = self.directions[other].first.zip(control.acknowledged) {
            reading.streams[other].acknowledge(tcp::offset(first, acknowledged), !payload.is_empty());
        }
        let Some(first) = self.directions[own].first.filter(|_| !payload.is_empty() || control.fin) else {
            return;
        };
        let offset = tcp::offset(first, sequence);
        if !payload.is_empty() {
            reading.reader.expect(side.other(), reading.streams[other].missing());
            reading.streams[own].add(&mut reading.reader, side, offset, payload);
        }
        if control.fin {
            reading.streams[own].end_at(offset + payload.len() as u64);
        }
        self.is_closed = reading.streams.iter().all(Stream::has_ended);
        self.take_stock(ledger, arrival);
    }

    /// A server that answers a repeated SYN may choose a new number each time, and either answer may
    /// be a stray. Its first bytes then tell where its stream begins.
    fn synchronize(&mut self, side: Side, sequence: u32) {
        let direction = &mut self.directions[side as usize];
        let stream = self.reading.as_mut().map(|reading| &mut reading.streams[side as usize]);
        if stream.as_ref().is_none_or(|stream| stream.is_untouched()) {
            direction.has_syn = direction.first.is_none_or(|first| first == sequence);
            (direction.first, direction.next) = (direction.has_syn.then_some(sequence), sequence);
            stream.into_iter().for_each(|stream| *stream = Stream::new(direction.has_syn));
        }
    }

    fn add_udp(&mut self, ledger: &mut Ledger, arrival: &Arrival<'_>) {
        let (payload, was_reading) = (arrival.segment.payload, self.reading.is_some());
        self.is_done = self.is_done && Reader::opening_id(payload).is_none_or(|id| self.opening == Some(id));
        if !was_reading && !self.is_done {
            self.start(ledger, Reader::sniff(payload));
        }
        let Some(reading) = &mut self.reading else { return };
        reading.reader.feed(arrival.side, payload);
        match reading.reader.id() {
            // A late packet of the finished connection looked like an opening, and was none.
            None if self.opening.is_some() => return self.finish(ledger, arrival.ends),
            id => self.opening = id,
        }
        self.take_stock(ledger, arrival);
        // What ended the connection may have been the next one's opening.
        if was_reading && self.is_done {
            self.add_udp(ledger, arrival);
        }
    }

    fn start(&mut self, ledger: &Ledger, transport: Option<Transport>) {
        let Some(mut reader) = transport.map(Reader::new) else { return };
        if !ledger.secrets.is_empty() {
            reader.keep_sealed();
        }
        let streams = self.directions.map(|direction| Stream::new(direction.has_syn));
        self.reading = Some(Box::new(Reading { reader, streams, began: None, memory: 0 }));
    }

    fn take_stock(&mut self, ledger: &mut Ledger, arrival: &Arrival<'_>) {
        let Some(reading) = &mut self.reading else { return };
        if reading.reader.progress() == Progress::Done || self.is_closed {
            return self.finish(ledger, arrival.ends);
        }
        if reading.began.is_none() && reading.reader.has_begun() {
            reading.began = Some((ledger.take_order(), (arrival.time, arrival.file)));
        }
        let streams: usize = reading.streams.iter().map(Stream::memory).sum();
        let memory = size_of::<Reading>() + reading.reader.memory() + streams;
        ledger.memory = ledger.memory + memory - std::mem::replace(&mut reading.memory, memory);
    }

    /// Ends it for want of room.
    pub fn evict(&mut self, ledger: &mut Ledger, ends: &Ends) {
        if let Some(reading) = &mut self.reading {
            reading.reader.hit_limit();
            // A connection that gets a record is counted with it.
            ledger.evicted += u64::from(!reading.reader.has_begun());
        }
        self.finish(ledger, ends);
    }

    pub fn finish(&mut self, ledger: &mut Ledger, ends: &Ends) {
        self.is_done = true;
        let Some(mut reading) = self.reading.take() else { return };
        ledger.memory -= reading.memory;
        for side in Side::BOTH {
            reading.streams[side as usize].flush(&mut reading.reader, side);
        }
        let Some(outcome) = reading.reader.finish() else { return };
        let began = reading.began.unwrap_or_else(|| (ledger.take_order(), self.latest.unwrap_or_default()));
        // UDP's next connection between the same ends takes this one's place.
        if self.meter.as_ref().is_some_and(|meter| meter.owner.is_some()) {
            self.stop_meter(ledger);
        }
        if ledger.is_metering {
            self.meter.get_or_insert_default().owner = Some((began.0, outcome.client));
        }
        ledger.enter(ends, began, outcome);
    }

    /// Finishes it for good.
    pub fn end(&mut self, ledger: &mut Ledger, ends: &Ends) {
        self.finish(ledger, ends);
        self.stop_meter(ledger);
    }

    fn stop_meter(&mut self, ledger: &mut Ledger) {
        ledger.ended.extend(self.meter.take().and_then(|meter| meter.reading()));
    }
}
