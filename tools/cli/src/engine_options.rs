//! The engine's settings as flags.

use anyhow::{Result, anyhow, bail};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use leafscore_engine::{Engine, SETTINGS, Settings};

/// Names and values, in the form that the sensors take too.
pub struct EngineOptions(pub Vec<(&'static str, String)>);

impl EngineOptions {
    pub fn settings(&self) -> Result<Settings> {
        self.settings_over(Settings::default())
    }

    /// With a command's own defaults.
    pub fn settings_over(&self, mut settings: Settings) -> Result<Settings> {
        for (name, value) in &self.0 {
            settings.set(name, value).map_err(|message| anyhow!("--{message}"))?;
        }
        Ok(settings)
    }
}

/// Unlike a sensor, a command does not carry on without a file that it was given.
pub fn start(settings: Settings) -> Result<Engine> {
    let (engine, problems) = Engine::new(settings);
    if !problems.is_empty() {
        bail!(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    }
    Ok(engine)
}

impl Args for EngineOptions {
    fn augment_args(command: Command) -> Command {
        command.args(SETTINGS.map(|(name, meaning)| {
            let value = match name {
                "anomaly" => "yes|no",
                "remember-hours" | "cache-size" | "reload-seconds" => "N",
                "home-net" => "PREFIX,...",
                _ => "FILE",
            };
            Arg::new(name)
                .long(name)
                .value_name(value)
                .help(meaning)
                .action(ArgAction::Append)
                .help_heading("Settings")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for EngineOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let values = |name| {
            matches.get_many::<String>(name).into_iter().flatten().map(move |value| (name, value.clone()))
        };
        Ok(Self(SETTINGS.iter().flat_map(|setting| values(setting.0)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
