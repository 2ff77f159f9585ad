//! The parts of a host name.

use bstr::ByteSlice;
use std::{borrow::Cow, net::IpAddr};

/// No DNS name is longer. Longer values are judged by their start.
const MAX_LENGTH: usize = 253;

/// The numbers are feature values, which stored models rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Suffix {
    /// One label, or text that is no host name.
    None = 0,
    Address = 1,
    /// `.local`, `.lan` and the like.
    Internal = 2,
    Unknown = 3,
    /// `.com`, `.net` and `.org`.
    Classic = 4,
    Country = 5,
    OtherPublic = 6,
}

/// A name in lower case, without its wildcard label and final dot.
#[derive(Default)]
pub struct Host<'a>(Cow<'a, str>);

impl<'a> Host<'a> {
    /// From any bytes, such as an SNI or a common name.
    pub fn new(name: &'a [u8]) -> Self {
        let name = name.strip_prefix(b"*.").unwrap_or(name);
        let name = name.strip_suffix(b".").unwrap_or(name);
        let mut name = name[..name.len().min(MAX_LENGTH)].to_str_lossy();
        if name.bytes().fold(false, |has_capital, byte| has_capital | byte.is_ascii_uppercase()) {
            name.to_mut().make_ascii_lowercase();
        }
        Self(name)
    }

    /// Copies what it borrows.
    pub fn into_owned(self) -> Host<'static> {
        Host(self.0.into_owned().into())
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The label after the last dot.
    pub fn top_label(&self) -> Option<&str> {
        self.0.bytes().rposition(|byte| byte == b'.').map(|dot| &self.0[dot + 1..])
    }

    /// How the name ends.
    pub fn suffix(&self) -> Suffix {
        if self.0.ends_with(|last: char| last.is_ascii_hexdigit() || last == ':')
            && self.0.parse::<IpAddr>().is_ok()
        {
            return Suffix::Address;
        }
        match self.top_label().filter(|_| !self.0.contains(' ')) {
            None => Suffix::None,
            Some("com" | "net" | "org") => Suffix::Classic,
            Some(
                "local" | "localdomain" | "localhost" | "lan" | "internal" | "intranet" | "intra" | "corp"
                | "home" | "private" | "test" | "example" | "invalid" | "arpa" | "svc" | "default" | "loc",
            ) => Suffix::Internal,
            Some(top) if !psl::suffix(top.as_bytes()).is_some_and(|s| s.is_known()) => Suffix::Unknown,
            Some(top) if top.len() == 2 => Suffix::Country,
            Some(_) => Suffix::OtherPublic,
        }
    }

    /// Whether it ends in a top-level domain of the Internet.
    pub fn is_public(&self) -> bool {
        self.suffix() >= Suffix::Classic
    }

    /// Splits it by the Public Suffix List.
    pub fn split(&self) -> Parts<'_> {
        let Some(domain) = psl::domain(self.0.as_bytes()) else {
            return Parts { owner: &self.0, domain: &self.0, is_suffix: true, ..Parts::default() };
        };
        let (subdomain, whole) = self.0.split_at(self.0.len() - domain.as_bytes().len());
        Parts {
            subdomain: subdomain.strip_suffix('.').unwrap_or(subdomain),
            owner: whole.split('.').next().unwrap_or(whole),
            domain: whole,
            hosted: domain.suffix().typ() == Some(psl::Type::Private),
            is_suffix: false,
        }
    }
}

/// `a.b.example.co.uk` has the subdomain `a.b`, owner `example` and domain `example.co.uk`.
#[derive(Default)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Parts<'a> {
    pub subdomain: &'a str,
    pub owner: &'a str,
    pub domain: &'a str,
    /// Under a hosting or dynamic DNS service's suffix.
    pub hosted: bool,
    /// It is a public suffix itself, such as `s3.amazonaws.com`.
    pub is_suffix: bool,
}

/// Whether a certificate's name, perhaps a wildcard, stands for `host`.
pub fn covers(name: &[u8], host: &[u8]) -> bool {
    let host = host.strip_suffix(b".").unwrap_or(host);
    match (name.strip_prefix(b"*"), memchr::memchr(b'.', host)) {
        (Some(parent), Some(dot)) => parent.eq_ignore_ascii_case(&host[dot..]),
        _ => name.eq_ignore_ascii_case(host),
    }
}
