//! The parts of the docs, and the schema, that derive from declarations in the code.
//! Run the tests with `UPDATE=1` to rewrite them.

use leafscore_core::{
    Reason,
    features::{self, Origin},
    verdict::{FIELDS, MAX_REASONS, ValueKind},
};
use leafscore_engine::{Counter, SETTINGS};
use leafscore_tests::programs::{Scratch, built, root, succeed, text};
use serde_json::{Map, json};
use std::{fs, sync::Mutex};

#[track_caller]
fn keep_current(path: &str, rewrite: impl FnOnce(&str) -> String) {
    // Several tests rewrite parts of one page.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let old = fs::read_to_string(root().join(path)).unwrap_or_default();
    let new = rewrite(&old);
    if std::env::var_os("UPDATE").is_some() {
        return fs::write(root().join(path), new).unwrap();
    }
    assert!(old == new, "{path} is out of date: run the tests with UPDATE=1");
}

/// Replaces what stands between `<!-- name -->` and `<!-- end -->`.
fn fill(page: &str, name: &str, content: &str) -> String {
    let mark = format!("<!-- {name} -->\n");
    let (before, rest) = page.split_once(&mark).unwrap_or_else(|| panic!("there is no {mark}"));
    format!("{before}{mark}{content}<!-- end -->{}", rest.split_once("<!-- end -->").unwrap().1)
}

fn table(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rule = "---|".repeat(header.split('|').count());
    format!("| {header} |\n|{rule}\n")
        + &rows.into_iter().map(|row| format!("| {row} |\n")).collect::<String>()
}

#[test]
fn fields_reasons_settings_and_counters_are_documented() {
    keep_current("docs/reference.md", |page| {
        let fields = FIELDS.iter().map(|field| match field.kind {
            ValueKind::OneOf(codes) => {
                format!("`{}` | {} One of `{}`.", field.name, field.meaning, codes.join("`, `"))
            }
            _ => format!("`{}` | {}", field.name, field.meaning),
        });
        let page = fill(page, "fields", &table("Field | Meaning", fields));
        fill(
            &page,
            "reasons",
            &table(
                "Code | Meaning",
                Reason::ALL.iter().map(|reason| format!("`{}` | {}", reason.code(), reason.words())),
            ),
        )
    });
    keep_current("docs/reference.md", |page| {
        let counters =
            Counter::ALL.iter().map(|counter| format!("`{}` | {}", counter.name(), counter.meaning()));
        fill(page, "counters", &table("Counter | Meaning", counters))
    });
    keep_current("docs/tuning.md", |page| {
        let settings = SETTINGS.map(|(name, meaning)| format!("`{name}` | {meaning}"));
        fill(page, "settings", &table("Setting | Meaning", settings))
    });
}

#[test]
fn features_are_documented() {
    let model = leafscore_core::Model::from_bytes(leafscore_engine::EMBEDDED_MODEL).unwrap();
    keep_current("docs/reference.md", |page| {
        [("imda", Origin::Imda), ("fidelis", Origin::Fidelis), ("ours", Origin::Leafscore)].iter().fold(
            page.into(),
            |page: String, (name, origin)| {
                let rows = features::all()
                    .iter()
                    .enumerate()
                    .filter(|(_, feature)| feature.origin == *origin)
                    .map(|(place, feature)| {
                        let reason = model
                            .selection
                            .places()
                            .any(|used| used == place)
                            .then(|| format!("`{}`", feature.reason.code()));
                        format!("`{}` | {} | {}", feature.name, feature.meaning, reason.unwrap_or_default())
                    });
                fill(&page, name, &table("Feature | Meaning | Reason, if the model uses it", rows))
            },
        )
    });
}

