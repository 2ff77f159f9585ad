//! Certificates for tests, from the shapes and from the corpus.

use leafscore_lab::{corpus::Corpus, shapes::Shapes};
use std::sync::LazyLock;

pub static SHAPES: LazyLock<Shapes> = LazyLock::new(|| Shapes::built_in().expect("the built-in shapes load"));

/// A different seed gives a different certificate of the same shape.
pub fn of_shape(name: &str, seed: u64) -> Vec<u8> {
    let shape = SHAPES.get(name).unwrap_or_else(|| panic!("there is no shape {name}"));
    SHAPES.sample(shape, &mut leafscore_lab::rng(seed, name)).expect("the shape is valid")
}

/// From the keys of a shape file.
pub fn mint(recipe: &str) -> Vec<u8> {
    SHAPES.mint(recipe, &mut leafscore_lab::rng(0, recipe)).expect("the recipe is valid")
}

pub fn malicious() -> Vec<u8> {
    of_shape("asyncrat", 0)
}

pub fn suspicious() -> Vec<u8> {
    of_shape("shadowpad", 0)
}

pub fn benign() -> Vec<u8> {
    of_shape("pfsense", 0)
}

/// `None`, after saying so, when the shared material is not there.
pub fn corpus() -> Option<Corpus> {
    Some(Corpus::load(&[crate::programs::shared("corpus")?]).expect("the corpus loads"))
}

pub fn pem(der: &[u8]) -> String {
    use base64::{Engine, prelude::BASE64_STANDARD};
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der))
}
