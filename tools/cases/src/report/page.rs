//! The page's frame. Its data is JSON, which the script shows only as text.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// The HTML for some blocks, which `page.js` describes.
pub fn page(blocks: &[Value]) -> String {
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
