//! The SSLKEYLOGFILE format (RFC 9850). No secret is ever part of a message or of `Debug` output.

use ahash::AHashMap;
use anyhow::{Result, anyhow, bail, ensure};
use arrayvec::ArrayVec;
use std::io::Read;

/// The one secret that covers the server's certificate. Early QUIC stacks put `QUIC_` before it.
const LABEL: &str = "SERVER_HANDSHAKE_TRAFFIC_SECRET";
const MAX_SECRETS: usize = 2_000_000;
const MAX_BYTES: u64 = 1 << 30;
/// Secrets that all searches together may look at, and what each search adds to that.
const FIRST_TRIALS: usize = 250_000;
const FURTHER_TRIALS: usize = 64;

const BAD_SECRET: &str = "a handshake secret needs a client random of 64 hex digits and a secret of 64 or 96";

pub type Secret = ArrayVec<u8, 48>;

#[derive(Default)]
pub struct KeyLog {
    /// In the order of the log.
    secrets: Vec<Secret>,
    by_client_random: AHashMap<[u8; 32], usize>,
    last_used: usize,
    trials: usize,
}

impl KeyLog {
    /// Returns how many handshake secrets there were.
    pub fn read(&mut self, input: impl Read) -> Result<usize> {
        let mut bytes = Vec::new();
        let too_large = || anyhow!("more than {MAX_SECRETS} secrets, or more than 1 GiB");
        ensure!((input.take(MAX_BYTES).read_to_end(&mut bytes)? as u64) < MAX_BYTES, too_large());
        let (text, before) = (leafscore_engine::files::decode(&bytes), self.secrets.len());
        ensure!(!text.contains('\0'), "not a key log: it has NUL bytes");
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            let mut words = line.split_whitespace();
            while let Some(word) = words.next().filter(|word| !word.starts_with('#')) {
                if !word.to_ascii_uppercase().ends_with(LABEL) {
                    continue;
                }
                match parse(words.next(), words.next()) {
                    Some(_) if self.secrets.len() >= MAX_SECRETS => return Err(too_large()),
                    Some((random, secret)) => {
                        self.by_client_random.insert(random, self.secrets.len());
                        self.secrets.push(secret);
                    }
                    // A program may still be writing the last line.
                    None if !line.ends_with('\n') => break,
                    None => bail!("line {number}: {BAD_SECRET}"),
                }
            }
        }
        self.trials = FIRST_TRIALS;
        Ok(self.secrets.len() - before)
    }

    pub fn claim(&mut self, client_random: &[u8; 32]) -> Option<Secret> {
        self.last_used = *self.by_client_random.get(client_random)?;
        Some(self.secrets[self.last_used].clone())
    }

    /// Tries secrets outward from the last that was used, since a log is in order of time. The
    /// trials are rationed: most hellos that seem to need them are in no log.
    pub fn search(&mut self, mut fits: impl FnMut(&Secret) -> bool) -> Option<Secret> {
        self.trials += FURTHER_TRIALS;
        let (last, count) = (self.last_used, self.secrets.len());
        let outward = (0..count).flat_map(|step| [last + step, last.wrapping_sub(step + 1)]);
        self.last_used = outward.filter(|&place| place < count).take(self.trials).find(|&place| {
            self.trials -= 1;
            fits(&self.secrets[place])
        })?;
        Some(self.secrets[self.last_used].clone())
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }
}

fn parse(random: Option<&str>, secret: Option<&str>) -> Option<([u8; 32], Secret)> {
    let secret = const_hex::decode(secret?).ok().filter(|secret| matches!(secret.len(), 32 | 48))?;
    Some((const_hex::decode_to_array(random?).ok()?, secret.into_iter().collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(number: usize) -> String {
        format!("{LABEL} {number:064x} {number:064x}")
    }

    #[test]
    fn line_ends_and_encodings_change_nothing() {
        let text = format!("\u{feff}# keys\r{}\r\n{}\n", line(1), line(2));
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [text.as_bytes(), &wide] {
            assert_eq!(KeyLog::default().read(file).unwrap(), 2);
        }
    }

    #[test]
    fn searches_in_vain_take_time_in_step_with_their_number() {
        let (mut log, mut trials) = (KeyLog::default(), 0);
        log.read((0..2000).map(line).collect::<Vec<_>>().join("\n").as_bytes()).unwrap();
        assert!(log.search(|secret| secret[30..] == 1999u16.to_be_bytes()).is_some());
        for _ in 0..2000 {
            log.search(|_| {
                trials += 1;
                false
            });
        }
        assert!(trials <= FIRST_TRIALS + 2001 * FURTHER_TRIALS, "{trials}");
    }
}
