//! Writes the parts of a certificate as DER. Keys and signatures are random bytes of the right
//! size: nothing here verifies, and nothing can serve TLS.

use super::template::Attributes;
use crate::Rng;
use leafscore_core::{
    DAY,
    x509::{Certificate, Extension, Field, der},
};
use rand::RngExt;
use std::net::IpAddr;

const PKCS1: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01";
const X9_62: &[u8] = b"\x2a\x86\x48\xce\x3d";
const ED25519: &[u8] = b"\x2b\x65\x70";
const ML_DSA_65: &[u8] = b"\x60\x86\x48\x01\x65\x03\x04\x03\x12";
const BMP_STRING: u8 = 0x1e;
const NULL: &[u8] = b"\x05\x00";
const TRUE: &[u8] = b"\x01\x01\xff";
const KEY_USAGES: [&str; 7] = ["DS", "NR", "KE", "DE", "KA", "CS", "CRL"];

pub fn element(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = content.len().to_be_bytes();
    let length = &length[length.iter().position(|&byte| byte != 0).unwrap_or(length.len() - 1)..];
    let long_form = [0x80 | length.len() as u8];
    [&[tag][..], if content.len() < 0x80 { &[][..] } else { &long_form }, length, content].concat()
}

pub fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    element(der::SEQUENCE, &parts.concat())
}

/// From an unsigned big-endian number.
pub fn integer(number: &[u8]) -> Vec<u8> {
    let number = &number[number.iter().take_while(|&&byte| byte == 0).count()..];
    let sign = if number.first().is_none_or(|byte| byte & 0x80 != 0) { &[0][..] } else { &[] };
    element(der::INTEGER, &[sign, number].concat())
}

pub fn random_bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rng.fill(&mut bytes[..]);
    bytes
}

/// Uniform below `2^bits`, or odd and of exactly that many bits.
pub fn random_integer(rng: &mut Rng, bits: u16, is_exact: bool) -> Vec<u8> {
    let mut number = random_bytes(rng, usize::from(bits.max(1).div_ceil(8)));
    let spare = bits.wrapping_neg() % 8;
    number[0] = (number[0] | u8::from(is_exact) << 7) >> spare;
    let last = number.len() - 1;
    number[last] |= u8::from(is_exact);
    integer(&number)
}

pub fn time(seconds: i64) -> Result<Vec<u8>, String> {
    let time = leafscore_input::time::civil(seconds).map_err(|error| error.to_string())?;
    let text = time.strftime("%Y%m%d%H%M%SZ").to_string();
    let is_short = (1950..2050).contains(&time.year());
    Ok(if is_short { element(0x17, &text.as_bytes()[2..]) } else { element(0x18, text.as_bytes()) })
}

pub fn name(attributes: &Attributes, strings: &str) -> Result<Vec<u8>, String> {
    let mut typed = Vec::new();
    for (label, value) in attributes {
        let known = Field::KNOWN.iter().find(|known| known.1.eq_ignore_ascii_case(label));
        let identifier = match label.as_str() {
            "street" => Field::KNOWN[Field::Street as usize].2,
            "serialNumber" => b"\x55\x04\x05",
            "DC" => b"\x09\x92\x26\x89\x93\xf2\x2c\x64\x01\x19",
            _ => known.ok_or_else(|| format!("{label:?} is no name attribute"))?.2,
        };
        let is_printable =
            value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" '()+,-./:=?".contains(&byte));
        let string_type = match (label.as_str(), strings) {
            ("email" | "DC", _) | (_, "ia5") if value.is_ascii() => 0x16,
            ("C", _) | (_, "printable") if is_printable => 0x13,
            (_, "bmp") => BMP_STRING,
            (_, "utf8" | "printable" | "ia5") => 0x0c,
            _ => return Err(format!("{strings:?} is no string convention")),
        };
        typed.push((identifier, string_type, value.as_str()));
    }
    Ok(self::attributes(typed))
}

/// A name from each attribute's identifier, string type and value.
pub fn attributes(attributes: Vec<(&[u8], u8, &str)>) -> Vec<u8> {
    let set = |(identifier, string_type, value): (&[u8], u8, &str)| {
        let bytes = match string_type {
            BMP_STRING => value.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => Vec::from(value),
        };
        element(0x31, &sequence(&[&oid(&[identifier]), &element(string_type, &bytes)]))
    };
    sequence(&[&attributes.into_iter().flat_map(set).collect::<Vec<_>>()])
}

