//! A connection's handshake to its verdict.

use crate::{
    Counter, Counters, Engine, Entry, anomaly::Position, history::Watch, memory::Visit, snapshot::Snapshot,
};
use leafscore_core::{
    Basis, Hidden, Level, Observation, Reason, Verdict,
    evidence::{self, MANY_CLIENTS, Past, Request, Server, is_small},
};
use std::sync::Arc;

/// The part of a verdict that does not depend on earlier connections.
pub struct Assessment {
    /// By the certificate and the lists.
    pub verdict: Verdict,
    /// The certificate, if one could be read.
    pub entry: Option<Arc<Entry>>,
    visit: Option<Visit>,
    position: Option<Position>,
    request: Request,
}

/// The outcome of judging a connection.
pub struct Judgement {
    /// With what is remembered, the history and the anomaly.
    pub verdict: Verdict,
    /// What is known of the server changed, which the rest of a cluster should hear.
    pub is_news: bool,
    /// Who asked for which name, and where the server is.
    pub request: Request,
    /// `None` for a server that the history does not keep.
    pub past: Option<Past>,
    /// Equal for the connections that the history counts as going to one server.
    pub server_key: Option<u64>,
}

impl Engine {
    /// Judges a connection, and learns from it.
    pub fn judge(&self, seen: &Observation<'_>) -> Judgement {
        self.conclude(self.assess(seen), seen)
    }

    /// Judges a connection or a certificate by itself: nothing is learned, remembered or recalled.
    pub fn score(&self, seen: &Observation<'_>) -> Verdict {
        self.judge_alone(self.assess_logged(seen), seen).verdict
    }

    /// The second half of [`Self::score`].
    pub fn judge_alone(&self, assessment: Assessment, seen: &Observation<'_>) -> Judgement {
        let Assessment { mut verdict, request, .. } = assessment;
        self.add_behaviour(&mut verdict, seen, &request, None);
        Judgement { verdict, is_news: false, request, past: None, server_key: None }
    }

    /// What [`Self::judge`] would say, without learning or counting the connection.
    pub fn preview(&self, seen: &Observation<'_>) -> Judgement {
        self.complete(self.assess_logged(seen), seen, None)
    }

    /// The first half of [`Self::judge`], which may run in any order.
    pub fn assess(&self, seen: &Observation<'_>) -> Assessment {
        let mut assessment = self.assess_logged(seen);
        let shown = assessment.entry.as_deref().filter(|_| assessment.verdict.hidden.is_none());
        assessment.position = self.state.anomaly.as_ref().map(|anomaly| anomaly.locate(shown, seen));
        assessment
    }

    /// The same without `anomaly`, for which a log says too little.
    pub fn assess_logged(&self, seen: &Observation<'_>) -> Assessment {
        let snapshot = self.snapshot.load();
        let request = Request::of(seen, self.setting(seen), &snapshot.model.lexicon);
        let (verdict, entry) = self.weigh(&snapshot, seen, seen, &request);
        Assessment { verdict, entry, visit: self.state.memory.visit(seen), position: None, request }
    }

    /// For a row that a sensor has judged with more than its log shows. Only the history learns from it.
    pub fn assess_as(&self, verdict: Verdict, seen: &Observation<'_>) -> Assessment {
        let request = Request::of(seen, self.setting(seen), &self.snapshot.load().model.lexicon);
        let request = verdict.client_stack.map_or(request, |stack| request.by(Some(stack)));
        Assessment { verdict, entry: None, visit: None, position: None, request }
    }

    /// The second half of [`Self::judge`]. The same order of connections gives the same verdicts.
    pub fn conclude(&self, mut assessment: Assessment, seen: &Observation<'_>) -> Judgement {
        let position = assessment.position.take();
        let mut judgement = self.complete(assessment, seen, Some(&self.counters));
        let verdict = &mut judgement.verdict;
        if let Some((anomaly, position)) = self.state.anomaly.as_ref().zip(position) {
            anomaly.observe(&position, verdict);
        }
        self.counters.add(verdict.level().into(), 1);
        self.counters.add(Counter::Allowed, verdict.allowed.is_some().into());
        self.counters.add(Counter::UnknownNames, verdict.reasons.contains(&Reason::UnknownName).into());
        self.counters.add(Counter::Beacons, verdict.reasons.contains(&Reason::Beacon).into());
        self.counters.add(Counter::LimitsHit, seen.handshake.over_limit.into());
        if let Some(why) = verdict.hidden {
            self.counters.add(why.into(), 1);
        }
        judgement
    }

    /// Takes in a connection that another sensor of a cluster saw.
    pub fn hear_of(&self, seen: &Observation<'_>) {
        self.complete(self.assess_logged(seen), seen, Some(&Counters::default()));
    }

