//! One certificate or connection, from any input.

use crate::capture::{Micros, SECOND, Volume};
use leafscore_core::{Chain, ClientHello, Handshake, Hidden, Route, Verdict, ja3_hash, logged::Printed};
use std::{borrow::Cow, net::SocketAddr, sync::Arc};

#[derive(Clone, Debug, Default)]
pub enum Evidence<'a> {
    Whole(Cow<'a, Chain>),
    /// What a log prints of it.
    Fields(Printed<'a>),
    /// The certificate is the x509.log row with the record's `id`.
    #[default]
    Elsewhere,
    Hidden(Hidden),
}

impl Evidence<'_> {
    pub fn whole(chain: Chain) -> Self {
        Self::Whole(Cow::Owned(chain))
    }

    pub fn into_owned(self) -> Evidence<'static> {
        match self {
            Self::Whole(chain) => Evidence::Whole(own(chain)),
            Self::Elsewhere => Evidence::Elsewhere,
            Self::Hidden(why) => Evidence::Hidden(why),
            Self::Fields(printed) => Evidence::Fields(printed.into_owned()),
        }
    }
}

/// A connection, or a certificate seen in none. What its input does not tell is `None`.
#[derive(Clone, Debug, Default)]
pub struct Record<'a> {
    /// Its input, for as long as it borrows from that.
    pub file: &'a str,
    /// Zero where the input has no lines.
    pub line: u64,
    pub time: Option<Micros>,
    /// Its port is zero where the input has only the address.
    pub client: Option<SocketAddr>,
    pub server: Option<SocketAddr>,
    pub sni: Option<Cow<'a, str>>,
    /// The client is known to have asked for no name. A log without that column does not know.
    pub is_nameless: bool,
    pub sensor: Option<Cow<'a, str>>,
    /// The certificate's hash, or Zeek's file ID, as the log has it.
    pub id: Option<Cow<'a, str>>,
    /// A number that other events of the connection share, such as a hash of Zeek's `uid`.
    pub flow: Option<u64>,
    /// The connections that it stands for: none for a row of x509.log, or for a probe.
    pub count: u64,
    /// The latest of them, where it is a database's sum.
    pub last: Option<Micros>,
    /// In a tunnel, `server` is the proxy.
    pub route: Route,
    /// The JA3 hash as a log gives it. [`Self::fingerprints`] has a capture's too.
    pub ja3: Option<Cow<'a, str>>,
    pub ja3_string: Option<Cow<'a, str>>,
    pub ja4: Option<Cow<'a, str>>,
    /// What the whole connection carried, where an earlier row told it.
    pub volume: Option<Volume>,
    /// Its input tells what it carried only when it has ended.
    pub is_open: bool,
    /// It is a probe's, which was shown another certificate than the client.
    pub is_decoy: bool,
    /// What a sensor or the collector made of it.
    pub verdict: Option<Box<Verdict>>,
    pub handshake: Option<Arc<Handshake>>,
    pub evidence: Evidence<'a>,
}

impl<'a> Record<'a> {
    /// One sighting, of which nothing else is known.
    pub fn new(line: u64, evidence: Evidence<'a>) -> Self {
        Self { line, count: 1, evidence, ..Self::default() }
    }

    pub fn of_handshake(
        time: Micros,
        client: Option<SocketAddr>,
        server: SocketAddr,
        handshake: &'a Arc<Handshake>,
    ) -> Self {
        let shown = Evidence::Whole(Cow::Borrowed(&handshake.chain));
        Self {
            time: Some(time),
            client,
            server: Some(server),
            sni: handshake
                .sni()
                .map(|sni| str::from_utf8(sni).map_or_else(|_| String::from_utf8_lossy(sni), Cow::from)),
            is_nameless: handshake.client.as_ref().is_some_and(|hello| hello.sni.is_none()),
            route: handshake.route.clone(),
            handshake: Some(handshake.clone()),
            ..Self::new(0, handshake.hidden.map_or(shown, Evidence::Hidden))
        }
    }

    /// Its time in Unix seconds.
    pub fn seconds(&self) -> Option<i64> {
        self.time.map(|time| time.div_euclid(SECOND))
    }

    /// Whether it is one visit of a client to a server, and so something to learn from.
    pub fn is_one_connection(&self) -> bool {
        self.count == 1 && self.last.is_none() && self.server.is_some()
    }

    /// Whether it is what `probe` found on a server. Its client is then the probing host.
    pub fn is_probe(&self) -> bool {
        self.count == 0 && self.server.is_some()
    }

    /// The client's JA3 hash and JA4.
    pub fn fingerprints(&self) -> [Option<Cow<'_, str>>; 2] {
        let Some(handshake) = &self.handshake else {
            return [&self.ja3, &self.ja4].map(|text| text.as_deref().map(Cow::from));
        };
        let hello = handshake.client.as_ref().filter(|hello| hello.version.is_some());
        [
            hello.map(|hello| ja3_hash(&hello.ja3()).to_string().into()),
            hello.map(|hello| hello.ja4(handshake.transport).into()),
        ]
    }

    /// The handshake that was captured, or as much of one as the log tells.
    pub(crate) fn handshake(&self) -> Cow<'_, Handshake> {
        if let Some(captured) = &self.handshake {
            return Cow::Borrowed(captured);
        }
        // A hello without a name says that the client gave none, which a log may not know.
        let client = (self.sni.is_some() || self.is_nameless).then(|| ClientHello {
            sni: self.sni.as_deref().map(Vec::from),
            ..self.ja3_string.as_deref().and_then(ClientHello::from_ja3).unwrap_or_default()
        });
        let (chain, hidden) = match &self.evidence {
            Evidence::Whole(chain) => (Chain::clone(chain), None),
            Evidence::Hidden(why) => (Chain::default(), Some(*why)),
            _ => (Chain::default(), Some(Hidden::Incomplete)),
        };
        Cow::Owned(Handshake { client, chain, hidden, route: self.route.clone(), ..Handshake::default() })
    }

    pub fn into_owned(self) -> Record<'static> {
        Record {
            file: "",
            line: self.line,
            time: self.time,
            client: self.client,
            server: self.server,
            sni: self.sni.map(own),
            is_nameless: self.is_nameless,
            sensor: self.sensor.map(own),
            id: self.id.map(own),
            flow: self.flow,
            count: self.count,
            last: self.last,
            route: self.route,
            ja3: self.ja3.map(own),
            ja3_string: self.ja3_string.map(own),
            ja4: self.ja4.map(own),
            volume: self.volume,
            is_open: self.is_open,
            is_decoy: self.is_decoy,
            verdict: self.verdict,
            handshake: self.handshake,
            evidence: self.evidence.into_owned(),
        }
    }
}

fn own<T: ToOwned + ?Sized>(borrowed: Cow<'_, T>) -> Cow<'static, T> {
    Cow::Owned(borrowed.into_owned())
}
