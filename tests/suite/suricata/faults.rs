//! What goes wrong inside Suricata is said and counted, and the sensor carries on.

use super::{alerts, counter, rule};
use crate::column;
use leafscore_tests::{
    certificates::{benign, malicious},
    net::Capture,
    programs::{Scratch, built, events, json_lines, printed, succeed},
    tls::{self, Hello, Server13},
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
fn a_rule_that_would_save_innocent_servers_is_refused_and_sound_ones_load() {
    let set = "dataset:set,bad,type string,save bad.txt;";
    let both_ways = rule(1, &format!("tls.sni; {set} leafscore.verdict:malicious;")).replace("->", "=>");
    let cases = [
        (rule(1, "leafscore.verdict:malicious; ip.src; dataset:set,bad,type ipv4,save bad.txt;"), false),
        (rule(1, "ip.dst; dataset:unset,good,type ipv4; leafscore.score:>50;"), false),
        (both_ways, false),
        (rule(1, &format!("leafscore.verdict:malicious; tls.cert_subject; content:\"CN\"; {set}")), false),
        (rule(1, "leafscore.verdict:malicious; ip.src; dataset:isnotset,known,type ipv4;"), true),
    ];
    for (rule, is_sound) in cases {
        let output = Scratch::default().suricata(&rule, "").arg("-T").output().unwrap();
        let log = printed(&output);
        assert_eq!(
            (output.status.success(), log.contains("Use two rules")),
            (is_sound, !is_sound),
            "{rule}{log}"
        );
    }

    let scratch = Scratch::with_capture(
        &Capture::of([benign(), malicious()].map(|der| tls::showing(None, &der))).bytes,
    );
    let by_fingerprint = rule(1, &format!("tls.cert_fingerprint; {set} leafscore.verdict:malicious;"));
    let records = scratch.run_suricata(&by_fingerprint, "", &["--data-dir", "."]);
    assert_eq!(
        (alerts(&records), scratch.read("bad.txt").split(|&byte| byte == b'\n').count()),
        (vec![(1, 1)], 2)
    );
}

#[test]
fn a_state_of_another_layout_is_read_through_lua_to_the_same_verdicts() {
    let kinds = |number: usize| {
        let (name, chain) = (format!("host{number}.example"), [malicious(), benign(), benign()]);
        let (named, nameless) = (Hello::new(Some(&name)), Hello::new(None));
        [
            tls::full(&named, &chain[..1 + number]),
            tls::full(&nameless, &chain[number..]),
            tls::tls13(&named, 3000),
            Server13::SMALL.answering(&nameless),
            tls::resumed(Some(&name)),
        ]
    };
    let scratch = Scratch::with_capture(&Capture::of((0..3).flat_map(kinds)).bytes);
    let [(direct, log), (through_lua, faulty_log)] = ["", "layout"].map(|fault| {
        let (records, log) = scratch.run_faulty_suricata(fault, "");
        (Vec::from_iter(events(&records, "tls").iter().map(|record| record["leafscore"].clone())), log)
    });
    assert_eq!([log, faulty_log].map(|log| log.matches("through its Lua accessors").count()), [0, 1]);
    assert_eq!((direct.len(), &direct), (15, &through_lua));
}
