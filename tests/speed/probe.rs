//! `probe`, against a server on loopback.

use crate::measure::once;
use leafscore_tests::{openssl::MALICIOUS_NAME, programs::Scratch};

const PROBES: usize = 500;

pub fn probe() {
    let scratch = Scratch::default();
    scratch.openssl_certificate("c2", MALICIOUS_NAME, "");
    for version in ["-tls1_3", "-tls1_2"] {
        let (_server, port) = scratch.openssl_server("c2", version);
        let [one, many] = [1, 1 + PROBES].map(|count| {
            let servers = vec![format!("127.0.0.1:{port}"); count];
            once(scratch.leafscore(&["probe", "--rate", "100000000"]).args(servers))
        });
        let [cpu, wall] =
            [many.cpu - one.cpu, many.wall - one.wall].map(|seconds| 1e3 * seconds / PROBES as f64);
        println!(
            "  {version}: one server from the shell {:.1} ms; each further one {wall:.2} ms, of which {cpu:.2} ms of our CPU",
            1e3 * one.wall
        );
    }
}
