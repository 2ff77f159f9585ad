//! `leafscore score`, and the inputs that the analyst's commands share.

mod certificates;
mod columns;
mod dialects;
mod expected;
mod files;
mod sensors;

use crate::{column, score};
use leafscore_core::x509::Certificate;
use leafscore_input::{Console, Reading, Record, Seen};
use leafscore_tests::{
    certificates::{SHAPES, benign, malicious, mint, of_shape, pem},
    logs::{self, FORMATS},
    net::Capture,
    programs::{Scratch, json_lines, shared, succeed, text},
    tls,
};
use rand::RngExt;
use serde_json::Value;
use std::{io::Write, sync::Arc};

#[track_caller]
fn scored(scratch: &Scratch, files: &[&str]) -> Vec<Value> {
    json_lines(&succeed(scratch.leafscore(&["score"]).args(files)).stdout)
}

/// The records, standard error, and whether it succeeded.
fn attempt(scratch: &Scratch, arguments: &[&str]) -> (Vec<Value>, String, bool) {
    let output = scratch.leafscore(&["score"]).args(arguments).output().unwrap();
    (json_lines(&output.stdout), text(&output.stderr), output.status.success())
}

/// One member of each record, by its JSON pointer. An absent one is `-`.
fn members(records: &[Value], pointer: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    records.iter().map(|record| record.pointer(pointer).map_or("-".into(), text)).collect()
}

/// The rows of a malicious and a benign certificate, in a format of JSON lines.
fn rows(line: logs::Line) -> Vec<Value> {
    json_lines(log("", line).as_bytes())
}

fn log(header: &str, line: logs::Line) -> String {
    let ders = [of_shape("asyncrat", 1), benign()];
    header.to_owned()
        + &ders
            .iter()
            .enumerate()
            .map(|(number, der)| line(number, &Certificate::parse(der).unwrap()))
            .collect::<String>()
}

#[test]
fn certificate_files_get_the_sensors_verdict() {
    let (scratch, der) = (Scratch::default(), malicious());
    scratch.write("one.der", &der);
    scratch.write(
        "s_client.txt",
        format!("CONNECTED(3)\n---\n{}---\n{}", pem(&der), pem(&benign())).replace('\n', "\r\n"),
    );
    let records = scored(&scratch, &["one.der", "s_client.txt"]);
    assert_eq!(column(&records, "verdict"), ["malicious", "malicious", "benign"]);
    assert_eq!(records[0]["leafscore"]["score"], score(&der).score.unwrap());
    assert_eq!(column(&records, "basis"), ["certificate"; 3]);
}

#[test]
fn each_log_is_read_as_people_save_it() {
    let scratch = Scratch::default();
    for (name, header, line) in FORMATS {
        let clean = log(header, line);
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        zipped.write_all(clean.as_bytes()).unwrap();
        let wide = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let spaced = format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n\r\n"));
        for content in [
            clean.replace('\n', "\r").into_bytes(),
            clean.into_bytes(),
            zipped.finish().unwrap(),
            wide,
            spaced.into_bytes(),
        ] {
            scratch.write(name, content);
            let records = scored(&scratch, &[name]);
            assert_eq!(column(&records, "verdict"), ["malicious", "benign"], "{name}");
            assert_eq!(column(&records, "basis"), ["fields"; 2], "{name}");
        }
    }
}

#[test]
fn a_bad_line_is_named_and_the_rest_is_scored() {
    let scratch = Scratch::default();
    scratch
        .write("eve.json", log("", logs::eve).replacen('\n', "\n{\"event_type\":\"dns\"}\n{\"tls\": \n", 1));
    let output = scratch.leafscore(&["score", "eve.json"]).output().unwrap();
    assert!(!output.status.success() && text(&output.stderr).starts_with("leafscore: eve.json:3: "));
    assert_eq!(column(&json_lines(&output.stdout), "verdict"), ["malicious", "benign"]);
}

#[test]
fn counts_are_read_as_spreadsheets_write_them() {
    let scratch = Scratch::default();
    for count in ["1200", "\"1,200\"", "1200.0", "1.2E+03"] {
        scratch
            .write("imda.csv", log(logs::CSV_HEADER, logs::csv).replace(",1200\n", &format!(",{count}\n")));
        assert_eq!(scored(&scratch, &["imda.csv"])[0]["count"], 1200);
    }
}

