//! The `leafscore.*` rule keywords, derived from the verdict's fields.

use crate::{
    api::{Keyword, Opaque, Severity, Text, api, log},
    flow::{self, TlsParser},
    runtime::guard,
};
use leafscore_core::{
    Verdict,
    verdict::{FIELDS, Value, ValueKind, VerdictField},
};
use std::{
    ffi::{CStr, CString, c_int},
    ptr::null_mut,
    sync::OnceLock,
};

/// Each keyword and the field that it tests.
const KEYWORDS: [(&CStr, &str); 8] = [
    (c"leafscore.score", "score"),
    (c"leafscore.anomaly", "anomaly"),
    (c"leafscore.verdict", "verdict"),
    (c"leafscore.family", "family"),
    (c"leafscore.reason", "reasons"),
    (c"leafscore.basis", "basis"),
    (c"leafscore.hidden", "hidden"),
    (c"leafscore.tunnelled", TUNNELLED.name),
];

/// A fact about the flow rather than the verdict, so `Test::holds` supplies its value.
const TUNNELLED: VerdictField = VerdictField {
    name: "tunnelled",
    kind: ValueKind::OneOf(&["yes", "no"]),
    meaning: "Whether the server is behind an HTTP CONNECT proxy.",
    get: |_| None,
};
const RULE_TO_CLIENT: u32 = 1 << 20;
const QUOTES_OPTIONAL: u16 = 1 << 5;
const MATCH: c_int = 1;
/// Suricata then stops asking about this connection.
const NEVER: c_int = 2;

struct Registered {
    protocol: u16,
    list: c_int,
    ids: Vec<u16>,
}

static REGISTERED: OnceLock<Registered> = OnceLock::new();

struct Test {
    field: &'static VerdictField,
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

impl Test {
    fn parse(field: &'static VerdictField, argument: &CStr) -> Result<Self, String> {
        let text = argument.to_string_lossy();
        let wanted = match field.kind {
            ValueKind::Number => Wanted::Numbers(
                numbers(argument).ok_or(format!("{text:?} is not a comparison such as >=90"))?,
            ),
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
                    Some(word) if word.is_empty() => return Err("a value is missing".into()),
                    Some(word) => return Err(format!("{word:?} is not one of {}", known.join(", "))),
                    None => Wanted::Words { words, is_negated },
                }
            }
        };
        Ok(Self { field, wanted })
    }

    fn holds(&self, verdict: &Verdict, is_tunnelled: bool) -> bool {
        let value = match self.field.name {
            name if name == TUNNELLED.name => Some(Value::Text(if is_tunnelled { "yes" } else { "no" })),
            _ => (self.field.get)(verdict),
        };
        let holds = match &self.wanted {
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
        };
        holds && verdict.allowed.is_none()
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

fn field(place: usize) -> &'static VerdictField {
    FIELDS
        .iter()
        .chain([&TUNNELLED])
        .find(|field| field.name == KEYWORDS[place].1)
        .expect("each keyword names a field")
}

/// # Safety
/// Suricata must be setting up its keywords.
pub unsafe fn register(tls: TlsParser) {
    let setups: [_; KEYWORDS.len()] =
        [setup::<0>, setup::<1>, setup::<2>, setup::<3>, setup::<4>, setup::<5>, setup::<6>, setup::<7>];
    let list_name = c"leafscore".as_ptr();
    // SAFETY: all the strings live for good.
    unsafe {
        let inspect = api().DetectEngineInspectGenericList;
        (api().DetectAppLayerInspectEngineRegister)(
            list_name,
            tls.protocol,
            RULE_TO_CLIENT,
            tls.certificate_done,
            inspect,
            null_mut(),
        );
        let ids = setups.into_iter().enumerate().map(|(place, setup)| {
            let description = CString::new(field(place).meaning).unwrap_or_default().into_raw();
            let name = KEYWORDS[place].0.as_ptr();
            (api().SCDetectHelperKeywordRegister)(&Keyword {
                name,
                description,
                url: c"".as_ptr(),
                flags: QUOTES_OPTIONAL,
                setup,
                free,
                matches,
            })
        });
        REGISTERED.get_or_init(|| Registered {
            protocol: tls.protocol,
            list: (api().DetectBufferTypeGetByName)(list_name),
            ids: ids.collect(),
        });
    }
}

unsafe extern "C" fn setup<const PLACE: usize>(detection: Opaque, rule: Opaque, argument: Text) -> c_int {
    // SAFETY: Suricata passes the rule being parsed, and null or a C string. The rule takes over
    // the box only if it is appended.
    let add = || unsafe {
        let registered = REGISTERED.get()?;
        let argument = if argument.is_null() { c"" } else { CStr::from_ptr(argument) };
        let complain = |message: String| {
            log(Severity::Error, &format!("{}: {message}", KEYWORDS[PLACE].0.to_string_lossy()))
        };
        let test = Test::parse(field(PLACE), argument).map_err(complain).ok()?;
        ((api().SCDetectSignatureSetAppProto)(rule, registered.protocol) == 0).then_some(())?;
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

unsafe extern "C" fn matches(
    _thread: Opaque,
    flow: Opaque,
    _direction: u8,
    _state: Opaque,
    transaction: Opaque,
    _rule: Opaque,
    test: Opaque,
) -> c_int {
    // SAFETY: Suricata holds the flow's lock, and passes its transaction and the box from `setup`.
    let holds = || unsafe {
        flow::verdict(flow, transaction)
            .is_some_and(|verdict| (*test.cast::<Test>()).holds(verdict, flow::is_tunnelled(flow)))
    };
    if guard(false, holds) { MATCH } else { NEVER }
}
