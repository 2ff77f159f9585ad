//! Folders, links, pipes, and files that are rotated while they are read.

use super::{log, members, scored};
use crate::column;
use leafscore_input::follow::{Followed, Gap};
use leafscore_tests::{
    certificates::{benign, malicious, pem},
    logs,
    net::{Capture, Flow},
    programs::{Background, Scratch, built, eventually, json_lines, succeed, text},
    tls,
};
use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::{FileExt, symlink},
    process::Stdio,
    sync::mpsc,
};

#[test]
fn rotated_captures_are_joined_in_the_order_of_their_numbers() {
    let (scratch, mut clock) = (Scratch::default(), Capture::default().clock);
    let segments = Flow::number(0).tcp(&tls::showing(None, &malicious()), 100);
    let mut names = Vec::new();
    for (number, part) in segments.chunks(2).enumerate() {
        let mut capture = Capture::default();
        capture.clock = clock;
        clock = capture.add(part).clock;
        names.push(if number == 0 { "ring/x.pcap".into() } else { format!("ring/x.pcap{number}") });
        scratch.write(&names[number], &capture.bytes);
    }
    assert!(names.len() > 10);
    names.sort();
    for arguments in [vec!["ring"], names.iter().map(String::as_str).collect()] {
        assert_eq!(column(&scored(&scratch, &arguments), "verdict"), ["malicious"]);
    }
}

#[test]
fn an_unfinished_handshake_is_put_down_to_its_own_capture() {
    let scratch = Scratch::default();
    let mut first = Capture::default();
    first
        .add(&Flow::number(9).tcp(&tls::showing(None, &benign()), 1400)[..4])
        .connect(&tls::showing(None, &benign()));
    scratch.write("a.pcap", &first.bytes);
    scratch.write("b.pcap", &Capture::default().wait(3600).connect(&tls::showing(None, &benign())).bytes);
    scratch.write("c.pem", pem(&benign()));
    assert_eq!(
        members(&scored(&scratch, &["a.pcap", "b.pcap", "c.pem"]), "/file"),
        ["a.pcap", "a.pcap", "b.pcap", "c.pem"]
    );
}

#[test]
fn a_capture_without_connections_says_what_it_held() {
    let scratch = Scratch::with_capture(&Capture::default().frame(&[0; 60]).bytes);
    let (_, message, is_success) = super::attempt(&scratch, &["in.pcap"]);
    assert!(!is_success && message.contains("1 packet"), "{message}");
}

#[test]
fn its_own_output_is_not_read() {
    let scratch = Scratch::default();
    scratch.write("case/eve.json", log("", logs::eve).repeat(2000));
    for arguments in [&["score", "case"][..], &["score", "case/eve.json", "case/scored.json"]] {
        succeed(scratch.leafscore(arguments).stdout(File::create(scratch.path("case/scored.json")).unwrap()));
        assert_eq!(json_lines(&scratch.read("case/scored.json")).len(), 4000);
    }
}

#[test]
fn a_file_behind_many_links_is_read_once() {
    let scratch = Scratch::default();
    scratch.write("32/one.pem", pem(&malicious()));
    for level in 0..32 {
        fs::create_dir(scratch.path(&level.to_string())).unwrap();
        for (name, to) in [("a", level + 1), ("b", level + 1), ("back", 0)] {
            symlink(scratch.path(&to.to_string()), scratch.path(&format!("{level}/{name}"))).unwrap();
        }
    }
    assert_eq!(scored(&scratch, &["0"]).len(), 1);
}

#[test]
fn a_database_in_its_input_folder_is_not_collected() {
    let scratch = Scratch::default();
    scratch.write("case/eve.json", log("", logs::eve));
    for _ in 0..2 {
        succeed(&mut scratch.leafscore(&["collect", "--database", "case/case.db", "case"]));
        assert_eq!(members(&scored(&scratch, &["case/case.db"]), "/count"), ["-", "-"]);
    }
}

#[test]
fn a_page_is_written_after_the_output_is_closed_and_not_from_nothing() {
    let scratch = Scratch::default();
    scratch.write("eve.json", log("", logs::eve));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    succeed(scratch.leafscore(&["score", "eve.json", "--report", "page.html"]).stdout(writer));
    let page = scratch.read("page.html");
    assert!(text(&page).contains("eve.json"));
    assert!(!super::attempt(&scratch, &["missing.json", "--report", "page.html"]).2);
    assert!(scratch.read("page.html") == page);
}

#[test]
fn a_log_of_many_blocks_comes_out_in_order_and_no_message_splits_a_row() {
    let (scratch, rows) = (Scratch::default(), log("", logs::eve));
    let piece = rows.repeat(50) + "not a record\n";
    scratch.write("eve.json", piece.repeat(20));
    assert!(piece.len() > 32 * 1024, "the log must have more blocks than there are threads");
    let mut both = scratch.command("sh");
    both.args(["-c", "\"$0\" score eve.json 2>&1"]).arg(built("leafscore"));
    let printed = text(&both.output().unwrap().stdout);
    let (messages, records): (Vec<_>, Vec<_>) =
        printed.lines().partition(|line| line.starts_with("leafscore: "));
    assert_eq!(
        messages
            .iter()
            .filter(|message| message.contains("eve.json:") && !message.contains("no record"))
            .count(),
        20
    );
    let numbers =
        records.iter().map(|line| json_lines(format!("{line}\n").as_bytes())[0]["line"].as_u64().unwrap());
    let each = piece.lines().count() as u64;
    assert!(numbers.eq((1..=20 * each).filter(|number| number % each != 0)));
}

#[test]
fn records_come_out_of_an_idle_pipe() {
    let ders = [malicious(), benign()];
    let capture = Capture::of(ders.iter().map(|der| tls::showing(None, der))).bytes;
    let logs = logs::FORMATS.map(|(_, header, line)| log(header, line).into_bytes());
    let spread: String = super::rows(logs::eve).iter().map(|row| format!("{row:#}\n")).collect();
    for input in logs.into_iter().chain([capture, spread.into_bytes()]) {
        let scratch = Scratch::default();
        let out = File::create(scratch.path("out")).unwrap();
        let mut filter = Background::start(scratch.leafscore(&["score"]).stdin(Stdio::piped()).stdout(out));
        filter.0.stdin.as_mut().unwrap().write_all(&input).unwrap();
        eventually("both are scored", || text(&scratch.read("out")).matches('\n').count() == 2);
    }
}

#[test]
fn a_log_that_is_truncated_is_read_on_in_its_copy_or_reported() {
    let (scratch, (sender, gaps)) = (Scratch::default(), mpsc::channel());
    let path = scratch.write("eve.json", "one\n");
    let mut log = Followed::new(path.clone(), move |gap| sender.send(gap).unwrap());
    let mut expect = |lines: &str| {
        let mut found = vec![0; lines.len()];
        log.read_exact(&mut found).unwrap();
        assert_eq!(text(&found), lines);
    };
    expect("one\n");

    // Between two looks it grows, is copied, is truncated, and grows past its old length.
    let copy = scratch.write("eve.json.1", "one\ntwo\n");
    fs::write(&path, "three\nfour\n").unwrap();
    expect("two\nthree\nfour\n");
    assert_eq!(gaps.try_recv(), Ok(Gap::Copied(copy)));

    fs::write(&path, "five\nsi").unwrap();
    expect("five\n");
    assert_eq!(gaps.try_recv(), Ok(Gap::Truncated(11)));

    // A writer that does not append leaves a hole.
    File::create(&path).unwrap().write_all_at(b"seven\n", 100).unwrap();
    expect("si\nseven\n");
}
