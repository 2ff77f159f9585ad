//! `leafscore explain`.

use crate::{
    explore::method_parser,
    output::printable,
    source::{self, Source},
    triage,
};
use anyhow::{Result, bail};
use leafscore_cases::{
    time,
    triage::{Facts, Server, Shown, Sign, Span},
};
use leafscore_core::{
    Verdict,
    evidence::{MANY_CLIENTS, Name},
    json::safe_json,
};
use leafscore_input::{
    capture::SECOND,
    verdicts::{grounds, standing},
};
use leafscore_lab::methods::{
    explain::{Explanation, Weight, picture},
    hunt::Method,
};
use serde_json::json;
use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

const SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    /// The start of a certificate's SHA-1 or SHA-256, where the input holds several
    #[arg(long, value_name = "HASH")]
    certificate: Option<String>,

    /// A server's address, address and port, name or domain. This or a hash may also stand among the inputs
    #[arg(long, visible_aliases = ["address", "name"], value_name = "ADDRESS|NAME", conflicts_with = "certificate")]
    server: Option<String>,

    /// Let LIME explain one of hunt's methods in place of the score
    #[arg(long, ignore_case = true, value_parser = method_parser())]
    method: Option<Method>,

    /// Print everything as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    source: Source,
}

pub fn run(mut options: Options) -> Result<ExitCode> {
    let files = &mut options.source.files;
    let is_word =
        |path: &PathBuf| !path.exists() && path.components().count() == 1 && path.as_os_str() != "-";
    if options.server.is_none() && options.certificate.is_none() && files.len() > 1 {
        options.server = files.iter().position(is_word).map(|at| files.remove(at).to_string_lossy().into());
    }
    let (reading, case, inventory) = triage::read(&options.source, false, true)?;
    let is_hash = |word: &mut String| {
        !case.servers.iter().any(|server| server.answers_to(word)) && !inventory.fitting(word).is_empty()
    };
    options.certificate = options.certificate.or(options.server.take_if(is_hash));
    let (servers, place): (Vec<&Server>, _) = match &options.server {
        Some(wanted) => {
            let servers: Vec<_> = case.servers.iter().filter(|server| server.answers_to(wanted)).collect();
            let Some(worst) = servers.first() else {
                bail!(
                    "no server in the input goes by {wanted:?}; for a client's servers, use `triage --client`"
                )
            };
            let place = worst.certificates.first().and_then(|shown| inventory.find(Some(&shown.id)).ok());
            (servers, place)
        }
        None => {
            let place = inventory.find(options.certificate.as_deref())?;
            let hashes = inventory.hashes(place);
            let shows_it = |server: &&Server| {
                server.certificates.iter().flat_map(Shown::hashes).any(|hash| hashes.contains(&hash))
            };
            (case.servers.iter().filter(shows_it).collect(), Some(place))
        }
    };
    let specimen = place.map(|place| &inventory.specimens[place]);
    let verdict = match specimen {
        Some(specimen) if options.server.is_none() => &specimen.verdict,
        _ => &servers[0].verdict,
    };
    let explained = specimen
        .map(|specimen| Explanation::of(specimen, &inventory, &reading.scorer, options.method))
        .transpose()?;

    let mut out = io::stdout().lock();
    if options.json {
        let mut all = explained.map_or(json!({}), |explained| json!(explained));
        all["leafscore"] = json!(verdict);
        all["servers"] = servers.iter().map(|server| server.to_json()).collect();
        if let Some(specimen) = specimen {
            (all["subject"], all["issuer"]) =
                (json!(specimen.summary.subject), json!(specimen.summary.issuer));
        }
        writeln!(out, "{}", safe_json(&all))?;
        return Ok(source::status(&reading));
    }
    findings(&mut out, verdict)?;
    servers.iter().take(SHOWN).try_for_each(|server| contacts(&mut out, server))?;
    if servers.len() > SHOWN {
        writeln!(out, "\nand {} more servers, which --json prints", servers.len() - SHOWN)?;
    }
    if let (Some(place), Some(specimen), Some(explained)) = (place, specimen, explained) {
        writeln!(out)?;
        inventory.hashes(place).into_iter().try_for_each(|hash| line(&mut out, "Hash", hash))?;
        line(&mut out, "Subject", &specimen.summary.subject)?;
        line(&mut out, "Issuer", &specimen.summary.issuer)?;
        models(&mut out, &explained, options.method.is_some())?;
    }
    Ok(source::status(&reading))
}

