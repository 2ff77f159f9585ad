//! The IMDA report's CSV: a chain as JSON, a JA3 string, and a count.

use super::keys::{Column, Dialect, Key};
use crate::{certificates::decode_chain, problem::Problem, record::Evidence, time};
use leafscore_core::logged::{Printed, Spelling, escape};
use schnellru::{ByLength, LruMap};
use serde_json::Value;

const LABELS: [&str; 6] = ["C", "ST", "L", "O", "OU", "CN"];
const REMEMBERED_CHAINS: u32 = 100_000;
/// A larger chain is parsed each time, which bounds the memory.
const REMEMBERED_BYTES: usize = 8 * 1024;

/// What each column means, if the names are those of such a file.
pub fn columns(names: &[String]) -> Option<Vec<Option<Column>>> {
    let names: Vec<String> = names.iter().map(|name| name.to_ascii_lowercase()).collect();
    let is_chain = |name: &String| {
        !name.contains(['{', '['])
            && name.split_whitespace().count() <= 3
            && (name.contains("cert") || name == "chain")
    };
    let chain = names.iter().position(is_chain)?;
    let other = |part: &str| names.iter().position(|name| name.contains(part) && !is_chain(name));
    other("count").or(other("ja3"))?;
    let meaning = |place| match place {
        _ if place == chain => Some(Key::Described),
        _ => (Some(place) == other("count")).then_some(Key::Count),
    };
    let column = |key| Column { key, dialect: Dialect::Any, rank: 0, name: "" };
    Some((0..names.len()).map(|place| meaning(place).map(column)).collect())
}

/// Parsing the JSON is most of the work, and most rows repeat an earlier chain.
pub struct Chains {
    known: LruMap<[u64; 2], Evidence<'static>>,
    hashers: [ahash::RandomState; 2],
}

impl Default for Chains {
    fn default() -> Self {
        Self { known: LruMap::new(ByLength::new(REMEMBERED_CHAINS)), hashers: Default::default() }
    }
}

impl Chains {
    pub fn read(&mut self, json: &str) -> Result<Evidence<'static>, Problem> {
        let key = self.hashers.each_ref().map(|hasher| hasher.hash_one(json));
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        let evidence = parse_chain(json)?;
        if json.len() <= REMEMBERED_BYTES {
            self.known.insert(key, evidence.clone());
        }
        Ok(evidence)
    }
}

fn parse_chain(json: &str) -> Result<Evidence<'static>, Problem> {
    let chain: Value = serde_json::from_str(json)
        .map_err(|error| Problem::Json(format!("the chain is not JSON: {error}")))?;
    let leaf = chain.get(0).unwrap_or(&chain);
    if let Some(chain) = chain.as_array().filter(|_| leaf.is_string()) {
        return decode_chain(chain.iter().filter_map(Value::as_str));
    }
    let short = |key: &str| key.to_ascii_lowercase().trim_start_matches("tlsservercert").to_owned();
    let members: ahash::AHashMap<_, _> =
        leaf.as_object().into_iter().flatten().map(|(key, value)| (short(key), value)).collect();
    let get = |key: &str| members.get(&key.to_ascii_lowercase()).copied();
    let name = |role: &str| {
        if let Some(whole) = get(role).and_then(Value::as_str) {
            return Some((whole.to_owned(), Spelling::Suricata));
        }
        let value = |label: &str| {
            let value = get(&[role, label].join("_")).or_else(|| member(get(role)?, label))?;
            let text = value.get(0).unwrap_or(value).as_str().filter(|text| !text.is_empty())?;
            Some(format!("{label}={}", escape(text)))
        };
        let attributes: Vec<String> = LABELS.into_iter().filter_map(value).collect();
        let is_given = !attributes.is_empty() || get(role).or_else(|| get(&format!("{role}_CN"))).is_some();
        is_given.then(|| (attributes.join(","), Spelling::Unordered))
    };
    let date = |key| match get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Number(number)) => Ok(number.as_f64().map(time::from_number)),
        Some(value) => time::parse(value.as_str().unwrap_or_default()).map(Some),
    };
    let ((subject, spelling), (issuer, _)) = name("Subject")
        .zip(name("Issuer"))
        .ok_or(Problem::NoName("TLSServerCertSubject and TLSServerCertIssuer"))?;
    Ok(Evidence::Fields(Printed {
        subject: subject.into(),
        issuer: issuer.into(),
        spelling,
        serial: None,
        not_before: date("IssuedDate")?.map(time::seconds),
        not_after: date("ExpiryDate")?.map(time::seconds),
    }))
}

fn member<'v>(object: &'v Value, key: &str) -> Option<&'v Value> {
    object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}
