//! Distinguished names as logs print them.

use crate::x509::Field;
use serde::{Deserialize, Serialize};

/// Without it, a name of nothing but commas would take quadratic time.
const MAX_LABEL: usize = 64;
/// Labels beyond those of [`Field`] that Suricata and OpenSSL print.
const OTHER_LABELS: [&str; 19] = [
    "DC",
    "UID",
    "SN",
    "GN",
    "serialNumber",
    "surname",
    "givenName",
    "title",
    "name",
    "initials",
    "description",
    "businessCategory",
    "unstructuredName",
    "unstructuredAddress",
    "dnQualifier",
    "postOfficeBox",
    "organizationIdentifier",
    "telephoneNumber",
    "pseudonym",
];

/// How a log writes a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spelling {
    /// Encoded order and no escapes: `C=US, O=Foo, Inc., CN=a`.
    #[default]
    Suricata,
    /// RFC 2253, which reverses the order: `CN=a,O=Foo\, Inc.,C=US`.
    Zeek,
    /// Escaped likewise, but put together from separate columns.
    Unordered,
}

impl Spelling {
    /// Tells Zeek's from Suricata's by the names themselves, where their log does not.
    pub fn of(names: [&str; 2]) -> Self {
        let has = |separator| {
            let mut later = names.iter().flat_map(|name| name.split(separator).skip(1));
            later.any(|attribute| attribute.split_once('=').is_some_and(|(label, _)| field(label).is_some()))
        };
        if has(",") && !has(", ") { Self::Zeek } else { Self::Suricata }
    }
}

pub fn parse(name: &str, spelling: Spelling) -> Vec<(Field, String)> {
    match spelling {
        Spelling::Suricata => unescaped(name),
        Spelling::Zeek => escaped(name).into_iter().rev().collect(),
        Spelling::Unordered => escaped(name),
    }
}

/// A value as RFC 2253 writes it.
pub fn escape(value: &str) -> String {
    value.replace('\\', "\\\\").replace(',', "\\,").replace('+', "\\+")
}

/// Whether a printed name may have this before an equals sign.
pub fn is_attribute(label: &str) -> bool {
    field(label).is_some()
}

fn field(label: &str) -> Option<Field> {
    let known = Field::KNOWN.iter().find(|known| known.1.eq_ignore_ascii_case(label)).map(|known| known.0);
    let is_other = || {
        OTHER_LABELS.iter().any(|other| other.eq_ignore_ascii_case(label))
            || ["OID(", "jurisdiction", "msJurisdiction"].iter().any(|start| label.starts_with(start))
            || label.contains('.') && label.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit())
    };
    match label {
        "emailAddress" | "E" => Some(Field::Email),
        "street" | "STREET" => Some(Field::Street),
        "S" => Some(Field::State),
        _ => known.or_else(|| is_other().then_some(Field::Other)),
    }
}

/// A separator counts only where a known label follows it. Old releases put a slash before the email.
fn unescaped(name: &str) -> Vec<(Field, String)> {
    let attribute_at = |start: usize| {
        let label = &name[start
            ..start + name.as_bytes()[start..].iter().take(MAX_LABEL).position(|&byte| byte == b'=')?];
        Some((field(label)?, start + label.len() + 1))
    };
    let mut attributes = Vec::new();
    let mut open =
        attribute_at(0).or((!name.is_empty() && !name.starts_with('/')).then_some((Field::Other, 0)));
    for (at, _) in name.match_indices([',', '+', '/']) {
        let separator = [", ", "+ ", "/"].into_iter().find(|separator| name[at..].starts_with(separator));
        if let Some(next) = separator.and_then(|separator| attribute_at(at + separator.len())) {
            let end = at - usize::from(separator == Some("+ ") && name[..at].ends_with(' '));
            attributes.extend(
                open.replace(next)
                    .map(|(field, start)| (field, name.get(start..end).unwrap_or_default().into())),
            );
        }
    }
    attributes.extend(open.map(|(field, start)| (field, name[start..].into())));
    attributes
}

fn escaped(name: &str) -> Vec<(Field, String)> {
    let (mut attributes, mut text, mut rest) = (Vec::new(), Vec::new(), name.as_bytes());
    loop {
        rest = match rest {
            [b'\\', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                text.extend(const_hex::decode([*high, *low]).unwrap_or_default());
                rest
            }
            [] | [b',' | b'+', ..] => {
                if let Some((label, value)) = String::from_utf8_lossy(&text).split_once('=') {
                    attributes.push((field(label.trim()).unwrap_or(Field::Other), value.into()));
                }
                text.clear();
                let Some(rest) = rest.get(1..) else { return attributes };
                rest
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                text.push(*byte);
                rest
            }
        };
    }
}
