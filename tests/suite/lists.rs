//! Published lists and allow-lists.

use crate::{column, sha1};
use base64::{Engine, prelude::BASE64_STANDARD};
use leafscore_core::{ja3_hash, x509::Certificate};
use leafscore_engine::{Settings, files::Loader, lists::Lists};
use leafscore_tests::{
    certificates::{benign, malicious, mint},
    net::{Capture, Flow},
    openssl::MALICIOUS_NAME,
    programs::{Scratch, shared, text},
    tls::{self, Hello},
};
use sha2::{Digest, Sha256};

pub fn sslbl(der: &[u8], family: &str) -> String {
    format!(
        "# abuse.ch SSLBL #\r\n#\r\n# Listingdate,SHA1,Listingreason\r\n2026-01-02 03:04:05,{},{family} C&C\r\n# END (1) entries",
        sha1(der)
    )
}

fn complaint(option: &str, content: &str) -> String {
    let scratch = Scratch::with_capture(&Capture::default().bytes);
    scratch.write("list", content);
    let output = scratch.leafscore(&["replay", "in.pcap", option, "list"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{content}");
    text(&output.stderr)
}

#[test]
fn a_listed_certificate_is_malicious_however_the_list_was_saved() {
    let scratch = Scratch::with_capture(&Capture::of([tls::showing(None, &benign())]).bytes);
    let served = sslbl(&benign(), "Example");
    let hash = sha1(&benign());
    let files = [
        served.clone(),
        served.replace(',', ";").replace("\r\n", "\r"),
        format!(
            "\u{feff}My list\n\nreason\tdate\tsha1\n\"Example C&C\"\t02/01/2026\t\"{}\"\n\t\t\n",
            hash.to_uppercase()
        ),
    ];
    for file in files {
        scratch.write("list", &file);
        let records = scratch.replay(&["--sslbl", "list"]);
        let found = ["score", "basis", "family", "reasons"].map(|field| column(&records, field).remove(0));
        assert_eq!(found, ["100", "list", "Example", "[\"listed_certificate\"]"], "{file}");
    }
}

#[test]
fn a_broken_download_is_refused() {
    let served = sslbl(&benign(), "Example");
    assert!(
        complaint("--sslbl", "<html>Service unavailable</html>")
            .contains("list: there is no SHA-1 hash in this file")
    );
    assert!(complaint("--sslbl", &served[..served.find("# END").unwrap()]).contains("incomplete"));
    assert!(
        complaint("--sslbl", &served.replace("# END", "2026,abc\n# END"))
            .contains("list:5: there is no SHA-1 hash on this line")
    );
    assert!(
        complaint("--ca-scores", "issuer,zscore\n/O=A,high").contains("list:2: the z-score is not a number")
    );
}

#[test]
fn ja3_and_ca_lists_add_context_and_no_score() {
    let der = mint("library = 'go'\nsubject = 'CN=example.org'\nissuer = 'C=US/O=Cheap, Inc./CN=CA'");
    let turns = tls::showing(None, &der);
    let ja3 = ja3_hash(&crate::handshake(&turns).client.unwrap().ja3());
    let scratch = Scratch::with_capture(&Capture::of([turns, tls::tls13(&Hello::new(None), 4000)]).bytes);
    scratch.write("ja3", format!("# ja3_md5,Firstseen,Lastseen,Listingreason\n{ja3},2020-01-01 00:00:00,2021-01-01 00:00:00,Tofsee\n"));
    scratch.write("cas", "issuer,\"total_certs\",zscore\n\"/C=US/O=Cheap, Inc./CN=CA\",10,\"3.5\"\n");
    let records = scratch.replay(&["--ja3-list", "ja3", "--ca-scores", "cas"]);
    assert_eq!(column(&records, "reasons"), ["[\"risky_ca\",\"listed_ja3\"]", "-"]);
    assert_eq!(column(&records, "score"), column(&scratch.replay(&[]), "score"));
}

#[test]
fn the_publishers_own_files_load() {
    let Some(folder) = shared("lists") else { return };
    let der = mint(
        "library = 'go'\nsubject = 'CN=a'\nissuer = 'C=AT/O=ZeroSSL/CN=ZeroSSL RSA Domain Secure Site CA'",
    );
    let files = [
        ("sslbl", "sslblacklist.csv"),
        ("ja3-list", "ja3_fingerprints.csv"),
        ("ca-scores", "splunk-ca-trust-issuer-risk-scores-10k.csv"),
        ("ca-scores", "splunk-ca-trust-root-risk-scores.csv"),
    ];
    let options = files.map(|(option, file)| format!("--{option}={}", folder.join(file).display()));
    let records = Scratch::with_capture(&Capture::of([tls::showing(None, &der)]).bytes)
        .replay(&options.each_ref().map(String::as_str));
    assert!(column(&records, "reasons")[0].contains("risky_ca"));
}

#[test]
fn each_kind_of_entry_allows_and_keeps_the_score() {
    let der = malicious();
    let turns = tls::showing(Some("lab.example.com"), &der);
    let scratch =
        Scratch::with_capture(&Capture::default().tcp(Flow::number(0).to("203.0.113.9:8443"), &turns).bytes);
    let key = Sha256::digest(Certificate::parse(&der).unwrap().key.info);
    let colons = sha1(&der).to_uppercase().as_bytes().chunks(2).map(text).collect::<Vec<_>>().join(":");
    let cases = [
        (sha1(&der), true),
        (colons.clone(), true),
        (format!("SHA1 Fingerprint={colons}"), true),
        (const_hex::encode(Sha256::digest(&der)), true),
        (format!("key {}", const_hex::encode(key)), true),
        (format!("KEY {}", BASE64_STANDARD.encode(key)), true),
        ("203.0.113.9".into(), true),
        ("203.0.113.9:8443".into(), true),
        ("203.0.113.0/24 sni=*.Example.com".into(), true),
        ("203.0.113.9 issuer=\"asyncrat server\" sni=lab.example.com".into(), true),
        ("203.0.113.9 client=10.0.0.0/8 expires=2026-06-02".into(), true),
        ("203.0.113.9 client=192.168.0.1".into(), false),
        ("203.0.113.9 expires=2026-06-01T13:00:00+02:00".into(), false),
        (sha1(&benign()), false),
        ("203.0.113.9:443".into(), false),
        ("10.0.0.0/8".into(), false),
        ("203.0.113.9 sni=other.example.com".into(), false),
        (format!("{} issuer=Another CA", sha1(&der)), false),
    ];
    for (entry, allows) in cases {
        scratch.write("allow", format!("\u{feff}# ours\r\n\r\n  {entry}  # why\r\n"));
        let records = scratch.replay(&["--allow-list", "allow"]);
        assert_eq!(column(&records, "allowed"), [if allows { &entry } else { "-" }]);
        assert_eq!(column(&records, "verdict"), ["malicious"]);
    }
}

#[test]
fn a_name_alone_and_a_bad_line_are_reported_by_number() {
    for line in ["sni=a.example", "a.example", "issuer=Our CA"] {
        assert!(
            complaint("--allow-list", &format!("10.0.0.1\n{line}"))
                .contains("list:2: a name alone allows nothing")
        );
    }
    for line in [
        "abcdef",
        "10.0.0.1/33",
        "10.20.0.0/1",
        "10.0.0.1 family=A",
        "key 12",
        "ca missing.pem",
        "10.0.0.1 sni=",
    ] {
        assert!(complaint("--allow-list", &format!("\n\n{line}")).contains("list:3: "), "{line}");
    }
}

#[test]
fn a_proxys_address_does_not_allow_its_tunnels() {
    let mut capture = Capture::default();
    for (number, preamble) in [&[][..], tls::CONNECT].into_iter().enumerate() {
        capture.tcp(
            Flow::number(number).to("10.9.9.9:3128"),
            &tls::after(preamble, tls::showing(None, &malicious())),
        );
    }
    let scratch = Scratch::with_capture(&capture.bytes);
    scratch.write("allow", "10.0.0.0/8");
    assert_eq!(column(&scratch.replay(&["--allow-list", "allow"]), "allowed"), ["10.0.0.0/8", "-"]);
}

#[test]
fn the_sites_ca_counts_only_with_its_signature() {
    let scratch = Scratch::default();
    let leaf = "-addext basicConstraints=CA:FALSE";
    let curve = |name| format!("-newkey ec -pkeyopt ec_paramgen_curve:{name}");
    scratch.openssl_certificate("root", "/CN=Site Root", "");
    scratch.openssl_certificate("forger", "/CN=Site Root", "");
    let p384 = scratch.openssl_certificate(
        "p384",
        "/CN=Issuing 1",
        &format!("-CA root.pem -CAkey root.key {}", curve("P-384")),
    );
    let p256 = scratch.openssl_certificate(
        "p256",
        "/CN=Issuing 2",
        &format!("-CA p384.pem -CAkey p384.key -sha384 {}", curve("P-256")),
    );
    let under = |name: &str, parent: &str| {
        scratch.openssl_certificate(
            name,
            MALICIOUS_NAME,
            &format!("-CA {parent}.pem -CAkey {parent}.key {leaf} {}", curve("P-256")),
        )
    };
    let (direct, deep, forged) = (under("direct", "root"), under("deep", "p256"), under("forged", "forger"));
    let chains = [
        vec![direct.clone()],
        vec![deep.clone(), p256, p384],
        vec![deep],
        vec![forged],
        vec![under("by-leaf", "direct"), direct],
    ];
    scratch
        .write("in.pcap", Capture::of(chains.iter().map(|chain| tls::full(&Hello::new(None), chain))).bytes);

    scratch.write("allow", "ca root.pem");
    assert_eq!(
        column(&scratch.replay(&["--allow-list", "allow"]), "allowed"),
        ["ca root.pem", "ca root.pem", "-", "-", "-"]
    );
    scratch.write("allow", "inspection-ca root.pem");
    let records = scratch.replay(&["--allow-list", "allow"]);
    assert_eq!(column(&records, "hidden"), ["intercepted", "intercepted", "-", "-", "-"]);
    assert_eq!(column(&records, "verdict")[0], "unscored");
}

#[test]
fn the_blocklist_takes_certificates_keys_and_servers_and_works_on_hidden_connections() {
    let (der, name) = (benign(), Some("c2.example"));
    let mut capture = Capture::default();
    capture.tcp(Flow::number(0).to("203.0.113.9:8443"), &tls::tls13(&Hello::new(name), 4000)).wait(1);
    capture.tcp(Flow::number(1).to("203.0.113.9:8443"), &tls::showing(name, &der)).wait(1);
    capture.tcp(Flow::number(2).to("203.0.113.9:8443"), &tls::resumed(name)).wait(1);
    capture.tcp(Flow::number(3).to("10.9.9.9:3128"), &tls::after(tls::CONNECT, tls::resumed(None)));
    let scratch = Scratch::with_capture(&capture.bytes);
    let key = const_hex::encode(Sha256::digest(Certificate::parse(&der).unwrap().key.info));
    let by_certificate = ["-", "list", "remembered", "-"];
    let (by_server, unlisted) = (["list", "list", "list", "-"], ["-", "certificate", "-", "-"]);
    let cases = [
        (sha1(&der), by_certificate),
        (const_hex::encode(Sha256::digest(&der)), by_certificate),
        (format!("key {key}"), by_certificate),
        ("203.0.113.9:8443".into(), by_server),
        ("203.0.113.0/24 client=10.0.0.0/8 expires=2030-01-01".into(), by_server),
        ("HOST C2.example".into(), by_server),
        ("host far.example:443".into(), ["-", "certificate", "-", "list"]),
        ("10.9.9.9".into(), unlisted),
        ("203.0.113.9:443".into(), unlisted),
        ("203.0.113.9 expires=2026-01-01".into(), unlisted),
        (format!("{} client=172.16.0.1", sha1(&der)), unlisted),
    ];
    for (entry, bases) in cases {
        scratch.write("block", format!("{entry} family=\"Night Jar\" # case 7"));
        let records = scratch.replay(&["--blocklist", "block"]);
        assert_eq!(column(&records, "basis"), bases, "{entry}");
        let is_listed = bases.map(|basis| matches!(basis, "list" | "remembered"));
        assert_eq!(
            column(&records, "family"),
            is_listed.map(|is_listed| if is_listed { "Night Jar" } else { "-" })
        );
        assert!(column(&records, "score").iter().map(|score| score == "100").eq(is_listed), "{entry}");
    }
    assert!(complaint("--blocklist", "c2.example").contains("list:1: a name needs the word host"));
}

#[test]
fn no_text_panics_a_list_or_the_home_networks() {
    use rand::{RngExt, seq::IndexedRandom};
    let pieces = [
        "10.0.0.0",
        "/8",
        "/1",
        ":443",
        "[",
        "]",
        "::1",
        "!",
        ",",
        " ",
        "\t",
        "\"",
        "#",
        "\n",
        "İ",
        "é",
        "host",
        "key",
        "ca",
        "a.example",
        "sni=",
        "issuer=",
        "client=",
        "expires=",
        "2027-02-01",
        "family=",
        "ab12",
    ];
    let (scratch, rng) = (Scratch::default(), &mut leafscore_lab::rng(1, "lists"));
    let mut accepted = 0;
    for _ in 0..500 {
        let text: String = (0..rng.random_range(1..10)).map(|_| *pieces.choose(rng).unwrap()).collect();
        let mut settings = Settings::default();
        let is_taken = settings.set("home-net", &text).is_ok();
        assert!(is_taken || !settings.home_net.is_set(), "half of {text:?} was taken");
        settings.blocklists.push(scratch.write("list", format!("10.0.0.1 {text}\n{text}")));
        let mut loader = Loader::default();
        Lists::load(&settings, None, &mut loader);
        accepted += usize::from(loader.problems.len() < 2);
    }
    assert!(accepted > 20, "{accepted}");
}
