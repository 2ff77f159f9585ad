//! Writes `examples/sample.pcap`, the capture of the README and of `leafscore doctor`.

use leafscore_tests::{
    certificates::{mint, of_shape},
    datagrams,
    net::{Capture, Flow},
    programs::root,
    tls::{self, Hello, Server13},
};

const INFECTED: u8 = 102;
const HIDDEN_SERVER: &str = "203.0.113.99:8443";
/// Made up. It has a public certificate behind TLS 1.3, so only its name and its pace give it away.
const NAMED_BEACON: &str = "cdn.qz81-sync.top";

fn main() -> std::io::Result<()> {
    let site = mint(
        "library = 'go'\nsubject = 'CN=www.example.org'\nissuer = 'C=US/O=Example Trust/CN=R1'\ndays = '90'\n\
         extensions = 'KU!=DS; EKU=server; BC!; SKI; AKI; AIA; SAN={CN}; policies; SCT'",
    );
    // The client, the server, what they say, and the seconds until the next connection.
    let connections = [
        (101, "198.51.100.10:443", tls::showing(Some("www.example.org"), &site), 2),
        (103, "192.168.1.1:443", tls::showing(None, &of_shape("pfsense", 0)), 2),
        (103, "192.168.1.40:8443", tls::showing(None, &of_shape("unifi", 0)), 2),
        (INFECTED, "203.0.113.7:443", tls::showing(None, &of_shape("cobalt-strike-stock", 0)), 2),
        (INFECTED, "203.0.113.66:6606", tls::showing(None, &of_shape("asyncrat", 0)), 2),
        (INFECTED, "203.0.113.80:449", tls::showing(None, &of_shape("trickbot", 0)), 2),
        (101, "198.51.100.20:443", Server13::PUBLIC.answering(&Hello::new(Some("mail.example.net"))), 2),
        (INFECTED, "203.0.113.7:443", tls::resumed(None), 2),
        (INFECTED, HIDDEN_SERVER, Server13::SMALL.answering(&Hello::new(None)), 60),
    ];
    let beacon = [61, 59, 60, 62, 58, 60, 61, 59, 60, 60, 5]
        .map(|pause| (INFECTED, HIDDEN_SERVER, tls::resumed_13(&Hello::new(None)), pause));
    // Go's hello: its TLS 1.3 suites come last, and it asks for certificate timestamps.
    let mut of_go = Hello::new(Some(NAMED_BEACON)).with(18, &[]);
    of_go.ciphers.extend([0x1301, 0x1302, 0x1303]);
    let named_beacon = [295, 318, 281, 307, 290, 322, 286, 301, 313, 279, 308, 2]
        .map(|pause| (INFECTED, "198.51.100.77:443", Server13::PUBLIC.answering(&of_go), pause));
    let flow = |number: usize, client: u8, server| {
        Flow::number(number).from(&format!("192.168.1.{client}:{}", 50_000 + number)).to(server)
    };
    let mut capture = Capture::default();
    for (number, (client, server, turns, pause)) in
        connections.iter().chain(&beacon).chain(&named_beacon).enumerate()
    {
        capture.tcp(flow(number, *client, server), turns).wait(*pause);
    }
    let video = datagrams::quic(&Hello::new(Some("video.example.com")), b"sample-1", 1000);
    capture.add(&flow(32, 103, "198.51.100.30:443").udp(&video));
    std::fs::write(root().join("examples/sample.pcap"), capture.bytes)
}
