//! Records as a table, for people.

use super::printable;
use leafscore_capture::Connection;
use leafscore_core::{Basis, Verdict, x509::Certificate};
use leafscore_engine::Entry;
use std::io::{self, Write};

const NAME_WIDTH: usize = 30;

/// What to call a certificate when the client sent no SNI.
pub fn describe(certificate: &Certificate<'_>) -> Vec<u8> {
    let name = certificate.host_names().find(|name| !name.is_empty());
    name.map_or_else(|| certificate.subject.to_string().into_bytes(), <[u8]>::to_vec)
}

pub fn header(out: &mut Vec<u8>) -> io::Result<()> {
    line(out, ["TIME (UTC)", "CLIENT", "SERVER", "NAME", "SCORE", "VERDICT", "WHY"])
}

pub fn row(
    out: &mut Vec<u8>,
    connection: &Connection,
    entry: Option<&Entry>,
    verdict: &Verdict,
) -> io::Result<()> {
    let time = jiff::Timestamp::from_microsecond(connection.time).unwrap_or_default();
    let name = connection.handshake.sni().or(entry.map(|entry| &entry.description[..])).unwrap_or(b"-");
    line(
        out,
        [
            &time.strftime("%F %T").to_string(),
            &connection.client.ip().to_string(),
            &connection.server.to_string(),
            &shorten(printable(&String::from_utf8_lossy(name))),
            &verdict.score.map_or("-".into(), |score| score.to_string()),
            verdict.level().code(),
            &printable(&why(verdict)),
        ],
    )
}

fn line(out: &mut Vec<u8>, [time, client, server, name, score, verdict, why]: [&str; 7]) -> io::Result<()> {
    let line =
        format!("{time:19}  {client:15}  {server:21}  {name:NAME_WIDTH$}  {score:>5}  {verdict:10}  {why}");
    writeln!(out, "{}", line.trim_end())
}

/// Keeps the end, where a host name has its owner.
fn shorten(name: String) -> String {
    match name.chars().count().checked_sub(NAME_WIDTH) {
        Some(excess @ 1..) => "…".chars().chain(name.chars().skip(excess + 1)).collect(),
        _ => name,
    }
}

pub fn why(verdict: &Verdict) -> String {
    let reasons = verdict.reasons.iter().map(|reason| reason.code()).collect::<Vec<_>>().join(", ");
    let parts = [
        verdict.allowed.as_ref().map(|entry| format!("allowed: {entry}")),
        verdict.hidden.map(|why| format!("hidden: {}", why.code())),
        verdict.basis.filter(|&basis| basis == Basis::Remembered).map(|basis| basis.code().into()),
        verdict.family.map(|family| family.to_string()),
        Some(reasons).filter(|reasons| !reasons.is_empty()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
