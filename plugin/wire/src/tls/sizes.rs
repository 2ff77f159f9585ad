//! Gathers the lengths of the server's encrypted records, and knows when the flight is whole.

use crate::{flight, hello};
use leafscore_core::{CertificateSize, Flight, Handshake};

#[derive(Clone, Default)]
pub struct Sizes {
    records: Vec<u16>,
    is_answered: bool,
    is_whole: bool,
    /// Bytes of the server that the client had before it answered, and that are yet to be read.
    owed: u64,
}

impl Sizes {
    pub fn add(&mut self, record: u16) {
        if !self.is_whole && self.records.len() <= flight::MAX_RECORDS {
            self.records.reserve(8);
            self.records.push(record);
        }
    }

    /// The client sent an encrypted record while `owed` bytes of the server were missing. Before
    /// the server's first record, and with none missing, that is early data.
    pub fn answer(&mut self, owed: u64) {
        if !self.is_answered && (owed > 0 || !self.records.is_empty()) {
            (self.is_answered, self.owed) = (true, owed);
        }
    }

    pub fn count_server_bytes(&mut self, count: usize) {
        self.owed = self.owed.saturating_sub(count as u64);
    }

    /// Says that the server's stream stands between two records.
    pub fn pause(&mut self) {
        self.is_whole |= self.is_answered && self.owed == 0 && !self.records.is_empty();
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn memory(&self) -> usize {
        2 * self.records.capacity()
    }

    pub fn flight(&self, handshake: &Handshake) -> Option<Flight> {
        let server = handshake.server.as_ref().filter(|hello| self.is_whole && !hello::resumes(hello))?;
        let mut flight = flight::read(server.cipher, &self.records)?;
        // Early data can pass for the answer. Only a flight that shows its Finished is surely whole.
        if handshake.client.as_ref().is_none_or(hello::offers_early_data) {
            flight.size.take_if(|size| matches!(size, CertificateSize::Coalesced(_)));
        }
        Some(flight)
    }
}
