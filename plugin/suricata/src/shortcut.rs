//! Reads a flow straight from the parser's state, once Lua's accessors have vouched for that.
//!
//! The accessors cost as much as a verdict, but Suricata's structs change between point releases.
//! So the first flows are read both ways, with the kernel making sure that each address is readable.
//! Only when a flow with a certificate, or one with two hellos, gives the same bytes both ways is
//! that kind read without Lua. After any difference, none is.

use crate::{
    api::{Severity, log},
    handles::TlsTransaction,
    view::View,
};
use leafscore_engine::start::has_test_fault;
use std::{
    io,
    mem::offset_of,
    os::fd::AsRawFd,
    ptr, slice,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

const SLOWER: &str = "this Suricata's TLS state is read through its Lua accessors, which is slower";
/// The two sides lie within so many bytes of the state's start.
const SEARCHED: usize = 1024;
/// Longer certificates are left to Lua.
const MAX_BYTES: usize = 1 << 20;

/// Where the sides lie in the state.
static SIDES: OnceLock<usize> = OnceLock::new();
static LEAF_IS_PROVEN: AtomicBool = AtomicBool::new(false);
static HELLOS_ARE_PROVEN: AtomicBool = AtomicBool::new(false);
static IS_REFUTED: AtomicBool = AtomicBool::new(false);

/// `SSLStateConnp` from Suricata 8.0.4 on. Pointers are numbers here, so that any bytes are a value.
#[repr(C)]
struct Side {
    _lengths: [u32; 3],
    version: u16,
    _record_and_random: [u8; 42],
    _names: [usize; 4],
    serial: usize,
    _serial_length_to_sans: [usize; 6],
    sni: usize,
    sni_length: u16,
    _session_id: usize,
    first_link: usize,
    /// The address of the null pointer that ends the chain.
    chain_end: usize,
    _chain_buffer: [usize; 2],
    ja3: usize,
    _rest: [usize; 5],
}

/// `SSLCertsChain`.
#[repr(C)]
struct Link {
    der: usize,
    length: u32,
    next: usize,
}

/// `JA3Buffer`.
#[repr(C)]
struct Ja3 {
    text: usize,
    _capacity: u32,
    length: u32,
}

/// `None` when Lua must be asked. The view is the one that Lua would give.
pub fn read(transaction: TlsTransaction<'_>, wants_hellos: bool) -> Option<View<'_>> {
    let start = transaction.address() + SIDES.get().filter(|_| !IS_REFUTED.load(Relaxed))?;
    // SAFETY: each field that is followed has given Lua's bytes before, and the flow is locked.
    unsafe {
        let memory = Memory(|_, _| true);
        let [_, server] = memory.get::<[Side; 2]>(start)?;
        let has_leaf = server.serial != 0;
        let is_proven = (!has_leaf || LEAF_IS_PROVEN.load(Relaxed))
            && (has_leaf && !wants_hellos || HELLOS_ARE_PROVEN.load(Relaxed));
        is_proven.then(|| memory.view(start, wants_hellos))?
    }
}

/// Takes note of whether the state holds what Lua's accessors gave.
pub fn compare(transaction: TlsTransaction<'_>, wants_hellos: bool, theirs: &View<'_>) {
    let is_telling = |proof: &AtomicBool, has_all: bool| {
        has_all && theirs.sni.is_some() && !proof.load(Relaxed) && !IS_REFUTED.load(Relaxed)
    };
    let proof = match () {
        () if is_telling(&LEAF_IS_PROVEN, !theirs.chain.is_empty()) => &LEAF_IS_PROVEN,
        () if is_telling(&HELLOS_ARE_PROVEN, theirs.ja3.is_some() && theirs.ja3s.is_some()) => {
            &HELLOS_ARE_PROVEN
        }
        () => return,
    };
    let (state, memory) = (transaction.address(), Memory(is_readable));
    // SAFETY: only readable bytes are read, and as numbers.
    let agrees =
        |offset: &usize| unsafe { memory.view(state + offset, wants_hellos) }.as_ref() == Some(theirs);
    // SAFETY: likewise.
    let offset = SIDES.get().copied().or_else(|| unsafe { memory.find_sides(state) });
    match offset.map(|offset| offset + if has_test_fault("layout") { 8 } else { 0 }).filter(agrees) {
        Some(offset) if *SIDES.get_or_init(|| offset) == offset => proof.store(true, Relaxed),
        _ if IS_REFUTED.swap(true, Relaxed) => {}
        _ => log(Severity::Notice, SLOWER),
    }
}

/// Reads the address ranges that its function allows.
struct Memory<F>(F);

/// # Safety
/// The ranges that are allowed must be readable for `'a`. A `T` must hold only numbers.
impl<F: Fn(usize, usize) -> bool> Memory<F> {
    /// Just before the two sides, the state points to the one that spoke last.
    unsafe fn find_sides(&self, state: usize) -> Option<usize> {
        (16..SEARCHED).step_by(size_of::<usize>()).find(|offset| {
            // SAFETY: as above.
            let current = unsafe { self.get::<usize>(state + offset - 16) };
            current.is_some_and(|&side| [0, size_of::<Side>()].contains(&side.wrapping_sub(state + offset)))
        })
    }

    unsafe fn view<'a>(&self, start: usize, wants_hellos: bool) -> Option<View<'a>> {
        // SAFETY: as above.
        unsafe {
            let [client, server] = self.get::<[Side; 2]>(start)?;
            let ja3 = |side: &Side| {
                let buffer = self.get::<Ja3>(side.ja3)?;
                self.bytes(buffer.text, buffer.length as usize)
            };
            let sni = self.bytes(client.sni, client.sni_length.into());
            let mut view =
                View { has_client_hello: sni.is_some() || client.version != 0, sni, ..View::default() };
            view.ja3 = (wants_hellos || server.serial == 0).then(|| ja3(client)).flatten();
            if server.serial == 0 {
                view.is_tls13 = (server.version != 0).then(|| is_tls13(server.version));
                view.ja3s = ja3(server);
            }
            let mut last_pointer = start + size_of::<Side>() + offset_of!(Side, first_link);
            let mut next = if server.serial == 0 { 0 } else { server.first_link };
            while let Some(link) = self.get::<Link>(next) {
                if view.chain.try_push(self.bytes(link.der, link.length as usize)?).is_err() {
                    return Some(view);
                }
                (last_pointer, next) = (next + offset_of!(Link, next), link.next);
            }
            // This vouches for what one flow cannot: a second link, or that there is no first.
            (server.chain_end == last_pointer).then_some(view)
        }
    }

    unsafe fn get<'a, T>(&self, address: usize) -> Option<&'a T> {
        // SAFETY: as above, and the alignment is checked.
        unsafe {
            let bytes =
                self.bytes(address, size_of::<T>()).filter(|_| address.is_multiple_of(align_of::<T>()))?;
            Some(&*bytes.as_ptr().cast())
        }
    }

    unsafe fn bytes<'a>(&self, address: usize, length: usize) -> Option<&'a [u8]> {
        let is_allowed = address != 0 && length <= MAX_BYTES && self.0(address, length);
        // SAFETY: as above.
        is_allowed.then(|| unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), length) })
    }
}

