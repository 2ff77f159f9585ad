//! Records shaped like Suricata's `tls` event, spelled as Suricata spells them.

use super::memo::Memo;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::fmt::temporal::DateTimePrinter;
use leafscore_core::{
    ClientHello, Handshake, Route, Transport, Verdict, ja3_hash, json::Object, x509::Certificate,
};
use leafscore_input::{
    Evidence, Printed, Record, Spelling,
    capture::{Micros, SECOND},
    time,
};
use sha1::{Digest, Sha1};
use std::{
    io::Write,
    net::{IpAddr, SocketAddr},
};

/// Most certificates and hellos repeat, so their members are kept as text.
#[derive(Default)]
pub struct Memos {
    certificates: Memo<{ 8 << 20 }>,
    /// Small, since Chrome's hellos never repeat and would fill any size.
    hellos: Memo<{ 256 << 10 }>,
    sorted_extensions: Vec<u16>,
}

/// The members before `tls`.
pub fn connection(line: &mut Object<'_>, record: &Record<'_>, names_file: bool) {
    record.time.inspect(|&time| timestamp(line, time));
    line.word("event_type", "tls");
    record.client.inspect(|client| endpoint(line, ["src_ip", "src_port"], client));
    record.server.inspect(|server| endpoint(line, ["dest_ip", "dest_port"], server));
    if let Some(handshake) = &record.handshake {
        let (name, number) = if handshake.transport == Transport::Tcp { ("TCP", 6) } else { ("UDP", 17) };
        line.word("proto", name);
        if let Some((client, server)) = record.client.zip(record.server) {
            line.plain("community_id", |out| {
                out.extend_from_slice(b"1:");
                out.extend_from_slice(&community_id(&client, &server, number));
            });
        }
    }
    record.sensor.as_ref().inspect(|sensor| line.text("host", sensor));
    if names_file {
        line.text("file", record.file);
    }
    for (name, value, usual) in [("line", record.line, 0), ("count", record.count, 1)] {
        if value != usual {
            line.value(name, &value);
        }
    }
}

/// The `tls` object of a record that no packets showed. It holds all that was judged, to be read again.
pub fn logged(tls: &mut Object<'_>, record: &Record<'_>) {
    match &record.evidence {
        Evidence::Fields(printed) => describe_printed(tls, printed),
        _ => _ = record.inspect(|leaf| describe(tls, &leaf)),
    }
    record.id.as_ref().inspect(|id| tls.text("fingerprint", id));
    record.sni.as_ref().inspect(|sni| tls.text("sni", sni));
    if let Some(hash) = &record.ja3 {
        let ja3 = &mut tls.object("ja3");
        ja3.text("hash", hash);
        record.ja3_string.as_ref().inspect(|string| ja3.text("string", string));
    }
    record.ja4.as_ref().inspect(|ja4| tls.text("ja4", ja4));
    tunnel(tls, &record.route);
}

impl Memos {
    /// The `tls` object of a handshake.
    pub fn captured(&mut self, tls: &mut Object<'_>, handshake: &Handshake, verdict: &Verdict) {
        if let Some(der) = handshake.chain.leaf() {
            // The engine has the hash cached, unless it judged something else than this leaf.
            let judged = verdict.certificate.filter(|_| verdict.hidden.is_none());
            let sha1 = judged.unwrap_or_else(|| Sha1::digest(der).into());
            self.certificates.write(tls, sha1, |tls| {
                let Some(certificate) = Certificate::parse(der) else { return };
                describe(tls, &certificate);
                tls.plain("fingerprint", |out| colon_hex(out, &sha1, const_hex::HEX_CHARS_LOWER));
            });
        }
        if let Some(sni) = handshake.sni() {
            tls.text("sni", &String::from_utf8_lossy(sni));
        }
        if let Some(hello) = handshake.client.as_ref().filter(|hello| hello.version.is_some()) {
            let ClientHello { version, ciphers, extensions, groups, point_formats, .. } = hello;
            let ja3 = (0u8, version, ciphers, extensions, groups, point_formats);
            self.hellos.write(tls, ja3, |tls| fingerprint(tls, "ja3", &hello.ja3()));

            self.sorted_extensions.clone_from(extensions);
            self.sorted_extensions.sort_unstable();
            let others = (handshake.transport as u8, hello.highest_version.or(*version), hello.alpn);
            let ja4 = (1u8, others, ciphers, &self.sorted_extensions, &hello.signature_algorithms);
            self.hellos.write(tls, ja4, |tls| tls.word("ja4", &hello.ja4(handshake.transport)));
        }
        if let Some(hello) = &handshake.server {
            self.hellos.write(tls, (2u8, hello), |tls| fingerprint(tls, "ja3s", &hello.ja3s()));
        }
        let negotiated = handshake.server.as_ref().map(|hello| hello.negotiated);
        version(tls, negotiated.or((handshake.transport == Transport::Quic).then_some(0x0304)));
        tunnel(tls, &handshake.route);
    }
}

