//! What can go wrong in an analysis.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no certificate in the input")]
    NoCertificate,
    #[error("no certificate's hash starts with {0:?}")]
    NoSuchCertificate(String),
    #[error("{0} certificates fit: choose one with --certificate and the start of its hash")]
    Ambiguous(usize),
    #[error("the certificate cannot be read")]
    Unreadable,
    #[error("{work} needs at least {needed} {of}, and there are {found}")]
    TooFew { work: &'static str, of: &'static str, needed: usize, found: usize },
    #[error("a language model takes at most {most} certificates, and there are {found}")]
    TooMany { most: usize, found: usize },
    #[error("this build has no language models: build with `--features deep`")]
    NoLanguageModels,
    #[error("the language model failed")]
    LanguageModel(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the built-in shapes cannot be drawn from")]
    Shapes(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Model(#[from] leafscore_core::ModelError),
    #[error("cannot use a temporary file")]
    TemporaryFile(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
