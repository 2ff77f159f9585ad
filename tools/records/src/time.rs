//! Times as logs and spreadsheets write them.

use jiff::{
    SignedDuration,
    civil::{DateTime, date},
    fmt::{strtime, temporal::Pieces},
};
use leafscore_capture::{Micros, SECOND};

/// The end of the year 9999 in seconds. A larger number counts milliseconds.
const LAST_SECOND: f64 = 253_402_300_799.0;
const UNAMBIGUOUS_DATES: [&str; 4] = ["%Y/%m/%d", "%d %b %Y", "%b %d, %Y", "%d.%m.%Y"];
const OPENSSL: &str = "%b %d %H:%M:%S %Y";

pub fn from_number(number: f64) -> Micros {
    (number * if number.abs() > LAST_SECOND { 1e3 } else { 1e6 }).round() as Micros
}

/// A time without a zone is in UTC.
pub fn parse(text: &str) -> Result<Micros, String> {
    let since_1970 = |time: DateTime| time.duration_since(date(1970, 1, 1).at(0, 0, 0, 0));
    let bare = text.trim().trim_end_matches(" GMT").trim_end_matches(" UTC");
    let duration = if let Ok(pieces) = Pieces::parse(bare) {
        let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
        since_1970(pieces.date().to_datetime(pieces.time().unwrap_or_default()))
            - SignedDuration::from_secs(offset.into())
    } else if let Some(number) = bare.parse::<f64>().ok().filter(|number| number.is_finite()) {
        return Ok(from_number(number));
    } else {
        let formats = UNAMBIGUOUS_DATES
            .iter()
            .flat_map(|date| ["", " %H:%M", " %H:%M:%S%.f"].map(|time| format!("{date}{time}")));
        let time = formats.chain([OPENSSL.into()]).find_map(|format| {
            strtime::parse(format, bare).ok()?.to_datetime().ok().filter(|time| time.year() > 99)
        });
        since_1970(
            time.ok_or_else(|| format!("the date {text:?} is ambiguous or unknown: write it as YYYY-MM-DD"))?,
        )
    };
    Ok(duration.as_micros() as Micros)
}

pub fn seconds(time: Micros) -> i64 {
    time.div_euclid(SECOND)
}
