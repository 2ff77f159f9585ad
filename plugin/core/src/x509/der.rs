//! Steps through DER one element at a time, so that one bad field does not cost the others.

use x509_parser::asn1_rs::{Any, FromBer};

/// The tag of a BOOLEAN.
pub const BOOLEAN: u8 = 0x01;
/// The tag of an INTEGER.
pub const INTEGER: u8 = 0x02;
/// The tag of an OBJECT IDENTIFIER.
pub const OID: u8 = 0x06;
/// The tag of a SEQUENCE.
pub const SEQUENCE: u8 = 0x30;
const LONG_TAG: u8 = 0x1f;

/// A tag with its content.
#[derive(Clone, Copy, Default)]
pub struct Element<'a> {
    /// The first identifier byte.
    pub tag: u8,
    /// Without the header.
    pub content: &'a [u8],
    /// Header and content.
    pub raw: &'a [u8],
}

impl<'a> Element<'a> {
    /// The elements inside it.
    #[inline]
    pub fn children(self) -> Elements<'a> {
        Elements(self.content)
    }
}

/// Ends at the first element that cannot be read.
#[derive(Clone)]
pub struct Elements<'a>(pub &'a [u8]);

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        // The library's header parser is a third of the time of a whole certificate, so it gets
        // only the forms that DER certificates do not use.
        let (tag, header, length) = match *self.0 {
            [tag, ..] if tag & LONG_TAG == LONG_TAG => return self.next_unusual(),
            [tag, length @ ..=0x7f, ..] => (tag, 2, length.into()),
            [tag, 0x81, length, ..] => (tag, 3, length.into()),
            [tag, 0x82, high, low, ..] => (tag, 4, usize::from(u16::from_be_bytes([high, low]))),
            [] => return None,
            _ => return self.next_unusual(),
        };
        let raw = self.0.split_off(..header + length)?;
        Some(Element { tag, content: &raw[header..], raw })
    }
}

impl<'a> Elements<'a> {
    /// Takes the bytes by value, so that the usual path can keep them in registers.
    #[inline(always)]
    fn next_unusual(&mut self) -> Option<Element<'a>> {
        let element = read_unusual(self.0)?;
        self.0 = &self.0[element.raw.len()..];
        Some(element)
    }
}

#[cold]
fn read_unusual(bytes: &[u8]) -> Option<Element<'_>> {
    let (rest, any) = Any::from_ber(bytes).ok()?;
    Some(Element { tag: *bytes.first()?, content: any.data, raw: &bytes[..bytes.len() - rest.len()] })
}

/// The children of the first element in `bytes`.
pub fn inside(bytes: &[u8]) -> Elements<'_> {
    Elements(bytes).next().unwrap_or_default().children()
}

/// Significant bits of a big-endian unsigned number.
pub fn bit_length(number: &[u8]) -> usize {
    number
        .iter()
        .position(|&byte| byte != 0)
        .map_or(0, |first| (number.len() - first) * 8 - number[first].leading_zeros() as usize)
}

/// A big-endian unsigned number, saturating.
pub fn unsigned(number: &[u8]) -> i64 {
    number.iter().fold(0i64, |sum, &byte| sum.saturating_mul(256).saturating_add(byte.into()))
}
