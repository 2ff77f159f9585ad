//! What the first release stored, in `tests/released`, opens whole.

use crate::column;
use leafscore_tests::{
    certificates::of_shape,
    net::Capture,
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
