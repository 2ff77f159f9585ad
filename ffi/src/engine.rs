use crate::{
    boundary::{self, Outcome, PANICS, boundary, create, destroy, known, required},
    leafscore_bytes, leafscore_endpoint,
    leafscore_result::{self, *},
    sighting,
    verdict::leafscore_verdict,
};
use ::leafscore_engine::{
    Counter, Engine, Keeper, Notice,
    start::{Started, start},
};
use crossbeam_channel::{Receiver, bounded};
use leafscore_core::{Chain, ClientHello, Handshake, HomeNet, Observation};
use std::sync::{Arc, atomic::Ordering::Relaxed};

/// Messages that no one takes are dropped past this many.
const MAX_MESSAGES: usize = 256;

/// The model, lists, cache and all that is learned from traffic.
///
/// Any number of threads may use one engine at once, except to free it. If the settings name a
/// file, it runs a thread of its own that reloads and saves, so create it after any `fork`.
pub struct leafscore_engine {
    pub(crate) engine: Arc<Engine>,
    /// Whether each is an error, and its text.
    messages: Receiver<(bool, String)>,
    _keeper: Option<Keeper>,
}

/// A setting by its documented name, such as `sslbl`.
#[repr(C)]
pub struct leafscore_setting {
    pub name: leafscore_bytes,
    pub value: leafscore_bytes,
}

/// A line for the caller's log.
#[repr(C)]
pub struct leafscore_message {
    pub is_error: bool,
    /// A C string without control characters, cut to fit.
    pub text: [std::ffi::c_char; 1024],
}

/// The name and meaning are static.
#[repr(C)]
pub struct leafscore_counter {
    pub name: leafscore_bytes,
    pub meaning: leafscore_bytes,
    pub value: u64,
}

/// Makes an engine. A bad setting or file does not make this fail: it is left out, and
/// leafscore_engine_take_message tells of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_engine_new(
    settings: *const leafscore_setting,
    count: usize,
    out: Option<&mut *mut leafscore_engine>,
) -> leafscore_result {
    create(out, || {
        // SAFETY: the header asks for `count` valid settings.
        let pairs = unsafe { boundary::slice(settings, count) }?.iter().map(|setting| {
            // SAFETY: as above.
            let [name, value] = unsafe { [setting.name.get()?, setting.value.get()?] };
            Ok((String::from_utf8_lossy(name), String::from_utf8_lossy(value)))
        });
        let Started { engine, mut errors, needs_keeper, .. } =
            start(pairs.collect::<Outcome<Vec<_>>>()?, None);

        let (sender, messages) = bounded(MAX_MESSAGES);
        let notices = sender.clone();
        let log = move |notice: Notice| _ = notices.try_send((notice.is_error(), notice.to_string()));
        let keeper = needs_keeper.then(|| Keeper::start(engine.clone(), log));
        let keeper = keeper
            .and_then(|keeper| keeper.map_err(|error| errors.push(format!("no reloading: {error}"))).ok());
        errors.into_iter().for_each(|error| _ = sender.try_send((true, error)));
        Ok(leafscore_engine { engine, messages, _keeper: keeper })
    })
}

/// Saves the state, if the settings name a file for it. Connections and verdicts may outlive this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_engine_free(engine: *mut leafscore_engine) {
    // SAFETY: the header asks that each object be freed once.
    unsafe { destroy(engine) }
}

/// Gives the sensor's own networks, as prefixes with commas between them. They count unless the
/// `home-net` setting was given, and may be replaced at any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_engine_set_home(
    engine: Option<&leafscore_engine>,
    networks: leafscore_bytes,
) -> leafscore_result {
    boundary(|| {
        // SAFETY: the header asks for valid bytes.
        let home = HomeNet::of_sensor(&String::from_utf8_lossy(unsafe { networks.get() }?));
        required(engine)?.engine.set_sensor_home(home.map_err(|_| LEAFSCORE_INVALID_ARGUMENT)?);
        Ok(())
    })
}

/// Takes the oldest message, or gives LEAFSCORE_ABSENT. It never blocks.
#[unsafe(no_mangle)]
pub extern "C" fn leafscore_engine_take_message(
    engine: Option<&leafscore_engine>,
    out: Option<&mut leafscore_message>,
) -> leafscore_result {
    boundary(|| {
        let out = required(out)?;
        let (is_error, text) = required(engine)?.messages.try_recv().map_err(|_| LEAFSCORE_ABSENT)?;
        *out = leafscore_message { is_error, text: [0; _] };
        let text = text.replace(char::is_control, "?");
        let kept = text[..text.floor_char_boundary(out.text.len() - 1)].bytes();
        out.text.iter_mut().zip(kept).for_each(|(slot, byte)| *slot = byte as _);
        Ok(())
    })
}

