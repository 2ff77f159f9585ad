//! Verdicts remembered for a server.

use crate::{column, replay, sha1};
use leafscore_tests::{
    certificates::{benign, malicious, suspicious},
    datagrams,
    net::{Capture, Flow},
    openssl::{BENIGN_NAME, MALICIOUS_NAME},
    programs::Scratch,
    tls::{self, Hello},
};

const SERVER: &str = "203.0.113.1:443";
const NAME: Option<&str> = Some("a.example");

/// One server's story, which each front end must tell as [`STORY`] does.
pub fn story() -> Capture {
    let tls13 = |sni| tls::tls13(&Hello::new(sni), 900);
    let connections = [
        (SERVER, tls13(NAME)),
        (SERVER, tls::showing(NAME, &malicious())),
        (SERVER, tls13(Some("A.Example"))),
        (SERVER, tls::resumed(NAME)),
        (SERVER, tls13(Some("tenant.example"))),
        ("203.0.113.1:8443", tls13(NAME)),
        ("203.0.113.2:443", tls13(NAME)),
        (SERVER, tls::showing(NAME, &benign())),
        (SERVER, tls::resumed(NAME)),
    ];
    let mut capture = Capture::default();
    for (number, (server, turns)) in connections.iter().enumerate() {
        capture.tcp(Flow::number(number).to(server), turns).wait(1);
    }
    capture
}

pub const STORY: [(&str, [&str; 9]); 3] = [
    (
        "verdict",
        [
            "unscored",
            "malicious",
            "malicious",
            "malicious",
            "unscored",
            "unscored",
            "unscored",
            "benign",
            "unscored",
        ],
    ),
    ("basis", ["-", "certificate", "remembered", "remembered", "-", "-", "-", "certificate", "-"]),
    ("hidden", ["tls13", "-", "tls13", "resumed", "tls13", "tls13", "tls13", "-", "resumed"]),
];

#[test]
fn a_bad_verdict_sticks_to_address_port_and_sni_until_a_benign_one_clears_it() {
    let records = replay(&story());
    for (field, expected) in STORY {
        assert_eq!(column(&records, field), expected);
    }
    assert_eq!(records[2]["leafscore"]["certificate"], sha1(&malicious()));
    let forgetful = Scratch::with_capture(&story().bytes).replay(&["--remember-hours", "0"]);
    assert!(!column(&forgetful, "basis").contains(&"remembered".into()));
}

#[test]
fn it_covers_quic_and_expires_by_packet_time() {
    let flow = |number| Flow::number(number).to(SERVER);
    let mut capture = Capture::default();
    capture.tcp(flow(0), &tls::showing(NAME, &suspicious())).wait(23 * 3600);
    capture.add(&flow(1).udp(&datagrams::quic(&Hello::new(NAME), b"12345678", 1000))).wait(2 * 3600);
    assert_eq!(
        column(&replay(capture.tcp(flow(2), &tls::resumed(NAME))), "verdict"),
        ["suspicious", "suspicious", "unscored"]
    );
}

#[test]
fn one_nameless_tunnel_does_not_taint_a_proxy() {
    let mut capture = Capture::default();
    for (number, turns) in [tls::showing(None, &malicious()), tls::resumed(None)].into_iter().enumerate() {
        capture.tcp(Flow::number(number).to("10.9.9.9:3128"), &tls::after(tls::CONNECT, turns));
    }
    assert_eq!(column(&replay(&capture), "verdict"), ["malicious", "unscored"]);
}

#[test]
fn real_clients_and_servers_are_remembered_and_cleared() {
    let scratch = Scratch::default();
    scratch.openssl_certificate("c2", MALICIOUS_NAME, "");
    scratch.openssl_certificate("nas", BENIGN_NAME, "");
    let ((_c2, c2), (_nas, nas)) = (scratch.openssl_server("c2", ""), scratch.openssl_server("nas", ""));
    let visits = [
        (c2, "-tls1_2 -sess_out session"),
        (c2, "-tls1_2 -sess_in session"),
        (c2, "-tls1_3"),
        (nas, "-tls1_2"),
        (nas, "-tls1_3"),
    ];
    let mut capture = Capture::default();
    for (number, (port, options)) in visits.into_iter().enumerate() {
        capture.tcp(Flow::number(number).to(SERVER), &scratch.openssl_client(port, options));
    }
    let records = replay(&capture);
    assert_eq!(column(&records, "verdict"), ["malicious", "malicious", "malicious", "benign", "unscored"]);
    assert_eq!(column(&records, "hidden"), ["-", "resumed", "tls13", "-", "tls13"]);
}
