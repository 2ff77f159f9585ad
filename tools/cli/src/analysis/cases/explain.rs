//! `leafscore explain`.

use crate::analysis::{Source, cases::explore::method_parser};
use crate::output::{json::safe_json, printable, table};
use anyhow::Result;
use leafscore_analyst::{
    explain::{Explanation, Weight, picture},
    hunt::Method,
};
use serde_json::json;
use std::{
    io::{self, Write},
    process::ExitCode,
};

const SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    /// The start of its hash, where the input holds several
    #[arg(long, value_name = "HASH")]
    certificate: Option<String>,

    /// Let LIME explain one of hunt's methods in place of the score
    #[arg(long, ignore_case = true, value_parser = method_parser())]
    method: Option<Method>,

    /// Print everything as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    source: Source,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let (reading, inventory) = options.source.inventory()?;
    let specimen = &inventory.specimens[inventory.find(options.certificate.as_deref())?];
    let Explanation { forest, lime, walk } =
        Explanation::of(specimen, &inventory, &reading.scorer, options.method)?;
    let (verdict, mut out) = (&specimen.verdict, io::stdout().lock());
    if options.json {
        let all = json!({"subject": specimen.subject, "issuer": specimen.issuer, "leafscore": verdict, "forest": forest, "lime": lime, "walk": walk});
        writeln!(out, "{}", safe_json(&all))?;
        return Ok(reading.status());
    }
    let score = format!("{} {}  {}", verdict.score.unwrap_or(0), verdict.level().code(), table::why(verdict));
    for (label, text) in [
        ("Hash", &specimen.id),
        ("Subject", &specimen.subject),
        ("Issuer", &specimen.issuer),
        ("Score", &score),
    ] {
        writeln!(out, "{label:9}{}", printable(text.trim_end()))?;
    }
    verdict.reasons.iter().try_for_each(|reason| writeln!(out, "{:9}- {}", "", reason.words()))?;
    writeln!(
        out,
        "\nThe {} forest votes {:.1}%. It starts from {:.1}%, and the features add:",
        forest.forest, forest.vote, forest.prior
    )?;
    weights(&mut out, &forest.weights, 1)?;
    let what = if options.method.is_some() { "oddness" } else { "score" };
    writeln!(out, "\nLIME: what each value adds to the {what}, against other certificates' values:")?;
    weights(&mut out, &lime, if options.method.is_some() { 3 } else { 1 })?;
    write!(
        out,
        "\nThe Half-Space Tree that isolates it most, with the certificates that go the same way:\n{}",
        picture(&walk)
    )?;
    Ok(reading.status())
}

fn weights(out: &mut impl Write, weights: &[Weight], decimals: usize) -> io::Result<()> {
    let (shown, rest) = weights.split_at(weights.len().min(SHOWN));
    for Weight { feature, value, weight, meaning } in shown {
        let value = value.map_or("unknown".into(), |value| value.to_string());
        writeln!(out, "{weight:+7.decimals$}  {:32}  {meaning}", format!("{feature} = {value}"))?;
    }
    match rest.len() {
        0 => Ok(()),
        count => writeln!(
            out,
            "{:+7.decimals$}  {count} others",
            rest.iter().map(|other| other.weight).sum::<f64>()
        ),
    }
}
