//! `--report`, in a real browser.

use crate::analysis::case::{BEATS, C2, Office, hidden, office};
use leafscore_lab::evaluate::Table;
use leafscore_tests::{
    certificates::{malicious, pem},
    peers,
    programs::{Scratch, json_lines, succeed, text},
};
use serde_json::{Value, json};
use std::{net::SocketAddr, process::Stdio};

/// What every page must be: without errors, readable, and no wider than its window or its paper.
#[track_caller]
fn browse(scratch: &Scratch, searches: &[&str]) -> Value {
    let seen = peers::run_script("browse.py", |python| python.arg(scratch.path("page.html")).args(searches));
    assert_eq!(
        [&seen["title"], &seen["errors"], &seen["images"]],
        [&json!("leafscore report"), &json!([]), &json!(0)]
    );
    assert_eq!(seen["overflow"], json!([0, 0, 0, 0]));
    assert!(seen["contrast"].as_f64().unwrap() >= 4.5, "{}", seen["contrast"]);
    seen
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn data(scratch: &Scratch) -> Vec<Value> {
    let page = text(&scratch.read("page.html"));
    serde_json::from_str(
        page.split(r#"application/json">"#).nth(1).unwrap().split("</script>").next().unwrap(),
    )
    .unwrap()
}

#[test]
fn the_page_has_the_commands_rows_counts_and_times() {
    let markup = "</script><img src=x onerror=document.title=1><!--\n198.51.100.1:443";
    let mut office = office();
    office.visit("10.0.0.9", "203.0.113.9:443", &hidden(Some(markup)));
    office.visit("fd00::9", "[2001:db8::10]:443", &hidden(Some("a.example.org")));
    office.visit("fd00::9", "[2001:db8::a]:443", &hidden(Some("b.example.org")));
    let scratch = office.scratch();
    let stray = r#"{"timestamp":"1970-01-01T00:00:07.000000+0000","event_type":"tls","src_ip":"10.0.0.9","src_port":1,"dest_ip":"192.0.2.1","dest_port":443,"tls":{"version":"TLS 1.3","sni":"c.example.org"}}"#;
    scratch.write("eve.json", format!("{stray}\n{{\"event_type\":\"tls\",\n"));
    let triage = |more: &[&str]| {
        json_lines(
            &scratch
                .leafscore(&["triage", "in.pcap", "eve.json", "--allow-list", "allow"])
                .args(more)
                .output()
                .unwrap()
                .stdout,
        )
    };
    let (rows, clients) = (triage(&["--report", "page.html"]), triage(&["--by", "client"]));
    let sha1 = crate::sha1(&malicious());
    let with_colons = text(&sha1.to_uppercase().as_bytes().chunks(2).collect::<Vec<_>>().join(&b':'));
    let seen = browse(&scratch, &[&with_colons, "onerror"]);

    let time = |time: &Value| json!([time.as_str().unwrap()[..19].replace('T', " ")]);
    let address = |row: &Value| {
        SocketAddr::new(
            row["dest_ip"].as_str().unwrap().parse().unwrap(),
            row["dest_port"].as_u64().unwrap() as u16,
        )
    };
    let shown = list(&seen["tables"]["Servers, the worst first"]);
    assert!(shown.len() == rows.len() && rows.len() > 30);
    for (shown, row) in shown.iter().zip(&rows) {
        assert_eq!(
            json!([
                shown["Server"][0],
                shown["Clients"],
                shown["Connections"],
                shown["First (UTC)"],
                shown["Last (UTC)"]
            ]),
            json!([
                address(row),
                row["clients"],
                [row["connections"].to_string()],
                time(&row["first"]),
                time(&row["last"])
            ])
        );
    }
    let shown = list(&seen["tables"]["Clients, the worst first"]);
    assert!(shown.iter().map(|row| &row["Client"][0]).eq(clients.iter().map(|row| &row["src_ip"])));
    assert_eq!(shown[0]["First (UTC)"], time(&clients[0]["flagged"]["first"]));

    let charted = |word: &str| -> usize {
        let counts = list(&seen["bars"])
            .iter()
            .filter_map(|bar| bar.as_str()?.strip_suffix(word)?.split(' ').nth(3)?.parse::<usize>().ok());
        counts.sum()
    };
    assert_eq!([charted("malicious"), charted("suspicious"), charted("allowed")], [BEATS, 15 + 1, 1]);
    assert!(list(&seen["bars"]).len() > 120);
    let model = rows[0]["leafscore"]["model"].as_str().unwrap();
    for words in
        ["in.pcap", "eve.json:2: ", model, "Connections per 5 minutes", "Time (UTC)", "others in time: 1."]
    {
        assert!(seen["text"].as_str().unwrap().contains(words), "{words}");
    }

    assert_eq!(seen["copied"], format!("{C2}\n"));
    let [by_hash] = list(&seen["found"][&with_colons]) else { panic!("{}", seen["found"]) };
    assert!(list(&by_hash["Certificate"]).contains(&json!(format!("SHA-1 {sha1}"))));
    assert_eq!(
        seen["found"]["onerror"][0]["Server"],
        json!(["203.0.113.9:443", format!("name: {}", markup.replace('\n', "\\n"))])
    );
    let mut addresses: Vec<_> = rows.iter().map(address).collect();
    addresses.sort();
    assert_eq!(seen["sorted"], json!(addresses));
    let clusters = seen["tables"]["Clusters"].to_string();
    assert!(
        clusters.contains(&format!("CN=AsyncRAT Server ({sha1})")) && !clusters.contains("high "),
        "{clusters}"
    );
}

#[test]
fn every_command_and_the_database_give_the_same_page() {
    let scratch = office().scratch();
    succeed(&mut scratch.leafscore(&["collect", "-d", "db", "in.pcap"]));
    let page = |command, input| {
        succeed(&mut scratch.leafscore(&[command, input, "--report", "page.html"]));
        let blocks = data(&scratch);
        assert_eq!(blocks[1]["facts"][0], json!(["Inputs", [input]]));
        json!([blocks[0], blocks[2], blocks[3]])
    };
    let expected = page("triage", "in.pcap");
    for (command, input) in [("replay", "in.pcap"), ("score", "in.pcap"), ("triage", "db")] {
        assert_eq!(page(command, input), expected, "{command} {input}");
    }
    // `score` reads a database's sums, which have the counts but not each time.
    assert_eq!(page("score", "db")[0], expected[0]);
}

#[test]
fn a_failed_run_keeps_the_old_page_and_a_closed_pipe_gets_a_new_one() {
    let scratch = office().scratch();
    for command in ["triage", "replay", "score"] {
        scratch.write("page.html", "good");
        for arguments in [["missing.pcap", "--report", "page.html"], ["--report", "in.pcap", "in.pcap"]] {
            assert!(!scratch.leafscore(&[command]).args(arguments).output().unwrap().status.success());
        }
        assert_eq!(text(&scratch.read("page.html")), "good", "{command}");

        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        succeed(
            scratch.leafscore(&[command, "in.pcap", "--report", "page.html"]).stdout(Stdio::from(writer)),
        );
        assert!(text(&scratch.read("page.html")).contains("203.0.113.80:449"), "{command}");
    }
}

#[test]
fn certificates_on_no_server_are_listed() {
    let scratch = Office::default().scratch();
    scratch.write("one.pem", pem(&malicious()));
    succeed(&mut scratch.leafscore(&["score", "one.pem", "--report", "page.html"]));
    let blocks = data(&scratch);
    let table = blocks.iter().find(|block| block["title"] == "Certificates on no server").unwrap();
    assert!(table["rows"].to_string().contains("CN=AsyncRAT Server"));
}

#[test]
fn an_evaluation_draws_no_curve_for_a_kind_without_rows() {
    let mut table = Table::new("By kind", "", "Certificates", &["Score ≥ 50"]);
    table.add("C2", ["75% (70 to 80)"]);
    table.curves = vec![("C2", vec![1.0; 101]), ("Phishing", vec![0.0; 101])];
    let scratch = Scratch::default();
    scratch.write("page.html", leafscore_cases::report::page(&table.blocks()));
    let seen = browse(&scratch, &[]);
    let words = seen["text"].as_str().unwrap();
    assert!(
        seen["curves"] == 1 && !words.contains("Phishing") && words.contains("with at least this score"),
        "{words}"
    );
}
