//! What cannot be read, and what is passed over.

use crate::{capture::CaptureError, database};
use std::io;

/// A record with a post-quantum chain takes a twentieth of this.
pub const MAX_LINE: usize = 4 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Capture(#[from] CaptureError),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the file is empty")]
    Empty,
    #[error(transparent)]
    Database(#[from] database::Error),
    #[error("XML is not read; save the certificates in it as PEM")]
    Xml,
    #[error(
        "not a certificate, capture, log or collector's database; a table needs a header that names its \
         columns, as `zeek-cut -c` writes"
    )]
    Unknown,
    #[error("{}", not_understood(.0))]
    UnknownColumns(Vec<String>),
    #[error("a DER file is limited to 64 MiB")]
    LargeDer,
    #[error("this DER is not a certificate; convert PKCS #12 to PEM with `openssl pkcs12 -nokeys`")]
    OtherDer,
    #[error("the certificate at byte offset {0} is cut short")]
    ShortDer(usize),
    #[error("no PEM block holds a certificate")]
    NoCertificate,
    #[error("reading was stopped")]
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the line is longer than 4 MiB")]
    LongLine,
    #[error("{0}")]
    Json(String),
    #[error("{found} columns, where the header has {expected}")]
    Width { found: usize, expected: usize },
    #[error("the line is neither JSON nor under a header")]
    NoHeader,
    #[error("{}", not_understood(.0))]
    NotUnderstood(Vec<String>),
    #[error("the certificate cannot be scored without {0}")]
    NoName(&'static str),
    #[error("{0} is {1:?}, which is not a distinguished name such as CN=example.org")]
    NotAName(&'static str, String),
    #[error("{column} is {value:?}, which is not {expected}")]
    Value { column: &'static str, value: String, expected: &'static str },
    #[error("the date {0:?} is ambiguous or unknown: write it as YYYY-MM-DD")]
    Date(String),
    #[error("the time {0} has lost digits, as in a spreadsheet: use the log as the sensor wrote it")]
    Rounded(String),
    #[error("{0}")]
    Verdict(String),
    #[error("a certificate is not valid base64")]
    Base64,
    #[error("the certificate is cut short")]
    CutShort,
}

fn not_understood(keys: &[String]) -> String {
    format!(
        "not a record of a known log: its keys are {}; it needs EVE's event_type and tls, ssl.log's id.resp_h \
         and server_name, x509.log's certificate.subject and certificate.issuer, or a chain",
        if keys.is_empty() { "none".into() } else { keys.join(", ") }
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Other {
    #[error("of other logs or event types")]
    Event,
    #[error("with a CA's or a client's certificate")]
    NotALeaf,
    #[error("of syslog without JSON")]
    Syslog,
    #[error("not understood")]
    NotUnderstood,
}

/// What a log held besides its records.
#[derive(Debug, Default)]
pub struct Summary {
    pub passed_over: std::collections::BTreeMap<Other, u64>,
    /// Some of the keys of those rows.
    pub keys: Vec<String>,
}

impl Summary {
    /// What to say when the log was meant to hold records and gave none.
    pub fn why_empty(&self) -> Option<Problem> {
        self.passed_over.contains_key(&Other::Event).then(|| Problem::NotUnderstood(self.keys.clone()))
    }
}
