//! Turns any shape into a certificate.

use super::{
    Shape, Shapes,
    encode::{self, KeyType, element, sequence},
    template::{Attributes, Expander, Pools},
};
use crate::Rng;
use leafscore_core::DAY;
use rand::{RngExt, seq::IndexedRandom};

/// notBefore of every shape falls in 2012 to 2029.
const STARTS: std::ops::Range<i64> = 1_325_376_000..1_893_456_000;
/// 9999-12-31 23:59:59.
const FOREVER: i64 = 253_402_300_799;

/// What an operator might do to a tool's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disguise {
    None,
    /// Every fixed word in the names becomes an ordinary one.
    Reworded,
    /// The issuer becomes a public CA's name.
    ForgedIssuer,
}

impl Shapes {
    pub fn sample(&self, shape: &Shape, rng: &mut Rng) -> Result<Vec<u8>, String> {
        self.sample_with(shape, Disguise::None, &Pools::new(), rng)
    }

    pub fn sample_with(
        &self,
        shape: &Shape,
        disguise: Disguise,
        real: &Pools,
        rng: &mut Rng,
    ) -> Result<Vec<u8>, String> {
        let layers = [shape.variant.choose(rng), Some(&shape.recipe), self.libraries.get(&shape.library)];
        let template =
            |key: &str| layers.iter().flatten().find_map(|recipe| recipe.get(key)).map(String::as_str);
        let required = |key: &str| template(key).ok_or(format!("it has no {key}"));
        let mut draw = Expander { pools: &self.pools, real, rng, subject: Vec::new() };

        for (label, value) in layout(&mut draw, required("subject")?, disguise)? {
            let value = draw.text(&value)?;
            draw.subject.push((label, value));
        }
        let issuer_template = match disguise {
            Disguise::ForgedIssuer => "{public_issuer}",
            _ => template("issuer").unwrap_or("self"),
        };
        // "self" has no label, so it is made into one that the layout can carry.
        let mut issuer = layout(&mut draw, &issuer_template.replace("self", "self="), disguise)?;
        let is_self_signed = issuer.first().is_some_and(|(label, _)| label == "self");
        if is_self_signed {
            issuer = draw.subject.clone();
        } else {
            for (_, value) in &mut issuer {
                *value = draw.text(value)?;
            }
        }
        let strings = draw.text(required("strings")?)?;
        let (subject, issuer) = (encode::name(&draw.subject, &strings)?, encode::name(&issuer, &strings)?);

        let mut start = draw.rng.random_range(STARTS);
        match draw.text(template("start").unwrap_or("now"))?.as_str() {
            "now" => {}
            "midnight" => start -= start % DAY,
            other => return Err(format!("{other:?} is no start")),
        }
        let end = match draw.text(required("days")?)?.as_str() {
            "forever" => FOREVER,
            days => start.saturating_add((number::<f64>(days)? * DAY as f64) as i64),
        };
        let serial = draw.text(required("serial")?)?;
        let serial = match serial.split_once(':') {
            Some((kind @ ("bits" | "top"), bits)) => {
                encode::random_integer(draw.rng, number(bits)?, kind == "top")
            }
            _ if serial == "time" => encode::integer(&start.to_be_bytes()),
            _ => encode::integer(&number::<u64>(&serial)?.to_be_bytes()),
        };

        let mut optional = |key| template(key).map(|template| draw.text(template)).transpose();
        let key = KeyType::parse(&optional("key")?.ok_or("it has no key")?)?;
        let signer = optional("signer")?.map_or(Ok(key), |signer| KeyType::parse(&signer))?;
        let digest = optional("digest")?;
        let version: u8 = optional("version")?.map_or(Ok(3), |version| number(&version))?;
        let [algorithm, signature] = signer.signature(digest.as_deref(), draw.rng)?;

        let key_id = encode::random_bytes(draw.rng, 20);
        let authority_key_id =
            if is_self_signed { key_id.clone() } else { encode::random_bytes(draw.rng, 20) };
        let mut extensions = Vec::new();
        for spec in
            draw.choose(required("extensions")?)?.split(';').map(str::trim).filter(|spec| !spec.is_empty())
        {
            let (label, values) = spec.split_once('=').unwrap_or((spec, ""));
            let spec = format!("{label}={}", draw.text(values)?);
            extensions.extend(encode::extension(&spec, [&key_id, &authority_key_id], &issuer)?);
        }

        let mut signed = Vec::new();
        if version > 1 {
            signed.extend(element(0xa0, &encode::integer(&[version - 1])));
        }
        let validity = sequence(&[&encode::time(start)?, &encode::time(end)?]);
        signed.extend(
            [serial, algorithm.clone(), issuer, validity, subject, key.public_key(draw.rng)].concat(),
        );
        if version > 2 && !extensions.is_empty() {
            signed.extend(element(0xa3, &sequence(&[&extensions])));
        }
        Ok(sequence(&[&sequence(&[&signed]), &algorithm, &signature]))
    }
}

fn layout(draw: &mut Expander<'_>, template: &str, disguise: Disguise) -> Result<Attributes, String> {
    let mut attributes = draw.layout(template)?;
    for (label, value) in attributes.iter_mut().filter(|_| disguise == Disguise::Reworded) {
        let is_fixed = !value.is_empty() && (!value.contains('{') || value.contains("{brand_"));
        let pools = [
            ("C", "country"),
            ("ST", "state"),
            ("L", "city"),
            ("O", "company"),
            ("OU", "unit"),
            ("CN", "public_host"),
        ];
        if let Some((_, pool)) = pools.iter().find(|pool| is_fixed && pool.0 == label) {
            *value = format!("{{{pool}}}");
        }
    }
    Ok(attributes)
}

fn number<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("{text:?} is not a number in range"))
}
