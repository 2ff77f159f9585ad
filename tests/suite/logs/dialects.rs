//! The same connections, as each shipper, search tool and generation of sensor writes them.

use super::{attempt, members, rows, scored};
use crate::column;
use leafscore_tests::{
    logs::{self, lines, respell, table},
    programs::{Scratch, succeed},
};
use serde_json::{Value, json};

/// All that a record says, but where it was read.
fn facts(mut records: Vec<Value>) -> Vec<Value> {
    for record in &mut records {
        record.as_object_mut().unwrap().retain(|key, _| !["file", "line", "host"].contains(&key.as_str()));
    }
    records
}

fn each(rows: &[Value], change: impl Fn(&Value) -> Value) -> Vec<Value> {
    rows.iter().map(change).collect()
}

fn renamed(rows: &[Value], nests: bool, name: impl Fn(&str) -> String) -> Vec<Value> {
    each(rows, |row| respell(row, nests, &|old| Some(name(old))))
}

fn spreadsheet(rows: &[Value], separator: &str) -> String {
    let line = |line: &str| {
        let cells: Vec<_> =
            line.split('\t').map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).collect();
        cells.join(separator) + "\r\n"
    };
    let rows = table(&renamed(rows, false, str::to_owned), '\t').replace("#fields\t", "");
    "Exported rows\r\n\r\n".to_owned() + &rows.lines().skip(1).map(line).collect::<String>()
}

/// What may happen to any log of JSON lines.
fn exports(rows: &[Value]) -> Vec<String> {
    let hits = each(rows, |row| json!({"_index": "logs", "_id": "7", "_version": 1, "_source": row}));
    let with = |more: Value| {
        each(rows, |row| {
            Value::Object(
                row.as_object()
                    .into_iter()
                    .chain(more.as_object())
                    .flatten()
                    .map(|(key, value)| (key.clone(), value.clone()))
                    .collect(),
            )
        })
    };
    let as_text = |row: &Value| {
        row.to_string()
            .replace(":443", ":\"443\"")
            .replace(":true", ":\"true\"")
            .replace(":false", ":\"False\"")
    };
    vec![
        lines(&renamed(rows, false, |name| name.replace('.', "_"))),
        lines(&renamed(rows, false, |name| name.replace('.', "::").to_uppercase())),
        lines(&renamed(rows, true, str::to_owned)),
        lines(&renamed(rows, false, |name| format!("data.{name}"))),
        json!(rows).to_string(),
        format!("{:#}", json!(rows)),
        rows.iter().map(|row| format!("{row:#}\n")).collect(),
        rows.iter()
            .map(|row| {
                format!(
                    "<174>Jun  1 12:00:00 sensor cron[7]: ran\n<174>Jun  1 12:00:00 sensor ids[8]: {row}\n"
                )
            })
            .collect(),
        rows.iter().map(|row| format!("ids: [1780315200.5, {row}]\n")).collect(),
        rows.iter().map(|row| as_text(row) + "\n").collect(),
        lines(&with(
            json!({"@version": "1", "@timestamp": "2030-01-01T00:00:00Z", "host": {"name": "a"}, "tags": ["b"], "type": "c", "log": {"offset": 1}}),
        )),
        lines(&each(rows, |row| json!({"@timestamp": "2030-01-01T00:00:00Z", "message": row.to_string()}))),
        lines(&each(
            rows,
            |row| json!({"preview": false, "result": {"_raw": row.to_string(), "eventtype": "ids"}}),
        )),
        lines(&each(
            rows,
            |row| json!({"timestamp": "2030-01-01T00:00:00Z", "id": "1.2", "rule": {"id": "3"}, "data": row}),
        )),
        lines(&hits),
        json!({"took": 3, "hits": {"total": {"value": 2}, "hits": hits}}).to_string(),
        spreadsheet(rows, ","),
        spreadsheet(rows, ";"),
        spreadsheet(&each(rows, |row| json!({"_raw": row.to_string(), "_time": "2030-01-01"})), ","),
    ]
}

