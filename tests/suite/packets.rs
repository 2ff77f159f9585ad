//! Link types, tunnels and IP fragments.

use crate::{column, replay};
use leafscore_tests::{
    certificates::malicious,
    net::{Capture, ETHERNET, Flow, MSS, Segment, ethernet},
    programs::{Scratch, succeed, text},
    tls,
};

fn segments(flow: Flow) -> Vec<Segment> {
    flow.tcp(&tls::showing(Some("a.example"), &malicious()), MSS)
}

fn ipv6_flow() -> Flow {
    Flow::number(0).from("[2001:db8::1]:40000").to("[2001:db8::2]:443")
}

/// An IPv4 packet between the ends of a tunnel.
fn outer(protocol: u8, payload: &[u8]) -> Vec<u8> {
    let length = (20 + payload.len() as u16).to_be_bytes();
    ethernet(
        0x0800,
        &[&[0x45, 0][..], &length, &[0, 0, 0, 0, 64, protocol, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2], payload]
            .concat(),
    )
}

fn udp(port: u16, header: &[u8], inner: &[u8]) -> Vec<u8> {
    outer(17, &[&[0xc0, 0][..], &port.to_be_bytes(), &[0; 4], header, inner].concat())
}

/// An 802.11 frame with so many header bytes after its first two.
fn wifi(control: [u8; 2], rest: usize, frame: &[u8]) -> Vec<u8> {
    [&control[..], &vec![0; rest], &[0xaa, 0xaa, 3, 0, 0, 0], &frame[12..]].concat()
}

fn summary(capture: &[u8]) -> String {
    text(&succeed(&mut Scratch::with_capture(capture).leafscore(&["replay", "in.pcap"])).stderr)
}

#[test]
fn every_packet_is_accounted_for() {
    let (mut capture, segments) = (Capture::default(), segments(Flow::number(0)));
    let frames = [
        segments[0].frame(),
        udp(53, &[], b"query"),
        ethernet(0x0806, &[0; 28]),
        outer(1, &[8; 8]),
        outer(50, &[1; 40]),
        ethernet(0x1234, &[0; 40]),
        ethernet(0x1234, &[0; 40]),
        segments[0].frame()[..40].to_vec(),
        outer(200, &[]),
    ];
    frames.iter().for_each(|frame| _ = capture.frame(frame));
    capture.cut_frame(&segments[3].frame(), 96);
    assert_eq!(
        summary(&capture.bytes),
        "leafscore: 10 packets: 2 TCP, 1 UDP, 2 of other protocols, 5 not decoded (2 at EtherType 0x1234, \
         1 at IPsec's encryption, 1 at the TCP header, 1 elsewhere); 1 cut short by the snap length\n\
         leafscore: 0 connections: no packet held a TLS, DTLS or QUIC hello that could be read\n"
    );
    let protected = wifi([0x88, 0x41], 24, &segments[3].frame());
    assert!(summary(&Capture::new(105).frame(&protected).bytes).contains("1 at encrypted 802.11"));
}