#[derive(Clone, Copy)]
pub enum KeyType {
    Rsa(u16),
    Ecdsa {
        bits: u16,
        curve: &'static [u8],
        digest: &'static str,
    },
    /// One identifier serves the key and the signature.
    Plain {
        oid: &'static [u8],
        key_bytes: usize,
        signature_bytes: usize,
    },
}

impl KeyType {
    pub fn parse(name: &str) -> Result<Self, String> {
        Ok(match name {
            "p256" => Self::Ecdsa { bits: 256, curve: b"\x2a\x86\x48\xce\x3d\x03\x01\x07", digest: "sha256" },
            "p384" => Self::Ecdsa { bits: 384, curve: b"\x2b\x81\x04\x00\x22", digest: "sha384" },
            "p521" => Self::Ecdsa { bits: 521, curve: b"\x2b\x81\x04\x00\x23", digest: "sha512" },
            "ed25519" => Self::Plain { oid: ED25519, key_bytes: 32, signature_bytes: 64 },
            "mldsa65" => Self::Plain { oid: ML_DSA_65, key_bytes: 1952, signature_bytes: 3309 },
            _ => match name.strip_prefix("rsa").map(str::parse) {
                Some(Ok(bits)) => Self::Rsa(bits),
                _ => return Err(format!("{name:?} is no key type")),
            },
        })
    }

    pub fn public_key(self, rng: &mut Rng) -> Vec<u8> {
        let (algorithm, key) = match self {
            Self::Rsa(bits) => (
                sequence(&[&oid(&[PKCS1, &[1]]), NULL]),
                sequence(&[&random_integer(rng, bits, true), &integer(&[1, 0, 1])]),
            ),
            Self::Ecdsa { bits, curve, .. } => (
                sequence(&[&oid(&[X9_62, &[2, 1]]), &oid(&[curve])]),
                [vec![4], random_bytes(rng, 2 * usize::from(bits.div_ceil(8)))].concat(),
            ),
            Self::Plain { oid: id, key_bytes, .. } => {
                (sequence(&[&oid(&[id])]), random_bytes(rng, key_bytes))
            }
        };
        sequence(&[&algorithm, &bit_string(&key)])
    }

    /// The algorithm identifier and the signature. Without a digest, the key's usual one is taken.
    pub fn signature(self, digest: Option<&str>, rng: &mut Rng) -> Result<[Vec<u8>; 2], String> {
        let usual = if let Self::Ecdsa { digest, .. } = self { digest } else { "sha256" };
        let (rsa, ecdsa): (u8, &[u8]) = match digest.unwrap_or(usual) {
            "md5" => (4, &[4, 1]),
            "sha1" => (5, &[4, 1]),
            "sha256" => (11, &[4, 3, 2]),
            "sha384" => (12, &[4, 3, 3]),
            "sha512" => (13, &[4, 3, 4]),
            other => return Err(format!("{other:?} is no digest")),
        };
        let (algorithm, signature) = match self {
            Self::Rsa(bits) => {
                (sequence(&[&oid(&[PKCS1, &[rsa]]), NULL]), random_bytes(rng, bits.div_ceil(8).into()))
            }
            Self::Ecdsa { bits, .. } => (
                sequence(&[&oid(&[X9_62, ecdsa])]),
                sequence(&[&random_integer(rng, bits, false), &random_integer(rng, bits, false)]),
            ),
            Self::Plain { oid: id, signature_bytes, .. } => {
                (sequence(&[&oid(&[id])]), random_bytes(rng, signature_bytes))
            }
        };
        Ok([algorithm, bit_string(&signature)])
    }
}

