//! `leafscore triage --export`, each format with the program that reads it.

use super::{
    case::{C2, LAB, Office, hidden},
    run,
};
use crate::{column, sha1};
use leafscore_tests::{
    certificates::{benign, malicious, mint, of_shape, suspicious},
    peers,
    programs::{Scratch, events, json_lines, shared, succeed, text},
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

/// What is said of an export that comes out empty.
#[track_caller]
fn refused(scratch: &Scratch, arguments: &str) -> String {
    let output =
        scratch.leafscore(&["triage", "in.pcap", "--export"]).args(arguments.split(' ')).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(1), String::new()), "{arguments}");
    text(&output.stderr)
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
        export(&scratch, "blocklist", &["--server", "shop.example.com"]).lines().last().unwrap(),
        format!("{CDN}:443 sni=shop.example.com expires=2026-07-01")
    );
    let nothing = refused(&scratch, &format!("suricata --allow-list allow --server {LAB}"));
    assert!(nothing.contains("nothing to export"), "{nothing}");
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

#[test]
fn a_suspicious_server_is_exported_only_on_request() {
    let scratch =
        Office::default().visit("10.0.0.1", "203.0.113.80:449", &tls::showing(None, &suspicious())).scratch();
    assert!(refused(&scratch, "suricata").contains("--min-score 50"));
    for request in [["--min-score", "50"], ["--server", "203.0.113.80"]] {
        assert_eq!(export(&scratch, "suricata", &request), "203.0.113.80\n");
    }
}

#[test]
fn a_listed_name_does_not_export_its_address_nor_a_listed_address_its_names() {
    let scratch = Office::default()
        .visit("10.0.0.1", &format!("{CDN}:443"), &hidden(Some("bad.example.com")))
        .scratch();
    scratch.write("names", "host bad.example.com");
    refused(&scratch, "suricata --blocklist names");
    let intel = export(&scratch, "zeek", &["--blocklist", "names"]);
    assert!(intel.lines().count() == 2 && intel.contains("bad.example.com\tIntel::DOMAIN"), "{intel}");
    scratch.write("addresses", CDN);
    refused(&scratch, "suricata-names --blocklist addresses");
}

#[test]
fn a_famous_name_under_an_unverified_issuer_is_not_exported() {
    let forged = mint(
        "library = 'keytool'\nsubject = 'CN=www.google.com'\nissuer = 'C=US, O=Acme Trust, CN=Acme CA 1'",
    );
    let scratch = Office::default()
        .visit("10.0.0.1", &format!("{C2}:443"), &tls::showing(Some("www.google.com"), &forged))
        .visit("10.0.0.1", "203.0.113.67:443", &hidden(Some("www.google.com")))
        .scratch();
    scratch.write("hashes", sha1(&forged));
    for chosen in ["--blocklist hashes", &format!("--server {C2}"), "--server 203.0.113.67"] {
        assert!(refused(&scratch, &format!("suricata-names {chosen}")).contains("left out www.google.com: "));
    }
}

#[test]
fn no_reserved_address_or_public_suffix_is_exported() {
    let mut office = Office::default();
    for server in ["224.0.0.251", "240.0.0.1", "0.0.0.7", "192.88.99.1", "[ff02::1]", "[2002:a00:1::]"] {
        let client = if server.contains(':') { "fd00::1" } else { "10.0.0.1" };
        office.visit(client, &format!("{server}:443"), &tls::showing(None, &malicious()));
    }
    for suffix in ["github.io", "co.uk"] {
        let request = format!(">CONNECT {suffix}:443 HTTP/1.1\r\n\r\n");
        let turns =
            tls::after(&[request.as_bytes(), tls::CONNECT[1]], tls::showing(Some(suffix), &malicious()));
        office.visit("10.0.0.1", "10.0.0.254:3128", &turns);
    }
    let scratch = office.scratch();
    for arguments in
        ["suricata", "suricata --server 224.0.0.251", "suricata-names", "suricata-names --server co.uk"]
    {
        refused(&scratch, arguments);
    }
    assert!(
        !export(&scratch, "blocklist", &[])
            .lines()
            .any(|line| line.contains(":443") && !line.starts_with('#'))
    );
}

#[test]
fn an_address_that_strangers_reach_is_taken_for_the_sites_own() {
    let mut office = Office::default();
    for network in 1..=8 {
        office.visit(&format!("{network}.2.3.4"), &format!("{C2}:443"), &tls::showing(None, &malicious()));
    }
    let said = refused(&office.scratch(), "blocklist");
    assert!(
        said.contains(&format!("8 outside clients reached {C2}")) && said.contains("--home-net"),
        "{said}"
    );

    let Some(honeypot) = shared("cases-2/tpot-droplet") else { return };
    let mut command = Scratch::default().leafscore(&["triage", "--export", "suricata", "--min-score", "50"]);
    let output = command.current_dir("/").arg(honeypot).output().unwrap();
    assert!(output.stdout.is_empty() && text(&output.stderr).contains("probably your own"), "{output:?}");
}

#[test]
fn an_address_expires_by_the_inputs_time_and_any_entry_takes_more_terms() {
    let scratch = scratch();
    let list = export(&scratch, "blocklist", &[]);
    assert!(list.contains(&format!("\n{C2}:6606 family=AsyncRAT expires=2026-07-01\n")), "{list}");
    let add = |line: &str| {
        if line.contains("expires=") {
            format!("{line} client=10.9.9.9\n")
        } else {
            format!("{line} expires=2026-01-01\n")
        }
    };
    scratch.write("edited", list.lines().map(add).collect::<String>());
    assert!(!column(&run(&scratch, "replay in.pcap --blocklist edited"), "basis").contains(&"list".into()));
}

#[test]
fn a_named_beacon_is_exported_by_its_name_alone() {
    let (mut office, name) = (Office::default(), "cdn.quietharbour.net");
    for _ in 0..40 {
        office
            .visit("10.0.0.1", &format!("{CDN}:443"), &tls::showing(Some(name), &of_shape("public-ca", 3)))
            .0
            .wait(60);
    }
    let list = export(&office.scratch(), "blocklist", &["--min-score", "50"]);
    assert_eq!(Vec::from_iter(list.lines().skip(1)), [format!("host {name} expires=2026-07-01")]);
}

#[test]
fn a_listed_certificate_that_verifies_gives_its_name_and_not_its_address() {
    let Some(capture) = shared("captures/mercury/geneve.pcap") else { return };
    let scratch = Scratch::with_capture(&std::fs::read(capture).unwrap());
    let records = scratch.replay(&[]);
    let site = records.iter().find(|record| record["tls"]["sni"] == "collector.cdp.cnn.com").unwrap();
    scratch.write("allow", "");
    scratch.write("hashes", site["leafscore"]["certificate"].as_str().unwrap());
    let intel = export(&scratch, "zeek", &["--blocklist", "hashes"]);
    assert!(
        intel.contains("collector.cdp.cnn.com\tIntel::DOMAIN") && !intel.contains("Intel::ADDR"),
        "{intel}"
    );
}
