//! How the tools sort verdicts.

use leafscore_core::{Level, Verdict};

pub fn is_flagged(verdict: &Verdict) -> bool {
    matches!(verdict.level(), Level::Suspicious | Level::Malicious)
}

/// The verdict in a word, where `allowed` takes the place of any other.
pub fn standing(verdict: &Verdict) -> &'static str {
    if verdict.allowed.is_some() { "allowed" } else { verdict.level().code() }
}

/// Of two verdicts, the greater speaks for both: the one that is not allowed, has the higher
/// score, saw the certificate, or got further into the handshake.
pub fn gravity(verdict: &Verdict) -> impl Ord + use<> {
    let why_hidden = verdict.hidden.map(|why| why as u8);
    (verdict.allowed.is_none(), verdict.score, std::cmp::Reverse(why_hidden), verdict.reasons.len())
}

/// Its findings or, where it has none, the words of its reasons.
pub fn grounds(verdict: &Verdict) -> impl Iterator<Item = &str> {
    let reasons = verdict.reasons.iter().filter(|_| verdict.findings.is_empty());
    verdict.findings.iter().map(String::as_str).chain(reasons.map(|reason| reason.words()))
}