/// Reads the counter at an index from zero. Past the last, it gives LEAFSCORE_ABSENT.
#[unsafe(no_mangle)]
pub extern "C" fn leafscore_engine_counter(
    engine: Option<&leafscore_engine>,
    index: usize,
    out: Option<&mut leafscore_counter>,
) -> leafscore_result {
    boundary(|| {
        let (engine, out) = (required(engine)?, required(out)?);
        let counter = *Counter::ALL.get(index).ok_or(LEAFSCORE_ABSENT)?;
        let [name, meaning] =
            [counter.name(), counter.meaning()].map(|text| leafscore_bytes::new(text.as_bytes()));
        let value = if counter == Counter::Panics {
            PANICS.load(Relaxed)
        } else {
            engine.engine.counters.get(counter)
        };
        *out = leafscore_counter { name, meaning, value };
        Ok(())
    })
}

/// Judges a chain of DER certificates, leaf first. Nothing is learned or remembered from it.
///
/// `sni` and `ja3` (the string, not its hash) may be empty. `time` is when the chain was seen, in
/// Unix seconds, or zero. Bytes that are no certificate give an unscored verdict.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_engine_score_chain(
    engine: Option<&leafscore_engine>,
    certificates: *const leafscore_bytes,
    count: usize,
    sni: leafscore_bytes,
    ja3: leafscore_bytes,
    time: i64,
    out: Option<&mut *mut leafscore_verdict>,
) -> leafscore_result {
    create(out, || {
        // SAFETY: the header asks for `count` valid certificates, and valid bytes.
        let handshake = unsafe { handshake(boundary::slice(certificates, count)?, sni.get()?, ja3.get()?) }?;
        let verdict =
            required(engine)?.engine.score(&Observation { time: known(time), ..Observation::of(&handshake) });
        Ok(leafscore_verdict::new(verdict, handshake))
    })
}

/// Tells the engine what another one saw, so that a cluster remembers alike. The bytes are the
/// `sighting` of the other engine's verdict. Any others give LEAFSCORE_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_engine_take_sighting(
    engine: Option<&leafscore_engine>,
    sighting: leafscore_bytes,
) -> leafscore_result {
    boundary(|| {
        // SAFETY: the header asks for valid bytes.
        let (engine, bytes) = (required(engine)?, unsafe { sighting.get() }?);
        sighting::decode(bytes, |seen| engine.engine.hear_of(seen)).ok_or(LEAFSCORE_INVALID_ARGUMENT)
    })
}

/// Like leafscore_engine_take_sighting, for a chain that was shown outside any tunnel. The
/// arguments are the `news` and `sni` of the other engine's verdict.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leafscore_engine_hear_of(
    engine: Option<&leafscore_engine>,
    certificates: *const leafscore_bytes,
    count: usize,
    sni: leafscore_bytes,
    server: leafscore_endpoint,
    time: i64,
) -> leafscore_result {
    boundary(|| {
        // SAFETY: the header asks for `count` valid certificates, and valid bytes.
        let (mut handshake, server) =
            unsafe { (handshake(boundary::slice(certificates, count)?, sni.get()?, &[])?, server.get()?) };
        // News always comes of a hello, even of one that named no server.
        handshake.client.get_or_insert_default();
        required(engine)?.engine.hear_of(&Observation {
            time: known(time),
            server,
            ..Observation::of(&handshake)
        });
        Ok(())
    })
}

/// # Safety
/// Each of the certificates must be valid bytes.
unsafe fn handshake(certificates: &[leafscore_bytes], sni: &[u8], ja3: &[u8]) -> Outcome<Handshake> {
    // SAFETY: the caller vouches for them.
    let chain: Chain = certificates
        .iter()
        .take(Chain::MAX_LENGTH)
        .map(|der| unsafe { der.get() })
        .collect::<Outcome<_>>()?;
    let hello = match ja3 {
        [] => None,
        _ => Some(ClientHello::from_ja3(ja3).ok_or(LEAFSCORE_INVALID_ARGUMENT)?),
    };
    let sni = (!sni.is_empty()).then(|| sni.to_vec());
    let client = (hello.is_some() || sni.is_some()).then(|| ClientHello { sni, ..hello.unwrap_or_default() });
    Ok(Handshake { client, chain, ..Handshake::default() })
}
