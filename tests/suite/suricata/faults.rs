//! What goes wrong inside Suricata is said and counted, and the sensor carries on.

use super::{alerts, counter, rule};
use crate::column;
use leafscore_tests::{
    certificates::{benign, malicious},
    net::Capture,
    programs::{Scratch, built, events, json_lines, printed, succeed},
    tls::{self, Hello},
};

fn two_malicious() -> Scratch {
    Scratch::with_capture(
        &Capture::of(["panic.example", "a.example"].map(|sni| tls::showing(Some(sni), &malicious()))).bytes,
    )
}

#[test]
fn a_panic_costs_one_verdict_and_is_counted() {
    let (records, _) = two_malicious().run_faulty_suricata("panic", &rule(1, "leafscore.score:>=90;"));
    assert_eq!(column(&events(&records, "tls"), "verdict"), ["-", "malicious"]);
    assert_eq!((alerts(&records), counter(&records, "panics")), (vec![(1, 1)], 1));
}

#[test]
fn a_failure_of_lua_is_said_once_and_counted_and_leaves_flows_unscored() {
    for (fault, cause) in [("lua-state", "could not be set up"), ("lua-call", "attempt to call a nil value")]
    {
        let (records, log) = two_malicious().run_faulty_suricata(fault, "");
        assert_eq!(column(&events(&records, "tls"), "verdict"), ["unscored"; 2]);
        assert_eq!((log.matches(cause).count(), counter(&records, "sensor_errors")), (1, 2), "{log}");
    }
}

#[test]
fn a_certificate_lost_at_the_reassembly_memcap_is_a_limit() {
    let turns = tls::full(&Hello::new(None), &[malicious(), vec![0; 20_000]]);
    let memcap =
        ["--set", "stream.reassembly.memcap=12 KiB", "--set", "stream.reassembly.segment-prealloc=16"];
    let records = Scratch::with_capture(&Capture::of([turns]).bytes).run_suricata("", "", &memcap);
    assert_eq!(["hidden_limit", "limits_hit"].map(|name| counter(&records, name)), [1, 1]);
}

#[test]
fn listed_twice_it_runs_once_and_says_so() {
    let scratch = two_malicious();
    std::fs::copy(built("libleafscore_suricata.so"), scratch.path("copy.so")).unwrap();
    for second in [built("libleafscore_suricata.so"), scratch.path("copy.so")] {
        scratch.write("eve.json", "");
        let mut suricata = scratch.suricata(&rule(1, "leafscore.score:>=90;"), "");
        let yaml = String::from_utf8(scratch.read("suricata.yaml")).unwrap();
        scratch.write("suricata.yaml", yaml.replace("plugins: [", &format!("plugins: [{second:?}, ")));
        let log = printed(&succeed(suricata.args(["-r", "in.pcap", "--runmode", "single"])));
        assert!(log.contains("listed more than once"), "{log}");
        let eve = String::from_utf8(scratch.read("eve.json")).unwrap();
        assert!(eve.lines().all(|line| line.matches("\"leafscore\":{").count() == 1), "{eve}");
        assert_eq!(alerts(&json_lines(eve.as_bytes())), [(1, 0), (1, 1)]);
    }
}

#[test]
fn a_dataset_on_a_certificates_buffer_changes_only_after_the_verdict() {
    let scratch = Scratch::with_capture(
        &Capture::of([benign(), malicious()].map(|der| tls::showing(None, &der))).bytes,
    );
    let options =
        "tls.cert_fingerprint; dataset:set,bad,type string,save bad.txt; leafscore.verdict:malicious;";
    let records = scratch.run_suricata(&rule(1, options), "", &["--data-dir", "."]);
    assert_eq!(
        (alerts(&records), scratch.read("bad.txt").split(|&byte| byte == b'\n').count()),
        (vec![(1, 1)], 2)
    );
}
