//! Distinguished names, with the order and string types that give a generator away.

use super::der::{self, Element};
use bstr::ByteSlice;
use std::{borrow::Cow, fmt};
use x509_parser::{
    asn1_rs::Oid,
    objects::{oid_registry, oid2abbrev},
};

/// Attributes past this many are a defect and are not read.
const MAX_ATTRIBUTES: usize = 256;
const BMP_STRING: u8 = 0x1e;

/// In the order that OpenSSL, Go and keytool write them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[expect(missing_docs, reason = "X.509 names them")]
pub enum Field {
    Country,
    State,
    Locality,
    Street,
    PostalCode,
    Organization,
    Unit,
    CommonName,
    Email,
    Other,
}

impl Field {
    /// Each known field with its short name and encoded object identifier.
    pub const KNOWN: [(Self, &str, &[u8]); 9] = [
        (Self::Country, "C", b"\x55\x04\x06"),
        (Self::State, "ST", b"\x55\x04\x08"),
        (Self::Locality, "L", b"\x55\x04\x07"),
        (Self::Street, "streetAddress", b"\x55\x04\x09"),
        (Self::PostalCode, "postalCode", b"\x55\x04\x11"),
        (Self::Organization, "O", b"\x55\x04\x0a"),
        (Self::Unit, "OU", b"\x55\x04\x0b"),
        (Self::CommonName, "CN", b"\x55\x04\x03"),
        (Self::Email, "Email", b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x01"),
    ];

    fn from_oid(oid: &[u8]) -> Self {
        Self::KNOWN.into_iter().find(|known| known.2 == oid).map_or(Self::Other, |known| known.0)
    }
}

/// One field of a name.
#[expect(missing_docs, reason = "X.509 names them")]
pub struct Attribute<'a> {
    pub field: Field,
    pub oid: &'a [u8],
    /// The ASN.1 tag of the value.
    pub string_type: u8,
    pub value: Cow<'a, str>,
    /// Shares a relative distinguished name with the attribute before.
    joined: bool,
}

/// A subject or an issuer.
#[derive(Default)]
pub struct Name<'a> {
    /// The encoding, which a log does not give.
    pub raw: &'a [u8],
    /// In encoded order.
    pub attributes: Vec<Attribute<'a>>,
    pub(super) damaged: bool,
}

impl<'a> Name<'a> {
    pub(super) fn parse(name: Element<'a>) -> Self {
        let mut attributes = Vec::with_capacity(8);
        let mut damaged = name.tag != der::SEQUENCE;
        let mut sets = name.children();
        for set in sets.by_ref() {
            for (place, pair) in set.children().enumerate() {
                let mut pair = pair.children();
                match (pair.next(), pair.next()) {
                    (Some(oid), Some(value)) if attributes.len() < MAX_ATTRIBUTES => {
                        attributes.push(Attribute {
                            field: Field::from_oid(oid.content),
                            oid: oid.content,
                            string_type: value.tag,
                            value: text(value),
                            joined: place > 0,
                        });
                    }
                    _ => damaged = true,
                }
            }
        }
        Self { raw: name.raw, attributes, damaged: damaged || !sets.0.is_empty() }
    }

    /// From the content of its outer sequence.
    pub fn from_content(content: &'a [u8]) -> Self {
        Self::parse(Element { tag: der::SEQUENCE, content, raw: &[] })
    }

    /// A name as a log gives it, without its encoding.
    pub fn from_values(values: impl IntoIterator<Item = (Field, &'a str)>) -> Self {
        let attribute = |(field, value): (Field, &'a str)| {
            let oid = Field::KNOWN.get(field as usize).map_or(&[][..], |known| known.2);
            Attribute { field, oid, string_type: 0, value: value.into(), joined: false }
        };
        Self {
            attributes: values.into_iter().take(MAX_ATTRIBUTES).map(attribute).collect(),
            ..Self::default()
        }
    }

    /// The first value of a field.
    pub fn get(&self, field: Field) -> Option<&str> {
        self.position(field).map(|at| &*self.attributes[at].value)
    }

    /// Whether the field is there, empty or not.
    pub fn has(&self, field: Field) -> bool {
        self.position(field).is_some()
    }

    /// The place of a field's first value.
    pub fn position(&self, field: Field) -> Option<usize> {
        self.attributes.iter().position(|attribute| attribute.field == field)
    }

    /// Each field and its value, in encoded order.
    pub fn values(&self) -> impl Iterator<Item = (Field, &str)> + Clone {
        self.attributes.iter().map(|attribute| (attribute.field, &*attribute.value))
    }

    /// As Suricata spells it: encoded order, no escapes.
    pub fn spelled(&self) -> String {
        let mut text = String::with_capacity(self.raw.len());
        for (place, attribute) in self.attributes.iter().enumerate() {
            if place > 0 {
                text += if attribute.joined { " + " } else { ", " };
            }
            match Field::KNOWN.get(attribute.field as usize) {
                Some(known) => text += known.1,
                None => text += &other_label(attribute.oid),
            }
            text.push('=');
            text += &attribute.value;
        }
        text
    }
}

fn other_label(oid: &[u8]) -> String {
    let parsed = Oid::new(oid.into());
    match oid2abbrev(&parsed, oid_registry()) {
        Ok(label) => label.into(),
        Err(_) if oid.is_empty() => "other".into(),
        Err(_) => format!("{parsed:?}"),
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.spelled())
    }
}

fn text(value: Element<'_>) -> Cow<'_, str> {
    if value.tag != BMP_STRING {
        return value.content.to_str_lossy();
    }
    let units: Vec<u16> = value.content.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit)).collect();
    String::from_utf16_lossy(&units).into()
}
