//! Records as the rows of a table or of CSV.

use super::rows::{Cell, Format, end_of};
use itertools::Itertools;
use leafscore_cases::time;
use leafscore_core::{Basis, Route, Verdict, x509::Certificate};
use leafscore_input::Record;
use serde_json::json;
use std::net::SocketAddr;

const NAME_WIDTH: usize = 30;

/// What a command's records come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A table has one line for each, which starts with its time.
    Packets,
    /// Each names its file, and a table has a line for each finding.
    Files,
}

impl Layout {
    pub fn cells(self, format: Format, record: &Record<'_>, verdict: &Verdict) -> Vec<Cell> {
        match (format, self) {
            (Format::Table, Self::Packets) => by_time(record, verdict),
            (Format::Table, Self::Files) => by_score(record, verdict),
            _ => in_full(record, verdict),
        }
    }
}

fn by_time(record: &Record<'_>, verdict: &Verdict) -> Vec<Cell> {
    let name = record.sni.as_deref().map(String::from).or_else(|| record.inspect(|leaf| name_of(&leaf)));
    let proxy = record.server.filter(|_| record.route.is_tunnel()).map(|proxy| format!("through {proxy}"));
    let mut why = proxy.into_iter().chain([why_in_brief(verdict)]).filter(|part| !part.is_empty());
    let server = if record.route == Route::Tunnel(None) { Some("unknown".into()) } else { server(record) };
    vec![
        ("time (utc)", 19, time::plain(record.time).into()),
        ("client", 15, record.client.map_or("-".into(), |client| json!(client.ip()))),
        ("server", 21, server.into()),
        ("name", NAME_WIDTH, end_of(name.as_deref().unwrap_or("-"), NAME_WIDTH).into()),
        ("score", 5, format!("{:>5}", verdict.score.map_or("-".into(), |score| score.to_string())).into()),
        ("verdict", 10, verdict.level().code().into()),
        ("why", 1, why.join("; ").into()),
    ]
}

fn by_score(record: &Record<'_>, verdict: &Verdict) -> Vec<Cell> {
    let name = record.sni.as_deref().map(String::from).or_else(|| record.names().map(|[subject, _]| subject));
    vec![
        ("score", 5, json!(verdict.score)),
        ("verdict", 10, json!(verdict.level().code())),
        ("client", 15, json!(record.client.map(|client| client.ip()))),
        ("server", 21, json!(server(record))),
        ("name", 40, json!(name)),
        ("why", 1, json!(why(verdict))),
    ]
}

fn in_full(record: &Record<'_>, verdict: &Verdict) -> Vec<Cell> {
    let [subject, issuer] = record.names().unwrap_or_default();
    let time = record.time.and_then(|time| jiff::Timestamp::from_microsecond(time).ok());
    vec![
        ("file", 0, json!(record.file)),
        ("line", 0, json!(Some(record.line).filter(|&line| line > 0))),
        ("time", 0, json!(time.map(|time| time.to_string()))),
        ("client", 0, json!(record.client.map(endpoint))),
        ("score", 0, json!(verdict.score)),
        ("verdict", 0, json!(verdict.level().code())),
        ("server", 0, json!(record.server.map(endpoint))),
        ("sni", 0, json!(record.sni)),
        ("subject", 0, json!(subject)),
        ("issuer", 0, json!(issuer)),
        ("certificate", 0, json!(record.certificate_id())),
        ("count", 0, json!(record.count)),
        ("basis", 0, json!(verdict.basis.map(|basis| basis.code()))),
        ("why", 0, json!(why(verdict))),
        ("maker", 0, json!(verdict.maker.as_deref())),
        ("findings", 0, json!(verdict.findings.join(" "))),
    ]
}

/// A tunnel shows its target.
fn server(record: &Record<'_>) -> Option<String> {
    match &record.route {
        Route::Tunnel(Some(target)) => Some(target.to_string()),
        _ => record.server.map(endpoint),
    }
}

fn endpoint(endpoint: SocketAddr) -> String {
    if endpoint.port() == 0 { endpoint.ip().to_string() } else { endpoint.to_string() }
}

/// What to call a certificate when the client sent no SNI.
fn name_of(certificate: &Certificate<'_>) -> String {
    let name = certificate.host_names().find(|name| !name.is_empty());
    name.map_or_else(|| certificate.subject.to_string(), |name| String::from_utf8_lossy(name).into())
}

/// All the findings, or the reasons' codes where there are none.
fn why(verdict: &Verdict) -> String {
    explain(verdict, verdict.findings.iter().map(String::as_str).collect())
}

/// What fits a row: the first findings that say most, and the last, which tells where the server is.
fn why_in_brief(verdict: &Verdict) -> String {
    let says_little = |finding: &&str| {
        *finding == "self-signed"
            || verdict.family.is_some_and(|family| finding.starts_with(&format!("made as {family}")))
    };
    let mut findings: Vec<_> =
        verdict.findings.iter().map(String::as_str).filter(|finding| !says_little(finding)).collect();
    // A beacon would repeat them all on each line.
    let (first, last) = if verdict.basis == Some(Basis::Remembered) { (1, 0) } else { (2, 1) };
    if findings.len() > first + last {
        findings.drain(first..findings.len() - last);
    }
    explain(verdict, findings)
}

fn explain(verdict: &Verdict, findings: Vec<&str>) -> String {
    let reasons = match findings[..] {
        [] => verdict.reasons.iter().map(|reason| reason.code()).join(", "),
        _ => findings.join("; "),
    };
    let parts = [
        verdict.allowed.as_ref().map(|entry| format!("allowed: {entry}")),
        verdict.hidden.map(|why| format!("hidden: {}", why.code())),
        verdict.basis.filter(|&basis| basis == Basis::Remembered).map(|basis| basis.code().into()),
        verdict.family.map(|family| family.to_string()),
        verdict.maker.map(|maker| format!("made by {maker}")),
        Some(reasons).filter(|reasons| !reasons.is_empty()),
    ];
    parts.into_iter().flatten().join("; ")
}
