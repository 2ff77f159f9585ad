//! A flow's verdict: made once, by whichever callback asks first, and kept in flow storage.

use crate::{
    api::{DEPTH_REACHED, Opaque, TCP, TO_CLIENT, api},
    lua::{self, View},
    runtime::{engine, guard},
};
use leafscore_core::{
    Chain, ClientHello, Handshake, Hidden, Observation, Route, ServerHello, Verdict, verdict::SUSPICIOUS_FROM,
};
use std::{
    ffi::{CStr, c_int},
    net::SocketAddr,
    ptr::{dangling_mut, null_mut},
    sync::OnceLock,
};

const NO_VERSION: &[u8] = b"UNDETERMINED";

/// Suricata's number for TLS, and those for the server's progress.
#[derive(Clone, Copy)]
pub struct TlsParser {
    pub protocol: u16,
    pub certificate_done: c_int,
    handshake_done: c_int,
}

struct Storage {
    verdict: c_int,
    /// Not null on a flow that began as HTTP, so that its TLS is inside a CONNECT tunnel.
    was_http: c_int,
}

static PARSER: OnceLock<TlsParser> = OnceLock::new();
static STORAGE: OnceLock<Storage> = OnceLock::new();

impl TlsParser {
    /// # Safety
    /// Suricata's parsers must be registered.
    pub unsafe fn find() -> Option<Self> {
        // SAFETY: these only look names up.
        unsafe {
            let protocol = (api().StringToAppProto)(c"tls".as_ptr());
            let state = |name: &CStr| {
                Some((api().AppLayerParserGetStateIdByName)(TCP, protocol, name.as_ptr(), TO_CLIENT))
                    .filter(|&id| id >= 0)
            };
            let parser = Self {
                protocol,
                certificate_done: state(c"server_cert_done")?,
                handshake_done: state(c"server_handshake_done")?,
            };
            Some(*PARSER.get_or_init(|| parser))
        }
    }
}

/// # Safety
/// Suricata must not have finalized its storage.
pub unsafe fn register_storage() {
    unsafe extern "C" fn free_verdict(verdict: Opaque) {
        // SAFETY: only `verdict` below fills this slot, with a box, and Suricata frees it once.
        guard((), || drop(unsafe { Box::from_raw(verdict.cast::<Verdict>()) }));
    }
    extern "C" fn free_nothing(_: Opaque) {}
    // SAFETY: the names are static, and a slot holds one pointer.
    let register = |name: &'static CStr, free| unsafe {
        (api().FlowStorageRegister)(name.as_ptr(), size_of::<Opaque>() as u32, null_mut(), free)
    };
    STORAGE.get_or_init(|| Storage {
        verdict: register(c"leafscore", free_verdict),
        was_http: register(c"leafscore-http", free_nothing),
    });
}

/// # Safety
/// `flow` must be locked by this thread.
pub unsafe fn mark_http(flow: Opaque) {
    if let Some(storage) = STORAGE.get() {
        // SAFETY: the marker is never read through.
        unsafe { (api().FlowSetStorageById)(flow, storage.was_http, dangling_mut()) };
    }
}

/// # Safety
/// `flow` must be locked by this thread.
pub unsafe fn is_tunnelled(flow: Opaque) -> bool {
    // SAFETY: the caller vouches for the flow.
    STORAGE
        .get()
        .is_some_and(|storage| !unsafe { (api().FlowGetStorageById)(flow, storage.was_http) }.is_null())
}

/// # Safety
/// `flow` must be locked by this thread for as long as the verdict is used.
pub unsafe fn stored_verdict<'a>(flow: Opaque) -> Option<&'a Verdict> {
    // SAFETY: the slot is null, or holds a verdict that lives as long as the flow.
    unsafe { (api().FlowGetStorageById)(flow, STORAGE.get()?.verdict).cast::<Verdict>().as_ref() }
}

/// For a flow that is past the server's certificate, or has ended.
///
/// # Safety
/// As for [`stored_verdict`], and `transaction` must be the flow's TLS transaction.
pub unsafe fn verdict<'a>(flow: Opaque, transaction: Opaque) -> Option<&'a Verdict> {
    // SAFETY: the caller vouches for the pointers. The flow takes over the box.
    unsafe {
        if stored_verdict(flow).is_none() {
            let verdict = observe(flow, transaction, |seen| {
                let has_hello = seen.handshake.client.is_some() || seen.handshake.server.is_some();
                (has_hello || !seen.handshake.chain.is_empty()).then(|| engine().judge(seen).verdict)
            })?;
            (api().FlowSetStorageById)(flow, STORAGE.get()?.verdict, Box::into_raw(Box::new(verdict)).cast());
        }
        stored_verdict(flow)
    }
}

