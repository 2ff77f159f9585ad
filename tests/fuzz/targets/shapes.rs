//! Shape files and their templates.
#![no_main]

use leafscore_core::x509::Certificate;
use leafscore_lab::shapes::Shapes;
use std::sync::LazyLock;

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| Shapes::built_in().unwrap());

libfuzzer_sys::fuzz_target!(|recipe: &str| {
    if let Ok(der) = SHAPES.mint(recipe, &mut leafscore_lab::rng(0, recipe)) {
        assert!(Certificate::parse(&der).is_some());
    }
});