#[test]
fn the_schema_follows_the_fields() {
    let property = |field: &leafscore_core::verdict::VerdictField| {
        let mut property = match field.kind {
            ValueKind::Number => json!({"type": "integer", "minimum": 0, "maximum": 100}),
            ValueKind::Count => json!({"type": "integer", "minimum": 0}),
            ValueKind::Text => json!({"type": "string"}),
            ValueKind::Hash => json!({"type": "string", "pattern": "^[0-9a-f]{40}$"}),
            ValueKind::OneOf(codes) => json!({"enum": codes}),
            ValueKind::ListOf([]) => json!({"type": "array", "items": {"type": "string"}}),
            ValueKind::ListOf(codes) => {
                json!({"type": "array", "items": {"enum": codes}, "maxItems": MAX_REASONS})
            }
        };
        property["description"] = field.meaning.into();
        (field.name.to_owned(), property)
    };
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The leafscore object of an EVE record",
        "type": "object",
        "properties": FIELDS.iter().map(property).collect::<Map<_, _>>(),
        "required": ["verdict", "model"],
        "additionalProperties": false,
    });
    keep_current("rules/leafscore.schema.json", |_| format!("{schema:#}\n"));
}

#[test]
fn zeeks_record_and_settings_follow_the_declarations() {
    let types = include_str!("../../plugin/zeek/scripts/types.zeek");
    let logged: Vec<_> = types
        .lines()
        .filter(|line| line.ends_with("&log;"))
        .map(|line| line.trim().trim_end_matches(" &optional &log;"))
        .collect();
    let declared = FIELDS.iter().map(|field| match field.kind {
        ValueKind::Number | ValueKind::Count => format!("{}: count", field.name),
        ValueKind::ListOf(_) => format!("{}: vector of string", field.name),
        _ => format!("{}: string", field.name),
    });
    assert_eq!(logged, declared.chain(["ja3: string".into(), "ja4: string".into()]).collect::<Vec<_>>());
    assert!(
        SETTINGS
            .iter()
            .all(|(name, _)| include_str!("../../scripts/main.zeek").contains(&format!("\"{name}\"")))
    );
}

#[test]
fn the_investigation_runs_as_written() {
    let scratch = Scratch::default();
    scratch.write("examples/sample.pcap", include_bytes!("../../examples/sample.pcap"));
    let blocks = include_str!("../../docs/investigate.md").split("```sh\n").skip(1);
    let script: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let script = format!("leafscore() {{ \"$0\" \"$@\"; }}\n{script}");
    let output = succeed(scratch.command("sh").args(["-ec", &script]).arg(built("leafscore")));
    assert!(text(&output.stdout).contains("Subject  CN=AsyncRAT Server"));
    assert!(["case.html", "case.csv"].iter().all(|file| text(&scratch.read(file)).contains("CobaltStrike")));
}

#[test]
fn the_evaluation_is_of_the_embedded_models() {
    for model in [leafscore_engine::EMBEDDED_MODEL, leafscore_engine::FIELDS_MODEL] {
        let id = leafscore_core::Model::from_bytes(model).unwrap().id;
        assert!(include_str!("../../docs/evaluation.md").contains(id.as_str()), "evaluate {id}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| root().join(name));
    for page in pages.filter(|path| path.extension().is_some_and(|ending| ending == "md")).chain(others) {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = link.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let as_anchor = |line: &str| {
                let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                title.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
            };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && as_anchor(line) == anchor)
            };
            assert!(
                link.starts_with("https:") || target.exists() && (anchor.is_empty() || has_heading()),
                "{page:?}: {link}"
            );
        }
    }
}

#[test]
fn the_examples_are_the_real_ones() {
    keep_current("docs/development.md", |page| {
        fill(page, "example", &format!("```c\n{}```\n", include_str!("../../ffi/examples/score.c")))
    });
    let flagged = |by: &str| {
        let mut triage =
            Scratch::default().leafscore(&["triage", "--format", "table", "--min-score", "50", "--by", by]);
        let table = text(&succeed(triage.current_dir(root()).arg("examples/sample.pcap")).stdout);
        let (first, last) = (table.find("FIRST").unwrap(), table.find("LAST").unwrap());
        let rows: String =
            table.lines().map(|line| format!("{}{}\n", &line[..first], &line[2 * last - first..])).collect();
        format!("```\n{rows}```\n")
    };
    keep_current("README.md", |page| {
        fill(&fill(page, "sample", &flagged("server")), "infected", &flagged("client"))
    });
}
