//! The Suricata 8 plugin: registration, in the order in which Suricata asks for it.
#![allow(unsafe_code)]

mod api;
mod condition;
mod connection;
mod eve;
mod handles;
mod home;
mod keywords;
mod lua;
mod parser;
mod records;
mod runtime;
mod watchers;

use api::{Severity, Text, configured, log};
use runtime::guard;
use std::{
    ffi::{CStr, c_void},
    ptr::null_mut,
};

/// Certificate-sized blocks from glibc's allocator would make it merge its small free blocks each
/// time, which slows Suricata's own allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const API_VERSION: u64 = 0x0800;
const NAME: &CStr = c"leafscore";
const LICENSE: &CStr = c"MIT OR Apache-2.0";
const AUTHOR: &CStr = c"the leafscore project";
/// A mark in Suricata's configuration, which a second copy of this file sees too.
const LOADED: &CStr = c"leafscore-is-loaded";

#[repr(C)]
struct Plugin {
    api_version: u64,
    suricata_version: Text,
    name: Text,
    version: Text,
    license: Text,
    author: Text,
    init: unsafe extern "C" fn(),
}

/// What Suricata 7 expects instead. It crashes on anything else, null included.
#[repr(C)]
struct OlderPlugin {
    name: Text,
    license: Text,
    author: Text,
    init: extern "C" fn(),
}

/// Suricata's entry point. Suricata 9 and later refuse the plugin themselves, by its API version.
#[unsafe(no_mangle)]
pub extern "C" fn SCPluginRegister() -> *const c_void {
    let (name, license, author) = (NAME.as_ptr(), LICENSE.as_ptr(), AUTHOR.as_ptr());
    let major = guard(None, || api::version()?.split('.').next()?.parse::<u32>().ok());
    if major.is_none_or(|major| major < 8) {
        return Box::into_raw(Box::new(OlderPlugin { name, license, author, init: refuse })).cast();
    }
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    let suricata_version = c"8.0".as_ptr();
    Box::into_raw(Box::new(Plugin {
        api_version: API_VERSION,
        suricata_version,
        name,
        version,
        license,
        author,
        init,
    }))
    .cast()
}

extern "C" fn refuse() {
    guard((), || {
        let version = api::version().unwrap_or_default();
        let advice = "Upgrade it, or run `leafscore live` beside it";
        log(
            Severity::Error,
            &format!("the leafscore plugin is off: it needs Suricata 8.0, and this is {version}. {advice}"),
        );
    });
}

unsafe extern "C" fn init() {
    guard((), || match api::resolve() {
        Ok(_) if configured(&LOADED.to_string_lossy()).is_some() => {
            log(
                Severity::Warning,
                "the plugin is listed more than once under `plugins`; only the first is used",
            );
        }
        // SAFETY: Suricata calls this on its main thread, when these registrations are open.
        Ok(api) => unsafe {
            (api.SCConfSet)(LOADED.as_ptr(), c"yes".as_ptr());
            runtime::start();
            connection::register_storage();
            (api.SCSigTablePreRegister)(register_with_parser);
            (api.SCEveRegisterCallback)(eve::append_verdict, null_mut());
            (api.DetectRegisterThreadCtxGlobalFuncs)(
                NAME.as_ptr(),
                runtime::take_up_home,
                null_mut(),
                ignore,
            );
            (api.SCThreadRegisterInitCallback)(runtime::start_keeper, null_mut());
        },
        Err(missing) => {
            log(Severity::Error, &format!("the plugin is off: this Suricata does not export {missing}"))
        }
    });
}

extern "C" fn ignore(_: api::Opaque) {}

/// Runs once the TLS parser exists, which it does not in `init`.
unsafe extern "C" fn register_with_parser() {
    // SAFETY: Suricata calls this once, on its main thread, while it sets up its keywords.
    guard((), || unsafe {
        let Some(tls) = parser::Parser::find() else {
            return log(Severity::Error, "the plugin is off: app-layer.protocols.tls is not enabled");
        };
        keywords::register(tls);
        watchers::register(tls);
    });
}
