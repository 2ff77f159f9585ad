//! What else a capture holds, and how it is cut into files, never changes a connection's record.

use crate::column;
use leafscore_core::Handshake;
use leafscore_input::capture::{Connection, Link, Packet, SECOND, Tracker};
use leafscore_tests::{
    certificates::{benign, malicious},
    datagrams,
    net::{Capture, Flow, MSS, START, Segment, ethernet},
    programs::{Scratch, json_lines, succeed},
    tls::{self, Hello, Server13},
};
use rand::{RngExt, seq::IndexedRandom};

/// A frame, with the seconds by which its stamp is off, or the start of another file.
#[derive(Clone)]
enum Step {
    Frame(Vec<u8>, i64),
    NextFile,
}

fn steps(segments: &[Segment]) -> Vec<Step> {
    segments.iter().map(|segment| Step::Frame(segment.frame(), 0)).collect()
}

fn track(steps: &[Step]) -> Vec<Connection> {
    let mut tracker = Tracker::default();
    for (step, number) in steps.iter().zip(0..) {
        match step {
            Step::Frame(bytes, skew) => {
                let time = (START + skew) * SECOND + number;
                tracker.add(&Packet { time, link: Link::Ethernet, bytes, is_cut: false });
            }
            Step::NextFile => tracker.start_file(),
        }
    }
    tracker.finish_all();
    let mut connections = Vec::from(std::mem::take(tracker.finished()));
    connections.sort_by_key(|connection| connection.order);
    connections
}

fn handshakes(steps: &[Step]) -> Vec<Handshake> {
    track(steps).into_iter().map(|connection| (*connection.handshake).clone()).collect()
}

fn connection(flow: Flow, sni: &str, leaf: &[u8]) -> Vec<Segment> {
    flow.tcp(&tls::showing(Some(sni), leaf), 400)
}

fn tagged(segment: &Segment, vlans: [u8; 2]) -> Step {
    let vlan = vlans[usize::from(segment.from.port() == 443)];
    Step::Frame(ethernet(0x8100, &[&[0, vlan], &segment.frame()[12..]].concat()), 0)
}

fn in_turns(first: Vec<Step>, second: Vec<Step>) -> Vec<Step> {
    let places = 0..first.len().max(second.len());
    places.flat_map(|at| [first.get(at), second.get(at)]).flatten().cloned().collect()
}

#[test]
fn the_same_ends_in_two_vlans_are_two_connections() {
    for initial in [Flow::number(0).initial, [77, 1 << 30]] {
        let good = connection(Flow::number(0), "a.example", &benign());
        let bad = connection(Flow { initial, ..Flow::number(0) }, "b.example", &malicious());
        let expected = [handshakes(&steps(&good)), handshakes(&steps(&bad))].concat();
        for (first, second, from) in
            [([10, 10], [20, 20], 0), ([10, 11], [20, 21], 0), ([10, 10], [20, 20], 3)]
        {
            let [good, bad] = [(&good, first), (&bad, second)].map(|(segments, vlans)| {
                segments[from..].iter().map(|segment| tagged(segment, vlans)).collect()
            });
            assert_eq!(handshakes(&in_turns(good, bad)), expected, "{initial:?} {first:?} from {from}");
        }
    }
}

#[test]
fn the_same_ends_in_two_tunnels_are_two_connections() {
    let tunnel = |network: u8, leaf: &[u8]| {
        let wrap = |inner: Segment| {
            let payload = [&[8, 0, 0, 0, 0, 0, network, 0], &inner.frame()[..]].concat();
            Flow::number(9).to("192.0.2.1:4789").udp(&vec![(leafscore_wire::Side::A, payload)])
        };
        let turns = datagrams::dtls(leaf, b"", 900);
        let mut inner = Flow::number(0).udp(&turns);
        // The client's random tells two DTLS connections apart.
        [0, 2].into_iter().for_each(|hello| inner[hello].payload[30] = network);
        inner.extend(connection(Flow::number(0), &format!("{network}.example"), leaf));
        steps(&inner.into_iter().flat_map(wrap).collect::<Vec<_>>())
    };
    let found = handshakes(&in_turns(tunnel(1, &benign()), tunnel(2, &malicious())));
    let mut leaves: Vec<_> = found.iter().map(|handshake| handshake.chain.leaf().unwrap().to_vec()).collect();
    leaves.sort_by_key(|leaf| *leaf == malicious());
    assert_eq!(leaves, [benign(), benign(), malicious(), malicious()]);
}

#[test]
fn one_connection_is_one_record_whatever_its_tags() {
    let segments = connection(Flow::number(0), "a.example", &malicious());
    let expected = handshakes(&steps(&segments));
    let with = |vlans| segments.iter().map(|segment| tagged(segment, vlans)).collect::<Vec<_>>();
    assert_eq!(handshakes(&with([10, 20])), expected, "each direction has its own");
    assert_eq!(
        handshakes(&in_turns(with([10, 20]), with([20, 10]))),
        expected,
        "seen before and after a router"
    );
    let balanced: Vec<_> =
        segments.iter().zip(0..).map(|(segment, at)| tagged(segment, [at % 3; 2])).collect();
    assert_eq!(handshakes(&balanced), expected, "spread over three paths");
}

