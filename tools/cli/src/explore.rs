//! `leafscore hunt`, `cluster` and `similar`.

use crate::output::{
    self,
    rows::{self, Field},
};
use crate::source::{self, Source};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use leafscore_core::{Level, verdict::SUSPICIOUS_FROM};
use leafscore_input::{Seen, Take};
use leafscore_lab::methods::{
    Specimen, Summary,
    cluster::{self, Cluster},
    embedding::Embedder,
    hunt::{Census, METHODS, Method},
};
use serde_json::{Value, json};
use std::{io, path::PathBuf, process::ExitCode};

pub fn method_parser() -> impl TypedValueParser<Value = Method> {
    let named = |name: String| {
        METHODS.into_iter().find(|method| method.0.eq_ignore_ascii_case(&name)).map(|method| method.1)
    };
    PossibleValuesParser::new(METHODS.map(|method| method.0))
        .try_map(move |name| named(name).ok_or("no such method"))
}

/// What `hunt` and `similar` show of a certificate, between a measure and a remark of their own.
type Ranked<'s> = (f64, &'s Summary, Value);

fn print_ranked(
    options: &rows::Options,
    [measure, remark]: [&'static str; 2],
    all: &[Ranked<'_>],
) -> io::Result<()> {
    let fields: &[Field<'_, Ranked<'_>>] = &[
        (measure, measure.len(), &|(measure, ..)| json!((measure * 1000.0).round() / 1000.0)),
        ("score", 5, &|(_, summary, _)| json!(summary.score)),
        ("certificate", 40, &|(_, summary, _)| json!(summary.id)),
        ("count", 6, &|(_, summary, _)| json!(summary.count)),
        ("servers", 0, &|(_, summary, _)| json!(summary.servers)),
        ("subject", 48, &|(_, summary, _)| json!(summary.subject)),
        ("issuer", 0, &|(_, summary, _)| json!(summary.issuer)),
        (remark, 1, &|(.., remark)| remark.clone()),
    ];
    rows::print(options.format(), fields, all, None)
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
        Seen::Record(record, judgement) => census.add(scorer, record, &judgement.verdict),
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
    let ranked = finds.iter().map(|find| (find.oddness, &find.summary, json!(find.features)));
    print_ranked(&options.rows, ["oddness", "odd_in"], &Vec::from_iter(ranked))?;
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
    let clusters = cluster::cluster(&inventory, options.groups.map(usize::from))?;
    let member = |&place: &usize| &inventory.specimens[place].summary;
    let is_flagged = |place: &&usize| member(place).score >= Some(SUSPICIOUS_FROM);
    let fields: &[Field<'_, Cluster>] = &[
        ("size", 7, &|group| json!(group.members.len())),
        ("flagged", 7, &|group| json!(group.members.iter().filter(is_flagged).count())),
        ("typical", 48, &|group| json!(member(&group.members[0]).subject)),
        ("shares", 1, &|group| json!(group.shares)),
        ("certificates", 0, &|group| group.members.iter().map(|place| &*member(place).id).collect()),
    ];
    rows::print(options.rows.format(), fields, &clusters, None)?;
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
    let others: Vec<&Specimen> =
        inventory.specimens.iter().filter(|other| other.summary.id != wanted.summary.id).collect();
    anyhow::ensure!(!others.is_empty(), "there is no other certificate in the input");
    let names: Vec<_> =
        others.iter().map(|other| [&*other.summary.subject, &*other.summary.issuer]).collect();
    let found =
        embedder.neighbours([&wanted.summary.subject, &wanted.summary.issuer], &names, options.top.into())?;

    let ranked = found.iter().map(|&(similarity, place)| {
        (similarity.into(), &others[place].summary, json!(others[place].verdict.family.as_deref()))
    });
    print_ranked(&options.rows, ["similarity", "family"], &Vec::from_iter(ranked))?;
    let votes =
        |level: &&Level| found.iter().filter(|near| others[near.1].verdict.level() == **level).count();
    let winner = Level::ALL.iter().max_by_key(votes).unwrap_or(&Level::Unscored);
    output::message(&format!("the neighbours vote {}, {} of {}", winner.code(), votes(&winner), found.len()));
    Ok(source::status(&reading))
}
