//! Lines of the logs that `leafscore score` reads, for a given certificate.

use leafscore_core::x509::{Certificate, Field, Name};
use serde_json::{Map, Value, json};

pub const X509_HEADER: &str = "#separator \\x09\n#path\tx509\n#fields\tts\tfingerprint\tcertificate.version\tcertificate.serial\t\
    certificate.subject\tcertificate.issuer\tcertificate.not_valid_before\tcertificate.not_valid_after\tcertificate.key_alg\t\
    certificate.sig_alg\tcertificate.key_type\tcertificate.key_length\tsan.dns\thost_cert\tclient_cert\n";
pub const CSV_HEADER: &str = "Certificate Chain,JA3,Count\n";

/// Stands in for a hash.
fn id(number: usize) -> String {
    format!("{number:040x}")
}

fn serial(certificate: &Certificate<'_>, separator: &str) -> String {
    certificate.serial.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(separator)
}

fn dates(certificate: &Certificate<'_>) -> [i64; 2] {
    [certificate.not_before, certificate.not_after].map(Option::unwrap_or_default)
}

fn reversed(name: &Name<'_>) -> String {
    let text = name.to_string();
    text.rsplit(", ").collect::<Vec<_>>().join(",").replace(['\t', '\n'], " ")
}

pub fn eve(number: usize, certificate: &Certificate<'_>) -> String {
    let epoch = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);
    let [start, end] =
        dates(certificate).map(|time| (epoch + jiff::SignedDuration::from_secs(time)).to_string());
    let tls = json!({
        "subject": certificate.subject.to_string(), "issuerdn": certificate.issuer.to_string(),
        "serial": serial(certificate, ":"), "fingerprint": id(number), "version": "TLS 1.2",
        "notbefore": start, "notafter": end,
        "ja3": {"hash": id(number)[8..], "string": "771,49195-49199-49196-49200-52393-52392-156-157-47-53,0-23-65281-10-11-35-16-5-13,29-23-24,0"},
    });
    let line = json!({
        "timestamp": "2026-06-01T12:00:00.000000+0000", "flow_id": number, "event_type": "tls", "proto": "TCP",
        "src_ip": "10.0.0.1", "src_port": 1024 + number % 60_000, "dest_ip": "203.0.113.7", "dest_port": 443, "tls": tls,
    });
    format!("{line}\n")
}

pub fn x509_tsv(number: usize, certificate: &Certificate<'_>) -> String {
    let (subject, issuer) = (reversed(&certificate.subject), reversed(&certificate.issuer));
    let [start, end] = dates(certificate);
    let rest =
        format!("{start}.000000\t{end}.000000\trsaEncryption\tsha256WithRSAEncryption\trsa\t2048\t-\tT\tF");
    format!(
        "1780315200.000000\t{}\t3\t{}\t{subject}\t{issuer}\t{rest}\n",
        id(number),
        serial(certificate, "")
    )
}

pub fn x509_json(number: usize, certificate: &Certificate<'_>) -> String {
    let line = json!({
        "ts": 1_780_315_200.0, "fingerprint": id(number), "certificate.version": 3, "certificate.serial": serial(certificate, ""),
        "certificate.subject": reversed(&certificate.subject), "certificate.issuer": reversed(&certificate.issuer),
        "certificate.not_valid_before": dates(certificate)[0] as f64, "certificate.not_valid_after": dates(certificate)[1] as f64,
        "certificate.key_alg": "rsaEncryption", "certificate.sig_alg": "sha256WithRSAEncryption", "host_cert": true, "client_cert": false,
    });
    format!("{line}\n")
}

pub fn csv(number: usize, certificate: &Certificate<'_>) -> String {
    let labels = [
        (Field::Country, "C"),
        (Field::State, "ST"),
        (Field::Locality, "L"),
        (Field::Organization, "O"),
        (Field::Unit, "OU"),
        (Field::CommonName, "CN"),
    ];
    let mut leaf = Map::new();
    for (role, name) in [("Subject", &certificate.subject), ("Issuer", &certificate.issuer)] {
        for (field, label) in labels {
            let value = name.values().find(|value| value.0 == field).map_or("", |value| value.1);
            leaf.insert(format!("TLSServerCert{role}_{label}"), value.into());
        }
    }
    leaf.insert("TLSServerCertIssuedDate".into(), (dates(certificate)[0] - number as i64).into());
    leaf.insert("TLSServerCertExpiryDate".into(), dates(certificate)[1].into());
    let chain = Value::from(vec![leaf]).to_string().replace('"', "\"\"");
    format!("\"{chain}\",\"771,49195-49199,0-23,29-23,0\",1200\n")
}

pub type Line = fn(usize, &Certificate<'_>) -> String;

/// Each format's name, header and line.
pub const FORMATS: [(&str, &str, Line); 4] = [
    ("eve.json", "", eve),
    ("x509.log", X509_HEADER, x509_tsv),
    ("x509.json", "", x509_json),
    ("imda.csv", CSV_HEADER, csv),
];

/// A row of ssl.log as Zeek's JSON has it, which refers to the x509.log row of the same number.
pub fn ssl(number: usize) -> Value {
    json!({
        "ts": 1_780_315_200.0 + number as f64, "uid": format!("C{number}"), "id.orig_h": "10.0.0.1",
        "id.orig_p": 1024 + number % 60_000, "id.resp_h": format!("203.0.113.{}", 1 + number % 250), "id.resp_p": 443,
        "version": "TLSv12", "cipher": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "curve": "x25519",
        "server_name": format!("host{number}.example"), "resumed": false, "established": true, "ssl_history": "CsxknGIi",
        "cert_chain_fps": [id(number), id(usize::MAX)], "client_cert_chain_fps": [], "sni_matches_cert": false,
    })
}

/// Rows as JSON lines.
pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// Flat rows in Zeek's own format, with the columns that any of them has.
pub fn table(rows: &[Value], separator: char) -> String {
    let names: std::collections::BTreeSet<_> =
        rows.iter().flat_map(Value::as_object).flat_map(Map::keys).collect();
    let escaped = format!("\\x{:02x}", u32::from(separator));
    let line = |cells: Vec<String>| {
        cells
            .iter()
            .map(|cell| cell.replace(separator, &escaped))
            .collect::<Vec<_>>()
            .join(&separator.to_string())
            + "\n"
    };
    let header = line(["#fields".into()].into_iter().chain(names.iter().map(ToString::to_string)).collect());
    let rows: String =
        rows.iter().map(|row| line(names.iter().map(|&name| cell(&row[name])).collect())).collect();
    format!("#separator {escaped}\n{header}{rows}")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Bool(flag) => if *flag { "T" } else { "F" }.into(),
        Value::String(text) if text.is_empty() => "(empty)".into(),
        Value::String(text) => text.replace('\\', "\\\\"),
        Value::Array(items) if items.is_empty() => "(empty)".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// The same members under other names. A dot in a new name opens an object if `nests`, and no name drops one.
pub fn respell(row: &Value, nests: bool, name: &dyn Fn(&str) -> Option<String>) -> Value {
    let mut out = json!({});
    let mut members: Vec<_> =
        row.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value)).collect();
    while let Some((path, value)) = members.pop() {
        match (value.as_object(), name(&path)) {
            (Some(inner), _) => {
                members.extend(inner.iter().map(|(key, value)| (format!("{path}.{key}"), value)))
            }
            (None, Some(new)) if nests => {
                *new.split('.').fold(&mut out, |object, part| &mut object[part]) = value.clone()
            }
            (None, Some(new)) => out[new] = value.clone(),
            (None, None) => {}
        }
    }
    out
}
