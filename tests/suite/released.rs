//! What earlier releases stored, in `tests/released`, opens whole.

use crate::column;
use leafscore_tests::{
    certificates::of_shape,
    net::{Capture, Flow},
    programs::{Scratch, json_lines, root},
    tls::{self, Hello},
};
use std::io::Read;

fn unpacked(name: &str) -> Vec<u8> {
    let file = std::fs::File::open(root().join("tests/released").join(name)).unwrap();
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn its_model_scores_as_it_did() {
    let model = root().join("tests/released/adapted.model");
    let records =
        Scratch::with_capture(&unpacked("shapes.pcap.gz")).replay(&["--model", model.to_str().unwrap()]);
    let expected = json_lines(&unpacked("shapes-verdicts.jsonl.gz"));
    assert!(expected.len() > 30);
    for field in ["score", "reasons", "family", "model"] {
        assert_eq!(column(&records, field), column(&expected, field));
    }
}

#[test]
fn its_state_keeps_what_was_learned_even_through_a_run_without_anomaly() {
    let turns = [tls::showing(None, &of_shape("dyre", 0)), tls::tls13(&Hello::new(Some("a.example")), 3000)];
    let scratch = Scratch::with_capture(&Capture::of(turns).bytes);
    assert_eq!(column(&scratch.replay(&[]), "anomaly"), ["-", "-"]);
    let rate = |first: &[&str]| {
        scratch.write("state", unpacked("state.gz"));
        if !first.is_empty() {
            scratch.replay(first);
        }
        column(&scratch.replay(&["--state", "state"]), "anomaly")
    };
    let direct = rate(&[]);
    assert!(!direct.contains(&"-".into()));
    assert_eq!(rate(&["--state", "state", "--anomaly", "no"]), direct);
}

#[test]
fn a_state_of_format_2_keeps_its_servers_through_being_saved_anew() {
    let mut capture = Capture::default();
    capture.wait(3600).tcp(Flow::number(0).to("203.0.113.7:443"), &tls::resumed(None));
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("state", std::fs::read(root().join("tests/released/state-2")).unwrap());
    for _ in 0..2 {
        assert_eq!(column(&scratch.replay(&["--state", "state"]), "family"), ["CobaltStrike"]);
    }
}
