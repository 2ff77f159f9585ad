//! The C ABI, as a caller uses it. No call may report a panic.
#![no_main]
#![allow(unsafe_code)]

mod turns;

use leafscore_abi::{
    connection::*, engine::*, leafscore_bytes, leafscore_endpoint, leafscore_result, verdict::*,
};
use std::{
    ffi::CString,
    ptr::{null, null_mut},
    sync::LazyLock,
};

static ENGINE: LazyLock<&leafscore_engine> = LazyLock::new(|| {
    let mut engine = null_mut();
    // SAFETY: there are no settings, and the engine is never freed.
    unsafe {
        leafscore_engine_new(null(), 0, Some(&mut engine));
        &*engine
    }
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let bytes = |bytes: &[u8]| leafscore_bytes { data: bytes.as_ptr(), length: bytes.len() };
    let parts: Vec<_> = turns::turns(input).map(|turn| bytes(turn.2)).collect();
    let part = |place: usize| parts.get(place).copied().unwrap_or(bytes(&[]));
    let server = leafscore_endpoint { address: bytes(&input[..input.len().min(4)]), port: 443 };
    let (engine, time) = (Some(*ENGINE), input.last_chunk().map_or(0, |&end| i64::from_le_bytes(end)));
    // SAFETY: every pointer comes from `input` or from the library, and each object is freed once.
    unsafe {
        for is_udp in [false, true] {
            let mut connection = null_mut();
            check(leafscore_connection_new(is_udp, Some(&mut connection)));
            for (is_originator, has_gap, said) in turns::turns(input) {
                if has_gap {
                    check(leafscore_connection_gap(connection.as_mut(), is_originator));
                }
                check(leafscore_connection_feed(
                    connection.as_mut(),
                    is_originator,
                    said.as_ptr(),
                    said.len(),
                ));
            }
            read(input, |out| {
                leafscore_connection_preview(connection.as_ref(), engine, server, server, time, out)
            });
            read(input, |out| {
                leafscore_connection_judge(connection.as_mut(), engine, server, server, time, out)
            });
            leafscore_connection_free(connection);
        }
        read(input, |out| {
            leafscore_engine_score_chain(engine, parts.as_ptr(), parts.len(), part(1), part(2), time, out)
        });
        check(leafscore_engine_hear_of(engine, parts.as_ptr(), parts.len(), part(1), server, time));
        check(leafscore_engine_take_sighting(engine, bytes(input)));
    }
});

fn check(result: leafscore_result) {
    assert!(result != leafscore_result::LEAFSCORE_PANIC);
}

/// Makes a verdict, reads its fields and one of the fuzzer's naming, and frees it.
fn read(input: &[u8], make: impl FnOnce(Option<&mut *mut leafscore_verdict>) -> leafscore_result) {
    let (mut verdict, mut text) = (null_mut(), leafscore_bytes { data: null(), length: 0 });
    check(make(Some(&mut verdict)));
    let chosen = CString::new(input.rsplit(|&byte| byte == 0).next().unwrap_or_default()).unwrap();
    // SAFETY: the verdict is null or new, and its texts are read before it is freed.
    unsafe {
        for name in [
            c"score",
            c"json",
            c"ja3",
            c"ja4",
            c"sni",
            c"words",
            c"news",
            c"sighting",
            c"target",
            c"findings",
            c"certificate",
            &chosen,
        ] {
            check(leafscore_verdict_number(verdict.as_ref(), name.as_ptr(), Some(&mut 0)));
            check(leafscore_verdict_text(verdict.as_ref(), name.as_ptr(), input.len() % 2, Some(&mut text)));
            std::hint::black_box(std::slice::from_raw_parts(text.data, text.length).to_vec());
        }
        leafscore_verdict_free(verdict);
    }
}
