//! The `leafscore.*` rule keywords: how Suricata is told of them, and when it tests them.

use crate::{
    api::{Flow, Keyword, Opaque, Rule, Severity, Text, TlsTransaction, api, log, stream},
    condition::{Condition, Subject},
    connection::Connection,
    parser::{Parser, Stage, parser},
    runtime::guard,
};
use std::{
    ffi::{CStr, CString, c_int},
    ptr::null_mut,
    sync::OnceLock,
};

/// Each keyword and what it tests.
const KEYWORDS: [(&CStr, Subject); 15] = [
    (c"leafscore.score", Subject::field("score")),
    (c"leafscore.anomaly", Subject::field("anomaly")),
    (c"leafscore.verdict", Subject::field("verdict")),
    (c"leafscore.family", Subject::field("family")),
    (c"leafscore.maker", Subject::field("maker")),
    (c"leafscore.reason", Subject::field("reasons")),
    (c"leafscore.basis", Subject::field("basis")),
    (c"leafscore.hidden", Subject::field("hidden")),
    (c"leafscore.client_stack", Subject::field("client_stack")),
    (c"leafscore.certificate_bytes", Subject::field("certificate_bytes")),
    (c"leafscore.certificate_key", Subject::field("certificate_key")),
    (c"leafscore.beacon_seconds", Subject::field("beacon_seconds")),
    (c"leafscore.tunnelled", Subject::Flag(|connection| connection.route.is_tunnel())),
    (c"leafscore.outside", Subject::Flag(|connection| connection.is_outside)),
    (c"leafscore.once", Subject::Once),
];

const LIST: &CStr = c"leafscore";
const RULE_TO_CLIENT: u32 = 1 << 20;
const QUOTES_OPTIONAL: u16 = 1 << 5;

/// What a keyword or an inspection tells Suricata.
#[derive(Clone, Copy)]
enum Answer {
    NotYet = 0,
    Match = 1,
    Never = 2,
}

struct Registered {
    list: c_int,
    ids: Vec<u16>,
}

static REGISTERED: OnceLock<Registered> = OnceLock::new();

/// # Safety
/// Suricata must be setting up its keywords.
pub unsafe fn register(tls: &Parser) {
    let api = api();
    let setups: [_; KEYWORDS.len()] = [
        setup::<0>,
        setup::<1>,
        setup::<2>,
        setup::<3>,
        setup::<4>,
        setup::<5>,
        setup::<6>,
        setup::<7>,
        setup::<8>,
        setup::<9>,
        setup::<10>,
        setup::<11>,
        setup::<12>,
        setup::<13>,
        setup::<14>,
    ];
    let [from_hello, ..] = tls.stages_from;
    // SAFETY: all the strings live for good.
    unsafe {
        for inspection in [wait_or_inspect, api.DetectEngineInspectGenericList] {
            (api.DetectAppLayerInspectEngineRegister)(
                LIST.as_ptr(),
                tls.protocol,
                RULE_TO_CLIENT,
                from_hello,
                inspection,
                null_mut(),
            );
        }
        let ids = KEYWORDS.into_iter().zip(setups).map(|((name, subject), setup)| {
            let description = CString::new(subject.meaning()).unwrap_or_default().into_raw();
            let (name, url) = (name.as_ptr(), c"".as_ptr());
            (api.SCDetectHelperKeywordRegister)(&Keyword {
                name,
                description,
                url,
                flags: QUOTES_OPTIONAL,
                setup,
                free,
                matches,
            })
        });
        REGISTERED.get_or_init(|| Registered {
            list: (api.DetectBufferTypeGetByName)(LIST.as_ptr()),
            ids: ids.collect(),
        });
    }
}

unsafe extern "C" fn setup<const PLACE: usize>(detection: Opaque, rule: Rule<'_>, argument: Text) -> c_int {
    let (name, subject) = KEYWORDS[PLACE];
    // SAFETY: Suricata passes null or a C string. The rule takes over the box only if it is appended.
    let add = || unsafe {
        let registered = REGISTERED.get()?;
        let argument = if argument.is_null() { c"" } else { CStr::from_ptr(argument) };
        let complain = |error| log(Severity::Error, &format!("{}: {error}", name.to_string_lossy()));
        let test = Condition::parse(subject, argument).map_err(complain).ok()?;
        ((api().SCDetectSignatureSetAppProto)(rule, parser().protocol) == 0).then_some(())?;
        let test = Box::into_raw(Box::new(test)).cast();
        if (api().SCSigMatchAppendSMToList)(detection, rule, registered.ids[PLACE], test, registered.list)
            .is_null()
        {
            free(detection, test);
            return None;
        }
        Some(0)
    };
    guard(None, add).unwrap_or(-1)
}

unsafe extern "C" fn free(_detection: Opaque, test: Opaque) {
    // SAFETY: `setup` made the box, and Suricata frees it once.
    guard((), || drop(unsafe { Box::from_raw(test.cast::<Condition>()) }));
}

/// The first of a rule's two inspections; the second only tests the keywords.
///
/// Once the server is past its hello, Suricata looks at a rule one more time, and after that only
/// if part of it has matched. So this part matches while the verdict waits for a flight's end.
unsafe extern "C" fn wait_or_inspect(
    detection: Opaque,
    thread: Opaque,
    inspection: Opaque,
    rule: Opaque,
    flow: Flow<'_>,
    flags: u8,
    state: Opaque,
    transaction: TlsTransaction<'_>,
    id: u64,
) -> u8 {
    guard(Answer::Never as u8, || {
        let is_final =
            Connection::of(flow).borrow_mut().advance(flow, transaction, flags & stream::ENDED != 0);
        match is_final {
            // SAFETY: the arguments are passed on as they came.
            true => unsafe {
                (api().DetectEngineInspectGenericList)(
                    detection,
                    thread,
                    inspection,
                    rule,
                    flow,
                    flags,
                    state,
                    transaction,
                    id,
                )
            },
            false if transaction.stage() == Stage::HelloSent => Answer::NotYet as u8,
            false => Answer::Match as u8,
        }
    })
}

unsafe extern "C" fn matches(
    _thread: Opaque,
    flow: Flow<'_>,
    flags: u8,
    _state: Opaque,
    transaction: TlsTransaction<'_>,
    _rule: Opaque,
    test: Opaque,
) -> c_int {
    // SAFETY: Suricata passes the box from `setup`.
    let test = unsafe { &*test.cast::<Condition>() };
    guard(Answer::Never, || {
        let mut connection = Connection::of(flow).borrow_mut();
        match connection.advance(flow, transaction, flags & stream::ENDED != 0) {
            true if test.holds(&connection) => Answer::Match,
            true => Answer::Never,
            false => Answer::NotYet,
        }
    }) as c_int
}
