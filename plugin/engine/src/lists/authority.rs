//! Whether a CA that a list names really signed a chain.

use crate::signature::{PublicKey, path_to_root};
use leafscore_core::{Chain, x509::Certificate};

pub struct Authority {
    subject: Vec<u8>,
    key: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum AuthorityError {
    #[error("the file cannot be read")]
    Unreadable,
    #[error(transparent)]
    Pem(#[from] pem::PemError),
    #[error("it holds no certificate")]
    NoCertificate,
    #[error("its key is not RSA, P-256 or P-384")]
    OtherKey,
}

impl Authority {
    /// The certificates in a PEM or DER file.
    pub fn all_in(file: &[u8]) -> Result<Vec<Self>, AuthorityError> {
        let blocks = pem::parse_many(file)?;
        let mut certificates: Vec<&[u8]> =
            blocks.iter().filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::contents).collect();
        if certificates.is_empty() {
            certificates.push(file);
        }
        certificates.into_iter().map(Self::parse).collect()
    }

    fn parse(der: &[u8]) -> Result<Self, AuthorityError> {
        let certificate = Certificate::parse(der).ok_or(AuthorityError::NoCertificate)?;
        PublicKey::parse(certificate.key.info).ok_or(AuthorityError::OtherKey)?;
        Ok(Self { subject: certificate.subject.raw.into(), key: certificate.key.info.into() })
    }

    /// Checks signatures from the CA downward, so that a forged chain costs a single check.
    pub fn signed(&self, chain: &Chain) -> bool {
        let mut key = self.key.as_slice();
        let (path, is_rooted) = path_to_root(chain, |issuer| issuer == self.subject);
        is_rooted
            && path.iter().rev().all(|link| {
                PublicKey::parse(std::mem::replace(&mut key, link.1.key.info))
                    .and_then(|key| key.signed(link))
                    == Some(true)
            })
    }
}
