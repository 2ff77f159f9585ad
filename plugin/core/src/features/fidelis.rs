//! The features of Fidelis's talk on classifying certificates. Those that it shares with the IMDA
//! report, such as the SAN count and the subject's presence flags, are declared there.

use super::{Subject, countries::is_country, declaration::category, declaration::features};
use crate::{
    DAY,
    x509::{Extension, Extension::*, Field, Purpose},
};

features! { CERTIFICATE: Certificate, Fidelis, |c|
    serial_length, Serial, Serial, "Bytes in the encoded serial number." => c.serial.len();
    validity_years, Dates, Lifetime, "Whole years of 365 days from notBefore to notAfter." =>
        c.lifetime().map(|seconds| seconds.div_euclid(365 * DAY));
    version, Encoding, Extensions, "The X.509 version." => c.version;
    key_type, Encoding, Key, "0 DSA, 1 RSA, 2 ECDSA, 3 EdDSA, 4 other." => c.key.kind as i64;
    key_bits, Encoding, Key, "The size of the public key." => c.key.bits;
    signature_type, Encoding, Key, "The signer's kind of key, numbered as `key_type`." => c.signature_algorithm.kind as i64;
    signature_digest, Encoding, Key, "0 other, 1 MD5, 2 SHA-1, 3 SHA-256, 4 SHA-384, 5 SHA-512." =>
        c.signature_algorithm.digest as i64;
    extension_count, Encoding, Extensions, "How many extensions there are." => c.extensions.listed.len();
    ext_subject_key_id, Encoding, Extensions, "Subject key identifier: 0 absent, 1 present, 2 critical." => state(c, SubjectKeyId);
    ext_authority_key_id, Encoding, Extensions, "Authority key identifier: 0 absent, 1 present, 2 critical." => state(c, AuthorityKeyId);
    ext_basic_constraints, Encoding, Extensions, "Basic constraints: 0 absent, 1 present, 2 critical." => state(c, BasicConstraints);
    ext_key_usage, Encoding, Extensions, "Key usage: 0 absent, 1 present, 2 critical." => state(c, KeyUsage);
    ext_extended_key_usage, Encoding, Extensions, "Extended key usage: 0 absent, 1 present, 2 critical." => state(c, ExtendedKeyUsage);
    ext_subject_alt_name, Encoding, Extensions, "Subject alternative name: 0 absent, 1 present, 2 critical." => state(c, SubjectAltName);
    ext_issuer_alt_name, Encoding, Extensions, "Issuer alternative name: 0 absent, 1 present, 2 critical." => state(c, IssuerAltName);
    ext_policies, Encoding, Extensions, "Certificate policies: 0 absent, 1 present, 2 critical." => state(c, Policies);
    ext_crl_points, Encoding, Extensions, "CRL distribution points: 0 absent, 1 present, 2 critical." => state(c, CrlPoints);
    ext_authority_info, Encoding, Extensions, "Authority information access: 0 absent, 1 present, 2 critical." => state(c, AuthorityInfo);
    ext_timestamps, Encoding, Extensions, "Signed certificate timestamps: 0 absent, 1 present, 2 critical." => state(c, Timestamps);
    ext_name_constraints, Encoding, Extensions, "Name constraints: 0 absent, 1 present, 2 critical." => state(c, NameConstraints);
    ext_netscape_type, Encoding, Extensions, "Netscape certificate type: 0 absent, 1 present, 2 critical." => state(c, NetscapeType);
    ext_netscape_comment, Encoding, Extensions, "Netscape comment: 0 absent, 1 present, 2 critical." => state(c, NetscapeComment);
    ext_microsoft_template, Encoding, Extensions, "Microsoft certificate template: 0 absent, 1 present, 2 critical." => state(c, MicrosoftTemplate);
    ext_other, Encoding, Extensions, "The first other extension: 0 absent, 1 present, 2 critical." => state(c, Other);
    ku_digital_signature, Encoding, Extensions, "Key usage digitalSignature." => c.extensions.allows(0);
    ku_non_repudiation, Encoding, Extensions, "Key usage nonRepudiation." => c.extensions.allows(1);
    ku_key_encipherment, Encoding, Extensions, "Key usage keyEncipherment." => c.extensions.allows(2);
    ku_data_encipherment, Encoding, Extensions, "Key usage dataEncipherment." => c.extensions.allows(3);
    ku_key_agreement, Encoding, Extensions, "Key usage keyAgreement." => c.extensions.allows(4);
    ku_cert_sign, Encoding, Extensions, "Key usage keyCertSign." => c.extensions.allows(5);
    ku_crl_sign, Encoding, Extensions, "Key usage cRLSign." => c.extensions.allows(6);
    ku_encipher_only, Encoding, Extensions, "Key usage encipherOnly." => c.extensions.allows(7);
    ku_decipher_only, Encoding, Extensions, "Key usage decipherOnly." => c.extensions.allows(8);
    eku_server, Encoding, Extensions, "Extended key usage serverAuth." => c.extensions.serves(Purpose::Server);
    eku_client, Encoding, Extensions, "Extended key usage clientAuth." => c.extensions.serves(Purpose::Client);
    eku_code_signing, Encoding, Extensions, "Extended key usage codeSigning." => c.extensions.serves(Purpose::CodeSigning);
    eku_email, Encoding, Extensions, "Extended key usage emailProtection." => c.extensions.serves(Purpose::Email);
    eku_time_stamping, Encoding, Extensions, "Extended key usage timeStamping." => c.extensions.serves(Purpose::TimeStamping);
    eku_ocsp_signing, Encoding, Extensions, "Extended key usage OCSPSigning." => c.extensions.serves(Purpose::OcspSigning);
    eku_other, Encoding, Extensions, "Any other extended key usage." => c.extensions.serves(Purpose::Other);
    issuer_alt_name_count, Encoding, Extensions, "Issuer alternative names." => c.extensions.issuer_alt_names;
    authority_key_id, Encoding, Issuer, "The authority key identifier, as a category." => c.extensions.authority_key_id.map(category);
    subject_country, Names, NamePattern, "The subject's country, as a category." => c.field(Field::Country).map(category);
    subject_country_invalid, Names, InvalidCountry, "The subject's country is no ISO 3166 code." =>
        c.field(Field::Country).map(|code| !is_country(code));
    issuer_country, Names, Issuer, "The issuer's country, as a category." => c.issuer.get(Field::Country).map(category);
    issuer_country_invalid, Names, InvalidCountry, "The issuer's country is no ISO 3166 code." =>
        c.issuer.get(Field::Country).map(|code| !is_country(code));
    issuer_state, Names, Issuer, "The issuer's state, as a category." => c.issuer.get(Field::State).map(category);
    issuer_locality, Names, Issuer, "The issuer's locality, as a category." => c.issuer.get(Field::Locality).map(category);
    issuer_organization, Names, Issuer, "The issuer's organization, as a category." => c.issuer.get(Field::Organization).map(category);
    issuer_unit, Names, Issuer, "The issuer's unit, as a category." => c.issuer.get(Field::Unit).map(category);
    issuer_common_name, Names, Issuer, "The issuer's common name, as a category." => c.issuer.get(Field::CommonName).map(category);
}

features! { CONNECTION: Connection, Fidelis, |c|
    expired, Time, Age, "The packet's time is after notAfter." =>
        c.leaf.and_then(|leaf| Some(c.time? > leaf.not_after?));
}

fn state(subject: &Subject<'_>, extension: Extension) -> usize {
    subject.extensions.criticality(extension).map_or(0, |critical| 1 + usize::from(critical))
}
