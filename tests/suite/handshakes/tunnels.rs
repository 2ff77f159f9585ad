//! The target of a connection through a proxy.

use crate::read;
use leafscore_core::{Route, Target, Transport::Tcp};
use leafscore_tests::{certificates::benign, tls};

#[track_caller]
fn check(preamble: &[&[u8]], expected: Route) {
    let turns = tls::after(preamble, tls::showing(Some("www.example.com"), &benign()));
    for size in [1, 5, usize::MAX] {
        let found = read(Tcp, &turns, size).unwrap().handshake;
        assert_eq!((found.route, found.chain.len()), (expected.clone(), 1), "chunks of {size}");
    }
}

fn far() -> Route {
    Route::Tunnel(Target::parse("far.example:443"))
}

#[test]
fn the_target_is_what_the_client_asked_the_proxy_for() {
    check(tls::CONNECT, far());
    check(&[b">\x04\x01\x01\xbb\0\0\0\x01me\0far.example\0", b"<\0\x5a\0\0\0\0\0\0"], far());
}

#[test]
fn rounds_of_authentication_and_earlier_requests_change_nothing() {
    let refusal = b"<HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n";
    check(&[tls::CONNECT[0], refusal, tls::CONNECT[0], refusal, tls::CONNECT[0], tls::CONNECT[1]], far());
    check(&[b">GET http://a.example/ HTTP/1.1\r\n\r\n", refusal, tls::CONNECT[0], tls::CONNECT[1]], far());
    let request = b">\x05\x01\0\x03\x0bfar.example\x01\xbb";
    let granted = b"<\x05\0\0\x01\0\0\0\0\0\0";
    check(&[b">\x05\x01\x02", b"<\x05\x02", b">\x01\x02me\x02pw", b"<\x01\0", request, granted], far());
}

#[test]
fn a_client_need_not_wait_for_the_proxy() {
    for [request, reply] in [
        [tls::CONNECT[0], tls::CONNECT[1]],
        [b">\x05\x01\0\x05\x01\0\x03\x0bfar.example\x01\xbb", b"<\x05\0\x05\0\0\x01\0\0\0\0\0\0"],
    ] {
        let mut turns = tls::showing(None, &benign());
        turns[0].1.splice(..0, request[1..].iter().copied());
        turns[1].1.splice(..0, reply[1..].iter().copied());
        let found = read(Tcp, &turns, usize::MAX).unwrap().handshake;
        assert_eq!((found.route, found.chain.len()), (far(), 1));
    }
}

#[test]
fn a_request_that_was_missed_or_contradicted_leaves_the_target_unknown() {
    check(&tls::CONNECT[1..], Route::Tunnel(None));
    let other = b">CONNECT www.example.com:443 HTTP/1.1\r\n\r\n";
    check(&[tls::CONNECT[0], tls::CONNECT[1], other, tls::CONNECT[1]], Route::Tunnel(None));
}
