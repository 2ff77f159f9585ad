//! Times as logs and spreadsheets write them.

use crate::{
    capture::{Micros, SECOND},
    problem::Problem,
};
use jiff::{
    SignedDuration,
    civil::{DateTime, date},
    fmt::{strtime, temporal::Pieces},
};

/// The end of the year 9999 in seconds. A larger number counts a smaller unit.
const LAST_SECOND: f64 = 253_402_300_799.0;
const UNAMBIGUOUS_DATES: [&str; 6] =
    ["%Y/%m/%d", "%d %b %Y", "%b %d, %Y", "%d.%m.%Y", "%d-%b-%Y", "%Y-%m-%d"];
/// Kibana's is the last.
const TIMES: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M:%S %p", " @ %H:%M:%S%.f"];
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// The years 1954 to 9999 as a spreadsheet counts days. As seconds they are January 1970.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 20_000.0..2_958_466.0;
const OPENSSL: &str = "%b %d %H:%M:%S %Y";

/// Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by size.
pub fn from_number(number: f64) -> Micros {
    let scale = [1e6, 1e3, 1.0].into_iter().find(|scale| number.abs() * scale <= (LAST_SECOND + 1.0) * 1e6);
    (number * scale.unwrap_or(1e-3)).round() as Micros
}

/// A time without a zone is in UTC.
pub fn parse(text: &str) -> Result<Micros, Problem> {
    if let Some(time) = as_suricata_writes(text.as_bytes()) {
        return Ok(time);
    }
    let text = text.trim();
    let since_1970 = |time: DateTime| time.duration_since(EPOCH).as_micros() as Micros;
    let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    // Eight digits may be a date.
    if text.as_bytes().get(4) != Some(&b'-')
        && (text.len() != 8 || text.contains('.'))
        && let Some(number) = number(text)
    {
        return match text.bytes().position(|byte| byte == b'E' || byte == b'e') {
            Some(..8) => Err(Problem::Rounded(text.into())),
            // Zeek's six decimals vouch for a time early in 1970, as on a device without a clock.
            _ if SPREADSHEET_DAYS.contains(&number)
                && text.rfind('.').is_none_or(|at| text.len() - at != 7) =>
            {
                Err(Problem::Date(text.into()))
            }
            _ => Ok(from_number(number)),
        };
    }
    let bare = text.strip_suffix(" GMT").or(text.strip_suffix(" UTC")).unwrap_or(text);
    if let Ok(pieces) = Pieces::parse(bare) {
        let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        return Ok(since_1970(local) - SignedDuration::from_secs(offset.into()).as_micros() as Micros);
    }
    let has_decimal_comma = bare.find(',').is_none_or(|at| at > 3) && !bare.contains(['E', 'e']);
    if let Some(number) = number(&bare.replace(',', ".")).filter(|_| has_decimal_comma) {
        return Ok(from_number(number));
    }
    let formats = UNAMBIGUOUS_DATES.iter().flat_map(|date| TIMES.map(|time| format!("{date}{time}")));
    let time = formats.chain([OPENSSL.into()]).find_map(|format| {
        strtime::parse(format, bare).ok()?.to_datetime().ok().filter(|time| time.year() > 99)
    });
    time.map(since_1970).ok_or_else(|| Problem::Date(text.into()))
}

/// `2026-06-01T12:00:00`, perhaps with `.000000+0000`. An event has three, and the general parser
/// took a twelfth of the time of `score`.
fn as_suricata_writes(text: &[u8]) -> Option<Micros> {
    let number = |digits: &[u8]| {
        digits
            .iter()
            .try_fold(0, |sum, &digit| digit.is_ascii_digit().then(|| 10 * sum + i64::from(digit - b'0')))
    };
    let micros = match text.get(19..)? {
        [] => 0,
        [b'.', digits @ .., b'+', b'0', b'0', b'0', b'0'] if digits.len() == 6 => number(digits)?,
        _ => return None,
    };
    let part = |at: usize| number(&text[at..at + 2]).map(|part| part as i8);
    if [text[4], text[7], text[10], text[13], text[16]] != *b"--T::" {
        return None;
    }
    let time =
        DateTime::new(number(&text[..4])? as i16, part(5)?, part(8)?, part(11)?, part(14)?, part(17)?, 0)
            .ok()?;
    Some(time.duration_since(EPOCH).as_secs() * SECOND + micros)
}

/// The year 9999's last day is beyond `jiff::Timestamp`, which is the quicker way.
pub fn civil(seconds: i64) -> Result<DateTime, jiff::Error> {
    let time = jiff::Timestamp::from_second(seconds).map(|time| jiff::tz::Offset::UTC.to_datetime(time));
    time.or_else(|_| EPOCH.checked_add(SignedDuration::from_secs(seconds)))
}

pub fn seconds(time: Micros) -> i64 {
    time.div_euclid(SECOND)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_the_same_moment() {
        for text in [
            "1780315200",
            "1780315200.000000",
            "1780315200,000000",
            "1780315200000",
            "1780315200000000",
            "1780315200000000000",
            "1.7803152e+09",
            "2026-06-01T14:00:00.000000+0200",
            "2026-06-01T12:00:00.000000+0000",
            "2026-06-01T12:00:00",
            "2026-06-01 12:00:00 UTC",
            "Jun 1, 2026 @ 12:00:00.000",
            "Jun  1 12:00:00 2026 GMT",
            "01.06.2026 12:00",
        ] {
            assert_eq!(parse(text), Ok(1_780_315_200 * SECOND), "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_rounded_is_refused() {
        assert!(matches!(parse("01/06/2026"), Err(Problem::Date(_))));
        assert!(matches!(parse("46174.5"), Err(Problem::Date(_))));
        assert_eq!(parse("86400.000000"), Ok(86_400 * SECOND));
        assert!(matches!(parse("1.78E+09"), Err(Problem::Rounded(_))));
    }
}
