//! An evaluation's tables as the blocks of a report's page.

use crate::evaluate::Table;
use serde_json::{Value, json};

/// Each table, with its curves where it has them.
pub fn blocks(tables: &[Table]) -> Vec<Value> {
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
    blocks.collect()
}
