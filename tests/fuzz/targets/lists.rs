//! Allow-lists, blocklists, the published lists, and analysts' labels.
#![no_main]

use leafscore_engine::{Settings, files::Loader, lists::Lists};
use std::sync::LazyLock;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    // An allow-list may name files, and must name none outside its own folder here.
    let may_name_a_file = has_ca(text);
    let text: Vec<u8> = text.iter().copied().filter(|&byte| byte != b'/' || !may_name_a_file).collect();
    let (path, mut loader) = (FOLDER.path().join("list"), Loader::default());
    std::fs::write(&path, &text).unwrap();
    let mut settings = Settings::default();
    for name in ["allow-list", "blocklist", "sslbl", "ja3-list", "ca-scores"] {
        settings.set(name, &path.to_string_lossy()).unwrap();
    }
    Lists::load(&settings, None, &mut loader);
    _ = leafscore_input::labels::read(&path);
    assert!(
        loader
            .problems
            .iter()
            .all(|problem| problem.line.is_none_or(|line| (1..=text.len() + 1).contains(&line)))
    );
});

fn has_ca(text: &[u8]) -> bool {
    text.starts_with(b"\xff\xfe")
        || text.starts_with(b"\xfe\xff")
        || text.windows(2).any(|pair| pair.eq_ignore_ascii_case(b"ca"))
}
