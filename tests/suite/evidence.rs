//! The setting, the maker, the issuance and the flight, and the findings that put them into words.

use crate::{ENGINE, column, presenting, replay};
use leafscore_core::{
    Level, Observation, Reason, StoredModel, Verdict,
    forest::StoredNode,
    lexicon::{Phrase, ToolWord},
    x509::{Certificate, Field},
};
use leafscore_engine::{Counter, EMBEDDED_MODEL, Engine, Settings};
use leafscore_lab::corpus::Kind;
use leafscore_tests::{
    certificates::{corpus, malicious, mint, of_shape},
    net::{Capture, Flow, START},
    programs::Scratch,
    tls::{self, Hello, Server13},
};
use serde_json::json;

pub const INSIDE: &str = "10.1.1.1:443";
pub const OUTSIDE: &str = "203.0.113.1:443";

fn judged_by(engine: &Engine, server: &str, sni: Option<&str>, chain: &[&[u8]]) -> Verdict {
    let handshake = presenting(sni, chain);
    engine.score(&Observation {
        time: Some(START),
        server: server.parse().ok(),
        ..Observation::of(&handshake)
    })
}

pub fn at(server: &str, sni: Option<&str>, der: &[u8]) -> Verdict {
    judged_by(&ENGINE, server, sni, &[der])
}

fn under(issuer: &str, subject: &str) -> Vec<u8> {
    mint(&format!(
        "library = 'openssl-req'\nextensions = 'SKI; AKI'\nissuer = {issuer:?}\nsubject = {subject:?}"
    ))
}

#[test]
fn openssls_defaults_are_suspicious_outside_only() {
    let scratch = Scratch::default();
    let der = scratch.openssl_certificate("a", "/C=AU/ST=Some-State/O=Internet Widgits Pty Ltd", "");
    let mut capture = Capture::default();
    for (number, server) in ["203.0.113.1:449", INSIDE, "100.64.0.1:443"].into_iter().enumerate() {
        capture.tcp(Flow::number(number).to(server), &tls::showing(None, &der));
    }
    scratch.write("in.pcap", &capture.bytes);
    let records = scratch.replay(&[]);
    assert_eq!(column(&records, "verdict"), ["suspicious", "benign", "benign"]);
    assert_eq!(records[0]["leafscore"]["reasons"], json!(["home_made_outside"]));
    assert_eq!(
        records[0]["leafscore"]["findings"],
        json!([
            "self-signed",
            "ST is \"Some-State\", the default of an OpenSSL prompt",
            "outside server on port 449, asked for without a name"
        ])
    );
    let at_home = |networks| column(&scratch.replay(&["--home-net", networks]), "verdict");
    assert_eq!(at_home("203.0.113.0/24, 100.64.0.1"), ["benign", "suspicious", "benign"]);
    assert_eq!(
        at_home("[10.0.0.0/8,100.64.0.0/10,![10.1.0.0/16,10.2.0.0/16]]"),
        ["suspicious", "suspicious", "benign"]
    );
    assert_eq!(at_home("any"), column(&records, "verdict"));
    assert_eq!(at("", None, &der).level(), Level::Benign);
    assert_eq!(at("[fd00::1]:443", None, &der).level(), Level::Benign);
    assert_eq!(at("[::ffff:10.0.0.1]:443", None, &der).level(), Level::Benign);
}

#[test]
fn every_self_signed_certificate_of_no_product_is_flagged_outside() {
    for shape in
        ["openssl-typed", "keytool", "go-sample", "debian-snake-oil", "dotnet", "python", "remcos", "xampp"]
    {
        for seed in 0..50 {
            let verdict = at(OUTSIDE, None, &of_shape(shape, seed));
            assert!(
                verdict.reasons.contains(&Reason::HomeMadeOutside) || verdict.maker.is_some(),
                "{shape} {seed}"
            );
            assert!(verdict.level() != Level::Malicious, "{shape} {seed}: {verdict:?}");
        }
    }
}

#[test]
fn products_are_named_and_quiet_outside() {
    let products = [
        ("tor", "Tor"),
        ("webrtc-chrome", "WebRTC"),
        ("webrtc-firefox", "WebRTC"),
        ("webrtc-pion", "WebRTC"),
        ("syncthing", "Syncthing"),
        ("pfsense", "pfSense"),
        ("opnsense", "OPNsense"),
        ("openwrt", "OpenWrt"),
        ("unifi", "UniFi"),
        ("anydesk", "AnyDesk"),
        ("cups", "CUPS"),
        ("libp2p", "libp2p"),
        ("windows-rdp", "Windows Remote Desktop"),
    ];
    for (shape, maker) in products {
        for seed in 0..20 {
            let verdict = at(OUTSIDE, None, &of_shape(shape, seed));
            assert_eq!(
                (verdict.level(), verdict.maker.as_deref()),
                (Level::Benign, Some(maker)),
                "{shape} {seed}"
            );
        }
    }
}

