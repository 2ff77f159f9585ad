//! The frame of every file that leafscore stores: a line that names it, the format version, the
//! SHA-256 of the body, and the body in postcard.

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub version: u16,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("not a leafscore {0} file")]
    OtherFile(&'static str),
    #[error("the file has format version {found}; this release reads version {known}")]
    Version { found: u16, known: u16 },
    #[error("the file is cut short or damaged")]
    Damaged,
}

impl Format {
    pub fn encode(self, body: &impl Serialize) -> Vec<u8> {
        let body = postcard::to_stdvec(body).expect("plain data always serializes");
        [self.magic().as_bytes(), &self.version.to_le_bytes(), &Sha256::digest(&body), &body].concat()
    }

    pub fn decode<T: DeserializeOwned>(self, file: &[u8]) -> Result<T, FormatError> {
        let rest = file.strip_prefix(self.magic().as_bytes()).ok_or(FormatError::OtherFile(self.name))?;
        let (&version, rest) = rest.split_first_chunk().ok_or(FormatError::Damaged)?;
        let found = u16::from_le_bytes(version);
        if found != self.version {
            return Err(FormatError::Version { found, known: self.version });
        }
        let (checksum, body) = rest.split_first_chunk::<32>().ok_or(FormatError::Damaged)?;
        if Sha256::digest(body)[..] != checksum[..] {
            return Err(FormatError::Damaged);
        }
        postcard::from_bytes(body).map_err(|_| FormatError::Damaged)
    }

    fn magic(self) -> String {
        format!("leafscore {}\n", self.name)
    }
}
