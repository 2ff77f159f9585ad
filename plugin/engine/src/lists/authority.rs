//! Whether a site's own CA really signed a chain.

use leafscore_core::{
    Chain,
    x509::{Certificate, Digest as Algorithm, KeyKind, der},
};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::{Pkcs1v15Sign, pkcs8::DecodePublicKey};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

/// Certificates between the leaf and the site's CA. It bounds the work that a chain can cause.
const MAX_INTERMEDIATES: usize = 3;

pub struct Authority {
    subject: Vec<u8>,
    key: Vec<u8>,
}

impl Authority {
    pub fn parse(der: &[u8]) -> Result<Self, &'static str> {
        let certificate = Certificate::parse(der).ok_or("it holds no certificate")?;
        let key = certificate.key.info;
        let is_usable = rsa::PublicKey::from_public_key_der(key).is_ok()
            || p256::ecdsa::VerifyingKey::from_public_key_der(key).is_ok()
            || p384::ecdsa::VerifyingKey::from_public_key_der(key).is_ok();
        let authority = Self { subject: certificate.subject.raw.into(), key: key.into() };
        is_usable.then_some(authority).ok_or("its key is not RSA, P-256 or P-384")
    }

    /// Checks signatures from the CA downward, so that a forged chain costs a single check.
    pub fn signed(&self, chain: &Chain) -> bool {
        let parse = |der| Some((der, Certificate::parse(der)?));
        let mut path: Vec<(&[u8], Certificate<'_>)> = chain.leaf().and_then(parse).into_iter().collect();
        while let Some((_, last)) = path.last().filter(|(_, last)| last.issuer.raw != self.subject) {
            let is_parent = |der: &&[u8]| leafscore_core::x509::raw_subject(der) == Some(last.issuer.raw);
            match chain.iter().skip(1).find(is_parent).and_then(parse) {
                Some(parent) if parent.1.extensions.is_ca && path.len() <= MAX_INTERMEDIATES => {
                    path.push(parent)
                }
                _ => return false,
            }
        }
        let mut key = self.key.as_slice();
        !path.is_empty()
            && path.iter().rev().all(|(der, certificate)| {
                verify(std::mem::replace(&mut key, certificate.key.info), der, certificate).is_some()
            })
    }
}

fn verify(key: &[u8], der: &[u8], certificate: &Certificate<'_>) -> Option<()> {
    let signed = der::inside(der).next()?.raw;
    let (hash, padding) = match certificate.signature_algorithm.digest {
        Algorithm::Sha1 => (Sha1::digest(signed).to_vec(), Pkcs1v15Sign::new::<Sha1>()),
        Algorithm::Sha256 => (Sha256::digest(signed).to_vec(), Pkcs1v15Sign::new::<Sha256>()),
        Algorithm::Sha384 => (Sha384::digest(signed).to_vec(), Pkcs1v15Sign::new::<Sha384>()),
        Algorithm::Sha512 => (Sha512::digest(signed).to_vec(), Pkcs1v15Sign::new::<Sha512>()),
        Algorithm::Md5 | Algorithm::Other => return None,
    };
    let signature = certificate.signature;
    if certificate.signature_algorithm.kind == KeyKind::Rsa {
        rsa::PublicKey::from_public_key_der(key).ok()?.verify(padding, &hash, signature).ok()
    } else if let Ok(key) = p256::ecdsa::VerifyingKey::from_public_key_der(key) {
        key.verify_prehash(&hash, &p256::ecdsa::Signature::from_der(signature).ok()?).ok()
    } else {
        let key = p384::ecdsa::VerifyingKey::from_public_key_der(key).ok()?;
        key.verify_prehash(&hash, &p384::ecdsa::Signature::from_der(signature).ok()?).ok()
    }
}
