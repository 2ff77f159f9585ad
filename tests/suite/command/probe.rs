//! `leafscore probe`, against servers that each test starts on loopback. Logs get only dry runs here.

use crate::{column, handshake, sha1};
use leafscore_tests::{
    certificates,
    net::{Capture, Flow},
    openssl::{BENIGN_NAME, MALICIOUS_NAME},
    programs::{Scratch, json_lines, succeed, text},
    tls::{self, Hello, Server13},
};
use leafscore_wire::Side;
use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::Output,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

fn probe(scratch: &Scratch, arguments: &[&str]) -> Output {
    let patience: &[&str] = if arguments.contains(&"--timeout") { &[] } else { &["--timeout", "60"] };
    scratch.leafscore(&["probe"]).args(arguments).args(patience).output().unwrap()
}

/// The address of a server that takes one connection.
fn serve<T: Send + 'static>(answer: impl FnOnce(TcpStream) -> T + Send + 'static) -> (String, JoinHandle<T>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (listener.local_addr().unwrap().to_string(), thread::spawn(move || answer(listener.accept().unwrap().0)))
}

/// Passes a connection on to a port, and gives what the client sent.
fn relay(client: TcpStream, port: u16) -> Vec<u8> {
    let (server, mut sent, mut buffer) =
        (TcpStream::connect(("127.0.0.1", port)).unwrap(), Vec::new(), [0; 4096]);
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &server, &mut &client));
        while let Ok(length @ 1..) = (&client).read(&mut buffer) {
            sent.extend_from_slice(&buffer[..length]);
            _ = (&server).write_all(&buffer[..length]);
        }
        _ = server.shutdown(Shutdown::Both);
    });
    sent
}

#[test]
fn the_certificate_comes_in_each_version_and_despite_a_demand_for_the_clients() {
    let scratch = Scratch::default();
    for key in ["", "-newkey ec -pkeyopt ec_paramgen_curve:P-521", "-newkey ed25519"] {
        let der = scratch.openssl_certificate("c2", MALICIOUS_NAME, key);
        for (options, version) in [
            ("-tls1_3", "TLS 1.3"),
            ("-tls1_3 -Verify 1 -groups P-384", "TLS 1.3"),
            ("-tls1_2 -Verify 1", "TLS 1.2"),
        ] {
            // In TLS 1.2 a key's curve must be one that the client has for its key exchange too.
            if key.contains("P-521") && version == "TLS 1.2" {
                continue;
            }
            let (_server, port) = scratch.openssl_server("c2", options);
            let output = probe(&scratch, &["--format", "eve", &format!("127.0.0.1:{port}")]);
            let records = json_lines(&output.stdout);
            assert_eq!(
                column(&records, "certificate"),
                [sha1(&der)],
                "{key} {options}: {}",
                text(&output.stderr)
            );
            assert!(
                output.status.success()
                    && records[0]["dest_port"] == port
                    && records[0]["tls"]["version"] == version
            );
            assert_eq!(records[0]["probe"]["certificate_bytes"], der.len() + 13);
        }
    }
}

#[test]
fn only_what_proves_malicious_is_listed_and_the_list_then_pages() {
    let scratch = Scratch::default();
    let servers = [("c2", MALICIOUS_NAME), ("nas", BENIGN_NAME)].map(|(name, subject)| {
        scratch.openssl_certificate(name, subject, "");
        scratch.openssl_server(name, "")
    });
    let [bad, good] = servers.each_ref().map(|(_, port)| format!("127.0.0.1:{port}"));
    let start = Instant::now();
    let output =
        probe(&scratch, &[&bad, &good, &bad, "--sni", "a.example", "--append-to", "list", "--rate", "300"]);
    assert!(start.elapsed() >= Duration::from_millis(400), "the rate is kept");
    assert_eq!(column(&json_lines(&output.stdout), "verdict"), ["malicious", "benign", "malicious"]);
    assert_eq!(text(&scratch.read("list")).lines().count(), 1);

    let mut capture = Capture::default();
    for (number, (server, name)) in
        [(&bad, "a.example"), (&bad, "b.example"), (&good, "a.example")].into_iter().enumerate()
    {
        capture.tcp(Flow::number(number).to(server), &Server13::PUBLIC.answering(&Hello::new(Some(name))));
    }
    scratch.write("in.pcap", capture.bytes);
    let records = scratch.replay(&["--blocklist", "list"]);
    assert_eq!(column(&records, "verdict"), ["malicious", "unscored", "unscored"]);
    assert_eq!(column(&records, "family")[0], "Gozi");
}

