//! The names that Tor makes up for its hellos: `www.`, 4 to 25 random letters and digits, and `.com`.

pub const MAKER: &str = "Tor";

/// How much likelier than words the letters must be, as a natural logarithm: about 1,000 to 1.
const CONVINCING: f32 = 7.0;

fn label(name: &str) -> Option<&str> {
    let label = name.strip_prefix("www.")?.strip_suffix(".com")?;
    let is_plain = label.bytes().all(|letter| letter.is_ascii_lowercase() || letter.is_ascii_digit());
    (is_plain && (4..=25).contains(&label.len())).then_some(label)
}

/// Tor uses a name once, though two sensors may both log it.
pub fn could_be_made_up(name: &str, connections: u64) -> bool {
    connections <= 2 && label(name).is_some()
}

/// Whether the names that one address was asked by are random letters rather than words.
pub fn are_random(names: &[Box<str>]) -> bool {
    // One in 32 against each letter's share of English.
    let surprise = |letter: u8| match letter {
        b'e' | b't' | b'a' | b'o' | b'i' | b'n' | b's' | b'r' => -0.9,
        b'l' | b'c' | b'd' | b'h' | b'm' | b'u' | b'p' | b'g' | b'b' => 0.0,
        b'f' | b'y' | b'w' | b'k' | b'v' => 0.9,
        _ => 2.3,
    };
    // Sites put numbers before and after their words.
    let inner = names
        .iter()
        .filter_map(|name| Some(label(name)?.trim_matches(|letter: char| letter.is_ascii_digit())));
    inner.flat_map(str::bytes).map(surprise).sum::<f32>() >= CONVINCING
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_names_are_told_from_sites() {
        let are_random =
            |names: &[&str]| are_random(&names.iter().map(|&name| name.into()).collect::<Vec<_>>());
        assert!(are_random(&["www.q3xk7fjw2mzv.com"]));
        assert!(are_random(&["www.k5ra.com", "www.ue4jmbd.com", "www.wyx2o.com"]));
        assert!(are_random(&["www.k01x9fb8j.com"]));
        for site in [
            "www.google.com",
            "www.jquery.com",
            "www.office365.com",
            "www.12306.com",
            "www.buzzfeed.com",
            "q3xk7fjw2mzv.com",
        ] {
            assert!(!are_random(&[site]), "{site}");
        }
    }
}
