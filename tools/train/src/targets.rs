//! Certificates to rows of the training matrix.

use crate::{
    Error, Rng, context,
    corpus::{Example, Kind},
    feature_sets::place,
    logged::with_gaps,
    shapes::{Context, Disguise, Pools, Shape, Shapes, Tier},
};
use leafscore_core::{
    Leaf,
    features::{Row, Selection},
    lexicon::Lexicon,
    logged::Logged,
    x509::Certificate,
};
use rand::RngExt;

/// The share of attack samples that are drawn under a public CA's name.
const FORGED_SHARE: f64 = 0.12;

/// One row, and what each forest is to make of it.
pub struct Target<'a> {
    pub row: Row,
    /// `None` where a forest does not learn from the row.
    pub suspect: Option<bool>,
    pub distinctive: Option<bool>,
    pub phishing: Option<bool>,
    pub family: Option<&'a str>,
}

pub struct Extractor<'a> {
    pub lexicon: &'a Lexicon,
    pub selection: &'a Selection,
    pub is_for_logs: bool,
}

impl Extractor<'_> {
    /// A certificate in a connection drawn at random and, for logs, as one of them would have it.
    pub fn row(&self, der: &[u8], context: Context, rng: &mut Rng) -> Row {
        let certificate = Certificate::parse(der).unwrap_or_default();
        let (handshake, time) = context::draw(der, &certificate, context, rng);
        let extract =
            |certificate: &Certificate<'_>| Leaf::new(der, certificate, self.lexicon, self.selection);
        let leaf = if self.is_for_logs {
            with_gaps(Logged::of(&certificate), rng).leaf(extract)
        } else {
            extract(&certificate)
        };
        leaf.row_in(&handshake, time, self.selection)
    }

    pub fn sampled<'s>(
        &self,
        shapes: &Shapes,
        shape: &'s Shape,
        count: usize,
        real: &Pools,
        rng: &mut Rng,
    ) -> Result<Vec<Target<'s>>, Error> {
        let is_malicious = shape.verdict == Tier::Malicious;
        let is_used = shape.verdict != Tier::Unjudged && !(self.is_for_logs && shape.needs_extensions);
        let target = |_| {
            let disguise = if is_malicious && rng.random_bool(FORGED_SHARE) {
                Disguise::ForgedIssuer
            } else {
                Disguise::None
            };
            let der = shapes
                .sample_with(shape, disguise, real, rng)
                .map_err(|problem| Error::at(&shape.name, problem))?;
            Ok(Target {
                row: self.row(&der, shape.context, rng),
                suspect: Some(shape.verdict != Tier::Benign),
                distinctive: Some(is_malicious),
                phishing: (shape.verdict == Tier::Benign).then_some(false),
                family: shape.family.as_deref().filter(|_| is_malicious),
            })
        };
        (0..if is_used { count } else { 0 }).map(target).collect()
    }

    /// Scarce kinds are repeated, each time in another connection.
    pub fn real<'e>(&self, example: &'e Example, rng: &mut Rng) -> Vec<Target<'e>> {
        let row = Leaf::new(example.der(), &example.certificate(), self.lexicon, self.selection).row;
        let (is_unfilled, is_tutorial) =
            (row[place("unfilled_values")] >= 2, row[place("tutorial_values")] >= 1);
        let (copies, suspect, distinctive) = match example.kind {
            // The shapes teach what unfilled prompts mean in which connection.
            Kind::PrivateC2 if is_unfilled => (0, None, None),
            Kind::PrivateC2 => (6, Some(true), Some(!is_tutorial)),
            Kind::PublicC2 => (0, None, None),
            Kind::Phishing => (1, None, None),
            Kind::Device => (6, Some(false), Some(false)),
            Kind::HomeMade | Kind::Tor => (3, Some(false), Some(false)),
            Kind::Web => (1, Some(false), Some(false)),
        };
        let context = if is_unfilled { Context::Quiet } else { Context::Any };
        let target = |copy| Target {
            row: self.row(example.der(), context, rng),
            suspect,
            distinctive,
            phishing: (copy == 0 && example.kind != Kind::PrivateC2)
                .then_some(example.kind == Kind::Phishing),
            family: example.family.as_deref().filter(|_| distinctive == Some(true)),
        };
        (0..copies).map(target).collect()
    }
}
