//! Records as the rows of a table or of CSV.

use super::{
    printable,
    rows::{Column, Format, Rows, end_of},
};
use leafscore_cases::time;
use leafscore_core::{Basis, Route, Verdict, x509::Certificate};
use leafscore_input::Record;
use serde_json::{Value, json};
use std::{
    io::{self, Write},
    net::SocketAddr,
};

const NAME_WIDTH: usize = 30;
const BY_TIME: &[Column] = &[
    ("time (utc)", 19),
    ("client", 15),
    ("server", 21),
    ("name", NAME_WIDTH),
    ("score", 5),
    ("verdict", 10),
    ("why", 1),
];
const BY_SCORE: &[Column] =
    &[("score", 5), ("verdict", 10), ("client", 15), ("server", 21), ("name", 40), ("why", 1)];
const CSV: [&str; 16] = [
    "file",
    "line",
    "time",
    "client",
    "score",
    "verdict",
    "server",
    "sni",
    "subject",
    "issuer",
    "certificate",
    "count",
    "basis",
    "why",
    "maker",
    "findings",
];

/// What a command's records come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A table has one line for each, which starts with its time.
    Packets,
    /// Each names its file, and a table has a line for each finding.
    Files,
}

impl Layout {
    pub fn columns(self, format: Format) -> Vec<Column> {
        match (format, self) {
            (Format::Table, Self::Packets) => BY_TIME.into(),
            (Format::Table, Self::Files) => BY_SCORE.into(),
            (Format::Csv, _) => CSV.map(|name| (name, 0)).into(),
            (Format::Eve, _) => Vec::new(),
        }
    }

    pub fn write(self, rows: &mut Rows<Vec<u8>>, record: &Record<'_>, verdict: &Verdict) -> io::Result<()> {
        match (rows.format, self) {
            (Format::Table, Self::Packets) => rows.write(&by_time(record, verdict)),
            (Format::Table, Self::Files) => {
                rows.write(&by_score(record, verdict))?;
                verdict
                    .findings
                    .iter()
                    .try_for_each(|finding| writeln!(rows.out, "{:7}{}", "", printable(finding)))
            }
            _ => rows.write(&in_full(record, verdict)),
        }
    }
}

fn by_time(record: &Record<'_>, verdict: &Verdict) -> [Value; 7] {
    let name = record.sni.as_deref().map(String::from).or_else(|| record.inspect(|leaf| name_of(&leaf)));
    let proxy = record.server.filter(|_| record.route.is_tunnel()).map(|proxy| format!("through {proxy}"));
    let why = proxy.into_iter().chain([why_in_brief(verdict)]).filter(|part| !part.is_empty());
    [
        time::plain(record.time),
        record.client.map_or("-".into(), |client| client.ip().to_string()),
        if record.route == Route::Tunnel(None) {
            "unknown".into()
        } else {
            server(record).unwrap_or_default()
        },
        end_of(name.as_deref().unwrap_or("-"), NAME_WIDTH),
        format!("{:>5}", verdict.score.map_or("-".into(), |score| score.to_string())),
        verdict.level().code().into(),
        why.collect::<Vec<_>>().join("; "),
    ]
    .map(Value::from)
}

fn by_score(record: &Record<'_>, verdict: &Verdict) -> [Value; 6] {
    [
        json!(verdict.score),
        json!(verdict.level().code()),
        json!(record.client.map(|client| client.ip())),
        json!(server(record)),
        json!(record.sni.as_deref().map(String::from).or_else(|| record.names().map(|[subject, _]| subject))),
        json!(why(verdict)),
    ]
}

fn in_full(record: &Record<'_>, verdict: &Verdict) -> [Value; 16] {
    let [subject, issuer] = record.names().unwrap_or_default();
    let time = record.time.and_then(|time| jiff::Timestamp::from_microsecond(time).ok());
    [
        json!(record.file),
        json!(Some(record.line).filter(|&line| line > 0)),
        json!(time.map(|time| time.to_string())),
        json!(record.client.map(endpoint)),
        json!(verdict.score),
        json!(verdict.level().code()),
        json!(record.server.map(endpoint)),
        json!(record.sni),
        json!(subject),
        json!(issuer),
        json!(record.certificate_id()),
        json!(record.count),
        json!(verdict.basis.map(|basis| basis.code())),
        json!(why(verdict)),
        json!(verdict.maker.as_deref()),
        json!(verdict.findings.join(" ")),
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
