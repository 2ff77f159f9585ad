//! The `leafscore` command: arguments and terminal output.

mod adapt;
mod collect;
mod doctor;
mod engine_options;
mod explain;
mod explore;
mod export;
mod gathered;
mod live;
mod manual;
mod output;
mod probe;
mod replay;
mod score;
mod source;
mod training;
mod triage;

use clap::{CommandFactory, FromArgMatches, Parser};
use std::{io, process::ExitCode};

/// Replay spends a tenth of its time in glibc's allocator, and more when threads pass memory on.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The commands that the help lists apart from the daily ones.
const LABORATORY: [&str; 5] = ["hunt", "cluster", "similar", "train", "evaluate"];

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
    Score(score::Options),
    /// Rank the servers in captures or logs, the worst first, with their clients
    Triage(triage::Options),
    /// Keep certificates, servers and clients in a database
    Collect(collect::Options),
    /// Show why a server or a certificate got its score, and who contacted it
    Explain(explain::Options),
    /// Fit the model to a site's own certificates and labels
    Adapt(adapt::Options),
    /// Rank the oddest certificates
    Hunt(explore::HuntOptions),
    /// Group certificates, and name what each group shares
    Cluster(explore::ClusterOptions),
    /// Find a certificate's nearest neighbours, and their vote
    Similar(explore::SimilarOptions),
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

/// clap has one list of commands, so the laboratory's are hidden from it and listed below.
fn parse() -> Command {
    let mut command = Command::command();
    let styles = command.get_styles().clone();
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    let mut list = format!("{heading}Research and training:{heading:#}");
    for name in LABORATORY {
        command = command.mut_subcommand(name, |one| {
            list += &format!("\n  {literal}{name:8}{literal:#}  {}", one.get_about().unwrap_or_default());
            one.hide(true)
        });
    }
    Command::from_arg_matches(&command.after_help(list).get_matches()).unwrap_or_else(|error| error.exit())
}

fn main() -> ExitCode {
    let outcome = match parse() {
        Command::Replay(options) => replay::run(options),
        Command::Live(options) => live::run(options),
        Command::Probe(options) => probe::run(options),
        Command::Score(options) => score::run(options),
        Command::Triage(options) => triage::run(options),
        Command::Collect(options) => collect::run(options),
        Command::Explain(options) => explain::run(options),
        Command::Adapt(options) => adapt::run(options),
        Command::Hunt(options) => explore::hunt(options),
        Command::Cluster(options) => explore::cluster(options),
        Command::Similar(options) => explore::similar(options),
        Command::Doctor(options) => doctor::run(options),
        Command::Manual(options) => manual::run(options, Command::command()),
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
