//! JSON that is safe to read on a terminal.

use crate::{
    Verdict,
    verdict::{FIELDS, Value, ValueKind, VerdictField},
};
use serde::Serialize;
use serde_json::ser::Formatter;
use std::io::{self, Write};

/// An object that is being written. It puts in the commas, and closes itself when dropped.
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
    end: &'static [u8],
}

impl<'a> Object<'a> {
    /// An object on a line of its own.
    #[inline]
    pub fn line(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, is_empty: true, end: b"}\n" }
    }

    /// Members without braces, to be kept for [`Self::paste`].
    #[inline]
    pub fn part(out: &'a mut Vec<u8>) -> Self {
        Self { out, is_empty: true, end: b"" }
    }

    /// Adds the members that a [`Self::part`] wrote.
    #[inline]
    pub fn paste(&mut self, part: &[u8]) {
        if !part.is_empty() {
            self.separate();
            self.out.extend_from_slice(part);
        }
    }

    /// Opens an object inside this one.
    #[inline]
    pub fn object(&mut self, name: &str) -> Object<'_> {
        self.key(name).push(b'{');
        Object { out: self.out, is_empty: true, end: b"}" }
    }

    /// A string that we make, and that needs no escapes.
    #[inline(always)]
    pub fn plain(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>)) {
        self.key(name).push(b'"');
        write(self.out);
        self.out.push(b'"');
    }

    /// A fixed word, or other text that needs no escapes.
    #[inline(always)]
    pub fn word(&mut self, name: &str, word: &str) {
        self.plain(name, |out| out.extend_from_slice(word.as_bytes()));
    }

    /// Any text. Most needs no escapes, which one quick pass over it shows.
    #[inline]
    pub fn text(&mut self, name: &str, text: &str) {
        if is_plain(text) { self.word(name, text) } else { self.value(name, text) }
    }

    /// The `leafscore` member of a record.
    pub fn verdict(&mut self, verdict: &Verdict) {
        let members = &mut self.object("leafscore");
        // Unrolled, so that each name is a constant and each getter is inlined.
        macro_rules! each {
            ($($place:literal)*) => {{
                const _: () = assert!([$($place),*].len() == FIELDS.len(), "list the place of each field");
                $(members.field(&FIELDS[$place], verdict);)*
            }};
        }
        each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
    }

    #[inline(always)]
    fn field(&mut self, field: &VerdictField, verdict: &Verdict) {
        match (field.get)(verdict) {
            Some(Value::Text(code)) if matches!(field.kind, ValueKind::OneOf(_)) => {
                self.word(field.name, code)
            }
            Some(Value::Text(text)) => self.text(field.name, text),
            Some(Value::Hash(hash)) => self.word(field.name, const_hex::Buffer::<20>::new().format(hash)),
            Some(Value::Number(number)) => self.value(field.name, &number),
            Some(value) => self.value(field.name, &value),
            None => {}
        }
    }

    /// Any value.
    #[inline]
    pub fn value(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        write(self.key(name), value);
    }

    #[inline(always)]
    fn key(&mut self, name: &str) -> &mut Vec<u8> {
        self.separate();
        self.out.push(b'"');
        self.out.extend_from_slice(name.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.out
    }

    #[inline]
    fn separate(&mut self) {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
    }
}

impl Drop for Object<'_> {
    #[inline]
    fn drop(&mut self) {
        self.out.extend_from_slice(self.end);
    }
}

/// Tests sixteen bytes at a time. The last sixteen overlap the others.
fn is_plain(text: &str) -> bool {
    let are_plain = |bytes: &[u8]| {
        let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
        bytes.iter().fold(true, |so_far, &byte| so_far & is_plain(byte))
    };
    match text.as_bytes().last_chunk::<16>() {
        Some(last) => text
            .as_bytes()
            .as_chunks::<16>()
            .0
            .iter()
            .fold(are_plain(last), |so_far, chunk| so_far & are_plain(chunk)),
        None => are_plain(text.as_bytes()),
    }
}

/// Also escapes what JSON lets pass and a terminal would act on or hide.
struct ForTerminals;

impl Formatter for ForTerminals {
    #[inline]
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        if text.bytes().fold(0, u8::max) < 0x7f {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|letter| {
            if letter >= '\x7f' && letter.escape_debug().len() > 1 {
                letter.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))
            } else {
                write!(out, "{letter}")
            }
        })
    }
}

fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let mut serializer = serde_json::Serializer::with_formatter(out, ForTerminals);
    value.serialize(&mut serializer).expect("our values are all JSON, and memory takes any bytes");
}

/// A whole value as text.
pub fn safe_json(value: &serde_json::Value) -> String {
    let mut out = Vec::new();
    write(&mut out, value);
    String::from_utf8(out).expect("JSON is UTF-8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_character_is_escaped_wherever_it_stands() {
        for (odd, escaped) in [
            ("\"", "\\\""),
            ("\\", "\\\\"),
            ("\u{1b}", "\\u001b"),
            ("\u{7f}", "\\u007f"),
            ("\u{202e}", "\\u202e"),
        ] {
            for (before, after) in
                (0..40).flat_map(|before| (0..40).map(move |after| ("a".repeat(before), "z".repeat(after))))
            {
                let mut out = Vec::new();
                Object::line(&mut out).text("name", &format!("{before}{odd}{after}"));
                assert_eq!(
                    String::from_utf8(out).unwrap(),
                    format!("{{\"name\":\"{before}{escaped}{after}\"}}\n")
                );
            }
        }
    }
}
