//! `leafscore train` and `leafscore evaluate`.

use crate::output;
use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use indicatif::ProgressBar;
use leafscore_core::Model;
use leafscore_engine::files;
use leafscore_train::{
    Trainer,
    corpus::{Corpus, Kind},
    evaluate::{self, Evaluation, SECTIONS},
    shapes::Shapes,
};
use std::{
    io::{self, Write},
    path::PathBuf,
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
}

impl Data {
    fn load(&self) -> Result<(Corpus, Shapes)> {
        let mut shapes = Shapes::built_in()?;
        self.shapes.iter().try_for_each(|path| shapes.add(path))?;
        let corpus = Corpus::load(&self.corpus)?;
        let count = |kind| corpus.examples.iter().filter(|example| example.kind == kind).count();
        let kinds = Kind::ALL.map(|kind| format!("{}: {}", kind.title(), count(kind))).join("; ");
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
    let stored = working("training", || Trainer::new(&corpus, shapes, options.data.seed).train())?.stored;
    let bytes = stored.to_bytes();
    stored.clone().load()?;
    files::write(&options.output, &bytes)?;
    output::message(&format!(
        "wrote {} to {}, {} KiB",
        stored.id,
        options.output.display(),
        bytes.len().div_ceil(1024)
    ));
    Ok(ExitCode::SUCCESS)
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
}

pub fn evaluate(options: EvaluateOptions) -> Result<ExitCode> {
    let (corpus, shapes) = options.data.load()?;
    if let Some(path) = options.model {
        let model = match path {
            Some(path) => {
                Model::from_bytes(&files::read(&path)?).with_context(|| path.display().to_string())?
            }
            None => Model::from_bytes(leafscore_engine::EMBEDDED_MODEL)?,
        };
        write!(io::stdout(), "{}", evaluate::measure(model, corpus.given()))?;
        return Ok(ExitCode::SUCCESS);
    }
    let evaluation =
        working("training", || Evaluation::new(Trainer::new(&corpus, shapes, options.data.seed)))?;
    let id = evaluation.model().id;
    writeln!(
        io::stdout(),
        "# Evaluation\n\nWritten by `leafscore evaluate` for the model `{id}`. Ranges are 95% Wilson intervals."
    )?;
    for section in SECTIONS
        .into_iter()
        .filter(|section| options.only.is_empty() || options.only.iter().any(|name| name == section))
    {
        for table in working(section, || evaluation.section(section))? {
            write!(io::stdout(), "\n{table}")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn working<T>(what: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(what);
    spinner.enable_steady_tick(Duration::from_millis(200));
    let result = work();
    spinner.finish_and_clear();
    result
}
