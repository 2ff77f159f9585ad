//! Which of a log's connections call for a probe.

use super::prober::Task;
use crate::output;
use leafscore_core::{Basis, Hidden, HomeNet, Level, Route, Target, Verdict};
use leafscore_input::Record;
use leafscore_probe::guard;
use std::{collections::HashSet, net::SocketAddr};

/// Refusals that are not said again.
const MAX_SAID: usize = 10_000;

#[derive(Default)]
pub struct Flagged {
    /// Connections that were flagged, and whose server may not be probed.
    pub refused: u64,
    said: HashSet<String>,
}

impl Flagged {
    /// A probe can add nothing where a certificate was seen, now or earlier. A name alone is too
    /// weak a reason to contact a server.
    pub fn task<'r>(
        &mut self,
        record: &'r Record<'_>,
        verdict: &Verdict,
        home: &HomeNet,
    ) -> Option<(SocketAddr, Task<'r>)> {
        let is_in_doubt = verdict.level() == Level::Suspicious
            && verdict.basis != Some(Basis::Name)
            && verdict.certificate.is_none()
            && verdict.allowed.is_none();
        let hidden = verdict
            .hidden
            .filter(|why| is_in_doubt && matches!(why, Hidden::Tls13 | Hidden::Resumed | Hidden::Quic))?;
        let on_packets = Target::from(record.server?);
        let target = match &record.route {
            Route::Direct => &on_packets,
            Route::Tunnel(Some(target)) => target,
            Route::Tunnel(None) => {
                return self.refuse(&on_packets, "it is a proxy, and the tunnel's target is unknown");
            }
        };
        match guard::check(target, home) {
            Err(refusal) => self.refuse(target, &refusal.to_string()),
            Ok(_) if hidden == Hidden::Quic => {
                self.refuse(target, "it was reached over QUIC, which probe does not speak")
            }
            Ok(server) => Some((
                server,
                Task { target: server.into(), sni: record.sni.as_deref(), shown: verdict.certificate_bytes },
            )),
        }
    }

    fn refuse<T>(&mut self, target: &Target, why: &str) -> Option<T> {
        self.refused += 1;
        if self.said.len() == MAX_SAID {
            self.said.clear();
        }
        let message = format!("{target} is not probed: {why}");
        if self.said.insert(message.clone()) {
            output::message(&message);
        }
        None
    }
}
