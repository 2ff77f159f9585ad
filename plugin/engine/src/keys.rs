//! What a certificate is filed under.

use polyval::{Polyval, universal_hash::UniversalHash};

/// Hashes under secret keys: unlike with SHA-1, no one can make two certificates collide, and they
/// are several times as fast.
pub struct Keys {
    /// `None` if there was no secret to be had, so that nothing is kept.
    of_bytes: Option<Polyval>,
    halves: [ahash::RandomState; 2],
}

impl Keys {
    pub fn new() -> Self {
        let mut secret = [0; 16];
        Self {
            of_bytes: getrandom::fill(&mut secret).ok().map(|()| Polyval::new(&secret.into())),
            halves: std::array::from_fn(|_| ahash::RandomState::new()),
        }
    }

    pub fn of_certificates<'a>(&self, certificates: impl Iterator<Item = &'a [u8]>) -> Option<u128> {
        let mut hasher = self.of_bytes.clone()?;
        for der in certificates {
            hasher.update(&[(der.len() as u128 + 1).to_le_bytes().into()]);
            hasher.update_padded(der);
        }
        Some(u128::from_le_bytes(hasher.finalize().into()))
    }

    pub fn of_logged(&self, fields: impl std::hash::Hash + Copy) -> u128 {
        self.halves.iter().fold(0, |key, half| key << 64 | u128::from(half.hash_one(fields)))
    }
}