#[test]
fn a_wrong_stamp_a_stray_syn_or_stray_fins_change_nothing_wherever_they_fall() {
    let segments = connection(Flow::number(0), "a.example", &malicious());
    let expected = handshakes(&steps(&segments));
    let stray = |like: usize, shift: i32, syn: bool| {
        let sequence = segments[like].sequence.map(|number| number.wrapping_add_signed(shift));
        Segment { sequence, syn, fin: !syn, ..segments[like].clone() }
    };
    let cases = [
        ("a frame from the future", vec![Step::Frame(ethernet(0x0806, &[0; 28]), 200)]),
        ("a SYN", steps(&[stray(0, 5_000_000, true)])),
        ("a SYN close by", steps(&[stray(0, 90, true)])),
        ("an answer to a SYN", steps(&[stray(1, 5_000_000, true)])),
        ("FINs behind", steps(&[stray(2, -90_000, false), stray(1, -90_000, false)])),
        ("FINs ahead", steps(&[stray(2, 90_000, false), stray(1, 90_000, false)])),
    ];
    for (name, strays) in cases {
        for at in 0..segments.len() {
            let mut all = steps(&segments);
            all.splice(at..at, strays.clone());
            assert_eq!(handshakes(&all), expected, "{name} at {at}");
        }
    }
}

#[test]
fn rotated_files_may_overlap_in_time_and_in_packets() {
    let (segments, scratch) =
        (Flow::number(0).tcp(&tls::showing(None, &malicious()), MSS), Scratch::default());
    scratch.write("a.pcap", &Capture::default().add(&segments[..4]).bytes);
    for (seconds, from) in [(0, 4), (-3, 4), (0, 0), (60, 2)] {
        scratch.write("b.pcap", &Capture::default().wait(seconds).add(&segments[from..]).bytes);
        let records = json_lines(&succeed(&mut scratch.leafscore(&["replay", "a.pcap", "b.pcap"])).stdout);
        assert_eq!(column(&records, "verdict"), ["malicious"]);
        assert!(records[0]["tls"]["ja4"].is_string());
    }
}

#[test]
fn unrelated_packets_duplicates_and_file_boundaries_change_no_connection() {
    let hello = || Hello::new(Some("a.example"));
    let flow = Flow::number(0);
    let connections = [
        flow.tcp(&tls::full(&hello(), &[malicious(), benign()]), 300),
        flow.tcp(&tls::after(tls::SMTP, tls::showing(None, &malicious())), 700),
        flow.tcp(&tls::after(tls::CONNECT, Server13::SMALL.answering(&hello())), 200),
        flow.tcp(&tls::tls13(&hello(), 4000), MSS),
        flow.tcp(&tls::resumed(None), MSS),
        flow.tcp(&tls::resumed_13(&hello()), MSS),
        flow.udp(&datagrams::dtls(&malicious(), &benign(), 300)),
        flow.udp(&[datagrams::quic(&hello(), b"12345678", 60), datagrams::quic_flight(3)].concat()),
    ];
    let others: Vec<Segment> = (1..20)
        .flat_map(|number| connection(Flow::number(number).to("198.18.0.1:443"), "b.example", &benign()))
        .chain(Flow::number(30).udp(&datagrams::quic(&hello(), b"87654321", 100)))
        .collect();
    for seed in 0..2000 {
        let mut rng = leafscore_lab::rng(seed, "disturbances");
        let clean = steps(connections.choose(&mut rng).unwrap());
        let mut disturbed = Vec::new();
        for (at, step) in clean.iter().enumerate() {
            disturbed.push(step.clone());
            while rng.random_bool(0.5) {
                let skew = *[0, 0, -1, 200, -200, 40_000_000].choose(&mut rng).unwrap();
                disturbed.push(match rng.random_range(0..5) {
                    0 => Step::NextFile,
                    1 => Step::Frame((0..rng.random_range(0..80)).map(|_| rng.random()).collect(), skew),
                    2 => Step::Frame(others.choose(&mut rng).unwrap().frame(), skew),
                    _ => clean[at.saturating_sub(rng.random_range(0..3))].clone(),
                });
            }
        }
        // The engine's verdict follows from the handshake and the ends alone.
        let mut found = track(&disturbed);
        found.retain(|connection| connection.client == flow.client);
        assert_eq!(
            Vec::from_iter(found.into_iter().map(|found| (*found.handshake).clone())),
            handshakes(&clean),
            "seed {seed}"
        );
    }
}

#[test]
fn a_flow_that_stays_idle_is_ended() {
    let unanswered = Flow::number(0).udp(&datagrams::quic(&Hello::new(None), b"12345678", 1000));
    for (segments, expected) in
        [(&connection(Flow::number(0), "a.example", &benign())[..4], 121), (&unanswered, 4)]
    {
        let mut tracker = Tracker::default();
        for segment in segments {
            tracker.add(&Packet { time: 0, link: Link::Ethernet, bytes: &segment.frame(), is_cut: false });
        }
        let ended = (0..200).find(|second| {
            tracker.advance(second * SECOND);
            !tracker.finished().is_empty()
        });
        assert_eq!(ended, Some(expected));
    }
}
