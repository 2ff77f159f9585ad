//! One self-contained HTML page. Its data is JSON, which the script shows only as text.

mod traffic;

pub use traffic::{Coverage, Traffic, traffic_page};

use base64::{Engine, prelude::BASE64_STANDARD};
use leafscore_lab::evaluate::Table;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// A page of an evaluation's tables, with curves where they have them.
pub fn evaluation(tables: &[Table]) -> String {
    let blocks = tables.iter().flat_map(|table| {
        // Every certificate reaches a score of 0, so a curve that starts lower has none.
        let curves: Vec<_> = table.curves.iter().filter(|(_, shares)| shares.first() > Some(&0.0)).collect();
        let chart = (!curves.is_empty()).then(|| {
            json!({
                "title": format!("{}: the share that reaches each score", table.title),
                "x": "Score", "y": "Certificates with at least this score", "curves": curves,
            })
        });
        let rows =
            json!({"title": table.title, "note": table.method, "columns": table.columns, "rows": table.rows});
        [rows].into_iter().chain(chart)
    });
    page(&Vec::from_iter(blocks))
}

fn page(blocks: &[Value]) -> String {
    let (script, style) = (include_str!("page.js"), include_str!("page.css"));
    let [script_hash, style_hash] = [script, style].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    // With no "<", nothing in the data can end its element.
    let data = serde_json::to_string(blocks).unwrap_or_default().replace('<', "\\u003c");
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