    /// Judges what a server has `shown`, as an answer to the `present` connection's request.
    fn weigh(
        &self,
        snapshot: &Snapshot,
        shown: &Observation<'_>,
        present: &Observation<'_>,
        request: &Request,
    ) -> (Verdict, Option<Arc<Entry>>) {
        let entry = snapshot.entry(shown, self.state.anomaly.as_ref(), &self.counters);
        (snapshot.judge(entry.as_deref(), shown, present, request, &self.counters), entry)
    }

    /// Adds all that depends on other connections. It learns from this one if there are `counters`.
    fn complete(
        &self,
        assessment: Assessment,
        seen: &Observation<'_>,
        counters: Option<&Counters>,
    ) -> Judgement {
        let Assessment { mut verdict, entry, visit, request, .. } = assessment;
        let mut watch = Watch::new(&self.state.history, seen, counters);
        let mut is_small = seen.handshake.flight.as_ref().and_then(is_small);
        if is_small == Some(true)
            && request.name.is_some()
            && (self.snapshot.load().lists.has_inspector()
                || watch.as_mut().is_some_and(|watch| watch.is_inspected(&request))
                || request.is_famous_by_proxy(seen))
        {
            is_small = Some(false);
            verdict.take_back_size();
        }
        let changed_memory =
            visit.zip(counters).is_some_and(|(visit, _)| self.update_memory(visit, &verdict, seen, is_small));
        if let Some(recalled) = visit.and_then(|visit| self.recall(visit, &verdict, seen, &request)) {
            verdict = recalled;
            counters.inspect(|counters| counters.add(Counter::Remembered, 1));
        }
        let server = Server::of(
            seen,
            &request,
            entry.as_ref().map(|entry| &entry.leaf),
            &verdict,
            is_small == Some(true),
        );
        let past = watch
            .as_mut()
            .zip(server)
            .and_then(|(watch, server)| watch.past(&server, seen, self.settings.keeps_every_server));
        self.add_behaviour(&mut verdict, seen, &request, server.zip(past));
        let is_news = changed_memory || watch.is_some_and(|watch| watch.is_news);
        let server_key = server.map(|server| server.key);
        Judgement { verdict, is_news, request, past, server_key }
    }

    fn add_behaviour(
        &self,
        verdict: &mut Verdict,
        seen: &Observation<'_>,
        request: &Request,
        history: Option<(Server, Past)>,
    ) {
        verdict.client_stack = request.stack;
        // An attacker can borrow a name, so its entry never covers for a certificate.
        let excuse = request
            .name
            .filter(|name| !name.is_well_known)
            .and_then(|_| self.snapshot.load().lists.excuse(request, seen));
        let is_certificate_bad = verdict.level() >= Level::Suspicious
            && !matches!(verdict.basis, Some(Basis::Name | Basis::History));
        if excuse.is_some() && (is_certificate_bad || verdict.reasons.contains(&Reason::HomeMadeOutside)) {
            return;
        }
        if history.is_none_or(|(_, past)| past.clients < MANY_CLIENTS) {
            evidence::judge_name(verdict, seen, request);
        }
        if let Some((server, past)) = history {
            evidence::judge_history(verdict, request, &server, &past);
        }
        verdict.allowed = verdict.allowed.take().or(excuse.filter(|_| verdict.level() >= Level::Suspicious));
    }

    fn update_memory(
        &self,
        visit: Visit,
        verdict: &Verdict,
        seen: &Observation<'_>,
        is_small: Option<bool>,
    ) -> bool {
        match verdict.level() {
            // The blocklist needs no help to know its servers.
            _ if verdict.reasons.contains(&Reason::ListedServer) => false,
            Level::Benign => self.state.memory.forget(visit),
            Level::Suspicious | Level::Malicious => self.state.memory.store(visit, seen, &self.counters),
            Level::Unscored => is_small == Some(false) && self.state.memory.forget_flight(visit),
        }
    }

    fn recall(
        &self,
        visit: Visit,
        present: &Verdict,
        seen: &Observation<'_>,
        request: &Request,
    ) -> Option<Verdict> {
        let is_hidden = matches!(present.hidden, Some(Hidden::Tls13 | Hidden::Quic | Hidden::Resumed));
        if !is_hidden || present.basis == Some(Basis::List) {
            return None;
        }
        let sighting = self.state.memory.recall(visit, &self.counters)?;
        if sighting.shown.is_flight() && present.score.is_some() {
            return None;
        }
        let earlier = sighting.replay(|shown| self.weigh(&self.snapshot.load(), shown, seen, request).0);
        matches!(earlier.level(), Level::Suspicious | Level::Malicious).then_some(Verdict {
            basis: Some(Basis::Remembered),
            hidden: present.hidden,
            certificate_bytes: present.certificate_bytes,
            certificate_key: present.certificate_key,
            ..earlier
        })
    }
}