/// For an alert of another rule, which is logged before this flow's turn to be judged.
///
/// # Safety
/// `flow` must be locked by this thread.
pub unsafe fn early_verdict(flow: Opaque) -> Option<Verdict> {
    // SAFETY: the caller vouches for the flow.
    unsafe {
        observe(flow, null_mut(), |seen| (!seen.handshake.chain.is_empty()).then(|| engine().score(seen)))
    }
}

/// # Safety
/// `flow` must be locked by this thread.
pub unsafe fn time(flow: Opaque) -> i64 {
    let (mut seconds, mut microseconds) = (0, 0);
    // SAFETY: both outputs are valid.
    unsafe { (api().FlowGetLastTimeAsParts)(flow, &mut seconds, &mut microseconds) };
    seconds as i64
}

/// # Safety
/// As for [`lua::read`].
unsafe fn observe<T>(
    flow: Opaque,
    transaction: Opaque,
    judge: impl FnOnce(&Observation<'_>) -> Option<T>,
) -> Option<T> {
    let parser = PARSER.get()?;
    // SAFETY: the caller vouches for the pointers.
    unsafe {
        let progress = (!transaction.is_null())
            .then(|| (api().AppLayerParserGetStateProgress)(TCP, parser.protocol, transaction, TO_CLIENT));
        let has_errors = !transaction.is_null()
            && !(api().AppLayerParserGetEventsByTx)(TCP, parser.protocol, transaction).is_null();
        let (tunnelled, time) = (is_tunnelled(flow), Some(time(flow)));
        lua::read(flow, transaction, has_errors || engine().reads_hello(), |view| {
            let address = view.server_address.and_then(|text| str::from_utf8(text).ok()?.parse().ok());
            let server = address.map(|ip| SocketAddr::new(ip, view.server_port));
            let route = if tunnelled { Route::Tunnel(None) } else { Route::Direct };
            let mut handshake = Handshake { route, ..handshake(&view, progress.unwrap_or(0), parser) };
            // Suricata reads a chain only once it is whole, so one that is too deep has no leaf.
            if handshake.hidden == Some(Hidden::Incomplete)
                && (api().FlowGetDisruptionFlags)(flow, TO_CLIENT) & DEPTH_REACHED != 0
            {
                (handshake.hidden, handshake.over_limit) = (Some(Hidden::Limit), true);
            }
            // Suricata passes over a leaf that it cannot parse, and takes the next certificate for
            // it. So after an error, a harmless one proves nothing.
            if has_errors
                && !matches!(handshake.hidden, Some(Hidden::Tls13 | Hidden::Limit))
                && engine().score(&Observation { time, server, ..Observation::of(&handshake) }).score
                    < Some(SUSPICIOUS_FROM)
            {
                (handshake.chain, handshake.hidden) = (Chain::default(), Some(Hidden::Malformed));
            }
            judge(&Observation { time, server, ..Observation::of(&handshake) })
        })?
    }
}

fn handshake(view: &View<'_>, progress: c_int, parser: &TlsParser) -> Handshake {
    let server_version = view.server_version.filter(|&version| version != NO_VERSION);
    let is_tls13 = server_version.is_some_and(|version| version.starts_with(b"TLS 1.3"));
    let client =
        view.client_version.filter(|&version| version != NO_VERSION).or(view.sni).map(|_| ClientHello {
            sni: view.sni.map(<[u8]>::to_vec),
            ..view.ja3.and_then(|ja3| ClientHello::from_ja3(str::from_utf8(ja3).ok()?)).unwrap_or_default()
        });
    let server = server_version.map(|_| {
        let hello =
            view.ja3s.and_then(|ja3s| ServerHello::from_ja3s(str::from_utf8(ja3s).ok()?)).unwrap_or_default();
        ServerHello { negotiated: if is_tls13 { 0x0304 } else { hello.version }, ..hello }
    });
    let hidden = match progress {
        _ if view.has_leaf => None,
        _ if is_tls13 => Some(Hidden::Tls13),
        _ if progress == parser.handshake_done && server.is_some() => Some(Hidden::Resumed),
        _ => Some(Hidden::Incomplete),
    };
    let chain = view.chain.iter().filter(|_| view.has_leaf).collect();
    Handshake { client, server, chain, hidden, ..Handshake::default() }
}
