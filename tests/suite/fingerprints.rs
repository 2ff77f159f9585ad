//! JA3, JA3S and JA4.

use crate::handshake;
use leafscore_core::{ClientHello, Transport, is_grease, ja3_hash};
use leafscore_tests::{
    certificates::benign,
    prefixed,
    tls::{self, Hello, numbers},
};
use leafscore_wire::Side;

fn parse(hello: &Hello) -> ClientHello {
    handshake(&vec![(Side::A, hello.record())]).client.unwrap()
}

fn ja4(hello: &Hello) -> String {
    parse(hello).ja4(Transport::Tcp)
}

#[test]
fn the_example_of_ja4s_specification() {
    let types =
        [0x1b, 0, 0x33, 0x10, 0x4469, 0x17, 0x2d, 0x0d, 5, 0x23, 0x12, 0x2b, 0xff01, 0x0b, 0x0a, 0x15];
    let hello = Hello {
        ciphers: vec![
            0x1301, 0x1302, 0x1303, 0xc02b, 0xc02f, 0xc02c, 0xc030, 0xcca9, 0xcca8, 0xc013, 0xc014, 0x9c,
            0x9d, 0x2f, 0x35,
        ],
        extensions: types.map(|kind| (kind, vec![])).into(),
        ..Hello::new(None)
    };
    let algorithms = prefixed(2, &numbers(&[0x403, 0x804, 0x401, 0x503, 0x805, 0x501, 0x806, 0x601]));
    assert_eq!(
        ja4(&hello.with(13, &algorithms).with_alpn(b"h2").offering_tls13()),
        "t13d1516h2_8daaf6152771_e5627efa2ab1"
    );
}

#[test]
fn the_example_of_ja3s_readme() {
    let string = "769,47-53-5-10-49161-49162-49171-49172-50-56-19-4,0-10-11,23-24-25,0";
    assert_eq!(
        ja3_hash(&ClientHello::from_ja3(string).unwrap().ja3()).as_str(),
        "ada70206e40642a3e4461f35503241d5"
    );
}

#[test]
fn ja3_and_ja3s_take_the_hellos_own_version() {
    let found = handshake(&tls::tls13(&Hello::new(Some("a.example")), 100));
    assert_eq!(
        found.client.unwrap().ja3(),
        "771,49195-49199-49196-49200-156,0-10-11-13-23-65281-43,29-23-24,0"
    );
    assert_eq!(found.server.unwrap().ja3s(), "771,4865,43-51");
    assert_eq!(handshake(&tls::showing(None, &benign())).server.unwrap().ja3s(), "771,49199,65281-23");
}

#[test]
fn grease_is_dropped_from_every_list() {
    let plain = Hello::new(None).offering_tls13();
    let mut greased = plain
        .clone()
        .with(10, &prefixed(2, &numbers(&[0x2a2a, 29, 23, 24])))
        .with(13, &prefixed(2, &numbers(&[0x0403, 0xbaba, 0x0804, 0x0401])))
        .with(43, &prefixed(1, &numbers(&[0xfafa, 0x0304, 0x0303])))
        .with(0x0a0a, &[0]);
    greased.ciphers.insert(0, 0x1a1a);
    assert_eq!(parse(&greased), parse(&plain));
}

#[test]
fn grease_is_exactly_sixteen_values() {
    assert_eq!((0..=u16::MAX).filter(|&value| is_grease(value)).count(), 16);
    let hello = Hello::new(None).with(0x1a2a, &[]).with(10, &prefixed(2, &numbers(&[0x0101])));
    assert!(parse(&hello).ja3().ends_with("-6698,257,0"));
}

#[test]
fn alpn_follows_the_specification() {
    let cases: [(&[u8], &str); 7] = [
        (b"http/1.1", "h1"),
        (b"x", "xx"),
        (b"", "00"),
        (b"\xab", "ab"),
        (b"\xab\xcd", "ad"),
        (b"0\xab", "3b"),
        (b"0\xab\xcd1", "01"),
    ];
    for (protocol, code) in cases {
        assert_eq!(&ja4(&Hello::new(None).with_alpn(protocol))[8..10], code);
    }
}

#[test]
fn a_hello_without_extensions_still_has_fingerprints() {
    let hello = Hello { version: 0x0301, ciphers: vec![0x2f], extensions: vec![], ..Hello::new(None) };
    assert_eq!(parse(&hello).ja3(), "769,47,,,");
    assert_eq!(ja4(&hello), "t10i010000_ba72b8082249_000000000000");
}

#[test]
fn shuffled_extensions_change_ja3_but_not_ja4() {
    let (plain, mut shuffled) = (Hello::new(Some("a.example")), Hello::new(Some("a.example")));
    shuffled.extensions.reverse();
    assert_ne!(parse(&plain).ja3(), parse(&shuffled).ja3());
    assert_eq!(ja4(&plain), ja4(&shuffled));
}

#[test]
fn a_ja3_string_with_a_missing_or_oversized_number_is_refused() {
    for string in ["771,1--2,,,", "771,-1,,,", "771,65536,,,"] {
        assert_eq!(leafscore_core::ClientHello::from_ja3(string), None, "{string}");
    }
}