#[test]
fn exported_json_is_read() {
    let (scratch, clean) = (Scratch::default(), log("", logs::eve));
    let exported =
        clean.replace(":443", ":\"443\"").replace(":1024", ":1024.0").replace("\"tls\",", "\"TLS\",");
    scratch.write(
        "eve.json",
        format!("# export\n{}", exported.replace("2026-06-01T12:00:00.000000+0000", "1 Jun 2026 12:00:00")),
    );
    let records = scored(&scratch, &["eve.json"]);
    assert_eq!([&records[0]["src_port"], &records[0]["dest_port"]], [1024, 443]);
    assert_eq!(records[1]["timestamp"], "2026-06-01T12:00:00.000000+0000");
    scratch.write("eve.json", format!("{:#}", Value::from(json_lines(clean.as_bytes()))));
    assert_eq!(column(&scored(&scratch, &["eve.json"]), "verdict"), ["malicious", "benign"]);
}

#[test]
fn zeeks_other_logs_are_passed_over_unless_they_are_all_there_is() {
    let scratch = Scratch::default();
    scratch.write("day/x509.log", log(logs::X509_HEADER, logs::x509_tsv));
    scratch.write("day/conn.log", "#fields\tts\tuid\n1.5\tC1\n");
    scratch.write(
        "day/files.log",
        "{\"ts\":1.5,\"sha1\":\"a\",\"sha256\":\"b\"}\n{\"ts\":1.5,\"subject\":\"Hello\"}\n",
    );
    assert_eq!(scored(&scratch, &["day"]).len(), 2);
    let output = scratch.leafscore(&["score", "day/conn.log"]).output().unwrap();
    assert!(!output.status.success() && text(&output.stderr).contains("holds no certificate"));
}

#[test]
fn csv_cells_are_never_formulas() {
    let scratch = Scratch::with_capture(&Capture::of([tls::showing(Some("=1+1;@x"), &malicious())]).bytes);
    let output = text(&succeed(&mut scratch.leafscore(&["score", "in.pcap", "--format", "csv"])).stdout);
    assert!(output.starts_with("file,line,time,") && output.contains(",'=1+1;'@x,"), "{output}");
}

#[test]
fn the_real_sensors_logs_get_the_same_verdicts() {
    let escapes = mint("library = 'go'\nsubject = 'C=DE/O=Müller, Sohn + \"Co\"/OU=a=b/CN=nas'");
    let ders =
        SHAPES.all.iter().flat_map(|shape| (0..3).map(|seed| of_shape(&shape.name, seed))).chain([escapes]);
    let scratch = Scratch::with_capture(&Capture::of(ders.map(|der| tls::showing(None, &der))).bytes);
    let by_client = |files: &[&str]| {
        let records =
            scored(&scratch, files).into_iter().filter(|record| record["leafscore"]["basis"] == "fields");
        let rows = records
            .filter_map(|record| Some((format!("{}{}", record.get("src_ip")?, record["src_port"]), record)));
        rows.collect::<std::collections::BTreeMap<_, _>>()
    };
    let mut events = scratch.run_suricata("", "", &[]);
    events.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("leafscore"));
    scratch.write("eve.json", events.iter().map(|event| format!("{event}\n")).collect::<String>());
    let suricata = by_client(&["eve.json"]);
    assert!(suricata.len() > 2 * SHAPES.all.len());
    let Some(_) = scratch.zeek() else { return };
    for format in ["F", "T"] {
        succeed(scratch.command("zeek").args([
            "-C",
            "-r",
            "in.pcap",
            &format!("LogAscii::use_json={format}"),
        ]));
        let zeek = by_client(&["ssl.log", "x509.log"]);
        let pairs: Vec<_> =
            suricata.iter().filter_map(|(client, theirs)| Some((theirs, zeek.get(client)?))).collect();
        assert!(pairs.len() > 2 * SHAPES.all.len());
        let differing: Vec<_> =
            pairs.iter().filter(|(a, b)| a["leafscore"]["score"] != b["leafscore"]["score"]).collect();
        assert!(differing.is_empty(), "{}", serde_json::to_string(&differing).unwrap());
    }
}