/// The members of the `tls` object that come from the certificate.
fn describe(tls: &mut Object<'_>, certificate: &Certificate<'_>) {
    tls.text("subject", &certificate.subject.spelled());
    tls.text("issuerdn", &certificate.issuer.spelled());
    tls.plain("serial", |out| colon_hex(out, certificate.serial, const_hex::HEX_CHARS_UPPER));
    validity(tls, certificate.not_before, certificate.not_after);
}

/// The same, with the names as their log spelled them.
fn describe_printed(tls: &mut Object<'_>, printed: &Printed<'_>) {
    tls.text("subject", &printed.subject);
    tls.text("issuerdn", &printed.issuer);
    if printed.spelling != Spelling::Suricata {
        tls.value("spelling", &printed.spelling);
    }
    printed.serial.as_ref().inspect(|serial| tls.text("serial", serial));
    validity(tls, printed.not_before, printed.not_after);
}

fn validity(tls: &mut Object<'_>, not_before: Option<i64>, not_after: Option<i64>) {
    for (name, time) in [("notbefore", not_before), ("notafter", not_after)] {
        let time = time.and_then(|seconds| time::civil(seconds).ok());
        time.inspect(|time| tls.plain(name, |out| _ = DateTimePrinter::new().print_datetime(time, out)));
    }
}

/// Empty for a tunnel whose target is unknown.
fn tunnel(tls: &mut Object<'_>, route: &Route) {
    if let Route::Tunnel(target) = route {
        tls.value("tunnel", &target.as_ref().map(ToString::to_string).unwrap_or_default());
    }
}

fn timestamp(line: &mut Object<'_>, time: Micros) {
    line.plain("timestamp", |out| {
        let whole = time::civil(time::seconds(time)).unwrap_or(jiff::civil::DateTime::ZERO);
        let time = whole.date().at(
            whole.hour(),
            whole.minute(),
            whole.second(),
            1000 * time.rem_euclid(SECOND) as i32,
        );
        _ = DateTimePrinter::new().precision(Some(6)).print_datetime(&time, &mut *out);
        out.extend_from_slice(b"+0000");
    });
}

fn endpoint(line: &mut Object<'_>, [address_name, port_name]: [&str; 2], endpoint: &SocketAddr) {
    line.plain(address_name, |out| {
        match endpoint.ip() {
            IpAddr::V4(address) => address.octets().into_iter().for_each(|octet| {
                out.extend_from_slice(itoa::Buffer::new().format(octet).as_bytes());
                out.push(b'.');
            }),
            // Suricata writes every digit.
            IpAddr::V6(address) => address.segments().into_iter().for_each(|segment| {
                _ = write!(out, "{segment:04x}:");
            }),
        }
        out.pop();
    });
    line.value(port_name, &endpoint.port());
}

fn colon_hex(out: &mut Vec<u8>, bytes: &[u8], alphabet: &[u8; 16]) {
    let spell = |&byte: &u8| [alphabet[usize::from(byte >> 4)], alphabet[usize::from(byte & 15)], b':'];
    let start = out.len();
    out.resize(start + 3 * bytes.len(), 0);
    out[start..].as_chunks_mut().0.iter_mut().zip(bytes).for_each(|(digits, byte)| *digits = spell(byte));
    out.pop_if(|last| *last == b':');
}

fn fingerprint(tls: &mut Object<'_>, name: &str, string: &str) {
    let mut object = tls.object(name);
    object.word("hash", &ja3_hash(string));
    object.word("string", string);
}

fn version(tls: &mut Object<'_>, negotiated: Option<u16>) {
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
    tls.word("version", name);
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
    hash.update([[protocol, 0], low.port().to_be_bytes(), high.port().to_be_bytes()].as_flattened());
    let mut id = [0; 28];
    BASE64_STANDARD.encode_slice(hash.finalize(), &mut id).expect("20 bytes take 28 digits");
    id
}