#[test]
fn an_improvised_ca_is_told_from_a_vendors_and_from_an_inspection_proxy() {
    for issuer in [
        "CN=ca",
        "CN=My Root CA",
        "C=AU/ST=Some-State/O=Internet Widgits Pty Ltd",
        "C=XX/ST=a/L=a/O=test/CN=test",
    ] {
        let verdict = at(OUTSIDE, None, &under(issuer, "CN=server"));
        assert_eq!(verdict.level(), Level::Suspicious, "{issuer}");
        assert!(
            verdict.findings.iter().any(|finding| finding.starts_with("issued by an improvised CA")),
            "{verdict:?}"
        );
        assert_eq!(at(INSIDE, None, &under(issuer, "CN=server")).level(), Level::Benign, "{issuer}");
        let inspected = at(OUTSIDE, Some("shop.example.org"), &under(issuer, "CN=shop.example.org"));
        assert_eq!(inspected.level(), Level::Benign, "{issuer}");
    }
    let vendors = [
        (
            "C=JP/O=Hinode Games Co., Ltd./CN=Hinode CA - G3",
            "C=JP/O=Hinode Games Co., Ltd./CN=auth.hinode.net",
        ),
        ("C=US/ST=Oregon/L=Bend/O=Hearthly/CN=hearthly.com", "C=US/O=Hearthly/CN=*.hub.hearthly.com"),
        ("CN=Velmora Private Server Certificate Authority", "CN=frontdoor.velmora.com"),
        ("C=KR/O=QVX/OU=TV/CN=QVX_DEVICE_ROOT", "OU=tv/CN=update.qvxcloud.com"),
    ];
    for (issuer, subject) in vendors {
        assert_eq!(at(OUTSIDE, None, &under(issuer, subject)).level(), Level::Benign, "{issuer}");
    }
}

#[test]
fn a_tutorials_name_pages_only_where_the_setting_supports_it() {
    let der = of_shape("trickbot", 0);
    let levels = [(OUTSIDE, None), (OUTSIDE, Some("example.com")), (INSIDE, None), ("", None)];
    let levels = levels.map(|(server, sni)| at(server, sni, &der).level());
    assert_eq!(levels, [Level::Malicious, Level::Suspicious, Level::Suspicious, Level::Suspicious]);
}

#[test]
fn findings_give_the_values() {
    let findings = at(INSIDE, None, &malicious()).findings;
    assert_eq!(findings[..2], ["made as AsyncRAT makes its certificates", "self-signed"]);
    assert!(
        findings.iter().any(|finding| finding.starts_with("valid for 7,9") && finding.ends_with(" years"))
    );
    assert!(findings.iter().any(|finding| finding.ends_with("Server\", which an attack tool writes")));
    assert!(at(INSIDE, None, &of_shape("unifi", 0)).findings.is_empty());

    let hostile = at(OUTSIDE, Some("a\u{1b}[2J\n.example.org"), &of_shape("openssl-unfilled", 0)).findings;
    assert!(hostile.last().unwrap().contains("a\\u{1b}[2j\\n.example.org"), "{hostile:?}");
}

#[test]
fn a_public_cas_name_is_forged_only_where_that_can_be_proved() {
    let is_forged = |der: &[u8]| at(INSIDE, None, der).reasons.contains(&Reason::ForgedIssuer);
    let claiming = |issuer| {
        mint(&format!("library = 'go'\nsigner = 'rsa4096'\nsubject = 'CN=a.example'\nissuer = {issuer:?}"))
    };
    assert!(is_forged(&claiming("C=US/O=Internet Security Research Group/CN=ISRG Root X1")));
    assert!(!is_forged(&claiming("C=US/O=Let's Encrypt/CN=R11")), "the intermediate is missing");

    let scratch = Scratch::default();
    scratch.openssl_certificate("ca", "/C=US/O=Let's Encrypt/CN=R11", "");
    let by_its_own_key =
        scratch.openssl_certificate("a", "/CN=a.example", "-CA ca.pem -CAkey ca.key -key ca.key");
    assert!(is_forged(&by_its_own_key));
    assert!(!is_forged(&scratch.openssl_certificate("b", "/CN=a.example", "-CA ca.pem -CAkey ca.key")));
}

