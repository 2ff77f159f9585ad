//! What people type into keytool or OpenSSL when no one is meant to read it.

use super::declaration::features;
use crate::{
    lexicon::Phrase,
    x509::{Field, Name},
};

/// Attributes compared with one another. Real names have fewer.
const COMPARED: usize = 12;
const KEY_ROWS: [&[u8]; 5] =
    [b"1234567890", b"qwertyuiop", b"asdfghjkl", b"zxcvbnm", b"abcdefghijklmnopqrstuvwxyz"];

features! { CERTIFICATE: Certificate, Leafscore, |c|
    keyboard_runs, Names, MadeUpWords, "Subject values that are a run of neighbouring keys, or one key repeated." =>
        c.subject.values().filter(|(_, value)| is_keyboard_run(value)).count();
    placeholder_values, Names, NamePattern, "Subject values such as `test` or `none`." =>
        c.subject.values().filter(|(_, value)| c.lexicon.is(value, Phrase::Placeholder)).count();
    short_values, Names, NamePattern, "Values of L, O, OU and CN that have one or two characters." =>
        c.subject.values().filter(|(field, value)| {
            (Field::Locality..=Field::CommonName).contains(field) && (1..=2).contains(&value.len())
        }).count();
}

/// Such as `asdf`, `sdfsdf`, `123` or `xxx`: nearly every key lies beside the one before it.
pub(crate) fn is_keyboard_run(value: &str) -> bool {
    let keys = value.as_bytes();
    let is_along = |row: &[u8]| {
        let place = |key: u8| row.iter().position(|&other| other == key.to_ascii_lowercase());
        let steps = keys.windows(2).map(|pair| Some(place(pair[0])?.abs_diff(place(pair[1])?)));
        steps
            .map(|step| step.map(|step| usize::from(step > 1)))
            .sum::<Option<usize>>()
            .is_some_and(|jumps| jumps * 4 < keys.len() - 1)
    };
    (3..=32).contains(&keys.len()) && KEY_ROWS.into_iter().any(is_along)
}

/// The value that most attributes share, and their number.
pub(crate) fn most_repeated<'a>(name: &'a Name<'_>) -> Option<(usize, &'a str)> {
    let values = name.values().take(COMPARED).map(|(_, value)| value).filter(|value| !value.is_empty());
    values.clone().map(|value| (values.clone().filter(|other| *other == value).count(), value)).max()
}

#[cfg(test)]
mod tests {
    #[test]
    fn runs_are_told_from_words() {
        assert!(["asdf", "SDFSDF", "qwerty", "123", "xxx", "abc"].into_iter().all(super::is_keyboard_run));
        assert!(
            !["Dallas", "Europe", "IT", "root", "Berlin", "2024"].into_iter().any(super::is_keyboard_run)
        );
    }
}
