//! What the names say: their form, their relations, and what the lexicon makes of them.

use super::{Subject, features};
use crate::{
    lexicon::{self, Phrase},
    x509::{Field, Field::*},
};

/// Attributes compared with one another. Real names have fewer.
const COMPARED: usize = 12;

features! { CERTIFICATE: Certificate, Leafscore, |c|
    country_length, NamePattern, "Bytes in the subject's C." => c.field(Country).map(str::len);
    state_length, NamePattern, "Bytes in the subject's ST." => c.field(State).map(str::len);
    locality_length, NamePattern, "Bytes in the subject's L." => c.field(Locality).map(str::len);
    organization_length, NamePattern, "Bytes in the subject's O." => c.field(Organization).map(str::len);
    unit_length, NamePattern, "Bytes in the subject's OU." => c.field(Unit).map(str::len);
    organization_words, NamePattern, "Words in the subject's O." => c.field(Organization).map(word_count);
    issuer_cn_words, NamePattern, "Words in the issuer's CN." => c.issuer.get(CommonName).map(word_count);
    unit_is_lower_case, NamePattern, "The subject's OU starts with a small letter." =>
        c.field(Unit).map(|unit| unit.starts_with(|first: char| first.is_ascii_lowercase()));
    numeric_values, NamePattern, "Values of C, ST, L, O and OU that are all digits." =>
        c.subject.values().filter(|(field, value)| {
            (*field == Country || is_prose(*field)) && !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
        }).count();
    cn_labels, NamePattern, "Dot-separated parts of the CN." => c.field(CommonName).map(|cn| cn.split('.').count());
    cn_suffix, NamePattern, "How the CN ends: 0 no host name, 1 address, 2 internal, 3 unknown, 4 com, net or org, 5 country, 6 other public." =>
        c.common_name.as_ref().map(|host| host.suffix() as usize);
    cn_is_www, NamePattern, "The CN starts with www or a wildcard." =>
        c.field(CommonName).map(|cn| cn.starts_with("www.") || cn.starts_with("*."));
    cn_mixed_case, NamePattern, "The CN has both capitals and small letters." =>
        c.field(CommonName).map(|cn| cn.bytes().any(|b| b.is_ascii_uppercase()) && cn.bytes().any(|b| b.is_ascii_lowercase()));
    repeated_values, RepeatedValues, "The most subject attributes that share one value." => most_repeated(c);
    email_from_unit, DerivedFields, "The email address is OU@CN." =>
        c.field(Email).map(|email| email.split_once('@').is_some_and(|(user, host)| {
            Some(user) == c.field(Unit) && Some(host) == c.field(CommonName)
        }));
    cn_from_organization, NamePattern, "The CN holds the start of the O's first word." => cn_from_organization(c);
    organization_surprise, MadeUpWords, "How unlike ordinary words the O is, in sixteenths of a bit a letter." =>
        surprise(c, Organization);
    unit_surprise, MadeUpWords, "How unlike ordinary words the OU is." => surprise(c, Unit);
    locality_surprise, MadeUpWords, "How unlike ordinary words the L is." => surprise(c, Locality);
    state_surprise, MadeUpWords, "How unlike ordinary words the ST is." => surprise(c, State);
    cn_surprise, MadeUpWords, "How unlike ordinary words the CN is." => surprise(c, CommonName);
    unknown_words, MadeUpWords, "Words in ST, L, O and OU of either name that ordinary names do not use." =>
        prose(c).flat_map(lexicon::words).filter(|word| !c.lexicon.knows(word)).count();
    known_words, NamePattern, "Words in the subject's O, OU and CN that ordinary names use." =>
        [Organization, Unit, CommonName].iter().filter_map(|&field| c.field(field))
            .flat_map(lexicon::words).filter(|word| c.lexicon.knows(word)).count();
    case_flips, MadeUpWords, "Capitals that follow a small letter in ST, L, O and OU." =>
        pairs(c, |a, b| a.is_ascii_lowercase() && b.is_ascii_uppercase());
    digits_in_words, MadeUpWords, "Places in ST, L, O and OU where a digit and a letter meet." =>
        pairs(c, |a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && a.is_ascii_digit() != b.is_ascii_digit());
    tool_words, ToolWords, "Values of either name that an attack tool writes." =>
        c.all_values().filter(|(_, value)| c.lexicon.is(value, Phrase::Tool)).count();
    unfilled_values, UnfilledPrompts, "Subject values that are the default of an OpenSSL prompt." => phrases(c, Phrase::Unfilled);
    tutorial_values, TutorialName, "Subject values from a tutorial that malware copied." => phrases(c, Phrase::Tutorial);
    brand_organization, FamousBrand, "The O or CN starts with a much-imitated brand." =>
        [Organization, CommonName].iter().filter_map(|&field| c.field(field)).any(|value| {
            // A host name that starts with a brand, as mail and proxy servers' do, claims nothing.
            value.split([' ', ',']).next().is_some_and(|first| c.lexicon.is(first, Phrase::Brand))
        });
    brand_domain, FamousBrand, "The CN is under a much-imitated brand's domain." =>
        c.common_name.as_ref().is_some_and(|host| host.is_public() && c.lexicon.is(host.split().owner, Phrase::Brand));
    public_ca_name, PublicCaName, "The issuer's O starts with a public CA's name." =>
        c.issuer.get(Organization).and_then(|name| name.split([' ', ',']).next())
            .is_some_and(|first| c.lexicon.is(first, Phrase::PublicCa));
}

/// The fields that people fill with words.
fn is_prose(field: Field) -> bool {
    matches!(field, State | Locality | Organization | Unit)
}

fn prose<'a>(subject: &'a Subject<'_>) -> impl Iterator<Item = &'a str> {
    subject.all_values().filter(|(field, _)| is_prose(*field)).map(|(_, value)| value)
}

fn pairs(subject: &Subject<'_>, wanted: impl Fn(u8, u8) -> bool) -> usize {
    let count = |value: &str| value.as_bytes().windows(2).filter(|pair| wanted(pair[0], pair[1])).count();
    prose(subject).map(count).sum()
}

fn phrases(subject: &Subject<'_>, kind: Phrase) -> usize {
    subject.subject.values().filter(|(_, value)| subject.lexicon.is(value, kind)).count()
}

fn surprise(subject: &Subject<'_>, field: Field) -> Option<usize> {
    subject.lexicon.surprise(subject.field(field)?)
}

fn word_count(value: &str) -> usize {
    value.split_ascii_whitespace().count()
}

fn most_repeated(subject: &Subject<'_>) -> Option<usize> {
    let values =
        subject.subject.values().take(COMPARED).map(|(_, value)| value).filter(|value| !value.is_empty());
    values.clone().map(|value| values.clone().filter(|other| *other == value).count()).max()
}

fn cn_from_organization(subject: &Subject<'_>) -> Option<bool> {
    let start = &lexicon::words(subject.field(Organization)?).next()?[..4];
    let common_name = subject.common_name.as_ref()?.as_str().as_bytes();
    Some(common_name.windows(start.len()).any(|part| part.eq_ignore_ascii_case(start)))
}
