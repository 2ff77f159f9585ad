//! The flow table: follows each connection until its handshake is read, and no longer.

mod flow;
mod ledger;
mod meter;
mod slot;
mod tcp;

pub use ledger::Connection;
pub use meter::Volume;

use crate::capture::{
    Micros, Packet, SECOND, Tally,
    decode::Decoder,
    segment::{Ends, Segment},
};
use flow::{Arrival, IDLE_TIMEOUT};
use leafscore_wire::Reader;
use ledger::Ledger;
use schnellru::{LruMap, Unlimited};
use slot::Slot;
use std::{collections::VecDeque, io::Read};

/// Just under the load at which the table would double.
const MAX_FLOWS: usize = 200_000;
/// Bytes held by all unfinished handshakes.
const MAX_MEMORY: usize = 64 * 1024 * 1024;
/// Packets of a file after which it is clear whether it continues the files before.
const SETTLING_PACKETS: u64 = 1000;

/// Closed connections that stay in the table, so that late copies of their packets are known.
const MAX_CLOSED: usize = 1024;

/// A QUIC handshake is over or dead when it has been silent this long. Later records wait for it.
const QUIC_PATIENCE: Micros = 3 * SECOND;

#[derive(Default)]
pub struct Tracker {
    decoder: Decoder,
    slots: LruMap<Ends, Slot, Unlimited, ahash::RandomState>,
    /// The oldest first. Taking them out keeps the table small enough for the processor's cache.
    closed: VecDeque<Ends>,
    /// QUIC flows that await the client's answer, with the clock at their hellos.
    quic: VecDeque<(Micros, Ends)>,
    ledger: Ledger,
    pub tally: Tally,
    /// The last packet's time.
    now: Micros,
    /// Follows `now` by at most a second a packet, so that a wrong timestamp ends no flow.
    clock: Micros,
    last_sweep: Micros,
    file: File,
}

#[derive(Default)]
struct File {
    number: u32,
    packets: u64,
    first_time: Micros,
}

impl Tracker {
    /// Takes in a key log, for the connections that begin from now on. Returns how many TLS 1.3
    /// handshakes it has secrets for.
    pub fn add_secrets(&mut self, key_log: impl Read) -> anyhow::Result<usize> {
        self.ledger.secrets.read(key_log)
    }

    /// Says that the next packet is the first of another file. A connection goes on in it unless
    /// its packets there are minutes apart from those before.
    pub fn start_file(&mut self) {
        self.file = File { number: self.file.number.wrapping_add(1), ..File::default() };
    }

    pub fn add(&mut self, packet: &Packet<'_>) {
        self.advance(packet.time);
        self.count_in_file();
        let Self { decoder, slots, closed, quic, ledger, tally, clock, file, .. } = self;
        tally.packets += 1;
        tally.cut += u64::from(packet.is_cut);
        let decoded = decoder.decode(packet, &mut |segment: &Segment<'_>| {
            let opens = match segment.tcp {
                Some(control) => control.syn || !segment.payload.is_empty(),
                None => Reader::sniff(segment.payload).is_some(),
            };
            *if segment.tcp.is_some() { &mut tally.tcp } else { &mut tally.udp } += 1;
            // A bare acknowledgement keeps no flow alive, and matters only to one with much beyond a hole.
            let is_bare = segment.payload.is_empty() && !opens;
            let closes = segment.tcp.is_some_and(|control| control.fin || control.rst);
            if is_bare && !closes && ledger.memory < tcp::MAX_HELD / 2 {
                return;
            }
            let (ends, side) = Ends::of(segment);
            let slot = match (opens, is_bare) {
                (true, _) => slots.get_or_insert(ends, Slot::default),
                (_, true) => slots.peek_mut(&ends),
                _ => slots.get(&ends),
            };
            let Some(slot) = slot else { return };
            if !is_bare {
                slot.last_seen = *clock;
            }
            slot.add(ledger, &Arrival { ends: &ends, side, segment, time: packet.time, file: file.number });
            if opens && segment.tcp.is_none() && slot.awaits_quic_flight() && quic.len() < MAX_FLOWS {
                quic.push_back((*clock, ends));
            }
            if closes && slot.is_over() {
                closed.push_back(ends);
                if closed.len() > MAX_CLOSED
                    && let Some(oldest) = closed.pop_front()
                    && slots.peek(&oldest).is_some_and(Slot::is_over)
                    && let Some(mut slot) = slots.remove(&oldest)
                {
                    slot.finish(ledger, &oldest);
                }
            }
        });
        if let Err(stop) = decoded {
            tally.stop(stop);
        }
        while self.slots.len() > MAX_FLOWS || self.ledger.memory > MAX_MEMORY {
            let Some((ends, mut slot)) = self.slots.pop_oldest() else { break };
            slot.flows().for_each(|flow| flow.evict(&mut self.ledger, &ends));
            slot.finish(&mut self.ledger, &ends);
        }
    }

    /// Moves the clock, and ends the flows that have been idle for too long.
    pub fn advance(&mut self, now: Micros) {
        self.clock += (now - std::mem::replace(&mut self.now, now)).clamp(-SECOND, SECOND);
        let clock = self.clock;
        if (clock - self.last_sweep).abs() >= SECOND {
            self.last_sweep = clock;
            self.finish_while(|slot| clock - slot.last_seen > IDLE_TIMEOUT);
            while let Some((_, ends)) = self.quic.pop_front_if(|(since, _)| clock - *since > QUIC_PATIENCE) {
                match self.slots.peek_mut(&ends).filter(|slot| slot.awaits_quic_flight()) {
                    Some(slot) if clock - slot.last_seen > QUIC_PATIENCE => {
                        slot.finish(&mut self.ledger, &ends)
                    }
                    Some(slot) => self.quic.push_back((slot.last_seen, ends)),
                    None => {}
                }
            }
        }
    }

    pub fn finish_all(&mut self) {
        self.slots.iter_mut().rev().for_each(|(ends, slot)| slot.finish(&mut self.ledger, ends));
        self.slots.clear();
    }

    /// Connections whose handshake is read. The caller takes them out.
    pub fn finished(&mut self) -> &mut VecDeque<Connection> {
        &mut self.ledger.finished
    }

    pub fn start_metering(&mut self) {
        self.ledger.is_metering = true;
    }

    pub fn is_metering(&self) -> bool {
        self.ledger.is_metering
    }

    /// What connections carried, by their order. The caller takes them out.
    pub fn ended(&mut self) -> &mut VecDeque<(u64, Volume)> {
        &mut self.ledger.ended
    }

    /// Flows evicted before they showed a hello, and packets dropped for too many layers.
    pub fn limits_hit(&self) -> u64 {
        self.ledger.evicted + self.tally.too_deep
    }

    /// Ends the flows of an unrelated file, so that they do not hold up the records of this one.
    fn count_in_file(&mut self) {
        self.file.packets += 1;
        if self.file.packets == 1 {
            self.file.first_time = self.now;
        } else if self.file.packets == SETTLING_PACKETS {
            let (number, times) = (self.file.number, [self.file.first_time, self.now]);
            self.finish_while(|slot| times.iter().all(|&time| slot.is_left_over(number, time)));
        }
    }

    /// Goes from the longest idle on.
    fn finish_while(&mut self, is_over: impl Fn(&Slot) -> bool) {
        while self.slots.peek_oldest().is_some_and(|(_, slot)| is_over(slot))
            && let Some((ends, mut slot)) = self.slots.pop_oldest()
        {
            slot.finish(&mut self.ledger, &ends);
        }
    }
}
