//! All the tests, in one binary so that they link once.

mod analysis;
mod anomaly;
mod behaviour;
mod c_abi;
mod captures;
mod certificates;
mod clients;
mod collector;
mod command;
mod datagrams;
mod dependencies;
mod docs;
mod durability;
mod evidence;
mod fingerprints;
mod handshakes;
mod key_logs;
mod lists;
mod live;
mod logs;
mod model_file;
mod model_quality;
mod names;
mod packets;
mod properties;
mod real_networks;
mod real_traffic;
mod released;
mod reload;
mod remembered;
mod report;
mod rules;
mod streams;
mod suricata;
mod training;
mod zeek;

use leafscore_core::{Chain, ClientHello, Handshake, Observation, Transport, Verdict};
use leafscore_engine::{Engine, Settings};
use leafscore_tests::{
    Turns,
    net::{Capture, START},
    programs::Scratch,
};
use leafscore_wire::{Outcome, Reader};
use serde_json::Value;
use sha1::Digest;
use std::sync::LazyLock;

static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new(Settings::default()).0);

fn replay(capture: &Capture) -> Vec<Value> {
    Scratch::with_capture(&capture.bytes).replay(&[])
}

/// Feeds each turn in chunks of at most `size` bytes.
fn read(transport: Transport, turns: &Turns, size: usize) -> Option<Outcome> {
    let mut reader = Reader::new(transport);
    for (side, bytes) in turns {
        bytes.chunks(size).for_each(|chunk| _ = reader.feed(*side, chunk));
    }
    reader.finish()
}

#[track_caller]
fn handshake(turns: &Turns) -> Handshake {
    read(Transport::Tcp, turns, usize::MAX).expect("there is a handshake").handshake
}

fn presenting(sni: Option<&str>, chain: &[&[u8]]) -> Handshake {
    let client = ClientHello { sni: sni.map(|sni| sni.into()), ..ClientHello::default() };
    Handshake { client: Some(client), chain: Chain::from_iter(chain), ..Handshake::default() }
}

fn score(der: &[u8]) -> Verdict {
    ENGINE.score(&Observation { time: Some(START), ..Observation::of(&presenting(None, &[der])) })
}

fn sha1(der: &[u8]) -> String {
    const_hex::encode(sha1::Sha1::digest(der))
}

/// One field of each record's verdict, as text. An absent one is `-`.
fn column(records: &[impl std::borrow::Borrow<Value>], field: &str) -> Vec<String> {
    let cell =
        |record: &Value| match record["leafscore"].get(field).or(record.get(format!("leafscore.{field}"))) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => "-".into(),
        };
    records.iter().map(|record| cell(record.borrow())).collect()
}
