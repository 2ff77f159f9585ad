//! Zeek's x509.log and ssl.log.

use super::{Evidence, Printed, Record, Spelling, decode_chain, endpoint, time, why_hidden};
use leafscore_capture::Micros;
use std::borrow::Cow;

/// The columns that matter, from either log in either format.
#[derive(Default)]
pub struct Row<'a> {
    pub time: Option<Micros>,
    pub client: (Option<Cow<'a, str>>, Option<u16>),
    pub server: (Option<Cow<'a, str>>, Option<u16>),
    pub sni: Option<Cow<'a, str>>,
    pub sensor: Option<Cow<'a, str>>,
    pub version: Option<Cow<'a, str>>,
    pub is_resumed: bool,
    /// x509.log's own ID, or the first of ssl.log's chain.
    pub id: Option<Cow<'a, str>>,
    /// A CA's certificate or a client's, which says nothing of the server.
    pub is_not_a_leaf: bool,
    pub base64: Option<Cow<'a, str>>,
    pub subject: Option<Cow<'a, str>>,
    pub printed: Printed<'a>,
}

impl<'a> Row<'a> {
    pub fn into_record(self, line: u64) -> Result<Option<Record<'a>>, String> {
        let is_connection = self.server.0.is_some();
        let evidence = match (self.base64, self.subject) {
            _ if self.is_not_a_leaf => return Ok(None),
            (Some(base64), _) => decode_chain([&*base64].into_iter())?,
            _ if is_connection && self.id.is_some() => Evidence::Elsewhere,
            (_, None) if is_connection => {
                Evidence::Hidden(why_hidden(self.version.as_deref(), self.is_resumed))
            }
            // Zeek logs an empty name as unset.
            (_, subject) => Evidence::Fields(Printed {
                subject: subject.unwrap_or_default(),
                spelling: Spelling::Zeek,
                ..self.printed
            }),
        };
        let [client, server] =
            [self.client, self.server].map(|(address, port)| endpoint(address.as_deref(), port));
        let Self { time, sni, sensor, id, .. } = self;
        Ok(Some(Record {
            time,
            client,
            server,
            sni,
            sensor,
            id,
            count: is_connection.into(),
            ..Record::new(line, evidence)
        }))
    }
}

type Setter = for<'a> fn(&mut Row<'a>, Cow<'a, str>) -> Result<(), String>;

/// A header may come again, as in logs that were joined or are followed through rotation.
#[derive(Default)]
pub struct Tsv {
    columns: Vec<Option<Setter>>,
}

impl Tsv {
    pub fn parse<'a>(&mut self, number: u64, line: &'a str) -> Result<Option<Record<'a>>, String> {
        if let Some(names) = line.strip_prefix("#fields") {
            let is_ours = names.contains("certificate.subject") || names.contains("cert_chain_f");
            self.columns = names.split_whitespace().map(setter).filter(|_| is_ours).collect();
        }
        if line.starts_with('#') || self.columns.is_empty() {
            return Ok(None);
        }
        let (mut row, mut cells) = (Row::default(), line.split('\t'));
        for (column, setter) in self.columns.iter().enumerate() {
            let cell = cells
                .next()
                .ok_or_else(|| format!("{column} columns, where the header has {}", self.columns.len()))?;
            if let Some(set) = setter.filter(|_| !matches!(cell, "-" | "" | "(empty)")) {
                set(&mut row, unescape(cell))?;
            }
        }
        row.into_record(number)
    }
}

fn setter(column: &str) -> Option<Setter> {
    macro_rules! set {
        (|$row:ident, $cell:ident| $assignment:expr) => {
            |$row, $cell| {
                $assignment;
                Ok(())
            }
        };
    }
    Some(match column {
        "ts" => set!(|row, cell| row.time = Some(time::parse(&cell)?)),
        "id.orig_h" => set!(|row, cell| row.client.0 = Some(cell)),
        "id.orig_p" => set!(|row, cell| row.client.1 = cell.parse().ok()),
        "id.resp_h" => set!(|row, cell| row.server.0 = Some(cell)),
        "id.resp_p" => set!(|row, cell| row.server.1 = cell.parse().ok()),
        "server_name" => set!(|row, cell| row.sni = Some(cell)),
        "_system_name" => set!(|row, cell| row.sensor = Some(cell)),
        "version" => set!(|row, cell| row.version = Some(cell)),
        "resumed" => set!(|row, cell| row.is_resumed = cell == "T"),
        "id" | "fingerprint" => set!(|row, cell| row.id = Some(cell)),
        "cert_chain_fps" | "cert_chain_fuids" => {
            set!(|row, cell| row.id = cell.split(',').next().map(|first| first.to_owned().into()))
        }
        "host_cert" => set!(|row, cell| row.is_not_a_leaf |= cell == "F"),
        "client_cert" => set!(|row, cell| row.is_not_a_leaf |= cell == "T"),
        "cert" => set!(|row, cell| row.base64 = Some(cell)),
        "certificate.subject" | "subject" => set!(|row, cell| row.subject = Some(cell)),
        "certificate.issuer" | "issuer" => set!(|row, cell| row.printed.issuer = cell),
        "certificate.serial" => set!(|row, cell| row.printed.serial = Some(cell)),
        "certificate.not_valid_before" => {
            set!(|row, cell| row.printed.not_before = Some(time::seconds(time::parse(&cell)?)))
        }
        "certificate.not_valid_after" => {
            set!(|row, cell| row.printed.not_after = Some(time::seconds(time::parse(&cell)?)))
        }
        _ => return None,
    })
}

/// Zeek's TSV writes `\\` for a backslash and `\xHH` for a separator or an odd byte.
fn unescape(cell: &str) -> Cow<'_, str> {
    if !cell.contains('\\') {
        return cell.into();
    }
    let (mut bytes, mut rest) = (Vec::new(), cell.as_bytes());
    loop {
        rest = match rest {
            [b'\\', b'x', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                bytes.extend(const_hex::decode([*high, *low]).unwrap_or_default());
                rest
            }
            [b'\\', byte @ b'\\', rest @ ..] | [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return String::from_utf8_lossy(&bytes).into_owned().into(),
        };
    }
}