#[test]
fn a_real_chain_is_never_forged_and_never_pages_on_its_names() {
    let Some(corpus) = corpus() else { return };
    // A model to which every name under www is a tool's.
    let mut stored = StoredModel::from_bytes(EMBEDDED_MODEL).unwrap();
    stored.lexicon.phrases.push(("www.".into(), Phrase::ToolIn(Field::CommonName, ToolWord::Coined)));
    [stored.forests.suspect, stored.forests.distinctive] =
        [(); 2].map(|()| vec![StoredNode::Leaf { value: 255 }]);
    let scratch = Scratch::default();
    let engine = Engine::new(Settings {
        model: Some(scratch.write("model", stored.to_bytes())),
        ..Settings::default()
    })
    .0;

    let mut verified = 0;
    for example in corpus
        .examples
        .iter()
        .filter(|example| example.kind == Kind::Web && example.handshake.chain.len() > 1)
    {
        let chain: Vec<&[u8]> = example.handshake.chain.iter().collect();
        let checked = |chain: &[&[u8]]| judged_by(&engine, OUTSIDE, None, chain);
        let verdict = checked(&chain);
        assert!(!verdict.reasons.contains(&Reason::ForgedIssuer), "{}", example.certificate().subject);
        let is_www =
            example.certificate().subject.get(Field::CommonName).is_some_and(|name| name.starts_with("www."));
        if is_www && verdict.level() != Level::Malicious {
            verified += 1;
            let mut copy = chain[0].to_vec();
            *copy.last_mut().unwrap() ^= 1;
            assert!(checked(&[&[&copy[..]], &chain[1..]].concat()).reasons.contains(&Reason::ForgedIssuer));
            assert_eq!(checked(&chain), verdict);
        }
    }
    assert!(verified > 30, "{verified}");
    assert_eq!(engine.counters.get(Counter::SignaturesSkipped), 0);
}

/// A leaf in a public CA's form that claims to be from ISRG Root X1, by that root's key or by another.
fn under_isrg(number: usize, names_its_key: bool) -> Vec<u8> {
    let mut der = mint(&format!(
        "library = 'go'\nsigner = 'rsa4096'\nsubject = 'CN=www{number}.example.org'\n\
         issuer = 'C=US/O=Internet Security Research Group/CN=ISRG Root X1'\nextensions = 'AKI; AIA; SAN={{CN}}; policies'"
    ));
    let drawn = Certificate::parse(&der).unwrap().extensions.authority_key_id.unwrap().to_vec();
    let place = der.windows(20).position(|bytes| bytes == drawn).unwrap();
    if names_its_key {
        const_hex::decode_to_slice("79b459e67bb6e5e40173800888c81a58f6e99b6e", &mut der[place..][..20])
            .unwrap();
    }
    der
}

#[test]
fn a_ca_with_a_new_key_under_its_old_name_is_not_forged() {
    let levels = [true, false].map(|names_its_key| at(OUTSIDE, None, &under_isrg(0, names_its_key)).level());
    assert_eq!(levels, [Level::Suspicious, Level::Benign]);
}

