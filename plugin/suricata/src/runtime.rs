//! The engine inside Suricata: its settings, counters, background thread and panic guard.

use crate::api::{Opaque, Severity, api, log};
use leafscore_engine::{Counter, Engine, Keeper, SETTINGS, Settings};
use std::{
    ffi::{CStr, CString},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock, Mutex, Once, OnceLock},
};

static ENGINE: OnceLock<Arc<Engine>> = OnceLock::new();
static KEEPER: Mutex<Option<Keeper>> = Mutex::new(None);

pub fn engine() -> &'static Engine {
    ENGINE.get().expect("no callback is registered before the engine starts")
}

/// Wraps every callback, so that no panic reaches Suricata.
pub fn guard<T>(on_panic: T, callback: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(callback)).unwrap_or_else(|_| {
        ENGINE.get().inspect(|engine| engine.counters.add(Counter::Panics, 1));
        on_panic
    })
}

/// A bad setting or file is logged and counted, and never keeps Suricata from starting.
pub fn start() {
    let mut settings = Settings::default();
    let mut errors = Vec::new();
    for (name, _) in SETTINGS {
        let items = (0..).map_while(|place| setting(&format!("leafscore.{name}.{place}")));
        for value in setting(&format!("leafscore.{name}")).into_iter().chain(items) {
            errors.extend(settings.set(name, &value).err());
        }
    }
    let (engine, problems) = Engine::new(settings);
    engine.counters.add(Counter::LoadErrors, errors.len() as u64);
    for error in errors.into_iter().chain(problems.iter().map(ToString::to_string)) {
        log(Severity::Error, &error);
    }
    log(Severity::Notice, &format!("the model is {}", engine.model_id()));
    ENGINE.get_or_init(|| Arc::new(engine));
}

fn setting(name: &str) -> Option<String> {
    let name = CString::new(name).ok()?;
    let mut value = std::ptr::null();
    // SAFETY: Suricata sets `value` to null, or to a C string that its configuration owns.
    unsafe {
        let is_set = (api().SCConfGet)(name.as_ptr(), &mut value) == 1 && !value.is_null();
        is_set.then(|| CStr::from_ptr(value).to_string_lossy().into_owned())
    }
}

/// Runs when Suricata makes its threads. One started earlier would not survive `--daemon`'s fork.
pub unsafe extern "C" fn start_keeper(_thread: Opaque, _user: Opaque) {
    static STARTED: Once = Once::new();
    let start = || {
        let engine = Arc::clone(ENGINE.get()?);
        let keeper = Keeper::start(engine, |notice| {
            log(if notice.is_error() { Severity::Error } else { Severity::Notice }, &notice.to_string());
        });
        *KEEPER.lock().ok()? =
            keeper.inspect_err(|error| log(Severity::Error, &format!("no reloading: {error}"))).ok();
        // SAFETY: the handler takes no arguments, and runs at exit or when the plugin is unloaded.
        Some(unsafe { libc::atexit(stop_keeper) })
    };
    guard((), || STARTED.call_once(|| _ = start()));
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
        guard(0, || engine().counters.get(Counter::ALL[PLACE]))
    }
    macro_rules! getters {
        ($($place:literal)*) => { [$(get::<$place>,)*] };
    }
    const GETTERS: [extern "C" fn() -> u64; Counter::ALL.len()] =
        getters!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22);
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
        Counter::ALL
            .iter()
            .filter_map(|counter| CString::new(format!("leafscore.{}", counter.name())).ok())
            .collect()
    });
    for (name, getter) in NAMES.iter().zip(GETTERS) {
        // SAFETY: the name lives for good. Registering a name again is harmless.
        unsafe { (api().StatsRegisterGlobalCounter)(name.as_ptr(), getter) };
    }
}
