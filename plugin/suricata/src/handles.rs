//! Safe access to what Suricata hands to a callback.
//!
//! Only Suricata makes a handle, by calling a function that takes it. That is why these methods
//! are safe: to have a [`Flow`] is to hold that flow's lock.

use crate::{
    api::{
        AddressApi, Flow, Frame, HttpTransaction, Opaque, QuicTransaction, Record, TCP, TlsTransaction, api,
        stream,
    },
    lua::{self, LuaError},
    parser::{Stage, parser},
};
use leafscore_engine::start::has_test_fault;
use std::{
    ffi::{CStr, c_int},
    net::{IpAddr, SocketAddr},
    ptr::{self, NonNull},
    slice,
    sync::LazyLock,
};

/// Who sent a frame, as Suricata numbers them.
#[derive(Clone, Copy)]
pub enum Sender {
    Client = 0,
    Server = 1,
}

impl Flow<'_> {
    const IPV4: u32 = 1 << 20;
    /// It was picked up from the server's side, and turned round.
    const REVERSED: u32 = 1 << 26;

    /// The latest packet's time, in Unix seconds.
    pub fn time(self) -> i64 {
        let (mut seconds, mut microseconds) = (0, 0);
        // SAFETY: both outputs are valid.
        unsafe { (api().FlowGetLastTimeAsParts)(self, &mut seconds, &mut microseconds) };
        seconds as i64
    }

    /// The client and the server.
    pub fn ends(self) -> Result<(IpAddr, SocketAddr), LuaError> {
        static DIRECT: LazyLock<Option<AddressApi>> =
            LazyLock::new(|| AddressApi::resolve().ok().filter(|_| !has_test_fault("older-suricata")));
        // SAFETY: the flow is locked, and an address has 16 bytes, of which IPv4 uses the first four.
        unsafe {
            let flags = (api().FlowGetFlags)(self);
            let read = |address: *const u8| match flags & Self::IPV4 {
                0 => IpAddr::from(*address.cast::<[u8; 16]>()),
                _ => IpAddr::from(*address.cast::<[u8; 4]>()),
            };
            let [source, destination] = match &*DIRECT {
                Some(direct) => {
                    [direct.SCFlowGetSourceAddressAsRawPtr, direct.SCFlowGetDestinationAddressAsRawPtr]
                        .map(|address| read(address(self)))
                }
                None => lua::addresses(self)?,
            };
            Ok(match flags & Self::REVERSED {
                0 => (source, SocketAddr::new(destination, (api().FlowGetDestinationPort)(self))),
                _ => (destination, SocketAddr::new(source, self.source_port())),
            })
        }
    }

    pub fn source_port(self) -> u16 {
        // SAFETY: the flow is locked.
        unsafe { (api().FlowGetSourcePort)(self) }
    }

    /// No accessor gives this, but with all its options off, EVE's writer adds nothing else.
    pub fn tenant(self) -> Option<u32> {
        // SAFETY: the flow is locked, no option needs a packet, and the record is freed once.
        unsafe {
            let record = (api().SCJbNewObject)();
            (api().EveAddCommonOptions)(&[0; _], ptr::null_mut(), self, record, 0);
            let tenant =
                record.read(|json| str::from_utf8(json).ok()?.strip_prefix("{\"tenant_id\":")?.parse().ok());
            (api().SCJbFree)(record);
            tenant
        }
    }

    /// Whether Suricata has stopped reading the server, at `stream.reassembly.depth`.
    pub fn has_reached_depth(self) -> bool {
        // SAFETY: the flow is locked.
        unsafe { (api().FlowGetDisruptionFlags)(self, stream::TO_CLIENT) & stream::DEPTH_REACHED != 0 }
    }

    /// Each sender's frames count from 1. Suricata drops one soon after its last byte.
    pub fn frame(self, sender: Sender, id: i64) -> Option<Frame> {
        // SAFETY: the result is null, or points to a struct that is longer than `Frame`.
        unsafe { (api().AppLayerFrameGetById)(self, sender as c_int, id).as_ref().copied() }
    }
}

