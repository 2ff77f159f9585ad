//! The functions of Suricata 8.0 that the plugin calls.
//!
//! They are looked up at run time. Linking them would make any other Suricata fail with an
//! undefined symbol, before the plugin could say what is wrong. No struct of Suricata's is read,
//! since those change between point releases.
#![allow(non_snake_case)]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    sync::OnceLock,
};

/// Something of Suricata's, which is only handed back to it.
pub type Opaque = *mut c_void;
pub type Text = *const c_char;
type Callback = unsafe extern "C" fn();

pub const TO_CLIENT: u8 = 0x08;
pub const DEPTH_REACHED: u8 = 0x20;
pub const TCP: u8 = 6;

#[repr(C)]
pub struct Keyword {
    pub name: Text,
    pub description: Text,
    pub url: Text,
    pub flags: u16,
    pub setup: unsafe extern "C" fn(Opaque, Opaque, Text) -> c_int,
    pub free: unsafe extern "C" fn(Opaque, Opaque),
    pub matches: unsafe extern "C" fn(Opaque, Opaque, u8, Opaque, Opaque, Opaque, Opaque) -> c_int,
}

#[repr(C)]
pub struct OutputSetup {
    pub context: Opaque,
    pub ok: bool,
}

pub type TxLogger = unsafe extern "C" fn(Opaque, Opaque, Opaque, Opaque, Opaque, Opaque, u64) -> c_int;
pub type LuaFunction = unsafe extern "C" fn(Opaque) -> c_int;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api { $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)* }

        impl Api {
            fn resolve() -> Result<Self, &'static str> {
                Ok(Self { $(
                    // SAFETY: the types are those of Suricata 8.0, which the caller has checked for.
                    $name: unsafe { symbol(stringify!($name)) }.ok_or(stringify!($name))?,
                )* })
            }
        }
    };
}

functions! {
    SCConfGet(Text, *mut Text) -> c_int;
    StringToAppProto(Text) -> u16;
    AppLayerParserGetStateIdByName(u8, u16, Text, u8) -> c_int;
    AppLayerParserGetStateProgress(u8, u16, Opaque, u8) -> c_int;
    AppLayerParserGetEventsByTx(u8, u16, Opaque) -> Opaque;
    SCAppLayerParserRegisterLogger(u8, u16);
    SSLEnableJA3();

    SCSigTablePreRegister(Callback) -> c_int;
    SCDetectHelperKeywordRegister(*const Keyword) -> u16;
    DetectAppLayerInspectEngineRegister(Text, u16, u32, c_int, Callback, Opaque);
    DetectEngineInspectGenericList();
    DetectBufferTypeGetByName(Text) -> c_int;
    SCDetectSignatureSetAppProto(Opaque, u16) -> c_int;
    SCSigMatchAppendSMToList(Opaque, Opaque, u16, Opaque, c_int) -> Opaque;
    SCDetectU8Parse(Text) -> Opaque;
    SCDetectU8Match(u8, Opaque) -> c_int;
    SCDetectU8Free(Opaque);

    FlowStorageRegister(Text, c_uint, Opaque, unsafe extern "C" fn(Opaque)) -> c_int;
    FlowGetStorageById(Opaque, c_int) -> Opaque;
    FlowSetStorageById(Opaque, c_int, Opaque) -> c_int;
    FlowGetLastTimeAsParts(Opaque, *mut u64, *mut u64);
    FlowGetDisruptionFlags(Opaque, u8) -> u8;
    FlowGetFlags(Opaque) -> u32;

    SCThreadRegisterInitCallback(unsafe extern "C" fn(Opaque, Opaque), Opaque) -> bool;
    StatsRegisterGlobalCounter(Text, extern "C" fn() -> u64) -> u16;
    SCEveRegisterCallback(unsafe extern "C" fn(Opaque, Opaque, Opaque, Opaque, Opaque), Opaque) -> bool;
    OutputRegisterTxSubModuleWithProgress(
        c_int, Text, Text, Text, unsafe extern "C" fn(Opaque, Opaque) -> OutputSetup, u16, TxLogger, c_int, c_int, Callback, Callback
    );
    OutputJsonLogInitSub(Opaque, Opaque) -> OutputSetup;
    JsonLogThreadInit();
    JsonLogThreadDeinit();
    SCJbPtr(Opaque) -> *const u8;
    SCJbLen(Opaque) -> usize;
    SCJbSetFormatted(Opaque, Text) -> bool;

    SCLuaLoadTlsLib(Opaque) -> c_int;
    SCLuaLoadJa3Lib(Opaque) -> c_int;
    LuaLoadFlowLib(Opaque) -> c_int;
    LuaStateSetFlow(Opaque, Opaque);
    LuaStateSetTX(Opaque, Opaque, u64);
    lua_newstate(unsafe extern "C" fn(Opaque, Opaque, usize, usize) -> Opaque, Opaque) -> Opaque;
    luaL_loadstring(Opaque, Text) -> c_int;
    lua_close(Opaque);
    lua_pushcclosure(Opaque, LuaFunction, c_int);
    lua_pushboolean(Opaque, c_int);
    lua_pushvalue(Opaque, c_int);
    lua_pcallk(Opaque, c_int, c_int, c_int, isize, Opaque) -> c_int;
    lua_gettop(Opaque) -> c_int;
    lua_settop(Opaque, c_int);
    lua_type(Opaque, c_int) -> c_int;
    lua_tolstring(Opaque, c_int, *mut usize) -> *const u8;
    lua_tointegerx(Opaque, c_int, *mut c_int) -> i64;
}

static API: OnceLock<Api> = OnceLock::new();

/// The error names the first function that is missing.
pub fn resolve() -> Result<&'static Api, &'static str> {
    Api::resolve().map(|api| API.get_or_init(|| api))
}

pub fn api() -> &'static Api {
    API.get().expect("no callback is registered before the functions are resolved")
}

/// Such as `8.0.9 RELEASE`.
pub fn version() -> Option<String> {
    // SAFETY: every Suricata has this signature, and returns a static string.
    unsafe {
        let version: unsafe extern "C" fn() -> Text = symbol("GetProgramVersion")?;
        Some(CStr::from_ptr(version()).to_string_lossy().into_owned())
    }
}

#[derive(Clone, Copy)]
pub enum Severity {
    Error = 1,
    Notice = 3,
}

/// Writes to Suricata's log. Works before [`resolve`], and in Suricata 7 too.
pub fn log(severity: Severity, message: &str) {
    let message = CString::new(message.replace(char::is_control, "?")).unwrap_or_default();
    // SAFETY: the signature is that of Suricata 7 and 8, and the format takes the one string.
    unsafe {
        if let Some(log) = symbol::<unsafe extern "C" fn(c_int, Text, Text, c_int, Text, Text, ...)>("SCLog")
        {
            let source = c"leafscore".as_ptr();
            log(severity as c_int, source, source, 0, source, c"%s".as_ptr(), message.as_ptr());
        }
    }
}

/// # Safety
/// `F` must be the type of the function of this name.
unsafe fn symbol<F>(name: &str) -> Option<F> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string, and a function pointer is as large as any other.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}