#[test]
fn offline_every_perfect_copy_is_found_and_two_runs_are_alike() {
    let copies = (0..300).map(|number| tls::showing(None, &under_isrg(number, true)));
    let scratch = Scratch::with_capture(&Capture::of(copies).bytes);
    let records = scratch.replay(&["--threads", "2"]);
    assert_eq!(column(&records, "reasons"), [r#"["forged_issuer"]"#; 300]);
    assert_eq!(scratch.replay(&["--threads", "1"]), records);
}

#[test]
fn a_sensor_bounds_its_checks_by_packet_time_and_gets_to_each_copy_that_returns() {
    let engine = Engine::new(Settings { is_live: true, ..Settings::default() }).0;
    let is_found = |number: usize, second: i64| {
        let handshake = presenting(None, &[&under_isrg(number, true)]);
        let seen = Observation { time: Some(START + second), ..Observation::of(&handshake) };
        engine.score(&seen).reasons.contains(&Reason::ForgedIssuer)
    };
    assert_eq!((0..100).filter(|&number| is_found(number, 0)).count(), 50);
    assert_eq!(engine.counters.get(Counter::SignaturesPostponed), 50);
    // New certificates keep taking all of their own budget.
    for second in 1..=5 {
        (0..10).for_each(|number| _ = is_found(100 * second as usize + number, second));
        assert!((0..10).all(|number| is_found(40 + 10 * second as usize + number, second)));
    }
}

#[test]
fn a_small_hidden_certificate_is_suspicious_only_outside_and_not_of_tor() {
    let bare = Hello::new(None);
    let connections = [
        ("203.0.113.1:8888", Server13::SMALL.asking_for_client_certificate().answering(&bare)),
        ("203.0.113.2:443", Server13::SMALL.answering(&Hello::new(Some("203.0.113.2")))),
        (INSIDE, Server13::SMALL.answering(&bare)),
        ("203.0.113.3:443", Server13::SMALL.answering(&Hello::new(Some("www.k4tw2zqxa.com")))),
        ("203.0.113.4:443", Server13::SMALL.answering(&bare.clone().with_alpn(b"h2"))),
        ("203.0.113.5:443", Server13::PUBLIC.answering(&bare)),
        ("203.0.113.6:443", Server13::SMALL.answering(&bare)[..2].to_vec()),
    ];
    let mut capture = Capture::default();
    for (number, (server, turns)) in connections.iter().enumerate() {
        capture.tcp(Flow::number(number).to(server), turns).wait(1);
    }
    let records = replay(&capture);
    assert_eq!(
        column(&records, "verdict"),
        ["suspicious", "suspicious", "unscored", "unscored", "suspicious", "unscored", "unscored"]
    );
    assert_eq!(column(&records, "certificate_bytes"), ["850", "850", "850", "850", "850", "3900", "-"]);
    assert_eq!(
        ["basis", "hidden", "certificate_key"].map(|field| column(&records, field).remove(0)),
        ["handshake", "tls13", "rsa2048"]
    );
    assert_eq!(
        records[0]["leafscore"]["findings"],
        json!([
            "hidden certificate of 850 bytes (rsa2048), too small for a public CA's",
            "the server asks for a client certificate",
            "outside server on port 8888, asked for without a name"
        ])
    );
}

#[test]
fn a_session_under_a_pre_shared_key_has_no_certificate_and_is_not_incomplete() {
    let scratch = Scratch::default();
    scratch.openssl_certificate("unused", "/CN=unused", "");
    let (_server, port) = scratch.openssl_server("unused", "-psk 0102 -cipher ALL:@SECLEVEL=0");
    let connections = ["PSK-AES128-GCM-SHA256", "ECDHE-PSK-CHACHA20-POLY1305", "AECDH-AES128-SHA"]
        .map(|suite| scratch.openssl_client(port, &format!("-tls1_2 -psk 0102 -cipher {suite}:@SECLEVEL=0")));
    let records = replay(&Capture::of(connections));
    assert_eq!(column(&records, "hidden"), ["no_certificate"; 3]);
    assert_eq!(column(&records, "verdict"), ["unscored"; 3]);
}

#[test]
fn a_lone_public_leaf_in_one_record_is_not_home_made() {
    // Extensions, the Certificate message, a P-256 signature, Finished, and the record's own bytes.
    let with_certificate_of = |bytes: usize| tls::tls13(&Hello::new(None), 6 + bytes + 79 + 36 + 17);
    let records = replay(&Capture::of([420, 891, 1300].map(with_certificate_of)));
    assert_eq!(column(&records, "verdict"), ["suspicious", "unscored", "unscored"]);
}

#[test]
fn a_device_with_several_empty_fields_does_not_page_inside() {
    let subjects = [
        "C=US/ST=/L=/O=Brightwave Inc/OU=/CN=printer-7f3a",
        "C=/ST=/L=/O=/OU=/CN=192.168.1.20",
        "C=DE/ST=/L=/O=/OU=/CN=nas.lan",
        "C=TW/ST=/L=Taipei/O=Brightwave/OU=/CN=",
    ];
    for (subject, library) in
        subjects.into_iter().flat_map(|subject| [(subject, "openssl-req"), (subject, "keytool")])
    {
        let verdict = at(INSIDE, None, &mint(&format!("library = '{library}'\nsubject = '{subject}'")));
        assert!(
            verdict.level() < Level::Malicious && verdict.family.is_none(),
            "{library} {subject}: {verdict:?}"
        );
    }
    assert_eq!(at(INSIDE, None, &of_shape("cobalt-strike-stock", 0)).level(), Level::Malicious);
    let profile = mint(&format!("library = 'keytool'\nsubject = '{}'", subjects[0]));
    assert_eq!(at(OUTSIDE, None, &profile).level(), Level::Malicious);
}
