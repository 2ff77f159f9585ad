//! The functions of Suricata 8.0 that the plugin calls.
//!
//! They are looked up at run time. Linking them would make any other Suricata fail with an
//! undefined symbol, before the plugin could say what is wrong. Suricata's structs change between
//! point releases, so the few fields that have no accessor are checked before they are trusted.
#![allow(non_snake_case)]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    marker::PhantomData,
    ptr::NonNull,
    sync::OnceLock,
};

/// Something of Suricata's that the plugin never uses, or only passes on.
pub type Opaque = *mut c_void;
pub type Text = *const c_char;
/// A node of the configuration, which begins with its name.
type Node = *const Text;
/// A `lua_State`.
pub type Lua = *mut LuaState;
pub enum LuaState {}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => { $(
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy)]
        pub struct $name<'a>(pub NonNull<c_void>, PhantomData<&'a c_void>);
    )* };
}

handles! {
    /// A flow that this thread has locked.
    Flow;
    /// The one transaction of a TLS flow, which is also the parser's state.
    TlsTransaction;
    /// One packet's worth of a QUIC flow.
    QuicTransaction;
    /// An HTTP/1 request and its response.
    HttpTransaction;
    /// An EVE record whose top-level object is still open.
    Record;
    /// A signature that is being parsed.
    Rule;
}

/// The start of Suricata's `Frame`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Frame {
    pub kind: u8,
    /// From the start of the stream.
    pub offset: u64,
    pub length: i64,
    pub id: i64,
}

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;

/// The flags of a stream's direction.
pub mod stream {
    pub const ENDED: u8 = 0x02;
    pub const TO_SERVER: u8 = 0x04;
    pub const TO_CLIENT: u8 = 0x08;
    pub const DEPTH_REACHED: u8 = 0x20;
}

#[repr(C)]
pub struct Keyword {
    pub name: Text,
    pub description: Text,
    pub url: Text,
    pub flags: u16,
    pub setup: unsafe extern "C" fn(Opaque, Rule<'_>, Text) -> c_int,
    pub free: unsafe extern "C" fn(Opaque, Opaque),
    pub matches:
        unsafe extern "C" fn(Opaque, Flow<'_>, u8, Opaque, TlsTransaction<'_>, Opaque, Opaque) -> c_int,
}

#[repr(C)]
pub struct OutputSetup {
    pub context: Opaque,
    pub ok: bool,
}

/// A logger or its condition. Its type depends on the protocol that it is registered for.
pub type LoggerCallback = *const c_void;
pub type ThreadSetup = extern "C" fn(Opaque, Opaque, Opaque) -> c_int;
pub type Inspection =
    unsafe extern "C" fn(Opaque, Opaque, Opaque, Opaque, Flow<'_>, u8, Opaque, TlsTransaction<'_>, u64) -> u8;
pub type LuaFunction = unsafe extern "C" fn(Lua) -> c_int;

macro_rules! functions {
    ($table:ident: $($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct $table { $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)* }

        impl $table {
            /// The error names the first function that is missing.
            pub fn resolve() -> Result<Self, &'static str> {
                Ok(Self { $(
                    // SAFETY: the types are those of Suricata 8.0, which the caller has checked for.
                    $name: unsafe { symbol(stringify!($name)) }.ok_or(stringify!($name))?,
                )* })
            }
        }
    };
}

