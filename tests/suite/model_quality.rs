//! What the embedded model must and must not flag.

use crate::{
    ENGINE,
    evidence::{OUTSIDE, at},
    presenting, score,
};
use leafscore_core::{DAY, Level, Observation, Reason, Verdict, x509::Certificate};
use leafscore_lab::{
    edits::Edit,
    evaluate::Rate,
    shapes::{Disguise, Pools, Tier},
};
use leafscore_tests::certificates::{SHAPES, mint, of_shape};

const DRAWS: u64 = 100;
/// Shapes that stand for whatever people type, and so include the odd unlucky name.
const OPEN_ENDED: [&str; 12] = [
    "improvised-ca",
    "vendor-ca",
    "appliance",
    "dotnet",
    "go-sample",
    "inspection-proxy",
    "keytool",
    "openssl-half-filled",
    "openssl-typed",
    "openssl-x509-req",
    "private-ca",
    "python",
];

fn seen(der: &[u8], sni: Option<&str>, age: i64) -> Verdict {
    let time = Certificate::parse(der).unwrap().not_before.map(|start| start + age * DAY);
    ENGINE.score(&Observation { time, ..Observation::of(&presenting(sni, &[der])) })
}

/// Brand-new and old, with and without a foreign SNI.
fn scores(shape: &str) -> Vec<u8> {
    let contexts = [(None, 400), (Some("nas.lan"), 60), (None, 0), (Some("other.example.com"), 400)];
    let draws = (0..DRAWS).zip(contexts.iter().cycle());
    draws.map(|(seed, &(sni, age))| seen(&of_shape(shape, 1000 + seed), sni, age).score.unwrap()).collect()
}

