//! Adds the `leafscore` object to EVE's `tls`, `quic` and `alert` records.

use crate::{
    api::{Flow, Opaque, Record},
    connection::Connection,
    runtime::guard,
};
use leafscore_core::{Verdict, json::Object};
use memchr::memmem::Finder;
use std::{ffi::CStr, sync::LazyLock};

/// Runs for every EVE record, and is not told its type.
pub extern "C" fn append_verdict(
    _thread: Opaque,
    _packet: Opaque,
    flow: Option<Flow<'_>>,
    record: Record<'_>,
    _user: Opaque,
) {
    guard(None, || {
        let flow = flow?;
        let is_quic = record.read(|json| match event_type(json)? {
            b"tls" | b"alert" => Some(false),
            b"quic" => Some(true),
            _ => None,
        })?;
        let connection = Connection::of(flow).borrow();
        match connection.verdict() {
            _ if is_quic => append(record, connection.quic_verdict()?),
            Some(verdict) => append(record, verdict),
            None => append(record, &connection.preview(flow)?),
        }
    });
}

fn event_type(json: &[u8]) -> Option<&[u8]> {
    static KEY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("\"event_type\":\""));
    json[KEY.find(json)? + KEY.needle().len()..].split(|&byte| byte == b'"').next()
}

fn append(record: Record<'_>, verdict: &Verdict) -> Option<()> {
    let mut member = Vec::with_capacity(512);
    Object::part(&mut member).verdict(verdict);
    member.push(0);
    record.append(CStr::from_bytes_with_nul(&member).ok()?);
    Some(())
}
