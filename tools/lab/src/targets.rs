//! Certificates to rows of the training matrix.

use crate::{
    Rng, context,
    corpus::{Example, Kind},
    edits::Edit,
    feature_sets::place,
    logged::with_gaps,
    shapes::{Context, Disguise, Pools, Shape, Shapes, Tier},
};
use anyhow::Result;
use leafscore_core::{
    Leaf,
    features::{Connection, Row, Selection},
    lexicon::Lexicon,
    logged::Logged,
    x509::Certificate,
};
use rand::{RngExt, seq::IndexedRandom};
use std::sync::LazyLock;

/// The share of attack samples that are drawn under a public CA's name.
const FORGED_SHARE: f64 = 0.12;
/// The shares of rows that get a twin with one edit, and the edits.
const EDITED_TOOLS: (f64, &[Edit]) = (0.5, &Edit::OF_A_TOOL);
const EDITED_ORDINARY: (f64, &[Edit]) =
    (0.4, &[Edit::PlantToolWord, Edit::PlantToolWord, Edit::EmptyField, Edit::PlantBrand]);

/// Declares [`Signs`] by the names of its features.
macro_rules! signs {
    ($($name:ident),*) => {
        const SIGNS: &[&str] = &[$(stringify!($name)),*];

        /// The features that decide what a row teaches.
        struct Signs { $($name: i16),* }

        fn signs_of(row: &Row) -> Signs {
            Signs { $($name: row[{
                static PLACE: LazyLock<usize> = LazyLock::new(|| place(stringify!($name)));
                *PLACE
            }]),* }
        }
    };
}

signs! {
    unfilled_values, tutorial_values, empty_fields, tool_fields, tool_names, tool_whole_name, brand_domain,
    brand_organization, subject_attributes, self_issued, issuer_placeholders, issuer_own_words,
    outside_unnamed, plainly_public, is_ca, host_is_providers
}

impl Signs {
    fn count(&self) -> i16 {
        let brands = i16::from(self.brand_domain == 1) + i16::from(self.brand_organization == 1);
        self.tutorial_values + self.empty_fields + self.tool_fields + brands
    }

    fn is_self_issued(&self) -> bool {
        self.self_issued == 1
    }
}

/// The signs are extracted whatever the forests use.
pub fn selection(places: impl IntoIterator<Item = usize>) -> Selection {
    Selection::of(places.into_iter().chain(SIGNS.iter().map(|name| place(name))))
}

/// One row, and what each forest is to make of it: `None` where a forest does not learn from it.
#[derive(Clone)]
pub struct Target<'a> {
    pub row: Row,
    pub suspect: Option<bool>,
    pub distinctive: Option<bool>,
    pub phishing: Option<bool>,
    pub improvised: Option<bool>,
    pub family: Option<&'a str>,
}

impl Target<'_> {
    fn of(row: Row) -> Self {
        Self { row, suspect: None, distinctive: None, phishing: None, improvised: None, family: None }
    }
}

pub struct Extractor<'a> {
    pub shapes: &'a Shapes,
    pub lexicon: &'a Lexicon,
    pub selection: &'a Selection,
    pub is_for_logs: bool,
}