#[test]
fn every_link_and_tunnel_gives_the_same_record() {
    type Wrap = fn(&[u8], &[u8]) -> Vec<u8>;
    let wrappers: [(&str, u32, Wrap); _] = [
        ("NFLOG", 239, |ip, _| [&[2, 0, 0, 5, 7, 0, 10, 0, b'i', b'n', 0, 0, 0, 0, 9, 0], ip].concat()),
        ("pflog", 117, |ip, _| [&[61; 64], ip].concat()),
        ("PKTAP", 258, |_, frame| [&[108, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0][..], &[0; 96], frame].concat()),
        ("PKTAP of a VPN", 149, |ip, _| [&[12, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0], ip].concat()),
        ("802.11", 105, |_, frame| wifi([0x08, 0x01], 22, frame)),
        ("radiotap, padded, with a checksum", 127, |_, frame| {
            [&[0, 0, 9, 0, 2, 0, 0, 0, 0x30][..], &wifi([0x88, 0x02], 26, frame), &[0xee; 4]].concat()
        }),
        ("PPI, four addresses", 192, |_, frame| {
            [&[0, 0, 8, 0, 105, 0, 0, 0][..], &wifi([0x88, 0x83], 34, frame)].concat()
        }),
        ("Aruba", ETHERNET, |_, frame| {
            outer(47, &[&[0, 0, 0x82, 0x10][..], &wifi([0x88, 0x01], 24, frame)].concat())
        }),
        ("TZSP", ETHERNET, |_, frame| udp(37008, &[1, 0, 0, 1, 0, 10, 1, 200, 1], frame)),
        ("HP's mirroring", ETHERNET, |_, frame| udp(7932, &[0; 12], frame)),
        ("VXLAN on any port", ETHERNET, |_, frame| udp(10_800, &[8, 0, 0, 0, 0, 0, 1, 0], frame)),
        ("Cisco's timestamp", ETHERNET, |_, frame| ethernet(0x8988, &[&[1; 6], &frame[12..]].concat())),
        ("SLL", 113, |_, frame| [&[0; 14], &frame[12..]].concat()),
        ("SLL2", 276, |ip, frame| [&frame[12..14], &[0; 18], ip].concat()),
        ("raw", 101, |ip, _| ip.into()),
        ("null", 0, |ip, _| [&[2, 0, 0, 0], ip].concat()),
        ("PPP", 9, |ip, _| [&[0xff, 3, 0, 0x21], ip].concat()),
        ("padding", ETHERNET, |_, frame| [frame, &[0xee; 6]].concat()),
        ("VLAN", ETHERNET, |_, frame| ethernet(0x8100, &[&[0, 5], &frame[12..]].concat())),
        ("QinQ", ETHERNET, |_, frame| ethernet(0x88a8, &[&[0, 5, 0x81, 0, 0, 6], &frame[12..]].concat())),
        ("MPLS", ETHERNET, |ip, _| ethernet(0x8847, &[&[0, 1, 0, 64, 0, 2, 1, 64], ip].concat())),
        ("pseudowire", ETHERNET, |_, frame| ethernet(0x8847, &[&[0, 2, 1, 64, 0, 0, 0, 0], frame].concat())),
        ("PPPoE", ETHERNET, |ip, _| ethernet(0x8864, &[&[0x11, 0, 0, 1, 0, 0, 0, 0x21], ip].concat())),
        ("IP in IP", ETHERNET, |ip, _| outer(if ip[0] >> 4 == 4 { 4 } else { 41 }, ip)),
        ("GRE", ETHERNET, |_, frame| outer(47, &[&[0, 0], &frame[12..]].concat())),
        ("GRE with a key", ETHERNET, |_, frame| {
            outer(47, &[&[0x20, 0, 0x65, 0x58, 0, 0, 0, 1], frame].concat())
        }),
        ("ERSPAN I", ETHERNET, |_, frame| outer(47, &[&[0, 0, 0x88, 0xbe], frame].concat())),
        ("ERSPAN II", ETHERNET, |_, frame| {
            outer(47, &[&[0x10, 0, 0x88, 0xbe][..], &[0x10; 12], frame].concat())
        }),
        ("ERSPAN III", ETHERNET, |_, frame| {
            outer(47, &[&[0x10, 0, 0x22, 0xeb][..], &[0x20; 16], frame].concat())
        }),
        ("VXLAN", ETHERNET, |_, frame| udp(4789, &[8, 0, 0, 0, 0, 0, 1, 0], frame)),
        ("Geneve", ETHERNET, |_, frame| udp(6081, &[1, 0, 0x65, 0x58, 0, 0, 1, 0, 9, 9, 9, 9], frame)),
        ("GTP-U", ETHERNET, |ip, _| udp(2152, &[0x30, 0xff, 0, 0, 0, 0, 0, 1], ip)),
        ("GTP-U with an extension", ETHERNET, |ip, _| {
            udp(2152, &[0x34, 0xff, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0x85, 1, 0, 0, 0], ip)
        }),
        ("Cisco metadata", ETHERNET, |_, frame| ethernet(0x8909, &[&[1; 6], &frame[12..]].concat())),
        ("nested tunnels", ETHERNET, |_, frame| {
            udp(4789, &[8, 0, 0, 0, 0, 0, 1, 0], &outer(47, &[&[0, 0], &frame[12..]].concat()))
        }),
        ("offloaded checksum", 101, |ip, _| {
            let mut ip = ip.to_vec();
            let checksum = if ip[0] >> 4 == 4 { 36 } else { 56 };
            ip[checksum] ^= 0xff;
            ip
        }),
        ("offloaded length", 101, |ip, _| {
            let mut ip = ip.to_vec();
            let length = if ip[0] >> 4 == 4 { 2 } else { 4 };
            ip[length..][..2].fill(0);
            ip
        }),
    ];
    for flow in [Flow::number(0), ipv6_flow()] {
        let expected = replay(Capture::default().add(&segments(flow)));
        assert_eq!(column(&expected, "verdict"), ["malicious"]);
        for (name, link_type, wrap) in wrappers {
            let mut capture = Capture::new(link_type);
            segments(flow)
                .iter()
                .for_each(|segment| _ = capture.frame(&wrap(&segment.ip_packet(), &segment.frame())));
            assert_eq!(replay(&capture), expected, "{name}");
        }
    }
}

#[test]
fn fragments_are_reassembled_in_any_order() {
    for flow in [Flow::number(0), ipv6_flow()] {
        let mut capture = Capture::new(101);
        for (id, packet) in (0u8..).zip(segments(flow).iter().map(Segment::ip_packet)) {
            let (header, payload) = packet.split_at(if flow.client.is_ipv4() { 20 } else { 40 });
            for (number, chunk) in payload.chunks(64).enumerate().rev() {
                let (offset, more) = (number as u16 * 8, u16::from(64 * (number + 1) < payload.len()));
                let mut header = header.to_vec();
                if flow.client.is_ipv4() {
                    header[2..8].copy_from_slice(&tls::numbers(&[
                        20 + chunk.len() as u16,
                        id.into(),
                        more << 13 | offset,
                    ]));
                } else {
                    header[4..8].copy_from_slice(&tls::numbers(&[8 + chunk.len() as u16, 44 << 8]));
                    header.extend(tls::numbers(&[6 << 8, offset << 3 | more, 0, id.into()]));
                }
                capture.frame(&[&header, chunk].concat());
            }
        }
        assert_eq!(column(&replay(&capture), "verdict"), ["malicious"]);
    }
}

#[test]
fn endless_tunnels_are_refused_and_counted() {
    let frame = (0..100).fold(segments(Flow::number(0))[3].frame(), |frame, _| outer(4, &frame[14..]));
    let scratch = Scratch::with_capture(&Capture::default().frame(&frame).bytes);
    let output = scratch.leafscore(&["replay", "in.pcap"]).output().unwrap();
    assert!(output.stdout.is_empty() && String::from_utf8_lossy(&output.stderr).contains("1 limits hit"));
}