#[test]
fn eve_is_read_through_every_wrapper() {
    let (scratch, eve) = (
        Scratch::default(),
        each(&rows(logs::eve), |row| {
            let mut row = row.clone();
            row["tls"]["sni"] = "a.example".into();
            row
        }),
    );
    scratch.write("export", lines(&eve));
    let right = facts(scored(&scratch, &["export"]));
    assert_eq!(column(&right, "verdict"), ["malicious", "benign"]);
    for export in exports(&eve) {
        scratch.write("export", &export);
        assert_eq!(facts(scored(&scratch, &["export"])), right, "{export}");
    }

    let ecs = renamed(&eve, true, |name| {
        let names = [
            ("timestamp", "@timestamp"),
            ("src_", "source."),
            ("dest_", "destination."),
            ("event_type", "suricata.eve.event_type"),
            ("tls.sni", "tls.client.server_name"),
            ("tls.ja3.hash", "tls.client.ja3"),
            ("tls.subject", "tls.server.subject"),
            ("tls.issuerdn", "tls.server.issuer"),
            ("tls.serial", "tls.server.x509.serial_number"),
            ("tls.not", "tls.server.not_"),
            ("tls.fingerprint", "tls.server.hash.sha1"),
        ];
        names.iter().fold(name.to_owned(), |name, (old, new)| name.replace(old, new))
    });
    scratch.write("export", lines(&ecs));
    assert_eq!(facts(scored(&scratch, &["export"])), right);
}

#[test]
fn zeeks_logs_are_joined_in_every_format() {
    let scratch = Scratch::default();
    let logs = [rows(logs::x509_json), vec![logs::ssl(0), logs::ssl(1)]];
    let read = |[x509, ssl]: [&String; 2]| {
        [("x509.log", x509), ("ssl.log", ssl)].iter().for_each(|(name, log)| _ = scratch.write(name, log));
        facts(scored(&scratch, &["ssl.log", "x509.log"]))
    };
    let right = read(logs.each_ref().map(|rows| lines(rows)).each_ref());
    assert_eq!(column(&right[2..], "verdict"), ["malicious", "benign"]);
    assert_eq!(members(&right[2..], "/dest_ip"), ["203.0.113.1", "203.0.113.2"]);
    let [x509, ssl] = logs.map(|rows| {
        let tables = ['\t', ',', '|', ' '].map(|separator| table(&rows, separator));
        let cut = tables[0].replace("#separator \\x09\n#fields\t", "");
        let underscores = table(&renamed(&rows, false, |name| name.replace('.', "_")), '\t');
        [
            exports(&rows),
            tables.into(),
            vec![cut, underscores, lines(&each(&rows, |row| json!({"ssl": row})))],
        ]
        .concat()
    });
    for (x509, ssl) in x509.iter().zip(&ssl) {
        assert_eq!(read([x509, ssl]), right, "{x509}\n{ssl}");
    }
}

/// The two connections, with these members of their x509.log rows under new names.
fn ssl_with(copied: &[(&str, &str)], reference: Option<&str>) -> Vec<Value> {
    let connection = |(number, certificate): (usize, &Value)| {
        let mut row =
            respell(&logs::ssl(number), false, &|name| (!name.contains("chain")).then(|| name.into()));
        copied.iter().for_each(|(old, new)| row[new] = certificate[old].clone());
        reference.inspect(|name| row[name] = json!([format!("F{number}")]));
        row
    };
    rows(logs::x509_json).iter().enumerate().map(connection).collect()
}

#[test]
fn older_generations_are_read() {
    let scratch = Scratch::default();
    let names = [("certificate.subject", "subject"), ("certificate.issuer", "issuer")];
    scratch.write("ssl.log", table(&ssl_with(&names, Some("cert_chain_fuids")), '\t'));
    let alone = scored(&scratch, &["ssl.log"]);
    assert_eq!(column(&alone, "verdict"), ["malicious", "benign"]);
    assert_eq!(members(&alone, "/tls/notafter"), ["-", "-"]);

    let mut x509 = renamed(&rows(logs::x509_json), false, |name| name.replace("fingerprint", "id"));
    x509.iter_mut().zip(["F0", "F1"]).for_each(|(row, id)| row["id"] = id.into());
    scratch.write("certificates.log", table(&x509, '\t'));
    let joined = scored(&scratch, &["ssl.log", "certificates.log"]);
    assert_eq!(members(&joined[2..], "/tls/notafter"), members(&joined[..2], "/tls/notafter"));

    let bro = [
        names[0],
        (names[1].0, "issuer_subject"),
        ("certificate.not_valid_before", "not_valid_before"),
        ("certificate.not_valid_after", "not_valid_after"),
    ];
    scratch.write("ssl.log", table(&ssl_with(&bro, None), '\t'));
    let oldest = scored(&scratch, &["ssl.log"]);
    assert_eq!(column(&oldest, "verdict"), ["malicious", "benign"]);
    assert_eq!(members(&oldest, "/tls/notafter"), members(&joined[..2], "/tls/notafter"));
}

