//! Small changes to a certificate, which must neither hide a tool nor make an ordinary one page.

use crate::{
    Rng,
    shapes::{Expander, Pools, Shapes, encode},
};
use leafscore_core::x509::{Certificate, Extension, Field, der};
use rand::{RngExt, seq::IndexedRandom};

const EXTENSIONS_TAG: u8 = 0xa3;
const SUFFIXES: [&str; 7] = [" 2", "2", "-1", "x", ".local", " new", "_b"];
const TYPED: [(Field, &str); 5] = [
    (Field::State, "{state}"),
    (Field::Locality, "{city}"),
    (Field::Organization, "{company}"),
    (Field::Unit, "{unit}"),
    (Field::CommonName, "{host}"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    AddSan,
    AddKeyUsage,
    SuffixCommonName,
    DropExtensions,
    /// One value becomes an ordinary one.
    ChangeWord,
    /// One field gets a word that some tool writes, there or elsewhere.
    PlantToolWord,
    PlantBrand,
    EmptyField,
}

impl Edit {
    /// What an operator might do to a tool's certificate.
    pub const OF_A_TOOL: [Self; 5] =
        [Self::AddSan, Self::AddKeyUsage, Self::SuffixCommonName, Self::DropExtensions, Self::ChangeWord];
    /// What may happen to an ordinary one.
    pub const OF_THE_ORDINARY: [Self; 3] = [Self::PlantToolWord, Self::EmptyField, Self::PlantBrand];

    pub fn title(self) -> &'static str {
        [
            "A SAN added",
            "A key usage added",
            "A suffix on the CN",
            "Its extensions removed",
            "One value changed",
            "A tool's word in one field",
            "A famous company as O",
            "One field empty",
        ][self as usize]
    }

    /// `None` when the certificate has no place for the change.
    pub fn apply(self, der: &[u8], shapes: &Shapes, rng: &mut Rng) -> Option<Vec<u8>> {
        let certificate = Certificate::parse(der)?;
        let present: Vec<_> = TYPED.into_iter().filter(|typed| certificate.subject.has(typed.0)).collect();
        let (any_field, template) = *present.choose(rng).unwrap_or(&TYPED[4]);
        let draw = |template, rng: &mut Rng| {
            Expander { pools: &shapes.pools, real: &Pools::new(), rng, subject: Vec::new() }
                .text(template)
                .ok()
        };
        let extend = |kind, spec: &str| {
            let new = encode::extension(spec, [&[], &[]], &[])
                .ok()
                .filter(|_| !certificate.extensions.has(kind))?;
            rebuild(der, &certificate, None, Some(&new))
        };
        let set = |field, value: &str| {
            rebuild(der, &certificate, Some(with_value(&certificate, field, value)?), Some(&[]))
        };
        match self {
            Self::AddSan => extend(Extension::SubjectAltName, &format!("SAN={}", draw("{host}", rng)?)),
            Self::AddKeyUsage => extend(Extension::KeyUsage, ["KU=DS+KE", "KU!=DS+KE", "KU=DS"].choose(rng)?),
            Self::SuffixCommonName => set(
                Field::CommonName,
                &format!("{}{}", certificate.subject.get(Field::CommonName)?, SUFFIXES.choose(rng)?),
            ),
            Self::DropExtensions if certificate.extensions.listed.is_empty() => None,
            Self::DropExtensions => rebuild(der, &certificate, None, None),
            Self::ChangeWord => set(any_field, &draw(template, rng).filter(|_| present.len() >= 3)?),
            Self::PlantToolWord => {
                let (own_field, word, _) = shapes.tool_words().choose(rng)?;
                set(if rng.random_bool(0.7) { *own_field } else { any_field }, word)
            }
            Self::PlantBrand => set(Field::Organization, &draw("{brand_company}", rng)?),
            Self::EmptyField if present.len() < 2 && certificate.is_self_issued() => None,
            Self::EmptyField => set(if rng.random_bool(0.7) { any_field } else { Field::Unit }, ""),
        }
    }
}

/// The encoded subject, with a field set or, lacking it, added in its usual place.
fn with_value(certificate: &Certificate<'_>, field: Field, value: &str) -> Option<Vec<u8>> {
    let name = &certificate.subject;
    let mut attributes: Vec<_> =
        name.attributes.iter().map(|each| (each.oid, each.string_type, &*each.value)).collect();
    match name.position(field) {
        Some(place) => attributes[place].2 = value,
        None => {
            let place = name.attributes.iter().take_while(|each| each.field < field).count();
            let string_type = attributes.last().map_or(0x0c, |last| last.1);
            attributes.insert(place, (Field::KNOWN.get(field as usize)?.2, string_type, value));
        }
    }
    Some(encode::attributes(attributes))
}

/// `extension` is added to those that are there, and `None` removes them all.
/// A self-signed certificate stays self-signed. The signature no longer holds.
fn rebuild(
    der: &[u8],
    certificate: &Certificate<'_>,
    subject: Option<Vec<u8>>,
    extension: Option<&[u8]>,
) -> Option<Vec<u8>> {
    let mut outer = der::inside(der);
    let mut fields: Vec<Vec<u8>> = outer.next()?.children().map(|field| field.raw.into()).collect();
    let has_version = usize::from(fields.first()?.first() == Some(&0xa0));
    if let Some(subject) = subject {
        if certificate.is_self_issued() {
            fields.get_mut(has_version + 2)?.clone_from(&subject);
        }
        *fields.get_mut(has_version + 4)? = subject;
    }
    if extension.is_none() {
        fields.pop_if(|last| last.first() == Some(&EXTENSIONS_TAG));
    }
    if let Some(extension @ [_, ..]) = extension {
        let old = fields.pop_if(|last| last.first() == Some(&EXTENSIONS_TAG)).unwrap_or_default();
        let old = der::inside(&old).next().unwrap_or_default().content;
        fields.push(encode::element(EXTENSIONS_TAG, &encode::sequence(&[old, extension])));
        if certificate.version < 3 {
            fields.splice(..has_version, [encode::element(0xa0, &encode::integer(&[2]))]);
        }
    }
    Some(encode::sequence(&[&encode::sequence(&[&fields.concat()]), outer.0]))
}
