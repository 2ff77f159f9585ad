//! `leafscore triage`.

use crate::{
    export,
    gathered::Gathered,
    output::{
        self, report,
        rows::{self, Field, Format},
    },
    source::{self, Source},
};
use anyhow::Result;
use itertools::Itertools;
use leafscore_cases::{
    time,
    triage::{Case, Client, Server, Sign},
};
use leafscore_core::{Basis, Level, Verdict};
use leafscore_engine::Settings;
use leafscore_input::{Databases, Reading, verdicts::standing};
use leafscore_lab::methods::Inventory;
use serde_json::{Value, json};
use std::{
    io::{self, IsTerminal},
    net::IpAddr,
    process::ExitCode,
};

/// Rows that fit a terminal, with the worst still in sight.
const SCREENFUL: usize = 20;
const NAME_WIDTH: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Server,
    Client,
}

#[derive(clap::Args)]
pub struct Options {
    /// What each row is about
    #[arg(long, value_enum, ignore_case = true, default_value = "server")]
    by: By,

    /// Only the servers with at least this score
    #[arg(long, value_name = "SCORE", value_parser = clap::value_parser!(u8).range(..=100))]
    min_score: Option<u8>,

    /// Only the servers with this address, address and port, name or domain
    #[arg(long, value_name = "ADDRESS|NAME")]
    server: Vec<String>,

    /// Only the servers that this client contacted
    #[arg(long, value_name = "ADDRESS")]
    client: Vec<IpAddr>,

    /// Include the servers that the allow-list covers, after all others
    #[arg(long, conflicts_with = "export")]
    allowed: bool,

    /// How many rows to print; 0 is all [default: 20 in a table on a terminal, else all]
    #[arg(long, value_name = "N", conflicts_with = "export")]
    top: Option<usize>,

    /// Print the indicators of the malicious servers, or of those that --min-score or --server chooses, in place of rows
    #[arg(long, value_enum, ignore_case = true, value_name = "FORMAT", conflicts_with_all = ["by", "format"])]
    export: Option<export::Format>,

    #[command(flatten)]
    rows: rows::Options,

    #[command(flatten)]
    report: report::Options,

    #[command(flatten)]
    source: Source,
}

impl Options {
    /// A suspicion becomes a certainty in a blocklist, so it takes the user's word.
    fn exports(&self, server: &Server) -> bool {
        let is_bad = server.is_malicious() || server.is_flagged() && self.min_score.is_some();
        self.takes(server) && (is_bad || !self.server.is_empty())
    }

    fn takes(&self, server: &Server) -> bool {
        let has_client = |client: &IpAddr| server.contacts.contains_key(&Some(client.to_canonical()));
        (self.allowed || !server.is_allowed())
            && server.verdict.score >= self.min_score
            && (self.server.is_empty() || self.server.iter().any(|wanted| server.answers_to(wanted)))
            && (self.client.is_empty() || self.client.iter().any(has_client))
    }
}

/// The choices are those of [`Gathered::new`].
pub fn read(source: &Source, is_detailed: bool, keeps_all: bool) -> Result<(Reading, Case, Inventory)> {
    let mut reading =
        source::reading_with(Settings { keeps_every_server: true, ..source::for_logs(&source.engine)? })?;
    reading.reader.databases = Databases::Connections;
    let mut gathered = Gathered::new(&mut reading, is_detailed, keeps_all);
    reading.files(&source.files, &mut |scorer, seen| gathered.take(scorer, seen), None)?;
    let (case, inventory) = gathered.finish(&reading);
    Ok((reading, case, inventory))
}

pub fn run(options: Options) -> Result<ExitCode> {
    let has_report = options.report.is_wanted();
    let (reading, case, inventory) = read(&options.source, has_report, has_report)?;
    options.report.write_traffic(&case, &inventory, &reading.account)?;
    case.advice().for_each(|advice| output::message(&advice));
    if let Some(format) = options.export {
        let is_chosen = |server: &Server| options.exports(server);
        export::print(format, &leafscore_cases::export::indicators(&case, is_chosen, &options.server))?;
        return Ok(source::status(&reading));
    }

    let format = options.rows.format();
    let top = match options.top {
        None if format == Format::Table && io::stdout().is_terminal() => SCREENFUL,
        None | Some(0) => usize::MAX,
        Some(top) => top,
    };
    let all = if case.servers.is_empty() { &case.loose } else { &case.servers };
    let servers: Vec<&Server> = all.iter().filter(|server| options.takes(server)).collect();
    let rows = match options.by {
        By::Server => print_servers(format, &servers[..top.min(servers.len())]).map(|()| servers.len())?,
        By::Client => {
            let mut clients = Client::all_of(servers);
            let is_wanted = |client: &Client<'_>| {
                options.client.iter().any(|wanted| wanted.to_canonical() == client.address)
            };
            clients.retain(|client| options.client.is_empty() || is_wanted(client));
            print_clients(format, &clients[..top.min(clients.len())]).map(|()| clients.len())?
        }
    };
    if rows > top {
        output::message(&format!("these are the first {top} of {rows} rows; --top 0 prints all"));
    }
    summarize(&case, &options);
    Ok(source::status(&reading))
}

