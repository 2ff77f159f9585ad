//! What cannot be read, and what is passed over.

/// A record with a post-quantum chain takes a twentieth of this.
pub const MAX_LINE: usize = 4 * 1024 * 1024;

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
    #[error(
        "not a record of a known log: its keys are {}; it needs EVE's event_type and tls, ssl.log's id.resp_h \
         and server_name, x509.log's certificate.subject and certificate.issuer, or a chain",
        if .0.is_empty() { "none".into() } else { .0.join(", ") }
    )]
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
