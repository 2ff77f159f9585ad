//! Verdicts remembered for a server.

use crate::{column, presenting, replay, sha1};
use leafscore_core::{Basis, DAY, Handshake, Hidden, Observation, Verdict, ja3_hash};
use leafscore_engine::{Counter, Engine, Settings};
use leafscore_tests::{
    Turns,
    certificates::{benign, malicious, of_shape, suspicious},
    datagrams,
    net::{Capture, Flow, START},
    openssl::{BENIGN_NAME, MALICIOUS_NAME},
    programs::Scratch,
    tls::{self, Hello, Server13},
};
use std::net::Ipv4Addr;

const SERVER: &str = "203.0.113.1:443";
const NAME: Option<&str> = Some("a.example");

/// One server's story, which each front end must tell as [`STORY`] does.
pub fn story() -> Capture {
    let tls13 = |sni| tls::tls13(&Hello::new(sni), 4000);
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
fn a_tunnels_server_is_its_target() {
    let (site, asking) =
        (Some("www.example.com"), |target: &str| format!(">CONNECT {target} HTTP/1.1\r\n\r\n"));
    let hidden = || Server13::PUBLIC.answering(&Hello::new(site));
    let visits = [
        ("c2.example:443", tls::showing(site, &malicious())),
        ("www.example.com:443", hidden()),
        ("C2.example:443", hidden()),
        ("?", tls::showing(site, &malicious())),
        ("?", hidden()),
    ];
    let mut capture = Capture::default();
    for (number, (target, turns)) in visits.into_iter().enumerate() {
        let turns = tls::after(&[asking(target).as_bytes(), b"<HTTP/1.1 200 OK\r\n\r\n"], turns);
        capture.tcp(Flow::number(number).to("10.9.9.9:3128"), &turns).wait(1);
    }
    assert_eq!(
        column(&replay(&capture), "verdict"),
        ["malicious", "unscored", "malicious", "malicious", "unscored"]
    );
}

#[test]
fn a_flight_is_remembered_across_restarts_until_a_public_one_replaces_it() {
    let (scratch, bare) = (Scratch::default(), Hello::new(None));
    let run = |connections: &[Turns]| {
        let mut capture = Capture::default();
        for (number, turns) in connections.iter().enumerate() {
            capture.tcp(Flow::number(number).to(SERVER), turns).wait(1);
        }
        scratch.write("in.pcap", &capture.bytes);
        column(&scratch.replay(&["--state", "state"]), "basis")
    };
    let (small, resumed) = (|| Server13::SMALL.answering(&bare), || tls::resumed_13(&bare));
    assert_eq!(run(&[resumed(), small(), resumed()]), ["-", "handshake", "remembered"]);
    assert_eq!(run(&[resumed(), Server13::PUBLIC.answering(&bare), resumed()]), ["remembered", "-", "-"]);
    assert_eq!(run(&[tls::showing(None, &malicious()), small()]), ["certificate", "remembered"]);
    assert_eq!(run(&[small(), resumed()]), ["remembered"; 2]);
}

#[test]
fn a_remembered_verdict_keeps_the_present_clients_listing() {
    let hello = Hello::new(NAME).with(35, &[]);
    let hidden = tls::tls13(&hello, 4000);
    let ja3 = ja3_hash(&crate::handshake(&hidden).client.unwrap().ja3());
    let mut capture = Capture::default();
    capture
        .tcp(Flow::number(0).to(SERVER), &tls::showing(NAME, &malicious()))
        .wait(1)
        .tcp(Flow::number(1).to(SERVER), &hidden);
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("ja3", ja3.as_str());
    let records = scratch.replay(&["--ja3-list", "ja3"]);
    assert_eq!(column(&records, "basis"), ["certificate", "remembered"]);
    assert!(
        column(&records, "reasons").iter().map(|reasons| reasons.contains("listed_ja3")).eq([false, true])
    );
}

/// An engine that is told of connections directly.
struct Sensor(Engine);

impl Sensor {
    fn new() -> Self {
        Self(Engine::new(Settings { anomaly: false, ..Settings::default() }).0)
    }

    fn sees(&self, server: u32, time: i64, handshake: &Handshake) -> Verdict {
        let server = Some((Ipv4Addr::from(0xc612_0000 + server), 443).into());
        self.0.judge(&Observation { time: Some(time), server, ..Observation::of(handshake) }).verdict
    }

    fn recalls(&self, server: u32, time: i64) -> bool {
        let resumed = Handshake { hidden: Some(Hidden::Resumed), ..presenting(None, &[]) };
        self.sees(server, time, &resumed).basis == Some(Basis::Remembered)
    }
}

#[test]
fn a_server_that_answers_no_hello_is_neither_tainted_nor_cleared() {
    let sensor = Sensor::new();
    let lone = |der: &[u8]| Handshake { client: None, ..presenting(None, &[der]) };
    sensor.sees(1, START, &lone(&malicious()));
    sensor.sees(2, START, &presenting(None, &[&malicious()]));
    sensor.sees(2, START, &lone(&benign()));
    assert_eq!([1, 2].map(|server| sensor.recalls(server, START)), [false, true]);
}

#[test]
fn a_wrong_clock_neither_turns_recall_off_nor_makes_it_last() {
    let (sensor, bad) = (Sensor::new(), presenting(None, &[&malicious()]));
    sensor.sees(1, START, &bad);
    sensor.sees(1, START + 365 * DAY, &bad);
    assert!(sensor.recalls(1, START + 60));
    assert!(!sensor.recalls(1, START + 900 * DAY) && sensor.recalls(1, START + 120));
    assert!(!sensor.recalls(1, START + 2 * DAY));
}

#[test]
fn neither_expired_sightings_nor_huge_ones_evict_a_new_one() {
    let (sensor, bad) = (Sensor::new(), presenting(None, &[&of_shape("gozi", 0)]));
    let later = START + 2 * DAY;
    (1..=25_000).for_each(|server| _ = sensor.sees(server, START, &bad));
    sensor.sees(0, later, &bad);
    (30_000..32_000).for_each(|server| _ = sensor.sees(server, later, &bad));
    let padded = [malicious(), vec![0; 1_000_000]].concat();
    for (server, chain) in
        (40_000..40_040).zip([&[&padded[..]][..], &[&malicious(), &padded]].into_iter().cycle())
    {
        sensor.sees(server, later, &presenting(None, chain));
        assert!(sensor.recalls(server, later));
    }
    assert!(sensor.recalls(0, later) && sensor.0.counters.get(Counter::MemoryEvictions) > 5000);
}

#[test]
fn no_recall_is_lost_to_other_threads() {
    let (sensor, bad) = (Sensor::new(), presenting(None, &[&malicious()]));
    std::thread::scope(|threads| {
        for thread in 0..8 {
            let (sensor, bad) = (&sensor, &bad);
            threads.spawn(move || {
                for round in 0..500 {
                    // Each sighting is late enough to replace the one that the others are reading.
                    let time = START + round % 2 * 3600;
                    for server in [0, 1 + thread * 50 + round as u32 % 50] {
                        sensor.sees(server, time, bad);
                        assert!(sensor.recalls(server, time));
                    }
                }
            });
        }
    });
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
        capture.tcp(Flow::number(number).to("10.1.1.1:443"), &scratch.openssl_client(port, options));
    }
    let records = replay(&capture);
    assert_eq!(column(&records, "verdict"), ["malicious", "malicious", "malicious", "benign", "unscored"]);
    assert_eq!(column(&records, "hidden"), ["-", "resumed", "tls13", "-", "tls13"]);
}

