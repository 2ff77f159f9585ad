//! A small office with one infected host, as a capture.

use leafscore_tests::{
    Turns,
    certificates::{malicious, of_shape, suspicious},
    net::{Capture, Flow},
    programs::Scratch,
    tls::{self, Hello},
};

pub const INFECTED: &str = "10.0.0.23";
pub const C2: &str = "203.0.113.66";
/// Of the beacon, a minute apart. Two in three are resumed.
pub const BEATS: usize = 601;
/// A lab host with the C2's certificate.
pub const LAB: &str = "10.9.0.4";

/// Connections, each from a port of its own.
#[derive(Default)]
pub struct Office(pub Capture, usize);

impl Office {
    pub fn visit(&mut self, client: &str, server: &str, turns: &Turns) -> &mut Self {
        self.1 += 1;
        let port = 20_000 + self.1;
        let from =
            if client.contains(':') { format!("[{client}]:{port}") } else { format!("{client}:{port}") };
        self.0.tcp(Flow::number(self.1).from(&from).to(server), turns);
        self
    }

    /// With `in.pcap`, and `allow`, which lists the lab host.
    pub fn scratch(&self) -> Scratch {
        let scratch = Scratch::with_capture(&self.0.bytes);
        scratch.write("allow", format!("{LAB}\n"));
        scratch
    }
}

/// A long chain under TLS 1.3, which gets no score.
pub fn hidden(sni: Option<&str>) -> Turns {
    tls::tls13(&Hello::new(sni).offering_tls13().with_alpn(b"h2"), 4000)
}

pub fn office() -> Office {
    let (mut office, rat, site) = (Office::default(), malicious(), of_shape("public-ca", 3));
    for beat in 0..BEATS {
        let turns = if beat % 3 == 0 { tls::showing(None, &rat) } else { tls::resumed(None) };
        office.visit(INFECTED, &format!("{C2}:6606"), &turns);
        if beat % 20 == 0 && beat > 300 {
            office.visit(INFECTED, "203.0.113.99:8443", &hidden(None));
        }
        for number in (0..beat * beat % 5).map(|visit| (7 * beat + visit) % 30) {
            let (client, name) =
                (format!("10.0.0.{}", 20 + (beat + number) % 12), format!("app{number}.example.com"));
            office.visit(&client, &format!("198.51.100.{}:443", 2 + 4 * number), &hidden(Some(&name)));
        }
        office.0.wait(60);
    }
    office.visit("10.0.0.9", "203.0.113.80:449", &tls::showing(None, &suspicious()));
    office.visit("10.0.0.21", "198.51.100.200:443", &tls::showing(None, &site));
    office.visit("10.0.0.5", &format!("{LAB}:6606"), &tls::showing(None, &rat));
    office
}
