//! Values from the wire, as they stand in a finding.

/// Characters of a value that are quoted.
const MAX_QUOTED: usize = 64;

/// Text from the wire, cut short and with nothing in it that a terminal would act on.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(MAX_QUOTED + 5);
    quoted.push('"');
    for letter in text.chars().take(MAX_QUOTED) {
        if matches!(letter, ' '..='~') && !matches!(letter, '"' | '\\') {
            quoted.push(letter)
        } else {
            quoted.extend(letter.escape_debug())
        }
    }
    quoted + if text.chars().nth(MAX_QUOTED).is_some() { "...\"" } else { "\"" }
}

pub fn thousands(number: i64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", thousands(number / 1000), number % 1000)
    }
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
