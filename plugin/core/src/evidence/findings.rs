//! What is odd about a certificate, in sentences with the values.

use crate::{
    DAY, Reason,
    features::{Subject, is_country, junk},
    lexicon::{self, Phrase},
    text::{quote, thousands},
    x509::{Certificate, Digest, Extension, Field, KeyKind, Name, der},
};

const MAX_LISTED: usize = 8;
/// No public CA and few administrators give more.
const LONG_LIFETIME: i64 = 20 * 366 * DAY;

/// What stands out in a certificate, then the values behind the other `reasons`.
pub(crate) fn of_certificate(subject: &Subject<'_>, reasons: &[Reason]) -> Vec<String> {
    let is_a_name_alone =
        reasons.iter().all(|reason| matches!(reason, Reason::PhishingName | Reason::HostName));
    let mut findings: Vec<String> =
        if is_a_name_alone { Vec::new() } else { striking(subject).into_iter().flatten().collect() };
    for finding in reasons.iter().filter_map(|&reason| behind(subject, reason)) {
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    findings
}

fn striking(subject: &Subject<'_>) -> [Option<String>; 10] {
    const OF_A_TOOL: &str = "which an attack tool writes";
    let (lexicon, name) = (subject.lexicon, &subject.subject);
    let known_as = |kind, what| first(name, what, |_, value| lexicon.is(value, kind));
    let is_a_tools =
        |field, value: &str| lexicon.tool_word(field, value).is_some() || lexicon.is(value, Phrase::Tool);
    let in_issuer =
        || first(&subject.issuer, OF_A_TOOL, is_a_tools).map(|rest| format!("the issuer's {rest}"));
    let empty = name.values().filter(|(_, value)| value.is_empty()).map(|(field, _)| label(field));
    let repeated = junk::most_repeated(name).filter(|(count, _)| *count >= 3);
    let is_no_country = |field, code: &str| {
        field == Field::Country && !code.is_empty() && !is_country(&code.to_ascii_uppercase())
    };
    let has_odd_lifetime = subject.lifetime().is_some_and(|seconds| !(1..LONG_LIFETIME).contains(&seconds));
    let signer = match (subject.self_issued, is_nameless(&subject.issuer)) {
        (true, _) if name.attributes.is_empty() => Some("self-signed, without any name"),
        (true, _) => Some("self-signed"),
        (false, is_nameless) => is_nameless.then_some("the issuer has no name"),
    };
    [
        signer.map(String::from),
        first(name, OF_A_TOOL, is_a_tools).or_else(in_issuer),
        list(empty).map(|fields| format!("empty name fields: {fields}")),
        known_as(Phrase::Unfilled, "the default of an OpenSSL prompt"),
        known_as(Phrase::Tutorial, "from a tutorial that malware also copied")
            .filter(|_| subject.self_issued),
        first(name, "which is no country", is_no_country),
        repeated.map(|(count, value)| format!("{count} name fields are all {}", quote(value))),
        first(name, "a run of keys", |_, value| junk::is_keyboard_run(value)),
        lifetime(subject).filter(|_| has_odd_lifetime),
        (subject.defects > 0).then(|| format!("fields that break the X.509 standard: {}", subject.defects)),
    ]
}

/// `None` also for the reasons whose values are [`striking`].
fn behind(subject: &Subject<'_>, reason: Reason) -> Option<String> {
    let (lexicon, name) = (subject.lexicon, &subject.subject);
    let issuer = || quote(&subject.issuer.to_string());
    match reason {
        Reason::MadeUpWords => first(name, "which looks generated", |field, value| {
            field != Field::Email
                && lexicon::words(value).any(|word| !lexicon.knows(word))
                && lexicon.surprise(value) > Some(64)
        }),
        Reason::DerivedFields => first(name, "made of the OU and the CN", |field, _| field == Field::Email),
        Reason::FamousBrand => {
            first(name, "a famous brand's name or a look-alike", |field, value| match field {
                Field::Organization => {
                    value.split([' ', ',']).next().is_some_and(|word| lexicon.is(word, Phrase::Brand))
                }
                _ => field == Field::CommonName && lexicon.resembles_brand(value),
            })
        }
        Reason::PhishingName | Reason::HostName => Some(format!(
            "the host name {} resembles those of phishing sites",
            quote(subject.worst_host()?.as_str())
        )),
        Reason::ForgedIssuer => {
            Some(format!("the issuer is {}, but that CA did not make the signature", issuer()))
        }
        Reason::PublicCaName => {
            Some(format!("the issuer is {}, but the certificate is unlike that CA's", issuer()))
        }
        Reason::HomeMadeOutside if subject.self_issued || is_nameless(&subject.issuer) => None,
        Reason::HomeMadeOutside => Some(format!("issued by an improvised CA, {}", issuer())),
        Reason::Lifetime => lifetime(subject),
        Reason::Key => key(subject),
        Reason::Serial if subject.serial.is_empty() => None,
        Reason::Serial => Some(match der::bit_length(subject.serial) {
            ..=32 => format!("serial number {}", der::unsigned(subject.serial)),
            bits => format!("serial number of {bits} bits"),
        }),
        Reason::Extensions => {
            let short_name =
                |kind| Extension::KNOWN.iter().find(|known| known.0 == kind).map_or("other", |known| known.1);
            let all = list(subject.extensions.listed.iter().map(|entry| short_name(entry.0)));
            Some(all.map_or("no extensions".into(), |all| format!("extensions: {all}")))
        }
        Reason::NameLayout => {
            list(name.values().map(|(field, _)| label(field))).map(|all| format!("name fields: {all}"))
        }
        Reason::NamePattern => Some(format!("the subject is {}", quote(&name.to_string()))),
        _ => None,
    }
}

/// The first value that is odd, and `what` is odd about it.
fn first(name: &Name<'_>, what: &str, is_odd: impl Fn(Field, &str) -> bool) -> Option<String> {
    let (field, value) = name.values().find(|&(field, value)| is_odd(field, value))?;
    Some(format!("{} is {}, {what}", label(field), quote(value)))
}

fn is_nameless(name: &Name<'_>) -> bool {
    name.values().all(|(_, value)| value.is_empty())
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