/// The standard and its drafts, as Suricata names them.
fn is_tls13(version: u16) -> bool {
    matches!(version, 0x0304 | 0x7f01 | 0x7f10..=0x7f1c | 0xfb14..=0xfb17 | 0xfb1a)
}

/// Has the kernel copy a byte of each page into a pipe, which fails where reading it would crash.
/// [`MAX_BYTES`] has too few pages to fill the pipe.
fn is_readable(address: usize, length: usize) -> bool {
    let (Ok((_reader, writer)), Some(last)) = (io::pipe(), address.checked_add(length.saturating_sub(1)))
    else {
        return false;
    };
    // SAFETY: the kernel checks each address.
    let is_copied = |at| unsafe { libc::write(writer.as_raw_fd(), ptr::with_exposed_provenance(at), 1) == 1 };
    (address..last).step_by(4096).chain([last]).all(is_copied)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wild_pointers_are_not_followed() {
        for wild in [8, 0x7fff_ffff_f000, usize::MAX - 7] {
            let state = [wild; 2 * size_of::<Side>() / size_of::<usize>()];
            // SAFETY: only readable bytes are read.
            let view = unsafe { Memory(is_readable).view(state.as_ptr().expose_provenance(), true) };
            assert!(view.is_none());
        }
    }
}
