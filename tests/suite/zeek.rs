//! The plugin and scripts inside real Zeek.

mod flights;

use crate::{column, lists::sslbl, reload::model, remembered, rules, sha1, suricata::beacons};
use leafscore_tests::{
    certificates::{benign, malicious, of_shape, suspicious},
    datagrams,
    net::{Capture, Flow},
    programs::{Scratch, built, json_lines, root, succeed, text, zeek_plugin},
    tls::{self, Hello, Server13},
};
use serde_json::Value;
use std::{collections::BTreeMap, process::Command};

fn notices(scratch: &Scratch) -> Vec<String> {
    json_lines(&scratch.read("notice.log"))
        .iter()
        .map(|n| format!("{} {}", n["note"].as_str().unwrap(), n["id.resp_h"].as_str().unwrap()))
        .collect()
}

/// Compares each connection whose certificate both read, and gives how many there were.
fn compare(zeek: &[Value], replay: &[Value]) -> usize {
    let ports = |record: &Value, ends: [&str; 2]| {
        ends.iter().filter_map(|end| record[end].as_u64()).collect::<std::collections::BTreeSet<_>>()
    };
    let key = |record: &Value, ends| {
        (ports(record, ends), column(&[record], "certificate"), column(&[record], "basis"))
    };
    let ours: BTreeMap<_, _> =
        replay.iter().map(|record| (key(record, ["src_port", "dest_port"]), record)).collect();
    let scored = zeek.iter().filter(|row| row["leafscore.certificate"].is_string());
    let pairs: Vec<_> =
        scored.filter_map(|row| Some((row, *ours.get(&key(row, ["id.orig_p", "id.resp_p"]))?))).collect();
    for (row, record) in &pairs {
        for field in ["score", "verdict", "reasons", "family", "model", "client_stack"] {
            assert_eq!(column(&[*row], field), column(&[*record], field), "{row}");
        }
        assert!(
            row["leafscore.ja3"].is_null()
                || row["leafscore.ja3"] == record["tls"]["ja3"]["hash"]
                    && row["leafscore.ja4"] == record["tls"]["ja4"]
        );
    }
    pairs.len()
}

#[test]
fn it_scores_every_certificate_as_replay_does() {
    let Some(_) = zeek_plugin() else { return };
    let scratch = Scratch::with_capture(&crate::suricata::every_certificate().bytes);
    let replayed = scratch.replay(&[]);
    assert_eq!(compare(&scratch.run_zeek("in.pcap", "").unwrap(), &replayed), replayed.len());
}

#[test]
fn hidden_certificates_are_explained_and_remembered_and_udp_is_read() {
    let mut capture = remembered::story();
    capture.add(&Flow::number(20).udp(&datagrams::quic(&Hello::new(Some("q.example")), b"12345678", 1000)));
    capture.add(&Flow::number(21).udp(&datagrams::dtls(&malicious(), &benign(), 500)));
    capture.tcp(Flow::number(22).to("203.0.113.9:31337"), &tls::showing(None, &malicious()));
    // These end while the reader is still attached.
    capture
        .connect(&tls::resumed(None)[..1].to_vec())
        .connect(&vec![(leafscore_wire::Side::A, b"hello".into())]);
    let script = "event Leafscore::judged(c: connection, v: Leafscore::Verdict) { print port_to_count(c$id$orig_p), v$verdict, v?$hidden ? v$hidden : \"\"; }";
    let scratch = Scratch::with_capture(&capture.bytes);
    let Some(log) = scratch.run_zeek("in.pcap", script) else { return };
    for (field, expected) in remembered::STORY {
        assert_eq!(column(&log[..9], field), expected);
    }
    let printed = text(&succeed(scratch.zeek().unwrap().args(["-r", "in.pcap", "-e", script])).stdout);
    // Zeek ends the connections that are still open in no set order.
    let mut last = Vec::from_iter(printed.lines().skip(9));
    last.sort_unstable();
    assert_eq!(
        last,
        ["40000, unscored, incomplete", "40020, unscored, quic", "40021, malicious, ", "40022, malicious, "]
    );
}

#[test]
fn suspicious_notices_are_optional_and_look_outside() {
    let scratch = Scratch::with_capture(&rules::placed(&suspicious()).bytes);
    let Some(_) = scratch.run_zeek("in.pcap", "redef Leafscore::notice_home_made = F;") else { return };
    assert_eq!(notices(&scratch), [""; 0]);
    scratch.run_zeek("in.pcap", "redef Leafscore::notice_suspicious = T; redef Site::private_address_space_is_local = F; redef Site::local_nets += { 10.0.0.0/8 };");
    assert_eq!(
        notices(&scratch),
        ["Leafscore::Suspicious_Certificate 203.0.113.1", "Leafscore::Suspicious_Certificate 10.9.9.9"]
    );
}