#[test]
fn each_shape_gets_its_verdict() {
    let mut failures = Vec::new();
    for shape in &SHAPES.all {
        let scores = scores(&shape.name);
        let [suspicious, malicious] =
            [50, 90].map(|from| scores.iter().filter(|&&score| score >= from).count());
        let holds = match shape.verdict {
            Tier::Benign if OPEN_ENDED.contains(&shape.name.as_str()) => suspicious <= 4 && malicious == 0,
            Tier::Benign => suspicious == 0,
            Tier::Suspicious => suspicious >= 75 && malicious == 0,
            Tier::Malicious => malicious >= 85,
            Tier::Unjudged => malicious == 0,
        };
        failures
            .extend((!holds).then(|| format!("{}: {suspicious} from 50, {malicious} from 90", shape.name)));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn no_ordinary_certificate_pages_for_one_field() {
    let rng = &mut leafscore_lab::rng(7, "planted");
    let mut paged = Vec::new();
    for shape in SHAPES.all.iter().filter(|shape| shape.verdict == Tier::Benign) {
        for (seed, edit) in (0..60).zip(Edit::OF_THE_ORDINARY.iter().cycle()) {
            let Some(der) = edit.apply(&of_shape(&shape.name, 5000 + seed), &SHAPES, rng) else { continue };
            let subject = Certificate::parse(&der).unwrap().subject;
            // A subject that is a tool's name and nothing else is no ordinary one.
            if subject.attributes.len() > 1 && at(OUTSIDE, None, &der).level() == Level::Malicious {
                paged.push(format!("{}: {subject}", shape.name));
            }
        }
    }
    assert!(paged.is_empty(), "{paged:#?}");
}

#[test]
fn a_word_that_others_use_too_raises_no_alarm() {
    let subjects = [
        "C=US/ST=Texas/L=Austin/O=Brightwave Inc/OU=North America/CN=vpn.brightwave.com",
        "C=US/ST=Texas/L=North America/O=Brightwave Inc/CN=vpn.brightwave.com",
        "C=US/O=Brightwave Inc/OU=Operators/CN=noc.brightwave.lan",
        "C=US/ST=Georgia/L=Atlanta/O=Covenant/OU=IT/CN=intranet",
        "C=US/O=Mythic/CN=build.mythic.example",
        "CN=Covenant",
        "C=US/O=Microsoft/OU=Engineering/CN=dev.internal",
    ];
    for (subject, library) in subjects
        .into_iter()
        .flat_map(|subject| ["openssl-req", "keytool", "go"].map(|library| (subject, library)))
    {
        let verdict = score(&mint(&format!("library = '{library}'\ndays = '365'\nsubject = '{subject}'")));
        assert_eq!(verdict.level(), Level::Benign, "{library} {subject}: {verdict:?}");
    }
}

#[test]
fn a_vendors_name_in_a_development_certificate_does_not_page() {
    let subjects = [
        "C=US/ST=California/O=Microsoft/OU=Security/CN=localhost",
        "C=US/ST=CA/L=Mountain View/O=Google LLC/OU=Dev/CN=dev.internal",
    ];
    for (subject, library) in
        subjects.into_iter().flat_map(|subject| [(subject, "openssl-req"), (subject, "keytool")])
    {
        let verdict = at(OUTSIDE, None, &mint(&format!("library = '{library}'\nsubject = '{subject}'")));
        assert_eq!(verdict.level(), Level::Suspicious, "{library} {subject}");
    }
}

#[test]
fn one_small_edit_does_not_hide_a_tool() {
    let rng = &mut leafscore_lab::rng(7, "edited");
    for edit in [Edit::AddSan, Edit::AddKeyUsage, Edit::SuffixCommonName] {
        let tools = SHAPES.all.iter().filter(|shape| shape.verdict == Tier::Malicious);
        let draws = tools.flat_map(|shape| (0..10).map(|seed| of_shape(&shape.name, 5000 + seed)));
        let flagged: Rate = draws
            .filter_map(|der| edit.apply(&der, &SHAPES, rng))
            .map(|der| score(&der).score >= Some(50))
            .collect();
        assert!(flagged.share() >= 0.95, "{edit:?}: {flagged}");
    }
    let renamed = "library = 'bouncycastle-net'\nsubject = 'CN=AsyncRAT Server 2'\nserial = 'top:120'\ndays = 'forever'\nkey = 'rsa4096'";
    assert_eq!(score(&mint(renamed)).level(), Level::Malicious);
}

#[test]
fn nothing_that_public_certificates_are_becoming_raises_a_score() {
    let public = |changes: &[(&str, &str)]| {
        let mut recipe = std::collections::BTreeMap::from([
            ("library", "go"),
            ("subject", "CN=www.example.org"),
            ("issuer", "C=US/O=Let's Encrypt/CN=R11"),
            ("serial", "top:140"),
            ("days", "90"),
            (
                "extensions",
                "KU!=DS+KE; EKU=server+client; BC!; SKI; AKI; AIA; SAN=www.example.org; policies; SCT",
            ),
        ]);
        recipe.extend(changes.iter().copied());
        let der = mint(&recipe.iter().map(|(key, value)| format!("{key} = {value:?}\n")).collect::<String>());
        seen(&der, Some("www.example.org"), 1).score.unwrap()
    };
    let slim = "KU!=DS; EKU=server; BC!; AKI; AIA; SAN!=www.example.org; policies; CRL; SCT";
    let changes: [&[(&str, &str)]; 10] = [
        &[("days", "200")],
        &[("days", "100")],
        &[("days", "64")],
        &[("days", "47")],
        &[("subject", ""), ("extensions", slim)],
        &[("subject", ""), ("days", "6.667"), ("extensions", &slim.replace("www.example.org", "192.0.2.1"))],
        &[
            ("issuer", "C=US/O=Let's Encrypt/CN=YE1"),
            ("key", "p256"),
            ("signer", "p384"),
            ("extensions", slim),
        ],
        &[("issuer", "C=US/O=Let's Encrypt/CN=YR3")],
        &[("key", "mldsa65"), ("signer", "mldsa65")],
        &[
            ("subject", "C=US/O=Google LLC/CN=www.google.com"),
            ("issuer", "O=Example Corp/CN=Inspection CA"),
            ("extensions", "SKI; AKI; SAN={CN}"),
        ],
    ];
    let today = public(&[]);
    for change in changes {
        assert!(public(change) <= today.max(10), "{change:?}: {} against {today}", public(change));
    }
}

#[test]
fn no_hello_changes_a_score() {
    let der = of_shape("go-sample", 0);
    for ja3 in [
        "771,49195-49199,0-5-10-11-13-65281-18-43-51,29-23,0",
        "769,47-53,65281-0-10-11,23-24,0",
        "771,4865,65037-43-0,4588-29,",
    ] {
        let mut handshake = presenting(None, &[&der]);
        handshake.client = leafscore_core::ClientHello::from_ja3(ja3);
        let verdict = ENGINE
            .score(&Observation { time: Some(leafscore_tests::net::START), ..Observation::of(&handshake) });
        assert_eq!(Verdict { client_stack: None, ..verdict }, score(&der));
    }
}

#[test]
fn a_public_cas_name_does_not_buy_a_low_score() {
    let mut rng = leafscore_lab::rng(5, "forged");
    for shape in SHAPES.all.iter().filter(|shape| shape.verdict == Tier::Malicious) {
        let mut forged =
            || SHAPES.sample_with(shape, Disguise::ForgedIssuer, &Pools::new(), &mut rng).unwrap();
        assert!((0..20).filter(|_| score(&forged()).score >= Some(50)).count() >= 16, "{}", shape.name);
    }
}

#[test]
fn verdicts_say_why_and_name_only_a_clear_family() {
    let cases = [
        ("cobalt-strike-stock", Reason::EmptyFields, Some("CobaltStrike")),
        ("sliver", Reason::EmptyIssuer, Some("Sliver")),
        ("metasploit-faker", Reason::DerivedFields, Some("Metasploit")),
        ("poshc2", Reason::ToolWords, Some("PoshC2")),
        ("dyre", Reason::MadeUpWords, Some("Dyre")),
        ("quasar-renamed", Reason::Key, None),
        ("trickbot", Reason::TutorialName, None),
    ];
    for (shape, reason, family) in cases {
        let verdict = score(&of_shape(shape, 0));
        assert!(verdict.reasons.contains(&reason), "{shape}: {verdict:?}");
        assert_eq!(verdict.family.as_deref(), family, "{shape}");
    }
    assert!(score(&of_shape("unifi", 0)).reasons.is_empty());
}

#[test]
fn a_phishing_name_is_suspicious_and_the_brand_itself_is_not() {
    let under_public_ca = |name: &str| {
        let recipe = "library = 'go'\nissuer = 'C=US/O=Example/CN=R1'\nextensions = 'EKU=server; AKI; AIA; SAN={CN}; policies'";
        score(&mint(&format!("{recipe}\nsubject = 'CN={name}'")))
    };
    let phishing = under_public_ca("secure-paypal-account-verify.duckdns.org");
    assert!(
        (50..90).contains(&phishing.score.unwrap()) && phishing.reasons[0] == Reason::PhishingName,
        "{phishing:?}"
    );
    for name in
        ["www.paypal.com", "login.microsoftonline.com", "accounts.google.com", "signin.aws.amazon.com"]
    {
        assert!(under_public_ca(name).score < Some(50), "{name}");
    }
}
