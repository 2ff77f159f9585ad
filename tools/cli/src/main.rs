//! The `leafscore` command: arguments and terminal output.

mod analysis;
mod doctor;
mod engine_options;
mod inputs;
mod live;
mod manual;
mod output;
mod probe;
mod replay;
mod session;
mod training;

use clap::Parser;
use std::{io, process::ExitCode};

/// Replay spends a tenth of its time in glibc's allocator, and more when threads pass memory on.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Judges TLS servers by their certificates, and says why.
#[derive(Parser)]
#[command(name = "leafscore", version)]
enum Command {
    /// Score every TLS, DTLS and QUIC connection in capture files
    Replay(replay::Options),
    /// Score connections on a network interface as they happen
    Live(live::Options),
    /// Fetch and score the certificates that TLS 1.3 servers hide from a sensor
    Probe(probe::Options),
    /// Score certificate files and the logs of Zeek or Suricata
    Score(analysis::score::Options),
    #[command(flatten)]
    Cases(analysis::cases::Command),
    /// Fit the model to a site's own certificates and labels
    Adapt(analysis::adapt::Options),
    /// Train a model on labelled certificates and the shapes
    Train(training::TrainOptions),
    /// Measure what training makes, or a finished model
    Evaluate(training::EvaluateOptions),
    /// Check the installed sensors, and say which line fixes what is missing
    Doctor(doctor::Options),
    /// Write the man pages and shell completions, for a package
    #[command(hide = true)]
    Manual(manual::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Replay(options) => replay::run(options),
        Command::Live(options) => live::run(options),
        Command::Probe(options) => probe::run(options),
        Command::Score(options) => analysis::score::run(options),
        Command::Cases(command) => command.run(),
        Command::Adapt(options) => analysis::adapt::run(options),
        Command::Doctor(options) => doctor::run(options),
        Command::Manual(options) => manual::run(options),
        Command::Train(options) => training::train(options),
        Command::Evaluate(options) => training::evaluate(options),
    };
    outcome.unwrap_or_else(|error| {
        // The reader of a pipe has seen enough, as with `| head`.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        format!("{error:#}").lines().for_each(output::message);
        ExitCode::FAILURE
    })
}
