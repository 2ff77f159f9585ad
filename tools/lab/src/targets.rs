//! Certificates to rows of the training matrix.

use crate::{
    Error, Rng, context,
    corpus::{Example, Kind},
    edits::Edit,
    feature_sets::place,
    logged::with_gaps,
    shapes::{Context, Disguise, Pools, Shape, Shapes, Tier},
};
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
/// The shares of rows that get a twin with one edit.
const EDITED_TOOLS: f64 = 0.5;
const EDITED_ORDINARY: f64 = 0.4;

/// The features that decide what a row teaches, which are extracted whatever the forests use.
pub(crate) const SIGNS: [&str; 16] = [
    "unfilled_values",
    "tutorial_values",
    "empty_fields",
    "tool_fields",
    "tool_names",
    "brand_domain",
    "brand_organization",
    "subject_attributes",
    "self_issued",
    "issuer_placeholders",
    "issuer_own_words",
    "outside_unnamed",
    "plainly_public",
    "tool_whole_name",
    "is_ca",
    "host_is_providers",
];

/// The values of [`SIGNS`].
struct Signs {
    unfilled: i16,
    tutorial: i16,
    empty: i16,
    tool_fields: i16,
    tool_names: i16,
    has_brand_domain: bool,
    has_brand_organization: bool,
    attributes: i16,
    is_self_issued: bool,
    has_odd_issuer: bool,
    is_outside_unnamed: bool,
    is_plainly_public: bool,
    is_a_providers: bool,
    /// The name is a tool's and nothing else, and nothing shows that an ordinary program made it.
    is_a_tools_name: bool,
}

impl Signs {
    fn of(row: &Row) -> Self {
        static PLACES: LazyLock<[usize; SIGNS.len()]> = LazyLock::new(|| SIGNS.map(place));
        let [
            unfilled,
            tutorial,
            empty,
            tool_fields,
            tool_names,
            domain,
            organization,
            attributes,
            own,
            placeholders,
            words,
            outside,
            public,
            whole,
            is_ca,
            is_providers,
        ] = PLACES.map(|place| row[place]);
        Self {
            unfilled,
            tutorial,
            empty,
            tool_fields,
            tool_names,
            has_brand_domain: domain == 1,
            has_brand_organization: organization == 1,
            attributes,
            is_self_issued: own == 1,
            has_odd_issuer: placeholders > 0 || words == 0,
            is_outside_unnamed: outside == 1,
            is_plainly_public: public == 1,
            is_a_providers: is_providers == 1,
            is_a_tools_name: whole == 1 && own == 1 && is_ca != 0,
        }
    }

