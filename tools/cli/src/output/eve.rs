//! Records shaped like Suricata's `tls` event, spelled as Suricata spells them.
//!
//! A line is put together from pieces, so that those that repeat are rendered once.

use super::json::{colon_hex, key, number, plain, text};
use base64::{Engine, prelude::BASE64_STANDARD};
use leafscore_capture::{Connection, Micros, SECOND};
use leafscore_core::{ClientHello, Transport, Verdict, ja3_hash, x509::Certificate};
use leafscore_engine::Entry;
use leafscore_records::{Evidence, Record};
use sha1::{Digest, Sha1};
use std::{
    io::{self, Write},
    net::{IpAddr, SocketAddr},
    path::Path,
};

/// The members of the `tls` object that come from the certificate, each followed by a comma.
pub fn describe(certificate: &Certificate<'_>) -> Vec<u8> {
    let mut out = Vec::with_capacity(512);
    text(&mut out, "subject", &certificate.subject.to_string());
    text(&mut out, "issuerdn", &certificate.issuer.to_string());
    colon_hex(&mut out, "serial", certificate.serial, const_hex::HEX_CHARS_UPPER);
    for (key, time) in [("notbefore", certificate.not_before), ("notafter", certificate.not_after)] {
        if let Some(time) = time.and_then(date_time) {
            plain(&mut out, key, &[&time]);
        }
    }
    out.shrink_to_fit();
    out
}

/// Most hellos repeat, so their fingerprints are kept as text.
#[derive(Default)]
pub struct Formatter {
    ja3: Memo,
    ja4: Memo,
    ja3s: Memo,
}

/// Texts by the numbers that they were made from. A new one takes its slot over.
struct Memo {
    slots: Vec<(Vec<u16>, Vec<u8>)>,
    key: Vec<u16>,
    hasher: ahash::RandomState,
}

impl Default for Memo {
    fn default() -> Self {
        Self { slots: vec![Default::default(); 256], key: Vec::new(), hasher: ahash::RandomState::new() }
    }
}

impl Memo {
    fn write(&mut self, out: &mut Vec<u8>, lists: &[&[u16]], render: impl FnOnce(&mut Vec<u8>)) {
        self.key.clear();
        for list in lists {
            self.key.push(list.len() as u16);
            self.key.extend_from_slice(list);
        }
        let slot = self.hasher.hash_one(&self.key) as usize % self.slots.len();
        let (key, text) = &mut self.slots[slot];
        if *key != self.key {
            key.clone_from(&self.key);
            text.clear();
            render(text);
        }
        out.extend_from_slice(text);
        // No real hello is this large, and the slots must not all grow to hold one.
        if key.len() > 1024 {
            self.slots[slot] = Default::default();
        }
    }
}

impl Formatter {
    /// A line up to where its verdict goes.
    pub fn start(&mut self, connection: &Connection, entry: Option<&Entry>) -> Vec<u8> {
        let Connection { time, client, server, handshake, .. } = connection;
        let is_tcp = handshake.transport == Transport::Tcp;
        let mut line = Vec::with_capacity(768 + entry.map_or(0, |entry| entry.description.len()));
        let out = &mut line;
        out.push(b'{');
        timestamp(out, *time);
        plain(out, "event_type", &[b"tls"]);
        endpoint(out, ["src_ip", "src_port"], client);
        endpoint(out, ["dest_ip", "dest_port"], server);
        plain(out, "proto", &[if is_tcp { b"TCP" } else { b"UDP" }]);
        plain(out, "community_id", &[b"1:", &community_id(client, server, if is_tcp { 6 } else { 17 })]);

        out.extend_from_slice(b"\"tls\":{");
        if let Some(entry) = entry {
            out.extend_from_slice(&entry.description);
            colon_hex(out, "fingerprint", &entry.leaf.sha1, const_hex::HEX_CHARS_LOWER);
        }
        if let Some(sni) = handshake.sni() {
            text(out, "sni", &String::from_utf8_lossy(sni));
        }
        if let Some(hello) = &handshake.client {
            let ClientHello {
                version, ciphers, extensions, groups, point_formats, signature_algorithms, ..
            } = hello;
            self.ja3.write(out, &[version.as_slice(), ciphers, extensions, groups, point_formats], |out| {
                fingerprint(out, "ja3", &hello.ja3())
            });

            let mut sorted = extensions.clone();
            sorted.sort_unstable();
            let others = [hello.highest_version.or(*version).unwrap_or_default(), handshake.transport as u16];
            let alpn = hello.alpn.map(u16::from_be_bytes);
            self.ja4.write(out, &[&others, alpn.as_slice(), ciphers, &sorted, signature_algorithms], |out| {
                plain(out, "ja4", &[hello.ja4(handshake.transport).as_bytes()]);
            });
        }
        if let Some(hello) = &handshake.server {
            self.ja3s.write(out, &[&[hello.version, hello.cipher], &hello.extensions], |out| {
                fingerprint(out, "ja3s", &hello.ja3s())
            });
        }
        let negotiated = handshake.server.as_ref().map(|hello| hello.negotiated);
        version(out, negotiated.or((handshake.transport == Transport::Quic).then_some(0x0304)));
        out.pop();
        out.extend_from_slice(b"},\"leafscore\":");
        line
    }
}