functions! { Api:
    SCConfGet(Text, *mut Text) -> c_int;
    SCConfGetBool(Text, &mut c_int) -> c_int;
    SCConfGetNode(Text) -> Node;
    SCConfGetFirstNode(Node) -> Node;
    SCConfGetNextNode(Node) -> Node;
    SCConfSet(Text, Text) -> c_int;
    StringToAppProto(Text) -> u16;
    AppLayerParserGetStateIdByName(u8, u16, Text, u8) -> c_int;
    AppLayerParserGetStateProgress(u8, u16, TlsTransaction<'_>, u8) -> c_int;
    AppLayerParserGetEventsByTx(u8, u16, TlsTransaction<'_>) -> Opaque;
    AppLayerParserGetStateData(u8, u16, Opaque) -> Opaque;
    AppLayerParserGetFrameIdByName(u8, u16, Text) -> c_int;
    SCAppLayerParserRegisterLogger(u8, u16);
    FrameConfigEnable(u16, u8);
    AppLayerFrameGetById(Flow<'_>, c_int, i64) -> *const Frame;
    StreamTcpReassembleCheckMemcap(u64) -> c_int;
    SSLEnableJA3();
    SSLJA3IsEnabled() -> bool;

    SCQuicTxGetSni(QuicTransaction<'_>, *mut *const u8, *mut u32) -> bool;
    SCQuicTxGetJa3(QuicTransaction<'_>, u8, *mut *const u8, *mut u32) -> bool;
    htp_tx_request_method(HttpTransaction<'_>) -> Opaque;
    htp_tx_request_uri(HttpTransaction<'_>) -> Opaque;
    bstr_ptr(Opaque) -> *const u8;
    bstr_len(Opaque) -> usize;

    SCSigTablePreRegister(unsafe extern "C" fn()) -> c_int;
    DetectRegisterThreadCtxGlobalFuncs(Text, extern "C" fn(Opaque) -> Opaque, Opaque, extern "C" fn(Opaque)) -> c_int;
    SCDetectHelperKeywordRegister(*const Keyword) -> u16;
    DetectAppLayerInspectEngineRegister(Text, u16, u32, c_int, Inspection, Opaque);
    DetectEngineInspectGenericList(Opaque, Opaque, Opaque, Opaque, Flow<'_>, u8, Opaque, TlsTransaction<'_>, u64) -> u8;
    DetectBufferTypeGetByName(Text) -> c_int;
    SCDetectSignatureSetAppProto(Rule<'_>, u16) -> c_int;
    SCSigMatchAppendSMToList(Opaque, Rule<'_>, u16, Opaque, c_int) -> Opaque;
    SCDetectU32Parse(Text) -> Opaque;
    SCDetectU32Match(u32, Opaque) -> c_int;
    SCDetectU32Free(Opaque);

    FlowStorageRegister(Text, c_uint, Opaque, unsafe extern "C" fn(Opaque)) -> c_int;
    FlowGetStorageById(Flow<'_>, c_int) -> Opaque;
    FlowSetStorageById(Flow<'_>, c_int, Opaque) -> c_int;
    FlowGetLastTimeAsParts(Flow<'_>, *mut u64, *mut u64);
    FlowGetDisruptionFlags(Flow<'_>, u8) -> u8;
    FlowGetFlags(Flow<'_>) -> u32;
    FlowGetSourcePort(Flow<'_>) -> u16;
    FlowGetDestinationPort(Flow<'_>) -> u16;

    SCThreadRegisterInitCallback(extern "C" fn(Opaque, Opaque), Opaque) -> bool;
    StatsRegisterGlobalCounter(Text, extern "C" fn() -> u64) -> u16;
    SCEveRegisterCallback(extern "C" fn(Opaque, Opaque, Option<Flow<'_>>, Record<'_>, Opaque), Opaque) -> bool;
    OutputRegisterTxModuleWithCondition(
        c_int, Text, Text, extern "C" fn(Opaque) -> OutputSetup, u16, LoggerCallback, LoggerCallback, ThreadSetup, Opaque
    );
    OutputRegisterTxSubModuleWithCondition(
        c_int, Text, Text, Text, extern "C" fn(Opaque, Opaque) -> OutputSetup, u16, LoggerCallback, LoggerCallback, ThreadSetup, Opaque
    );
    EveAddCommonOptions(&[u64; 8], Opaque, Flow<'_>, Record<'_>, c_int);
    SCJbNewObject() -> Record<'static>;
    SCJbFree(Record<'_>);
    SCJbPtr(Record<'_>) -> *const u8;
    SCJbLen(Record<'_>) -> usize;
    SCJbSetFormatted(Record<'_>, Text) -> bool;

    SCLuaLoadTlsLib(Lua) -> c_int;
    SCLuaLoadJa3Lib(Lua) -> c_int;
    LuaLoadFlowLib(Lua) -> c_int;
    LuaStateSetFlow(Lua, Flow<'_>);
    LuaStateSetTX(Lua, TlsTransaction<'_>, u64);
    lua_newstate(unsafe extern "C" fn(Opaque, Opaque, usize, usize) -> Opaque, Opaque) -> Lua;
    luaL_loadstring(Lua, Text) -> c_int;
    lua_close(Lua);
    lua_pushcclosure(Lua, LuaFunction, c_int);
    lua_pushboolean(Lua, c_int);
    lua_pushvalue(Lua, c_int);
    lua_pcallk(Lua, c_int, c_int, c_int, isize, Opaque) -> c_int;
    lua_gettop(Lua) -> c_int;
    lua_settop(Lua, c_int);
    lua_type(Lua, c_int) -> c_int;
    lua_tolstring(Lua, c_int, *mut usize) -> *const u8;
}

// Suricata 8.0.6 and earlier lack these.
functions! { AddressApi:
    SCFlowGetSourceAddressAsRawPtr(Flow<'_>) -> *const u8;
    SCFlowGetDestinationAddressAsRawPtr(Flow<'_>) -> *const u8;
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

/// A value in suricata.yaml, by its dotted path.
pub fn configured(path: &str) -> Option<String> {
    let path = CString::new(path).ok()?;
    let mut value = std::ptr::null();
    // SAFETY: Suricata sets `value` to null, or to a C string that its configuration owns.
    unsafe {
        let is_set = (api().SCConfGet)(path.as_ptr(), &mut value) == 1 && !value.is_null();
        is_set.then(|| CStr::from_ptr(value).to_string_lossy().into_owned())
    }
}

/// The value at a path, or each item of the list there.
pub fn configured_list(path: &str) -> Vec<String> {
    let items = (0..).map_while(|place| configured(&format!("{path}.{place}")));
    configured(path).into_iter().chain(items).collect()
}

/// The keys under a path, oldest first.
pub fn configured_keys(path: &str) -> Vec<String> {
    let (api, path) = (api(), CString::new(path).unwrap_or_default());
    let known = |node: Node| (!node.is_null()).then_some(node);
    // SAFETY: each node is null, or is Suricata's and has a name.
    unsafe {
        let parent = known((api.SCConfGetNode)(path.as_ptr()));
        let first = parent.and_then(|parent| known((api.SCConfGetFirstNode)(parent)));
        let nodes = std::iter::successors(first, |&node| known((api.SCConfGetNextNode)(node)));
        nodes.map(|node| CStr::from_ptr(*node).to_string_lossy().into_owned()).collect()
    }
}

#[derive(Clone, Copy)]
pub enum Severity {
    Error = 1,
    Warning = 2,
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
/// `F` must be the type of the function of this name, or of a pointer to the variable.
pub unsafe fn symbol<F>(name: &str) -> Option<F> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string, and a function pointer is as large as any other.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}
