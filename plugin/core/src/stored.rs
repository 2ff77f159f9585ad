//! The frame of every file that leafscore stores: a line that names it, the format version, the
//! SHA-256 of the body, and the body in postcard.

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

/// A kind of file, and the version that is written.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Format {
    pub name: &'static str,
    pub version: u16,
}

/// Why a stored file cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum FormatError {
    #[error("not a leafscore {0} file")]
    OtherFile(&'static str),
    #[error("the file has format version {found}; this release reads up to version {known}")]
    Version { found: u16, known: u16 },
    #[error("the file is cut short or damaged")]
    Damaged,
}

/// A file's body, whose checksum is right.
pub struct Body<'a> {
    /// The format in which it was written.
    pub version: u16,
    bytes: &'a [u8],
}

impl Body<'_> {
    /// `T` must be the body of that format.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, FormatError> {
        postcard::from_bytes(self.bytes).map_err(|_| FormatError::Damaged)
    }
}

impl Format {
    /// The whole file.
    pub fn encode(self, body: &impl Serialize) -> Vec<u8> {
        let body = postcard::to_stdvec(body).expect("plain data always serializes");
        [self.magic().as_bytes(), &self.version.to_le_bytes(), &Sha256::digest(&body), &body].concat()
    }

    /// Takes this version or any earlier one.
    pub fn open(self, file: &[u8]) -> Result<Body<'_>, FormatError> {
        let rest = file.strip_prefix(self.magic().as_bytes()).ok_or(FormatError::OtherFile(self.name))?;
        let (&version, rest) = rest.split_first_chunk().ok_or(FormatError::Damaged)?;
        let version = u16::from_le_bytes(version);
        if !(1..=self.version).contains(&version) {
            return Err(FormatError::Version { found: version, known: self.version });
        }
        let (checksum, bytes) = rest.split_first_chunk::<32>().ok_or(FormatError::Damaged)?;
        if Sha256::digest(bytes)[..] != checksum[..] {
            return Err(FormatError::Damaged);
        }
        Ok(Body { version, bytes })
    }

    /// For a format whose body has never changed.
    pub fn decode<T: DeserializeOwned>(self, file: &[u8]) -> Result<T, FormatError> {
        self.open(file)?.decode()
    }

    fn magic(self) -> String {
        format!("leafscore {}\n", self.name)
    }
}