impl<'a> TlsTransaction<'a> {
    /// A logger's condition is given no flow, but the parser's state begins with one.
    pub fn flow(self) -> Option<Flow<'a>> {
        // SAFETY: the layout was checked at start-up, and the parser sets the field before all else.
        parser().state_begins_with_flow.then(|| unsafe { *self.0.cast::<Option<Flow<'a>>>().as_ptr() })?
    }

    /// How far the server has got.
    pub fn stage(self) -> Stage {
        parser().stage(self.progress(stream::TO_CLIENT))
    }

    /// Whether the client has changed its cipher, or sent an encrypted record.
    pub fn client_is_encrypting(self) -> bool {
        self.progress(stream::TO_SERVER) >= parser().client_encrypting_from
    }

    /// Whether the client has closed its side.
    pub fn client_has_ended(self) -> bool {
        self.progress(stream::TO_SERVER) > parser().client_encrypting_from
    }

    fn progress(self, direction: u8) -> c_int {
        // SAFETY: the transaction is of this protocol.
        unsafe { (api().AppLayerParserGetStateProgress)(TCP, parser().protocol, self, direction) }
    }

    /// Whether the parser met anything that it did not understand.
    pub fn has_errors(self) -> bool {
        // SAFETY: the transaction is of this protocol.
        !unsafe { (api().AppLayerParserGetEventsByTx)(TCP, parser().protocol, self) }.is_null()
    }
}

impl<'a> QuicTransaction<'a> {
    pub fn sni(self) -> Option<&'a [u8]> {
        // SAFETY: the getter points into the transaction.
        unsafe { lent(|start, length| (api().SCQuicTxGetSni)(self, start, length)) }
    }

    /// The JA3 string, if this is the client's hello.
    pub fn ja3(self) -> Option<&'a [u8]> {
        // SAFETY: the getter points into the transaction.
        unsafe { lent(|start, length| (api().SCQuicTxGetJa3)(self, stream::TO_SERVER, start, length)) }
    }
}

/// # Safety
/// If `get` returns true, it must have given bytes that last for `'a`.
unsafe fn lent<'a>(get: impl FnOnce(&mut *const u8, &mut u32) -> bool) -> Option<&'a [u8]> {
    let (mut start, mut length) = (ptr::null(), 0);
    // SAFETY: the caller vouches for the bytes.
    get(&mut start, &mut length).then(|| unsafe { slice::from_raw_parts(start, length as usize) })
}

impl<'a> HttpTransaction<'a> {
    pub fn has_method(self) -> bool {
        // SAFETY: the transaction is of this protocol.
        !unsafe { (api().htp_tx_request_method)(self) }.is_null()
    }

    /// What follows `CONNECT`, if that is the method.
    pub fn connect_authority(self) -> Option<&'a [u8]> {
        let part = |get: unsafe extern "C" fn(HttpTransaction<'_>) -> Opaque| {
            // SAFETY: the getter gives null, or a string that the transaction owns.
            unsafe {
                let text = NonNull::new(get(self))?.as_ptr();
                Some(slice::from_raw_parts((api().bstr_ptr)(text), (api().bstr_len)(text)))
            }
        };
        (part(api().htp_tx_request_method)? == b"CONNECT")
            .then(|| part(api().htp_tx_request_uri).unwrap_or_default())
    }
}

impl Record<'_> {
    /// Lends the JSON that is written so far.
    pub fn read<T>(self, look: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the text stays in place until it is added to, which `look` does not do.
        look(unsafe { slice::from_raw_parts((api().SCJbPtr)(self), (api().SCJbLen)(self)) })
    }

    /// Adds `"name":value`.
    pub fn append(self, member: &CStr) {
        // SAFETY: Suricata copies the text.
        unsafe { (api().SCJbSetFormatted)(self, member.as_ptr()) };
    }
}
