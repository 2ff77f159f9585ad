//! The C ABI. `include/leafscore.h` is generated from this crate, comments included.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod boundary;
pub mod connection;
pub mod engine;
mod sighting;
pub mod verdict;

use std::ffi::c_char;

/// Raised only when a change would break a program that was built against an older header.
pub const LEAFSCORE_ABI_VERSION: u32 = 1;

/// What every function that can fail returns.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum leafscore_result {
    LEAFSCORE_OK = 0,
    /// The connection needs no more bytes.
    LEAFSCORE_DONE = 1,
    /// There is no such value, message or handshake.
    LEAFSCORE_ABSENT = 2,
    LEAFSCORE_NULL_ARGUMENT = 3,
    LEAFSCORE_INVALID_ARGUMENT = 4,
    /// A fault in the library was caught. The engine remains usable; free the connection.
    LEAFSCORE_PANIC = 5,
}

/// Borrowed bytes. They are not terminated, and may hold zeros.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct leafscore_bytes {
    pub data: *const u8,
    pub length: usize,
}

/// One end of a connection.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct leafscore_endpoint {
    /// 4 or 16 bytes in network order, or none if unknown.
    pub address: leafscore_bytes,
    pub port: u16,
}

/// The ABI version of the library that is loaded. Compare it with LEAFSCORE_ABI_VERSION.
#[unsafe(no_mangle)]
pub extern "C" fn leafscore_abi_version() -> u32 {
    LEAFSCORE_ABI_VERSION
}

/// The release, as a static C string.
#[unsafe(no_mangle)]
pub extern "C" fn leafscore_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
