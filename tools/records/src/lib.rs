//! Every input as one stream of records. The kind of a file is told from its content.

mod certificates;
pub mod follow;
mod imda;
mod json;
pub mod labels;
mod record;
mod scorer;
mod time;
mod zeek;

pub use leafscore_core::logged::{Printed, Spelling};
pub use record::{Evidence, Record};
pub use scorer::Scorer;

use leafscore_capture::{CaptureFile, Item, Tracker};
use leafscore_core::Hidden;
use std::{
    io::{self, BufRead, BufReader, Read},
    net::SocketAddr,
    ops::ControlFlow,
};

/// A record with a post-quantum chain takes a twentieth of this.
const MAX_LINE: usize = 4 * 1024 * 1024;
/// The start of a file, in which a title may stand before what tells its kind.
const SNIFFED: usize = 16 * 1024;

#[expect(clippy::large_enum_variant, reason = "nearly every event is a record")]
pub enum Event<'a> {
    Record(Record<'a>),
    /// The line's number and what is wrong with it. Reading goes on.
    BadLine(u64, String),
    /// All that has arrived is read, and more may be a while.
    Idle,
}

pub type Visit<'v> = dyn FnMut(Event<'_>) -> ControlFlow<()> + 'v;
/// Reads the input by its path, once it has turned out to be the collector's database.
pub type ReadDatabase<'r> = dyn Fn(&mut Visit<'_>) -> anyhow::Result<ControlFlow<()>> + 'r;

/// Reads a capture, a log, certificates, or the collector's database, gzipped or not.
pub fn read(
    input: &mut dyn Read,
    read_database: &ReadDatabase<'_>,
    visit: &mut Visit<'_>,
) -> anyhow::Result<ControlFlow<()>> {
    let (start, mut input) = peek(input, |start| start.len() >= 16)?;
    match start[..] {
        [] => anyhow::bail!("the file is empty"),
        [0x1f, 0x8b, ..] => read_plain(&mut flate2::read::MultiGzDecoder::new(input), read_database, visit),
        _ => read_plain(&mut input, read_database, visit),
    }
}

fn read_plain(
    input: &mut dyn Read,
    read_database: &ReadDatabase<'_>,
    visit: &mut Visit<'_>,
) -> anyhow::Result<ControlFlow<()>> {
    let (start, mut input) = peek(input, |start| start.len() >= 16)?;
    match start[..] {
        [0xd4 | 0x4d | 0x34, _, 0xb2, 0xa1, ..] | [0xa1, 0xb2, ..] | [0x0a, 0x0d, 0x0d, 0x0a, ..] => {
            read_packets(&mut input, visit)
        }
        [0x30, 0x81..=0x83, ..] => certificates::read_der(&mut input, visit),
        _ if start.starts_with(b"SQLite format 3") => read_database(visit),
        _ => read_text(
            &mut encoding_rs_io::DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .strip_bom(true)
                .build(input),
            visit,
        ),
    }
}

#[derive(Clone, Copy)]
enum Text {
    Json,
    /// An array, or objects over several lines.
    SpreadJson,
    ZeekTsv,
    Imda {
        separator: u8,
    },
    Pem,
}

fn read_text(input: &mut dyn Read, visit: &mut Visit<'_>) -> anyhow::Result<ControlFlow<()>> {
    let (start, input) = peek(input, |start| {
        (start.contains(&b'\n') || start.trim_ascii_end().contains(&b'\r')) && sniff(start).is_some()
    })?;
    let mut input = BufReader::with_capacity(64 * 1024, input);
    let mut zeek = zeek::Tsv::default();
    let has_only_returns = !start.contains(&b'\n') && start.trim_ascii_end().contains(&b'\r');
    let end = if has_only_returns { b'\r' } else { b'\n' };
    match sniff(&start) {
        Some(Text::SpreadJson) => anyhow::bail!(
            "JSON must have one record to a line: convert it with `jq -c 'arrays[] // objects'`"
        ),
        Some(Text::Json) => each_line(&mut input, end, visit, json::parse),
        Some(Text::ZeekTsv) => each_line(&mut input, end, visit, |number, line| zeek.parse(number, line)),
        Some(Text::Imda { separator }) => imda::read(&mut input, separator, visit),
        Some(Text::Pem) => certificates::read_pem(&mut input, visit),
        None => anyhow::bail!(
            "not a certificate, capture, Zeek log, EVE log, certificate CSV or collector's database"
        ),
    }
}

