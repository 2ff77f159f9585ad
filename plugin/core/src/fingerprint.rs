//! JA3, JA3S and JA4.

use crate::{ClientHello, ServerHello, Transport};
use arrayvec::ArrayString;
use md5::Md5;
use sha2::{Digest, Sha256};
use std::fmt::Write;

const SERVER_NAME: u16 = 0;
const ALPN: u16 = 16;

/// The sixteen values of RFC 8701: 0x0a0a, 0x1a1a and so on.
#[inline]
pub fn is_grease(value: u16) -> bool {
    let [high, low] = value.to_be_bytes();
    high == low && low & 0x0f == 0x0a
}

/// The MD5 of a JA3 or JA3S string, in hex.
pub fn ja3_hash(string: &str) -> ArrayString<32> {
    let mut hash = ArrayString::new();
    hash.push_str(const_hex::Buffer::<16>::new().format(&Md5::digest(string).into()));
    hash
}

impl ClientHello {
    /// The part of a hello that its JA3 string tells.
    pub fn from_ja3(string: impl AsRef<[u8]>) -> Option<Self> {
        let [version, ciphers, extensions, groups, point_formats] = parse_lists(string.as_ref())?;
        let version = Some(*version.first()?);
        Some(Self { version, ciphers, extensions, groups, point_formats, ..Self::default() })
    }

    /// The JA3 string, not yet hashed.
    pub fn ja3(&self) -> String {
        let Self { version, ciphers, extensions, groups, point_formats, .. } = self;
        join_lists(&[version.as_slice(), ciphers, extensions, groups, point_formats])
    }

    /// The JA4 fingerprint.
    pub fn ja4(&self, transport: Transport) -> String {
        let mut ja4 = String::with_capacity(36);
        ja4.push(match transport {
            Transport::Tcp => 't',
            Transport::Quic => 'q',
            Transport::Dtls => 'd',
        });
        ja4.push_str(match self.highest_version.or(self.version).unwrap_or_default() {
            0x0304 => "13",
            0x0303 => "12",
            0x0302 => "11",
            0x0301 => "10",
            0x0300 => "s3",
            0x0002 => "s2",
            0xfeff => "d1",
            0xfefd => "d2",
            0xfefc => "d3",
            _ => "00",
        });
        ja4.push(if self.extensions.contains(&SERVER_NAME) { 'd' } else { 'i' });
        for count in [self.ciphers.len(), self.extensions.len()] {
            let count = count.min(99) as u8;
            ja4.extend([b'0' + count / 10, b'0' + count % 10].map(char::from));
        }
        match self.alpn {
            None => ja4.push_str("00"),
            Some(ends) if ends.iter().all(u8::is_ascii_alphanumeric) => {
                ja4.extend(ends.map(char::from));
            }
            Some([first, last]) => drop(write!(ja4, "{:x}{:x}", first >> 4, last & 0x0f)),
        }

        let mut sorted = self.ciphers.clone();
        sorted.sort_unstable();
        push_list_hash(&mut ja4, &sorted, &[]);
        sorted.clear();
        sorted.extend(self.extensions.iter().filter(|&&kind| kind != SERVER_NAME && kind != ALPN));
        sorted.sort_unstable();
        push_list_hash(&mut ja4, &sorted, &self.signature_algorithms);
        ja4
    }
}

impl ServerHello {
    /// The part of a hello that its JA3S string tells.
    pub fn from_ja3s(string: impl AsRef<[u8]>) -> Option<Self> {
        let [version, cipher, extensions] = parse_lists(string.as_ref())?;
        let version = *version.first()?;
        Some(Self { version, negotiated: version, cipher: *cipher.first()?, extensions })
    }

    /// The JA3S string, not yet hashed.
    pub fn ja3s(&self) -> String {
        join_lists(&[&[self.version], &[self.cipher], &self.extensions])
    }
}

fn join_lists(lists: &[&[u16]]) -> String {
    let mut text = vec![0; lists.iter().map(|list| list.len() * 6 + 1).sum::<usize>() + 8];
    let mut end = 0;
    for list in lists {
        for &value in *list {
            // All five digits are made side by side in one word, and the leading zeros shifted out.
            let (high, low) = (u64::from(value / 10_000), u64::from(value % 10_000));
            let pairs = (low / 100) | (low % 100) << 16;
            let tens = ((pairs * 103) >> 10) & 0x000f_000f;
            let digits = high | (tens | (pairs - 10 * tens) << 8) << 8;
            let zeros = (digits | 1 << 32).trailing_zeros() as usize / 8;
            let spelled = (digits | u64::from_le_bytes(*b"00000-\0\0")) >> (8 * zeros);
            text[end..end + 8].copy_from_slice(&spelled.to_le_bytes());
            end += 6 - zeros;
        }
        end += usize::from(list.is_empty());
        text[end - 1] = b',';
    }
    text.truncate(end.saturating_sub(1));
    String::from_utf8(text).unwrap_or_default()
}

/// One pass over the bytes, since splitting and parsing text was an eighth of the Suricata plugin's work.
fn parse_lists<const N: usize>(string: &[u8]) -> Option<[Vec<u16>; N]> {
    let mut lists = std::array::from_fn(|_| Vec::new());
    let mut rest = Some(string.trim_ascii());
    for list in &mut lists {
        let text = rest?;
        let end = memchr::memchr(b',', text);
        rest = end.map(|end| &text[end + 1..]);
        let mut part = &text[..end.unwrap_or(text.len())];
        *list = Vec::with_capacity(part.len().div_ceil(2));
        while let [digit @ b'0'..=b'9', ref more @ ..] = *part {
            let mut number = u32::from(digit - b'0');
            part = more;
            while let (&[digit @ b'0'..=b'9', ref more @ ..], ..=0xffff) = (part, number) {
                (number, part) = (10 * number + u32::from(digit - b'0'), more);
            }
            list.extend(Some(u16::try_from(number).ok()?).filter(|&value| !is_grease(value)));
            part = part.strip_prefix(b"-").unwrap_or(part);
        }
        part.is_empty().then_some(())?;
    }
    rest.is_none().then_some(lists)
}

fn push_list_hash(ja4: &mut String, list: &[u16], suffix: &[u16]) {
    ja4.push('_');
    if list.is_empty() {
        return ja4.push_str("000000000000");
    }
    let mut text = Vec::with_capacity((list.len() + suffix.len()) * 5);
    for part in [list, suffix] {
        for (place, value) in part.iter().enumerate() {
            let digit = |shift: u16| const_hex::HEX_CHARS_LOWER[usize::from(value >> shift & 0x0f)];
            let separator = if place == 0 { b'_' } else { b',' };
            text.extend_from_slice(&[separator, digit(12), digit(8), digit(4), digit(0)]);
        }
    }
    let hash = Sha256::digest(&text[1..]);
    ja4.push_str(const_hex::Buffer::<6>::new().format_slice(&hash[..6]));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_is_spelled_and_read_back() {
        for value in 0..=u16::MAX {
            let text = join_lists(&[&[value, 7], &[], &[value]]);
            assert_eq!(text, format!("{value}-7,,{value}"));
            let kept = Vec::from_iter(Some(value).filter(|&value| !is_grease(value)));
            assert_eq!(parse_lists(text.as_bytes()), Some([[&kept[..], &[7]].concat(), vec![], kept]));
        }
        assert_eq!(
            ["65536", "4294967297", "1--2", "-1", "1x"].map(|text| parse_lists::<1>(text.as_bytes())),
            [const { None }; 5]
        );
    }
}
