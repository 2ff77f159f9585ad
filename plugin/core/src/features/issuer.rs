//! How the issuer's name is made, which tells an organisation's CA from an improvised one.

use super::{Subject, declaration::features, junk};
use crate::{
    host::Host,
    lexicon::{self, Phrase},
    x509::Field::{CommonName, Email, Organization},
};

const CA_WORDS: [&str; 10] = [
    "ca",
    "root",
    "authority",
    "certificate",
    "certification",
    "issuing",
    "intermediate",
    "subca",
    "rootca",
    "pki",
];
const LEGAL_FORMS: [&str; 16] = [
    "inc",
    "llc",
    "ltd",
    "limited",
    "corp",
    "corporation",
    "co",
    "company",
    "gmbh",
    "ag",
    "sa",
    "bv",
    "ab",
    "oy",
    "plc",
    "group",
];

features! { CERTIFICATE: Certificate, Leafscore, |c|
    issuer_placeholders, Names, Issuer, "Values of the issuer that are placeholders, defaults, a tutorial's words or runs of keys." =>
        c.issuer.values().filter(|(_, value)| is_placeholder(c, value)).count();
    issuer_own_words, Names, Issuer, "Words in the issuer's O and CN that are neither placeholders nor words for a CA." =>
        titles(c).filter(|value| !is_placeholder(c, value)).flat_map(parts)
            .filter(|word| !is_among(word, &CA_WORDS) && !is_placeholder(c, word)).count();
    issuer_says_ca, Names, Issuer, "The issuer has a word such as CA, Root or Authority." =>
        c.issuer.values().flat_map(|(_, value)| parts(value)).any(|word| is_among(word, &CA_WORDS));
    issuer_legal_form, Names, Issuer, "The issuer's O has a word such as Inc or GmbH." =>
        c.issuer.get(Organization).map(|name| parts(name).any(|word| is_among(word, &LEGAL_FORMS)));
    issuer_capitalised, Names, Issuer, "The issuer's O or CN starts with a capital." =>
        titles(c).any(|value| value.starts_with(char::is_uppercase));
    issuer_surprise, Names, Issuer, "How unlike ordinary words the issuer's O or CN is." =>
        titles(c).filter_map(|value| c.lexicon.surprise(value)).min();
    issuer_repeated_values, Names, Issuer, "The most issuer attributes that share one value." =>
        junk::most_repeated(&c.issuer).map(|most| most.0);
    issuer_cn_suffix, Names, Issuer, "How the issuer's CN ends, numbered as `cn_suffix`." =>
        c.issuer.get(CommonName).map(|name| Host::new(name.as_bytes()).suffix() as usize);
    issuer_has_same_cn, Names, Issuer, "Issuer and subject have the same CN." =>
        c.issuer.get(CommonName).is_some_and(|name| Some(name) == c.field(CommonName));
    issuer_named_in_subject, Names, Issuer, "A word of the issuer's O or CN recurs in the subject's O, CN or email." =>
        titles(c).flat_map(lexicon::words).take(8).any(|word| {
            [Organization, CommonName, Email].into_iter().filter_map(|field| c.field(field))
                .any(|value| value.as_bytes().windows(word.len().min(32)).take(256).any(|part| part.eq_ignore_ascii_case(word)))
        });
}

fn titles<'a>(subject: &'a Subject<'_>) -> impl Iterator<Item = &'a str> {
    [Organization, CommonName].into_iter().filter_map(|field| subject.issuer.get(field))
}

fn parts(value: &str) -> impl Iterator<Item = &str> {
    value.split(|letter: char| !letter.is_alphanumeric()).filter(|part| !part.is_empty())
}

fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|other| other.eq_ignore_ascii_case(word))
}

fn is_placeholder(subject: &Subject<'_>, value: &str) -> bool {
    subject.lexicon.is_any(value, &[Phrase::Placeholder, Phrase::Unfilled, Phrase::Tutorial])
        || junk::is_keyboard_run(value)
}
