//! One line of an allow-list or blocklist. `docs/tuning.md` describes the syntax.

use super::authority::AuthorityError;
use base64::{Engine, prelude::BASE64_STANDARD};
use ipnet::IpNet;
use leafscore_core::{
    Target, TargetHost,
    address::{NetworkError, parse_network},
    logged::is_attribute,
    verdict::Label,
};
use std::net::SocketAddr;

const LABELS: [&str; 5] = ["sni=", "issuer=", "client=", "expires=", "family="];

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error(
        "a name alone allows nothing, since an attacker can choose it: write a hash, key, address or ca first, then sni=NAME or issuer=TEXT; or write host NAME, which covers only the evidence of name and history"
    )]
    NameAlone,
    #[error("a name needs the word host before it, and a condition needs a hash, key, address or ca")]
    NameWithoutHost,
    #[error("{0:?} is not a SHA-1 or SHA-256 hash, an address, a network, key, ca or inspection-ca")]
    UnknownAnchor(String),
    #[error(
        "{0:?} looks like a condition, but is none of sni=, issuer=, client=, expires= and family=; put a value that holds it in double quotes"
    )]
    UnknownCondition(String),
    #[error("{0} takes {1}")]
    Takes(&'static str, &'static str),
    #[error("{0} is given twice")]
    Repeated(&'static str),
    #[error("{0} has no meaning in this list")]
    OtherList(&'static str),
    #[error(transparent)]
    Network(#[from] NetworkError),
    #[error("cannot use the CA in {0:?}: {1}")]
    Authority(String, AuthorityError),
}

/// What a line is about.
#[derive(Debug, PartialEq)]
pub enum Anchor<'a> {
    Certificate(Vec<u8>),
    Key(Vec<u8>),
    Network(IpNet),
    Host(Box<str>),
    /// The path of a CA's file.
    Authority(&'a str),
    Inspector(&'a str),
}

/// What else must hold, and what the line adds.
#[derive(Debug, Default, PartialEq)]
pub struct Terms {
    pub port: Option<u16>,
    pub sni: Option<String>,
    /// In lower case.
    pub issuer: Option<String>,
    pub client: Option<IpNet>,
    /// The first Unix second at which the line no longer holds.
    pub expires: Option<i64>,
    pub family: Option<Label>,
}

/// A line without its comment.
pub fn trim(line: &str) -> &str {
    line[..starts_of(line, "#").next().unwrap_or(line.len())].trim()
}

pub fn parse(line: &str) -> Result<(Anchor<'_>, Terms), LineError> {
    let lower = line.to_ascii_lowercase();
    let is_unquoted = |at: &usize| line[..*at].matches('"').count().is_multiple_of(2);
    let mut labels: Vec<(usize, &str)> = LABELS
        .iter()
        .flat_map(|&label| starts_of(&lower, label).filter(is_unquoted).take(2).map(move |at| (at, label)))
        .collect();
    labels.sort_unstable();
    let end_of = |place: usize| labels.get(place).map_or(line.len(), |label| label.0);

    let mut terms = Terms::default();
    for (place, &(at, label)) in labels.iter().enumerate() {
        if labels[..place].iter().any(|earlier| earlier.1 == label) {
            return Err(LineError::Repeated(label));
        }
        let value = &line[at + label.len()..end_of(place + 1)];
        terms.set(label, unquote(value))?;
        if let Some(word) = mistyped_condition(label, value) {
            return Err(LineError::UnknownCondition(word.into()));
        }
    }
    Ok((anchor(line[..end_of(0)].trim(), &mut terms.port)?, terms))
}

/// Free text runs to the next condition, and so would swallow one that is misspelled.
fn mistyped_condition<'a>(label: &str, value: &'a str) -> Option<&'a str> {
    let is_condition = |word: &&str| match word.split_once('=') {
        Some((key, _)) => label != "issuer=" || !is_attribute(key),
        None => {
            let (key, rest) = word.split_once(':').unwrap_or(("", word));
            unix_time(rest).is_some_and(|_| rest.contains('-'))
                || LABELS.iter().any(|known| known.trim_end_matches('=').eq_ignore_ascii_case(key))
        }
    };
    let unquoted = value.split('"').step_by(2).filter(|_| !matches!(label, "expires=" | "client="));
    unquoted.flat_map(|text| text.split([' ', '\t', ',', ';', '\''])).find(is_condition)
}

impl Terms {
    fn set(&mut self, label: &'static str, value: &str) -> Result<(), LineError> {
        let text = Some(value).filter(|text| !text.is_empty() && !text.contains(char::is_control));
        let takes = |what| LineError::Takes(label, what);
        match label {
            "sni=" => {
                self.sni = Some(text.filter(|name| !name.contains(' ')).ok_or(takes("one host name"))?.into())
            }
            "issuer=" => self.issuer = Some(text.ok_or(takes("part of the issuer's name"))?.to_lowercase()),
            "client=" => self.client = Some(parse_network(value)?),
            "expires=" => {
                self.expires =
                    Some(unix_time(value).ok_or(takes("a date as YYYY-MM-DD, with or without a time"))?)
            }
            _ => {
                self.family = Some(
                    text.and_then(|name| Label::from(name).ok()).ok_or(takes("a name of up to 48 bytes"))?,
                )
            }
        }
        Ok(())
    }
}

fn anchor<'a>(text: &'a str, port: &mut Option<u16>) -> Result<Anchor<'a>, LineError> {
    let (keyword, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let (text, argument) = (unquote(text), unquote(argument));
    let mut server = |target: Target| {
        *port = Some(target.port).filter(|&port| port != 0);
        match target.host {
            TargetHost::Address(address) => Anchor::Network(address.into()),
            TargetHost::Name(name) => Anchor::Host(name),
        }
    };
    match keyword.to_ascii_lowercase().as_str() {
        "" => Err(LineError::NameAlone),
        "ca" => Ok(Anchor::Authority(argument)),
        "inspection-ca" => Ok(Anchor::Inspector(argument)),
        "host" => {
            let target = Target::new(argument, 0).or_else(|| Target::parse(argument));
            target.map(server).ok_or(LineError::Takes("host", "a name, with or without a port"))
        }
        "key" => {
            let hash = [hex(argument), BASE64_STANDARD.decode(argument).ok()]
                .into_iter()
                .flatten()
                .find(|hash| hash.len() == 32);
            hash.map(Anchor::Key)
                .ok_or(LineError::Takes("key", "the SHA-256 of a public key, in hex or base64"))
        }
        _ => match (parse_network(text), text.parse::<SocketAddr>(), hex(text)) {
            (Ok(network), ..) => Ok(Anchor::Network(network)),
            (Err(error @ NetworkError::HostBits(_)), ..) => Err(error.into()),
            (_, Ok(endpoint), _) if endpoint.port() != 0 => Ok(server(endpoint.into())),
            (.., Some(hash)) if matches!(hash.len(), 20 | 32) => Ok(Anchor::Certificate(hash)),
            _ if text.contains('.') && text.contains(char::is_alphabetic) && !text.contains('=') => {
                Err(LineError::NameAlone)
            }
            _ => Err(LineError::UnknownAnchor(text.into())),
        },
    }
}

