//! `leafscore hunt`, `cluster` and `similar`.

use crate::output::{
    self,
    rows::{self, Column, Rows},
};
use crate::source::{self, Source};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use leafscore_core::{Level, verdict::SUSPICIOUS_FROM};
use leafscore_input::{Seen, Take};
use leafscore_lab::methods::{
    Specimen, Summary,
    embedding::Embedder,
    hunt::{Census, METHODS, Method},
};
use serde_json::{Value, json};
use std::{io::Write, path::PathBuf, process::ExitCode};

pub fn method_parser() -> impl TypedValueParser<Value = Method> {
    let named = |name: String| {
        METHODS.into_iter().find(|method| method.0.eq_ignore_ascii_case(&name)).map(|method| method.1)
    };
    PossibleValuesParser::new(METHODS.map(|method| method.0))
        .try_map(move |name| named(name).ok_or("no such method"))
}

/// The cells that `hunt` and `similar` both show, between one of their own and another.
fn cells(first: f64, summary: &Summary, last: Value) -> [Value; 8] {
    let Summary { id, subject, issuer, score, count, servers } = summary;
    let rounded = (first * 1000.0).round() / 1000.0;
    [
        json!(rounded),
        json!(score),
        json!(id),
        json!(count),
        json!(servers),
        json!(subject),
        json!(issuer),
        last,
    ]
}

fn columns(first: Column, last: Column) -> [Column; 8] {
    [
        first,
        ("score", 5),
        ("certificate", 40),
        ("count", 6),
        ("servers", 0),
        ("subject", 48),
        ("issuer", 0),
        last,
    ]
}

#[derive(clap::Args)]
pub struct HuntOptions {
    #[arg(long, default_value = METHODS[0].0, ignore_case = true, value_parser = method_parser())]
    method: Method,

    /// How many to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,

    #[command(flatten)]
    rows: rows::Options,

    #[command(flatten)]
    source: Source,
}

pub fn hunt(options: HuntOptions) -> Result<ExitCode> {
    let (mut reading, mut census) = (source::reading(&options.source.engine)?, Census::new()?);
    reading.reader.joins_few = true;
    let take: &mut Take<'_> = &mut |scorer, seen| match seen {
        Seen::Record(record, judgement) => Ok(census.add(scorer, record, &judgement.verdict)?),
        _ => Ok(()),
    };
    reading.files(&options.source.files, take, None)?;
    let status = source::status(&reading);
    drop(reading);
    if let Some(size) = options.method.sample().filter(|&size| census.size() > size) {
        output::message(&format!(
            "this method is quadratic, so it learns from a sample of {size} certificates"
        ));
    }
    let finds = census.hunt(options.method, options.top)?;
    let mut rows = Rows::start(&options.rows, &columns(("oddness", 7), ("odd_in", 1)))?;
    for find in finds {
        rows.write(&cells(find.oddness, &find.summary, json!(find.features)))?;
    }
    rows.out.flush()?;
    Ok(status)
}

#[derive(clap::Args)]
pub struct ClusterOptions {
    /// How many groups to make [default: by the elbow method]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    groups: Option<u8>,

    #[command(flatten)]
    rows: rows::Options,

    #[command(flatten)]
    source: Source,
}

pub fn cluster(options: ClusterOptions) -> Result<ExitCode> {
    let mut reading = source::reading(&options.source.engine)?;
    let inventory = source::inventory(&mut reading, &options.source.files)?;
    let clusters = leafscore_lab::methods::cluster::cluster(&inventory, options.groups.map(usize::from))?;
    let columns = &[("size", 7), ("flagged", 7), ("typical", 48), ("shares", 1), ("certificates", 0)];
    let mut rows = Rows::start(&options.rows, columns)?;
    for cluster in clusters {
        let members: Vec<&Specimen> =
            cluster.members.iter().map(|&place| &inventory.specimens[place]).collect();
        let flagged = members.iter().filter(|member| member.verdict.score >= Some(SUSPICIOUS_FROM)).count();
        let ids = members.iter().map(|member| member.id.as_str()).collect();
        rows.write(&[
            json!(members.len()),
            json!(flagged),
            json!(members[0].subject),
            json!(cluster.shares),
            ids,
        ])?;
    }
    rows.out.flush()?;
    Ok(source::status(&reading))
}

#[derive(clap::Args)]
pub struct SimilarOptions {
    /// The start of the hash of one certificate among the inputs
    #[arg(long, value_name = "HASH", required_unless_present = "to")]
    certificate: Option<String>,

    /// A file that holds the certificate
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,

    /// How many neighbours to print, and to let vote
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    top: u16,

    /// A BERT-like model, by name on Hugging Face or by folder [default: character n-grams]
    #[arg(long, value_name = "MODEL")]
    language_model: Option<String>,

    #[command(flatten)]
    rows: rows::Options,

    #[command(flatten)]
    source: Source,
}

pub fn similar(options: SimilarOptions) -> Result<ExitCode> {
    let embedder = Embedder::new(options.language_model.as_deref())?;
    let mut reading = source::reading(&options.source.engine)?;
    let inventory = source::inventory(&mut reading, &options.source.files)?;
    let elsewhere = options.to.map(|path| source::inventory(&mut reading, &[path])).transpose()?;
    let home = elsewhere.as_ref().unwrap_or(&inventory);
    let wanted = &home.specimens[home.find(options.certificate.as_deref())?];
    let others: Vec<&Specimen> = inventory.specimens.iter().filter(|other| other.id != wanted.id).collect();
    anyhow::ensure!(!others.is_empty(), "there is no other certificate in the input");
    let names: Vec<_> = others.iter().map(|other| [&*other.subject, &*other.issuer]).collect();
    let found = embedder.neighbours([&wanted.subject, &wanted.issuer], &names, options.top.into())?;

    let mut rows = Rows::start(&options.rows, &columns(("similarity", 10), ("family", 1)))?;
    for &(similarity, place) in &found {
        rows.write(&cells(
            similarity.into(),
            &others[place].summary(),
            json!(others[place].verdict.family.as_deref()),
        ))?;
    }
    rows.out.flush()?;
    let votes =
        |level: &&Level| found.iter().filter(|near| others[near.1].verdict.level() == **level).count();
    let winner = Level::ALL.iter().max_by_key(votes).unwrap_or(&Level::Unscored);
    output::message(&format!("the neighbours vote {}, {} of {}", winner.code(), votes(&winner), found.len()));
    Ok(source::status(&reading))
}
