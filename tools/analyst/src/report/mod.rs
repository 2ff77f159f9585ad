//! One self-contained HTML page. Its data is JSON, which the script shows only as text.

use crate::{Inventory, cluster};
use base64::{Engine, prelude::BASE64_STANDARD};
use leafscore_capture::{Micros, SECOND};
use leafscore_core::{Hidden, Level, Verdict};
use leafscore_records::{Record, Scorer};
use leafscore_train::evaluate::Table;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

/// Rows of the main table. The worst are kept.
const MOST_ROWS: usize = 250_000;
const TIMELINE_STEPS: usize = 120;

/// Gathers what a page about traffic shows.
#[derive(Default)]
pub struct Traffic {
    pub inventory: Inventory,
    levels: [u64; Level::ALL.len()],
    hidden: [u64; Hidden::ALL.len()],
    /// Connections of each level, in steps of two to the power of `step_bits` seconds.
    timeline: BTreeMap<i64, [u64; Level::ALL.len()]>,
    step_bits: u32,
}

impl Traffic {
    pub fn add(&mut self, scorer: &Scorer, record: &Record<'_>, verdict: &Verdict) {
        self.inventory.add(scorer, record, verdict);
        self.levels[verdict.level() as usize] += record.count;
        verdict.hidden.inspect(|&why| self.hidden[why as usize] += record.count);
        let Some(second) = record.seconds() else { return };
        self.timeline.entry(second >> self.step_bits).or_default()[verdict.level() as usize] += record.count;
        let span = |timeline: &BTreeMap<i64, _>| {
            timeline
                .keys()
                .next_back()
                .zip(timeline.keys().next())
                .map_or(0, |(last, first)| last.abs_diff(*first))
        };
        while span(&self.timeline) >= TIMELINE_STEPS as u64 {
            self.step_bits += 1;
            for (step, counts) in std::mem::take(&mut self.timeline) {
                self.timeline
                    .entry(step >> 1)
                    .or_default()
                    .iter_mut()
                    .zip(counts)
                    .for_each(|(sum, count)| *sum += count);
            }
        }
    }

    pub fn page(&self) -> anyhow::Result<String> {
        let specimens = &self.inventory.specimens;
        let total: u64 = self.levels.iter().sum();
        let hidden = 100.0 * self.hidden.iter().sum::<u64>() as f64 / total.max(1) as f64;
        let figures = json!([
            ["connections", total],
            ["certificates", specimens.len()],
            ["malicious", self.levels[Level::Malicious as usize]],
            ["suspicious", self.levels[Level::Suspicious as usize]],
            ["hidden", format!("{hidden:.0}%")],
        ]);

        let mut worst: Vec<_> = specimens.iter().collect();
        worst.sort_by_key(|specimen| {
            std::cmp::Reverse((specimen.verdict.allowed.is_none(), specimen.verdict.score, specimen.count))
        });
        let rows = worst.iter().take(MOST_ROWS).map(|specimen| {
            let verdict = &specimen.verdict;
            let servers =
                specimen.servers.iter().map(ToString::to_string).chain(specimen.names.iter().cloned());
            let why = verdict
                .family
                .map(|family| family.to_string())
                .into_iter()
                .chain(verdict.reasons.iter().map(|reason| format!("• {}", reason.words())));
            let level = if verdict.allowed.is_some() { "allowed" } else { verdict.level().code() };
            let [servers, why] = [servers.collect::<Vec<_>>(), why.collect()].map(|lines| lines.join("\n"));
            json!([
                verdict.score,
                level,
                servers,
                specimen.subject,
                why,
                specimen.count,
                time(specimen.last),
                specimen.id
            ])
        });
        let columns = [
            "Score",
            "Verdict",
            "Servers",
            "Subject",
            "Why",
            "Connections",
            "Last seen (UTC)",
            "Certificate",
        ];
        let note = if worst.len() > MOST_ROWS {
            format!("The worst {MOST_ROWS} certificates.")
        } else {
            String::new()
        };

        let mut histogram = [[0u64; Level::ALL.len()]; 10];
        for verdict in specimens.iter().map(|specimen| &specimen.verdict) {
            histogram[usize::from(verdict.score.unwrap_or(0) / 10).min(9)][verdict.level() as usize] += 1;
        }
        let histogram =
            histogram.iter().zip(0..).map(|(counts, tenth)| json!([format!("{}+", 10 * tenth), counts]));
        let steps = self
            .timeline
            .keys()
            .next()
            .zip(self.timeline.keys().next_back())
            .into_iter()
            .flat_map(|(&first, &last)| first..=last);
        let timeline = steps.map(|step| {
            json!([
                time(Some((step << self.step_bits).saturating_mul(SECOND))),
                self.timeline.get(&step).copied().unwrap_or_default()
            ])
        });
        let causes = Hidden::CODES.iter().zip(self.hidden).map(|(code, count)| json!([code, [count]]));

        let clusters =
            if specimens.is_empty() { Vec::new() } else { cluster::cluster(&self.inventory, None)? };
        let clusters = clusters.iter().map(|cluster| {
            let highest = cluster.members.iter().map(|&place| specimens[place].verdict.score).max();
            json!([
                cluster.members.len(),
                highest,
                cluster.shares.join("\n"),
                specimens[cluster.members[0]].subject
            ])
        });
        Ok(page(&[
            json!({"figures": figures}),
            json!({"title": "Servers, the worst first", "note": note, "columns": columns, "rows": Vec::from_iter(rows)}),
            json!({"title": "Certificates by score", "series": Level::CODES, "bars": Vec::from_iter(histogram)}),
            json!({"title": "Connections over time", "series": Level::CODES, "bars": Vec::from_iter(timeline)}),
            json!({"title": "Connections with a hidden certificate", "series": ["unscored"], "bars": Vec::from_iter(causes)}),
            json!({"title": "Clusters", "columns": ["Certificates", "Highest score", "What they share", "A typical subject"], "rows": Vec::from_iter(clusters)}),
        ]))
    }
}

/// A page of an evaluation's tables, with curves where they have them.
pub fn evaluation(tables: &[Table]) -> String {
    let blocks = tables.iter().flat_map(|table| {
        let curves = (!table.curves.is_empty()).then(|| json!({"title": format!("{}: the share that reaches each score", table.title), "curves": table.curves}));
        [json!({"title": table.title, "note": table.method, "columns": table.columns, "rows": table.rows})].into_iter().chain(curves)
    });
    page(&Vec::from_iter(blocks))
}

fn time(time: Option<Micros>) -> String {
    time.and_then(|time| jiff::Timestamp::from_microsecond(time).ok())
        .map(|time| time.strftime("%F %T").to_string())
        .unwrap_or_default()
}

fn page(blocks: &[Value]) -> String {
    let (script, style) = (include_str!("page.js"), include_str!("page.css"));
    let [script_hash, style_hash] = [script, style].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    // With no "<", nothing in the data can end its element.
    let data = Value::from(blocks).to_string().replace('<', "\\u003c");
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'">
<title>leafscore report</title>
<style>{style}</style>
<h1>leafscore report</h1>
<script id="data" type="application/json">{data}</script>
<script type="module">{script}</script>
"#
    )
}
