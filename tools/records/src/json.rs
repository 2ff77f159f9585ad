//! JSON lines: Suricata's EVE, Zeek's logs, and flat records of a certificate.

use super::{Evidence, Printed, Record, Spelling, decode_chain, endpoint, time, why_hidden, zeek::Row};
use leafscore_capture::Micros;
use serde::{Deserialize, de};
use std::borrow::Cow;

/// A `Cow` inside an `Option` or a `Vec` would always be copied.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Time(Micros);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a time")]
        enum Written<'a> {
            Text(&'a str),
            Number(f64),
            Escaped(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Number(number) => Ok(time::from_number(number)),
            Written::Text(text) => time::parse(text),
            Written::Escaped(text) => time::parse(&text),
        }
        .map(Self)
        .map_err(de::Error::custom)
    }
}

/// Exports from other tools hold ports as text, or as fractions.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Port(u16);

impl TryFrom<serde_json::Value> for Port {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let port = number.filter(|&number| number == f64::from(number as u16));
        port.map(|port| Self(port as u16)).ok_or_else(|| format!("{value} is not a port"))
    }
}

/// EVE's `tls` object.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Tls<'a> {
    subject: Option<Text<'a>>,
    issuerdn: Option<Text<'a>>,
    serial: Option<Text<'a>>,
    fingerprint: Option<Text<'a>>,
    sni: Option<Text<'a>>,
    version: Option<Text<'a>>,
    notbefore: Option<Time>,
    notafter: Option<Time>,
    session_resumed: Option<bool>,
    certificate: Option<Text<'a>>,
    chain: Option<Vec<Text<'a>>>,
}

/// The keys of all three kinds, so that a line is parsed once.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    event_type: Option<Text<'a>>,
    tls: Option<Tls<'a>>,
    #[serde(alias = "ts", alias = "observed")]
    timestamp: Option<Time>,
    #[serde(alias = "id.orig_h")]
    src_ip: Option<Text<'a>>,
    #[serde(alias = "id.orig_p")]
    src_port: Option<Port>,
    #[serde(alias = "id.resp_h")]
    dest_ip: Option<Text<'a>>,
    #[serde(alias = "id.resp_p")]
    dest_port: Option<Port>,
    #[serde(alias = "_system_name")]
    host: Option<Text<'a>>,
    #[serde(alias = "server_name")]
    sni: Option<Text<'a>>,
    version: Option<serde_json::Value>,
    established: Option<bool>,
    resumed: Option<bool>,
    #[serde(alias = "cert_chain_fuids")]
    cert_chain_fps: Option<Vec<Text<'a>>>,
    #[serde(alias = "sha1", alias = "sha256")]
    fingerprint: Option<Text<'a>>,
    id: Option<Text<'a>>,
    host_cert: Option<bool>,
    client_cert: Option<bool>,
    cert: Option<Text<'a>>,
    chain: Option<Vec<Text<'a>>>,
    #[serde(alias = "certificate.subject")]
    subject: Option<Text<'a>>,
    #[serde(alias = "certificate.issuer")]
    issuer: Option<Text<'a>>,
    #[serde(alias = "certificate.serial")]
    serial: Option<Text<'a>>,
    #[serde(alias = "certificate.not_valid_before")]
    not_valid_before: Option<Time>,
    #[serde(alias = "certificate.not_valid_after")]
    not_valid_after: Option<Time>,
    not_before: Option<Time>,
    not_after: Option<Time>,
}

