use crate::{
    boundary::{self, Outcome, boundary, destroy, required},
    leafscore_bytes,
    leafscore_result::{self, *},
};
use leafscore_core::{
    Handshake, Route, Verdict, ja3_hash,
    verdict::{FIELDS, Value},
};
use std::{ffi::c_char, sync::OnceLock};

/// A verdict never changes, so any number of threads may read it at once.
pub struct leafscore_verdict {
    verdict: Verdict,
    handshake: Handshake,
    /// A JA3 string lacks what JA4 needs.
    pub(crate) has_whole_hello: bool,
    /// Set when the rest of a cluster should hear of the connection.
    pub(crate) sighting: Option<Vec<u8>>,
    pub(crate) server_is_originator: bool,
    pub(crate) is_outside: Option<bool>,
    pub(crate) server_key: Option<const_hex::Buffer<8>>,
    /// Texts that are made when first asked for, and must then stay in place.
    certificate: OnceLock<String>,
    ja3: OnceLock<String>,
    ja4: OnceLock<String>,
    json: OnceLock<String>,
    target: OnceLock<String>,
}

impl leafscore_verdict {
    pub(crate) fn new(verdict: Verdict, handshake: Handshake) -> Self {
        let [certificate, ja3, ja4, json, target] = Default::default();
        Self {
            verdict,
            handshake,
            has_whole_hello: false,
            sighting: None,
            server_is_originator: false,
            is_outside: None,
            server_key: None,
            certificate,
            ja3,
            ja4,
            json,
            target,
        }
    }

    fn field(&self, name: &[u8]) -> Outcome<Value<'_>> {
        let field =
            FIELDS.iter().find(|field| field.name.as_bytes() == name).ok_or(LEAFSCORE_INVALID_ARGUMENT)?;
        (field.get)(&self.verdict).ok_or(LEAFSCORE_ABSENT)
    }

    fn text(&self, name: &[u8], index: usize) -> Outcome<&[u8]> {
        let Self { verdict, handshake, .. } = self;
        let hello = handshake.client.as_ref().filter(|hello| hello.version.is_some());
        let single = match name {
            b"news" => {
                return handshake
                    .chain
                    .get(index)
                    .filter(|_| self.sighting.is_some() && !handshake.route.is_tunnel())
                    .ok_or(LEAFSCORE_ABSENT);
            }
            b"words" => {
                return verdict
                    .reasons
                    .get(index)
                    .map(|reason| reason.words().as_bytes())
                    .ok_or(LEAFSCORE_ABSENT);
            }
            b"sighting" => self.sighting.as_deref(),
            b"target" => match &handshake.route {
                Route::Tunnel(Some(target)) => {
                    Some(self.target.get_or_init(|| target.to_string()).as_bytes())
                }
                _ => None,
            },
            b"server_key" => self.server_key.as_ref().map(|key| key.as_str().as_bytes()),
            b"sni" => handshake.sni(),
            b"ja3" => {
                hello.map(|hello| self.ja3.get_or_init(|| ja3_hash(&hello.ja3()).to_string()).as_bytes())
            }
            b"ja4" => hello
                .filter(|_| self.has_whole_hello)
                .map(|hello| self.ja4.get_or_init(|| hello.ja4(handshake.transport)).as_bytes()),
            b"json" => {
                Some(self.json.get_or_init(|| serde_json::to_string(verdict).unwrap_or_default()).as_bytes())
            }
            _ => match self.field(name)? {
                Value::List(codes) => {
                    return codes.get(index).map(|code| code.as_bytes()).ok_or(LEAFSCORE_ABSENT);
                }
                Value::Sentences(sentences) => {
                    return sentences.get(index).map(String::as_bytes).ok_or(LEAFSCORE_ABSENT);
                }
                Value::Text(text) => Some(text.as_bytes()),
                Value::Hash(hash) => {
                    Some(self.certificate.get_or_init(|| const_hex::encode(hash)).as_bytes())
                }
                Value::Number(_) | Value::Count(_) => return Err(LEAFSCORE_INVALID_ARGUMENT),
            },
        };
        single.filter(|_| index == 0).ok_or(LEAFSCORE_ABSENT)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_verdict_free(verdict: *mut leafscore_verdict) {
    // SAFETY: the header asks that each object be freed once.
    unsafe { destroy(verdict) }
}

/// Reads `score`, `anomaly`, `certificate_bytes` or `beacon_seconds`, or a flag: `outside`, `tunnelled` or
/// `server_is_originator`. `name` is a C string. An absent field gives LEAFSCORE_ABSENT, and an
/// unknown one LEAFSCORE_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_verdict_number(
    verdict: Option<&leafscore_verdict>,
    name: *const c_char,
    out: Option<&mut u32>,
) -> leafscore_result {
    boundary(|| {
        let (verdict, out) = (required(verdict)?, required(out)?);
        // SAFETY: the header asks for a C string.
        *out = match unsafe { boundary::name(name) }? {
            b"outside" => verdict.is_outside.ok_or(LEAFSCORE_ABSENT)?.into(),
            b"tunnelled" => verdict.handshake.route.is_tunnel().into(),
            b"server_is_originator" => verdict.server_is_originator.into(),
            name => match verdict.field(name)? {
                Value::Number(number) => number.into(),
                Value::Count(count) => count,
                _ => return Err(LEAFSCORE_INVALID_ARGUMENT),
            },
        };
        Ok(())
    })
}

/// Reads any other documented field, such as `verdict` or `family`, or one of these:
///
/// - `json`: all the fields, as in EVE
/// - `ja3` (the hash), `ja4` and `sni`, which is raw bytes from the wire
/// - `words`: each reason as a phrase
/// - `target`: the `HOST:PORT` that the client asked a proxy for
/// - `server_key`: equal for the connections that the history counts as going to one server
/// - `sighting`: bytes for leafscore_engine_take_sighting, when the rest of a cluster should hear
/// - `news`: at those times, each certificate that was shown outside a tunnel
///
/// `index` counts through a list until LEAFSCORE_ABSENT, and is otherwise zero. The bytes belong
/// to the verdict, and last until it is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_verdict_text(
    verdict: Option<&leafscore_verdict>,
    name: *const c_char,
    index: usize,
    out: Option<&mut leafscore_bytes>,
) -> leafscore_result {
    boundary(|| {
        let out = required(out)?;
        *out = leafscore_bytes::new(&[]);
        // SAFETY: the header asks for a C string.
        *out = leafscore_bytes::new(required(verdict)?.text(unsafe { boundary::name(name) }?, index)?);
        Ok(())
    })
}
