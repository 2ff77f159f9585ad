//! The certificate view and the features.

use crate::{presenting, score};
use leafscore_core::{
    DAY, Handshake, Hidden, Leaf, Model,
    features::{self, MISSING, Selection},
    x509::Certificate,
};
use leafscore_tests::certificates::{self, mint};
use x509_parser::prelude::FromDer;

fn values<const N: usize>(der: &[u8], handshake: &Handshake, age: Option<i64>, names: [&str; N]) -> [i16; N] {
    let lexicon = Model::from_bytes(leafscore_engine::EMBEDDED_MODEL).unwrap().lexicon;
    let (certificate, all) = (Certificate::parse(der).unwrap(), Selection::everything());
    let time = age.and_then(|days| Some(certificate.not_before? + days * DAY));
    let row = Leaf::new(der, &certificate, &lexicon, &all).row_in(handshake, time, &all);
    names.map(|name| row[features::find(name).unwrap_or_else(|| panic!("{name}"))])
}

fn replace(der: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let at = der.windows(from.len()).position(|window| window == from).unwrap();
    [&der[..at], to, &der[at + to.len()..]].concat()
}

#[test]
fn names_are_unique_and_fit_a_row() {
    let names: std::collections::BTreeSet<_> = features::all().iter().map(|feature| feature.name).collect();
    assert_eq!(names.len(), features::all().len());
    assert!(names.len() <= 256);
}

#[test]
fn the_papers_features_have_their_values() {
    let der = mint(
        "library = 'go'\nsubject = 'C=QQ/O=Shop/CN=*.pay.com.abab.xyz'\nissuer = \"C=US/O=Let's Encrypt/CN=R3\"\ndays = '800'\n\
         serial = '65536'\nkey = 'p384'\nsigner = 'rsa2048'\nextensions = 'KU!=DS+KA; EKU=client; SAN={CN}+b.example+192.0.2.1; IAN=a+b'",
    );
    let expected = [
        ("free_ca", 1),
        ("suspicious_fields", 0),
        ("domain_length", 16),
        ("domain_entropy", 32),
        ("inner_tld", 1),
        ("tld_xyz", 1),
        ("tld_top", 0),
        ("lifetime_days", 800),
        ("validity_years", 2),
        ("san_count", 3),
        ("cn_in_san", 1),
        ("missing_fields", 6),
        ("has_subject_o", 1),
        ("has_issuer_ou", 0),
        ("chain_length", 1),
        ("serial_length", 3),
        ("version", 3),
        ("key_type", 2),
        ("key_bits", 384),
        ("signature_type", 1),
        ("signature_digest", 3),
        ("extension_count", 4),
        ("ext_key_usage", 2),
        ("ext_extended_key_usage", 1),
        ("ext_policies", 0),
        ("ku_key_agreement", 1),
        ("ku_key_encipherment", 0),
        ("eku_client", 1),
        ("eku_server", 0),
        ("issuer_alt_name_count", 2),
        ("subject_country_invalid", 1),
        ("issuer_country_invalid", 0),
    ];
    let found = values(&der, &presenting(None, &[&der]), None, expected.map(|pair| pair.0));
    assert_eq!(expected.map(|pair| pair.0).into_iter().zip(found).collect::<Vec<_>>(), expected);
}

#[test]
fn now_is_the_packets_time_and_a_missing_input_is_its_own_value() {
    let der = mint("library = 'go'\nsubject = ''\nextensions = 'SAN=*.a.example.com'");
    let at = |handshake: &Handshake, age| {
        values(&der, handshake, age, ["expired", "age", "sni_relation", "ja3_version"])
    };
    assert_eq!(at(&Handshake::default(), None), [MISSING; 4]);
    assert_eq!(at(&presenting(None, &[]), Some(1)), [0, 1, 0, MISSING]);
    assert_eq!(at(&presenting(Some("X.a.example.com"), &[]), Some(366)), [1, 4, 1, MISSING]);
    assert_eq!(at(&presenting(Some("x.y.a.example.com"), &[]), Some(-9)), [0, 0, 2, MISSING]);
}

#[test]
fn the_name_comes_from_the_san_when_there_is_no_cn() {
    let der = mint("library = 'go'\nsubject = ''\nextensions = 'SAN=paypa1-login.top'");
    assert_eq!(
        values(&der, &Handshake::default(), None, ["domain_length", "tld_top", "host_imitates_brand"]),
        [16, 1, 1]
    );
}

#[test]
fn a_certificate_with_defects_is_scored_on_the_rest() {
    let sound = mint("library = 'keytool'\nsubject = 'C=/ST=/L=/O=/OU=/CN='\nserial = '4660'");
    let cases = [
        ("negative serial", replace(&sound, b"\x02\x02\x12\x34", b"\x02\x02\x92")),
        ("version 4", replace(&sound, b"\xa0\x03\x02\x01\x02", b"\xa0\x03\x02\x01\x03")),
        ("no date", replace(&sound, b"\x17\x0d", b"\x17\x0dyesterday")),
        ("broken extension", replace(&sound, b"\x04\x16\x04\x14", b"\x04\x16\x04\x7f")),
    ];
    for (defect, der) in cases {
        assert_eq!(Certificate::parse(&der).unwrap().defects, 1, "{defect}");
        assert!(score(&der).score >= Some(90), "{defect}: {:?}", score(&der));
    }
    assert!(score(&certificates::of_shape("sliver", 0)).score >= Some(90), "no issuer");
}

#[test]
fn a_date_with_an_offset_is_read() {
    let sound = mint("library = 'keytool'\nsubject = 'CN=a'\ndays = 'forever'");
    let der = replace(&sound, b"\x30\x20\x17\x0d", b"\x30\x20\x17\x0b2001010000Z\x17\x11300101020000+0200");
    assert_eq!(Certificate::parse(&der).unwrap().not_after, Some(1_893_456_000));
}

#[test]
fn bytes_that_are_no_certificate_are_malformed_not_benign() {
    for bytes in [&b""[..], b"hello", &certificates::benign()[..100]] {
        assert_eq!((score(bytes).score, score(bytes).hidden), (None, Some(Hidden::Malformed)));
    }
}

#[test]
fn the_view_agrees_with_a_strict_parser_on_the_corpus() {
    let Some(corpus) = certificates::corpus() else { return };
    for example in &corpus.examples {
        let (ours, (_, theirs)) = (
            example.certificate(),
            x509_parser::certificate::X509Certificate::from_der(example.der()).unwrap(),
        );
        assert_eq!(
            (ours.serial, ours.subject.raw, ours.issuer.raw),
            (theirs.raw_serial(), theirs.subject().as_raw(), theirs.issuer().as_raw())
        );
        assert_eq!(ours.not_before, Some(theirs.validity().not_before.timestamp()));
        assert_eq!(ours.not_after, Some(theirs.validity().not_after.timestamp()));
        assert_eq!(ours.extensions.listed.len(), theirs.extensions().len());
        if !theirs.subject().to_string().contains("X509Error") {
            assert_eq!(ours.subject.to_string(), theirs.subject().to_string());
        }
    }
}
