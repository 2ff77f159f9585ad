//! pcap and pcapng, read as a stream. Offsets count bytes of the capture after decompression.

use crate::capture::{Item, Link, Micros, Packet, SECOND, UnsupportedLink};
use anyhow::{Result, anyhow, bail, ensure};
use pcap_parser::{Block, PcapHeader, SecretsType, nom};
use std::io::{self, Read};

/// Small enough that a packet is still in the processor's cache when it is decoded.
const BUFFER: usize = 128 * 1024;
/// Wireshark's own limit for a block.
const MAX_BLOCK: usize = 16 * 1024 * 1024;
const MAX_INTERFACES: usize = 65_536;
const OLD_PACKET_BLOCK: u32 = 2;
const PCAPNG_MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

const NOT_A_CAPTURE: &str = "not a pcap or pcapng capture";

pub struct CaptureFile<R> {
    input: R,
    parser: Parser,
    buffer: Vec<u8>,
    filled: usize,
    /// Of the buffer's first byte.
    offset: u64,
}

pub fn is_capture(start: &[u8]) -> bool {
    start.starts_with(&PCAPNG_MAGIC)
        || start.len() >= 4 && !matches!(pcap_parser::parse_pcap_header(start), Err(nom::Err::Error(_)))
}

impl<R: Read> CaptureFile<R> {
    /// Checks the first bytes. The caller undoes any compression, with [`crate::capture::decompress`].
    pub fn open(mut input: R) -> Result<Self> {
        let mut buffer = Vec::new();
        let start = input.by_ref().take(PCAPNG_MAGIC.len() as u64).read_to_end(&mut buffer);
        let filled = start.map_err(|error| anyhow!("cannot read past byte offset 0: {error}"))?;
        ensure!(filled > 0, "the file is empty");
        ensure!(is_capture(&buffer), NOT_A_CAPTURE);
        buffer.resize(BUFFER, 0);
        Ok(Self { input, parser: Parser::default(), buffer, filled, offset: 0 })
    }

