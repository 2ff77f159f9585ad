//! The IMDA report's CSV: a chain as JSON, a JA3 string, and a count.

use super::{Event, Evidence, MAX_LINE, Printed, Record, Spelling, Visit, decode_chain, time};
use serde_json::Value;
use std::{
    cell::Cell,
    io::{self, Read},
    ops::ControlFlow,
};

const LABELS: [&str; 6] = ["C", "ST", "L", "O", "OU", "CN"];
/// Parsing the JSON is most of the work, and most rows repeat an earlier chain.
const REMEMBERED_CHAINS: u32 = 32_768;

fn is_chain_column(cell: &str) -> bool {
    let cell = cell.trim().trim_matches('"').to_ascii_lowercase();
    !cell.contains(['{', '['])
        && cell.split_whitespace().count() <= 3
        && (cell.contains("cert") || cell == "chain")
}

/// The separator, if the line is the header.
pub fn separator(line: &str) -> Option<u8> {
    let is_header = |separator: &u8| {
        let cells = || line.split(char::from(*separator));
        cells().any(is_chain_column)
            && cells().any(|cell| {
                !is_chain_column(cell)
                    && ["ja3", "count"].iter().any(|name| cell.to_ascii_lowercase().contains(name))
            })
    };
    [b',', b';', b'\t', b'|'].into_iter().find(is_header)
}

/// Fails a row that never ends, as after a stray quote, before it takes all memory.
struct Bounded<'a>(&'a mut dyn Read, &'a Cell<usize>);

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.get() > MAX_LINE {
            return Err(io::Error::other("a row is longer than 4 MiB: a quote may be left open"));
        }
        self.0.read(buffer).inspect(|length| self.1.set(self.1.get() + length))
    }
}

pub fn read(input: &mut dyn Read, separator: u8, visit: &mut Visit<'_>) -> anyhow::Result<ControlFlow<()>> {
    let since_last_row = Cell::new(0);
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(Bounded(input, &since_last_row));
    let mut known = schnellru::LruMap::<[u64; 2], _>::new(schnellru::ByLength::new(REMEMBERED_CHAINS));
    let hashers = [ahash::RandomState::new(), ahash::RandomState::new()];
    let (mut row, mut columns) = (csv::ByteRecord::new(), None);
    while reader.read_byte_record(&mut row)? {
        since_last_row.set(0);
        let line = row.position().map_or(0, csv::Position::line);
        let cell = |column: usize| row.get(column).unwrap_or_default().trim_ascii();
        let Some((chain, count)) =
            columns.filter(|&(chain, _)| cell(chain).starts_with(b"[") || cell(chain).starts_with(b"{"))
        else {
            let names: Vec<String> =
                row.iter().map(|cell| String::from_utf8_lossy(cell).to_ascii_lowercase()).collect();
            if self::separator(&names.join(",")).is_some() {
                columns = names
                    .iter()
                    .position(|name| is_chain_column(name))
                    .map(|chain| (chain, names.iter().position(|name| name.contains("count"))));
            } else if columns.is_some()
                && names.iter().any(|cell| !cell.trim().is_empty())
                && visit(Event::BadLine(line, "the chain is not JSON".into())).is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
            continue;
        };
        let key = hashers.each_ref().map(|hasher| hasher.hash_one(cell(chain)));
        let evidence = known
            .get_or_insert_fallible(key, || parse_chain(&String::from_utf8_lossy(cell(chain))))
            .map(|evidence| evidence.cloned());
        let event = match (evidence, parse_count(count.map(cell).unwrap_or_default())) {
            (Ok(Some(evidence)), Ok(count)) => Event::Record(Record { count, ..Record::new(line, evidence) }),
            (Ok(None), _) => continue,
            (Err(problem), _) | (_, Err(problem)) => Event::BadLine(line, problem),
        };
        if visit(event).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// A whole number, perhaps with a spreadsheet's thousands separators, `.0` or exponent.
fn parse_count(cell: &[u8]) -> Result<u64, String> {
    let text = String::from_utf8_lossy(cell);
    let whole = [".0", ".00", ",0", ",00"].iter().find_map(|zero| text.strip_suffix(zero)).unwrap_or(&text);
    let mut groups = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next().unwrap_or_default();
    let digits =
        groups.try_fold(first.to_owned(), |digits, group| (group.len() == 3).then(|| digits + group));
    let scientific =
        text.parse::<f64>().ok().filter(|number| text.contains(['e', 'E']) && number.fract() == 0.0);
    match scientific.map(|number| number.to_string()).or(digits).map(|digits| digits.parse::<u32>()) {
        _ if text.is_empty() => Ok(1),
        Some(Ok(count)) => Ok(count.into()),
        _ => Err(format!("the count {text:?} is not a whole number")),
    }
}

fn parse_chain(json: &str) -> Result<Evidence<'static>, String> {
    let chain: Value =
        serde_json::from_str(json).map_err(|error| format!("the chain is not JSON: {error}"))?;
    let leaf = chain.get(0).unwrap_or(&chain);
    if let Some(chain) = chain.as_array().filter(|_| leaf.is_string()) {
        return decode_chain(chain.iter().filter_map(Value::as_str));
    }
    let get = |key: &str| member(leaf, &format!("TLSServerCert{key}")).or_else(|| member(leaf, key));
    let name = |role: &str| {
        if let Some(whole) = get(role).and_then(Value::as_str) {
            return Some((whole.to_owned(), Spelling::Suricata));
        }
        let value = |label: &str| {
            let value = get(&format!("{role}_{label}")).or_else(|| member(get(role)?, label))?;
            Some(format!(
                "{label}={}",
                leafscore_core::logged::escape(
                    value.get(0).unwrap_or(value).as_str().filter(|text| !text.is_empty())?
                )
            ))
        };
        let attributes: Vec<String> = LABELS.into_iter().filter_map(value).collect();
        let is_given = !attributes.is_empty() || get(role).or_else(|| get(&format!("{role}_CN"))).is_some();
        is_given.then(|| (attributes.join(","), Spelling::Unordered))
    };
    let date = |key| match get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(value) => value
            .as_f64()
            .map_or_else(
                || time::parse(value.as_str().unwrap_or_default()),
                |number| Ok(time::from_number(number)),
            )
            .map(|time| Some(time::seconds(time))),
    };
    let ((subject, spelling), (issuer, _)) = name("Subject")
        .zip(name("Issuer"))
        .ok_or("the chain's first object lacks TLSServerCertSubject or TLSServerCertIssuer")?;
    Ok(Evidence::Fields(Printed {
        subject: subject.into(),
        issuer: issuer.into(),
        spelling,
        serial: None,
        not_before: date("IssuedDate")?,
        not_after: date("ExpiryDate")?,
    }))
}

fn member<'v>(object: &'v Value, key: &str) -> Option<&'v Value> {
    object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}
