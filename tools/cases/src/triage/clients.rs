//! The triage turned round: a row for each client.

use super::{Contact, Server, Sign, Span, ranking};
use itertools::Itertools;
use leafscore_input::verdicts::standing;
use serde_json::{Value, json};
use std::{cmp::Reverse, net::IpAddr};

pub struct Client<'c> {
    pub address: IpAddr,
    /// Never empty. The worst first, by this client's own contact with each.
    pub servers: Vec<(&'c Server, &'c Contact)>,
}

impl<'c> Client<'c> {
    /// The clients of some servers: first by their worst, then by how many are flagged.
    pub fn all_of(servers: impl IntoIterator<Item = &'c Server>) -> Vec<Self> {
        let contacts = |server: &'c Server| {
            server.contacts.iter().filter_map(move |(client, contact)| Some(((*client)?, (server, contact))))
        };
        let by_address = servers.into_iter().flat_map(contacts).into_group_map();
        let rank = |&(server, contact): &(&Server, &Contact)| {
            ranking::rank_of(server, &ranking::for_one(server, contact))
        };
        let mut clients =
            Vec::from_iter(by_address.into_iter().map(|(address, servers)| Self { address, servers }));
        for client in &mut clients {
            client.servers.sort_by_cached_key(|pair| Reverse(rank(pair)));
        }
        clients.sort_by_cached_key(|client| {
            (Reverse((rank(&client.servers[0]), client.flagged().count())), client.address)
        });
        clients
    }

    pub fn worst(&self) -> &'c Server {
        self.servers[0].0
    }

    /// The signs of that server, with this client's own count and rhythm.
    pub fn signs(&self) -> Vec<Sign> {
        ranking::for_one(self.servers[0].0, self.servers[0].1)
    }

    pub fn flagged(&self) -> impl Iterator<Item = &(&'c Server, &'c Contact)> {
        self.servers.iter().filter(|pair| pair.0.is_flagged())
    }

    /// Its connections to the flagged servers or, if there are none, to its worst.
    pub fn concern(&self) -> Span {
        if self.flagged().next().is_some() { self.flagged_span() } else { self.servers[0].1.span }
    }

    fn flagged_span(&self) -> Span {
        self.flagged().map(|pair| pair.1.span).sum()
    }

    /// Its line of `triage --by client --format eve`.
    pub fn to_json(&self) -> Value {
        let describe = |&(server, contact): &(&Server, &Contact)| {
            let verdict = standing(&server.verdict);
            contact.span.added_to(json!({"server": server.place(), "sni": server.sni, "verdict": verdict}))
        };
        let line = json!({
            "src_ip": self.address,
            "leafscore": self.worst().verdict,
            "ranked_by": self.signs(),
            "flagged": self.flagged_span().added_to(json!({"servers": self.flagged().count()})),
            "servers": Value::from_iter(self.servers.iter().map(describe)),
        });
        self.servers.iter().map(|pair| pair.1.span).sum::<Span>().added_to(line)
    }
}
