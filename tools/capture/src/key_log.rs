//! The SSLKEYLOGFILE format (RFC 9850). No secret is ever part of a message or of `Debug` output.

use ahash::AHashMap;
use arrayvec::ArrayVec;
use std::io::{self, BufRead, Read};

/// The one secret that covers the server's certificate. Early QUIC stacks put `QUIC_` before it.
const LABEL: &str = "SERVER_HANDSHAKE_TRAFFIC_SECRET";
const MAX_SECRETS: usize = 2_000_000;
const MAX_LINE: u64 = 64 * 1024;

pub type Secret = ArrayVec<u8, 48>;

#[derive(Debug, thiserror::Error)]
pub enum KeyLogError {
    #[error("line {0}: a handshake secret needs a client random of 64 hex digits and a secret of 64 or 96")]
    BadLine(usize),
    #[error("not a key log")]
    NotAKeyLog,
    #[error("more than {MAX_SECRETS} secrets")]
    TooMany,
    #[error(transparent)]
    Read(#[from] io::Error),
}

/// Secrets by the client's random.
#[derive(Default)]
pub struct KeyLog(AHashMap<[u8; 32], Secret>);

impl KeyLog {
    /// Returns how many handshake secrets there were.
    pub fn read(&mut self, mut input: impl BufRead) -> Result<usize, KeyLogError> {
        let (mut bytes, mut found) = (Vec::new(), 0);
        for number in 1.. {
            bytes.clear();
            if input.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            if bytes.contains(&0) || bytes.len() as u64 == MAX_LINE {
                return Err(KeyLogError::NotAKeyLog);
            }
            let line = String::from_utf8_lossy(&bytes);
            let mut words = line.split_whitespace();
            while let Some(word) = words.next().filter(|word| !word.starts_with('#')) {
                if !word.to_ascii_uppercase().ends_with(LABEL) {
                    continue;
                }
                match parse(words.next(), words.next()) {
                    Some(_) if self.0.len() >= MAX_SECRETS => return Err(KeyLogError::TooMany),
                    Some((random, secret)) => _ = self.0.insert(random, secret),
                    // A program may still be writing the last line.
                    None if !line.ends_with('\n') => break,
                    None => return Err(KeyLogError::BadLine(number)),
                }
                found += 1;
            }
        }
        Ok(found)
    }

    pub fn get(&self, client_random: &[u8; 32]) -> Option<Secret> {
        self.0.get(client_random).cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn parse(random: Option<&str>, secret: Option<&str>) -> Option<([u8; 32], Secret)> {
    let secret = const_hex::decode(secret?).ok().filter(|secret| matches!(secret.len(), 32 | 48))?;
    Some((const_hex::decode_to_array(random?).ok()?, secret.into_iter().collect()))
}