#[test]
fn an_hourly_log_finds_its_certificates_in_earlier_logs_or_the_database() {
    let scratch = Scratch::default();
    scratch.write("yesterday/x509.23:00:00-00:00:00.log", table(&rows(logs::x509_json), '\t'));
    scratch.write("today/ssl.00:00:00-01:00:00.log", table(&[logs::ssl(0), logs::ssl(1)], '\t'));
    let (alone, message, _) = attempt(&scratch, &["today"]);
    assert_eq!(column(&alone, "verdict"), ["unscored"; 2]);
    assert!(message.contains("2 connections name a certificate that is in no x509.log"), "{message}");

    succeed(&mut scratch.leafscore(&["collect", "--database", "kept", "yesterday"]));
    for earlier in ["yesterday", "kept"] {
        let mut records = scored(&scratch, &["today", earlier]);
        records.retain(|record| record["dest_ip"].is_string());
        assert_eq!(column(&records, "verdict"), ["malicious", "benign"], "{earlier}");
    }
}

#[test]
fn logs_that_look_like_ours_are_counted_and_not_scored() {
    let scratch = Scratch::default();
    let others = [
        json!({"ts": 1.5, "uid": "C", "id.resp_h": "192.0.2.1", "subject": "Hello", "tls": true}),
        json!({"ts": 1.5, "uid": "C", "id.resp_h": "192.0.2.1", "server_name": "a", "client_initial_dcid": "ab", "version": "1"}),
        json!({"ts": 1.5, "host": "192.0.2.1", "port_num": 443, "subject": "CN=a", "issuer_subject": "CN=a"}),
        json!({"ts": 1.5, "id": "F1", "hashAlgorithm": "sha1", "serialNumber": "AB"}),
    ];
    scratch.write("day/x509.log", lines(&rows(logs::x509_json)));
    scratch.write("day/all.log", lines(&others));
    scratch.write("day/loaded_scripts.log", "{\"name\":\"  /zeek/base/init-bare.zeek\"}\n");
    scratch.write("day/tables.log", others.map(|row| table(&[row], '\t')).concat());
    let (records, message, is_success) = attempt(&scratch, &["day"]);
    assert!(is_success && records.len() == 2 && message.contains("9 of other logs"), "{message}");
}

#[test]
fn a_scanners_output_is_never_taken_for_eve() {
    let scratch = Scratch::default();
    for row in [
        json!({"ip": "192.0.2.1", "data": {"tls": {"status": "success", "timestamp": "2026-06-01T12:00:00Z"}}}),
        json!({"timestamp": "2026-06-01T12:00:00Z", "host": "a.example", "tls": {"sni": "a.example", "serial": "AB", "subject_dn": "CN=a"}}),
        json!({"ip": "192.0.2.1", "port": "443", "tls_version": "tls13", "sni": "a.example", "subject_dn": "CN=a"}),
    ] {
        scratch.write("scan.json", format!("{row}\n"));
        let (records, message, is_success) = attempt(&scratch, &["scan.json"]);
        let key = row.as_object().unwrap().keys().next().unwrap();
        assert!(records.is_empty() && !is_success, "{row}");
        assert!(
            message.contains(&format!("its keys are {key}")) && message.contains("it needs"),
            "{message}"
        );
    }
}

#[test]
fn a_version_that_no_server_chose_hides_nothing() {
    let scratch = Scratch::default();
    let event = |tls| json!({"event_type": "tls", "dest_ip": "192.0.2.1", "tls": tls});
    let hello = json!({"hash": "ab".repeat(16), "string": "771,4865,0-43,29,0"});
    let answered = json!({"version": "TLS 1.3", "ja3": hello, "ja3s": {"hash": "cd".repeat(16)}});
    scratch.write("eve.json", lines(&[event(json!({"version": "TLS 1.3", "ja3": hello})), event(answered)]));
    assert_eq!(column(&scored(&scratch, &["eve.json"]), "hidden"), ["incomplete", "tls13"]);
}

#[test]
fn a_long_log_keeps_its_order_and_its_line_numbers_through_new_headers() {
    let scratch = Scratch::default();
    let part = |hour: usize, separator| {
        table(&(4000 * hour..4000 * (hour + 1)).map(logs::ssl).collect::<Vec<_>>(), separator)
    };
    scratch.write("ssl.log", [part(0, '\t'), part(1, '|'), part(2, '\t')].concat());
    let records = scored(&scratch, &["ssl.log"]);
    let right = (0..12_000)
        .map(|number| (format!("host{number}.example"), (number + 3 + 2 * (number / 4000)).to_string()));
    assert!(members(&records, "/tls/sni").into_iter().zip(members(&records, "/line")).eq(right));
}
