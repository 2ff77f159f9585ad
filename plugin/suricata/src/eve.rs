//! Adds the `leafscore` object to EVE's `tls`, `quic` and `alert` records.

use crate::{
    api::Opaque,
    connection::Connection,
    handles::{Flow, Record},
    runtime::guard,
};
use leafscore_core::{Verdict, json::Object};
use memchr::memmem::Finder;
use std::{ffi::CStr, sync::LazyLock};

enum EventType {
    Tls,
    Alert,
    Quic,
}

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
        let event_type = record.read(event_type)?;
        let Some(connection) = flow.known_connection() else {
            return append(record, &Connection::default().preview(flow)?);
        };
        let connection = connection.borrow();
        match (event_type, connection.verdict()) {
            (EventType::Quic, _) => append(record, connection.quic_verdict()?),
            (EventType::Tls | EventType::Alert, Some(verdict)) => append(record, verdict),
            (EventType::Tls | EventType::Alert, None) => append(record, &connection.preview(flow)?),
        }
    });
}

fn event_type(json: &[u8]) -> Option<EventType> {
    static KEY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("\"event_type\":\""));
    match json[KEY.find(json)? + KEY.needle().len()..].split(|&byte| byte == b'"').next()? {
        b"tls" => Some(EventType::Tls),
        b"alert" => Some(EventType::Alert),
        b"quic" => Some(EventType::Quic),
        _ => None,
    }
}

fn append(record: Record<'_>, verdict: &Verdict) -> Option<()> {
    let mut member = Vec::with_capacity(512);
    Object::part(&mut member).verdict(verdict);
    member.push(0);
    record.append(CStr::from_bytes_with_nul(&member).ok()?);
    Some(())
}
