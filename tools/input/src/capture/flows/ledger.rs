//! What the flows share, and the connections that come out of them.

use super::meter::Volume;
use crate::capture::{
    Micros, decrypt,
    key_log::{KeyLog, Secret},
    segment::Ends,
};
use leafscore_core::Handshake;
use leafscore_wire::{Outcome, Sealed};
use std::{collections::VecDeque, net::SocketAddr, sync::Arc};

/// The extension for an Encrypted Client Hello.
const ECH: u16 = 0xfe0d;

pub struct Connection {
    /// Counts connections by their first hello, from zero and without gaps.
    pub order: u64,
    /// The time of the packet that completed the first hello.
    pub time: Micros,
    /// The file that holds that packet. The first is 1.
    pub file: u32,
    pub client: SocketAddr,
    /// The other end, which in a tunnel is the proxy.
    pub server: SocketAddr,
    pub handshake: Arc<Handshake>,
    /// The encrypted handshake with its secret, if a key log had one.
    sealed: Option<Box<(Sealed, Secret)>>,
}

impl Connection {
    /// Reads the certificate out of a TLS 1.3 or QUIC handshake whose secret is known.
    pub fn decrypt(&mut self) {
        if let Some(sealed) = self.sealed.take() {
            decrypt::open(Arc::make_mut(&mut self.handshake), &sealed.0, &sealed.1);
        }
    }
}

/// Apart from the table, so that both can be borrowed at once.
#[derive(Default)]
pub struct Ledger {
    next_order: u64,
    pub memory: usize,
    pub evicted: u64,
    pub secrets: KeyLog,
    pub finished: VecDeque<Connection>,
    pub is_metering: bool,
    pub ended: VecDeque<(u64, Volume)>,
    pub hasher: ahash::RandomState,
}

impl Ledger {
    pub fn take_order(&mut self) -> u64 {
        self.next_order += 1;
        self.next_order - 1
    }

    pub fn enter(&mut self, ends: &Ends, (order, (time, file)): (u64, (Micros, u32)), outcome: Outcome) {
        let Outcome { handshake, client, sealed } = outcome;
        let sealed = sealed.and_then(|sealed| {
            // An accepted ECH has its secrets logged under the inner hello's random, which is hidden.
            let secret = self.secrets.claim(&sealed.client_random).or_else(|| {
                handshake.client.as_ref().filter(|hello| hello.extensions.contains(&ECH))?;
                self.secrets.search(|secret| decrypt::fits(&handshake, &sealed, secret))
            })?;
            Some(Box::new((*sealed, secret)))
        });
        let (client, server) = (ends.get(client), ends.get(client.other()));
        let handshake = handshake.into();
        self.finished.push_back(Connection { order, time, file, client, server, handshake, sealed });
    }
}