/// One extension from `NAME`, `NAME!` if critical, or either with `=VALUE+VALUE`.
pub fn extension(spec: &str, key_ids: [&[u8]; 2], issuer: &[u8]) -> Result<Vec<u8>, String> {
    let [subject_key_id, authority_key_id] = key_ids;
    let (label, values) = spec.split_once('=').unwrap_or((spec, ""));
    let is_critical = label.ends_with('!');
    let label = label.trim_end_matches('!');
    let (kind, _, identifier) = match Extension::KNOWN.iter().find(|known| known.1 == label) {
        Some(&known) => known,
        // An arc that IANA keeps for examples.
        None if label == "other" => (Extension::Other, "", &b"\x2b\x06\x01\x04\x01\x81\xfd\x59\x01"[..]),
        None => return Err(format!("{label:?} is no extension")),
    };
    let list =
        |each: &dyn Fn(&str) -> Vec<u8>| sequence(&[&values.split('+').flat_map(each).collect::<Vec<_>>()]);
    let address = element(0x86, b"http://ca.example/");
    let value = match kind {
        Extension::SubjectKeyId => element(4, &subject_key_id[..values.parse().unwrap_or(20).min(20)]),
        Extension::AuthorityKeyId if values == "named" => sequence(&[
            &element(0x80, authority_key_id),
            &element(0xa1, &element(0xa4, issuer)),
            &element(0x82, &[1]),
        ]),
        Extension::AuthorityKeyId => sequence(&[&element(0x80, authority_key_id)]),
        Extension::BasicConstraints => sequence(&[if values == "CA" { TRUE } else { &[] }]),
        Extension::KeyUsage => {
            let bits = values.split('+').try_fold(0u8, |bits, usage| {
                let bit = KEY_USAGES.iter().position(|known| *known == usage);
                bit.map(|bit| bits | 0x80 >> bit).ok_or(format!("{usage:?} is no key usage"))
            })?;
            element(3, &[bits.trailing_zeros() as u8, bits])
        }
        Extension::ExtendedKeyUsage => list(&|purpose| {
            let number =
                ["server", "client"].iter().position(|known| *known == purpose).map_or(17, |at| at + 1);
            oid(&[b"\x2b\x06\x01\x05\x05\x07\x03", &[number as u8]])
        }),
        Extension::SubjectAltName | Extension::IssuerAltName => list(&|name| match name.parse() {
            Ok(IpAddr::V4(address)) => element(0x87, &address.octets()),
            Ok(IpAddr::V6(address)) => element(0x87, &address.octets()),
            Err(_) => element(0x82, name.as_bytes()),
        }),
        Extension::Policies => sequence(&[&sequence(&[&oid(&[b"\x67\x81\x0c\x01\x02\x01"])])]),
        Extension::AuthorityInfo => {
            sequence(&[&sequence(&[&oid(&[b"\x2b\x06\x01\x05\x05\x07\x30\x02"]), &address])])
        }
        Extension::CrlPoints => sequence(&[&sequence(&[&element(0xa0, &element(0xa0, &address))])]),
        Extension::Timestamps => element(4, &[&[0, 49, 0, 47][..], &[0; 47]].concat()),
        Extension::NetscapeType => element(3, &[6, 0x40]),
        Extension::NetscapeComment => element(0x16, b"Generated Certificate"),
        _ => sequence(&[]),
    };
    Ok(sequence(&[&oid(&[identifier]), if is_critical { TRUE } else { &[] }, &element(4, &value)]))
}

fn oid(arcs: &[&[u8]]) -> Vec<u8> {
    element(der::OID, &arcs.concat())
}

fn bit_string(bytes: &[u8]) -> Vec<u8> {
    element(3, &[&[0], bytes].concat())
}

/// A certificate with these names, as a public CA would issue it for 90 days.
pub fn publicly_issued(names: &Certificate<'_>, host: &str) -> Option<Vec<u8>> {
    const START: i64 = 1_735_689_600;
    let rng = &mut crate::rng(0, host);
    let [subject, issuer] = [&names.subject, &names.issuer]
        .map(|name| attributes(name.attributes.iter().map(|each| (each.oid, 0x13, &*each.value)).collect()));
    let [algorithm, signature] = KeyType::Rsa(2048).signature(None, rng).ok()?;
    let specs =
        ["KU!=DS+KE", "EKU=server", "BC!", "SKI", "AKI", "AIA", &format!("SAN={host}"), "policies", "SCT"];
    let extensions = specs.map(|spec| extension(spec, [&[0; 20], &[1; 20]], &issuer).unwrap_or_default());
    let signed = sequence(&[
        &element(0xa0, &integer(&[2])),
        &random_integer(rng, 138, true),
        &algorithm,
        &issuer,
        &sequence(&[&time(START).ok()?, &time(START + 90 * DAY).ok()?]),
        &subject,
        &KeyType::Rsa(2048).public_key(rng),
        &element(0xa3, &sequence(&[&extensions.concat()])),
    ]);
    Some(sequence(&[&signed, &algorithm, &signature]))
}