fn text(text: Option<Text<'_>>) -> Option<Cow<'_, str>> {
    text.map(|text| text.0)
}

fn seconds(time: Option<Time>) -> Option<i64> {
    time.map(|time| time::seconds(time.0))
}

/// `None` for a record of another kind, such as EVE's `dns` or a row of conn.log.
pub fn parse(number: u64, line: &str) -> Result<Option<Record<'_>>, String> {
    let has = |key: &str| line.contains(key);
    let is_other_kind = || match has("\"event_type\"") {
        true => !has("\"tls\""),
        false => has("\"ts\"") && !has("\"certificate.") && !has("\"established\""),
    };
    let line: Line<'_> = match serde_json::from_str(line) {
        Ok(line) => line,
        Err(_) if line.starts_with('#') => return Ok(None),
        // Other events use some of these keys for other things.
        Err(error) if error.is_data() && is_other_kind() => return Ok(None),
        Err(error) => return Err(error.to_string().replace(" at line 1 column", " at column")),
    };
    let time = line.timestamp.map(|time| time.0);
    let (client, server) = (
        (text(line.src_ip), line.src_port.map(|port| port.0)),
        (text(line.dest_ip), line.dest_port.map(|port| port.0)),
    );
    let is_tls = line.event_type.map(|kind| kind.0.trim().eq_ignore_ascii_case("tls"));
    let (evidence, id, sni) = match (is_tls, line.tls, line.chain) {
        (Some(true) | None, Some(tls), _) => {
            let evidence = match (
                tls.chain.filter(|chain| !chain.is_empty()).or(tls.certificate.map(|leaf| vec![leaf])),
                text(tls.subject),
            ) {
                (Some(chain), _) => decode_chain(chain.iter().map(|text| &*text.0))?,
                (None, None) => Evidence::Hidden(why_hidden(
                    text(tls.version).as_deref(),
                    tls.session_resumed == Some(true),
                )),
                (None, Some(subject)) => Evidence::Fields(Printed {
                    subject,
                    issuer: text(tls.issuerdn).ok_or("the tls object has a subject but no issuerdn")?,
                    spelling: Spelling::Suricata,
                    serial: text(tls.serial),
                    not_before: seconds(tls.notbefore),
                    not_after: seconds(tls.notafter),
                }),
            };
            (evidence, tls.fingerprint, tls.sni)
        }
        (Some(_), ..) => return Ok(None),
        (None, None, Some(chain)) => (decode_chain(chain.iter().map(|text| &*text.0))?, None, line.sni),
        (None, None, None)
            if line.established.is_some() || line.not_valid_before.is_some() || line.cert.is_some() =>
        {
            let row = Row {
                time,
                client,
                server,
                sni: text(line.sni),
                sensor: text(line.host),
                version: line.version.and_then(|version| Some(version.as_str()?.to_owned().into())),
                is_resumed: line.resumed == Some(true),
                id: text(
                    line.cert_chain_fps
                        .and_then(|chain| chain.into_iter().next())
                        .or(line.fingerprint)
                        .or(line.id),
                ),
                is_not_a_leaf: line.host_cert == Some(false) || line.client_cert == Some(true),
                base64: text(line.cert),
                subject: text(line.subject),
                printed: Printed {
                    issuer: text(line.issuer).unwrap_or_default(),
                    serial: text(line.serial),
                    not_before: seconds(line.not_valid_before),
                    not_after: seconds(line.not_valid_after),
                    ..Printed::default()
                },
            };
            return row.into_record(number);
        }
        (None, None, None) if is_other_kind() => return Ok(None),
        (None, None, None) => {
            let (subject, issuer) = text(line.subject)
                .zip(text(line.issuer))
                .ok_or("not a record of EVE, x509.log or ssl.log")?;
            let [not_before, not_after] = [line.not_before, line.not_after].map(seconds);
            let printed = Printed {
                subject,
                issuer,
                spelling: Spelling::Suricata,
                serial: text(line.serial),
                not_before,
                not_after,
            };
            (Evidence::Fields(printed), line.fingerprint, line.sni)
        }
    };
    let [client, server] = [client, server].map(|(address, port)| endpoint(address.as_deref(), port));
    Ok(Some(Record {
        time,
        client,
        server,
        sni: text(sni),
        sensor: text(line.host),
        id: text(id),
        ..Record::new(number, evidence)
    }))
}
