//! What the names say: their form, their relations, and what the lexicon makes of them.

use super::{Subject, declaration::features};
use crate::{
    lexicon::{self, Phrase, ToolWord},
    x509::{Field, Field::*},
};

features! { CERTIFICATE: Certificate, Leafscore, |c|
    country_length, Names, NamePattern, "Bytes in the subject's C." => c.field(Country).map(str::len);
    state_length, Names, NamePattern, "Bytes in the subject's ST." => c.field(State).map(str::len);
    locality_length, Names, NamePattern, "Bytes in the subject's L." => c.field(Locality).map(str::len);
    organization_length, Names, NamePattern, "Bytes in the subject's O." => c.field(Organization).map(str::len);
    unit_length, Names, NamePattern, "Bytes in the subject's OU." => c.field(Unit).map(str::len);
    organization_words, Names, NamePattern, "Words in the subject's O." => c.field(Organization).map(word_count);
    issuer_cn_words, Names, NamePattern, "Words in the issuer's CN." => c.issuer.get(CommonName).map(word_count);
    unit_is_lower_case, Names, NamePattern, "The subject's OU starts with a small letter." =>
        c.field(Unit).map(|unit| unit.starts_with(|first: char| first.is_ascii_lowercase()));
    numeric_values, Names, NamePattern, "Values of C, ST, L, O and OU that are all digits." =>
        c.subject.values().filter(|(field, value)| {
            (*field == Country || is_prose(*field)) && !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
        }).count();
    cn_labels, Names, NamePattern, "Dot-separated parts of the CN." => c.field(CommonName).map(|cn| cn.split('.').count());
    cn_suffix, Names, NamePattern, "How the CN ends: 0 no host name, 1 address, 2 internal, 3 unknown, 4 com, net or org, 5 country, 6 other public." =>
        c.common_name.as_ref().map(|host| host.suffix() as usize);
    cn_is_www, Names, NamePattern, "The CN starts with www or a wildcard." =>
        c.field(CommonName).map(|cn| cn.starts_with("www.") || cn.starts_with("*."));
    cn_mixed_case, Names, NamePattern, "The CN has both capitals and small letters." =>
        c.field(CommonName).map(|cn| cn.bytes().any(|b| b.is_ascii_uppercase()) && cn.bytes().any(|b| b.is_ascii_lowercase()));
    repeated_values, Names, RepeatedValues, "The most subject attributes that share one value." => super::junk::most_repeated(&c.subject).map(|most| most.0);
    email_from_unit, WholeNames, DerivedFields, "The email address is OU@CN." =>
        c.field(Email).map(|email| email.split_once('@').is_some_and(|(user, host)| {
            Some(user) == c.field(Unit) && Some(host) == c.field(CommonName)
        }));
    cn_from_organization, Names, NamePattern, "The CN holds the start of the O's first word." => cn_from_organization(c);
    organization_surprise, Names, MadeUpWords, "How unlike ordinary words the O is, in sixteenths of a bit a letter." =>
        surprise(c, Organization);
    unit_surprise, Names, MadeUpWords, "How unlike ordinary words the OU is." => surprise(c, Unit);
    locality_surprise, Names, MadeUpWords, "How unlike ordinary words the L is." => surprise(c, Locality);
    state_surprise, Names, MadeUpWords, "How unlike ordinary words the ST is." => surprise(c, State);
    cn_surprise, Names, MadeUpWords, "How unlike ordinary words the CN is." => surprise(c, CommonName);
    unknown_words, Names, MadeUpWords, "Words in ST, L, O and OU of either name that ordinary names do not use." =>
        prose(c).flat_map(lexicon::words).filter(|word| !c.lexicon.knows(word)).count();
    known_words, Names, NamePattern, "Words in the subject's O, OU and CN that ordinary names use." =>
        [Organization, Unit, CommonName].iter().filter_map(|&field| c.field(field))
            .flat_map(lexicon::words).filter(|word| c.lexicon.knows(word)).count();
    case_flips, Names, MadeUpWords, "Capitals that follow a small letter in ST, L, O and OU." =>
        pairs(c, |a, b| a.is_ascii_lowercase() && b.is_ascii_uppercase());
    digits_in_words, Names, MadeUpWords, "Places in ST, L, O and OU where a digit and a letter meet." =>
        pairs(c, |a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && a.is_ascii_digit() != b.is_ascii_digit());
    tool_words, Names, ToolWords, "Values of either name that an attack tool writes." =>
        c.all_values().filter(|(_, value)| c.lexicon.is(value, Phrase::Tool)).count();
    tool_fields, Names, ToolWords, "Values of either name that begin with what an attack tool writes in that very field." =>
        c.all_values().filter_map(|(field, value)| c.lexicon.tool_word(field, value)).count();
    tool_names, Names, ToolWords, "Those of `tool_fields` that no ordinary name would hold." =>
        c.all_values().filter(|(field, value)| c.lexicon.tool_word(*field, value) >= Some(ToolWord::Coined)).count();
    tool_whole_name, Names, ToolWords, "The subject is one value, which is an attack tool's whole name." =>
        matches!(&c.subject.attributes[..], [only] if c.lexicon.tool_word(only.field, &only.value) == Some(ToolWord::WholeName));
    unfilled_values, Names, UnfilledPrompts, "Subject values that are the default of an OpenSSL prompt." => phrases(c, Phrase::Unfilled);
    tutorial_values, Names, TutorialName, "Subject values from a tutorial that malware copied." => phrases(c, Phrase::Tutorial);
    brand_organization, Names, FamousBrand, "The O or CN starts with a much-imitated brand." =>
        [Organization, CommonName].iter().filter_map(|&field| c.field(field)).any(|value| {
            // A host name that starts with a brand, as mail and proxy servers' do, claims nothing.
            value.split([' ', ',']).next().is_some_and(|first| c.lexicon.is(first, Phrase::Brand))
        });
    brand_domain, Names, FamousBrand, "The CN is under a much-imitated brand's domain." =>
        c.common_name.as_ref().is_some_and(|host| host.is_public() && c.lexicon.is(host.split().owner, Phrase::Brand));
    public_ca_name, Names, PublicCaName, "The issuer's O starts with a public CA's name." => c.names_public_ca();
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

fn cn_from_organization(subject: &Subject<'_>) -> Option<bool> {
    let start = &lexicon::words(subject.field(Organization)?).next()?[..4];
    let common_name = subject.common_name.as_ref()?.as_str().as_bytes();
    Some(common_name.windows(start.len()).any(|part| part.eq_ignore_ascii_case(start)))
}
