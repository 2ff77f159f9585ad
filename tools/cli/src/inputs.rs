//! Files, folders and standard input, with a progress bar and a note of what failed.

use crate::output;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::{
    collections::VecDeque,
    fmt::Display,
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

const STANDARD_INPUT: &str = "-";
/// Less than this is over before a bar could be read.
const LONG_WORK: u64 = 64 * 1024 * 1024;

pub type Input = Box<dyn Read + Send>;

pub struct Inputs {
    paths: VecDeque<PathBuf>,
    bar: ProgressBar,
    pub failures: usize,
    /// The messages about them.
    pub problems: Vec<String>,
}

impl Inputs {
    /// Folders are read in order of name, without their hidden files.
    pub fn find(arguments: &[PathBuf]) -> anyhow::Result<Self> {
        if arguments.is_empty() && io::stdin().is_terminal() {
            anyhow::bail!("name a file or a folder, or pipe one in");
        }
        let mut inputs =
            Self { paths: VecDeque::new(), bar: ProgressBar::hidden(), failures: 0, problems: Vec::new() };
        for argument in arguments {
            inputs.add(argument);
        }
        if arguments.is_empty() {
            inputs.paths.push_back(STANDARD_INPUT.into());
        }
        let bytes = inputs.paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
        // Results on the same terminal would tear the bar, and show progress themselves.
        if bytes >= LONG_WORK && !io::stdout().is_terminal() {
            let style =
                ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")?;
            inputs.bar =
                ProgressBar::with_draw_target(Some(bytes), ProgressDrawTarget::stderr()).with_style(style);
        }
        Ok(inputs)
    }

    fn add(&mut self, argument: &Path) {
        if !argument.is_dir() {
            return self.paths.push_back(argument.into());
        }
        let before = self.paths.len();
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in walkdir::WalkDir::new(argument)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_shown)
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => self.paths.push_back(entry.into_path()),
                Ok(_) => {}
                Err(error) => self.fail(argument, error),
            }
        }
        if self.paths.len() == before {
            self.fail(argument, "the folder holds no file");
        }
    }

    /// Zeek's x509 logs must be read before the ssl logs that refer to them.
    pub fn put_first_in_each_folder(&mut self, part: &str) {
        let has_part = |path: &Path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains(part))
        };
        if self.paths.iter().any(|path| has_part(path)) {
            self.paths
                .make_contiguous()
                .sort_by_cached_key(|path| (path.parent().map(Path::to_owned), !has_part(path)));
        }
    }

    /// The next input that opens. One that does not is reported.
    pub fn open_next(&mut self) -> Option<(PathBuf, Input)> {
        while let Some(path) = self.paths.pop_front() {
            match path.to_str() {
                Some(STANDARD_INPUT) => return Some((path, Box::new(io::stdin()))),
                _ => match File::open(&path) {
                    Ok(file) => return Some((path, Box::new(self.bar.wrap_read(file)))),
                    Err(error) => self.fail(&path, error),
                },
            }
        }
        self.bar.finish_and_clear();
        None
    }

    pub fn fail(&mut self, path: &Path, error: impl Display) {
        self.failures += 1;
        let name = if path.to_str() == Some(STANDARD_INPUT) { Path::new("standard input") } else { path };
        let message = format!("{}: {error:#}", name.display());
        self.bar.suspend(|| output::message(&message));
        self.problems.push(message);
    }
}