#[test]
fn a_proxy_gets_the_name_and_the_server_gets_only_a_hello_and_an_alert() {
    let scratch = Scratch::default();
    scratch.openssl_certificate("c2", MALICIOUS_NAME, "");
    let (_server, port) = scratch.openssl_server("c2", "");
    let (proxy, sent) = serve(move |mut client| {
        let mut sent = Vec::new();
        for (length, reply) in [(3, &b"\x05\0"[..]), (18, b"\x05\0\0\x01\0\0\0\0\0\0")] {
            (&client).take(length).read_to_end(&mut sent).unwrap();
            client.write_all(reply).unwrap();
        }
        (sent, relay(client, port))
    });
    let records = json_lines(&probe(&scratch, &["far.example:443", "--proxy", &proxy]).stdout);
    assert_eq!(column(&records, "verdict"), ["malicious"]);
    assert_eq!(records[0]["tls"]["tunnel"], "far.example:443");

    let (request, sent) = sent.join().unwrap();
    assert_eq!(request, b"\x05\x01\0\x05\x01\0\x03\x0bfar.example\x01\xbb");
    assert_eq!(handshake(&vec![(Side::A, sent.clone())]).sni(), Some(&b"far.example"[..]));
    let mut unread = leafscore_wire::Cursor(&sent);
    let kinds_and_lengths = std::iter::from_fn(|| Some((unread.take(3)?[0], unread.prefixed(2)?.len())));
    // An encrypted alert takes 19 bytes. The server may have gone before it.
    assert!(kinds_and_lengths.skip(1).all(|record| matches!(record, (20, 1) | (21, 2) | (23, 19))));
}

#[test]
fn a_server_that_rustls_turns_down_still_shows_a_certificate_in_the_clear() {
    let flight = [
        tls::message(2, &tls::server_hello(0x0301, &[1; 32], 0x2f, &[])),
        tls::message(11, &tls::certificate_list(&[certificates::malicious()])),
    ];
    let (server, _) = serve(move |mut client| {
        client
            .write_all(&tls::record(22, &flight.concat()))
            .and_then(|()| io::copy(&mut client, &mut io::sink()))
    });
    assert_eq!(column(&json_lines(&probe(&Scratch::default(), &[&server]).stdout), "verdict"), ["malicious"]);
}

#[test]
fn a_server_without_a_certificate_is_unscored_and_the_cause_is_named() {
    type Answer = fn(&mut TcpStream) -> io::Result<()>;
    let cases: [(Answer, &str, &str); 4] = [
        (|client| client.write_all(b"220 mail.example ESMTP\r\n"), "60", "the handshake failed"),
        (|client| client.write_all(&tls::record(21, &[2, 40])), "60", "HandshakeFailure"),
        (|client| client.shutdown(Shutdown::Write), "60", "closed before"),
        (
            |client| {
                tls::record(22, &[2; 9000]).chunks(1).try_for_each(|byte| {
                    thread::sleep(Duration::from_millis(100));
                    client.write_all(byte)
                })
            },
            "1",
            "time-out",
        ),
    ];
    for (answer, timeout, cause) in cases {
        let (server, _) = serve(move |mut client| {
            answer(&mut client).and_then(|()| io::copy(&mut client, &mut io::sink()))
        });
        let output = probe(&Scratch::default(), &[&server, "--timeout", timeout]);
        assert_eq!(
            (output.status.code(), column(&json_lines(&output.stdout), "verdict")),
            (Some(1), vec!["unscored".into()])
        );
        assert!(text(&output.stderr).contains(cause), "{}", text(&output.stderr));
    }
}

