//! Public keys and signature algorithms. Unknown ones, such as post-quantum, are `Other`.

use super::der::{self, Element};

const PKCS1: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01";
const X9_62: &[u8] = b"\x2a\x86\x48\xce\x3d";
const X9_57: &[u8] = b"\x2a\x86\x48\xce\x38";

/// The numbers are feature values, which stored models rely on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "X.509 names them")]
pub enum KeyKind {
    Dsa = 0,
    Rsa = 1,
    Ecdsa = 2,
    EdDsa = 3,
    #[default]
    Other = 4,
}

impl KeyKind {
    /// Keys and signatures of one kind share an arc.
    fn from_oid(oid: &[u8]) -> Self {
        match oid {
            [0x2b, 0x65, 0x70 | 0x71] => Self::EdDsa,
            [0x2b, 0x0e, 0x03, 0x02, 0x1d] => Self::Rsa,
            _ if oid.starts_with(PKCS1) => Self::Rsa,
            _ if oid.starts_with(X9_62) => Self::Ecdsa,
            _ if oid.starts_with(X9_57) => Self::Dsa,
            [0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x03, 1..=4] => Self::Dsa,
            _ => Self::Other,
        }
    }
}

/// The numbers are feature values, which stored models rely on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "X.509 names them")]
pub enum Digest {
    #[default]
    Other = 0,
    Md5 = 1,
    Sha1 = 2,
    Sha256 = 3,
    Sha384 = 4,
    Sha512 = 5,
}

/// How a certificate was signed.
#[derive(Clone, Copy, Default)]
#[expect(missing_docs, reason = "X.509 names them")]
pub struct SignatureAlgorithm {
    pub kind: KeyKind,
    pub digest: Digest,
}

impl SignatureAlgorithm {
    pub(super) fn parse(identifier: Element<'_>) -> Self {
        let oid = identifier.children().next().unwrap_or_default().content;
        let kind = KeyKind::from_oid(oid);
        let digest = match (kind, oid) {
            (KeyKind::Rsa, [.., 4]) => Digest::Md5,
            (KeyKind::Rsa, [.., 5 | 0x1d]) | (KeyKind::Ecdsa, [.., 4, 1]) | (KeyKind::Dsa, [.., 4, 3]) => {
                Digest::Sha1
            }
            (KeyKind::Rsa, [.., 11]) | (KeyKind::Ecdsa | KeyKind::Dsa, [.., 3, 2]) => Digest::Sha256,
            (KeyKind::Rsa, [.., 12]) | (KeyKind::Ecdsa, [.., 3, 3]) => Digest::Sha384,
            (KeyKind::Rsa, [.., 13]) | (KeyKind::Ecdsa, [.., 3, 4]) => Digest::Sha512,
            _ => Digest::Other,
        };
        Self { kind, digest }
    }
}

/// The subject's public key.
#[derive(Default)]
#[expect(missing_docs, reason = "X.509 names them")]
pub struct Key<'a> {
    pub kind: KeyKind,
    pub bits: Option<usize>,
    /// The encoded SubjectPublicKeyInfo.
    pub info: &'a [u8],
}

impl<'a> Key<'a> {
    pub(super) fn parse(info: Element<'a>) -> Self {
        let mut parts = info.children();
        let mut algorithm = parts.next().unwrap_or_default().children();
        let kind = KeyKind::from_oid(algorithm.next().unwrap_or_default().content);
        let key = parts.next().and_then(|bits| bits.content.get(1..)).unwrap_or_default();
        let first_number = |bytes| der::inside(bytes).next().map(|n| der::bit_length(n.content));
        let bits = match (kind, key) {
            (KeyKind::Rsa, _) => first_number(key),
            (KeyKind::Dsa, _) => algorithm.next().and_then(|domain| first_number(domain.raw)),
            // An uncompressed point holds two coordinates. P-521's are padded to 528 bits.
            (KeyKind::Ecdsa, [4, point @ ..]) => Some((point.len() * 4).min(521)),
            (KeyKind::Ecdsa, [_, x @ ..]) => Some((x.len() * 8).min(521)),
            (KeyKind::EdDsa, _) => Some(key.len() * 8),
            _ => None,
        };
        Self { kind, bits, info: info.raw }
    }
}