/// The columns of no width are in the CSV alone.
fn print_servers(format: Format, servers: &[&Server]) -> io::Result<()> {
    let clients = |server: &&Server| match &server.clients()[..] {
        [first, others @ ..] if format == Format::Table && !others.is_empty() => {
            json!(format!("{first} +{}", others.len()))
        }
        clients => json!(clients),
    };
    let fields: &[Field<'_, &Server>] = &[
        ("score", 5, &|server| json!(server.verdict.score)),
        ("verdict", 10, &|server| json!(standing(&server.verdict))),
        ("server", 21, &|server| json!(server.place())),
        ("name", NAME_WIDTH, &|server| name(format, server)),
        ("clients", 18, &clients),
        ("count", 6, &|server| json!(server.span().connections)),
        ("first", 19, &|server| json!(time::plain(server.span().first))),
        ("last", 19, &|server| json!(time::plain(server.span().last))),
        ("why", 1, &|server| json!(why(&server.verdict, &server.signs))),
        ("findings", 0, &|server| json!(server.verdict.findings.join("; "))),
        ("certificate", 0, &|server| json!(server.certificates.first().map(|shown| &shown.id))),
        ("subject", 0, &|server| json!(server.certificates.first().map(|shown| &shown.subject))),
        ("issuer", 0, &|server| json!(server.certificates.first().map(|shown| &shown.issuer))),
        ("ja3", 0, &|server| json!(server.ja3)),
        ("ja4", 0, &|server| json!(server.ja4)),
    ];
    rows::print(format, fields, servers, Some(|server| server.to_json()))
}

fn print_clients(format: Format, clients: &[Client<'_>]) -> io::Result<()> {
    let fields: &[Field<'_, Client<'_>>] = &[
        ("score", 5, &|client| json!(client.worst().verdict.score)),
        ("verdict", 10, &|client| json!(standing(&client.worst().verdict))),
        ("client", 15, &|client| json!(client.address)),
        ("flagged", 7, &|client| json!(client.flagged().count())),
        ("count", 6, &|client| json!(client.concern().connections)),
        ("first", 19, &|client| json!(time::plain(client.concern().first))),
        ("last", 19, &|client| json!(time::plain(client.concern().last))),
        ("worst", 21, &|client| json!(client.worst().place())),
        ("name", NAME_WIDTH, &|client| name(format, client.worst())),
        ("why", 1, &|client| json!(why(&client.worst().verdict, &client.signs()))),
    ];
    rows::print(format, fields, clients, Some(Client::to_json))
}

/// A table keeps the end of a long name, where its owner is, and gives a lone certificate's subject.
fn name(format: Format, server: &Server) -> Value {
    let subject =
        server.certificates.first().filter(|_| server.address.is_none()).map(|shown| &shown.subject);
    match (&server.sni, format) {
        (Some(sni), Format::Table) => json!(rows::end_of(sni, NAME_WIDTH)),
        (None, Format::Table) => json!(subject.map_or("-", String::as_str)),
        (sni, _) => json!(sni),
    }
}

/// What the verdict rests on, then the signs that ranked the row.
pub fn why(verdict: &Verdict, signs: &[Sign]) -> String {
    let reasons = verdict.reasons.iter().take(2).map(|reason| reason.code()).join(", ");
    let raising = signs.iter().filter(|sign| sign.raises()).join(", ");
    let parts = [
        verdict.allowed.as_ref().map(|entry| format!("allowed: {entry}")),
        verdict
            .hidden
            .filter(|_| verdict.basis != Some(Basis::Remembered))
            .map(|why| format!("hidden: {}", why.code())),
        verdict.maker.map(|maker| maker.to_string()),
        Some(verdict.family.map_or(reasons, |family| family.to_string())),
        Some(raising),
    ];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).join("; ")
}

fn summarize(case: &Case, options: &Options) {
    let levels = Level::CODES.iter().rev().map(|&word| format!("{} {word}", case.count(word))).join(", ");
    let (connections, servers) = (case.connections(), case.servers.len());
    let allowed = match case.count("allowed") {
        0 => String::new(),
        servers if options.allowed => format!(", {servers} allowed"),
        servers => format!(", {servers} allowed (--allowed prints them)"),
    };
    output::message(&format!("{connections} connections to {servers} servers: {levels}{allowed}"));
    let loose = case.loose.iter().filter(|row| row.is_flagged()).count();
    if loose > 0 && !case.servers.is_empty() {
        output::message(&format!(
            "{loose} flagged certificates are on none of these servers; `score` prints them"
        ));
    }
}
