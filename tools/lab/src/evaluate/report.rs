//! Rates with their intervals, and Markdown tables.

use leafscore_core::verdict::{MALICIOUS_FROM, SUSPICIOUS_FROM};
use serde_json::{Value, json};
use std::fmt;

/// The normal quantile for a 95% interval.
const Z: f64 = 1.96;

#[derive(Clone, Copy, Default)]
pub struct Rate {
    pub hits: usize,
    pub total: usize,
}

impl Rate {
    /// From 0 to 1.
    pub fn share(self) -> f64 {
        self.hits as f64 / self.total.max(1) as f64
    }

    /// Wilson's score interval.
    pub fn interval(self) -> (f64, f64) {
        let (share, total) = (self.share(), self.total.max(1) as f64);
        let centre = share + Z * Z / (2.0 * total);
        let spread = Z * (share * (1.0 - share) / total + Z * Z / (4.0 * total * total)).sqrt();
        let scale = 1.0 + Z * Z / total;
        (((centre - spread) / scale).max(0.0), ((centre + spread) / scale).min(1.0))
    }
}

impl FromIterator<bool> for Rate {
    fn from_iter<I: IntoIterator<Item = bool>>(outcomes: I) -> Self {
        let add = |rate: Self, hit| Self { hits: rate.hits + usize::from(hit), total: rate.total + 1 };
        outcomes.into_iter().fold(Self::default(), add)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.total == 0 {
            return out.write_str("-");
        }
        let (low, high) = self.interval();
        let digits = usize::from(high < 0.2) + usize::from(high < 0.02);
        let [share, low, high] = [self.share(), low, high].map(|share| 100.0 * share);
        write!(out, "{share:.digits$}% ({low:.digits$} to {high:.digits$})")
    }
}

#[derive(Default)]
pub struct Scores(pub Vec<u8>);

impl Scores {
    pub fn at_least(&self, from: u8) -> Rate {
        self.0.iter().map(|&score| score >= from).collect()
    }

    /// The malicious, and the suspicious or worse.
    pub fn rates(&self) -> [Rate; 2] {
        [MALICIOUS_FROM, SUSPICIOUS_FROM].map(|from| self.at_least(from))
    }

    /// Cells for [`SCORE_COLUMNS`].
    pub fn cells(&self) -> [String; 3] {
        let [malicious, suspicious] = self.rates();
        [self.0.len().to_string(), malicious.to_string(), suspicious.to_string()]
    }
}

/// The columns of [`Scores::cells`].
pub const SCORE_COLUMNS: [&str; 3] = ["Rows", "Score ≥ 90", "Score ≥ 50"];

/// One table of the report.
#[derive(Default)]
pub struct Table {
    pub title: &'static str,
    pub method: String,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// For some rows, the share that reaches each score from 0 to 100.
    pub curves: Vec<(&'static str, Vec<f64>)>,
}

impl Table {
    /// `first` heads the column of the rows' names.
    pub fn new(title: &'static str, method: &str, first: &'static str, others: &[&'static str]) -> Self {
        Self { title, method: method.into(), columns: [&[first], others].concat(), ..Self::default() }
    }

    pub fn add(&mut self, name: &str, cells: impl IntoIterator<Item: ToString>) {
        let cells = cells.into_iter().map(|cell| cell.to_string());
        // Families and shapes are named by users, and must stay text in Markdown and terminals.
        let is_plain = |letter: char| letter.is_alphanumeric() || " -_.,:%'()".contains(letter);
        self.rows.push([name.replace(|letter| !is_plain(letter), "?")].into_iter().chain(cells).collect());
    }

    /// For a report's page: the table, and its curves where it has them.
    pub fn blocks(&self) -> Vec<Value> {
        let Self { title, method, columns, rows, curves } = self;
        // Every certificate reaches a score of 0, so a curve that starts lower has none.
        let curves: Vec<_> = curves.iter().filter(|(_, shares)| shares.first() > Some(&0.0)).collect();
        let table = json!({"title": title, "note": method, "columns": columns, "rows": rows});
        let chart = json!({
            "title": format!("{title}: the share that reaches each score"),
            "x": "Score", "y": "Certificates with at least this score", "curves": curves,
        });
        if curves.is_empty() { vec![table] } else { vec![table, chart] }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "## {}\n\n{}\n", self.title, self.method)?;
        writeln!(out, "| {} |\n|{}", self.columns.join(" | "), "---|".repeat(self.columns.len()))?;
        self.rows.iter().try_for_each(|row| writeln!(out, "| {} |", row.join(" | ")))
    }
}

/// The chance that a positive outscores a negative.
pub fn area_under_curve(scores: &[f64], labels: &[bool]) -> f64 {
    let of = |wanted| scores.iter().zip(labels).filter(move |pair| *pair.1 == wanted).map(|pair| *pair.0);
    let mut negatives: Vec<f64> = of(false).collect();
    negatives.sort_by(f64::total_cmp);
    let beaten = |score| {
        negatives.partition_point(|&other| other < score) + negatives.partition_point(|&other| other <= score)
    };
    of(true).map(beaten).sum::<usize>() as f64 / (2 * negatives.len() * of(true).count()) as f64
}
