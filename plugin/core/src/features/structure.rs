//! How a certificate is put together. These survive a change of a tool's fixed words.

use super::{Subject, declaration::features};
use crate::{
    DAY,
    x509::{Extension, Field, Field::*, der},
};

const UTF8_STRING: u8 = 0x0c;
const PRINTABLE_STRING: u8 = 0x13;

features! { CERTIFICATE: Certificate, Leafscore, |c|
    subject_attributes, Names, NameLayout, "Attributes in the subject." => c.subject.attributes.len();
    issuer_attributes, Names, NameLayout, "Attributes in the issuer." => c.issuer.attributes.len();
    empty_issuer, Names, EmptyIssuer, "The issuer has no value at all." => c.issuer.values().all(|(_, value)| value.is_empty());
    empty_values, Names, EmptyFields, "Subject attributes of length zero." =>
        c.subject.values().filter(|(_, value)| value.is_empty()).count();
    empty_fields, Names, EmptyFields, "Subject attributes of length zero, apart from the email address and rare ones." =>
        c.subject.values().filter(|(field, value)| *field < Email && value.is_empty()).count();
    has_street, WholeNames, NameLayout, "The subject has a street address." => c.subject.has(Street);
    has_email, WholeNames, NameLayout, "The subject has an email address." => c.subject.has(Email);
    subject_first, WholeNames, NameLayout, "The subject's first attribute: 0 C, 1 ST, 2 L, 3 street, 4 postal code, 5 O, 6 OU, 7 CN, 8 email, 9 other." =>
        c.subject.attributes.first().map(|attribute| attribute.field as usize);
    subject_last, WholeNames, NameLayout, "The subject's last attribute, numbered as `subject_first`." => c.subject.attributes.last().map(|attribute| attribute.field as usize);
    issuer_last, WholeNames, NameLayout, "The issuer's last attribute, numbered as `subject_first`." =>
        c.issuer.attributes.last().map(|attribute| attribute.field as usize);
    order_breaks, WholeNames, NameLayout, "Neighbours in the subject that are out of the usual order." =>
        c.subject.attributes.windows(2).filter(|pair| pair[0].field > pair[1].field).count();
    locality_after_unit, WholeNames, NameLayout, "Places from the subject's OU to its L." => distance(c, Unit, Locality);
    utf8_values, Encoding, NameLayout, "Subject values written as UTF8String." => of_type(c, UTF8_STRING);
    printable_values, Encoding, NameLayout, "Subject values written as PrintableString." => of_type(c, PRINTABLE_STRING);
    self_issued, Names, Issuer, "Issuer and subject are the same name." => c.self_issued;
    orphan, Encoding, Issuer, "The issuer is another name, yet no authority key identifier points to it." =>
        !c.self_issued && !c.extensions.has(Extension::AuthorityKeyId);
    signed_by_own_kind, Encoding, Key, "The signature could come from the certificate's own key, by kind and size." =>
        c.could_have_signed_itself();
    issued_like_public, Encoding, Extensions, "There are policies and an issuer's address, as public CAs must give." =>
        c.extensions.has(Extension::Policies) && c.extensions.has(Extension::AuthorityInfo);
    plainly_public, Encoding, Extensions, "It has all that public CAs must put in, and no word of a tool." => c.is_plainly_public();
    is_ca, Encoding, Extensions, "Basic constraints say CA." => c.extensions.is_ca;
    authority_named, Encoding, Extensions, "The authority key identifier also names the issuer." => c.extensions.authority_named;
    key_id_length, Encoding, Extensions, "Bytes in the subject key identifier." => c.extensions.subject_key_id.map(<[u8]>::len);
    san_addresses, Encoding, Extensions, "IP addresses among the SANs." => c.extensions.ip_addresses;
    first_extension, Encoding, Extensions, "The first extension: 1 SKI, 2 AKI, 3 basic constraints, 4 key usage, 5 extended key usage, 6 SAN, and so on." =>
        c.extensions.listed.first().map(|entry| entry.0 as usize);
    last_extension, Encoding, Extensions, "The last extension, numbered as `first_extension`." => c.extensions.listed.last().map(|entry| entry.0 as usize);
    serial_bits, Serial, Serial, "Significant bits of the serial number." => der::bit_length(c.serial);
    serial_value, Serial, Serial, "The serial number, if below 32,767." => der::unsigned(c.serial);
    serial_is_time, Serial, Serial, "The serial number is notBefore in Unix seconds, within two days." =>
        c.not_before.is_some_and(|start| start > 365 * DAY && der::unsigned(c.serial).abs_diff(start) < 2 * DAY as u64);
    lifetime_past_year, Dates, Lifetime, "Days of the lifetime beyond whole years of 365 days." =>
        c.lifetime().map(|seconds| (seconds + DAY / 2).div_euclid(DAY).rem_euclid(365));
    starts_at_midnight, Dates, Lifetime, "notBefore is 00:00:00 UTC." => c.not_before.map(|start| start % DAY == 0);
    defects, Encoding, Defects, "Fields that are unreadable or break the standard." => c.defects;
}

fn of_type(subject: &Subject<'_>, tag: u8) -> usize {
    subject.subject.attributes.iter().filter(|attribute| attribute.string_type == tag).count()
}

fn distance(subject: &Subject<'_>, from: Field, to: Field) -> Option<i64> {
    Some(subject.subject.position(to)? as i64 - subject.subject.position(from)? as i64)
}
