//! Follows each flow's handshake, as transaction loggers that write nothing.
//!
//! They ride on the outputs that the user has turned on. Being registered before Suricata's own
//! loggers, they run first. Once one has run for a transaction, Suricata no longer calls it.

use crate::{
    api::{
        Flow, HttpTransaction, LoggerCallback, Opaque, OutputSetup, QuicTransaction, TCP, TlsTransaction,
        UDP, api,
    },
    connection::Connection,
    parser::{Parser, Stage},
    runtime::{self, guard},
};
use leafscore_core::{Route, Target};
use std::{
    ffi::{CStr, c_int},
    ptr::null_mut,
};

const USER_LOGGER: c_int = 26;
const EVE_TYPES: &[&CStr] = &[c"eve-log.tls", c"eve-log.alert"];
/// The other outputs that write alerts.
const ALERT_LOGS: &[&CStr] = &[c"fast", c"syslog"];

/// # Safety
/// Suricata must be setting up its keywords.
pub unsafe fn register(tls: &Parser) {
    let api = api();
    let watch =
        |transport, protocol, [is_due, logger]: [LoggerCallback; 2], eve_types: &[&CStr], logs: &[&CStr]| {
            let name = c"Leafscore".as_ptr();
            // SAFETY: the strings are static, and each logger below is given its own protocol.
            unsafe {
                for eve_type in eve_types {
                    (api.OutputRegisterTxSubModuleWithCondition)(
                        USER_LOGGER,
                        c"eve-log".as_ptr(),
                        name,
                        eve_type.as_ptr(),
                        set_up_eve_type,
                        protocol,
                        logger,
                        is_due,
                        set_up_thread,
                        null_mut(),
                    );
                }
                for log in logs {
                    (api.OutputRegisterTxModuleWithCondition)(
                        USER_LOGGER,
                        name,
                        log.as_ptr(),
                        set_up_log,
                        protocol,
                        logger,
                        is_due,
                        set_up_thread,
                        null_mut(),
                    );
                }
                (api.SCAppLayerParserRegisterLogger)(transport, protocol);
            }
        };
    // SAFETY: this looks a name up.
    let [http, quic] = [c"http1", c"quic"].map(|name| unsafe { (api.StringToAppProto)(name.as_ptr()) });
    watch(TCP, tls.protocol, [is_tls_judged as _, finish_tls as _], EVE_TYPES, ALERT_LOGS);
    watch(TCP, http, [has_request_line as _, note_tunnel as _], EVE_TYPES, ALERT_LOGS);
    watch(UDP, quic, [at_once as _, judge_quic as _], &[c"eve-log.quic"], &[]);
}

/// The one callback that runs after statistics are set up, for each capture in socket mode too.
extern "C" fn set_up_log(_configuration: Opaque) -> OutputSetup {
    /// Suricata needs a context, and looks in it only for a function to free it with.
    static EMPTY_CONTEXT: [usize; 16] = [0; _];
    // SAFETY: statistics are set up before outputs.
    guard((), || unsafe { runtime::register_counters() });
    OutputSetup { context: EMPTY_CONTEXT.as_ptr().cast_mut().cast(), ok: true }
}

extern "C" fn set_up_eve_type(configuration: Opaque, _eve: Opaque) -> OutputSetup {
    set_up_log(configuration)
}

extern "C" fn set_up_thread(_thread: Opaque, _context: Opaque, _data: Opaque) -> c_int {
    0
}

/// Runs whenever the parser has read more, until it returns true.
extern "C" fn is_tls_judged(
    _: Opaque,
    _: Opaque,
    _: Opaque,
    transaction: TlsTransaction<'_>,
    _: u64,
) -> bool {
    guard(true, || match transaction.flow() {
        Some(flow) => Connection::of(flow).borrow_mut().advance(flow, transaction, false),
        None => transaction.stage() >= Stage::PastCertificate,
    })
}

/// Runs after [`is_tls_judged`] has returned true, or when the flow ends.
extern "C" fn finish_tls(
    _: Opaque,
    _: Opaque,
    _: Opaque,
    flow: Flow<'_>,
    _: Opaque,
    transaction: TlsTransaction<'_>,
    _: u64,
) -> c_int {
    guard((), || _ = Connection::of(flow).borrow_mut().advance(flow, transaction, true));
    0
}

extern "C" fn note_tunnel(
    _: Opaque,
    _: Opaque,
    _: Opaque,
    flow: Flow<'_>,
    _: Opaque,
    request: HttpTransaction<'_>,
    _: u64,
) -> c_int {
    guard((), || {
        if let Some(authority) = request.connect_authority() {
            let target = str::from_utf8(authority).ok().and_then(Target::parse);
            Connection::of(flow).borrow_mut().route = Route::Tunnel(target);
        }
    });
    0
}

extern "C" fn has_request_line(
    _: Opaque,
    _: Opaque,
    _: Opaque,
    request: HttpTransaction<'_>,
    _: u64,
) -> bool {
    guard(true, || request.has_method())
}

extern "C" fn judge_quic(
    _: Opaque,
    _: Opaque,
    _: Opaque,
    flow: Flow<'_>,
    _: Opaque,
    transaction: QuicTransaction<'_>,
    _: u64,
) -> c_int {
    guard((), || Connection::of(flow).borrow_mut().take_quic(flow, transaction));
    0
}

extern "C" fn at_once(_: Opaque, _: Opaque, _: Opaque, _: QuicTransaction<'_>, _: u64) -> bool {
    true
}
