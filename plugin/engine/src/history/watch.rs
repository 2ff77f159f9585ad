//! What one connection tells the history, and asks of it.

use super::{Client, History, Visit};
use crate::Counters;
use leafscore_core::{
    Observation,
    evidence::{KnownBy, MANY_CLIENTS, Past, Request, Server, key_of_address},
};

/// A client that gets small certificates for this many well-known domains is behind an inspection proxy.
const INSPECTED_FROM: usize = 3;
/// The key under which the inspected clients are counted.
const INSPECTED_SITE: u64 = 0;

/// The history's part in judging one connection.
pub struct Watch<'a> {
    history: &'a History,
    /// `None` for a preview, from which nothing is learned.
    counters: Option<&'a Counters>,
    client: Client,
    time: u32,
    /// The rest of a cluster needs to hear of this connection.
    pub is_news: bool,
}

impl<'a> Watch<'a> {
    pub fn new(history: &'a History, seen: &Observation<'_>, counters: Option<&'a Counters>) -> Option<Self> {
        let time = seen.time?.try_into().ok()?;
        counters.inspect(|_| history.tick(time));
        Some(Self { history, counters, client: seen.client?.into(), time, is_news: false })
    }

    /// Whether a small certificate under a name is an inspection proxy's. The domains for which a
    /// client gets one are counted as if they were the clients of a server.
    pub fn is_inspected(&mut self, request: &Request) -> bool {
        let Some(name) = request.name else { return false };
        let of_client = (!u64::from(self.client.0), Client((name.domain >> 36) as u32));
        let is_client_inspected = self.count(of_client, name.is_well_known) >= INSPECTED_FROM;
        self.count((INSPECTED_SITE, self.client), is_client_inspected) >= MANY_CLIENTS || is_client_inspected
    }

    /// Servers that are not watched are kept only if the settings ask for `every_server`.
    pub fn past(&mut self, server: &Server, seen: &Observation<'_>, every_server: bool) -> Option<Past> {
        let address = || seen.target()?.address().map(key_of_address);
        if server.known_by == KnownBy::FamousName {
            address().inspect(|&address| self.history.mark_famous(address));
        }
        (server.is_watched() || every_server).then_some(())?;
        let is_famous =
            server.known_by == KnownBy::Address && address().is_some_and(|key| self.history.is_famous(key));
        let visit = Visit {
            server: server.key,
            client: self.client,
            time: self.time,
            is_doubted: server.is_doubted,
            is_vouched_for: server.is_vouched_for || is_famous,
        };
        self.consult(visit, true)
    }

    fn count(&mut self, (server, client): (u64, Client), is_one_more: bool) -> usize {
        let visit = Visit { server, client, time: self.time, is_doubted: false, is_vouched_for: false };
        self.consult(visit, is_one_more).map_or(0, |past| past.clients)
    }

    fn consult(&mut self, visit: Visit, adds: bool) -> Option<Past> {
        let Some(counters) = self.counters.filter(|_| adds) else { return self.history.get(visit) };
        let (past, is_news) = self.history.add(visit, counters)?;
        self.is_news |= is_news;
        Some(past)
    }
}