    fn count(&self) -> i16 {
        self.tutorial
            + self.empty
            + self.tool_fields
            + i16::from(self.has_brand_domain)
            + i16::from(self.has_brand_organization)
    }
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
    ) -> Result<Vec<Target<'s>>, Error> {
        let (is_benign, is_malicious) = (shape.verdict == Tier::Benign, shape.verdict == Tier::Malicious);
        let is_used = shape.verdict != Tier::Unjudged && !(self.is_for_logs && shape.needs_extensions);
        let mut targets = Vec::new();
        for _ in 0..if is_used { count } else { 0 } {
            let is_forged = is_malicious && rng.random_bool(FORGED_SHARE);
            let disguise = if is_forged { Disguise::ForgedIssuer } else { Disguise::None };
            let der = self
                .shapes
                .sample_with(shape, disguise, real, rng)
                .map_err(|problem| Error::at(&shape.name, problem))?;
            let row = self.row(&der, shape.context, rng);
            let signs = Signs::of(&row);
            // A real site may have an odd name. Only the signatures tell, and a log has none.
            let is_doubtful = is_forged && signs.tool_names == 0 && signs.empty < 4;
            if is_doubtful
                && self.is_for_logs
                && signs.empty < 2
                && (signs.count() > 0 || signs.attributes < 4)
            {
                continue;
            }
            let target = Target {
                suspect: Some(!is_benign),
                distinctive: Some(is_malicious || shape.pages_outside && signs.is_outside_unnamed)
                    .filter(|_| !is_doubtful),
                phishing: is_benign.then_some(false),
                improvised: Some(signs.is_self_issued || shape.improvised)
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
            let signs = Signs::of(&target.row);
            if copy == 0 && example.kind != Kind::PrivateC2 {
                target.phishing = Some(example.kind == Kind::Phishing && !signs.is_a_providers);
            }
            match example.kind {
                // OpenSSL's defaults are no one's in particular: only the setting tells.
                Kind::PrivateC2 if signs.unfilled >= 2 => {}
                Kind::PrivateC2 => {
                    (target.suspect, target.improvised) = (Some(true), Some(true));
                    target.distinctive = self.is_distinctive(example, &signs);
                    target.family = example
                        .family
                        .as_deref()
                        .filter(|_| target.distinctive == Some(true) && signs.tutorial == 0);
                }
                Kind::Phishing | Kind::PublicC2 => {}
                // The forests for C2 are not asked about most of these, and need only a few.
                _ if (signs.is_plainly_public || example.kind == Kind::LongTail) && rng.random_bool(0.8) => {}
                _ => {
                    (target.suspect, target.distinctive) = (Some(false), Some(false));
                    // No one has labelled these CAs, so those that look improvised teach nothing.
                    let is_unclear =
                        !signs.is_self_issued && (signs.has_odd_issuer || example.kind == Kind::Tor);
                    target.improvised = Some(signs.is_self_issued).filter(|_| !is_unclear);
                }
            }
            targets.extend(self.edited(example.der(), &target, Context::Any, rng));
            targets.push(target);
        }
        targets
    }

    /// Whether a real C2 certificate should page. `None` leaves it to the shapes.
    fn is_distinctive(&self, example: &Example, signs: &Signs) -> Option<bool> {
        let mut of_family =
            self.shapes.all.iter().filter(|shape| shape.family.is_some() && shape.family == example.family);
        let is_shared =
            of_family.clone().next().is_some() && of_family.all(|shape| shape.verdict != Tier::Malicious);
        match signs.tutorial {
            2.. => Some(signs.is_outside_unnamed),
            _ if is_shared || signs.tool_fields == 0 && signs.empty < 2 && signs.count() > 0 => None,
            _ => Some(true),
        }
    }

    /// A twin of a row with one small edit, now and then.
    fn edited<'t>(
        &self,
        der: &[u8],
        original: &Target<'t>,
        context: Context,
        rng: &mut Rng,
    ) -> Option<Target<'t>> {
        let is_suspect = original.suspect?;
        let (share, edits) = if is_suspect {
            (EDITED_TOOLS, &Edit::OF_A_TOOL[..])
        } else {
            (
                EDITED_ORDINARY,
                &[Edit::PlantToolWord, Edit::PlantToolWord, Edit::EmptyField, Edit::PlantBrand][..],
            )
        };
        let edit = *edits.choose(rng).filter(|_| rng.random_bool(share))?;
        let der = edit.apply(der, self.shapes, rng)?;
        let mut twin = Target::of(self.row(&der, context, rng));
        let (before, after) = (Signs::of(&original.row), Signs::of(&twin.row));
        if is_suspect {
            // Without the word that gave it away, it is an ordinary certificate.
            if edit == Edit::ChangeWord
                && after.count() < before.count()
                && after.tool_names + after.empty + after.tutorial == 0
            {
                return None;
            }
            // So it is without its extensions, unless its names tell.
            if edit == Edit::DropExtensions
                && after.tool_names + after.empty / 2 + after.tutorial / 2 == 0
                && (original.family.is_none() || after.attributes < 4 || after.count() > 0)
            {
                return None;
            }
            twin.suspect = Some(true);
            let keeps_names = matches!(edit, Edit::AddSan | Edit::AddKeyUsage);
            let still_pages = after.tool_names >= before.tool_names.max(1)
                || after.empty >= 2
                || keeps_names && after.attributes >= 4;
            twin.distinctive =
                original.distinctive.filter(|&pages| after.tutorial == 0 && (!pages || still_pages));
            twin.family = original.family.filter(|_| still_pages);
            return Some(twin);
        }
        let imitates_a_site = after.has_brand_domain && after.is_self_issued;
        twin.distinctive =
            (!after.is_a_tools_name && !imitates_a_site && (after.empty < 2 || !after.is_self_issued))
                .then_some(false);
        twin.suspect = match edit {
            Edit::PlantToolWord if after.tool_names > 0 => after.is_self_issued.then_some(true),
            // Cobalt Strike leaves fields empty, which keytool's prompts do not allow.
            Edit::EmptyField if after.is_self_issued => None,
            _ => twin.distinctive,
        };
        Some(twin)
    }
}
