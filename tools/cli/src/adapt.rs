//! `leafscore adapt`.

use crate::{engine_options::EngineOptions, output, source, training};
use anyhow::{Context, Result, bail, ensure};
use leafscore_core::{Basis, Level, Reason, StoredModel, Verdict, evidence::quote, host::Host, names::Names};
use leafscore_engine::{EMBEDDED_MODEL, files};
use leafscore_input::{Evidence, Seen, labels};
use leafscore_lab::{
    adapt::{SiteCertificate, adapt},
    methods::Inventory,
    shapes::Shapes,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

#[derive(clap::Args)]
pub struct Options {
    /// The site's own benign certificates and connections, in any input that `score` takes
    #[arg(long, value_name = "PATH", num_args = 1..)]
    benign: Vec<PathBuf>,

    /// Certificates that are known to be malicious
    #[arg(long, value_name = "PATH", num_args = 1..)]
    malicious: Vec<PathBuf>,

    /// Lines of a certificate's hash and "benign" or "malicious". They override the two above
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,

    /// Where else to find the labelled certificates, such as the collector's database
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "labels")]
    from: Vec<PathBuf>,

    /// The model to start from [default: the embedded one]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,

    /// Where to write the new model
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let base = options.model.as_deref().map_or(Ok(EMBEDDED_MODEL.into()), files::read)?;
    let base = StoredModel::from_bytes(&base).context("--model")?;
    let labels = options.labels.as_deref().map(labels::read).transpose()?.unwrap_or_default();
    let mut unmatched = labels.clone();
    let mut reading = source::reading(&EngineOptions(Vec::new()))?;
    let (mut site, mut only_fields) = (BTreeMap::new(), 0);
    let mut domains = BTreeSet::new();
    let sources = [(&options.benign, Some(false)), (&options.malicious, Some(true)), (&options.from, None)];
    for (paths, by_source) in sources.into_iter().filter(|source| !source.0.is_empty()) {
        let mut inventory = Inventory::default();
        let take = &mut |scorer: &_, seen: Seen<'_>| {
            if let Seen::Record(record, judgement) = seen {
                inventory.add(scorer, record, &judgement.verdict);
                domains.extend(
                    flagged_domain(record.sni.as_deref(), &judgement.verdict)
                        .filter(|_| by_source == Some(false)),
                );
            }
            Ok(())
        };
        reading.files(paths, take, None)?;
        for specimen in inventory.specimens {
            let Evidence::Whole(chain) = &specimen.record.evidence else {
                only_fields += 1;
                continue;
            };
            let der = chain.leaf().unwrap_or_default();
            let hashes = labels::hashes(der);
            hashes.iter().for_each(|hash| _ = unmatched.remove(hash));
            let by_label = hashes.iter().find_map(|hash| labels.get(hash).copied());
            let Some(is_malicious) = by_label.or(by_source) else { continue };
            // A site's traffic may hold a real intrusion, which must not be learned as normal.
            if by_label.is_none() && !is_malicious && specimen.verdict.level() == Level::Malicious {
                output::message(&format!(
                    "{} scores as malicious and is left out; if it is benign, say so in --labels: {}",
                    hashes[0], specimen.summary.subject
                ));
            } else if site.insert(der.to_vec(), is_malicious) == Some(!is_malicious) {
                bail!("{} is given as both benign and malicious", hashes[0]);
            }
        }
    }
    ensure!(reading.account.failures == 0, "no model was written, since some input could not be read");
    if only_fields > 0 {
        output::message(&format!(
            "{only_fields} certificates are left out, since their logs hold only fields"
        ));
    }
    unmatched.keys().for_each(|hash| {
        output::message(&format!("{hash} is labelled, but no input holds that certificate"))
    });
    for domain in &domains {
        output::message(&format!(
            "{} was flagged by its name or its pace, and is now taken for well known",
            quote(domain)
        ));
    }
    ensure!(
        !site.is_empty() || !domains.is_empty(),
        "there is nothing to learn from: give --benign, --malicious, or --labels with --from"
    );
    let site: Vec<_> =
        site.into_iter().map(|(der, is_malicious)| SiteCertificate { der, is_malicious }).collect();
    let (stored, table) =
        training::working("training", || adapt(base, &site, &domains, &Shapes::built_in()?))?;
    training::save(&stored, &options.output)?;
    write!(io::stdout(), "{table}")?;
    Ok(ExitCode::SUCCESS)
}

/// The domain of a connection against which nothing speaks but its name or its pace.
fn flagged_domain(sni: Option<&str>, verdict: &Verdict) -> Option<String> {
    let is_of_behaviour =
        |reason: &Reason| matches!(reason, Reason::UnknownName | Reason::Beacon | Reason::NewServer);
    (matches!(verdict.basis, Some(Basis::Name | Basis::History))
        && verdict.reasons.iter().all(is_of_behaviour))
    .then_some(())?;
    Some(Names::EMBEDDED.domain(&Host::new(sni?.as_bytes()))?.name.into())
}
