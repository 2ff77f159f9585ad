//! What is odd about a certificate, in sentences with the values.

use crate::{
    DAY, Reason,
    features::{Subject, is_country, junk},
    lexicon::{self, Phrase},
    x509::{Certificate, Digest, Extension, Field, KeyKind, Name, der},
};

/// Characters of a value that are quoted.
const MAX_QUOTED: usize = 64;
const MAX_LISTED: usize = 8;
/// No public CA and few administrators give more.
const LONG_LIFETIME: i64 = 20 * 366 * DAY;

/// One thing that can be said of a certificate.
pub(crate) struct Fact {
    pub reason: Reason,
    /// It is worth saying even when the forest gave other reasons.
    pub stands_out: bool,
    pub sentence: String,
}

/// Text from the wire, cut short and with nothing in it that a terminal would act on.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars().take(MAX_QUOTED) {
        if letter == '\'' { quoted.push(letter) } else { quoted.extend(letter.escape_debug()) }
    }
    quoted + if text.chars().nth(MAX_QUOTED).is_some() { "...\"" } else { "\"" }
}

pub(super) fn thousands(number: i64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", thousands(number / 1000), number % 1000)
    }
}

pub(crate) fn facts(subject: &Subject<'_>) -> Vec<Fact> {
    let lexicon = subject.lexicon;
    let name = &subject.subject;
    let first = |name: &Name<'_>, is_odd: &dyn Fn(Field, &str) -> bool, what: &str| {
        let (field, value) = name.values().find(|&(field, value)| is_odd(field, value))?;
        Some(format!("{} is {}, {what}", label(field), quote(value)))
    };
    let known_as = |kind, what| first(name, &|_, value| lexicon.is(value, kind), what);
    let is_tools =
        |field, value: &str| lexicon.tool_word(field, value).is_some() || lexicon.is(value, Phrase::Tool);
    let is_made_up = |field, value: &str| {
        field != Field::Email
            && lexicon::words(value).any(|word| !lexicon.knows(word))
            && lexicon.surprise(value) > Some(64)
    };
    let is_brands = |field, value: &str| match field {
        Field::Organization => {
            value.split([' ', ',']).next().is_some_and(|word| lexicon.is(word, Phrase::Brand))
        }
        _ => field == Field::CommonName && lexicon.resembles_brand(value),
    };
    let empty = name.values().filter(|(_, value)| value.is_empty()).map(|(field, _)| label(field));
    let repeated = junk::most_repeated(name).filter(|(count, _)| *count >= 3);
    let issuer = quote(&subject.issuer.to_string());
    let is_nameless = subject.issuer.values().all(|(_, value)| value.is_empty());
    let is_logged = subject.key.info.is_empty();
    let extensions = subject.extensions.listed.iter().map(|entry| {
        Extension::KNOWN.iter().find(|known| known.0 == entry.0).map_or("other", |known| known.1)
    });
    let worst_host = subject.hosts.iter().max_by_key(|entry| entry.1);
    let tool = "which an attack tool writes";

    let striking = [
        (Reason::Issuer, subject.self_issued.then(|| "self-signed".into())),
        (
            Reason::ToolWords,
            first(name, &is_tools, tool).or_else(|| {
                first(&subject.issuer, &is_tools, tool).map(|rest| format!("the issuer's {rest}"))
            }),
        ),
        (Reason::EmptyIssuer, (is_nameless && !subject.self_issued).then(|| "the issuer has no name".into())),
        (
            Reason::EmptyIssuer,
            name.attributes
                .is_empty()
                .then(|| "the subject has no name".into())
                .filter(|_| subject.self_issued),
        ),
        (Reason::EmptyFields, list(empty).map(|fields| format!("empty name fields: {fields}"))),
        (Reason::UnfilledPrompts, known_as(Phrase::Unfilled, "the default of an OpenSSL prompt")),
        (Reason::TutorialName, known_as(Phrase::Tutorial, "from a tutorial that malware also copied")),
        (
            Reason::InvalidCountry,
            first(
                name,
                &|field, value| {
                    field == Field::Country && !value.is_empty() && !is_country(&value.to_ascii_uppercase())
                },
                "which is no country",
            ),
        ),
        (
            Reason::RepeatedValues,
            repeated.map(|(count, value)| format!("{count} name fields are all {}", quote(value))),
        ),
        (Reason::MadeUpWords, first(name, &|_, value| junk::is_keyboard_run(value), "a run of keys")),
        (
            Reason::Lifetime,
            lifetime(subject)
                .filter(|_| subject.lifetime().is_some_and(|seconds| !(1..LONG_LIFETIME).contains(&seconds))),
        ),
    ];
    let others = [
        (Reason::MadeUpWords, first(name, &is_made_up, "which looks generated")),
        (Reason::DerivedFields, first(name, &|field, _| field == Field::Email, "made of the OU and the CN")),
        (Reason::FamousBrand, first(name, &is_brands, "a famous brand's name or a look-alike")),
        (
            Reason::PhishingName,
            worst_host.map(|(host, _)| {
                format!("the host name {} resembles those of phishing sites", quote(host.as_str()))
            }),
        ),
        (
            Reason::ForgedIssuer,
            Some(format!("the issuer is {issuer}, but that CA did not make the signature")),
        ),
        (
            Reason::PublicCaName,
            Some(format!("the issuer is {issuer}, but the certificate is unlike that CA's")),
        ),
        (
            Reason::HomeMadeOutside,
            (!subject.self_issued && !is_nameless).then(|| format!("issued by an improvised CA, {issuer}")),
        ),
        (Reason::Lifetime, lifetime(subject)),
        (Reason::Key, key(subject)),
        (
            Reason::Serial,
            (!subject.serial.is_empty()).then(|| match der::bit_length(subject.serial) {
                ..=32 => format!("serial number {}", der::unsigned(subject.serial)),
                bits => format!("serial number of {bits} bits"),
            }),
        ),
        (
            Reason::Extensions,
            (!is_logged)
                .then(|| list(extensions).map_or("no extensions".into(), |all| format!("extensions: {all}"))),
        ),
        (
            Reason::NameLayout,
            Some(
                list(name.values().map(|(field, _)| label(field)))
                    .map_or("the subject has no name".into(), |all| format!("name fields: {all}")),
            ),
        ),
        (Reason::NamePattern, Some(format!("the subject is {}", quote(&name.to_string())))),
        (
            Reason::Defects,
            (subject.defects > 0)
                .then(|| format!("fields that break the X.509 standard: {}", subject.defects)),
        ),
    ];
    let all = striking.map(|fact| (true, fact)).into_iter().chain(others.map(|fact| (false, fact)));
    all.filter_map(|(stands_out, (reason, sentence))| Some(Fact { reason, stands_out, sentence: sentence? }))
        .collect()
}