/// A record from a log or a file, with the names as its source spelled them.
pub fn record(out: &mut Vec<u8>, path: &Path, record: &Record<'_>, verdict: &Verdict) -> io::Result<()> {
    out.push(b'{');
    record.time.inspect(|&time| timestamp(out, time));
    plain(out, "event_type", &[b"tls"]);
    record.client.inspect(|client| endpoint(out, ["src_ip", "src_port"], client));
    record.server.inspect(|server| endpoint(out, ["dest_ip", "dest_port"], server));
    record.sensor.as_ref().inspect(|sensor| text(out, "host", sensor));
    text(out, "file", &path.to_string_lossy());
    for (name, value, usual) in [("line", record.line, 0), ("count", record.count, 1)] {
        if value != usual {
            number(out, name, value);
        }
    }
    out.extend_from_slice(b"\"tls\":{");
    match &record.evidence {
        Evidence::Whole(chain) => {
            out.extend(chain.leaf().and_then(Certificate::parse).iter().flat_map(describe))
        }
        Evidence::Fields(printed) => {
            text(out, "subject", &printed.subject);
            text(out, "issuerdn", &printed.issuer);
        }
        _ => {}
    }
    record.id.as_ref().inspect(|id| text(out, "fingerprint", id));
    record.sni.as_ref().inspect(|sni| text(out, "sni", sni));
    out.pop_if(|last| *last == b',');
    finish(out, b"},\"leafscore\":", verdict)
}

fn timestamp(out: &mut Vec<u8>, time: Micros) {
    let seconds = date_time(time.div_euclid(SECOND)).unwrap_or(*b"0000-01-01T00:00:00");
    plain(out, "timestamp", &[&seconds, b".", &digits::<6>(time.rem_euclid(SECOND)), b"+0000"]);
}

pub fn finish(out: &mut Vec<u8>, start: &[u8], verdict: &Verdict) -> io::Result<()> {
    out.extend_from_slice(start);
    serde_json::to_writer(&mut *out, verdict)?;
    out.write_all(b"}\n")
}

fn endpoint(out: &mut Vec<u8>, [address_key, port_key]: [&str; 2], endpoint: &SocketAddr) {
    key(out, address_key);
    out.push(b'"');
    match endpoint.ip() {
        IpAddr::V4(address) => address.octets().into_iter().for_each(|octet| {
            out.extend_from_slice(itoa::Buffer::new().format(octet).as_bytes());
            out.push(b'.');
        }),
        // Suricata writes every digit.
        IpAddr::V6(address) => address.segments().into_iter().for_each(|segment| {
            out.extend_from_slice(const_hex::Buffer::<2>::new().format(&segment.to_be_bytes()).as_bytes());
            out.push(b':');
        }),
    }
    out.pop();
    out.extend_from_slice(b"\",");
    number(out, port_key, endpoint.port().into());
}

fn fingerprint(out: &mut Vec<u8>, name: &str, string: &str) {
    key(out, name);
    out.push(b'{');
    plain(out, "hash", &[ja3_hash(string).as_bytes()]);
    plain(out, "string", &[string.as_bytes()]);
    out.pop();
    out.extend_from_slice(b"},");
}

fn version(out: &mut Vec<u8>, negotiated: Option<u16>) {
    let name = match negotiated {
        None => "UNDETERMINED",
        Some(0x0300) => "SSLv3",
        Some(0x0301) => "TLSv1",
        Some(0x0302) => "TLS 1.1",
        Some(0x0303) => "TLS 1.2",
        Some(0x0304) => "TLS 1.3",
        Some(0xfeff | 0x0100) => "DTLS 1.0",
        Some(0xfefd) => "DTLS 1.2",
        Some(0xfefc) => "DTLS 1.3",
        Some(draft @ 0x7f00..=0x7fff) => &format!("TLS 1.3 draft-{}", draft & 0xff),
        Some(draft @ 0xfb00..=0xfbff) => &format!("TLS 1.3 draft-{}-fb", draft & 0xff),
        Some(other) => &format!("{other:#06x}"),
    };
    plain(out, "version", &[name.as_bytes()]);
}

/// As `2025-05-17T18:26:24`. The year 9999's last day is beyond `jiff::Timestamp`.
fn date_time(seconds: i64) -> Option<[u8; 19]> {
    let time = jiff::civil::date(1970, 1, 1)
        .at(0, 0, 0, 0)
        .checked_add(jiff::SignedDuration::from_secs(seconds))
        .ok()?;
    let mut text = *b"0000-00-00T00:00:00";
    text[..4].copy_from_slice(&digits::<4>(time.year().into()));
    for (at, number) in
        [(5, time.month()), (8, time.day()), (11, time.hour()), (14, time.minute()), (17, time.second())]
    {
        text[at..at + 2].copy_from_slice(&digits::<2>(number.into()));
    }
    Some(text)
}

fn digits<const N: usize>(number: i64) -> [u8; N] {
    std::array::from_fn(|at| b'0' + (number.unsigned_abs() / 10u64.pow((N - 1 - at) as u32) % 10) as u8)
}

/// Version 1 of the Community ID, with a seed of zero.
fn community_id(a: &SocketAddr, b: &SocketAddr, protocol: u8) -> [u8; 28] {
    let (low, high) = if (a.ip(), a.port()) <= (b.ip(), b.port()) { (a, b) } else { (b, a) };
    let mut hash = Sha1::new_with_prefix([0, 0]);
    for endpoint in [low, high] {
        match endpoint.ip() {
            IpAddr::V4(address) => hash.update(address.octets()),
            IpAddr::V6(address) => hash.update(address.octets()),
        }
    }
    [[protocol, 0], low.port().to_be_bytes(), high.port().to_be_bytes()]
        .iter()
        .for_each(|part| hash.update(part));
    let mut id = [0; 28];
    BASE64_STANDARD.encode_slice(hash.finalize(), &mut id).expect("20 bytes take 28 digits");
    id
}
