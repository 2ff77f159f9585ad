//! Reads a TLS flow through the accessors that Suricata offers to Lua, its one stable way in.
//!
//! Each thread has a private Lua state; no Lua rule is involved. A Lua error is a `longjmp`, so
//! every accessor runs under `lua_pcallk`, with no Rust frame in between.

use crate::api::{Opaque, api};
use std::{
    alloc::{self, Layout},
    ffi::{CStr, c_int},
    ptr::null_mut,
};

const SCRIPT: &CStr = c"
local tls, ja3, flow = ...
tls, ja3, flow = tls(), ja3(), flow()
-- Lua collects whenever its heap has doubled, which without ballast is every few flows.
ballast = ' '
for _ = 1, 16 do ballast = ballast .. ballast end
local function each(chain, place)
  local certificate = place < 32 and chain[place]
  if certificate then return certificate.data, each(chain, place + 1) end
end
return function(has_transaction, is_reversed, wants_hellos)
    local t = tls.get_tx()
    if not t then return end
    local _, source, destination, _, source_port, destination_port = flow.get():tuple()
    if is_reversed then destination, destination_port = source, source_port end
    local serial = t:get_server_serial()
    local hellos = wants_hellos or not serial
    local j = hellos and has_transaction and ja3.get_tx()
    return destination, destination_port, hellos and t:get_client_version(), hellos and t:get_server_version(),
        (t:get_client_sni()), j and j:ja3_get_string(), j and not serial and j:ja3s_get_string(),
        serial, each(t:get_server_cert_chain(), 0)
end";

/// The place on the stack where the script's function stays.
const FUNCTION: c_int = 1;
const LUA_STRING: c_int = 4;
const ALL_RESULTS: c_int = -1;
/// The flow flag for one that was picked up from the server's side and turned round.
const REVERSED: u32 = 1 << 26;

/// What Suricata knows of a TLS flow. It borrows from the Lua stack.
pub struct View<'a> {
    pub server_address: Option<&'a [u8]>,
    pub server_port: u16,
    pub client_version: Option<&'a [u8]>,
    pub server_version: Option<&'a [u8]>,
    pub sni: Option<&'a [u8]>,
    pub ja3: Option<&'a [u8]>,
    pub ja3s: Option<&'a [u8]>,
    /// Suricata parsed a certificate. Those before it that it could not parse are not in `chain`.
    pub has_leaf: bool,
    pub chain: Vec<&'a [u8]>,
}

/// Gives Lua this library's allocator. It cannot panic.
unsafe extern "C" fn allocate(_user: Opaque, block: Opaque, old_size: usize, size: usize) -> Opaque {
    let layout = |size| Layout::from_size_align(size, align_of::<f64>());
    // SAFETY: Lua passes null, or a block from here with its size. No layout here is empty.
    unsafe {
        match (block.is_null(), layout(old_size), layout(size)) {
            (true, _, Ok(new)) if size > 0 => alloc::alloc(new).cast(),
            (false, Ok(old), Ok(_)) if size > 0 => alloc::realloc(block.cast(), old, size).cast(),
            (false, Ok(old), Ok(_)) => {
                alloc::dealloc(block.cast(), old);
                null_mut()
            }
            _ => null_mut(),
        }
    }
}

struct State(Opaque);

thread_local!(static STATE: Option<State> = State::open());

impl State {
    fn open() -> Option<Self> {
        let api = api();
        // SAFETY: the state is new and this thread's alone, and each call gets the stack it expects.
        unsafe {
            let state =
                Self(Some((api.lua_newstate)(allocate, null_mut())).filter(|state| !state.is_null())?);
            ((api.luaL_loadstring)(state.0, SCRIPT.as_ptr()) == 0).then_some(())?;
            for library in [api.SCLuaLoadTlsLib, api.SCLuaLoadJa3Lib, api.LuaLoadFlowLib] {
                (api.lua_pushcclosure)(state.0, library, 0);
            }
            ((api.lua_pcallk)(state.0, 3, 1, 0, 0, null_mut()) == 0).then_some(state)
        }
    }

    /// The script's result at a place from zero, if it is a string.
    fn text(&self, place: c_int) -> Option<&[u8]> {
        let (api, index) = (api(), FUNCTION + 1 + place);
        // SAFETY: the index is on the stack, and the string stays there while `self` is borrowed.
        unsafe {
            (index <= (api.lua_gettop)(self.0) && (api.lua_type)(self.0, index) == LUA_STRING).then(|| {
                let mut length = 0;
                let start = (api.lua_tolstring)(self.0, index, &mut length);
                std::slice::from_raw_parts(start, length)
            })
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: the state came from `lua_newstate`, and nothing borrows from it any more.
        unsafe { (api().lua_close)(self.0) }
    }
}

/// `None` for a flow that is not TLS. Without a transaction there is no JA3. Unless
/// `wants_hellos`, a flow with a certificate gives only the SNI of its hellos.
///
/// # Safety
/// `flow` must be locked by this thread, and `transaction` must be null or its TLS transaction.
pub unsafe fn read<T>(
    flow: Opaque,
    transaction: Opaque,
    wants_hellos: bool,
    use_view: impl FnOnce(View<'_>) -> T,
) -> Option<T> {
    let api = api();
    let read = |state: &Option<State>| {
        let state = state.as_ref()?;
        // SAFETY: the caller vouches for the pointers, and the stack holds the function alone.
        let server_port = unsafe {
            (api.lua_settop)(state.0, FUNCTION);
            (api.LuaStateSetFlow)(state.0, flow);
            if !transaction.is_null() {
                (api.LuaStateSetTX)(state.0, transaction, 0);
            }
            (api.lua_pushvalue)(state.0, FUNCTION);
            (api.lua_pushboolean)(state.0, (!transaction.is_null()).into());
            (api.lua_pushboolean)(state.0, ((api.FlowGetFlags)(flow) & REVERSED != 0).into());
            (api.lua_pushboolean)(state.0, wants_hellos.into());
            let has_results = (api.lua_pcallk)(state.0, 3, ALL_RESULTS, 0, 0, null_mut()) == 0
                && (api.lua_gettop)(state.0) > FUNCTION;
            has_results.then(|| (api.lua_tointegerx)(state.0, FUNCTION + 2, null_mut()) as u16)?
        };
        Some(use_view(View {
            server_address: state.text(0),
            server_port,
            client_version: state.text(2),
            server_version: state.text(3),
            sni: state.text(4),
            ja3: state.text(5),
            ja3s: state.text(6),
            has_leaf: state.text(7).is_some(),
            chain: (8..).map_while(|place| state.text(place)).collect(),
        }))
    };
    STATE.try_with(read).ok().flatten()
}
