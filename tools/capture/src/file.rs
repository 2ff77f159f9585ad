//! pcap and pcapng, gzipped or not, read as a stream.

use crate::{Item, Link, Micros, Packet, SECOND};
use flate2::read::MultiGzDecoder;
use pcap_parser::{Block, PcapHeader, SecretsType, nom};
use std::io::{self, Read};

/// Small enough that a packet is still in the processor's cache when it is decoded.
const BUFFER: usize = 128 * 1024;
/// Wireshark's own limit for a block.
const MAX_BLOCK: usize = 16 * 1024 * 1024;
const MAX_INTERFACES: usize = 65_536;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const PCAPNG_MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

/// Offsets count bytes of the capture after decompression.
#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error("the file is empty")]
    Empty,
    #[error("not a pcap or pcapng capture")]
    NotACapture,
    #[error("unsupported link type {0}")]
    UnsupportedLink(String),
    #[error("the capture is truncated: the record at byte offset {0} is cut short")]
    Truncated(u64),
    #[error("the capture is damaged at byte offset {0}")]
    Damaged(u64),
    #[error("cannot read past byte offset {0}: {1}")]
    Read(u64, io::Error),
}

pub struct CaptureFile<R> {
    input: Input<R>,
    parser: Parser,
    buffer: Vec<u8>,
    filled: usize,
    /// Of the buffer's first byte.
    offset: u64,
}

type Rewound<R> = io::Chain<io::Cursor<Vec<u8>>, R>;

enum Input<R> {
    Plain(Rewound<R>),
    Gzip(Box<MultiGzDecoder<Rewound<R>>>),
}

impl<R: Read> CaptureFile<R> {
    pub fn open(mut input: R) -> Result<Self, CaptureError> {
        let mut magic = Vec::new();
        input.by_ref().take(2).read_to_end(&mut magic).map_err(|error| CaptureError::Read(0, error))?;
        let (is_gzip, input) = (magic == GZIP_MAGIC, io::Cursor::new(magic).chain(input));
        let input =
            if is_gzip { Input::Gzip(MultiGzDecoder::new(input).into()) } else { Input::Plain(input) };
        Ok(Self { input, parser: Parser::default(), buffer: vec![0; BUFFER], filled: 0, offset: 0 })
    }

    /// Reads once, and visits the items that this completes. Gives the number of bytes read, which
    /// is zero at the end. Items before an error are all visited.
    pub fn read_some(&mut self, mut visit: impl FnMut(Item<'_>)) -> Result<usize, CaptureError> {
        let Self { input, parser, buffer, filled, offset } = self;
        let input: &mut dyn Read = match input {
            Input::Plain(input) => input,
            Input::Gzip(input) => input,
        };
        let count = loop {
            match input.read(&mut buffer[*filled..]) {
                Ok(0) => return parser.end(*offset, *filled).map(|()| 0),
                Ok(count) => break count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Err(CaptureError::Truncated(*offset));
                }
                Err(error) => return Err(CaptureError::Read(*offset, error)),
            }
        };
        let end = *filled + count;
        let mut unread = &buffer[..end];
        while let Some((rest, item)) = parser.next(unread, *offset)? {
            *offset += (unread.len() - rest.len()) as u64;
            unread = rest;
            item.into_iter().for_each(&mut visit);
        }
        *filled = unread.len();
        buffer.copy_within(end - *filled..end, 0);
        if *filled >= MAX_BLOCK {
            return Err(CaptureError::Damaged(*offset));
        }
        if *filled == buffer.len() {
            buffer.resize(2 * *filled, 0);
        }
        Ok(count)
    }
}

struct Interface {
    link: Result<Link, String>,
    ticks_per_second: u64,
    offset_seconds: i64,
}

#[derive(Default)]
enum Format {
    #[default]
    Unknown,
    Pcap(PcapHeader, Link),
    Pcapng,
}

#[derive(Default)]
struct Parser {
    format: Format,
    big_endian: bool,
    interfaces: Vec<Interface>,
    /// For the blocks that carry no time.
    latest: Micros,
    /// A link type whose packets were passed over.
    skipped_link: Option<String>,
}

/// The bytes after a record, and the record if it is of interest.
type Parsed<'a> = (&'a [u8], Option<Item<'a>>);

