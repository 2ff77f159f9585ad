//! `leafscore train` and `leafscore evaluate`.

use crate::output;
use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use indicatif::ProgressBar;
use itertools::Itertools;
use leafscore_cases::report;
use leafscore_core::{Model, StoredModel};
use leafscore_engine::{EMBEDDED_MODEL, FIELDS_MODEL, files};
use leafscore_lab::{
    FeatureSets, Trainer,
    corpus::{Corpus, Kind},
    evaluate::{self, Evaluation, SECTIONS, Table},
    methods::{compare, embedding::Embedder},
    names::NameLists,
    shapes::Shapes,
};
use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

#[derive(clap::Args)]
struct Data {
    /// Labelled certificates (.jsonl) and host names (.tsv), gzipped or not, or folders of them
    #[arg(required = true)]
    corpus: Vec<PathBuf>,

    /// A further shape file, or a folder of them
    #[arg(long, value_name = "PATH")]
    shapes: Vec<PathBuf>,

    /// The same data and seed give the same bytes
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Use only the fields that sensors' logs hold, as the model does that `score` has for them
    #[arg(long)]
    fields: bool,

    /// Work on the host names, from the lists in this folder, in place of the forests
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["fields", "shapes"])]
    names: Option<PathBuf>,
}

impl Data {
    fn trainer<'a>(&self, corpus: &'a Corpus, shapes: Shapes) -> Trainer<'a> {
        let mut trainer = Trainer::new(corpus, shapes, self.seed);
        if self.fields {
            trainer.features = FeatureSets::for_logs();
        }
        trainer
    }

    fn load(&self) -> Result<(Corpus, Shapes)> {
        let mut shapes = Shapes::built_in()?;
        self.shapes.iter().try_for_each(|path| shapes.add(path))?;
        let corpus = Corpus::load(&self.corpus)?;
        let count = |kind| corpus.examples.iter().filter(|example| example.kind == kind).count();
        let kinds = Kind::TITLED.map(|(kind, title)| format!("{title}: {}", count(kind))).join("; ");
        output::message(&format!(
            "{kinds}; host names: {}; without a label or a chain: {}",
            corpus.names.len(),
            corpus.passed_over
        ));
        Ok((corpus, shapes))
    }
}

#[derive(clap::Args)]
pub struct TrainOptions {
    #[command(flatten)]
    data: Data,

    /// Where to write the model
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub fn train(options: TrainOptions) -> Result<ExitCode> {
    let (corpus, shapes) = options.data.load()?;
    match &options.data.names {
        Some(folder) => files::write(&options.output, &NameLists::load(folder, &corpus)?.train())?,
        None => {
            let fitted = working("training", || options.data.trainer(&corpus, shapes).train())?;
            save(&fitted.stored, &options.output)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn save(stored: &StoredModel, path: &Path) -> Result<()> {
    let bytes = stored.to_bytes();
    stored.clone().load()?;
    files::write(path, &bytes)?;
    let size = bytes.len().div_ceil(1024);
    output::message(&format!("wrote {} to {}, {size} KiB", stored.id, path.display()));
    Ok(())
}

#[derive(clap::Args)]
pub struct EvaluateOptions {
    #[command(flatten)]
    data: Data,

    /// Report only these parts. All of them take several minutes
    #[arg(long, value_name = "PART", value_delimiter = ',', value_parser = PossibleValuesParser::new(SECTIONS))]
    only: Vec<String>,

    /// Train nothing: measure this model file, or the embedded one, on the certificates
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, conflicts_with = "only")]
    model: Option<Option<PathBuf>>,

    /// Put every model of the two papers in one table
    #[arg(long, conflicts_with_all = ["only", "model", "fields"])]
    compare: bool,

    /// For the comparison's embeddings: a BERT-like model, by name or folder [default: character n-grams]
    #[arg(long, value_name = "MODEL", requires = "compare")]
    language_model: Option<String>,

    #[command(flatten)]
    report: output::report::Options,
}

pub fn evaluate(options: EvaluateOptions) -> Result<ExitCode> {
    let (corpus, shapes) = options.data.load()?;
    let embedded = || Model::from_bytes(if options.data.fields { FIELDS_MODEL } else { EMBEDDED_MODEL });
    let mut tables = Vec::new();
    let mut show = |table: Table| write!(io::stdout(), "\n{table}").map(|()| tables.push(table));
    if let Some(folder) = &options.data.names {
        show(working("training", || NameLists::load(folder, &corpus).map(|lists| lists.evaluate()))?)?;
    } else if let Some(path) = &options.model {
        let model = match path {
            Some(path) => {
                Model::from_bytes(&files::read(path)?).with_context(|| path.display().to_string())?
            }
            None => embedded()?,
        };
        show(evaluate::measure(model, corpus.given()))?;
    } else if options.compare {
        let embedder = Embedder::new(options.language_model.as_deref())?;
        show(working("comparing", || {
            compare::compare(&compare::items(&corpus.examples, &embedded()?, &embedder)?)
        })?)?;
    } else {
        let evaluation = working("training", || Evaluation::new(options.data.trainer(&corpus, shapes)))?;
        let id = evaluation.model.id;
        writeln!(
            io::stdout(),
            "# Evaluation\n\nWritten by `leafscore evaluate` for the model `{id}`. Ranges are 95% Wilson intervals."
        )?;
        let is_chosen =
            |section: &&str| options.only.is_empty() || options.only.iter().any(|name| name == section);
        for section in SECTIONS.into_iter().filter(is_chosen) {
            working(section, || evaluation.section(section))?.into_iter().try_for_each(&mut show)?;
        }
    }
    options.report.write(|| Ok(report::page(&tables.iter().flat_map(Table::blocks).collect_vec())))?;
    Ok(ExitCode::SUCCESS)
}

pub fn working<T>(what: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(what);
    spinner.enable_steady_tick(Duration::from_millis(200));
    let result = work();
    spinner.finish_and_clear();
    result
}