#[test]
fn thresholds_change_at_run_time_and_a_hook_vetoes() {
    let scratch = Scratch::with_capture(&rules::placed(&suspicious()).bytes);
    let script = "event Leafscore::judged(c: connection, v: Leafscore::Verdict) &priority=-10 { Config::set_value(\"Leafscore::malicious_score\", 50); }
        hook Leafscore::notice_policy(c: connection, v: Leafscore::Verdict) { if ( v$tunnelled ) break; }";
    let Some(_) = scratch.run_zeek("in.pcap", script) else { return };
    assert_eq!(
        notices(&scratch),
        ["Leafscore::Home_Made_Outside 203.0.113.1", "Leafscore::Malicious_Certificate 10.9.9.8"]
    );
}

#[test]
fn lists_counters_and_state_work_and_a_bad_file_does_not_stop_it() {
    let oversized = tls::showing(None, &vec![0x30; 1_100_000]);
    let scratch = Scratch::with_capture(
        &Capture::of([tls::showing(None, &benign()), tls::showing(None, &malicious()), oversized]).bytes,
    );
    scratch.write("sslbl.csv", sslbl(&benign(), "Example"));
    scratch.write("allow", sha1(&malicious()));
    let script = r#"redef Leafscore::sslbl += { "sslbl.csv" }; redef Leafscore::allow_list += { "allow" };
        redef Leafscore::model = "absent"; redef Leafscore::state = "state";
        event zeek_done() {
            local out = open("counters");
            for ( _, metric in Telemetry::collect_metrics("leafscore", "*") ) print out, metric$opts$name, metric$value;
        }"#;
    let Some(log) = scratch.run_zeek("in.pcap", script) else { return };
    assert_eq!(column(&log[..2], "basis"), ["list", "certificate"]);
    assert_eq!(
        notices(&scratch),
        ["Leafscore::Malicious_Certificate 198.18.0.1", "Leafscore::Oversized_Handshake 198.18.0.3"]
    );
    let counters = text(&scratch.read("counters"));
    for line in [
        "leafscore_connections_total, 3.0",
        "leafscore_allowed_total, 1.0",
        "leafscore_load_errors_total, 1.0",
    ] {
        assert!(counters.contains(line), "{counters}");
    }
    assert!(scratch.read("state").starts_with(b"leafscore state\n"));
}

#[test]
fn a_script_scores_bytes_and_sees_a_new_model_without_a_restart() {
    let scratch = Scratch::default();
    scratch.write("model", model("first"));
    scratch.write("next", model("second"));
    let script = format!(
        r#"redef exit_only_after_terminate = T; redef Leafscore::model = "model"; redef Leafscore::reload_seconds = 0.05;
        global chain = vector(hexstr_to_bytestring("{}"));
        event wait(tries: count) {{
            if ( Leafscore::score(chain)$model == "second" || tries == 600 ) {{ print Leafscore::score(chain)$model; terminate(); }}
            else schedule 50msec {{ wait(tries + 1) }};
        }}
        event zeek_init() {{
            print Leafscore::score(chain, "a.example")$family, Leafscore::score(chain)$model, Leafscore::score(vector("junk"))$hidden;
            rename("next", "model");
            event wait(0);
        }}"#,
        const_hex::encode(malicious())
    );
    let Some(mut zeek) = scratch.zeek() else { return };
    assert_eq!(
        text(
            &succeed(zeek.arg("-b").arg(root().join("scripts")).arg(scratch.write("site.zeek", script)))
                .stdout
        ),
        "AsyncRAT, first, malformed\nsecond\n"
    );
}

#[test]
fn nothing_else_in_the_logs_changes_and_other_packages_fields_fit_beside_ours() {
    let mut capture = remembered::story();
    capture.tcp(Flow::number(30).to("203.0.113.9:25"), &tls::after(tls::SMTP, tls::showing(None, &benign())));
    capture.tcp(
        Flow::number(31).to("203.0.113.9:8080"),
        &tls::after(tls::CONNECT, tls::showing(None, &benign())),
    );
    let logs = |with_us: bool| {
        let scratch = Scratch::with_capture(&capture.bytes);
        let neighbours = "redef LogAscii::use_json = T; redef record SSL::Info += { ja3: string &log &default=\"theirs\"; ja4: string &log &optional; };";
        succeed(
            scratch
                .zeek()?
                .args(["-D", "-r", "in.pcap", "-e", neighbours])
                .args(with_us.then(|| root().join("scripts"))),
        );
        let names = std::fs::read_dir(scratch.path(""))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let read = |name: String| {
            let mut rows = json_lines(&scratch.read(&name));
            rows.iter_mut()
                .for_each(|row| row.as_object_mut().unwrap().retain(|key, _| !key.starts_with("leafscore.")));
            (name, rows)
        };
        Some(
            names
                .filter(|name| {
                    name.ends_with(".log") && !["notice.log", "packet_filter.log"].contains(&&**name)
                })
                .map(read)
                .collect::<BTreeMap<_, _>>(),
        )
    };
    let Some(stock) = logs(false) else { return };
    assert!(stock.len() >= 4);
    assert_eq!(logs(true).unwrap(), stock);
}

