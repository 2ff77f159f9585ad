//! The commands that look at a whole input at once.

mod collect;
mod explain;
mod explore;
mod export;
mod triage;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Rank the servers in captures or logs, the worst first, with their clients
    Triage(triage::Options),
    /// Keep certificates, servers and clients in a database
    Collect(collect::Options),
    /// Show why a server or a certificate got its score, and who contacted it
    Explain(explain::Options),
    /// Rank the oddest certificates
    Hunt(explore::HuntOptions),
    /// Group certificates, and name what each group shares
    Cluster(explore::ClusterOptions),
    /// Find a certificate's nearest neighbours, and their vote
    Similar(explore::SimilarOptions),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Triage(options) => triage::run(options),
            Self::Collect(options) => collect::run(options),
            Self::Explain(options) => explain::run(options),
            Self::Hunt(options) => explore::hunt(options),
            Self::Cluster(options) => explore::cluster(options),
            Self::Similar(options) => explore::similar(options),
        }
    }
}
