//! A module for each kind of evidence, and the one place that combines them into a verdict.

mod behaviour;
pub(crate) mod findings;
mod flight;
pub(crate) mod issuance;
pub(crate) mod maker;
mod request;
mod setting;

pub use crate::text::quote;
pub use behaviour::{KnownBy, MANY_CLIENTS, Past, Server, judge_history, judge_name, key_of_address};
pub use flight::is_small;
pub use issuance::{Issuance, Stakes};
pub use request::{Name, Request};
pub use setting::Setting;

use crate::{
    Basis, CertificateSize, Handshake, Hidden, Leaf, Model, Observation, Reason, ServerHello, Verdict,
    features::Connection,
    host::Host,
    verdict::{Label, MALICIOUS_FROM, SUSPICIOUS_FROM},
};

/// A home-made certificate outside, before what the setting and the forests add.
const HOME_MADE_SCORE: u8 = 55;
/// A forgery is never innocent, but a damaged capture looks the same.
const FORGED_SCORE: u8 = 85;
const CLIENT_CERTIFICATE_POINTS: u8 = 5;

/// Judges a leaf from [`Model::examine`]. `check` tells what the chain's signatures prove.
pub fn judge_certificate(
    model: &Model,
    leaf: &Leaf,
    seen: &Observation<'_>,
    setting: Setting,
    check: impl FnOnce(Stakes) -> Issuance,
) -> Verdict {
    let connection = Connection { leaf: Some(leaf), handshake: seen.handshake, time: seen.time, setting };
    let mut votes = model.votes(leaf, &connection);
    let maker = leaf.maker.or_else(|| maker::of_handshake(seen.handshake));
    let mut is_home_made_outside = setting.is_outside == Some(true)
        && leaf.is_improvised
        && maker.is_none()
        && !may_be_inspected(leaf, seen);

    let is_alarming = is_home_made_outside || votes.suspect >= model.thresholds.suspect;
    let stakes = if is_alarming || leaf.is_unlike_its_issuer { Stakes::High } else { Stakes::Low };
    let issuance = if model.weighs_issuance() { check(stakes) } else { Issuance::Unproven };
    // A sensor may put off a check of low stakes, and the score must not depend on that.
    if issuance == Issuance::Public && stakes == Stakes::High {
        (votes.suspect, votes.distinctive, is_home_made_outside) = (0, 0, false);
    }

    let by_forests = votes.score(model.thresholds);
    let mut verdict = Verdict {
        score: Some(by_forests),
        maker: maker.filter(|_| by_forests < MALICIOUS_FROM).and_then(|maker| Label::from(maker).ok()),
        basis: Some(Basis::Certificate),
        certificate: Some(leaf.sha1),
        model: model.id,
        ..Verdict::default()
    };
    if by_forests >= SUSPICIOUS_FROM {
        model.explain(leaf, &connection, votes, &mut verdict);
    }
    // Firmware leaves fields empty as Cobalt Strike's profiles do, so that alone pages only outside.
    let gives = |reason| verdict.reasons.contains(&reason);
    let may_be_a_device = leaf.is_partly_filled
        && gives(Reason::EmptyFields)
        && verdict.family.is_none_or(|family| &family == "CobaltStrike")
        && ![Reason::ToolWords, Reason::FamousBrand, Reason::EmptyIssuer].into_iter().any(gives);
    if may_be_a_device && setting.is_outside == Some(false) {
        (verdict.score, verdict.family) = (Some(by_forests.min(MALICIOUS_FROM - 1)), None);
    }
    if is_home_made_outside {
        let score = HOME_MADE_SCORE + setting.points() + by_forests / 5;
        verdict.raise(score.min(MALICIOUS_FROM - 1), Reason::HomeMadeOutside);
    }
    if issuance == Issuance::Forged {
        verdict.raise(FORGED_SCORE, Reason::ForgedIssuer);
    }
    if verdict.score >= Some(SUSPICIOUS_FROM) {
        verdict.findings = describe(model, leaf, seen, setting, &verdict);
    }
    verdict
}

impl Model {
    /// Judges a leaf from [`Self::examine`] where neither its server nor its signatures are known.
    pub fn judge(&self, leaf: &Leaf, handshake: &Handshake, time: Option<i64>) -> Verdict {
        let seen = Observation { time, ..Observation::of(handshake) };
        judge_certificate(self, leaf, &seen, Setting::default(), |_| Issuance::Unproven)
    }
}

/// Judges a connection that shows no certificate. Sizes never page, and never say benign.
pub fn judge_hidden(model: &Model, seen: &Observation<'_>, request: &Request, why: Hidden) -> Verdict {
    let setting = request.setting;
    let has_none = why == Hidden::Incomplete
        && seen.handshake.server.as_ref().is_some_and(ServerHello::needs_no_certificate);
    let why = if has_none { Hidden::NoCertificate } else { why };
    let mut verdict = Verdict { hidden: Some(why), model: model.id, ..Verdict::default() };
    if let Some(flight) = seen.handshake.flight {
        verdict.certificate_key = flight.key;
        if let Some(CertificateSize::Exact(bytes)) = flight.size {
            verdict.certificate_bytes = Some(bytes);
        }
    }
    if let Some(flight) = flight::home_made_outside(seen.handshake, request) {
        let points = CLIENT_CERTIFICATE_POINTS * u8::from(flight.asks_for_client_certificate == Some(true));
        verdict.raise(HOME_MADE_SCORE + setting.points() + points, Reason::HomeMadeOutside);
        verdict.basis = Some(Basis::Handshake);
        verdict.findings = flight::findings(flight).chain(setting.finding(None)).collect();
    }
    verdict
}

/// An inspection proxy signs the very name that the client asked for, under a CA that its
/// administrator may have named in any way.
fn may_be_inspected(leaf: &Leaf, seen: &Observation<'_>) -> bool {
    !leaf.is_self_issued
        && seen.handshake.sni().is_some_and(|sni| leaf.covers(sni) && Host::new(sni).is_public())
}

fn describe(
    model: &Model,
    leaf: &Leaf,
    seen: &Observation<'_>,
    setting: Setting,
    verdict: &Verdict,
) -> Vec<String> {
    let mut findings: Vec<String> =
        verdict.family.iter().map(|family| format!("made as {family} makes its certificates")).collect();
    findings.extend(leaf.findings(&model.lexicon, seen, &verdict.reasons));
    if findings.is_empty() {
        findings.extend(verdict.reasons.iter().map(|reason| reason.words().to_owned()));
    }
    findings.extend(setting.finding(seen.handshake.sni().filter(|sni| !leaf.covers(sni))));
    findings
}