fn line(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "{label:9}{}", printable(text.trim_end()))
}

fn findings(out: &mut impl Write, verdict: &Verdict) -> io::Result<()> {
    let score = verdict.score.map(|score| format!("{score} ")).unwrap_or_default();
    line(out, "Score", &format!("{score}{}  {}", verdict.level().code(), triage::why(verdict, &[])))?;
    grounds(verdict).try_for_each(|finding| line(out, "", &format!("- {finding}")))
}

fn contacts(out: &mut impl Write, server: &Server) -> io::Result<()> {
    let name = server.sni.as_ref().map(|sni| format!(" ({sni})")).unwrap_or_default();
    let when = |span: Span| match span.connections {
        1 => format!("1 connection, {} UTC", time::plain(span.first)),
        count => {
            format!("{count} connections, {} to {} UTC", time::plain(span.first), time::plain(span.last))
        }
    };
    writeln!(out)?;
    line(out, "Server", &format!("{}{name}  {}", server.place(), standing(&server.verdict)))?;
    let clients = server.clients();
    for client in clients.iter().take(SHOWN) {
        let contact = &server.contacts[&Some(*client)];
        let rhythm =
            contact.rhythm.map(|seconds| format!(", {}", Sign::Regular(seconds))).unwrap_or_default();
        line(out, "Client", &format!("{client}  {}{rhythm}", when(contact.span)))?;
    }
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join(", "));
    let lines = [
        ("Client", (clients.len() > SHOWN).then(|| format!("and {} more", clients.len() - SHOWN))),
        ("Client", server.contacts.get(&None).map(|contact| format!("unknown  {}", when(contact.span)))),
        ("Stack", server.verdict.client_stack.map(|stack| stack.code().into())),
        ("Name", server.facts.name.map(|name| fame(name).into())),
        ("History", history(&server.facts)),
        ("Signs", list(&Vec::from_iter(server.signs.iter().map(Sign::to_string)))),
        ("JA3", list(&server.ja3)),
        ("JA4", list(&server.ja4)),
    ];
    lines.into_iter().try_for_each(|(label, text)| text.map_or(Ok(()), |text| line(out, label, &text)))
}

fn fame(name: Name) -> &'static str {
    match name {
        Name { is_tors: true, .. } => "like those that Tor makes up",
        Name { is_open_service: true, .. } => "a well-known service that has carried C2",
        Name { is_well_known: true, .. } => "well known, though a client can ask for any name",
        Name { is_like_malware: true, .. } => "little known, and like malware's",
        _ => "little known",
    }
}

fn history(Facts { first_seen, clients, is_new, .. }: &Facts) -> Option<String> {
    let first_seen = time::plain(Some((*first_seen)? * SECOND));
    let clients = match *clients {
        1 => "one client".into(),
        MANY_CLIENTS.. => format!("{clients} clients or more"),
        _ => format!("{clients} clients"),
    };
    let new = if *is_new { "; new to the site" } else { "" };
    Some(format!("first seen {first_seen} UTC, used by {clients}{new}"))
}

fn models(out: &mut impl Write, explained: &Explanation, is_of_oddness: bool) -> io::Result<()> {
    let Explanation { forest, lime, walk } = explained;
    writeln!(
        out,
        "\nThe {} forest votes {:.1}%. It starts from {:.1}%, and the features add:",
        forest.forest, forest.vote, forest.prior
    )?;
    weights(out, &forest.weights, 1)?;
    let (what, decimals) = if is_of_oddness { ("oddness", 3) } else { ("score", 1) };
    writeln!(out, "\nLIME: what each value adds to the {what}, against other certificates' values:")?;
    weights(out, lime, decimals)?;
    write!(
        out,
        "\nThe Half-Space Tree that isolates it most, with the certificates that go the same way:\n{}",
        picture(walk)
    )
}

fn weights(out: &mut impl Write, weights: &[Weight], decimals: usize) -> io::Result<()> {
    let (shown, rest) = weights.split_at(weights.len().min(SHOWN));
    for Weight { feature, value, weight, meaning } in shown {
        let value = value.map_or("unknown".into(), |value| value.to_string());
        writeln!(out, "{weight:+7.decimals$}  {:32}  {meaning}", format!("{feature} = {value}"))?;
    }
    let sum: f64 = rest.iter().map(|other| other.weight).sum();
    if rest.is_empty() { Ok(()) } else { writeln!(out, "{sum:+7.decimals$}  {} others", rest.len()) }
}
