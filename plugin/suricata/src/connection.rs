//! A flow's verdict: made once, by whichever callback first finds the handshake far enough.

use crate::{
    api::{Flow, Opaque, QuicTransaction, Severity, TlsTransaction, api, log},
    home,
    lua::{self, LuaError, client_hello},
    parser::{Stage, parser},
    records::Records,
    runtime::{engine, guard, started},
};
use leafscore_core::{
    Basis, CertificateSize, Chain, Flight, Handshake, Hidden, Observation, Route, Transport, Verdict,
    verdict::SUSPICIOUS_FROM,
};
use leafscore_engine::{Counter, start::has_test_fault};
use std::{
    cell::RefCell,
    ffi::c_int,
    mem,
    net::IpAddr,
    ptr,
    sync::{Once, OnceLock},
};

const PRE_SHARED_KEY: u16 = 41;
const EARLY_DATA: u16 = 42;
/// With less than this left below its memcap, Suricata is refusing segments.
const REASSEMBLY_MARGIN: u64 = 64 * 1024;

/// All that the plugin keeps with a flow.
#[derive(Default)]
pub struct Connection {
    pub route: Route,
    /// The server, or a tunnel's target, is outside the home networks. Set with the verdict.
    pub is_outside: bool,
    /// Set with the verdict.
    pub visit: Option<Visit>,
    records: Records,
    state: State,
}

/// Tells one connection of a client and server from their others.
#[derive(Clone, Copy)]
pub struct Visit {
    /// The server is as the history knows it: by its name where it has one.
    pub pair: (IpAddr, u64),
    pub time: i64,
    pub source_port: u16,
}

#[derive(Default)]
enum State {
    #[default]
    Opening,
    /// The hellos of TLS 1.3 are known, and the server's flight has not been answered.
    InFlight(Box<Handshake>),
    /// `None` when no side said anything that could be judged.
    Judged(Option<Verdict>),
    /// The QUIC record that is about to be logged is a client's hello.
    QuicHello(Verdict),
}

/// The flow's slot for a [`Connection`].
static SLOT: OnceLock<c_int> = OnceLock::new();

/// # Safety
/// Suricata must not have finalized its storage.
pub unsafe fn register_storage() {
    unsafe extern "C" fn free(connection: Opaque) {
        // SAFETY: only `Connection::of` fills the slot, with a box, and Suricata frees it once.
        guard((), || drop(unsafe { Box::from_raw(connection.cast::<RefCell<Connection>>()) }));
    }
    // SAFETY: the name is static, and a slot holds one pointer.
    SLOT.get_or_init(|| unsafe {
        (api().FlowStorageRegister)(c"leafscore".as_ptr(), size_of::<Opaque>() as u32, ptr::null_mut(), free)
    });
}

impl Connection {
    /// The flow's own, which is made when first asked for.
    pub fn of(flow: Flow<'_>) -> &RefCell<Self> {
        let slot = *SLOT.get().expect("storage is registered before any callback");
        // SAFETY: the slot is null, or holds a box that the flow keeps as long as it lives itself.
        unsafe {
            let mut connection = (api().FlowGetStorageById)(flow, slot).cast::<RefCell<Self>>();
            if connection.is_null() {
                connection = Box::into_raw(Box::default());
                (api().FlowSetStorageById)(flow, slot, connection.cast());
            }
            &*connection
        }
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        if let State::Judged(verdict) = &self.state { verdict.as_ref() } else { None }
    }

    pub fn quic_verdict(&self) -> Option<&Verdict> {
        if let State::QuicHello(verdict) = &self.state { Some(verdict) } else { None }
    }

    /// Looks at what is new in a TLS flow, and returns whether the verdict is final. With
    /// `is_last_call`, it is.
    pub fn advance(&mut self, flow: Flow<'_>, transaction: TlsTransaction<'_>, is_last_call: bool) -> bool {
        if matches!(self.state, State::Judged(_)) {
            return true;
        }
        self.records.catch_up(flow);
        let stage = transaction.stage();
        let is_cut_off = parser().is_bypassing && stage == Stage::Established;
        let is_over = is_last_call || is_cut_off || stage == Stage::Ended || flow.has_reached_depth();
        // Only the client's answer shows that the server's short record was a ChangeCipherSpec.
        let may_resume = stage == Stage::HelloSent && self.records.may_have_changed_cipher;
        let is_telling = stage >= Stage::PastCertificate
            || may_resume
                && (transaction.client_is_encrypting()
                    || is_listed(flow, || self.read(flow, transaction, stage)));
        if !is_over && !is_telling {
            return false;
        }
        let must_wait = !is_over && self.records.may_give_flight() && !transaction.client_has_ended();
        let mut handshake = match mem::take(&mut self.state) {
            State::InFlight(handshake) if must_wait => {
                self.state = State::InFlight(handshake);
                return false;
            }
            State::InFlight(handshake) => *handshake,
            _ => {
                let handshake = self.read(flow, transaction, stage);
                if must_wait && flight_cipher(&handshake).is_some() && !is_listed(flow, || handshake.clone())
                {
                    self.state = State::InFlight(Box::new(handshake));
                    return false;
                }
                handshake
            }
        };
        self.add_flight(&mut handshake, parser().is_bypassing);
        self.conclude(flow, &handshake);
        true
    }

    /// For a record that Suricata writes before the verdict is final. Nothing is learned from it.
    pub fn preview(&self, flow: Flow<'_>) -> Option<Verdict> {
        let handshake = match &self.state {
            State::Opening => {
                let shown = lua::read_tls(flow, None).ok().filter(|handshake| !handshake.chain.is_empty())?;
                Handshake { route: self.route.clone(), ..shown }
            }
            State::InFlight(hellos) => {
                let mut handshake = Handshake::clone(hellos);
                self.add_flight(&mut handshake, true);
                handshake
            }
            _ => return None,
        };
        Some(engine().preview(&observe(flow, &handshake)).verdict)
    }

