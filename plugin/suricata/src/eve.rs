//! Adds the `leafscore` object to EVE's `tls`, `quic` and `alert` records.

use crate::{
    api::{Opaque, OutputSetup, TCP, TxLogger, api},
    flow::{self, TlsParser},
    runtime::{self, engine, guard},
};
use leafscore_core::{ClientHello, Handshake, Hidden, Observation, Transport, Verdict};
use serde::Deserialize;
use std::{
    borrow::Cow,
    ffi::c_int,
    net::{IpAddr, SocketAddr},
    ptr::null_mut,
    sync::LazyLock,
};

const USER_LOGGER: c_int = 26;
const HTTP_REQUEST_LINE_DONE: c_int = 1;

/// Rides on the user's EVE types, as loggers that write nothing. Being registered before
/// Suricata's own, they run first, and unlike the EVE callback they are given the transaction.
///
/// # Safety
/// Suricata must be setting up its keywords.
pub unsafe fn register_loggers(tls: TlsParser) {
    let api = api();
    // SAFETY: all the strings are static.
    unsafe {
        let http = (api.StringToAppProto)(c"http1".as_ptr());
        let loggers: [(_, _, TxLogger, _, _); 2] = [
            (c"LeafscoreTls", tls.protocol, judge, tls.certificate_done, 0),
            (c"LeafscoreHttp", http, note_http, 0, HTTP_REQUEST_LINE_DONE),
        ];
        for (name, protocol, logger, to_client, to_server) in loggers {
            for eve_type in [c"eve-log.tls", c"eve-log.alert"] {
                (api.OutputRegisterTxSubModuleWithProgress)(
                    USER_LOGGER,
                    c"eve-log".as_ptr(),
                    name.as_ptr(),
                    eve_type.as_ptr(),
                    set_up_output,
                    protocol,
                    logger,
                    to_client,
                    to_server,
                    api.JsonLogThreadInit,
                    api.JsonLogThreadDeinit,
                );
            }
            (api.SCAppLayerParserRegisterLogger)(TCP, protocol);
        }
    }
}

/// The one callback that runs after statistics are set up, for each capture in socket mode too.
unsafe extern "C" fn set_up_output(configuration: Opaque, parent: Opaque) -> OutputSetup {
    // SAFETY: the arguments are passed on as they came.
    guard(OutputSetup { context: null_mut(), ok: false }, || unsafe {
        runtime::register_counters();
        (api().OutputJsonLogInitSub)(configuration, parent)
    })
}

unsafe extern "C" fn judge(
    _: Opaque,
    _: Opaque,
    _: Opaque,
    flow: Opaque,
    _: Opaque,
    transaction: Opaque,
    _: u64,
) -> c_int {
    // SAFETY: Suricata holds the flow's lock, and passes its transaction.
    guard((), || _ = unsafe { flow::verdict(flow, transaction) });
    0
}

unsafe extern "C" fn note_http(
    _: Opaque,
    _: Opaque,
    _: Opaque,
    flow: Opaque,
    _: Opaque,
    _: Opaque,
    _: u64,
) -> c_int {
    // SAFETY: Suricata holds the flow's lock.
    guard((), || unsafe { flow::mark_http(flow) });
    0
}

/// Runs for every EVE record, while its top-level object is still open.
pub unsafe extern "C" fn append_verdict(
    _thread: Opaque,
    _packet: Opaque,
    flow: Opaque,
    record: Opaque,
    _user: Opaque,
) {
    static EVENT_TYPE: LazyLock<memchr::memmem::Finder<'_>> =
        LazyLock::new(|| memchr::memmem::Finder::new("\"event_type\":\""));
    if flow.is_null() {
        return;
    }
    // SAFETY: Suricata holds the flow's lock. The record's text is not used once it is added to.
    guard(None, || unsafe {
        let text = std::slice::from_raw_parts((api().SCJbPtr)(record), (api().SCJbLen)(record));
        let event_type =
            text[EVENT_TYPE.find(text)? + EVENT_TYPE.needle().len()..].split(|&byte| byte == b'"').next()?;
        let verdict = match (event_type, flow::stored_verdict(flow)) {
            (b"tls" | b"alert", Some(verdict)) => Cow::Borrowed(verdict),
            (b"tls" | b"alert", None) => Cow::Owned(flow::early_verdict(flow)?),
            (b"quic", _) => Cow::Owned(judge_quic(text, flow::time(flow))?),
            _ => return None,
        };
        let mut member = Vec::with_capacity(256);
        member.extend_from_slice(b"\"leafscore\":");
        serde_json::to_writer(&mut member, &*verdict).ok()?;
        member.push(0);
        Some((api().SCJbSetFormatted)(record, member.as_ptr().cast()))
    });
}

/// Suricata has no accessors for QUIC, so the hello is read from the record that reports it.
fn judge_quic(open_record: &[u8], time: i64) -> Option<Verdict> {
    #[derive(Deserialize)]
    struct Record {
        dest_ip: IpAddr,
        dest_port: u16,
        quic: Quic,
    }
    #[derive(Deserialize)]
    struct Quic {
        sni: Option<String>,
        ja3: Ja3,
    }
    #[derive(Deserialize)]
    struct Ja3 {
        string: String,
    }
    memchr::memmem::find(open_record, b"\"ja3\":")?;
    let Record { dest_ip, dest_port, quic } = serde_json::from_slice(&[open_record, b"}"].concat()).ok()?;
    let client = ClientHello {
        sni: quic.sni.map(String::into_bytes),
        ..ClientHello::from_ja3(&quic.ja3.string).unwrap_or_default()
    };
    let handshake = Handshake {
        transport: Transport::Quic,
        client: Some(client),
        hidden: Some(Hidden::Quic),
        ..Handshake::default()
    };
    Some(
        engine()
            .judge(&Observation {
                time: Some(time),
                server: Some(SocketAddr::new(dest_ip, dest_port)),
                ..Observation::of(&handshake)
            })
            .verdict,
    )
}
