//! Certificates in the wrappings that other tools give them.

use super::{attempt, members, scored};
use crate::sha1;
use base64::{Engine, prelude::BASE64_STANDARD};
use leafscore_tests::{
    certificates::{benign, malicious, pem},
    programs::{Scratch, succeed, text},
};

fn openssl(scratch: &Scratch, arguments: &str) -> Vec<u8> {
    succeed(scratch.command("openssl").args(arguments.split(' '))).stdout
}

fn hashes(scratch: &Scratch, content: impl AsRef<[u8]>) -> Vec<String> {
    scratch.write("input", content);
    members(&scored(scratch, &["input"]), "/leafscore/certificate")
}

#[test]
fn a_block_goes_by_its_content() {
    let (scratch, der) = (Scratch::default(), malicious());
    scratch.write("one.pem", pem(&der));
    let plain = text(&openssl(&scratch, "x509 -in one.pem"));
    let pkcs7 = text(&openssl(&scratch, "crl2pkcs7 -nocrl -certfile one.pem"));
    let bare: String =
        plain.lines().filter(|line| !line.starts_with('-')).map(|line| format!("{line}\r\n")).collect();
    for content in [
        text(&openssl(&scratch, "x509 -in one.pem -addtrust serverAuth -trustout")),
        plain.replace("CERTIFICATE", "X509 CERTIFICATE"),
        plain.lines().map(|line| format!("| {line}\n")).collect(),
        plain.replace('\n', "\r"),
        pkcs7.replace("PKCS7", "CERTIFICATE"),
        pkcs7.replace("PKCS7", "CMS"),
        pkcs7.replace("PKCS7", "PKCS #7 SIGNED DATA"),
        pkcs7.lines().filter(|line| !line.starts_with('-')).collect(),
        pkcs7,
        BASE64_STANDARD.encode(&der),
        bare,
    ] {
        assert_eq!(hashes(&scratch, &content), [sha1(&der)], "{content}");
    }
    assert_eq!(
        hashes(&scratch, openssl(&scratch, "crl2pkcs7 -nocrl -certfile one.pem -outform DER")),
        [sha1(&der)]
    );
    let two = [malicious(), benign()];
    assert_eq!(
        hashes(&scratch, two.each_ref().map(|der| BASE64_STANDARD.encode(der)).join("\n")),
        two.map(|der| sha1(&der))
    );
}

#[test]
fn the_leaf_of_pkcs7_is_judged_whatever_the_order() {
    let scratch = Scratch::default();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    openssl(&scratch, &format!("{new} -subj /CN=Root -keyout root.key -out root.pem"));
    openssl(
        &scratch,
        &format!("{new} -subj /CN=leaf -keyout leaf.key -out leaf.pem -CA root.pem -CAkey root.key"),
    );
    let leaf = sha1(&openssl(&scratch, "x509 -in leaf.pem -outform DER"));
    assert_eq!(
        hashes(&scratch, openssl(&scratch, "crl2pkcs7 -nocrl -certfile root.pem -certfile leaf.pem")),
        [leaf]
    );

    scratch.write(
        "others.pem",
        [scratch.read("leaf.key"), openssl(&scratch, "req -new -key leaf.key -subj /CN=a")].concat(),
    );
    let (records, message, is_success) = attempt(&scratch, &["others.pem"]);
    assert!(
        records.is_empty() && !is_success && message.contains("no PEM block holds a certificate"),
        "{message}"
    );
}