impl Extractor<'_> {
    /// A certificate in a connection drawn at random and, for logs, as one of them would have it.
    pub fn row(&self, der: &[u8], context: Context, rng: &mut Rng) -> Row {
        let certificate = Certificate::parse(der).unwrap_or_default();
        let (handshake, time, setting) = context::draw(der, &certificate, context, rng);
        let extract =
            |certificate: &Certificate<'_>| Leaf::new(&[], certificate, self.lexicon, self.selection);
        let leaf = if self.is_for_logs {
            with_gaps(Logged::of(&certificate), rng).leaf(extract)
        } else {
            extract(&certificate)
        };
        leaf.row_with(&Connection { leaf: Some(&leaf), handshake: &handshake, time, setting }, self.selection)
    }

    pub fn sampled<'s>(
        &self,
        shape: &'s Shape,
        count: usize,
        real: &Pools,
        rng: &mut Rng,
    ) -> Result<Vec<Target<'s>>> {
        let (is_benign, is_malicious) = (shape.verdict == Tier::Benign, shape.verdict == Tier::Malicious);
        let is_used = shape.verdict != Tier::Unjudged && !(self.is_for_logs && shape.needs_extensions);
        let mut targets = Vec::new();
        for _ in 0..if is_used { count } else { 0 } {
            let is_forged = is_malicious && rng.random_bool(FORGED_SHARE);
            let disguise = if is_forged { Disguise::ForgedIssuer } else { Disguise::None };
            let der = self.shapes.sample_with(shape, disguise, real, rng);
            let der = der.map_err(|problem| crate::at(&shape.name, problem))?;
            let row = self.row(&der, shape.context, rng);
            let signs = signs_of(&row);
            // A real site may have an odd name. Only the signatures tell, and a log has none.
            let is_doubtful = is_forged && signs.tool_names == 0 && signs.empty_fields < 4;
            let may_be_a_site = signs.empty_fields < 2 && (signs.count() > 0 || signs.subject_attributes < 4);
            if is_doubtful && self.is_for_logs && may_be_a_site {
                continue;
            }
            let target = Target {
                suspect: Some(!is_benign),
                distinctive: Some(is_malicious || shape.pages_outside && signs.outside_unnamed == 1)
                    .filter(|_| !is_doubtful),
                phishing: is_benign.then_some(false),
                improvised: Some(signs.is_self_issued() || shape.improvised)
                    .filter(|&is_improvised| is_improvised || is_benign),
                family: shape.family.as_deref().filter(|_| is_malicious && !is_doubtful),
                row,
            };
            targets.extend(self.edited(&der, &target, shape.context, rng));
            targets.push(target);
        }
        Ok(targets)
    }

    /// Scarce kinds are repeated, each time in another connection.
    pub fn real<'e>(&self, example: &'e Example, rng: &mut Rng) -> Vec<Target<'e>> {
        let copies = match example.kind {
            Kind::PublicC2 => 0,
            Kind::Phishing | Kind::Web | Kind::LongTail => 1,
            Kind::HomeMade | Kind::Tor => 3,
            Kind::PrivateC2 | Kind::Device => 6,
        };
        let mut targets = Vec::new();
        for copy in 0..copies {
            let mut target = Target::of(self.row(example.der(), Context::Any, rng));
            let signs = signs_of(&target.row);
            if copy == 0 && example.kind != Kind::PrivateC2 {
                target.phishing = Some(example.kind == Kind::Phishing && signs.host_is_providers != 1);
            }
            match example.kind {
                // OpenSSL's defaults are no one's in particular: only the setting tells.
                Kind::PrivateC2 if signs.unfilled_values >= 2 => {}
                Kind::PrivateC2 => {
                    (target.suspect, target.improvised) = (Some(true), Some(true));
                    target.distinctive = self.is_distinctive(example, &signs);
                    let names_family = target.distinctive == Some(true) && signs.tutorial_values == 0;
                    target.family = example.family.as_deref().filter(|_| names_family);
                }
                Kind::Phishing | Kind::PublicC2 => {}
                // The forests for C2 are not asked about most of these, and need only a few.
                _ if (signs.plainly_public == 1 || example.kind == Kind::LongTail)
                    && rng.random_bool(0.8) => {}
                _ => {
                    (target.suspect, target.distinctive) = (Some(false), Some(false));
                    let has_odd_issuer = signs.issuer_placeholders > 0 || signs.issuer_own_words == 0;
                    // No one has labelled these CAs, so those that look improvised teach nothing.
                    let is_unclear = !signs.is_self_issued() && (has_odd_issuer || example.kind == Kind::Tor);
                    target.improvised = Some(signs.is_self_issued()).filter(|_| !is_unclear);
                }
            }
            targets.extend(self.edited(example.der(), &target, Context::Any, rng));
            targets.push(target);
        }
        targets
    }

    /// Whether a real C2 certificate should page. `None` leaves it to the shapes.
    fn is_distinctive(&self, example: &Example, signs: &Signs) -> Option<bool> {
        let mut of_family = self.shapes.of_family(&example.family).peekable();
        let is_shared = of_family.peek().is_some() && of_family.all(|shape| shape.verdict != Tier::Malicious);
        match signs.tutorial_values {
            2.. => Some(signs.outside_unnamed == 1),
            _ if is_shared || signs.tool_fields == 0 && signs.empty_fields < 2 && signs.count() > 0 => None,
            _ => Some(true),
        }
    }

    /// A twin of a row with one small edit, now and then.
    fn edited<'t>(&self, der: &[u8], of: &Target<'t>, context: Context, rng: &mut Rng) -> Option<Target<'t>> {
        let is_suspect = of.suspect?;
        let (share, edits) = if is_suspect { EDITED_TOOLS } else { EDITED_ORDINARY };
        let edit = *edits.choose(rng).filter(|_| rng.random_bool(share))?;
        let der = edit.apply(der, self.shapes, rng)?;
        let mut twin = Target::of(self.row(&der, context, rng));
        let (before, after) = (signs_of(&of.row), signs_of(&twin.row));
        if is_suspect {
            // Without the word that gave it away, it is an ordinary certificate.
            if edit == Edit::ChangeWord
                && after.count() < before.count()
                && after.tool_names + after.empty_fields + after.tutorial_values == 0
            {
                return None;
            }
            // So it is without its extensions, unless its names tell.
            if edit == Edit::DropExtensions
                && after.tool_names + after.empty_fields / 2 + after.tutorial_values / 2 == 0
                && (of.family.is_none() || after.subject_attributes < 4 || after.count() > 0)
            {
                return None;
            }
            twin.suspect = Some(true);
            let keeps_names = matches!(edit, Edit::AddSan | Edit::AddKeyUsage);
            let still_pages = after.tool_names >= before.tool_names.max(1)
                || after.empty_fields >= 2
                || keeps_names && after.subject_attributes >= 4;
            twin.distinctive =
                of.distinctive.filter(|&pages| after.tutorial_values == 0 && (!pages || still_pages));
            twin.family = of.family.filter(|_| still_pages);
            return Some(twin);
        }
        let is_tools_name = after.tool_whole_name == 1 && after.is_ca != 0;
        // Self-issued, it may be a tool's by its whole name, a famous site's name or its empty fields.
        let may_be_a_tools = is_tools_name || after.brand_domain == 1 || after.empty_fields >= 2;
        twin.distinctive = (!(may_be_a_tools && after.is_self_issued())).then_some(false);
        twin.suspect = match edit {
            Edit::PlantToolWord if after.tool_names > 0 => after.is_self_issued().then_some(true),
            // Cobalt Strike leaves fields empty, which keytool's prompts do not allow.
            Edit::EmptyField if after.is_self_issued() => None,
            _ => twin.distinctive,
        };
        Some(twin)
    }
}
