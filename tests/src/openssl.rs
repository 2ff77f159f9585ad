//! Real certificates, servers and clients from OpenSSL, on loopback.

use crate::{
    Turns,
    programs::{Background, Scratch, succeed},
};
use leafscore_wire::Side;
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::Stdio,
    sync::Mutex,
    thread,
};

/// A certificate with a working key that the model takes for Gozi's.
pub const MALICIOUS_NAME: &str = "/C=XX/ST=1/L=1/O=1/OU=1/CN=*";
pub const BENIGN_NAME: &str = "/C=US/O=Example Corp/CN=nas.example.com";

impl Scratch {
    /// Writes `NAME.pem` and `NAME.key`, and gives the DER. `options` go to `openssl req`.
    pub fn openssl_certificate(&self, name: &str, subject: &str, options: &str) -> Vec<u8> {
        let key = if options.contains("-newkey") { "" } else { "-newkey rsa:2048" };
        let request =
            format!("req -x509 -nodes -days 3650 -keyout {name}.key -out {name}.pem {key} {options} -subj");
        succeed(self.command("openssl").args(request.split_whitespace()).arg(subject));
        succeed(self.command("openssl").args(["x509", "-outform", "DER", "-in", &format!("{name}.pem")]))
            .stdout
    }

    /// A server for the certificate of this name, and its port.
    pub fn openssl_server(&self, name: &str, options: &str) -> (Background, u16) {
        let arguments =
            format!("s_server -www -accept 127.0.0.1:0 -cert {name}.pem -key {name}.key {options}");
        let mut server = Background::start(
            self.command("openssl")
                .args(arguments.split_whitespace())
                .stdout(Stdio::piped())
                .stderr(Stdio::null()),
        );
        let mut lines =
            BufReader::new(server.0.stdout.as_mut().expect("it is piped")).lines().map_while(Result::ok);
        let port = lines.find_map(|line| line.strip_prefix("ACCEPT 127.0.0.1:")?.parse().ok());
        (server, port.expect("the server says where it listens"))
    }

    /// Connects `openssl s_client` to a port through a relay, and gives what passed through it.
    pub fn openssl_client(&self, port: u16, options: &str) -> Turns {
        let relay = TcpListener::bind("127.0.0.1:0").expect("loopback is there");
        let arguments =
            format!("s_client -quiet -connect {} {options}", relay.local_addr().expect("it is bound"));
        let mut command = self.command("openssl");
        let mut client = Background::start(
            command
                .args(arguments.split_whitespace())
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
        );
        client
            .0
            .stdin
            .take()
            .expect("it is piped")
            .write_all(b"GET / HTTP/1.0\r\n\r\n")
            .expect("the client runs");

        let ends = [
            relay.accept().expect("the client connects").0,
            TcpStream::connect(("127.0.0.1", port)).expect("the server listens"),
        ];
        let turns = Mutex::new(Turns::new());
        thread::scope(|scope| {
            for side in Side::BOTH {
                let (mut from, mut to, turns) = (&ends[side as usize], &ends[side.other() as usize], &turns);
                scope.spawn(move || {
                    let mut buffer = [0; 16_384];
                    while let Ok(length @ 1..) = from.read(&mut buffer) {
                        turns.lock().expect("no thread panics").push((side, buffer[..length].to_vec()));
                        _ = to.write_all(&buffer[..length]);
                    }
                    to.shutdown(Shutdown::Write)
                });
            }
        });
        client.0.wait().expect("the client ends");
        turns.into_inner().expect("no thread panics")
    }
}
