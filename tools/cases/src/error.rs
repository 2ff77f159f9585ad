//! What can go wrong in an analysis. The database has [errors of its own](crate::collector::Error).

/// Why an analysis has no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input has none.
    #[error("there is no certificate in the input")]
    NoCertificate,
    /// No hash starts with this.
    #[error("no certificate's hash starts with {0:?}")]
    NoSuchCertificate(String),
    /// This many certificates fit, and one is needed.
    #[error("{0} certificates fit: choose one with --certificate and the start of its hash")]
    Ambiguous(usize),
    /// Its bytes or fields do not parse.
    #[error("the certificate cannot be read")]
    Unreadable,
    /// A method needs more to learn from.
    #[error("{work} needs at least {needed} {of}, and there are {found}")]
    TooFew {
        /// What was asked for.
        work: &'static str,
        /// Of what there are too few.
        of: &'static str,
        /// The fewest that will do.
        needed: usize,
        /// How many there are.
        found: usize,
    },
    /// A language model would take too long.
    #[error("a language model takes at most {most} certificates, and there are {found}")]
    TooMany {
        /// The most that it takes.
        most: usize,
        /// How many there are.
        found: usize,
    },
    /// The `deep` feature is off.
    #[error("this build has no language models: build with `--features deep`")]
    NoLanguageModels,
    /// It cannot be fetched, loaded or run.
    #[error("the language model failed")]
    LanguageModel(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The built-in shapes gave no ordinary certificates to compare with.
    #[error("the built-in shapes cannot be drawn from")]
    Shapes(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The model that a comparison needs cannot be loaded.
    #[error(transparent)]
    Model(#[from] leafscore_core::ModelError),
    /// A report of nothing must not take the place of a good one.
    #[error("no report is written, since nothing could be read")]
    NothingRead,
    /// `hunt` keeps its text in one.
    #[error("cannot use a temporary file")]
    TemporaryFile(#[from] std::io::Error),
}

/// With this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
