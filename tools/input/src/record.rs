//! One certificate or connection, from any input.

use crate::capture::{Connection, Micros};
use leafscore_core::{Chain, Handshake, Hidden, Route, Verdict, ja3_hash, logged::Printed};
use sha1::{Digest, Sha1};
use std::{borrow::Cow, net::SocketAddr};

/// What a record shows of the server's certificate.
#[derive(Clone, Debug)]
pub enum Evidence<'a> {
    /// The certificate itself, and any that came with it.
    Whole(Chain),
    /// What a log prints of it.
    Fields(Printed<'a>),
    /// The certificate is the x509.log row with the record's `id`.
    Elsewhere,
    /// Nothing, for this reason.
    Hidden(Hidden),
}

impl Evidence<'_> {
    /// Copies what it borrows from its input.
    pub fn into_owned(self) -> Evidence<'static> {
        match self {
            Self::Whole(chain) => Evidence::Whole(chain),
            Self::Elsewhere => Evidence::Elsewhere,
            Self::Hidden(why) => Evidence::Hidden(why),
            Self::Fields(printed) => Evidence::Fields(printed.into_owned()),
        }
    }
}

/// A connection, or a certificate seen in none. What its input does not tell is `None`.
#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// Zero where the input has no lines.
    pub line: u64,
    /// When the connection began.
    pub time: Option<Micros>,
    /// Its port is zero where the input has only the address.
    pub client: Option<SocketAddr>,
    /// Likewise.
    pub server: Option<SocketAddr>,
    /// The name that the client asked for.
    pub sni: Option<Cow<'a, str>>,
    /// The client is known to have asked for no name. A log without that column does not know.
    pub is_nameless: bool,
    /// The name of the sensor that saw it.
    pub sensor: Option<Cow<'a, str>>,
    /// The certificate's hash, or Zeek's file ID, as the log has it.
    pub id: Option<Cow<'a, str>>,
    /// A hash of Zeek's `uid` or Suricata's `flow_id`, which other events of the connection share.
    pub flow: Option<u64>,
    /// The connections that it stands for. x509.log lists a certificate, and so stands for none.
    pub count: u64,
    /// The latest of them, where they are several.
    pub last: Option<Micros>,
    /// In a tunnel, `server` is the proxy.
    pub route: Route,
    /// The JA3 hash.
    pub ja3: Option<Cow<'a, str>>,
    /// The JA4 fingerprint.
    pub ja4: Option<Cow<'a, str>>,
    /// What a sensor or the collector made of it.
    pub verdict: Option<Box<Verdict>>,
    /// All that a capture showed.
    pub handshake: Option<Box<Handshake>>,
    /// What it shows of the certificate.
    pub evidence: Evidence<'a>,
}

impl<'a> Record<'a> {
    /// One sighting, of which nothing else is known.
    pub fn new(line: u64, evidence: Evidence<'a>) -> Self {
        Self {
            line,
            time: None,
            client: None,
            server: None,
            sni: None,
            is_nameless: false,
            sensor: None,
            id: None,
            flow: None,
            count: 1,
            last: None,
            route: Route::Direct,
            ja3: None,
            ja4: None,
            verdict: None,
            handshake: None,
            evidence,
        }
    }

    /// A captured connection.
    pub fn of_connection(connection: &Connection) -> Self {
        let Connection { time, client, server, handshake, .. } = connection;
        let hello = handshake.client.as_ref();
        let evidence =
            handshake.hidden.map_or_else(|| Evidence::Whole(handshake.chain.clone()), Evidence::Hidden);
        Self {
            time: Some(*time),
            client: Some(*client),
            server: Some(*server),
            sni: handshake.sni().map(|sni| own(String::from_utf8_lossy(sni))),
            is_nameless: hello.is_some_and(|hello| hello.sni.is_none()),
            route: handshake.route.clone(),
            ja3: hello.map(|hello| ja3_hash(&hello.ja3()).to_string().into()),
            ja4: hello.map(|hello| hello.ja4(handshake.transport).into()),
            handshake: Some(handshake.clone().into()),
            ..Self::new(0, evidence)
        }
    }

    /// Its time in Unix seconds.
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

    /// The same for a record that is read again, from whichever copy of its file. Databases store it.
    pub fn identity(&self) -> i64 {
        let Self { time, client, server, sni, sensor, count, .. } = self;
        // Without a time, only its place in the file tells a record from a like one.
        let line = time.is_none().then_some(self.line);
        let facts =
            serde_json::to_vec(&(time, line, client, server, sni, sensor, count, self.certificate_id()))
                .unwrap_or_default();
        i64::from_le_bytes(*Sha1::digest(facts).first_chunk().expect("a hash has twenty bytes"))
    }

    /// Copies what it borrows from its input.
    pub fn into_owned(self) -> Record<'static> {
        let Self {
            line,
            time,
            client,
            server,
            is_nameless,
            flow,
            count,
            last,
            route,
            verdict,
            handshake,
            ..
        } = self;
        let [sni, sensor, id, ja3, ja4] =
            [self.sni, self.sensor, self.id, self.ja3, self.ja4].map(|text| text.map(own));
        let evidence = self.evidence.into_owned();
        Record {
            line,
            time,
            client,
            server,
            sni,
            is_nameless,
            sensor,
            id,
            flow,
            count,
            last,
            route,
            ja3,
            ja4,
            verdict,
            handshake,
            evidence,
        }
    }
}

fn own(text: Cow<'_, str>) -> Cow<'static, str> {
    text.into_owned().into()
}
