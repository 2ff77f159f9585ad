//! TCP reassembly and the flow table.

mod disturbances;

use crate::{column, replay, sha1};
use leafscore_tests::{
    certificates::{benign, malicious, of_shape},
    net::{Capture, Flow, MSS, Segment},
    programs::Scratch,
    tls::{self, Hello},
};
use rand::seq::SliceRandom;
use serde_json::Value;

fn connection(size: usize) -> Vec<Segment> {
    Flow::number(0).tcp(&tls::showing(Some("a.example"), &malicious()), size)
}

/// The records without their times.
fn records(segments: &[Segment]) -> Vec<Value> {
    let mut records = replay(Capture::default().add(segments));
    records.iter_mut().for_each(|record| record["timestamp"] = Value::Null);
    records
}

#[test]
fn one_byte_segments_and_three_byte_records_change_nothing() {
    let expected = records(&connection(MSS));
    assert_eq!(column(&expected, "certificate"), [sha1(&malicious())]);
    assert_eq!(records(&connection(1)), expected);
    let mut turns = tls::showing(Some("a.example"), &malicious());
    turns[0].1 = tls::records(&turns[0].1[5..], 3);
    turns[1].1 = tls::records(&turns[1].1[5..], 3);
    assert_eq!(records(&Flow::number(0).tcp(&turns, MSS)), expected);
    assert_eq!(records(&Flow::number(0).tcp(&turns, 1)), expected);
}

#[test]
fn retransmission_reordering_and_overlap_change_nothing_with_or_without_the_syn() {
    let expected = records(&connection(MSS));
    for seed in 0..20 {
        let mut rng = leafscore_lab::rng(seed, "order");
        let mut data: Vec<Segment> =
            [40, 100, 333].into_iter().flat_map(connection).filter(|s| !s.payload.is_empty()).collect();
        data.shuffle(&mut rng);
        assert_eq!(records(&[&connection(MSS)[..3], &data].concat()), expected, "seed {seed}");
        assert_eq!(records(&data), expected, "seed {seed}, no SYN");
    }
}

#[test]
fn bytes_already_read_are_not_replaced() {
    let mut segments = connection(200);
    let at = segments
        .iter()
        .position(|segment| segment.from.port() == 443 && !segment.payload.is_empty())
        .unwrap()
        + 1;
    segments.insert(at + 1, Segment { payload: vec![0xff; 200], ..segments[at].clone() });
    assert_eq!(records(&segments), records(&connection(MSS)));
}

#[test]
fn one_sided_traffic_gives_what_it_shows() {
    let side = |is_server: bool| {
        records(
            &connection(MSS).into_iter().filter(|s| (s.from.port() == 443) == is_server).collect::<Vec<_>>(),
        )
    };
    let (client, server) = (side(false), side(true));
    assert_eq!(
        (client[0]["tls"]["sni"].as_str(), column(&client, "hidden")),
        (Some("a.example"), vec!["incomplete".into()])
    );
    assert_eq!(
        (server[0]["dest_port"].as_u64(), column(&server, "verdict")),
        (Some(443), vec!["malicious".into()])
    );
}

#[test]
fn a_lost_segment_costs_only_what_it_held() {
    let turns = tls::full(&Hello::new(None), &[malicious(), benign()]);
    let without = |nth: usize| {
        let mut segments = Flow::number(0).tcp(&turns, 300);
        let lost = (0..segments.len())
            .filter(|&at| segments[at].from.port() == 443 && !segments[at].payload.is_empty())
            .nth(nth);
        segments.remove(lost.unwrap());
        records(&segments)
    };
    assert_eq!(column(&without(2), "hidden"), ["incomplete"]);
    assert_eq!(column(&without(6), "verdict"), ["malicious"]);
}

#[test]
fn a_reused_port_is_a_new_connection() {
    let again = |initial| Flow { initial, ..Flow::number(0) }.tcp(&tls::showing(None, &benign()), MSS);
    let cases = [again([7, 7]), again(Flow::number(0).initial), again([1 << 30, 5])[3..].to_vec()];
    for second in cases {
        assert_eq!(column(&records(&[connection(MSS), second].concat()), "verdict"), ["malicious", "benign"]);
    }
    let unfinished = connection(MSS)[..4].to_vec();
    assert_eq!(column(&records(&[unfinished, again([7, 7])].concat()), "verdict"), ["unscored", "benign"]);
}

#[test]
fn a_server_may_answer_a_repeated_syn_with_a_new_number() {
    let mut segments = connection(MSS);
    segments.insert(1, Segment { sequence: Some(12_345), ..segments[1].clone() });
    assert_eq!(column(&records(&segments), "verdict"), ["malicious"]);
}

#[test]
fn a_connection_spans_rotated_files_but_not_unrelated_ones() {
    let (segments, scratch) = (connection(MSS), Scratch::default());
    scratch.write("a.pcap", &Capture::default().add(&segments[..4]).bytes);
    for (seconds, expected) in [(1, &["malicious"][..]), (3600, &["unscored", "malicious"])] {
        scratch.write("in.pcap", &Capture::default().wait(seconds).add(&segments[4..]).bytes);
        let output = scratch.leafscore(&["replay", "a.pcap", "in.pcap"]).output().unwrap();
        assert_eq!(column(&leafscore_tests::programs::json_lines(&output.stdout), "verdict"), expected);
    }
}

#[test]
fn records_that_wait_for_a_stalled_handshake_are_bounded_in_bytes() {
    let padded = tls::full(&tls::Hello::new(None), &[malicious(), vec![0; 1_000_000]]);
    let mut capture = Capture::default();
    capture.add(&Flow::number(99).to("203.0.113.1:443").tcp(&padded[..1].to_vec(), MSS)[..4]);
    (0..40).for_each(|_| _ = capture.connect(&padded));
    let records = replay(&capture);
    assert_eq!((records.len(), &records[40]["dest_ip"]), (41, &"203.0.113.1".into()));
}

#[test]
fn output_is_in_capture_order_and_the_same_for_any_thread_count() {
    let shapes = ["openssl-typed", "keytool", "sliver", "trickbot"];
    let mut capture = Capture::default();
    let mut unfinished = Vec::new();
    for number in 0..3000 {
        let turns = match number % 5 {
            4 => tls::resumed(None),
            shape => tls::showing(None, &of_shape(shapes[shape], number as u64 % 1200)),
        };
        let segments = Flow::number(number).to(&format!("198.51.100.{}:443", number % 7)).tcp(&turns, MSS);
        capture.add(&segments[..4]);
        unfinished.push(segments);
        if number % 50 == 49 {
            unfinished.drain(..).rev().for_each(|segments| _ = capture.add(&segments[4..]));
        }
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    let one = scratch.replay(&["--threads", "1"]);
    assert!(one.len() == 3000 && one.is_sorted_by_key(|record| record["timestamp"].as_str()));
    assert!(
        column(&one, "basis").contains(&"remembered".into())
            && column(&one, "anomaly").iter().any(|anomaly| anomaly != "-")
    );
    for threads in ["2", "7"] {
        assert!(scratch.replay(&["--threads", threads]) == one, "{threads} threads");
    }
}
