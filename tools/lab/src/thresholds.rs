//! Sets the votes that give 50 and 90 from the false alarms that they cause on validation rows.

use crate::corpus::{Example, Kind};
use leafscore_core::{forest::CERTAIN, model::Votes};
use std::collections::BTreeMap;

/// The share of each benign kind that a forest may flag. These are under the rates that
/// the model card promises, which leaves a margin for rows from elsewhere.
const SUSPECT_BUDGET: [(Kind, f64); 4] =
    [(Kind::Device, 0.009), (Kind::HomeMade, 0.009), (Kind::Web, 0.0005), (Kind::Tor, 0.0)];
const DISTINCTIVE_BUDGET: [(Kind, f64); 4] =
    [(Kind::Device, 0.0), (Kind::HomeMade, 0.0), (Kind::Web, 0.0), (Kind::Tor, 0.0)];
const PHISHING_BUDGET: [(Kind, f64); 5] = [
    (Kind::Device, 0.003),
    (Kind::HomeMade, 0.003),
    (Kind::Web, 0.0035),
    (Kind::LongTail, 0.0055),
    (Kind::Tor, 0.0),
];

/// However quiet the validation rows are, they are few: no threshold goes below these.
const FLOORS: Votes =
    Votes { suspect: CERTAIN / 10 * 6, distinctive: CERTAIN / 10 * 7, phishing: CERTAIN / 2 };

/// One product's many certificates are one mistake, and count as no more than this many.
const COUNTED_IN_A_GROUP: usize = 2;

pub fn choose(validation: &[(&Example, Votes)]) -> Votes {
    let lowest = |budget: &[(Kind, f64)], vote: fn(&Votes) -> u16| {
        let within = |(kind, share): (Kind, f64)| {
            let rows = validation.iter().filter(|row| row.0.kind == kind);
            let mut votes: Vec<(u16, &str)> = rows.map(|row| (vote(&row.1), row.0.group.as_str())).collect();
            votes.sort_unstable_by(|a, b| b.cmp(a));
            // A hosting panel's many names are as many false alarms.
            let most = if kind == Kind::LongTail { usize::MAX } else { COUNTED_IN_A_GROUP };
            let mut seen = BTreeMap::<&str, usize>::new();
            let mut counted = votes
                .iter()
                .filter(|(_, group)| *seen.entry(group).and_modify(|count| *count += 1).or_insert(1) <= most);
            counted.nth((share * votes.len() as f64) as usize).map_or(0, |highest_quiet| highest_quiet.0 + 1)
        };
        budget.iter().copied().map(within).fold(vote(&FLOORS), u16::max)
    };
    Votes {
        suspect: lowest(&SUSPECT_BUDGET, |votes| votes.suspect),
        distinctive: lowest(&DISTINCTIVE_BUDGET, |votes| votes.distinctive),
        phishing: lowest(&PHISHING_BUDGET, |votes| votes.phishing),
    }
}
