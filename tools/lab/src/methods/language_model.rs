//! Sentence embeddings from a pretrained model of the BERT family.

use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, DTYPE};
use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};
use tokenizers::Tokenizer;

/// Four libraries can fail here, and a caller can only pass their words on.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub fn failed(error: Box<dyn std::error::Error + Send + Sync>) -> anyhow::Error {
    anyhow::Error::from_boxed(error).context("the language model failed")
}

/// Real names take a third of this.
const MAX_TOKENS: usize = 128;

pub struct LanguageModel {
    tokenizer: Tokenizer,
    model: BertModel,
}

impl LanguageModel {
    /// From a folder, or else from Hugging Face, once, into the user's cache folder.
    pub fn load(name: &str) -> Result<Self> {
        let read = |file: &str| -> Result<Vec<u8>> {
            let folder = Path::new(name);
            Ok(fs::read(if folder.is_dir() { folder.join(file) } else { download(name, file)? })?)
        };
        let read = |file| read(file).map_err(|error| format!("cannot get {file} of {name}: {error}"));
        let configuration = serde_json::from_slice(&read("config.json")?)
            .map_err(|error| format!("it is not of the BERT family: {error}"))?;
        let mut tokenizer = Tokenizer::from_bytes(read("tokenizer.json")?)?;
        tokenizer.with_padding(None);
        let weights = VarBuilder::from_buffered_safetensors(read("model.safetensors")?, DTYPE, &Device::Cpu)?;
        Ok(Self { tokenizer, model: BertModel::load(weights, &configuration)? })
    }

    /// The mean of the last layer over the text's tokens.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let encoding = self.tokenizer.encode(text, true)?;
        let tokens =
            Tensor::new(&encoding.get_ids()[..encoding.len().min(MAX_TOKENS)], &Device::Cpu)?.unsqueeze(0)?;
        Ok(self.model.forward(&tokens, &tokens.zeros_like()?, None)?.mean(1)?.squeeze(0)?.to_vec1()?)
    }
}

/// The `hf-hub` crate is no use here: it needs headers that some mirrors of the hub do not send.
fn download(name: &str, file: &str) -> Result<PathBuf> {
    let is_word = |word: &str| {
        !word.starts_with('.')
            && !word.is_empty()
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if name.split('/').count() != 2 || !name.split('/').all(is_word) {
        return Err("it is neither a folder nor OWNER/NAME".into());
    }
    let folder = std::env::home_dir().ok_or("there is no home folder")?.join(".cache/leafscore").join(name);
    if !folder.join(file).exists() {
        let hub = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let mut bytes = Vec::new();
        ureq::get(&format!("{hub}/{name}/resolve/main/{file}"))
            .call()?
            .into_reader()
            .read_to_end(&mut bytes)?;
        fs::create_dir_all(&folder)?;
        leafscore_engine::files::write(&folder.join(file), &bytes)?;
    }
    Ok(folder.join(file))
}