/// The places at which a word of the text begins with `start`.
fn starts_of<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = usize> {
    text.match_indices(start)
        .map(|found| found.0)
        .filter(|&at| at == 0 || text[..at].ends_with(char::is_whitespace))
}

fn unquote(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// Also as `openssl x509 -fingerprint` and Windows print a hash.
fn hex(text: &str) -> Option<Vec<u8>> {
    const_hex::decode(text.rsplit('=').next()?.replace([':', ' '], "")).ok()
}

/// A time without a zone is in UTC.
fn unix_time(text: &str) -> Option<i64> {
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(in_utc).map(|time: jiff::Timestamp| time.as_second())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_come_in_any_order_and_case() {
        let line = trim(
            r#"192.0.2.7:443 Family="Cobalt Strike" issuer="A sni=b" EXPIRES=1970-01-02 client=10.0.0.0/8 # why"#,
        );
        let terms = Terms {
            port: Some(443),
            sni: None,
            issuer: Some("a sni=b".into()),
            client: "10.0.0.0/8".parse().ok(),
            expires: Some(86_400),
            family: Label::from("Cobalt Strike").ok(),
        };
        assert_eq!(parse(line).unwrap(), (Anchor::Network("192.0.2.7/32".parse().unwrap()), terms));
    }

    #[test]
    fn an_issuer_may_be_a_whole_name() {
        let (_, terms) = parse("192.0.2.7 issuer=C=US, O=Acme 2024, CN=CA expires=2027-02-01").unwrap();
        assert_eq!(terms.issuer.unwrap(), "c=us, o=acme 2024, cn=ca");
    }

    #[test]
    fn what_is_ambiguous_is_named() {
        let cases = [
            ("10.20.0.0/1", "host bits"),
            ("192.0.2.7 expires=01/02/2027", "YYYY-MM-DD"),
            ("192.0.2.7 sni=a sni=b", "twice"),
            ("192.0.2.7 expiry=2027-01-01", "is not a"),
            ("192.0.2.7 issuer=Acme expire=2027-02-01", "\"expire=2027-02-01\" looks like a condition"),
            ("192.0.2.7 family=\"Cobalt Strike\" expiry=2027-02-01", "looks like a condition"),
            ("192.0.2.7 family=Sliver expires 2027-02-01", "looks like a condition"),
            ("192.0.2.7 issuer=Acme client:10.0.0.1", "looks like a condition"),
            ("192.0.2.7 issuer=Acme sni = a.example", "looks like a condition"),
            ("192.0.2.7 sni=a.example,expires=2027-02-01", "looks like a condition"),
            ("192.0.2.7 client=10.0.0.1/8", "host bits"),
        ];
        for (line, cause) in cases {
            assert!(parse(line).unwrap_err().to_string().contains(cause), "{line}");
        }
    }
}