#[test]
fn fields_alone_find_real_malware_and_spare_a_real_network() {
    let Some(fields) = shared("corpus/fields") else { return };
    let scratch = Scratch::default();
    let flagged = |file: &str, label: &str| {
        let rows = json_lines(&succeed(scratch.command("zcat").arg(fields.join(file))).stdout);
        scratch.write(
            "rows",
            rows.iter().filter(|row| row["label"] == label).map(|row| format!("{row}\n")).collect::<String>(),
        );
        (scored(&scratch, &["rows", "--min-score", "50"]).len(), scored(&scratch, &["rows"]).len())
    };
    let (malware, benign) =
        (flagged("malware-captures.jsonl.gz", "malicious"), flagged("exercise-network.jsonl.gz", "benign"));
    assert!(100 * malware.0 >= 70 * malware.1 && 100 * benign.0 <= 4 * benign.1, "{malware:?} {benign:?}");
}

struct Unheard;

impl Console for Unheard {
    fn say(&self, _: &str) {}
}

/// The joined records of a log with their verdicts, and all that was said of it.
fn read(
    engine: &Arc<leafscore_engine::Engine>,
    logs: &[&[u8]],
) -> (Vec<(Record<'static>, leafscore_core::Verdict)>, String) {
    let (scratch, mut reading, mut records) =
        (Scratch::default(), Reading::new(engine.clone(), Arc::new(Unheard)), Vec::new());
    let paths = Vec::from_iter(
        logs.iter().zip(0..).map(|(log, number)| scratch.write(&format!("ssl.{number}"), log)),
    );
    let take = &mut |_: &_, seen: Seen<'_>| {
        if let Seen::Record(record, judgement) = seen {
            records.push((record.clone().into_owned(), judgement.verdict.clone()));
        }
        Ok(())
    };
    _ = reading.files(&paths, take, None);
    (records, reading.account.problems.concat())
}

#[test]
fn damaged_inputs_are_read_to_an_end_and_keep_their_sound_start() {
    let engine = leafscore_engine::Engine::new(Default::default()).0.into();
    let mut rng = leafscore_lab::rng(0, "damage");
    let samples = FORMATS.map(|(_, header, line)| log(header, line));
    for sample in samples.iter().chain([&(pem(&malicious()) + &pem(&benign()))]) {
        for _ in 0..1500 {
            let mut tail = sample.clone().into_bytes();
            for _ in 0..rng.random_range(1..6) {
                let at = rng.random_range(0..tail.len());
                tail[at] =
                    if rng.random() { rng.random() } else { b"\\\",=\t-9{[\n"[rng.random_range(0..10)] };
            }
            let (records, _) = read(&engine, &[&[sample.as_bytes(), &tail].concat()]);
            assert_eq!(records[0].1.level().code(), "malicious");
        }
    }
}

#[test]
fn a_logged_session_under_a_pre_shared_key_has_no_certificate() {
    let row = |suite| {
        format!(
            r#"{{"ts":1790000000,"id.orig_h":"10.0.0.1","id.orig_p":4000,"id.resp_h":"192.0.2.1","id.resp_p":443,"version":"TLSv12","cipher":"TLS_{suite}_WITH_AES_128_CBC_SHA","resumed":false,"established":true}}"#
        )
    };
    let scratch = Scratch::default();
    scratch.write("ssl.log", ["PSK", "DH_ANON", "RSA_PSK", "RSA"].map(row).join("\n"));
    assert_eq!(
        column(&scored(&scratch, &["ssl.log"]), "hidden"),
        ["no_certificate", "no_certificate", "incomplete", "incomplete"]
    );
}

#[test]
fn a_final_dot_does_not_split_a_name_in_triage() {
    let row = |name| {
        format!(
            r#"{{"ts":1790000000,"id.orig_h":"10.0.0.1","id.orig_p":4000,"id.resp_h":"192.0.2.1","id.resp_p":443,"version":"TLSv13","server_name":"{name}","resumed":false}}"#
        )
    };
    let scratch = Scratch::default();
    scratch.write("ssl.log", ["a.example.net.", "A.example.net"].map(row).join("\n"));
    let rows = json_lines(&succeed(&mut scratch.leafscore(&["triage", "ssl.log"])).stdout);
    assert_eq!((rows.len(), rows[0]["sni"].as_str()), (1, Some("a.example.net")));
}
