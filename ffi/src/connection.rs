use crate::{
    boundary::{self, Outcome, boundary, create, destroy, known, required},
    engine::leafscore_engine,
    leafscore_endpoint,
    leafscore_result::{self, *},
    sighting,
    verdict::leafscore_verdict,
};
use ::leafscore_engine::{Judgement, start::has_test_fault};
use leafscore_core::Observation;
use leafscore_core::Transport;
use leafscore_wire::{Progress, Reader, Side};
use std::net::SocketAddr;

/// STUN datagrams after which no DTLS is expected any more.
const MAX_BEFORE_HANDSHAKE: u16 = 256;

/// Reads one connection's handshake. One thread at a time may use it.
pub struct leafscore_connection {
    state: State,
}

enum State {
    /// UDP, with the number of datagrams that were neither DTLS nor QUIC.
    Waiting(u16),
    Reading(Box<Reader>),
    Over,
}

/// Starts on a TCP connection or, with `is_udp`, on one that may carry DTLS or QUIC.
#[unsafe(no_mangle)]
pub extern "C" fn leafscore_connection_new(
    is_udp: bool,
    out: Option<&mut *mut leafscore_connection>,
) -> leafscore_result {
    let state =
        || if is_udp { State::Waiting(0) } else { State::Reading(Box::new(Reader::new(Transport::Tcp))) };
    create(out, || Ok(leafscore_connection { state: state() }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_connection_free(connection: *mut leafscore_connection) {
    // SAFETY: the header asks that each object be freed once.
    unsafe { destroy(connection) }
}

/// Takes the next bytes from one end: an in-order chunk of any size for TCP, or one UDP payload.
/// Gives LEAFSCORE_OK while it needs more, then LEAFSCORE_DONE. Either end may be the TLS client.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_connection_feed(
    connection: Option<&mut leafscore_connection>,
    from_originator: bool,
    data: *const u8,
    length: usize,
) -> leafscore_result {
    boundary(|| {
        // SAFETY: the header asks for `length` valid bytes.
        let bytes = unsafe { boundary::slice(data, length) }?;
        let state = &mut required(connection)?.state;
        if let State::Waiting(seen) = *state {
            *state = match Reader::sniff(bytes) {
                Some(transport) => State::Reading(Box::new(Reader::new(transport))),
                None if seen < MAX_BEFORE_HANDSHAKE
                    && (bytes.is_empty() || Reader::may_precede_handshake(bytes)) =>
                {
                    State::Waiting(seen + 1)
                }
                None => State::Over,
            };
        }
        step(state, |reader| reader.feed(side(from_originator), bytes))
    })
}

/// Says that bytes from one end of a TCP connection were lost. The results are those of feeding.
#[unsafe(no_mangle)]
pub extern "C" fn leafscore_connection_gap(
    connection: Option<&mut leafscore_connection>,
    from_originator: bool,
) -> leafscore_result {
    boundary(|| step(&mut required(connection)?.state, |reader| reader.gap(side(from_originator))))
}

/// Judges what was read: after LEAFSCORE_DONE, or when the connection ends. The engine learns from
/// it and remembers it. Gives LEAFSCORE_ABSENT if there was no handshake, and on a second call.
///
/// `time` is the packet's, in Unix seconds, or zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_connection_judge(
    connection: Option<&mut leafscore_connection>,
    engine: Option<&leafscore_engine>,
    originator: leafscore_endpoint,
    responder: leafscore_endpoint,
    time: i64,
    out: Option<&mut *mut leafscore_verdict>,
) -> leafscore_result {
    create(out, || {
        // SAFETY: the header asks for valid bytes.
        let endpoints = unsafe { [originator.get()?, responder.get()?] };
        let engine = &required(engine)?.engine;
        match std::mem::replace(&mut required(connection)?.state, State::Over) {
            State::Reading(reader) => conclude(*reader, endpoints, time, |seen| engine.judge(seen)),
            _ => Err(LEAFSCORE_ABSENT),
        }
    })
}

/// Judges what was read so far, for a log that cannot wait. The connection goes on, and the engine
/// neither learns, remembers nor counts it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_connection_preview(
    connection: Option<&leafscore_connection>,
    engine: Option<&leafscore_engine>,
    originator: leafscore_endpoint,
    responder: leafscore_endpoint,
    time: i64,
    out: Option<&mut *mut leafscore_verdict>,
) -> leafscore_result {
    create(out, || {
        // SAFETY: the header asks for valid bytes.
        let endpoints = unsafe { [originator.get()?, responder.get()?] };
        let engine = &required(engine)?.engine;
        let State::Reading(reader) = &required(connection)?.state else { return Err(LEAFSCORE_ABSENT) };
        conclude(Reader::clone(reader), endpoints, time, |seen| engine.preview(seen))
    })
}

fn conclude(
    reader: Reader,
    endpoints: [Option<SocketAddr>; 2],
    time: i64,
    judge: impl FnOnce(&Observation<'_>) -> Judgement,
) -> Outcome<leafscore_verdict> {
    let outcome = reader.finish().ok_or(LEAFSCORE_ABSENT)?;
    let server = outcome.client.other();
    let seen = Observation {
        time: known(time),
        client: endpoints[outcome.client as usize].map(|client| client.ip()),
        server: endpoints[server as usize],
        ..Observation::of(&outcome.handshake)
    };
    assert!(
        !has_test_fault("panic") || seen.handshake.sni() != Some(b"panic.example"),
        "a test asked for this"
    );
    let judgement = judge(&seen);
    let sighting = judgement.is_news.then(|| sighting::encode(&seen)).flatten();
    let mut verdict = leafscore_verdict::new(judgement.verdict, outcome.handshake);
    verdict.has_whole_hello = true;
    verdict.sighting = sighting;
    verdict.is_outside = judgement.request.setting.is_outside;
    verdict.server_key = judgement.server_key.map(|key| const_hex::const_encode(&key.to_be_bytes()));
    verdict.server_is_originator = server == side(true);
    Ok(verdict)
}

fn side(is_originator: bool) -> Side {
    if is_originator { Side::A } else { Side::B }
}

fn step(state: &mut State, read: impl FnOnce(&mut Reader) -> Progress) -> Outcome {
    let progress = match state {
        State::Waiting(_) => Progress::NeedsMore,
        State::Reading(reader) => read(reader),
        State::Over => Progress::Done,
    };
    if progress == Progress::Done { Err(LEAFSCORE_DONE) } else { Ok(()) }
}