#[test]
fn a_dry_run_connects_to_nothing_and_writes_nothing() {
    let (scratch, listener) = (Scratch::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let server = listener.local_addr().unwrap().to_string();
    let output = probe(&scratch, &["--dry-run", "--append-to", "list", &server]);
    assert_eq!(text(&output.stdout), format!("would probe {server} with no name\n"));
    assert!(
        listener.set_nonblocking(true).is_ok()
            && listener.accept().is_err()
            && !scratch.path("list").exists()
    );
    for unclear in ["far.example", "2001:db8::7", "https://far.example:443", "far.example:0"] {
        assert_eq!(probe(&scratch, &["--dry-run", unclear]).status.code(), Some(2), "{unclear}");
    }
}

#[test]
fn from_a_log_only_suspicious_hidden_servers_are_chosen() {
    let small = || Server13::SMALL.answering(&Hello::new(None));
    let through = |target: &str| {
        tls::after(&[format!(">CONNECT {target} HTTP/1.1\r\n\r\n").as_bytes(), tls::CONNECT[1]], small())
    };
    let connections = [
        ("203.0.113.1:443", small()),
        ("203.0.113.1:443", tls::resumed_13(&Hello::new(None))),
        ("203.0.113.2:443", Server13::PUBLIC.answering(&Hello::new(None))),
        ("203.0.113.3:443", tls::showing(None, &certificates::suspicious())),
        ("203.0.113.4:443", small()),
        ("198.51.100.1:443", small()),
        ("198.51.100.2:3128", through("203.0.113.5:8443")),
    ];
    let mut capture = Capture::default();
    for (number, (server, turns)) in connections.iter().enumerate() {
        capture.tcp(Flow::number(number).to(server), turns);
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("allow", "203.0.113.4");
    scratch.write("eve.json", succeed(&mut scratch.leafscore(&["replay", "in.pcap"])).stdout);
    for log in ["in.pcap", "eve.json"] {
        let options =
            ["--home-net", "10.0.0.0/8,198.51.100.0/24", "--allow-list", "allow", "--tried", "tried"];
        let output = probe(&scratch, &[&["--dry-run", "--log", log], &options[..]].concat());
        assert_eq!(
            text(&output.stdout),
            "would probe 203.0.113.1:443 with no name\nwould probe 203.0.113.5:8443 with no name\n",
            "{log}"
        );
        assert!(output.status.success() && !scratch.path("tried").exists());
    }
}

/// A malicious server on loopback, and `in.pcap`, in which each name is asked of it behind TLS 1.3.
fn asked_by(
    scratch: &Scratch,
    names: &[Option<&str>],
) -> (leafscore_tests::programs::Background, String, Vec<u8>) {
    let der = scratch.openssl_certificate("c2", MALICIOUS_NAME, "");
    let (server, port) = scratch.openssl_server("c2", "");
    let (address, mut capture) = (format!("127.0.0.1:{port}"), Capture::default());
    for (number, &name) in names.iter().enumerate() {
        capture.tcp(Flow::number(number).to(&address), &Server13::SMALL.answering(&Hello::new(name)));
    }
    scratch.write("in.pcap", capture.bytes);
    (server, address, der)
}

#[test]
fn a_probe_without_a_name_lists_no_site_on_the_same_address() {
    let scratch = Scratch::default();
    let (_server, address, _) = asked_by(&scratch, &[None, Some("shop.example.com")]);
    probe(&scratch, &[&address, "--append-to", "list"]);
    assert_eq!(column(&scratch.replay(&["--blocklist", "list"]), "verdict"), ["malicious", "unscored"]);
}

#[test]
fn triage_takes_a_probe_for_no_client_and_its_allowed_certificate_for_the_servers() {
    let scratch = Scratch::default();
    let (_server, address, der) = asked_by(&scratch, &[None, None]);
    scratch.write("probes.json", probe(&scratch, &[&address]).stdout);
    scratch.write("allow", sha1(&der));
    let run = |arguments: &str| crate::analysis::run(&scratch, &format!("{arguments} --home-net 10.0.0.0/8"));
    run("collect -d db in.pcap probes.json");
    for inputs in ["in.pcap probes.json", "db"] {
        let clients = run(&format!("triage {inputs} --by client"));
        assert!(!clients.is_empty() && clients.iter().all(|row| row["src_ip"] != "127.0.0.1"), "{clients:?}");
        let rows = run(&format!("triage {inputs}"));
        assert_eq!(
            (column(&rows, "verdict"), &rows[0]["connections"]),
            (vec!["malicious".into()], &2.into())
        );
        assert_eq!(run(&format!("triage {inputs} --allow-list allow")).len(), 0, "{inputs}");
    }
}