#[test]
fn no_server_is_evicted_before_the_memory_is_full() {
    let (sensor, bad) = (Sensor::new(), presenting(None, &[&of_shape("gozi", 0)]));
    (0..16_384).for_each(|server| _ = sensor.sees(server, START, &bad));
    assert_eq!(sensor.0.counters.get(Counter::MemoryEvictions), 0);
    assert!((0..16_384).all(|server| sensor.recalls(server, START)));
}

#[test]
fn processes_that_share_a_state_file_keep_each_others_findings_and_clearings() {
    let (scratch, bad) = (Scratch::default(), presenting(None, &[&malicious()]));
    let start =
        || Sensor(Engine::new(Settings { state: Some(scratch.path("state")), ..Settings::default() }).0);
    let earlier = start();
    earlier.sees(3, START, &bad);
    earlier.0.save().unwrap();
    let (one, other) = (start(), start());
    one.sees(1, START, &bad);
    one.sees(3, START, &presenting(None, &[&benign()]));
    other.sees(2, START, &bad);
    [one, other].iter().for_each(|sensor| sensor.0.save().unwrap());
    let next = start();
    assert_eq!([1, 2, 3].map(|server| next.recalls(server, START + 9)), [true, true, false]);
}

#[test]
fn saving_keeps_a_link_and_the_mode_and_leaves_nothing_else() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let scratch = Scratch::with_capture(&story().bytes);
    fs::create_dir(scratch.path("disk")).unwrap();
    std::os::unix::fs::symlink("disk/state", scratch.path("link")).unwrap();
    scratch.replay(&["--state", "link"]);
    fs::set_permissions(scratch.path("disk/state"), fs::Permissions::from_mode(0o640)).unwrap();
    scratch.replay(&["--state", "link"]);
    assert!(scratch.path("link").is_symlink());
    assert_eq!(scratch.path("disk/state").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(["", "disk"].map(|folder| fs::read_dir(scratch.path(folder)).unwrap().count()), [3, 1]);
}
