//! The engine inside Suricata: its settings, counters, background thread and panic guard.

use crate::{
    api::{Opaque, Severity, api, configured_list, log},
    home,
};
use leafscore_engine::{
    Counter, Engine, Keeper, SETTINGS,
    start::{self, Started},
};
use std::{
    ffi::CString,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock, Mutex, Once, OnceLock},
};

static STARTED: OnceLock<Started> = OnceLock::new();
static KEEPER: Mutex<Option<Keeper>> = Mutex::new(None);

pub fn started() -> &'static Started {
    STARTED.get().expect("no callback is registered before the engine starts")
}

pub fn engine() -> &'static Engine {
    &started().engine
}

/// Wraps every callback, so that no panic reaches Suricata.
pub fn guard<T>(on_panic: T, callback: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(callback)).unwrap_or_else(|_| {
        STARTED.get().inspect(|started| started.engine.counters.add(Counter::Panics, 1));
        on_panic
    })
}

/// A bad setting or file is logged and counted, and never keeps Suricata from starting.
pub fn start() {
    let pairs = SETTINGS.iter().flat_map(|&(name, _)| {
        configured_list(&format!("leafscore.{name}"))
            .into_iter()
            .map(move |value| (name, if name == "home-net" { home::expand(&value) } else { value }))
    });
    let started = start::start(pairs, None);
    home::refresh(&started.engine);
    started.errors.iter().for_each(|error| log(Severity::Error, error));
    log(Severity::Notice, &format!("the model is {}", started.engine.model_id()));
    STARTED.get_or_init(|| started);
}

/// Runs for each thread whenever rules come into force. Suricata takes a null result for a failure.
pub extern "C" fn take_up_home(_user: Opaque) -> Opaque {
    guard((), || home::refresh(engine()));
    std::ptr::dangling_mut()
}

/// Runs when Suricata makes its threads. One started earlier would not survive `--daemon`'s fork.
pub extern "C" fn start_keeper(_thread: Opaque, _user: Opaque) {
    static ONCE: Once = Once::new();
    let start = || {
        let engine = Arc::clone(&started().engine);
        let keeper = Keeper::start(engine, |notice| {
            log(if notice.is_error() { Severity::Error } else { Severity::Notice }, &notice.to_string());
        });
        *KEEPER.lock().ok()? =
            keeper.inspect_err(|error| log(Severity::Error, &format!("no reloading: {error}"))).ok();
        // SAFETY: the handler takes no arguments, and runs at exit or when the plugin is unloaded.
        Some(unsafe { libc::atexit(stop_keeper) })
    };
    guard((), || ONCE.call_once(|| _ = start()));
}

/// Suricata tells a plugin nothing of its shutdown, and the state must be saved.
extern "C" fn stop_keeper() {
    guard((), || drop(KEEPER.lock().map(|mut keeper| keeper.take())));
}

/// # Safety
/// Suricata's statistics must be set up.
pub unsafe fn register_counters() {
    // Suricata's getters take no argument, so each counter needs a function of its own.
    extern "C" fn get<const PLACE: usize>() -> u64 {
        guard(0, || Counter::ALL.get(PLACE).map_or(0, |&counter| engine().counters.get(counter)))
    }
    macro_rules! getters {
        ($($row:literal)*) => { [$(getters!(@ $row: 0 1 2 3 4 5 6 7),)*] };
        (@ $row:literal: $($column:literal)*) => { [$(get::<{ 8 * $row + $column }>,)*] };
    }
    #[allow(clippy::identity_op, clippy::erasing_op)]
    const GETTERS: &[extern "C" fn() -> u64] = getters!(0 1 2 3 4 5 6 7).as_flattened();
    const _: () = assert!(Counter::ALL.len() <= GETTERS.len());
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
        Counter::ALL
            .iter()
            .filter_map(|counter| CString::new(format!("leafscore.{}", counter.name())).ok())
            .collect()
    });
    for (name, &getter) in NAMES.iter().zip(GETTERS) {
        // SAFETY: the name lives for good. Registering a name again is harmless.
        unsafe { (api().StatsRegisterGlobalCounter)(name.as_ptr(), getter) };
    }
}