fn sniff(start: &[u8]) -> Option<Text> {
    String::from_utf8_lossy(start).split(['\n', '\r']).map(str::trim_start).find_map(|line| match line {
        _ if matches!(line.trim_end(), "{" | "[") || line.starts_with("[{") => Some(Text::SpreadJson),
        _ if line.starts_with('{') => Some(Text::Json),
        _ if line.starts_with("#separator") || line.starts_with("#fields") => Some(Text::ZeekTsv),
        _ if line.contains("-----BEGIN") => Some(Text::Pem),
        _ => imda::separator(line).map(|separator| Text::Imda { separator }),
    })
}

/// The input's first bytes, and the whole input again. It waits for no more than it needs, so
/// that a pipeline's first line comes out at once.
fn peek(input: &mut dyn Read, is_enough: impl Fn(&[u8]) -> bool) -> io::Result<(Vec<u8>, impl Read)> {
    let (mut start, mut chunk) = (Vec::new(), [0; 4096]);
    while start.len() < SNIFFED && !is_enough(&start) {
        match input.read(&mut chunk)? {
            0 => break,
            length => start.extend_from_slice(&chunk[..length]),
        }
    }
    Ok((start.clone(), io::Cursor::new(start).chain(input)))
}

fn each_line<R: Read>(
    input: &mut BufReader<R>,
    end: u8,
    visit: &mut Visit<'_>,
    mut parse: impl for<'l> FnMut(u64, &'l str) -> Result<Option<Record<'l>>, String>,
) -> anyhow::Result<ControlFlow<()>> {
    let mut bytes = Vec::new();
    for number in 1.. {
        if memchr::memchr(end, input.buffer()).is_none() && visit(Event::Idle).is_break() {
            return Ok(ControlFlow::Break(()));
        }
        bytes.clear();
        if input.by_ref().take(MAX_LINE as u64).read_until(end, &mut bytes)? == 0 {
            break;
        }
        let line = bstr::ByteSlice::to_str_lossy(&bytes[..]);
        let parsed = match line.trim_end_matches(['\n', '\r']).trim_start_matches('\u{feff}') {
            _ if bytes.len() == MAX_LINE && bytes.last() != Some(&end) => {
                input.skip_until(end).map(|_| Err("the line is longer than 4 MiB".into()))?
            }
            line if line.trim_ascii().is_empty() => continue,
            line => parse(number, line),
        };
        let event = parsed
            .transpose()
            .map(|parsed| parsed.map_or_else(|problem| Event::BadLine(number, problem), Event::Record));
        if event.is_some_and(|event| visit(event).is_break()) {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

fn read_packets(input: &mut dyn Read, visit: &mut Visit<'_>) -> anyhow::Result<ControlFlow<()>> {
    let mut pass_on = |tracker: &mut Tracker| {
        tracker.finished().drain(..).try_for_each(|mut connection| {
            connection.decrypt();
            visit(Event::Record(Record::of_connection(&connection)))
        })
    };
    let (mut tracker, mut file) = (Tracker::default(), CaptureFile::open(input)?);
    loop {
        let outcome = file.read_some(|item| match item {
            Item::Packet(packet) => tracker.add(&packet),
            // Secrets that cannot be read leave their connections hidden, as the records then say.
            Item::Secrets(key_log) => _ = tracker.add_secrets(key_log),
        });
        let is_over = !matches!(outcome, Ok(1..));
        if is_over {
            tracker.finish_all();
        }
        let flow = pass_on(&mut tracker);
        if is_over || flow.is_break() {
            return Ok(outcome.map(|_| flow)?);
        }
    }
}

/// Why a log's connection has no certificate.
fn why_hidden(version: Option<&str>, is_resumed: bool) -> Hidden {
    match version {
        Some(version) if version.contains("1.3") || version.contains("v13") => Hidden::Tls13,
        _ if is_resumed => Hidden::Resumed,
        _ => Hidden::Incomplete,
    }
}

fn endpoint(address: Option<&str>, port: Option<u16>) -> Option<SocketAddr> {
    Some(SocketAddr::new(address?.parse().ok()?, port?))
}

fn decode_chain<'t>(certificates: impl Iterator<Item = &'t str>) -> Result<Evidence<'static>, String> {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let chain = certificates.map(|text| BASE64_STANDARD.decode(text)).collect::<Result<_, _>>();
    chain.map(Evidence::Whole).map_err(|error| format!("a certificate is not base64: {error}"))
}
