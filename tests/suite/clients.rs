//! The client's TLS stack, from the hellos of real programs.

use leafscore_core::{ClientHello, ClientStack, Transport};
use leafscore_tests::programs::{Background, Scratch, eventually, json_lines, on_path, shared, skip};
use leafscore_wire::{Reader, Side};
use proptest::prelude::*;
use std::{io::Read, net::TcpListener, process::Stdio};

pub const CHROME: &str = "771,4865-4866-4867-49195-49199-49196-49200-52393-52392-49171-49172-156-157-47-53,43-17613-27-0-45-65281-51-13-16-35-18-11-10-23-5-65037,4588-29-23-24,0";
pub const GO: &str = "771,49195-49199-49196-49200-52393-52392-49161-49171-49162-49172-4865-4866-4867,0-11-65281-23-18-5-10-13-50-43-51,4588-29-23-24-25,0";
pub const WINDOWS: &str = "771,4866-4865-49196-49195-49200-49199-49188-49187-49192-49191-49162-49161-49172-49171-157-156-61-60-53-47,0-5-43-13-35-10-51-49-23-65281-45,29-23-24,";

/// Runs a command, in which `PORT` stands for a port on loopback, until it has said hello.
fn hello_of(scratch: &Scratch, command: &[&str]) -> ClientHello {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let arguments = command[1..].iter().map(|argument| argument.replace("PORT", &port));
    let mut program = scratch.command(command[0]);
    let _running = Background::start(
        program.args(arguments).env("no_proxy", "*").stdout(Stdio::null()).stderr(Stdio::null()),
    );
    listener.set_nonblocking(true).unwrap();
    let mut accepted = None;
    eventually("the program connects", || {
        listener.accept().map(|(stream, _)| accepted = Some(stream)).is_ok()
    });
    let (mut stream, mut header) = (accepted.unwrap(), [0; 5]);
    stream.read_exact(&mut header).unwrap();
    let mut body = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
    stream.read_exact(&mut body).unwrap();
    let mut reader = Reader::new(Transport::Tcp);
    reader.feed(Side::A, &[&header[..], &body].concat());
    reader.finish().unwrap().handshake.client.unwrap()
}

#[test]
fn installed_programs_are_told_by_their_library() {
    let scratch = Scratch::default();
    let fetch = "new java.net.URL(\"https://127.0.0.1:\" + port[0]).openStream();";
    scratch.write(
        "Fetch.java",
        format!("class Fetch {{ public static void main(String[] port) throws Exception {{ {fetch} }} }}"),
    );
    let programs: [(&[&str], &[&str]); 7] = [
        (&["openssl", "s_client", "-connect", "127.0.0.1:PORT"], &["OpenSSL"]),
        (&["openssl", "s_client", "-tls1_2", "-connect", "127.0.0.1:PORT"], &["OpenSSL"]),
        (&["python3", "-c", "import urllib.request as r; r.urlopen('https://127.0.0.1:PORT')"], &["OpenSSL"]),
        (&["node", "-e", "require('tls').connect(PORT, '127.0.0.1')"], &["OpenSSL"]),
        // Distributions build these with either.
        (&["curl", "https://127.0.0.1:PORT"], &["OpenSSL", "GnuTLS"]),
        (&["wget", "https://127.0.0.1:PORT"], &["OpenSSL", "GnuTLS"]),
        (&["java", "Fetch.java", "PORT"], &["Java"]),
    ];
    for (command, stacks) in programs {
        // Running a source file takes the compiler too.
        let needed = command[0].replace("java", "javac");
        if on_path(&needed) || skip(&format!("{needed} is not on PATH")).unwrap_or(false) {
            let hello = hello_of(&scratch, command);
            let stack = ClientStack::of(&hello);
            assert!(
                stack.is_some_and(|stack| stacks.contains(&stack.code())),
                "{command:?}: {stack:?}, {}",
                hello.ja3()
            );
            assert!(ClientStack::of_ja4(&hello.ja4(Transport::Tcp)).is_none_or(|other| Some(other) == stack));
        }
    }
}

#[test]
fn real_traffic_is_named_and_its_ja4_says_the_same() {
    let Some(folder) = shared("tls13/ordinary") else { return };
    let records = json_lines(&Scratch::default().leafscore(&["replay"]).arg(folder).output().unwrap().stdout);
    let stacks = records.iter().filter_map(|record| {
        let ja4 = record["tls"]["ja4"].as_str().or(record["quic"]["ja4"].as_str())?;
        Some((record["leafscore"]["client_stack"].as_str(), ClientStack::of_ja4(ja4).map(ClientStack::code)))
    });
    let (named, unnamed): (Vec<_>, Vec<_>) = stacks.partition(|stacks| stacks.0.is_some());
    let differing = named.iter().filter(|(of_hello, of_ja4)| of_ja4.is_some() && of_ja4 != of_hello).count();
    println!("Hellos: {} named, {} not, {differing} otherwise by their JA4", named.len(), unnamed.len());
    assert!(named.len() > 20 * unnamed.len().max(20) && 50 * differing < named.len());
}

#[test]
fn the_hellos_that_implants_use_are_known() {
    let stacks = [CHROME, GO, WINDOWS].map(|ja3| ClientStack::of(&ClientHello::from_ja3(ja3).unwrap()));
    assert_eq!(stacks, [ClientStack::Chrome, ClientStack::Go, ClientStack::Windows].map(Some));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_later_chrome_is_still_chrome(
        mut extensions in Just(ClientHello::from_ja3(CHROME).unwrap().extensions).prop_shuffle(),
        new in 100u16..10_000,
        keeps_alps: bool,
    ) {
        extensions.retain(|&kind| keeps_alps || kind != 17613);
        extensions.push(new);
        let hello = ClientHello { extensions, ..ClientHello::from_ja3(CHROME).unwrap() };
        prop_assert_eq!(ClientStack::of(&hello), Some(ClientStack::Chrome));
    }

    #[test]
    fn any_text_can_be_taken_for_a_ja4(text in "\\PC{0,40}") {
        prop_assert_eq!(ClientStack::of_ja4(&text), None);
    }
}
