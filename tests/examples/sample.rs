//! Writes `examples/sample.pcap`, the capture of the README and of `leafscore doctor`.

use leafscore_tests::{
    certificates::{mint, of_shape},
    datagrams,
    net::{Capture, Flow},
    programs::root,
    tls::{self, Hello},
};

fn main() -> std::io::Result<()> {
    let site = mint(
        "library = 'go'\nsubject = 'CN=www.example.org'\nissuer = 'C=US/O=Example Trust/CN=R1'\ndays = '90'\n\
         extensions = 'KU!=DS; EKU=server; BC!; SKI; AKI; AIA; SAN={CN}; policies; SCT'",
    );
    let connections = [
        ("198.51.100.10:443", tls::showing(Some("www.example.org"), &site)),
        ("192.168.1.1:443", tls::showing(None, &of_shape("pfsense", 0))),
        ("192.168.1.40:8443", tls::showing(None, &of_shape("unifi", 0))),
        ("203.0.113.7:443", tls::showing(None, &of_shape("cobalt-strike-stock", 0))),
        ("203.0.113.66:6606", tls::showing(None, &of_shape("asyncrat", 0))),
        ("203.0.113.80:449", tls::showing(None, &of_shape("trickbot", 0))),
        ("198.51.100.20:443", tls::tls13(&Hello::new(Some("mail.example.net")), 3900)),
        ("203.0.113.7:443", tls::resumed(None)),
    ];
    let flow = |number: usize, server| {
        Flow::number(number).from(&format!("192.168.1.{}:{}", 101 + number % 3, 50_000 + number)).to(server)
    };
    let mut capture = Capture::default();
    for (number, (server, turns)) in connections.iter().enumerate() {
        capture.tcp(flow(number, server), turns).wait(2);
    }
    capture.add(&flow(8, "198.51.100.30:443").udp(&datagrams::quic(
        &Hello::new(Some("video.example.com")),
        b"sample-1",
        1000,
    )));
    std::fs::write(root().join("examples/sample.pcap"), capture.bytes)
}
