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
    LittleKnown,
    New,
    /// It is a famous service, which one host alone polls from a program that is no browser. It
    /// weighs more where anyone can leave messages.
    LonePoller {
        is_open_service: bool,
    },
    /// Its clients' one fingerprint went to no other address.
    RareFingerprint,
    NoBrowser,
    /// It is suspicious only because its name resembles phishing.
    PhishingName,
    /// It is suspicious only because a program asked for a name that resembles malware's.
    MalwareName,
    /// Its clients, and all of the input's.
    ManyClients(usize, usize),
    WellKnown,
    /// A CA issued its benign certificate, perhaps to a named organisation.
    Issued {
        to_organisation: bool,
    },
    Maker,
    Resolver,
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
            Self::PhishingName | Self::LonePoller { is_open_service: true } => 6.0,
            Self::MalwareName => 4.0,
            Self::LonePoller { is_open_service: false } => 3.0,
            Self::Repeated(visits) => ((visits as f32).log2() / 2.0).min(7.0),
            Self::OddPort(_) | Self::Regular(_) | Self::SharedCertificate(_) | Self::New => 2.0,
            Self::RareFingerprint => 1.5,
            Self::FewClients(..) | Self::LittleKnown | Self::NoBrowser => 1.0,
            Self::Inside | Self::Issued { to_organisation: false } => -1.0,
            Self::ManyClients(..) | Self::Issued { to_organisation: true } => -2.0,
            Self::WellKnown => -3.0,
            Self::Maker | Self::Resolver | Self::Inbound | Self::Loopback => -5.0,
        }
    }

    pub fn raises(self) -> bool {
        self.points() > 0.0
    }

    /// Its stable name, and its words.
    fn describe(self) -> (&'static str, String) {
        match self {
            Self::NoName(_) => ("no_name", "no name".into()),
            Self::OddPort(port) => ("odd_port", format!("odd port {port}")),
            Self::Repeated(visits) => ("repeated", format!("{visits} visits")),
            Self::Regular(seconds @ ..600) => ("regular", format!("every {seconds} s")),
            Self::Regular(seconds) => ("regular", format!("every {} min", (seconds + 30) / 60)),
            Self::FewClients(own, all) => ("few_clients", format!("{own} of {all} clients")),
            Self::ManyClients(own, all) => ("many_clients", format!("at least {own} of {all} clients")),
            Self::SharedCertificate(addresses) => {
                ("shared_certificate", format!("one home-made certificate on {addresses} addresses"))
            }
            Self::LittleKnown => ("little_known", "a little-known domain".into()),
            Self::WellKnown => ("well_known", "a well-known domain".into()),
            Self::New => ("new_server", "new to the site".into()),
            Self::LonePoller { .. } => ("lone_poller", "a famous service that one host alone polls".into()),
            Self::RareFingerprint => ("rare_fingerprint", "a client fingerprint seen nowhere else".into()),
            Self::NoBrowser => ("no_browser", "no browser".into()),
            Self::PhishingName => ("phishing_name", "a name like phishing".into()),
            Self::MalwareName => ("unknown_name", "a name like malware's".into()),
            Self::Issued { to_organisation: false } => ("issued", "issued by a CA".into()),
            Self::Issued { to_organisation: true } => ("issued", "issued by a CA to an organisation".into()),
            Self::Maker => ("maker", "a known product".into()),
            Self::Resolver => ("resolver", "a public resolver".into()),
            Self::Loopback => ("loopback", "on the loopback interface".into()),
            Self::Inside => ("inside", "inside".into()),
            Self::Inbound => ("inbound", "inside, with outside clients".into()),
        }
    }
}

impl fmt::Display for Sign {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.describe().1)
    }
}

impl serde::Serialize for Sign {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let points = (10.0 * f64::from(self.points())).round() / 10.0;
        let (code, text) = self.describe();
        serde_json::json!({"sign": code, "points": points, "text": text}).serialize(serializer)
    }
}
