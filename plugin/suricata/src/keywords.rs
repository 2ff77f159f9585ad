//! The `leafscore.*` rule keywords, derived from the verdict's fields.

use crate::{
    api::{Flow, Keyword, Opaque, Rule, Severity, Text, TlsTransaction, api, log, stream},
    connection::Connection,
    parser::{Parser, Stage, parser},
    runtime::guard,
};
use leafscore_core::verdict::{FIELDS, Value, ValueKind, VerdictField};
use std::{
    ffi::{CStr, CString, c_int},
    ptr::null_mut,
    sync::OnceLock,
};

/// Each keyword and what it tests.
const KEYWORDS: [(&CStr, Subject); 10] = [
    (c"leafscore.score", Subject::field("score")),
    (c"leafscore.anomaly", Subject::field("anomaly")),
    (c"leafscore.verdict", Subject::field("verdict")),
    (c"leafscore.family", Subject::field("family")),
    (c"leafscore.maker", Subject::field("maker")),
    (c"leafscore.reason", Subject::field("reasons")),
    (c"leafscore.basis", Subject::field("basis")),
    (c"leafscore.hidden", Subject::field("hidden")),
    (c"leafscore.tunnelled", Subject::Flag(|connection| connection.route.is_tunnel())),
    (c"leafscore.outside", Subject::Flag(|connection| connection.is_outside)),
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

#[derive(Clone, Copy)]
enum Subject {
    Field(&'static VerdictField),
    /// A fact about the flow, which is `yes` or `no`.
    Flag(fn(&Connection) -> bool),
}

impl Subject {
    const fn field(name: &str) -> Self {
        let mut place = 0;
        while !FIELDS[place].name.eq_ignore_ascii_case(name) {
            place += 1;
        }
        Self::Field(&FIELDS[place])
    }

    fn kind(self) -> ValueKind {
        match self {
            Self::Field(field) => field.kind,
            Self::Flag(_) => ValueKind::OneOf(&["yes", "no"]),
        }
    }
}

struct Test {
    subject: Subject,
    wanted: Wanted,
}

enum Wanted {
    /// A bit for each of the numbers 0 to 100.
    Numbers(u128),
    Words {
        words: Vec<String>,
        is_negated: bool,
    },
}

#[derive(Debug, thiserror::Error)]
enum ArgumentError {
    #[error("{0:?} is not a comparison such as >=90")]
    NoComparison(String),
    #[error("a value is missing")]
    Missing,
    #[error("{0:?} is not one of {known}", known = .1.join(", "))]
    Unknown(String, &'static [&'static str]),
}

impl Test {
    fn parse(subject: Subject, argument: &CStr) -> Result<Self, ArgumentError> {
        let text = argument.to_string_lossy();
        let wanted = match subject.kind() {
            ValueKind::Number => {
                Wanted::Numbers(numbers(argument).ok_or_else(|| ArgumentError::NoComparison(text.into()))?)
            }
            kind => {
                let (is_negated, list) =
                    text.trim().strip_prefix('!').map_or((false, &*text), |list| (true, list));
                let words: Vec<String> =
                    list.split(',').map(|word| word.trim().trim_matches('"').trim().into()).collect();
                let known =
                    if let ValueKind::OneOf(known) | ValueKind::ListOf(known) = kind { known } else { &[] };
                let is_known =
                    |word: &str| known.is_empty() || known.iter().any(|code| code.eq_ignore_ascii_case(word));
                match words.iter().find(|word| word.is_empty() || !is_known(word)) {
                    Some(word) if word.is_empty() => return Err(ArgumentError::Missing),
                    Some(word) => return Err(ArgumentError::Unknown(word.clone(), known)),
                    None => Wanted::Words { words, is_negated },
                }
            }
        };
        Ok(Self { subject, wanted })
    }

    fn holds(&self, connection: &Connection) -> bool {
        let Some(verdict) = connection.verdict().filter(|verdict| verdict.allowed.is_none()) else {
            return false;
        };
        let value = match self.subject {
            Subject::Field(field) => (field.get)(verdict),
            Subject::Flag(is_set) => Some(Value::Text(if is_set(connection) { "yes" } else { "no" })),
        };
        match &self.wanted {
            Wanted::Numbers(numbers) => {
                matches!(value, Some(Value::Number(number)) if numbers >> number & 1 == 1)
            }
            Wanted::Words { words, is_negated } => {
                let is_listed = |text: &str| words.iter().any(|word| word.eq_ignore_ascii_case(text));
                *is_negated
                    != match value {
                        Some(Value::Text(text)) => is_listed(text),
                        Some(Value::List(codes)) => codes.into_iter().any(is_listed),
                        _ => false,
                    }
            }
        }
    }
}

/// Asks Suricata about each number, so that the syntax is exactly its own.
fn numbers(comparison: &CStr) -> Option<u128> {
    // SAFETY: the parsed comparison is used only here, and freed once.
    unsafe {
        let parsed = Some((api().SCDetectU8Parse)(comparison.as_ptr())).filter(|parsed| !parsed.is_null())?;
        let numbers = (0..=100)
            .filter(|&number| (api().SCDetectU8Match)(number, parsed) == 1)
            .map(|number| 1 << number)
            .sum();
        (api().SCDetectU8Free)(parsed);
        Some(numbers)
    }
}

/// # Safety
/// Suricata must be setting up its keywords.
pub unsafe fn register(tls: &Parser) {
    let api = api();
    let setups: [_; KEYWORDS.len()] = [
        setup::<0>, setup::<1>, setup::<2>, setup::<3>, setup::<4>, setup::<5>, setup::<6>, setup::<7>,
        setup::<8>, setup::<9>,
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
            let meaning = if let Subject::Field(field) = subject { field.meaning } else { "yes or no" };
            let description = CString::new(meaning).unwrap_or_default().into_raw();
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
        let test = Test::parse(subject, argument).map_err(complain).ok()?;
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
    guard((), || drop(unsafe { Box::from_raw(test.cast::<Test>()) }));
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
    let test = unsafe { &*test.cast::<Test>() };
    guard(Answer::Never, || {
        let mut connection = Connection::of(flow).borrow_mut();
        match connection.advance(flow, transaction, flags & stream::ENDED != 0) {
            true if test.holds(&connection) => Answer::Match,
            true => Answer::Never,
            false => Answer::NotYet,
        }
    }) as c_int
}