    /// Judges a QUIC transaction if it is a client's hello.
    pub fn take_quic(&mut self, flow: Flow<'_>, transaction: QuicTransaction<'_>) {
        let (sni, ja3) = (transaction.sni(), transaction.ja3());
        self.state = State::Opening;
        if sni.is_some() || ja3.is_some() {
            let (transport, client) = (Transport::Quic, Some(client_hello(sni, ja3)));
            let handshake =
                Handshake { transport, client, hidden: Some(Hidden::Quic), ..Handshake::default() };
            self.state = State::QuicHello(engine().judge(&observe(flow, &handshake)).verdict);
        }
    }

    fn conclude(&mut self, flow: Flow<'_>, handshake: &Handshake) {
        // A panic below must not be met again at each packet.
        self.state = State::Judged(None);
        assert!(
            !has_test_fault("panic") || handshake.sni() != Some(b"panic.example"),
            "a test asked for this"
        );
        if has_content(handshake) || handshake.hidden.is_some() {
            let seen = observe(flow, handshake);
            let judgement = engine().judge(&seen);
            let visit = |pair| Visit { pair, time: flow.time(), source_port: flow.source_port() };
            self.visit = seen.client.zip(judgement.server_key).map(visit);
            self.is_outside = judgement.request.setting.is_outside != Some(false);
            self.state = State::Judged(Some(judgement.verdict));
        }
    }

    fn add_flight(&self, handshake: &mut Handshake, cannot_wait: bool) {
        let offers =
            |extension| handshake.client.as_ref().is_some_and(|hello| hello.extensions.contains(&extension));
        // Early data looks like an answer, and Suricata does not read the hello that follows a retry.
        let may_mislead = offers(EARLY_DATA) || offers(PRE_SHARED_KEY) && self.records.was_retried;
        let flight = flight_cipher(handshake).and_then(|cipher| self.records.flight(cipher, cannot_wait));
        handshake.flight = flight.map(|flight| match flight.size {
            Some(CertificateSize::Coalesced(_)) if may_mislead => Flight { size: None, ..flight },
            _ => flight,
        });
    }

    fn read(&self, flow: Flow<'_>, transaction: TlsTransaction<'_>, stage: Stage) -> Handshake {
        let has_errors = transaction.has_errors();
        let unread = |_| Handshake { hidden: Some(Hidden::Incomplete), ..Handshake::default() };
        let mut handshake = lua::read_tls(flow, Some(transaction)).inspect_err(report).unwrap_or_else(unread);
        handshake.route = self.route.clone();
        if handshake.chain.is_empty() && handshake.hidden.is_none() {
            let is_resumed = self.records.may_have_changed_cipher && stage != Stage::PastCertificate
                || stage == Stage::Established;
            // Suricata reads a chain only once it is whole, so one that passes a limit has no leaf.
            if is_resumed && handshake.server.is_some() && !has_errors {
                handshake.hidden = Some(Hidden::Resumed);
            } else if flow.has_reached_depth() || is_at_reassembly_memcap() {
                (handshake.hidden, handshake.over_limit) = (Some(Hidden::Limit), true);
            }
        }
        // Suricata passes over a leaf that it cannot parse, and takes the next certificate for it.
        // So after an error, a harmless one proves nothing.
        if has_errors
            && !matches!(handshake.hidden, Some(Hidden::Tls13 | Hidden::Limit))
            && has_content(&handshake)
            && engine().score(&observe(flow, &handshake)).score < Some(SUSPICIOUS_FROM)
        {
            (handshake.chain, handshake.hidden) = (Chain::default(), Some(Hidden::Malformed));
        }
        handshake
    }
}

fn has_content(handshake: &Handshake) -> bool {
    handshake.client.is_some() || handshake.server.is_some() || !handshake.chain.is_empty()
}

/// The cipher of a full TLS 1.3 handshake. Without JA3 it is unknown, as is the client's ALPN.
fn flight_cipher(handshake: &Handshake) -> Option<u16> {
    let hello =
        handshake.server.as_ref().filter(|hello| hello.encrypts_certificate() && hello.cipher != 0)?;
    (!hello.extensions.contains(&PRE_SHARED_KEY)).then_some(hello.cipher)
}

fn observe<'a>(flow: Flow<'_>, handshake: &'a Handshake) -> Observation<'a> {
    let (client, server) = flow.ends().inspect_err(report).ok().unzip();
    Observation {
        time: Some(flow.time()),
        client,
        server,
        home: home::of_tenant(flow),
        ..Observation::of(handshake)
    }
}

/// Nothing that follows changes the verdict on a listed server, and a drop must not wait for it.
fn is_listed(flow: Flow<'_>, handshake: impl FnOnce() -> Handshake) -> bool {
    started().has_blocklist && engine().score(&observe(flow, &handshake())).basis == Some(Basis::List)
}

/// Suricata does not tell which flows lost a segment to its memcap, only whether it is there now.
fn is_at_reassembly_memcap() -> bool {
    // SAFETY: this reads two counters.
    unsafe { (api().StreamTcpReassembleCheckMemcap)(REASSEMBLY_MARGIN) == 0 }
}

/// Logs the first failure, and counts them all.
fn report(error: &LuaError) {
    static FIRST: Once = Once::new();
    engine().counters.add(Counter::SensorErrors, 1);
    FIRST.call_once(|| {
        log(
            Severity::Error,
            &format!("a connection is unscored, since {error}; sensor_errors counts any more"),
        );
    });
}
