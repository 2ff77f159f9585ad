//! One certificate or connection, from any input.

use leafscore_capture::{Connection, Micros};
use leafscore_core::{Chain, Hidden, Route, Verdict, logged::Printed};
use sha1::{Digest, Sha1};
use std::{borrow::Cow, net::SocketAddr};

#[derive(Clone, Debug)]
pub enum Evidence<'a> {
    Whole(Chain),
    Fields(Printed<'a>),
    /// The certificate is the x509.log row with the record's `id`.
    Elsewhere,
    Hidden(Hidden),
}

impl Evidence<'_> {
    pub fn into_owned(self) -> Evidence<'static> {
        match self {
            Self::Whole(chain) => Evidence::Whole(chain),
            Self::Elsewhere => Evidence::Elsewhere,
            Self::Hidden(why) => Evidence::Hidden(why),
            Self::Fields(Printed { subject, issuer, spelling, serial, not_before, not_after }) => {
                Evidence::Fields(Printed {
                    subject: own(subject),
                    issuer: own(issuer),
                    serial: serial.map(own),
                    spelling,
                    not_before,
                    not_after,
                })
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// Zero where the input has no lines.
    pub line: u64,
    pub time: Option<Micros>,
    pub client: Option<SocketAddr>,
    pub server: Option<SocketAddr>,
    pub sni: Option<Cow<'a, str>>,
    pub sensor: Option<Cow<'a, str>>,
    /// The certificate's hash, or Zeek's file ID, as the log has it.
    pub id: Option<Cow<'a, str>>,
    /// The connections that it stands for. x509.log lists a certificate, and so stands for none.
    pub count: u64,
    /// The latest of them, where they are several.
    pub last: Option<Micros>,
    /// In a tunnel, `server` is the proxy.
    pub route: Route,
    /// The JA3 hash.
    pub ja3: Option<Cow<'a, str>>,
    pub ja4: Option<Cow<'a, str>>,
    /// What a sensor or the collector made of it.
    pub verdict: Option<Box<Verdict>>,
    pub evidence: Evidence<'a>,
}

impl<'a> Record<'a> {
    pub fn new(line: u64, evidence: Evidence<'a>) -> Self {
        Self {
            line,
            time: None,
            client: None,
            server: None,
            sni: None,
            sensor: None,
            id: None,
            count: 1,
            last: None,
            route: Route::Direct,
            ja3: None,
            ja4: None,
            verdict: None,
            evidence,
        }
    }

    pub fn of_connection(connection: &Connection) -> Self {
        let Connection { time, client, server, handshake, .. } = connection;
        let sni = handshake.sni().map(|sni| own(String::from_utf8_lossy(sni)));
        let (time, client, server) = (Some(*time), Some(*client), Some(*server));
        let evidence = handshake.hidden.map_or(Evidence::Whole(handshake.chain.clone()), Evidence::Hidden);
        Self { time, client, server, sni, route: handshake.route.clone(), ..Self::new(0, evidence) }
    }

    pub fn seconds(&self) -> Option<i64> {
        self.time.map(super::time::seconds)
    }

    /// What tells this certificate from others: the log's hash, else our own.
    pub fn certificate_id(&self) -> Option<String> {
        match (&self.id, &self.evidence) {
            (_, Evidence::Hidden(_)) => None,
            (Some(id), _) if id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':') => {
                Some(id.replace(':', "").to_ascii_lowercase())
            }
            (Some(id), _) => Some(id.to_string()),
            (None, Evidence::Whole(chain)) => chain.leaf().map(|der| const_hex::encode(Sha1::digest(der))),
            (None, Evidence::Fields(printed)) => Some(format!(
                "fields-{}",
                const_hex::encode(&Sha1::digest(serde_json::to_vec(printed).ok()?)[..12])
            )),
            (None, Evidence::Elsewhere) => None,
        }
    }

    /// The same for a record that is read again, from whichever copy of its file.
    pub fn identity(&self) -> i64 {
        let Self { time, client, server, sni, sensor, count, .. } = self;
        // Without a time, only its place in the file tells a record from a like one.
        let line = time.is_none().then_some(self.line);
        let facts =
            serde_json::to_vec(&(time, line, client, server, sni, sensor, count, self.certificate_id()))
                .unwrap_or_default();
        i64::from_le_bytes(*Sha1::digest(facts).first_chunk().expect("a hash has twenty bytes"))
    }

    pub fn into_owned(self) -> Record<'static> {
        let Self {
            line,
            time,
            client,
            server,
            sni,
            sensor,
            id,
            count,
            last,
            route,
            ja3,
            ja4,
            verdict,
            evidence,
        } = self;
        let [sni, sensor, id, ja3, ja4] = [sni, sensor, id, ja3, ja4].map(|text| text.map(own));
        Record {
            line,
            time,
            client,
            server,
            sni,
            sensor,
            id,
            count,
            last,
            route,
            ja3,
            ja4,
            verdict,
            evidence: evidence.into_owned(),
        }
    }
}

fn own(text: Cow<'_, str>) -> Cow<'static, str> {
    text.into_owned().into()
}
