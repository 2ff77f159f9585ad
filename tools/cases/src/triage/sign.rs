//! Signs order the rows, and never change a score.

use std::fmt;

/// A fact that moves a server up or down among those of its verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    /// No SNI, or one that no public CA would certify. It weighs by what else is known.
    NoName(f32),
    /// Neither 443 nor the port of a well-known service.
    OddPort(u16),
    /// The visits of its busiest client.
    Repeated(u64),
    /// The seconds between that client's visits.
    Regular(u32),
    /// Its clients, and all of the input's.
    FewClients(usize, usize),
    /// The number of addresses that showed its home-made certificate.
    SharedCertificate(usize),
    /// No other name in the input is under its domain.
    LoneDomain,
    /// Its clients' one fingerprint went to no other address.
    RareFingerprint,
    /// No hello offered an application protocol, as a browser's does.
    NoAlpn,
    /// It is suspicious only because its name resembles phishing.
    PhishingName,
    /// Its clients, and all of the input's.
    ManyClients(usize, usize),
    /// The number of servers in the input under its domain.
    CommonDomain(usize),
    /// A CA issued its benign certificate, perhaps to a named organisation.
    Issued {
        /// Whether the subject has an O.
        to_organisation: bool,
    },
    /// An ordinary product minted its certificate.
    Maker,
    /// It is a large public DNS resolver.
    Resolver,
    /// It is in the home network.
    Inside,
    /// It is in the home network, and its clients are not.
    Inbound,
    /// It is on its client's own machine.
    Loopback,
}

impl Sign {
    /// Set by how rare each is among ordinary servers, about one point for each halving.
    pub(super) fn points(self) -> f32 {
        match self {
            Self::NoName(points) => points,
            Self::PhishingName => 6.0,
            Self::Repeated(visits) => ((visits as f32).log2() / 2.0).min(7.0),
            Self::OddPort(_) | Self::Regular(_) | Self::SharedCertificate(_) => 2.0,
            Self::RareFingerprint => 1.5,
            Self::FewClients(..) | Self::LoneDomain | Self::NoAlpn => 1.0,
            Self::Inside | Self::Issued { to_organisation: false } => -1.0,
            Self::ManyClients(..) | Self::Issued { to_organisation: true } => -2.0,
            Self::CommonDomain(servers) => (1.0 - (servers as f32).log2()).max(-3.0),
            Self::Maker | Self::Resolver | Self::Inbound | Self::Loopback => -5.0,
        }
    }

    /// Whether it moves a server up.
    pub fn raises(self) -> bool {
        self.points() > 0.0
    }

    fn code(self) -> &'static str {
        match self {
            Self::NoName(_) => "no_name",
            Self::OddPort(_) => "odd_port",
            Self::Repeated(_) => "repeated",
            Self::Regular(_) => "regular",
            Self::FewClients(..) => "few_clients",
            Self::SharedCertificate(_) => "shared_certificate",
            Self::LoneDomain => "lone_domain",
            Self::RareFingerprint => "rare_fingerprint",
            Self::NoAlpn => "no_alpn",
            Self::PhishingName => "phishing_name",
            Self::ManyClients(..) => "many_clients",
            Self::CommonDomain(_) => "common_domain",
            Self::Issued { .. } => "issued",
            Self::Maker => "maker",
            Self::Resolver => "resolver",
            Self::Inside => "inside",
            Self::Inbound => "inbound",
            Self::Loopback => "loopback",
        }
    }
}

impl fmt::Display for Sign {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoName(_) => write!(out, "no name"),
            Self::OddPort(port) => write!(out, "odd port {port}"),
            Self::Repeated(visits) => write!(out, "{visits} visits"),
            Self::Regular(seconds @ ..600) => write!(out, "every {seconds} s"),
            Self::Regular(seconds) => write!(out, "every {} min", (seconds + 30) / 60),
            Self::FewClients(own, all) | Self::ManyClients(own, all) => write!(out, "{own} of {all} clients"),
            Self::SharedCertificate(addresses) => {
                write!(out, "one home-made certificate on {addresses} addresses")
            }
            Self::LoneDomain => write!(out, "the only name in its domain"),
            Self::RareFingerprint => write!(out, "a client fingerprint seen nowhere else"),
            Self::NoAlpn => write!(out, "no ALPN"),
            Self::PhishingName => write!(out, "a name like phishing"),
            Self::CommonDomain(servers) => write!(out, "{servers} servers in its domain"),
            Self::Issued { to_organisation: false } => write!(out, "issued by a CA"),
            Self::Issued { to_organisation: true } => write!(out, "issued by a CA to an organisation"),
            Self::Maker => write!(out, "a known product"),
            Self::Resolver => write!(out, "a public resolver"),
            Self::Loopback => write!(out, "on the loopback interface"),
            Self::Inside => write!(out, "inside"),
            Self::Inbound => write!(out, "inside, with outside clients"),
        }
    }
}

impl serde::Serialize for Sign {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let points = (10.0 * f64::from(self.points())).round() / 10.0;
        serde_json::json!({"sign": self.code(), "points": points, "text": self.to_string()})
            .serialize(serializer)
    }
}
