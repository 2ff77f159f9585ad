//! A forgiving view of an X.509 certificate.
//!
//! Malware sends certificates that strict parsers refuse, so each field is read by itself. One
//! that cannot be read is counted in `defects`, and the rest is still judged.

mod algorithm;
pub mod der;
mod extensions;
mod name;

pub use algorithm::{Digest, Key, KeyKind, SignatureAlgorithm};
pub use extensions::{Extension, Extensions, Purpose};
pub use name::{Attribute, Field, Name};

use der::{Element, Elements};
use x509_parser::{prelude::FromDer, time::ASN1Time};

const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const VERSION_TAG: u8 = 0xa0;
const EXTENSIONS_TAG: u8 = 0xa3;

/// The fields of a certificate, borrowed from its encoding.
#[derive(Default)]
#[expect(missing_docs, reason = "X.509 names them")]
pub struct Certificate<'a> {
    /// As people count it: 3 for X.509v3.
    pub version: i64,
    pub serial: &'a [u8],
    pub signature_algorithm: SignatureAlgorithm,
    pub issuer: Name<'a>,
    /// Unix seconds.
    pub not_before: Option<i64>,
    pub not_after: Option<i64>,
    pub subject: Name<'a>,
    pub key: Key<'a>,
    pub extensions: Extensions<'a>,
    pub signature: &'a [u8],
    /// Fields that are unreadable or break the standard.
    pub defects: usize,
}

impl<'a> Certificate<'a> {
    /// `None` only when the bytes do not have a certificate's outline.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut outer = der::inside(bytes);
        let (version, mut fields) = signed_fields(outer.next()?)?;
        let serial = fields.next().filter(|serial| serial.tag == der::INTEGER)?.content;
        let mut next = || fields.next().unwrap_or_default();
        let signature_algorithm = SignatureAlgorithm::parse(next());
        let issuer = Name::parse(next());
        let mut validity = next().children();
        let not_before = validity.next().and_then(unix_time);
        let not_after = validity.next().and_then(unix_time);
        let subject = Name::parse(next());
        let key = Key::parse(next());
        let extensions = fields
            .find(|field| field.tag == EXTENSIONS_TAG)
            .map(|field| Extensions::parse(field.content))
            .unwrap_or_default();
        let signature = outer.nth(1).and_then(|bits| bits.content.get(1..)).unwrap_or_default();

        let faults = [
            !(1..=3).contains(&version),
            serial.first().is_none_or(|byte| byte & 0x80 != 0),
            not_before.is_none(),
            not_after.is_none(),
            issuer.damaged,
            subject.damaged,
            key.info.is_empty(),
            extensions.damaged,
            signature.is_empty(),
        ];
        Some(Self {
            version,
            serial,
            signature_algorithm,
            issuer,
            not_before,
            not_after,
            subject,
            key,
            extensions,
            signature,
            defects: faults.iter().filter(|&&fault| fault).count(),
        })
    }

    /// Whether issuer and subject are the same name. The signature is not checked.
    pub fn is_self_issued(&self) -> bool {
        self.issuer.values().eq(self.subject.values())
    }

    /// Whether the signature could come from the certificate's own key, by kind and size.
    pub fn could_have_signed_itself(&self) -> bool {
        let fits = |bits: usize| bits.div_ceil(8) == self.signature.len();
        self.signature_algorithm.kind == self.key.kind
            && (self.key.kind != KeyKind::Rsa || self.key.bits.is_some_and(fits))
    }

    /// Seconds from notBefore to notAfter.
    pub fn lifetime(&self) -> Option<i64> {
        Some(self.not_after? - self.not_before?)
    }

    /// The names that the certificate is for: its DNS SANs or, lacking any, its common name.
    pub fn host_names(&self) -> impl Iterator<Item = &[u8]> {
        let sans = &self.extensions.dns_names;
        let common_name = self.subject.get(Field::CommonName).filter(|_| sans.is_empty());
        sans.iter().copied().chain(common_name.map(str::as_bytes))
    }
}

/// The encoded subject alone, for following a chain without parsing it.
pub fn raw_subject(certificate: &[u8]) -> Option<&[u8]> {
    let (_, mut fields) = signed_fields(der::inside(certificate).next()?)?;
    Some(fields.nth(4)?.raw)
}

/// The version, and the fields from the serial number on.
fn signed_fields(signed: Element<'_>) -> Option<(i64, Elements<'_>)> {
    if signed.tag != der::SEQUENCE {
        return None;
    }
    let mut fields = signed.children();
    if *signed.content.first()? != VERSION_TAG {
        return Some((1, fields));
    }
    let number = fields.next()?.children().next().unwrap_or_default();
    Some((der::unsigned(number.content).saturating_add(1), fields))
}

/// The library reads the rare forms. For the two that RFC 5280 allows, it would take a fifth of the
/// time of a whole certificate.
fn unix_time(time: Element<'_>) -> Option<i64> {
    usual_time(time).or_else(|| ASN1Time::from_der(time.raw).ok().map(|(_, time)| time.timestamp()))
}

fn usual_time(time: Element<'_>) -> Option<i64> {
    let digits = time.content.strip_suffix(b"Z").filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
    let pair = |[tens, ones]: [u8; 2]| ((tens - b'0') * 10 + (ones - b'0')) as i8;
    let (year, rest) = match (time.tag, digits.as_chunks()) {
        (UTC_TIME, (&[year, ref rest @ ..], [])) => {
            (i16::from(pair(year)) + if pair(year) < 50 { 2000 } else { 1900 }, rest)
        }
        (GENERALIZED_TIME, (&[century, year, ref rest @ ..], [])) => {
            (i16::from(pair(century)) * 100 + i16::from(pair(year)), rest)
        }
        _ => return None,
    };
    let [month, day, hour, minute, second] = <[_; 5]>::try_from(rest).ok()?.map(pair);
    let time = jiff::civil::DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
    Some(time.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs())
}
