//! Every source is one stream, and every command a front on it.

use super::{
    case::{C2, Office, hidden, office},
    run,
};
use crate::column;
use leafscore_tests::{
    logs,
    programs::{Scratch, json_lines, shared, succeed, text},
};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

fn files_under(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect()
}

fn shared_captures() -> Option<Vec<PathBuf>> {
    let is_capture = |path: &PathBuf| {
        path.to_string_lossy().contains("cap") && path.extension().is_some_and(|ending| ending != "jsonl")
    };
    let folders = [shared("captures")?, shared("tls13")?];
    Some(folders.iter().flat_map(|folder| files_under(folder)).filter(is_capture).collect())
}

#[test]
fn replay_and_score_give_equal_records_which_read_back_with_their_verdicts() {
    let scratch = office().scratch();
    let mut compared = 0;
    for capture in [scratch.path("in.pcap")].into_iter().chain(shared_captures().unwrap_or_default()) {
        let printed = |command| scratch.leafscore(&[command]).arg(&capture).output().unwrap().stdout;
        let (replayed, mut scored) = (printed("replay"), json_lines(&printed("score")));
        for record in &mut scored {
            assert_eq!(record.as_object_mut().unwrap().remove("file"), Some(json!(capture)));
        }
        assert_eq!(json_lines(&replayed), scored, "{capture:?}");

        let verdicts =
            |records: &[Value]| Vec::from_iter(records.iter().map(|record| record["leafscore"].clone()));
        scratch.write("eve.json", replayed);
        let read_back = json_lines(&scratch.leafscore(&["score", "eve.json"]).output().unwrap().stdout);
        assert_eq!(verdicts(&read_back), verdicts(&scored), "{capture:?}");
        compared += scored.len();
    }
    assert!(compared > 1000);
}

#[test]
fn two_runs_of_each_command_give_the_same_bytes() {
    let scratch = office().scratch();
    run(&scratch, "collect -d db in.pcap");
    let exports =
        ["blocklist", "zeek", "suricata", "stix", "csv"].map(|format| format!("triage --export {format}"));
    let others = ["score", "triage", "triage --by client", "triage --report page.html", "hunt", "cluster"];
    let of_c2 = format!("explain --server {C2}");
    let runs = exports.iter().map(String::as_str).chain(others).chain([&*of_c2]);
    for arguments in runs
        .flat_map(|run| ["in.pcap", "db"].map(|input| format!("{run} {input}")))
        .chain(["replay in.pcap".into()])
    {
        let bytes = || {
            let output = succeed(scratch.leafscore(&[]).args(arguments.split(' ')));
            [output.stdout, output.stderr, scratch.read("page.html")]
        };
        assert!(bytes() == bytes(), "{arguments}");
    }
}

#[test]
fn a_logged_ja3_meets_the_list() {
    let scratch =
        Office::default().visit("10.0.0.1", "192.0.2.1:443", &hidden(Some("example.com"))).scratch();
    let mut record = scratch.replay(&[]).remove(0);
    let hash = record["tls"]["ja3"]["hash"].as_str().unwrap().to_owned();
    scratch.write("ja3.csv", format!("{hash},2017-07-14 18:08:15,2019-07-27 20:42:54,Nightjar\n"));
    let mut ssl = logs::ssl(0);
    (ssl["ja3"], ssl["cert_chain_fps"]) = (hash.into(), Value::Null);
    let with_verdict = record.clone();
    record.as_object_mut().unwrap().remove("leafscore");
    record["tls"]["ja3"].as_object_mut().unwrap().remove("hash");
    for row in [ssl, record, with_verdict] {
        scratch.write("log", format!("{row}\n"));
        assert_eq!(
            column(&run(&scratch, "score log --ja3-list ja3.csv"), "reasons"),
            [r#"["listed_ja3"]"#],
            "{row}"
        );
    }
}

#[test]
fn a_flows_bytes_and_duration_come_from_packets_conn_log_and_flow_events() {
    let turns = hidden(Some("example.com"));
    let scratch = Office::default()
        .visit("10.0.0.1", "192.0.2.1:443", &turns)
        .visit("10.0.0.2", "192.0.2.1:443", &turns)
        .scratch();
    let volume = |inputs: &str| {
        let row = run(&scratch, &format!("triage {inputs}")).remove(0);
        json!([row["bytes_toserver"], row["bytes_toclient"], row["longest_seconds"]])
    };
    let sent = |side| 2 * turns.iter().filter(|turn| turn.0 == side).map(|turn| turn.1.len()).sum::<usize>();
    assert_eq!(volume("in.pcap"), json!([sent(turns[0].0), sent(turns[0].0.other()), 0]));

    let mut tls = scratch.replay(&[]).remove(0);
    tls["flow_id"] = 7.into();
    let flow = json!({"event_type": "flow", "flow_id": 7, "flow": {"bytes_toserver": 900, "bytes_toclient": 5000, "age": 61}});
    scratch.write("eve.json", format!("{tls}\n{flow}\n"));
    let mut ssl = logs::ssl(0);
    ssl["uid"] = "C1".into();
    scratch.write("ssl.log", format!("{ssl}\n"));
    assert_eq!(volume("ssl.log"), json!([null, null, null]));
    scratch.write(
        "conn.log",
        "#fields\tts\tuid\tservice\tduration\torig_bytes\tresp_bytes\n1\tC1\tssl\t61.5\t900\t5000\n",
    );
    for inputs in ["eve.json", "ssl.log conn.log"] {
        assert_eq!(volume(inputs), json!([900, 5000, 61]), "{inputs}");
    }
}

#[test]
fn the_help_lists_research_apart_from_the_daily_commands() {
    let help = text(&succeed(&mut Scratch::default().leafscore(&["--help"])).stdout);
    let (daily, research) = help.split_once("Research and training:").unwrap();
    for name in ["hunt", "cluster", "similar", "train", "evaluate"].map(|name| format!("\n  {name} ")) {
        assert!(research.contains(&name) && !daily.contains(&name), "{help}");
    }
    assert!(daily.contains("\n  triage "));
}
