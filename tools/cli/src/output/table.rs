//! Records as a table, for people.

use super::{Judged, printable};
use leafscore_core::{Basis, Route, Verdict, x509::Certificate};

const NAME_WIDTH: usize = 30;

pub fn header() -> String {
    line(["TIME (UTC)", "CLIENT", "SERVER", "NAME", "SCORE", "VERDICT", "WHY"])
}

pub fn row(judged: &Judged<'_>) -> String {
    let Judged { time, client, server, handshake, verdict, .. } = judged;
    let time = jiff::Timestamp::from_microsecond(*time).unwrap_or_default();
    let name = match (handshake.sni(), handshake.chain.leaf().and_then(Certificate::parse)) {
        (Some(sni), _) => String::from_utf8_lossy(sni).into_owned(),
        (None, Some(leaf)) => name_of(&leaf),
        (None, None) => "-".into(),
    };
    let (server, proxy) = match &handshake.route {
        Route::Direct => (server.to_string(), None),
        Route::Tunnel(target) => {
            (target.as_ref().map_or("unknown".into(), ToString::to_string), Some(format!("through {server}")))
        }
    };
    let why = proxy.into_iter().chain([why_in_brief(verdict)]).filter(|part| !part.is_empty());
    line([
        &time.strftime("%F %T").to_string(),
        &client.map_or("-".into(), |client| client.ip().to_string()),
        &server,
        &shorten(printable(&name)),
        &verdict.score.map_or("-".into(), |score| score.to_string()),
        verdict.level().code(),
        &printable(&why.collect::<Vec<_>>().join("; ")),
    ])
}

/// What to call a certificate when the client sent no SNI.
fn name_of(certificate: &Certificate<'_>) -> String {
    let name = certificate.host_names().find(|name| !name.is_empty());
    name.map_or_else(|| certificate.subject.to_string(), |name| String::from_utf8_lossy(name).into())
}

fn line([time, client, server, name, score, verdict, why]: [&str; 7]) -> String {
    let line =
        format!("{time:19}  {client:15}  {server:21}  {name:NAME_WIDTH$}  {score:>5}  {verdict:10}  {why}");
    format!("{}\n", line.trim_end())
}

/// Keeps the end, where a host name has its owner.
fn shorten(name: String) -> String {
    match name.chars().count().checked_sub(NAME_WIDTH) {
        Some(excess @ 1..) => "…".chars().chain(name.chars().skip(excess + 1)).collect(),
        _ => name,
    }
}

/// All the findings, or the reasons' codes where there are none.
pub fn why(verdict: &Verdict) -> String {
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
        [] => verdict.reasons.iter().map(|reason| reason.code()).collect::<Vec<_>>().join(", "),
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
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
