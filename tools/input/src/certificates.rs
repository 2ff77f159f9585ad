//! PEM, DER, PKCS #7 and bare base64: one certificate, a chain, a bundle, or a tool's output.

use crate::{
    event::{Event, Sink},
    problem::{MAX_LINE, Problem},
    record::{Evidence, Record},
};
use anyhow::{Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use bstr::ByteSlice;
use leafscore_core::{
    Chain,
    x509::{
        Certificate,
        der::{Element, Elements, OID},
        raw_subject,
    },
};
use std::io::{BufRead, BufReader, Read};

const MAX_DER: usize = 64 * 1024 * 1024;
/// 1.2.840.113549.1.7.2
const SIGNED_DATA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02";
const FIRST_TAGGED: u8 = 0xa0;

/// Gathers each certificate with those after it that name themselves as its issuers.
struct Chains<'c> {
    line: u64,
    chain: Chain,
    found: usize,
    sink: &'c Sink<'c>,
}

impl<'c> Chains<'c> {
    fn new(sink: &'c Sink<'c>) -> Self {
        Self { line: 0, chain: Chain::default(), found: 0, sink }
    }

    /// Returns whether the element is a certificate or PKCS #7.
    fn add_element(&mut self, line: u64, element: Element<'_>) -> Result<bool> {
        if let Some(certificates) = signed_data(element) {
            self.end()?;
            leaves_first(certificates).into_iter().try_for_each(|der| self.add(line, der))?;
        } else if Certificate::parse(element.raw)
            .is_some_and(|parsed| parsed.not_after.or(parsed.not_before).is_some())
        {
            self.add(line, element.raw)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn add(&mut self, line: u64, der: &[u8]) -> Result<()> {
        let last = self.chain.iter().last().and_then(issuer);
        if last.is_none() || last != raw_subject(der) || self.chain.len() == Chain::MAX_LENGTH {
            self.end()?;
            self.line = line;
        }
        self.chain.push(der);
        self.found += 1;
        Ok(())
    }

    /// Goes by the content, since labels vary. What follows the first element is OpenSSL's trust settings.
    fn add_block(&mut self, block: Block) -> Result<()> {
        let Ok(der) = BASE64.decode(&block.base64) else { return self.refuse(&block, Problem::Base64) };
        match Elements(&der).next() {
            Some(element) if self.add_element(block.line, element)? => Ok(()),
            // It is there to be judged, and the verdict will say that it is malformed.
            _ if block.claims_certificate => self.add(block.line, &der),
            _ => Ok(()),
        }
    }

    fn refuse(&mut self, block: &Block, problem: Problem) -> Result<()> {
        self.found += usize::from(block.claims_certificate);
        if block.claims_certificate { Event::BadLine(block.line, problem).send(self.sink) } else { Ok(()) }
    }

    fn end(&mut self) -> Result<()> {
        match std::mem::take(&mut self.chain) {
            chain if chain.is_empty() => Ok(()),
            chain => Event::Record(Record::new(self.line, Evidence::whole(chain))).send(self.sink),
        }
    }
}

/// The encoded issuer, unless the certificate issued itself.
fn issuer(der: &[u8]) -> Option<&[u8]> {
    Certificate::parse(der).filter(|parsed| !parsed.is_self_issued()).map(|parsed| parsed.issuer.raw)
}

/// The certificates of PKCS #7, byte for byte: a parser that encodes them again would change their hashes.
fn signed_data(element: Element<'_>) -> Option<Vec<&[u8]>> {
    let mut parts = element.children();
    parts.next().filter(|kind| kind.tag == OID && kind.content == SIGNED_DATA)?;
    let set = parts.next()?.children().next()?.children().find(|part| part.tag == FIRST_TAGGED)?;
    Some(set.children().map(|certificate| certificate.raw).collect())
}

/// PKCS #7 holds a set in any order. This puts each leaf before its issuers.
fn leaves_first(set: Vec<&[u8]>) -> Vec<&[u8]> {
    let by_subject: ahash::AHashMap<_, _> =
        set.iter().filter_map(|&der| Some((raw_subject(der)?, der))).collect();
    let parent = |der: &&[u8]| by_subject.get(issuer(der)?).copied();
    let parents: ahash::AHashSet<&[u8]> = set.iter().filter_map(parent).collect();
    let chain = |leaf| std::iter::successors(Some(leaf), parent).take(Chain::MAX_LENGTH);
    let ordered = set.iter().copied().filter(|der| !parents.contains(der)).flat_map(chain);
    // Certificates that sign each other have no leaf.
    let placed: ahash::AHashSet<&[u8]> = ordered.clone().collect();
    ordered.chain(set.iter().copied().filter(|der| !placed.contains(der))).collect()
}

pub fn read_der(input: &mut dyn Read, sink: &Sink<'_>) -> Result<()> {
    let mut bytes = Vec::new();
    ensure!(input.take(MAX_DER as u64).read_to_end(&mut bytes)? < MAX_DER, "a DER file is limited to 64 MiB");
    let (mut elements, mut chains) = (Elements(&bytes), Chains::new(sink));
    let mut is_known = true;
    while is_known && let Some(element) = elements.next() {
        is_known = chains.add_element(0, element)?;
    }
    chains.end()?;
    ensure!(is_known, "this DER is not a certificate; convert PKCS #12 to PEM with `openssl pkcs12 -nokeys`");
    let offset = bytes.len() - elements.0.len();
    ensure!(elements.0.trim_ascii().is_empty(), "the certificate at byte offset {offset} is cut short");
    Ok(())
}

struct Block {
    line: u64,
    claims_certificate: bool,
    base64: String,
}

impl Block {
    /// Whether bare base64 has reached the length that its first bytes declare.
    fn is_whole(&self) -> bool {
        match self.base64.get(..8).and_then(|start| BASE64.decode(start).ok()).as_deref() {
            Some(&[_, 0x82, high, low, ..]) => {
                3 * self.base64.len() >= 4 * (4 + usize::from(u16::from_be_bytes([high, low])))
            }
            _ => false,
        }
    }
}

/// Private keys are passed over unread.
pub fn read_pem(input: &mut BufReader<impl Read>, is_bare: bool, sink: &Sink<'_>) -> Result<()> {
    let (mut chains, mut open, mut bytes) = (Chains::new(sink), None::<Block>, Vec::new());
    for line in 1.. {
        if input.buffer().is_empty() {
            Event::Idle.send(sink)?;
        }
        bytes.clear();
        if input.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let text = bytes.to_str_lossy();
        // Nearly every line is base64 alone, and needs none of the cleaning below.
        if let Some(block) = open.as_mut().filter(|block| !is_bare && block.base64.len() < MAX_LINE)
            && is_base64(text.trim_ascii_end())
        {
            block.base64 += text.trim_ascii_end();
            continue;
        }
        // Splitting at the dashes also reads a block that was pasted onto one line.
        for piece in text.split("-----").flat_map(|piece| piece.split('\r')) {
            let block = |claims_certificate| Block { line, claims_certificate, base64: String::new() };
            if let Some(label) = piece.strip_prefix("BEGIN ") {
                open.take().map_or(Ok(()), |cut| chains.refuse(&cut, Problem::CutShort))?;
                let claims = ["CERTIFICATE", "PKCS7", "CMS"].iter().any(|name| label.ends_with(name));
                open = (!label.contains("KEY")).then(|| block(claims));
            } else if piece.starts_with("END ") {
                open.take().map_or(Ok(()), |whole| chains.add_block(whole))?;
            } else {
                // nmap and mail put a mark before each line, and JSON and spreadsheets put quotes round it.
                let piece = piece.replace("\\n", "").replace("\\r", "");
                let piece =
                    piece.trim_matches(|letter: char| letter.is_whitespace() || "|_>\",;".contains(letter));
                if is_bare && open.is_none() && piece.starts_with("MI") {
                    open = Some(block(true));
                }
                if let Some(block) = open.as_mut().filter(|block| block.base64.len() < MAX_LINE) {
                    block.base64.extend(piece.split_whitespace());
                }
                open.take_if(|block| is_bare && block.is_whole())
                    .map_or(Ok(()), |whole| chains.add_block(whole))?;
            }
        }
    }
    chains.end()?;
    match open {
        Some(last)
            if is_bare && BASE64.decode(&last.base64).is_ok_and(|der| Elements(&der).next().is_some()) =>
        {
            chains.add_block(last)?;
            chains.end()?;
        }
        Some(cut) => chains.refuse(&cut, Problem::CutShort)?,
        None => {}
    }
    if chains.found == 0 { bail!("no PEM block holds a certificate") } else { Ok(()) }
}

fn is_base64(text: &str) -> bool {
    text.bytes()
        .fold(true, |so_far, byte| so_far & (byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/')))
}

/// A chain as logs hold it.
pub fn decode_chain<'t>(certificates: impl Iterator<Item = &'t str>) -> Result<Evidence<'static>, Problem> {
    let chain = certificates.map(|text| BASE64.decode(text.trim())).collect::<Result<_, _>>();
    chain.map(Evidence::whole).map_err(|_| Problem::Base64)
}