fn label(field: Field) -> &'static str {
    Field::KNOWN.get(field as usize).map_or("another field", |known| known.1)
}

fn list<'a>(items: impl Iterator<Item = &'a str>) -> Option<String> {
    Some(items.take(MAX_LISTED).collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

fn lifetime(certificate: &Certificate<'_>) -> Option<String> {
    const YEAR: i64 = 31_556_952;
    Some(match certificate.lifetime()? {
        ..=0 => "never valid: it ends no later than it starts".into(),
        seconds if seconds < 2 * DAY => format!("valid for {} minutes", thousands(seconds / 60)),
        seconds if seconds < LONG_LIFETIME => {
            format!("valid for {} days", thousands((seconds + DAY / 2) / DAY))
        }
        seconds => format!("valid for {} years", thousands((seconds + YEAR / 2) / YEAR)),
    })
}

fn key(certificate: &Certificate<'_>) -> Option<String> {
    let kind = match certificate.key.kind {
        KeyKind::Dsa => "DSA",
        KeyKind::Rsa => "RSA",
        KeyKind::Ecdsa => "ECDSA",
        KeyKind::EdDsa => "EdDSA",
        KeyKind::Other => return None,
    };
    let digest = match certificate.signature_algorithm.digest {
        Digest::Other => "",
        Digest::Md5 => ", signed with MD5",
        Digest::Sha1 => ", signed with SHA-1",
        Digest::Sha256 => ", signed with SHA-256",
        Digest::Sha384 => ", signed with SHA-384",
        Digest::Sha512 => ", signed with SHA-512",
    };
    Some(format!("{kind} key of {} bits{digest}", certificate.key.bits?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_is_inert_and_short() {
        assert_eq!(quote("Let's\n\u{1b}[2J\u{202e}\"é"), r#""Let's\n\u{1b}[2J\u{202e}\"é""#);
        assert_eq!(quote(&"a".repeat(999)).len(), MAX_QUOTED + 5);
        assert_eq!([999, 7981, 1_000_005].map(thousands), ["999", "7,981", "1,000,005"]);
    }
}
