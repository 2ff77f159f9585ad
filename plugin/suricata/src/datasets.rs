//! Finds rules that would fill a dataset before the verdict is tested.
//!
//! `dataset:set` takes effect when its buffer is inspected, not when the rule matches, and Suricata
//! inspects most buffers before the leafscore keywords. Such a rule would save innocent servers.
//! No accessor reads a parsed rule, so this reads the first fields of three structs.

use crate::{
    api::{Opaque, Text, api, symbol},
    handles::Rule,
};
use std::ffi::CStr;

pub const REFUSAL: &CStr = c"this rule's dataset would change before the verdict is tested, and so for \
    innocent servers too. Use two rules: one with the leafscore keywords and `flowbits:set,NAME;`, and one \
    with `flowbits:isset,NAME; prefilter;` and the dataset";

/// Suricata inspects these after the keywords, unless they also hold a `content`.
const LATER_BUFFERS: [&CStr; 4] =
    [c"tls.cert_fingerprint", c"tls.cert_subject", c"tls.cert_issuer", c"tls.cert_serial"];
/// Suricata has some 300 buffers, and adds one for each combination of transforms in use.
const MAX_BUFFERS: u32 = 4096;

/// `SigTableElmt`
#[repr(C)]
struct KeywordEntry {
    before: [usize; 11],
    name: Text,
    after: [usize; 4],
}

/// The start of `SigMatch`.
#[repr(C)]
struct Match {
    keyword: u16,
    context: Opaque,
    next: *const Match,
}

/// The start of `DetectDatasetData`.
#[repr(C)]
struct DatasetUse {
    set: Opaque,
    /// `set`, `unset`, `isnotset` or `isset`.
    command: u8,
}

/// `None` if the table of keywords is not laid out as expected, which one of our own shows.
pub fn changes_set_too_early(rule: Rule<'_>, own_id: u16, own_name: &CStr) -> Option<bool> {
    // SAFETY: the table holds more entries than `own_id`, even if theirs is a few words shorter than
    // ours. Once it is seen to fit, each match of the rule names an entry and owns its context.
    unsafe {
        let table = *symbol::<*const *const KeywordEntry>("sigmatch_table")?;
        let name = |id: u16| (*table.add(id.into())).name;
        (name(own_id) == own_name.as_ptr()).then_some(())?;
        let later = LATER_BUFFERS.map(|name| (api().DetectBufferTypeGetByName)(name.as_ptr()) as u32);
        let changes_set = |item: &Match| {
            !name(item.keyword).is_null()
                && CStr::from_ptr(name(item.keyword)) == c"dataset"
                && (*item.context.cast::<DatasetUse>()).command <= 1
        };
        Some((0..MAX_BUFFERS).any(|buffer| {
            let first = (api().DetectBufferGetFirstSigMatch)(rule, buffer).cast::<Match>().as_ref();
            let items = || std::iter::successors(first, |item| item.next.as_ref());
            items().any(changes_set) && !(later.contains(&buffer) && items().count() == 1)
        }))
    }
}