#[test]
fn without_the_plugin_the_scripts_say_what_to_install() {
    let scratch = Scratch::default();
    let Some(mut zeek) = scratch.zeek() else { return };
    let output = zeek.env("ZEEK_PLUGIN_PATH", scratch.path("")).arg(root().join("scripts")).output().unwrap();
    assert!(
        !output.status.success() && text(&output.stderr).contains("zkg install"),
        "{}",
        text(&output.stderr)
    );
}

#[test]
fn btest_cases() {
    let Some(plugin) = zeek_plugin() else { return };
    let beacon = tls::showing(None, &malicious());
    let to =
        |number: usize, server| Flow::number(0).from(&format!("10.0.0.1:{}", 40_000 + number)).to(server);
    let (mut suppression, mut gap) = (Capture::default(), Capture::default());
    for (server, turns) in [
        ("203.0.113.1:443", &beacon),
        ("203.0.113.1:993", &beacon),
        ("203.0.113.1:443", &tls::showing(None, &of_shape("dcrat", 0))),
    ] {
        let start = suppression.bytes.len() / 1000;
        (0..100).for_each(|number| _ = suppression.tcp(to(start + number, server), turns));
    }
    for (number, nth) in [(0, 2), (1, 6)] {
        let mut segments =
            Flow::number(number).tcp(&tls::full(&Hello::new(None), &[malicious(), benign()]), 300);
        segments.remove(
            (0..segments.len())
                .filter(|&at| segments[at].from.port() == 443 && !segments[at].payload.is_empty())
                .nth(nth)
                .unwrap(),
        );
        gap.add(&segments);
    }
    let (hidden, hidden_again) =
        (Server13::SMALL.answering(&Hello::new(None)), tls::resumed_13(&Hello::new(None)));
    let mut broken = beacon.clone();
    broken[2].1 = b"this is not a TLS record".into();

    let (mut first, mut second) = (Capture::default(), Capture::default());
    first.tcp(to(1, "203.0.113.1:443"), &beacon).wait(1).tcp(to(4, "203.0.113.2:443"), &hidden);
    // Neither worker sees enough of these visits to find their rhythm by itself.
    beacons::beacon(&mut first, 1, beacons::LITTLE_KNOWN, 0..6, false);
    second.clock = first.clock;
    second.tcp(to(2, "203.0.113.1:443"), &tls::resumed(None)).tcp(to(3, "203.0.113.1:443"), &beacon);
    second.tcp(to(5, "203.0.113.2:443"), &hidden_again);
    beacons::beacon(&mut second, 1, beacons::LITTLE_KNOWN, 6..12, false);

    let traces = Scratch::default();
    for (name, capture) in [
        ("notice", &mut Capture::of([tls::showing(None, &of_shape("cobalt-strike-stock", 0))])),
        ("suppression", &mut suppression),
        ("starttls", Capture::default().tcp(to(0, "203.0.113.1:25"), &tls::after(tls::SMTP, beacon.clone()))),
        ("gap", &mut gap),
        ("protocol-error", &mut Capture::of([broken])),
        ("worker-1", &mut first),
        ("worker-2", &mut second),
    ] {
        traces.write(&format!("{name}.pcap"), &capture.bytes);
    }
    let mut btest = Command::new("btest");
    btest
        .current_dir(root().join("tests/btest"))
        .env("ZEEK_PLUGIN_PATH", plugin)
        .env("TRACES", traces.path(""));
    let output = succeed(btest.arg(if std::env::var_os("UPDATE").is_some() { "-U" } else { "-d" }));
    assert!(text(&output.stderr).contains("all 8 tests successful"), "{}", text(&output.stderr));
}

#[test]
fn zkg_installs_it_from_a_git_url() {
    let Some(_) = zeek_plugin() else { return };
    let scratch = Scratch::default();
    let copy = r#"mkdir leafscore; (cd "$0" && git ls-files -z --cached --others --exclude-standard | tar --null -T - --ignore-failed-read -c) | tar -x -C leafscore
        cd leafscore; git init -q -b main; git add .; git -c user.name=test -c user.email=test@localhost commit -qm all"#;
    succeed(scratch.command("sh").args(["-ec", copy]).arg(root()));
    let paths = ["state_dir", "script_dir", "plugin_dir", "bin_dir"]
        .map(|name| format!("{name} = {}\n", scratch.path(name).display()))
        .concat();
    scratch.write("zkg.config", format!("[sources]\n[paths]\n{paths}"));
    let url = format!("file://{}", scratch.path("leafscore").display());
    succeed(
        scratch
            .command("zkg")
            .args(["--configfile", "zkg.config", "install", "--force", &url])
            .env("LEAFSCORE_LIBRARY", built("libleafscore.a")),
    );

    let mut zeek = scratch.command("zeek");
    succeed(
        zeek.env("ZEEK_PLUGIN_PATH", scratch.path("plugin_dir"))
            .arg("-r")
            .arg(root().join("examples/sample.pcap"))
            .arg(scratch.path("script_dir/packages")),
    );
    assert!(text(&scratch.read("notice.log")).contains("Leafscore::Malicious_Certificate"));
}
