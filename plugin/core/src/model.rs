//! Features to a score, its reasons and a family.

use crate::{
    Leaf, Reason, Verdict,
    evidence::maker,
    features::{self, Connection, MISSING, Row, Selection, Subject},
    forest::Forest,
    lexicon::Lexicon,
    verdict::{Label, MALICIOUS_FROM, MAX_REASONS, SUSPICIOUS_FROM},
    x509::{Certificate, Extension},
};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};
use std::{cell::LazyCell, sync::LazyLock};

pub use crate::votes::Votes;

/// The share of the family forest's trees that must agree before a family is named.
const CLEAR_FAMILY: u16 = 7_500;
/// A vendor's CA is far commoner than a C2's, so a bare majority is not enough.
pub const IMPROVISED_FROM: u16 = 6_500;
/// A reason is given when it weighs at least this part of the strongest one.
const MINOR_REASON: i32 = 8;

/// One of something for each of a model's forests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Forests<T> {
    /// Whether a certificate looks like C2, even in a way that ordinary software shares.
    pub suspect: T,
    /// Whether it looks like C2 in a way that ordinary software does not.
    pub distinctive: T,
    /// Whether its host names look like phishing. Sees no feature of the connection.
    pub phishing: T,
    /// Which family made it. Class zero is none.
    pub family: T,
}

impl<T> Forests<T> {
    /// Converts each of the four.
    pub fn map<U>(&self, mut convert: impl FnMut(&T) -> U) -> Forests<U> {
        let Ok(converted) = self.try_map(|each| Ok::<_, std::convert::Infallible>(convert(each)));
        converted
    }

    /// Likewise, up to the first error.
    pub fn try_map<U, E>(&self, mut convert: impl FnMut(&T) -> Result<U, E>) -> Result<Forests<U>, E> {
        Ok(Forests {
            suspect: convert(&self.suspect)?,
            distinctive: convert(&self.distinctive)?,
            phishing: convert(&self.phishing)?,
            family: convert(&self.family)?,
        })
    }
}

/// Forests and word tables, ready to judge.
#[expect(missing_docs, reason = "the names say it")]
pub struct Model {
    pub id: Label,
    pub lexicon: Lexicon,
    pub forests: Forests<Forest>,
    /// Whether no organisation vouches for a certificate. Models of format 1 lack it.
    pub improvised: Option<Forest>,
    pub thresholds: Votes,
    /// The family forest's classes from one on.
    pub families: Vec<Label>,
    /// The features that are extracted: at least those that the trees test.
    pub selection: Selection,
    /// Those that a plainly public certificate needs.
    pub(crate) of_public: Selection,
}

impl Model {
    /// Extracts these features too, of every certificate.
    pub fn also_extract(&mut self, places: &[usize]) {
        for selection in [&mut self.selection, &mut self.of_public] {
            *selection = Selection::of(selection.places().chain(places.iter().copied()));
        }
    }

    /// A model of format 1 judges by a certificate's words alone, as it did when it was made.
    pub fn weighs_issuance(&self) -> bool {
        self.improvised.is_some()
    }

    /// Does all the work that depends on the certificate alone.
    pub fn examine(&self, der: &[u8], certificate: &Certificate<'_>) -> Leaf {
        let subject = Subject::new(certificate, &self.lexicon);
        let is_plainly_public = self.weighs_issuance() && subject.is_plainly_public();
        let mut leaf =
            Leaf::of(der, &subject, if is_plainly_public { &self.of_public } else { &self.selection });
        leaf.phishing_vote = self.forests.phishing.vote(leaf.row());
        leaf.is_plainly_public = is_plainly_public;
        if !is_plainly_public {
            leaf.is_unlike_its_issuer =
                subject.names_public_ca() && !certificate.extensions.has(Extension::AuthorityInfo);
            leaf.is_improvised =
                self.improvised.as_ref().is_some_and(|forest| forest.vote(leaf.row()) >= IMPROVISED_FROM);
            let has = |is_empty| certificate.subject.values().any(|(_, value)| value.is_empty() == is_empty);
            leaf.is_partly_filled = has(true) && has(false);
            leaf.maker = maker::of_certificate(certificate);
        }
        leaf
    }

    /// Frees the features of a plainly public leaf, unless its name will have to be explained.
    pub fn lighten(&self, leaf: &mut Leaf) {
        leaf.row.take_if(|_| leaf.is_plainly_public && leaf.phishing_vote < self.thresholds.phishing);
    }

