//! Whether a key made a certificate's signature.

use leafscore_core::{
    Chain,
    x509::{self, Certificate, Digest as Algorithm, KeyKind, der},
};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::{Pkcs1v15Sign, pkcs8::DecodePublicKey};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

/// Certificates between a leaf and a root. It bounds the work that a chain can cause.
const MAX_INTERMEDIATES: usize = 3;

/// A certificate with its encoding.
pub type Link<'a> = (&'a [u8], Certificate<'a>);

/// A quicker check of the usual signatures, given the signer's SubjectPublicKeyInfo and the signed bytes.
/// The quick libraries are Apache-only, so Suricata's plugin cannot link one. `None` leaves it to us.
pub type QuickCheck = fn(key: &[u8], signed: &[u8], certificate: &Certificate<'_>) -> Option<bool>;

pub enum PublicKey {
    Rsa(rsa::PublicKey),
    P256(p256::ecdsa::VerifyingKey),
    P384(p384::ecdsa::VerifyingKey),
}

impl PublicKey {
    /// From a SubjectPublicKeyInfo. `None` for other kinds of key.
    pub fn parse(info: &[u8]) -> Option<Self> {
        let rsa = rsa::PublicKey::from_public_key_der(info).map(Self::Rsa).ok();
        rsa.or_else(|| DecodePublicKey::from_public_key_der(info).map(Self::P256).ok())
            .or_else(|| DecodePublicKey::from_public_key_der(info).map(Self::P384).ok())
    }

    /// `None` when the signature is of a kind that is not checked, which proves nothing either way.
    pub fn signed(&self, (der, certificate): &Link<'_>) -> Option<bool> {
        let signed = der::inside(der).next()?.raw;
        let (hash, padding) = match certificate.signature_algorithm.digest {
            Algorithm::Sha1 => (Sha1::digest(signed).to_vec(), Pkcs1v15Sign::new::<Sha1>()),
            Algorithm::Sha256 => (Sha256::digest(signed).to_vec(), Pkcs1v15Sign::new::<Sha256>()),
            Algorithm::Sha384 => (Sha384::digest(signed).to_vec(), Pkcs1v15Sign::new::<Sha384>()),
            Algorithm::Sha512 => (Sha512::digest(signed).to_vec(), Pkcs1v15Sign::new::<Sha512>()),
            Algorithm::Md5 | Algorithm::Other => return None,
        };
        let signature = certificate.signature;
        Some(match (self, certificate.signature_algorithm.kind) {
            (Self::Rsa(key), KeyKind::Rsa) => key.verify(padding, &hash, signature).is_ok(),
            (Self::P256(key), KeyKind::Ecdsa) => p256::ecdsa::Signature::from_der(signature)
                .is_ok_and(|signature| key.verify_prehash(&hash, &signature).is_ok()),
            (Self::P384(key), KeyKind::Ecdsa) => p384::ecdsa::Signature::from_der(signature)
                .is_ok_and(|signature| key.verify_prehash(&hash, &signature).is_ok()),
            _ => false,
        })
    }
}

/// The leaf and the CAs above it, by name, and whether the last one's encoded issuer `is_root`.
pub fn path_to_root<'a>(chain: &'a Chain, is_root: impl Fn(&[u8]) -> bool) -> (Vec<Link<'a>>, bool) {
    let parse = |der| Some((der, Certificate::parse(der)?));
    let mut path = Vec::from_iter(chain.leaf().and_then(parse));
    while let Some((_, last)) = path.last() {
        if is_root(last.issuer.raw) {
            return (path, true);
        }
        let named = chain.iter().skip(1).filter(|der| x509::raw_subject(der) == Some(last.issuer.raw));
        let is_another_key =
            |(_, parent): &Link<'_>| parent.extensions.subject_key_id != last.extensions.authority_key_id;
        let parent =
            named.filter_map(parse).filter(|(_, parent)| parent.extensions.is_ca).min_by_key(is_another_key);
        let Some(parent) = parent.filter(|_| path.len() <= MAX_INTERMEDIATES) else { break };
        path.push(parent);
    }
    (path, false)
}