impl Parser {
    /// `None` when the record is not whole yet.
    fn next<'a>(&mut self, input: &'a [u8], offset: u64) -> Result<Option<Parsed<'a>>, CaptureError> {
        let damaged = || CaptureError::Damaged(offset);
        match &self.format {
            Format::Pcap(header, link) => {
                let frame = if header.is_modified_format() {
                    pcap_parser::parse_pcap_frame_modified(input)
                } else if header.is_bigendian() {
                    pcap_parser::parse_pcap_frame_be(input)
                } else {
                    pcap_parser::parse_pcap_frame(input)
                };
                let Some((rest, frame)) = whole(frame, damaged)? else { return Ok(None) };
                let micros =
                    if header.is_nanosecond_precision() { frame.ts_usec / 1000 } else { frame.ts_usec };
                let time = i64::from(frame.ts_sec) * SECOND + i64::from(micros);
                Ok(Some((rest, Some(Item::Packet(Packet { time, link: *link, bytes: frame.data })))))
            }
            Format::Pcapng => {
                // The library subtracts the frame's twelve bytes from the length without checking.
                let length = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
                if input.get(4..).and_then(<[u8]>::first_chunk).is_some_and(|&field| length(field) < 12) {
                    return Err(damaged());
                }
                let parse =
                    if self.big_endian { pcap_parser::parse_block_be } else { pcap_parser::parse_block_le };
                let Some((rest, block)) = whole(parse(input), damaged)? else { return Ok(None) };
                Ok(Some((rest, self.block(block).ok_or_else(damaged)?)))
            }
            Format::Unknown if input.len() < PCAPNG_MAGIC.len() => Ok(None),
            Format::Unknown if input.starts_with(&PCAPNG_MAGIC) => {
                self.format = Format::Pcapng;
                Ok(Some((input, None)))
            }
            Format::Unknown => {
                let header = whole(pcap_parser::parse_pcap_header(input), || CaptureError::NotACapture)?;
                let Some((rest, header)) = header else { return Ok(None) };
                let link = Link::from_number(header.network.0).map_err(CaptureError::UnsupportedLink)?;
                self.format = Format::Pcap(header, link);
                Ok(Some((rest, None)))
            }
        }
    }

    /// `None` when the block contradicts those before it.
    fn block<'a>(&mut self, block: Block<'a>) -> Option<Option<Item<'a>>> {
        let (interface, ticks, bytes, length) = match block {
            Block::EnhancedPacket(packet) => {
                let ticks = u64::from(packet.ts_high) << 32 | u64::from(packet.ts_low);
                (packet.if_id, Some(ticks), packet.data, packet.caplen)
            }
            Block::SimplePacket(packet) => (0, None, packet.data, packet.origlen),
            Block::SectionHeader(section) => {
                self.big_endian = section.big_endian();
                self.interfaces.clear();
                return Some(None);
            }
            Block::InterfaceDescription(interface) => {
                self.interfaces.push(Interface {
                    link: Link::from_number(interface.linktype.0),
                    ticks_per_second: ticks_per_second(interface.if_tsresol)?,
                    offset_seconds: interface.if_tsoffset,
                });
                return (self.interfaces.len() <= MAX_INTERFACES).then_some(None);
            }
            Block::DecryptionSecrets(secrets) if secrets.secrets_type == SecretsType::TlsKeyLog => {
                return Some(secrets.data.get(..secrets.secrets_len as usize).map(Item::Secrets));
            }
            _ => return Some(None),
        };
        let interface = self.interfaces.get(interface as usize)?;
        if let Some(ticks) = ticks {
            let (seconds, fraction) =
                (ticks / interface.ticks_per_second, ticks % interface.ticks_per_second);
            let seconds = (seconds as i64).saturating_add(interface.offset_seconds).clamp(0, u32::MAX.into());
            let micros = u128::from(fraction) * SECOND as u128 / u128::from(interface.ticks_per_second);
            self.latest = seconds * SECOND + micros as i64;
        }
        let bytes = bytes.get(..length as usize).unwrap_or(bytes);
        match &interface.link {
            Ok(link) => Some(Some(Item::Packet(Packet { time: self.latest, link: *link, bytes }))),
            Err(name) => {
                self.skipped_link.get_or_insert_with(|| name.clone());
                Some(None)
            }
        }
    }

    fn end(&mut self, offset: u64, left_over: usize) -> Result<(), CaptureError> {
        match (&self.format, left_over) {
            (Format::Unknown, 0) => Err(CaptureError::Empty),
            (Format::Unknown, ..4) => Err(CaptureError::NotACapture),
            (_, 1..) => Err(CaptureError::Truncated(offset)),
            (_, 0) => {
                self.skipped_link.take().map_or(Ok(()), |name| Err(CaptureError::UnsupportedLink(name)))
            }
        }
    }
}

/// pcapng's `if_tsresol`: a power of ten or, with the high bit set, of two.
fn ticks_per_second(resolution: u8) -> Option<u64> {
    let base: u64 = if resolution & 0x80 == 0 { 10 } else { 2 };
    base.checked_pow((resolution & 0x7f).into())
}

fn whole<T, E>(
    parsed: Result<T, nom::Err<E>>,
    error: impl FnOnce() -> CaptureError,
) -> Result<Option<T>, CaptureError> {
    match parsed {
        Ok(parsed) => Ok(Some(parsed)),
        Err(nom::Err::Incomplete(_)) => Ok(None),
        Err(_) => Err(error()),
    }
}