    /// What the forests say of a leaf from [`Self::examine`] in one connection.
    pub fn votes(&self, leaf: &Leaf, connection: &Connection<'_>) -> Votes {
        if leaf.is_plainly_public {
            return Votes { phishing: leaf.phishing_vote, ..Votes::default() };
        }
        let context = self.context(connection);
        let row = LazyCell::new(|| leaf.row_with(connection, &self.selection));
        let suspect = leaf.vote_once(0, context, || self.forests.suspect.vote(&row));
        let distinctive = || leaf.vote_once(1, context, || self.forests.distinctive.vote(&row));
        self.votes_given(suspect, distinctive, leaf.phishing_vote)
    }

    /// A hash of all that the forests see of a connection, beside its certificate.
    fn context(&self, connection: &Connection<'_>) -> u64 {
        let mut row = [MISSING; _];
        self.selection.extract_connection(connection, &mut row);
        self.selection.connection_places().fold(1, |hash: u64, place| {
            (hash.rotate_left(23) ^ u64::from(row[place] as u16)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
    }

    /// Gives the reasons for votes of 50 or more, and the family.
    pub(crate) fn explain(
        &self,
        leaf: &Leaf,
        connection: &Connection<'_>,
        votes: Votes,
        verdict: &mut Verdict,
    ) {
        (verdict.reasons, verdict.family) = leaf.explain_once((self.context(connection), votes), || {
            let row = leaf.row_with(connection, &self.selection);
            // A shape that ordinary software shares names nobody.
            let family =
                (votes.score(self.thresholds) >= MALICIOUS_FROM).then(|| self.family(&row)).flatten();
            (reasons(self.deciding(votes).1, &row), family)
        });
    }

    /// The forests' score for any row of features, before the other evidence.
    pub fn score(&self, row: &Row) -> u8 {
        self.votes_of_row(row).score(self.thresholds)
    }

    /// The forest that a row's reasons come from, and its name.
    pub fn deciding_forest(&self, row: &Row) -> (&'static str, &Forest) {
        self.deciding(self.votes_of_row(row))
    }

    fn votes_of_row(&self, row: &Row) -> Votes {
        static PLAINLY_PUBLIC: LazyLock<Option<usize>> = LazyLock::new(|| features::find("plainly_public"));
        let is_plainly_public = self.weighs_issuance() && PLAINLY_PUBLIC.is_some_and(|place| row[place] == 1);
        let suspect = if is_plainly_public { 0 } else { self.forests.suspect.vote(row) };
        self.votes_given(suspect, || self.forests.distinctive.vote(row), self.forests.phishing.vote(row))
    }

    fn votes_given(&self, suspect: u16, distinctive: impl FnOnce() -> u16, phishing: u16) -> Votes {
        let distinctive = if suspect >= self.thresholds.suspect { distinctive() } else { 0 };
        Votes { suspect, distinctive, phishing }
    }

    fn deciding(&self, votes: Votes) -> (&'static str, &Forest) {
        match votes.score(self.thresholds) {
            MALICIOUS_FROM.. => ("distinctive", &self.forests.distinctive),
            SUSPICIOUS_FROM.. if votes.suspect < self.thresholds.suspect => {
                ("phishing", &self.forests.phishing)
            }
            _ => ("suspect", &self.forests.suspect),
        }
    }

    fn family(&self, row: &Row) -> Option<Label> {
        let (class, share) = self.forests.family.elect(row);
        let family = self.families.get(usize::from(class).checked_sub(1)?)?;
        (share >= CLEAR_FAMILY).then_some(*family)
    }
}

/// The reasons whose features raised the trees' values most along the row's paths.
fn reasons(forest: &Forest, row: &Row) -> ArrayVec<Reason, MAX_REASONS> {
    const NO_REASON: u8 = Reason::ALL.len() as u8;
    /// Each feature's reason when it is low, and when it is high.
    static PLACES: LazyLock<[[u8; 2]; 256]> = LazyLock::new(|| {
        std::array::from_fn(|place| {
            let high = features::all().get(place).map(|feature| feature.reason);
            [high.and_then(Reason::when_low), high]
                .map(|reason| reason.map_or(NO_REASON, |reason| reason as u8))
        })
    });
    let mut weights = [0; NO_REASON as usize + 1];
    let places = &*PLACES;
    forest
        .trace(row, |step| weights[usize::from(places[step.feature][usize::from(step.high)])] += step.change);
    let weights = &weights[..Reason::ALL.len()];
    let least = (weights.iter().max().unwrap_or(&0) / MINOR_REASON).max(1);
    let mut strong: ArrayVec<usize, { Reason::ALL.len() }> =
        (0..weights.len()).filter(|&at| weights[at] >= least).collect();
    strong.sort_unstable_by_key(|&at| (-weights[at], at));
    strong.iter().take(MAX_REASONS).map(|&at| Reason::ALL[at]).collect()
}
