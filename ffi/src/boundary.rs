//! The one panic boundary, and the checks that turn C's arguments into Rust's.

use crate::{
    leafscore_bytes, leafscore_endpoint,
    leafscore_result::{self, *},
};
use std::{
    ffi::{CStr, c_char},
    net::{IpAddr, SocketAddr},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

pub type Outcome<T = ()> = Result<T, leafscore_result>;

/// For the whole process, since not every call has an engine.
pub static PANICS: AtomicU64 = AtomicU64::new(0);

pub fn boundary(body: impl FnOnce() -> Outcome) -> leafscore_result {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(outcome) => outcome.err().unwrap_or(LEAFSCORE_OK),
        Err(_) => {
            PANICS.fetch_add(1, Relaxed);
            LEAFSCORE_PANIC
        }
    }
}

/// Hands a new object to the caller, or null.
pub fn create<T>(out: Option<&mut *mut T>, make: impl FnOnce() -> Outcome<T>) -> leafscore_result {
    boundary(|| {
        let out = required(out)?;
        *out = std::ptr::null_mut();
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

/// # Safety
/// `object` must be null, or come from [`create`] and not be used again.
pub unsafe fn destroy<T>(object: *mut T) {
    // SAFETY: the caller vouches that this is the box's only owner.
    boundary(|| required((!object.is_null()).then(|| drop(unsafe { Box::from_raw(object) }))));
}

pub fn required<T>(argument: Option<T>) -> Outcome<T> {
    argument.ok_or(LEAFSCORE_NULL_ARGUMENT)
}

/// # Safety
/// Unless null, `start` must point to `length` items that stay unchanged during the call.
pub unsafe fn slice<'a, T>(start: *const T, length: usize) -> Outcome<&'a [T]> {
    match length {
        0 => Ok(&[]),
        _ if start.is_null() => Err(LEAFSCORE_NULL_ARGUMENT),
        _ if length > isize::MAX as usize / size_of::<T>() => Err(LEAFSCORE_INVALID_ARGUMENT),
        // SAFETY: the caller vouches for the rest.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, length) }),
    }
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn name<'a>(text: *const c_char) -> Outcome<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes()))
}

impl leafscore_bytes {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), length: bytes.len() }
    }

    /// # Safety
    /// As for [`slice`].
    pub(crate) unsafe fn get<'a>(self) -> Outcome<&'a [u8]> {
        // SAFETY: the caller vouches for it.
        unsafe { slice(self.data, self.length) }
    }
}

impl leafscore_endpoint {
    /// # Safety
    /// As for [`slice`].
    pub(crate) unsafe fn get(self) -> Outcome<Option<SocketAddr>> {
        // SAFETY: the caller vouches for it.
        let bytes = unsafe { self.address.get() }?;
        let address =
            <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
        match address {
            Ok(address) => Ok(Some(SocketAddr::new(address.to_canonical(), self.port))),
            Err(_) if bytes.is_empty() => Ok(None),
            Err(_) => Err(LEAFSCORE_INVALID_ARGUMENT),
        }
    }
}

/// C has zero for "unknown".
pub fn known(time: i64) -> Option<i64> {
    (time != 0).then_some(time)
}
