//! Reads a flow through the accessors that Suricata offers to Lua, its one stable way in.
//!
//! Each thread has a private Lua state; no Lua rule is involved. A Lua error is a `longjmp`, so
//! every accessor runs under `lua_pcallk`, with no Rust frame in between.

use crate::api::{Flow, Lua, Opaque, TlsTransaction, api};
use leafscore_core::{ClientHello, Handshake, Hidden, ServerHello};
use leafscore_engine::start::has_test_fault;
use std::{
    alloc::{self, Layout},
    cell::RefCell,
    ffi::{CStr, c_int},
    net::IpAddr,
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
local function known(version)
  return version ~= 'UNDETERMINED' and version
end
local function read_tls(has_transaction)
  local t = tls.get_tx()
  if not t then return end
  local sni, has_leaf = t:get_client_sni(), t:get_server_serial()
  local hello = sni or known(t:get_client_version())
  local j = has_transaction and ja3.get_tx()
  if has_leaf then
    return hello, sni, j and j:ja3_get_string(), false, false, each(t:get_server_cert_chain(), 0)
  end
  return hello, sni, j and j:ja3_get_string(), known(t:get_server_version()), j and j:ja3s_get_string()
end
local function addresses()
  local _, source, destination = flow.get():tuple()
  return source, destination
end
return read_tls, addresses";

/// The script's functions, by the places on the stack where they stay.
#[derive(Clone, Copy)]
enum Function {
    ReadTls = 1,
    Addresses = 2,
}

const FUNCTIONS: c_int = 2;
const LUA_STRING: c_int = 4;
const ALL_RESULTS: c_int = -1;

#[derive(Debug, thiserror::Error)]
pub enum LuaError {
    #[error("Suricata's Lua accessors could not be set up")]
    NoState,
    #[error("one of Suricata's Lua accessors failed: {0}")]
    Call(String),
}

/// Empty for a flow that is not TLS. Without the transaction, the hellos lack what JA3 tells.
/// The chain begins with the first certificate that Suricata could parse.
pub fn read_tls(flow: Flow<'_>, transaction: Option<TlsTransaction<'_>>) -> Result<Handshake, LuaError> {
    with_state(|state| {
        if let Some(transaction) = transaction {
            // SAFETY: the script uses the transaction only in this call, which is told that it may.
            unsafe { (api().LuaStateSetTX)(state.0, transaction, 0) };
        }
        let results = state.call(Function::ReadTls, flow, transaction.is_some())?;
        let [has_hello, sni, ja3, version, ja3s] = [0, 1, 2, 3, 4].map(|place| state.text(place));
        let is_tls13 = version.is_some_and(|version| version.starts_with(b"TLS 1.3"));
        let server = version.map(|_| {
            let hello = ja3s.and_then(ServerHello::from_ja3s).unwrap_or_default();
            ServerHello { negotiated: if is_tls13 { 0x0304 } else { hello.version }, ..hello }
        });
        Ok(Handshake {
            client: has_hello.map(|_| client_hello(sni, ja3)),
            server,
            chain: (5..results).map_while(|place| state.text(place)).collect(),
            hidden: is_tls13.then_some(Hidden::Tls13),
            ..Handshake::default()
        })
    })
}

pub fn client_hello(sni: Option<&[u8]>, ja3: Option<&[u8]>) -> ClientHello {
    ClientHello { sni: sni.map(<[u8]>::to_vec), ..ja3.and_then(ClientHello::from_ja3).unwrap_or_default() }
}

/// The flow's source and destination.
pub fn addresses(flow: Flow<'_>) -> Result<[IpAddr; 2], LuaError> {
    with_state(|state| {
        state.call(Function::Addresses, flow, false)?;
        let address = |place| {
            let address = state.text(place).and_then(|text| str::from_utf8(text).ok()?.parse().ok());
            address.ok_or_else(|| LuaError::Call("the flow has no address".into()))
        };
        Ok([address(0)?, address(1)?])
    })
}

/// A state that could not be made is tried again for the next flow.
fn with_state<T>(work: impl FnOnce(&mut State) -> Result<T, LuaError>) -> Result<T, LuaError> {
    thread_local!(static STATE: RefCell<Option<State>> = const { RefCell::new(None) });
    let run = |state: &RefCell<Option<State>>| {
        let mut state = state.borrow_mut();
        if state.is_none() {
            *state = State::open();
        }
        work(state.as_mut().ok_or(LuaError::NoState)?)
    };
    STATE.try_with(run).unwrap_or(Err(LuaError::NoState))
}

struct State(Lua);

impl State {
    fn open() -> Option<Self> {
        let api = api();
        let script = match () {
            () if has_test_fault("lua-state") => c"no script",
            () if has_test_fault("lua-call") => c"return function() absent() end",
            () => SCRIPT,
        };
        // SAFETY: the state is new and this thread's alone, and each call gets the stack it expects.
        unsafe {
            let state =
                Self(Some((api.lua_newstate)(allocate, null_mut())).filter(|state| !state.is_null())?);
            ((api.luaL_loadstring)(state.0, script.as_ptr()) == 0).then_some(())?;
            for library in [api.SCLuaLoadTlsLib, api.SCLuaLoadJa3Lib, api.LuaLoadFlowLib] {
                (api.lua_pushcclosure)(state.0, library, 0);
            }
            ((api.lua_pcallk)(state.0, 3, FUNCTIONS, 0, 0, null_mut()) == 0).then_some(state)
        }
    }

    /// Returns the number of results, which stay on the stack until the next call.
    fn call(&mut self, function: Function, flow: Flow<'_>, argument: bool) -> Result<c_int, LuaError> {
        let api = api();
        // SAFETY: the flow is locked, and the stack is first cut back to the script's functions.
        unsafe {
            (api.lua_settop)(self.0, FUNCTIONS);
            (api.LuaStateSetFlow)(self.0, flow);
            (api.lua_pushvalue)(self.0, function as c_int);
            (api.lua_pushboolean)(self.0, argument.into());
            match (api.lua_pcallk)(self.0, 1, ALL_RESULTS, 0, 0, null_mut()) {
                0 => Ok((api.lua_gettop)(self.0) - FUNCTIONS),
                _ => Err(LuaError::Call(String::from_utf8_lossy(self.text(0).unwrap_or_default()).into())),
            }
        }
    }

    /// The last call's result at a place from zero, if it is a string.
    fn text(&self, place: c_int) -> Option<&[u8]> {
        let (api, index) = (api(), FUNCTIONS + 1 + place);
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
