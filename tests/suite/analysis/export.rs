//! `leafscore triage --export`, each format with the program that reads it.

use super::{
    case::{C2, LAB, Office, hidden},
    run,
};
use crate::{column, sha1};
use leafscore_tests::{
    certificates::{benign, malicious, of_shape},
    peers,
    programs::{Scratch, events, json_lines, succeed, text},
    tls,
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const C2_V6: &str = "2001:db8::66";
const CDN: &str = "198.51.100.7";
const PROXY: &str = "198.51.100.254";

fn other_rat() -> Vec<u8> {
    of_shape("asyncrat", 1)
}

/// Three C2 servers, one of them on a CDN and one behind a proxy, beside what must not be blocked.
fn scratch() -> Scratch {
    let (mut office, rat, tunnel) = (
        Office::default(),
        malicious(),
        [&b">CONNECT c2.example.net:443 HTTP/1.1\r\n\r\n"[..], tls::CONNECT[1]],
    );
    office
        .visit("10.0.0.1", &format!("{C2}:6606"), &tls::showing(Some("www.example.org"), &rat))
        .visit("fd00::1", &format!("[{C2_V6}]:443"), &tls::showing(None, &rat))
        .visit("10.0.0.2", &format!("{CDN}:443"), &tls::showing(Some("a'b\tc"), &rat))
        .visit("10.0.0.3", &format!("{CDN}:443"), &hidden(Some("shop.example.com")))
        .visit(
            "10.0.0.4",
            &format!("{PROXY}:3128"),
            &tls::after(&tunnel, tls::showing(Some("c2.example.net"), &other_rat())),
        )
        .visit("10.0.0.5", &format!("{LAB}:6606"), &tls::showing(None, &other_rat()))
        .visit("10.0.0.6", "10.0.0.1:443", &tls::showing(None, &benign()))
        .scratch()
}

#[track_caller]
fn export(scratch: &Scratch, format: &str, more: &[&str]) -> String {
    let output = succeed(
        scratch.leafscore(&["triage", "in.pcap", "--allow-list", "allow", "--export", format]).args(more),
    );
    scratch.write(format, &output.stdout);
    text(&output.stdout)
}

fn set<'t>(texts: impl IntoIterator<Item = &'t Value>) -> BTreeSet<String> {
    texts
        .into_iter()
        .map(|text| text.as_str().unwrap().replace("2001:0db8:0000:0000:0000:0000:0000:0066", C2_V6))
        .collect()
}

#[test]
fn nothing_shared_allowed_or_only_claimed_is_exported() {
    let scratch = scratch();
    let csv = export(&scratch, "csv", &[]);
    let indicators: BTreeSet<_> = csv
        .lines()
        .skip(1)
        .filter(|line| !line.contains(",sha256,"))
        .flat_map(|line| line.split(',').next())
        .collect();
    assert_eq!(indicators, [C2, C2_V6, "c2.example.net", &sha1(&malicious())].into());
    assert!(
        csv.starts_with("indicator,type,") && csv.contains(",AsyncRAT,10.0.0.1,1,2026-06-01 12:00:00,"),
        "{csv}"
    );
    let said = text(&succeed(&mut scratch.leafscore(&["triage", "in.pcap", "--export", "zeek"])).stderr);
    for withheld in [CDN, LAB, "www.example.org"] {
        assert!(said.contains(&format!("left out {withheld}: ")), "{said}");
    }
    assert_eq!(
        export(&scratch, "blocklist", &["--server", "shop.example.com"]).split(" #").next().unwrap(),
        format!("{CDN}:443 sni=shop.example.com")
    );
    assert_eq!(export(&scratch, "suricata", &["--server", LAB]), "");
}

#[test]
fn the_blocklist_flags_the_same_servers_behind_tls_13() {
    let scratch = scratch();
    export(&scratch, "blocklist", &[]);
    let mut later = Office::default();
    later
        .visit("10.0.0.7", &format!("{C2}:6606"), &hidden(None))
        .visit("10.0.0.7", "192.0.2.1:443", &tls::showing(None, &malicious()))
        .visit(
            "10.0.0.7",
            &format!("{PROXY}:3128"),
            &tls::after(&[b">CONNECT c2.example.net:443 HTTP/1.1\r\n\r\n", tls::CONNECT[1]], hidden(None)),
        )
        .visit("10.0.0.7", &format!("{PROXY}:3128"), &tls::after(tls::CONNECT, hidden(Some("far.example"))))
        .visit("10.0.0.7", &format!("{CDN}:443"), &hidden(Some("shop.example.com")));
    scratch.write("later.pcap", &later.0.bytes);
    let records = run(&scratch, "replay later.pcap --blocklist blocklist");
    assert_eq!(column(&records, "basis"), ["list", "list", "list", "-", "-"]);
    assert_eq!(column(&records[..3], "family"), ["AsyncRAT"; 3]);
}

#[test]
fn suricata_alerts_on_each_dataset() {
    let scratch = scratch();
    let rule = |(sid, (buffer, kind, file)): (usize, (&str, &str, &str))| {
        export(&scratch, file, &[]);
        format!(
            "alert tls any any -> any any ({buffer}; dataset:isset,set{sid},type {kind},load {file}; sid:{};)\n",
            sid + 1
        )
    };
    let sets = [
        ("flow:to_server; ip.dst", "ip", "suricata"),
        ("tls.cert_fingerprint", "string", "suricata-certificates"),
        ("tls.sni", "string", "suricata-names"),
    ];
    let records = scratch.run_suricata(&sets.into_iter().enumerate().map(rule).collect::<String>(), "", &[]);
    let servers = |sid| {
        let alerts =
            events(&records, "alert").into_iter().filter(|alert| alert["alert"]["signature_id"] == sid);
        set(alerts.map(|alert| &alert["flow"]["dest_ip"]))
    };
    assert_eq!(servers(1), set(&[json!(C2), json!(C2_V6)]));
    assert_eq!(servers(2), set(&[json!(C2), json!(C2_V6), json!(CDN)]));
    assert_eq!(servers(3), set(&[json!(PROXY)]));
}

#[test]
fn zeek_matches_every_line_of_its_intel_file() {
    let scratch = scratch();
    let intel = export(&scratch, "zeek", &[]);
    // Zeek reads the file beside the packets, and must be done before the first.
    let script = r#"@load frameworks/intel/seen
        redef Intel::read_files += { "./zeek" };
        event zeek_init() { suspend_processing(); }
        event Input::end_of_data(name: string, source: string) { continue_processing(); }"#;
    let Some(_) = scratch.run_zeek("in.pcap", script) else { return };
    let hits = json_lines(&scratch.read("intel.log"));
    let listed = intel.lines().skip(1).flat_map(|line| line.split('\t').next()).map(String::from).collect();
    assert_eq!(set(hits.iter().map(|hit| &hit["seen.indicator"])), listed);
}

#[test]
fn the_stix_bundle_passes_the_validator_strictly() {
    let scratch = scratch();
    let bundle: Value = serde_json::from_str(&export(&scratch, "stix", &[])).unwrap();
    let patterns = set(bundle["objects"].as_array().unwrap().iter().map(|indicator| &indicator["pattern"]));
    assert!(patterns.len() == 5 && patterns.contains("[ipv4-addr:value = '203.0.113.66']"), "{patterns:?}");
    let path = scratch.write("bundle.json", bundle.to_string());
    assert_eq!(
        peers::run_script("stix.py", |python| python.arg(path)),
        json!({"is_valid": true, "complaints": []})
    );
}
