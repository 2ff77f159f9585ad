//! JSON that is safe to read on a terminal. Each member is written with the comma after it.

use serde_json::Value;

#[inline]
pub fn key(out: &mut Vec<u8>, name: &str) {
    out.push(b'"');
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\":");
}

/// A string that we made, and that needs no escapes.
#[inline(always)]
pub fn plain(out: &mut Vec<u8>, name: &str, parts: &[&[u8]]) {
    key(out, name);
    out.push(b'"');
    parts.iter().for_each(|part| out.extend_from_slice(part));
    out.extend_from_slice(b"\",");
}

/// A string from the wire.
pub fn text(out: &mut Vec<u8>, name: &str, value: &str) {
    key(out, name);
    json_text(out, value);
    out.push(b',');
}

/// JSON may be read on a terminal, so this also escapes the controls that JSON itself lets pass.
fn json_text(out: &mut Vec<u8>, value: &str) {
    let start = out.len();
    serde_json::to_writer(&mut *out, value).expect("writing to memory cannot fail");
    if value.bytes().fold(0, u8::max) < 0x7f {
        return;
    }
    for letter in String::from_utf8_lossy(&out.split_off(start)).chars() {
        if letter >= '\x7f' && letter.escape_debug().len() > 1 {
            letter
                .encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| out.extend(format!("\\u{unit:04x}").bytes()));
        } else {
            out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
}

pub fn colon_hex(out: &mut Vec<u8>, name: &str, bytes: &[u8], alphabet: &[u8; 16]) {
    key(out, name);
    out.push(b'"');
    out.extend(
        bytes
            .iter()
            .flat_map(|&byte| [alphabet[usize::from(byte >> 4)], alphabet[usize::from(byte & 15)], b':']),
    );
    out.pop_if(|last| *last == b':');
    out.extend_from_slice(b"\",");
}

pub fn number(out: &mut Vec<u8>, name: &str, value: u64) {
    key(out, name);
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    out.push(b',');
}

/// With the escapes of [`json_text`].
pub fn safe_json(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(",");
    match value {
        Value::String(text) => {
            let mut out = Vec::new();
            json_text(&mut out, text);
            String::from_utf8_lossy(&out).into_owned()
        }
        Value::Array(items) => format!("[{}]", list(items.iter().map(safe_json).collect())),
        Value::Object(members) => {
            format!(
                "{{{}}}",
                list(members.iter().map(|(key, value)| format!("{key:?}:{}", safe_json(value))).collect())
            )
        }
        other => other.to_string(),
    }
}
