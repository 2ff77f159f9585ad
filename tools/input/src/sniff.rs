//! Tells an input's kind from its start.

use crate::{
    capture::{decompress, is_capture},
    log::{Lines, Table},
    problem::Problem,
};
use anyhow::{Result, anyhow, bail};
use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
};

/// The start of a file, in which a title may stand before what tells its kind.
const SNIFFED: usize = 64 * 1024;
const SQLITE: &[u8] = b"SQLite format 3\0";

const UNKNOWN: &str = "not a certificate, capture, log or collector's database; a table needs a header that \
                       names its columns, as `zeek-cut -c` writes";

pub enum Content {
    Capture,
    Database,
    Der,
    /// Bare: base64 with no BEGIN line.
    Pem {
        is_bare: bool,
    },
    /// An array, a search's result, or objects over several lines.
    JsonDocument,
    Lines(Lines),
}

pub type Input<'a> = Box<dyn Read + Send + 'a>;

/// The input's kind, and its content: decompressed, and in UTF-8 if it is text.
pub fn open<'a>(input: impl Read + Send + 'a) -> Result<(Content, Input<'a>)> {
    let mut input = decompress(input)?;
    let (start, _) = peek(&mut input, |start| start.len() >= SQLITE.len())?;
    let binary = match start[..] {
        [] => bail!("the file is empty"),
        // 0x80 is BER's indefinite length, which PKCS #7 may have.
        [0x30, 0x80..=0x83, ..] => Some(Content::Der),
        _ if start.starts_with(SQLITE) => Some(Content::Database),
        _ => is_capture(&start).then_some(Content::Capture),
    };
    let input = Cursor::new(start).chain(input);
    if let Some(content) = binary {
        return Ok((content, Box::new(input)));
    }
    let mut input =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let (mut start, is_all) = peek(&mut input, |start| of_text(start, false).is_ok())?;
    let (content, skipped) = of_text(&start, is_all || start.len() >= SNIFFED)?;
    let end = line_end(&start) as u8;
    start.drain(..start.split_inclusive(|&byte| byte == end).take(skipped).map(<[u8]>::len).sum::<usize>());
    Ok((content, Box::new(Cursor::new(start).chain(input))))
}

/// Whether a file holds certificates that the rows of an ssl.log may refer to.
pub fn lists_certificates(path: &Path) -> bool {
    let mut start = Vec::new();
    _ = File::open(path).and_then(decompress).and_then(|file| file.take(4096).read_to_end(&mut start));
    memchr::memmem::find(&start, b"not_valid_before").is_some()
}

pub fn is_database(path: &Path) -> bool {
    let mut start = [0; SQLITE.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == SQLITE
}

/// The first bytes, and whether they are all. It waits for no more than it needs, so that a
/// pipeline's first line comes out at once.
fn peek(input: &mut dyn Read, is_enough: impl Fn(&[u8]) -> bool) -> io::Result<(Vec<u8>, bool)> {
    let (mut start, mut chunk) = (Vec::new(), vec![0; 4 * SNIFFED]);
    while start.len() < SNIFFED && !is_enough(&start) {
        match input.read(&mut chunk)? {
            0 => return Ok((start, true)),
            length => start.extend_from_slice(&chunk[..length]),
        }
    }
    Ok((start, false))
}

fn line_end(start: &[u8]) -> char {
    if !start.contains(&b'\n') && start.trim_ascii_end().contains(&b'\r') { '\r' } else { '\n' }
}

/// With the number of lines before its records. Until `is_final`, a line that may yet grow tells nothing.
fn of_text(start: &[u8], is_final: bool) -> Result<(Content, usize)> {
    let end = line_end(start);
    let text = String::from_utf8_lossy(&start[..start.len().min(SNIFFED)]);
    let lines = |table, skipped: usize| {
        let lines = Lines { table, skipped: skipped as u64, has_only_returns: end == '\r' };
        Ok((Content::Lines(lines), skipped))
    };
    let (mut declared, mut unknown) = (false, None);
    for (line, before) in text.split_inclusive(end).filter(|line| is_final || line.ends_with(end)).zip(0..) {
        let whole = line.trim_end_matches(['\n', '\r']);
        let line = whole.trim();
        match line.as_bytes() {
            [b'[', rest @ ..] if matches!(rest.trim_ascii(), [] | [b'{' | b']', ..]) => {
                return Ok((Content::JsonDocument, before));
            }
            [b'{', ..]
                if line.ends_with(['{', '[', ',']) && !line.ends_with("},") || is_search_result(line) =>
            {
                return Ok((Content::JsonDocument, before));
            }
            [b'{', ..] => return lines(Table::default(), 0),
            [b'<', b'?', ..] => bail!("XML is not read; save the certificates in it as PEM"),
            _ if line.starts_with("#separator") => declared = !line.ends_with([',', ';']) || line.len() < 13,
            // Without its separator's line whole, it has been through a spreadsheet.
            _ if line.starts_with("#fields") && (declared || !line[7..].starts_with([',', ';'])) => {
                return lines(Table::default(), 0);
            }
            _ if line.contains("{\"") && line.trim_end_matches(']').ends_with('}') => {
                return lines(Table::behind_prefix(), 0);
            }
            _ if line.contains("-----BEGIN") => return Ok((Content::Pem { is_bare: false }, 0)),
            _ if is_base64_certificate(line) => return Ok((Content::Pem { is_bare: true }, 0)),
            _ => match Table::of_header(whole) {
                Ok(table) => return lines(table, before + 1),
                Err(names) => {
                    unknown = unknown.or((names.len() > 1).then_some(Problem::NotUnderstood(names)))
                }
            },
        }
    }
    Err(unknown.map_or(anyhow!(UNKNOWN), Into::into))
}

/// Elasticsearch and Splunk answer with one object that holds all the records.
fn is_search_result(line: &str) -> bool {
    ["\"hits\":", "\"results\":"].iter().any(|key| line.contains(key))
        && ["{\"took\"", "{\"hits\"", "{\"_scroll_id\"", "{\"pit_id\"", "{\"preview\"", "{\"results\""]
            .iter()
            .any(|start| line.starts_with(start))
}

/// Every certificate starts with a long SEQUENCE, which base64 spells `MI`.
fn is_base64_certificate(line: &str) -> bool {
    let line = line.trim_matches('"');
    line.len() >= 60
        && line.starts_with("MI")
        && line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}
