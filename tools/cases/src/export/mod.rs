//! The indicators of some servers that are safe to act on, in the formats that other tools read.

mod indicators;

pub use indicators::{Indicators, Value, distinct, indicators};

use crate::{time, triage::Server};
use ahash::AHashSet;
use base64::{Engine, prelude::BASE64_STANDARD};
use itertools::Itertools;
use leafscore_core::{DAY, Level};
use leafscore_input::capture::{Micros, SECOND};
use serde_json::json;
use sha2::{Digest, Sha256};

/// An address passes to another owner in time.
const DAYS_LISTED: i64 = 30;

/// The time that an export counts from: the servers' last connection, so that it is the same on
/// each run. Only an input without any time gets today's date.
fn latest<'c>(servers: impl IntoIterator<Item = &'c Server>) -> Micros {
    let today = || jiff::Timestamp::now().as_second() / DAY * DAY * SECOND;
    servers.into_iter().filter_map(|server| server.span().last).max().unwrap_or_else(today)
}

fn expiry(server: &Server) -> Micros {
    latest([server]).saturating_add(DAYS_LISTED * DAY * SECOND)
}

/// A family may come from a list or a log, and must stay one plain word or phrase in every format.
fn family(server: &Server) -> Option<String> {
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || " -_./&+".contains(*letter);
    let family: String = server.verdict.family?.chars().filter(is_plain).collect();
    Some(family.trim().to_owned()).filter(|family| !family.is_empty())
}

/// Without the clients, since these files are handed on.
fn description(server: &Server) -> String {
    let verdict = &server.verdict;
    let family = family(server).map(|family| format!(", {family}")).unwrap_or_default();
    let score = verdict.score.map(|score| format!(" {score}")).unwrap_or_default();
    let place = server.target.as_ref().map(|target| format!(" at {target}")).unwrap_or_default();
    format!("{}{score}{family}{place}", verdict.level().code())
}

/// For the `blocklist` setting. Comments have lines of their own, so that terms can be added to an entry.
pub fn blocklist(all: &[Indicators<'_>]) -> String {
    let (mut text, mut seen) = (String::new(), AHashSet::new());
    for Indicators { server, values, entry, .. } in all {
        let quoted = |family: String| if family.contains(' ') { format!("\"{family}\"") } else { family };
        let family = family(server).map(|family| format!(" family={}", quoted(family))).unwrap_or_default();
        let expires =
            server.ip().and_then(|_| time::format(expiry(server), " expires=%F")).unwrap_or_default();
        let place = entry.as_ref().filter(|&entry| seen.insert(entry.clone()));
        let place = place.map(|entry| format!("{entry}{family}{expires}"));
        let hashes = values.iter().filter_map(|value| match value {
            Value::Sha1(hash) | Value::Sha256(hash) if seen.insert(hash.clone()) => {
                Some(format!("{hash}{family}"))
            }
            _ => None,
        });
        let lines: String = place.into_iter().chain(hashes).map(|line| line + "\n").collect();
        if !lines.is_empty() {
            text += &format!("# {}\n{lines}", description(server));
        }
    }
    text
}

/// For Zeek's Intelligence Framework, which looks a certificate's SHA-256 up as a file's hash.
pub fn zeek_intel(all: &[Indicators<'_>]) -> String {
    let line = |(value, server): (&Value, &Server)| {
        let kind = match value {
            Value::Address(_) => "ADDR",
            Value::Name(_) => "DOMAIN",
            Value::Sha1(_) => "CERT_HASH",
            Value::Sha256(_) => "FILE_HASH",
        };
        format!("{}\tIntel::{kind}\tleafscore\t{}\n", value.parts().1, description(server))
    };
    format!(
        "#fields\tindicator\tindicator_type\tmeta.source\tmeta.desc\n{}",
        distinct(all).map(line).join("")
    )
}

/// A dataset holds one kind of value: `address`, `name` or `sha1`. Strings are in base64, and a
/// hash is spelled as in the `tls.cert_fingerprint` buffer.
pub fn suricata_dataset(all: &[Indicators<'_>], kind: &str) -> String {
    let line = |(value, _): (&Value, _)| match value {
        Value::Address(address) => format!("{address}\n"),
        Value::Name(name) => BASE64_STANDARD.encode(name) + "\n",
        Value::Sha1(hash) | Value::Sha256(hash) => {
            BASE64_STANDARD.encode(hash.as_bytes().chunks(2).collect::<Vec<_>>().join(&b':')) + "\n"
        }
    };
    distinct(all).filter(|(value, _)| value.parts().0 == kind).map(line).collect()
}

pub fn stix(all: &[Indicators<'_>]) -> serde_json::Value {
    let now = latest(all.iter().map(|one| one.server));
    let time = |time: Micros| time::format(time, "%FT%T%.3fZ");
    let indicator = |(value, server): (&Value, &Server)| {
        let path = match value {
            Value::Address(address) if address.is_ipv4() => "ipv4-addr:value",
            Value::Address(_) => "ipv6-addr:value",
            Value::Name(_) => "domain-name:value",
            Value::Sha1(_) => "x509-certificate:hashes.'SHA-1'",
            Value::Sha256(_) => "x509-certificate:hashes.'SHA-256'",
        };
        let text = value.parts().1;
        let is_malicious = server.verdict.level() == Level::Malicious;
        let mut object = json!({
            "type": "indicator", "spec_version": "2.1", "id": stix_id("indicator", &text, now),
            "created": time(now), "modified": time(now),
            "valid_from": server.span().first.and_then(time).or(time(now)),
            "name": text, "description": description(server),
            "indicator_types": [if is_malicious { "malicious-activity" } else { "anomalous-activity" }],
            "pattern_type": "stix", "pattern": format!("[{path} = '{text}']"),
        });
        if matches!(value, Value::Address(_)) {
            object["valid_until"] = json!(time(expiry(server)));
        }
        if let Some(family) = family(server) {
            object["labels"] = json!([family]);
        }
        object
    };
    let objects: Vec<_> = distinct(all).map(indicator).collect();
    let mut bundle = json!({"type": "bundle", "id": stix_id("bundle", &json!(objects).to_string(), now)});
    // STIX forbids an empty list.
    if !objects.is_empty() {
        bundle["objects"] = objects.into();
    }
    bundle
}

/// With a version 4 UUID, whose random bits come from the content and the time.
fn stix_id(kind: &str, content: &str, now: Micros) -> String {
    let mut bytes = Sha256::digest(format!("{now} {content}"));
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    let uuid = [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| const_hex::encode(&bytes[part])).join("-");
    format!("{kind}--{uuid}")
}
