//! What the forests say, and the score that it makes.

use crate::{
    Reason,
    forest::CERTAIN,
    verdict::{Label, MALICIOUS_FROM, MAX_REASONS, SUSPICIOUS_FROM},
};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

/// The reasons, and the family.
pub(crate) type Explanation = (ArrayVec<Reason, MAX_REASONS>, Option<Label>);

/// Votes of the three scoring forests, from 0 to [`CERTAIN`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Votes {
    pub suspect: u16,
    pub distinctive: u16,
    pub phishing: u16,
}

impl Votes {
    /// Maps votes to a score. `thresholds` holds the votes that give 50, 90 and 50.
    pub fn score(self, thresholds: Self) -> u8 {
        self.c2_score(thresholds).max(self.phishing_score(thresholds))
    }

    fn c2_score(self, thresholds: Self) -> u8 {
        if self.suspect < thresholds.suspect {
            scale(self.suspect, (0, thresholds.suspect), (0, SUSPICIOUS_FROM))
        } else if self.distinctive < thresholds.distinctive {
            scale(self.suspect, (thresholds.suspect, CERTAIN + 1), (SUSPICIOUS_FROM, 71))
                + scale(self.distinctive, (0, thresholds.distinctive), (0, 20))
        } else {
            scale(self.distinctive, (thresholds.distinctive, CERTAIN + 1), (MALICIOUS_FROM, 101))
        }
    }

    /// A name alone is never enough to page someone.
    fn phishing_score(self, thresholds: Self) -> u8 {
        if self.phishing < thresholds.phishing {
            // Squared, because ordinary names get middling votes.
            let squared = u32::from(self.phishing).pow(2) / u32::from(thresholds.phishing);
            scale(squared as u16, (0, thresholds.phishing), (0, SUSPICIOUS_FROM))
        } else {
            scale(self.phishing, (thresholds.phishing, CERTAIN + 1), (SUSPICIOUS_FROM, 80))
        }
    }
}

/// Maps one half-open range onto another.
fn scale(vote: u16, from: (u16, u16), to: (u8, u8)) -> u8 {
    to.0 + (u32::from(vote - from.0) * u32::from(to.1 - to.0) / u32::from(from.1 - from.0)) as u8
}
