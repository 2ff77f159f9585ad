//! An engine from settings by name, as the sensors give them.

use crate::{Counter, Engine, HomeNet, Settings};
use std::sync::{Arc, LazyLock};

/// An engine that runs, whatever was wrong with its settings.
pub struct Started {
    /// It lacks only what the errors name.
    pub engine: Arc<Engine>,
    /// Lines for the sensor's log. The engine has counted them.
    pub errors: Vec<String>,
    /// Whether a [`crate::Keeper`] would have anything to reload or to save.
    pub needs_keeper: bool,
    /// Whether a server may be listed, whatever its certificate.
    pub has_blocklist: bool,
}

/// Takes names and values. `sensor_home` stands in for `home-net` unless they set that.
pub fn start(
    pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    sensor_home: Option<&str>,
) -> Started {
    let mut settings = Settings { is_live: true, ..Settings::default() };
    let mut errors = Vec::from_iter(pairs.into_iter().filter_map(|(name, value)| {
        settings.set(name.as_ref(), value.as_ref()).err().map(|error| error.to_string())
    }));
    let (needs_keeper, has_blocklist) = (settings.names_a_file(), !settings.blocklists.is_empty());
    let (engine, problems) = Engine::new(settings);
    match HomeNet::of_sensor(sensor_home.filter(|_| !engine.home_net().is_set()).unwrap_or_default()) {
        Ok(home) => engine.set_sensor_home(home),
        Err(error) => errors.push(format!("the sensor's own networks: {error}; set home-net")),
    }
    engine.counters.add(Counter::LoadErrors, errors.len() as u64);
    errors.extend(problems.iter().map(ToString::to_string));
    Started { engine: Arc::new(engine), errors, needs_keeper, has_blocklist }
}

/// Whether the tests ask for the fault of this name. A release build has no trace of this.
#[doc(hidden)]
#[inline(always)]
pub fn has_test_fault(name: &str) -> bool {
    static FAULT: LazyLock<Option<String>> =
        LazyLock::new(|| cfg!(debug_assertions).then(|| std::env::var("LEAFSCORE_TEST_FAULT").ok())?);
    cfg!(debug_assertions) && FAULT.as_deref() == Some(name)
}
