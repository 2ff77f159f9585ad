//! Which extensions a certificate has, in which order, and the values that the features use.

use super::der::{self, Element, Elements};

const DNS_NAME_TAG: u8 = 0x82;
const IP_ADDRESS_TAG: u8 = 0x87;
const KEY_ID_TAG: u8 = 0x80;
const ISSUER_NAME_TAG: u8 = 0xa1;
const PURPOSE_ARC: &[u8] = b"\x2b\x06\x01\x05\x05\x07\x03";

/// The numbers are feature values, which stored models rely on: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "X.509 names them")]
pub enum Extension {
    Other,
    SubjectKeyId,
    AuthorityKeyId,
    BasicConstraints,
    KeyUsage,
    ExtendedKeyUsage,
    SubjectAltName,
    IssuerAltName,
    Policies,
    CrlPoints,
    AuthorityInfo,
    Timestamps,
    NameConstraints,
    NetscapeType,
    NetscapeComment,
    MicrosoftTemplate,
}

impl Extension {
    /// Each known extension with its short name and encoded object identifier.
    pub const KNOWN: [(Self, &str, &[u8]); 16] = [
        (Self::SubjectKeyId, "SKI", b"\x55\x1d\x0e"),
        (Self::AuthorityKeyId, "AKI", b"\x55\x1d\x23"),
        (Self::BasicConstraints, "BC", b"\x55\x1d\x13"),
        (Self::KeyUsage, "KU", b"\x55\x1d\x0f"),
        (Self::ExtendedKeyUsage, "EKU", b"\x55\x1d\x25"),
        (Self::SubjectAltName, "SAN", b"\x55\x1d\x11"),
        (Self::IssuerAltName, "IAN", b"\x55\x1d\x12"),
        (Self::Policies, "policies", b"\x55\x1d\x20"),
        (Self::CrlPoints, "CRL", b"\x55\x1d\x1f"),
        (Self::AuthorityInfo, "AIA", b"\x2b\x06\x01\x05\x05\x07\x01\x01"),
        (Self::Timestamps, "SCT", b"\x2b\x06\x01\x04\x01\xd6\x79\x02\x04\x02"),
        (Self::NameConstraints, "constraints", b"\x55\x1d\x1e"),
        (Self::NetscapeType, "nsType", b"\x60\x86\x48\x01\x86\xf8\x42\x01\x01"),
        (Self::NetscapeComment, "nsComment", b"\x60\x86\x48\x01\x86\xf8\x42\x01\x0d"),
        (Self::MicrosoftTemplate, "template", b"\x2b\x06\x01\x04\x01\x82\x37\x14\x02"),
        (Self::MicrosoftTemplate, "template2", b"\x2b\x06\x01\x04\x01\x82\x37\x15\x07"),
    ];

    fn from_oid(oid: &[u8]) -> Self {
        Self::KNOWN.into_iter().find(|known| known.2 == oid).map_or(Self::Other, |known| known.0)
    }
}

/// An extended key usage, numbered as under id-kp.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "X.509 names them")]
pub enum Purpose {
    Other = 0,
    Server = 1,
    Client = 2,
    CodeSigning = 3,
    Email = 4,
    TimeStamping = 8,
    OcspSigning = 9,
}

/// What is read of a certificate's extensions.
#[derive(Default)]
#[expect(missing_docs, reason = "X.509 names them")]
pub struct Extensions<'a> {
    /// Each extension in encoded order, and whether it is critical.
    pub listed: Vec<(Extension, bool)>,
    pub is_ca: bool,
    /// Bit 0 of RFC 5280's KeyUsage is the highest bit here.
    key_usage: u16,
    purposes: u16,
    pub dns_names: Vec<&'a [u8]>,
    pub ip_addresses: usize,
    pub subject_alt_names: usize,
    pub issuer_alt_names: usize,
    pub subject_key_id: Option<&'a [u8]>,
    pub authority_key_id: Option<&'a [u8]>,
    /// The authority key identifier also names the issuer.
    pub authority_named: bool,
    pub(super) damaged: bool,
}

impl<'a> Extensions<'a> {
    pub(super) fn parse(list: &'a [u8]) -> Self {
        let mut found = Self { listed: Vec::with_capacity(12), ..Self::default() };
        let mut entries = der::inside(list);
        for entry in entries.by_ref() {
            found.damaged |= found.add(entry).is_none();
        }
        found.damaged |= !entries.0.is_empty();
        found
    }

    /// `None` when absent, else whether it is critical.
    pub fn criticality(&self, wanted: Extension) -> Option<bool> {
        self.listed.iter().find(|entry| entry.0 == wanted).map(|entry| entry.1)
    }

    /// Whether it is present, critical or not.
    pub fn has(&self, wanted: Extension) -> bool {
        self.criticality(wanted).is_some()
    }

    /// `bit` as numbered in RFC 5280: 0 is digitalSignature.
    pub fn allows(&self, bit: u8) -> bool {
        self.key_usage & (0x8000 >> bit) != 0
    }

    /// Whether the extended key usage lists a purpose.
    pub fn serves(&self, purpose: Purpose) -> bool {
        self.purposes & (1 << purpose as u8) != 0
    }

    fn add(&mut self, entry: Element<'a>) -> Option<()> {
        let mut parts = entry.children();
        let extension = Extension::from_oid(parts.next().filter(|e| e.tag == der::OID)?.content);
        let mut wrapper = parts.next()?;
        let critical = is_true(wrapper);
        if wrapper.tag == der::BOOLEAN {
            wrapper = parts.next()?;
        }
        self.listed.push((extension, critical));

        let value = || Elements(wrapper.content).next();
        match extension {
            Extension::SubjectKeyId => self.subject_key_id = Some(value()?.content),
            Extension::BasicConstraints => self.is_ca = value()?.children().any(is_true),
            Extension::IssuerAltName => self.issuer_alt_names = value()?.children().count(),
            Extension::KeyUsage => {
                let bits = value()?.content;
                self.key_usage = u16::from_be_bytes([1, 2].map(|at| *bits.get(at).unwrap_or(&0)));
            }
            Extension::AuthorityKeyId => {
                for part in value()?.children() {
                    self.authority_named |= part.tag == ISSUER_NAME_TAG;
                    if part.tag == KEY_ID_TAG {
                        self.authority_key_id = Some(part.content);
                    }
                }
            }
            Extension::ExtendedKeyUsage => {
                for purpose in value()?.children() {
                    self.purposes |= match purpose.content.strip_prefix(PURPOSE_ARC) {
                        Some(&[number @ (1..=4 | 8 | 9)]) => 1 << number,
                        _ => 1 << Purpose::Other as u8,
                    };
                }
            }
            Extension::SubjectAltName => {
                for name in value()?.children() {
                    self.subject_alt_names += 1;
                    self.ip_addresses += usize::from(name.tag == IP_ADDRESS_TAG);
                    if name.tag == DNS_NAME_TAG {
                        self.dns_names.push(name.content);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}

fn is_true(element: Element<'_>) -> bool {
    element.tag == der::BOOLEAN && element.content != [0]
}