    /// Reads once, and visits the items that this completes. Gives the number of bytes read, which
    /// is zero at the end. Items before an error are all visited.
    pub fn read_some(&mut self, mut visit: impl FnMut(Item<'_>)) -> Result<usize> {
        let Self { input, parser, buffer, filled, offset } = self;
        let count = loop {
            match input.read(&mut buffer[*filled..]) {
                Ok(0) if *filled > 0 => return Err(truncated(*offset)),
                Ok(0) => return parser.skipped_link.take().map_or(Ok(0), |link| Err(link.into())),
                Ok(count) => break count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(truncated(*offset)),
                Err(error) => bail!("cannot read past byte offset {offset}: {error}"),
            }
        };
        let end = *filled + count;
        let mut unread = &buffer[..end];
        while let Some(rest) = parser.next(unread, *offset, &mut visit)? {
            *offset += (unread.len() - rest.len()) as u64;
            unread = rest;
        }
        *filled = unread.len();
        buffer.copy_within(end - *filled..end, 0);
        ensure!(*filled < MAX_BLOCK, damaged(*offset));
        if *filled == buffer.len() {
            buffer.resize(2 * *filled, 0);
        }
        Ok(count)
    }
}

struct Interface {
    link: Result<Link, UnsupportedLink>,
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
    skipped_link: Option<UnsupportedLink>,
}

impl Parser {
    /// Visits a record if it is of interest, and gives the bytes after it. `None` when it is not whole yet.
    #[inline]
    fn next<'a>(
        &mut self,
        input: &'a [u8],
        offset: u64,
        visit: &mut impl FnMut(Item<'a>),
    ) -> Result<Option<&'a [u8]>> {
        let damaged = || damaged(offset);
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
                let (bytes, is_cut) = (frame.data, frame.origlen > frame.caplen);
                visit(Item::Packet(Packet { time, link: *link, bytes, is_cut }));
                Ok(Some(rest))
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
                self.block(block, visit).ok_or_else(damaged)?;
                Ok(Some(rest))
            }
            Format::Unknown if input.starts_with(&PCAPNG_MAGIC) => {
                self.format = Format::Pcapng;
                Ok(Some(input))
            }
            Format::Unknown => {
                let header = whole(pcap_parser::parse_pcap_header(input), || anyhow!(NOT_A_CAPTURE))?;
                let Some((rest, header)) = header else { return Ok(None) };
                let link = Link::from_number(header.network.0, header.is_bigendian())?;
                self.format = Format::Pcap(header, link);
                Ok(Some(rest))
            }
        }
    }

    /// `None` when the block contradicts those before it.
    fn block<'a>(&mut self, block: Block<'a>, visit: &mut impl FnMut(Item<'a>)) -> Option<()> {
        let (interface, ticks, bytes, [length, original]) = match block {
            Block::EnhancedPacket(packet) => {
                let ticks = u64::from(packet.ts_high) << 32 | u64::from(packet.ts_low);
                (packet.if_id, Some(ticks), packet.data, [packet.caplen, packet.origlen])
            }
            Block::SimplePacket(packet) => (0, None, packet.data, [packet.origlen; 2]),
            Block::Unknown(block) if self.is_old_packet(block.block_type) => {
                let (header, bytes) = block.data.split_first_chunk::<20>()?;
                let word = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
                let [pair, high, low, length, original] =
                    std::array::from_fn(|at| word(header.as_chunks().0[at]));
                let interface = if self.big_endian { pair >> 16 } else { pair & 0xffff };
                (interface, Some(u64::from(high) << 32 | u64::from(low)), bytes, [length, original])
            }
            Block::SectionHeader(section) => {
                self.big_endian = section.big_endian();
                self.interfaces.clear();
                return Some(());
            }
            Block::InterfaceDescription(interface) => {
                let offset = interface.if_tsoffset;
                self.interfaces.push(Interface {
                    link: Link::from_number(interface.linktype.0, self.big_endian),
                    ticks_per_second: ticks_per_second(interface.if_tsresol)?,
                    // The library reads this as little-endian in any file.
                    offset_seconds: if self.big_endian { offset.swap_bytes() } else { offset },
                });
                return (self.interfaces.len() <= MAX_INTERFACES).then_some(());
            }
            Block::DecryptionSecrets(secrets) if secrets.secrets_type == SecretsType::TlsKeyLog => {
                visit(Item::Secrets(secrets.data.get(..secrets.secrets_len as usize).unwrap_or_default()));
                return Some(());
            }
            _ => return Some(()),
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
        let is_cut = original as usize > bytes.len();
        match interface.link {
            Ok(link) => visit(Item::Packet(Packet { time: self.latest, link, bytes, is_cut })),
            Err(link) => _ = self.skipped_link.get_or_insert(link),
        }
        Some(())
    }

    /// The library gives an unknown block's type as little-endian in any file.
    fn is_old_packet(&self, kind: u32) -> bool {
        OLD_PACKET_BLOCK == if self.big_endian { kind.swap_bytes() } else { kind }
    }
}

/// pcapng's `if_tsresol`: a power of ten or, with the high bit set, of two.
fn ticks_per_second(resolution: u8) -> Option<u64> {
    let base: u64 = if resolution & 0x80 == 0 { 10 } else { 2 };
    base.checked_pow((resolution & 0x7f).into())
}

fn damaged(offset: u64) -> anyhow::Error {
    anyhow!("the capture is damaged at byte offset {offset}")
}

fn truncated(offset: u64) -> anyhow::Error {
    anyhow!("the capture is truncated: the record at byte offset {offset} is cut short")
}

fn whole<T, E>(parsed: Result<T, nom::Err<E>>, error: impl FnOnce() -> anyhow::Error) -> Result<Option<T>> {
    match parsed {
        Ok(parsed) => Ok(Some(parsed)),
        Err(nom::Err::Incomplete(_)) => Ok(None),
        Err(_) => Err(error()),
    }
}
