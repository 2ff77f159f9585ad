//! The settings, under the same names in suricata.yaml, in Zeek, in the C ABI and as flags.

use std::{path::PathBuf, str::FromStr};

/// Each setting's name and meaning. A list's setting may be given several times.
pub const SETTINGS: [(&str, &str); 12] = [
    ("model", "A model file to use in place of the embedded one."),
    ("sslbl", "abuse.ch's SSL certificate blacklist, as CSV."),
    ("ja3-list", "abuse.ch's JA3 fingerprint list, as CSV."),
    ("ca-scores", "Splunk's CA risk scores, as CSV."),
    ("allow-list", "Certificates, keys, servers and CAs that never raise an alert."),
    ("blocklist", "The site's own list of bad certificates, keys and servers."),
    (
        "home-net",
        "The site's own networks, as prefixes. Any other server is outside. Default: the sensor's, else the private ranges.",
    ),
    (
        "state",
        "A file that keeps the history, the remembered servers and what the anomaly models have learned across restarts.",
    ),
    ("anomaly", "Whether to compute `anomaly`: yes or no. Default: yes."),
    ("remember-hours", "How long a bad verdict is remembered for a server. 0 turns it off. Default: 24."),
    ("cache-size", "Certificates that are kept parsed. Default: 32768."),
    ("reload-seconds", "How often the files are checked for changes. 0 turns it off. Default: 5."),
];

/// What an engine is started with.
#[derive(Clone)]
#[expect(missing_docs, reason = "`SETTINGS` describes them")]
pub struct Settings {
    pub model: Option<PathBuf>,
    pub sslbl: Vec<PathBuf>,
    pub ja3_lists: Vec<PathBuf>,
    pub ca_scores: Vec<PathBuf>,
    pub allow_lists: Vec<PathBuf>,
    pub blocklists: Vec<PathBuf>,
    pub home_net: crate::HomeNet,
    pub state: Option<PathBuf>,
    pub anomaly: bool,
    pub remember_hours: u32,
    pub cache_size: usize,
    pub reload_seconds: f64,
    /// Packets do not wait, so costly work has a budget. No user sets this.
    pub is_live: bool,
    /// The history also takes well-known and inside servers, for triage. No verdict changes.
    pub keeps_every_server: bool,
    pub quick_check: Option<crate::signature::QuickCheck>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: None,
            sslbl: Vec::new(),
            ja3_lists: Vec::new(),
            ca_scores: Vec::new(),
            allow_lists: Vec::new(),
            blocklists: Vec::new(),
            home_net: crate::HomeNet::default(),
            state: None,
            anomaly: true,
            remember_hours: 24,
            cache_size: 32_768,
            reload_seconds: 5.0,
            is_live: false,
            keeps_every_server: false,
            quick_check: None,
        }
    }
}

impl Settings {
    /// Whether there is anything to reload or to save.
    pub fn names_a_file(&self) -> bool {
        let lists = [&self.sslbl, &self.ja3_lists, &self.ca_scores, &self.allow_lists, &self.blocklists];
        self.model.is_some() || self.state.is_some() || lists.iter().any(|paths| !paths.is_empty())
    }

    /// For tables whose evictions can change a verdict. A sensor's is secret, so that no one on the
    /// wire can aim at an entry. Offline it is fixed, so that two runs forget the same entries.
    pub(crate) fn hasher(&self) -> ahash::RandomState {
        if self.is_live { ahash::RandomState::new() } else { ahash::RandomState::with_seeds(1, 2, 3, 4) }
    }

    /// Sets one of [`SETTINGS`] from text. An empty value leaves the default.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let (key, value) = (name.to_ascii_lowercase().replace('_', "-"), value.trim());
        match key.as_str() {
            _ if !SETTINGS.iter().any(|setting| setting.0 == key) => {
                let known = SETTINGS.map(|setting| setting.0).join(", ");
                return Err(format!("there is no setting {name:?}; the settings are {known}"));
            }
            _ if value.is_empty() => {}
            "model" => self.model = Some(value.into()),
            "sslbl" => self.sslbl.push(value.into()),
            "ja3-list" => self.ja3_lists.push(value.into()),
            "ca-scores" => self.ca_scores.push(value.into()),
            "allow-list" => self.allow_lists.push(value.into()),
            "blocklist" => self.blocklists.push(value.into()),
            "home-net" => self.home_net.add(value).map_err(|error| format!("{name}: {error}"))?,
            "state" => self.state = Some(value.into()),
            "remember-hours" => self.remember_hours = number(name, value, 24 * 366)?,
            "cache-size" => self.cache_size = number(name, value, 10_000_000)?,
            "reload-seconds" => self.reload_seconds = number(name, value, 86_400.0)?,
            _ => {
                self.anomaly = match value.to_ascii_lowercase().as_str() {
                    "yes" | "true" | "on" | "1" | "t" => true,
                    "no" | "false" | "off" | "0" | "f" => false,
                    _ => return Err(format!("{name} must be yes or no, not {value:?}")),
                }
            }
        }
        Ok(())
    }
}

fn number<T>(name: &str, value: &str, most: T) -> Result<T, String>
where
    T: FromStr + Default + PartialOrd + std::fmt::Display,
{
    let number = value.parse().ok().filter(|number| *number >= T::default() && *number <= most);
    number.ok_or_else(|| format!("{name} must be a number from 0 to {most}, not {value:?}"))
}
