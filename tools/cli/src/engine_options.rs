//! The engine's settings as flags.

use anyhow::{Result, anyhow, bail};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use leafscore_core::x509::{Certificate, Digest, KeyKind, der};
use leafscore_engine::{Engine, SETTINGS, Settings};
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};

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
    let (engine, problems) = Engine::new(Settings { quick_check: Some(check_with_ring), ..settings });
    if !problems.is_empty() {
        bail!(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
    }
    Ok(engine)
}

/// Offline every signature is checked, and ring is several times as fast as the engine's own code.
fn check_with_ring(key: &[u8], signed: &[u8], certificate: &Certificate<'_>) -> Option<bool> {
    let bits = der::inside(key).nth(1)?.content.get(1..)?;
    let made_with = &certificate.signature_algorithm;
    let algorithm: &dyn VerificationAlgorithm = match (made_with.kind, made_with.digest, bits.len()) {
        (KeyKind::Rsa, Digest::Sha1, 270..=1038) => &signature::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
        (KeyKind::Rsa, Digest::Sha256, 270..=1038) => &signature::RSA_PKCS1_2048_8192_SHA256,
        (KeyKind::Rsa, Digest::Sha384, 270..=1038) => &signature::RSA_PKCS1_2048_8192_SHA384,
        (KeyKind::Ecdsa, Digest::Sha256, 65) => &signature::ECDSA_P256_SHA256_ASN1,
        (KeyKind::Ecdsa, Digest::Sha384, 97) => &signature::ECDSA_P384_SHA384_ASN1,
        _ => return None,
    };
    Some(UnparsedPublicKey::new(algorithm, bits).verify(signed, certificate.signature).is_ok())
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
