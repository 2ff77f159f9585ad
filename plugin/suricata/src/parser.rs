//! What the plugin must know of Suricata's TLS parser, found out once at start-up.

use crate::api::{Severity, TCP, api, configured, log, stream};
use std::{
    ffi::{CStr, c_int},
    sync::OnceLock,
};

pub const UNEXPECTED_FRAMES: &str =
    "TLS 1.3 handshakes are not judged: this Suricata's frames do not look as they do in 8.0.0 to 8.0.9";

/// How far the server has got, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Silent,
    HelloSent,
    /// It has sent its certificate, or ended a flight that has none.
    PastCertificate,
    /// It has shown a certificate that Suricata parsed, or sent an encrypted record.
    Established,
    Ended,
}

pub struct Parser {
    pub protocol: u16,
    /// The progress at which each stage between the first and the last begins.
    pub stages_from: [c_int; 3],
    pub client_encrypting_from: c_int,
    /// The kind of frame that is one whole record. `None` when records are not measured.
    pub record_frame: Option<u8>,
    pub state_begins_with_flow: bool,
    /// Suricata stops reading at the first encrypted record, and so never sees the client's answer.
    pub is_bypassing: bool,
}

static PARSER: OnceLock<Parser> = OnceLock::new();

pub fn parser() -> &'static Parser {
    PARSER.get().expect("no callback for TLS is registered before its parser is found")
}

impl Parser {
    /// Also asks the parser for JA3 and for frames. `None` if TLS is not enabled.
    ///
    /// # Safety
    /// Suricata's parsers must be registered, and no packet thread may run yet.
    pub unsafe fn find() -> Option<&'static Self> {
        let api = api();
        // SAFETY: these look names up and set flags. The state's getter only adds an offset.
        let mut parser = unsafe {
            let protocol = (api.StringToAppProto)(c"tls".as_ptr());
            let state = |name: &CStr, direction| {
                Some((api.AppLayerParserGetStateIdByName)(TCP, protocol, name.as_ptr(), direction))
                    .filter(|&id| id >= 0)
            };
            let [hello, certificate, established] =
                [c"server_hello", c"server_cert_done", c"server_handshake_done"]
                    .map(|name| state(name, stream::TO_CLIENT));
            (api.SSLEnableJA3)();
            let mut blank_state = [0_usize; 256];
            let start = blank_state.as_mut_ptr();
            let second_field = (api.AppLayerParserGetStateData)(TCP, protocol, start.cast());
            Self {
                protocol,
                stages_from: [hello?, certificate?, established?],
                client_encrypting_from: state(c"client_handshake_done", stream::TO_SERVER)?,
                record_frame: (api.AppLayerParserGetFrameIdByName)(TCP, protocol, c"pdu".as_ptr())
                    .try_into()
                    .ok(),
                state_begins_with_flow: second_field == start.add(1).cast(),
                is_bypassing: is_bypassing(),
            }
        };
        if !parser.state_begins_with_flow {
            parser.record_frame = None;
        }
        match parser.record_frame {
            // SAFETY: the kind is one of this protocol's.
            Some(kind) => unsafe { (api.FrameConfigEnable)(parser.protocol, kind) },
            None => log(Severity::Error, UNEXPECTED_FRAMES),
        }
        // SAFETY: this reads a flag.
        if !unsafe { (api.SSLJA3IsEnabled)() } {
            log(
                Severity::Warning,
                "TLS 1.3 handshakes are not judged: that needs ja3-fingerprints, which is off",
            );
        }
        Some(PARSER.get_or_init(|| parser))
    }

    pub fn stage(&self, progress: c_int) -> Stage {
        match self.stages_from {
            [hello, ..] if progress < hello => Stage::Silent,
            [_, certificate, _] if progress < certificate => Stage::HelloSent,
            [.., established] if progress < established => Stage::PastCertificate,
            [.., established] if progress == established => Stage::Established,
            _ => Stage::Ended,
        }
    }
}

/// `no-reassemble` is the older setting, which Suricata still obeys where the newer is absent.
fn is_bypassing() -> bool {
    if let Some(handling) = configured("app-layer.protocols.tls.encryption-handling") {
        return handling == "bypass";
    }
    let mut value = 0;
    // SAFETY: each name is a C string.
    let is_set = |name: &&CStr| unsafe { (api().SCConfGetBool)(name.as_ptr(), &mut value) == 1 };
    [c"app-layer.protocols.tls.no-reassemble", c"tls.no-reassemble"].iter().any(is_set) && value == 1
}
