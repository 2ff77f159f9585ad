//! What a log lacks is unknown, never empty.

use leafscore_core::{Level, x509::Certificate};
use leafscore_engine::Engine;
use leafscore_input::{Record, Scorer};
use leafscore_tests::{
    certificates::{SHAPES, of_shape},
    logs::{self, lines, respell, table},
    programs::json_lines,
};
use rand::RngExt;
use serde_json::{Value, json};
use std::{collections::BTreeMap, sync::Arc};

/// The joined records of some logs, and all that was said of them.
fn read(scorer: &Scorer, logs: &[String]) -> (Vec<Record<'static>>, String) {
    let (judged, said) = super::read(scorer.engine(), &Vec::from_iter(logs.iter().map(String::as_bytes)));
    (judged.into_iter().map(|(record, _)| record).collect(), said)
}

#[test]
fn a_missing_column_is_named_and_makes_neither_a_page_nor_a_hidden_connection_benign() {
    let engine: Arc<Engine> = Engine::new(Default::default()).0.into();
    let ders: Vec<_> = SHAPES.all.iter().map(|shape| of_shape(&shape.name, 3)).collect();
    let rows = |line: logs::Line| {
        let log: String = ders
            .iter()
            .enumerate()
            .map(|(number, der)| line(number, &Certificate::parse(der).unwrap()))
            .collect();
        json_lines(log.as_bytes())
    };
    let (mut eve, x509) = (rows(logs::eve), rows(logs::x509_json));
    let mut ssl: Vec<_> = (0..ders.len() + 1).map(logs::ssl).collect();
    for (number, event) in eve.iter_mut().enumerate() {
        (event["dest_ip"], event["tls"]["sni"]) =
            (ssl[number]["id.resp_h"].clone(), ssl[number]["server_name"].clone());
    }
    eve.push(json!({"timestamp": "2026-06-01T12:00:00", "event_type": "tls", "src_ip": "10.0.0.1", "src_port": 1, "dest_ip": "192.0.2.1", "dest_port": 443, "tls": {"sni": "a.example", "version": "TLS 1.3"}}));
    (ssl[ders.len()]["version"], ssl[ders.len()]["cert_chain_fps"]) = ("TLSv13".into(), Value::Null);

    let mut rng = leafscore_lab::rng(0, "columns");
    let mut pages = BTreeMap::new();
    let mut rights = BTreeMap::new();
    for round in 0..200 {
        let (whole, is_table) = ([vec![&eve], vec![&x509, &ssl]][round % 2].clone(), round % 4 == 1);
        let judge = |name: &dyn Fn(&str) -> Option<String>| {
            let write = |rows: &&Vec<Value>| {
                let rows: Vec<_> = rows.iter().map(|row| respell(row, round % 4 == 0, name)).collect();
                if is_table { table(&rows, '\t') } else { lines(&rows) }
            };
            let scorer = Scorer::new(engine.clone());
            let (records, said) = read(&scorer, &whole.iter().map(write).collect::<Vec<_>>());
            let level = |record: Record<'_>| ((record.count, record.line), scorer.score(&record).level());
            (records.into_iter().map(level).collect::<BTreeMap<_, _>>(), said)
        };
        let names: Vec<String> = whole
            .iter()
            .flat_map(|rows| respell(&rows[0], false, &|name| Some(name.into())).as_object().unwrap().clone())
            .map(|member| member.0)
            .collect();
        let lost: Vec<&str> =
            (0..rng.random_range(1..4)).map(|_| names[rng.random_range(0..names.len())].as_str()).collect();
        let new_name = rng.random_bool(0.5).then_some("other");
        let right = rights.entry(round % 4).or_insert_with(|| judge(&|name| Some(name.into())).0);
        let (found, said) = judge(&|name| {
            if lost.contains(&name) { new_name.map(|new| format!("{new}_{name}")) } else { Some(name.into()) }
        });
        let is_named = lost.iter().any(|name| said.contains(name));
        for (place, &right) in &*right {
            match found.get(place).copied() {
                Some(level) if level == right || level == Level::Unscored => {}
                Some(Level::Malicious) => {
                    _ = pages.insert(
                        &SHAPES.all[(place.1 - if is_table { 3 } else { 1 }) as usize].name,
                        format!("{right:?} without {lost:?}"),
                    )
                }
                level => assert!(
                    is_named && (right != Level::Unscored || level.is_none()),
                    "{lost:?}: {right:?} became {level:?}; {said}"
                ),
            }
        }
    }
    assert!(pages.is_empty(), "{pages:#?}");
}

#[test]
fn a_client_is_nameless_only_where_the_log_can_tell() {
    let scorer = Scorer::new(Engine::new(Default::default()).0.into());
    let last_is_nameless = |log: String| read(&scorer, &[log]).0.pop().unwrap().is_nameless;
    let without = |more: Value| {
        let mut row = respell(&logs::ssl(1), false, &|name| (name != "server_name").then(|| name.into()));
        row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        row
    };
    for write in [lines, |rows: &[Value]| table(rows, '\t')] {
        assert!(last_is_nameless(write(&[logs::ssl(0), without(json!({}))])));
        assert!(!last_is_nameless(write(&[without(json!({}))])));
        assert!(last_is_nameless(write(&[without(json!({"ja4": "t12i190800_d83cc789557e_7af1ed941c26"}))])));
        assert!(!last_is_nameless(write(&[logs::ssl(0), without(json!({"ssl_history": "sxkni"}))])));
    }
    let never_named =
        respell(&without(json!({})), false, &|name| (name != "sni_matches_cert").then(|| name.into()));
    assert!(last_is_nameless(lines(std::slice::from_ref(&never_named))));
    assert!(!last_is_nameless(table(&[never_named], '\t')));
}

#[test]
fn a_cell_that_holds_no_name_is_no_empty_name_and_no_cell_hides_its_row() {
    let scorer = Scorer::new(Engine::new(Default::default()).0.into());
    let (records, said) = read(
        &scorer,
        &["certificate.subject\tcertificate.issuer\nwww.example.org\tCN=R1\nCN=a\tN/A\n".into()],
    );
    assert!(
        records.is_empty() && said.contains("certificate.subject is") && said.contains("\"N/A\""),
        "{said}"
    );

    let names = ["#hidden", "{hidden", "\"hidden", "last"];
    let log: String = names.iter().map(|name| format!("{name}\t192.0.2.1\n")).collect();
    let (records, _) = read(&scorer, &[format!("server_name\tid.resp_h\n{log}")]);
    assert!(records.iter().map(|record| record.sni.as_deref().unwrap()).eq(names));
}
