//! Sentence embeddings from a pretrained model of the BERT family.

use anyhow::{Context, Error, Result};
use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, DTYPE};
use std::{fs, path::Path};
use tokenizers::Tokenizer;

/// Real names take a third of this.
const MAX_TOKENS: usize = 128;

pub struct LanguageModel {
    tokenizer: Tokenizer,
    model: BertModel,
}

impl LanguageModel {
    /// From a folder, or else from Hugging Face through its usual cache.
    pub fn load(name: &str) -> Result<Self> {
        let read = |file: &str| -> Result<Vec<u8>> {
            let path = match Path::new(name).is_dir() {
                true => Path::new(name).join(file),
                false => hf_hub::api::sync::ApiBuilder::from_env().build()?.model(name.into()).get(file)?,
            };
            Ok(fs::read(path)?)
        };
        let read =
            |file| read(file).with_context(|| format!("cannot get {file} of the language model {name}"));
        let configuration = serde_json::from_slice(&read("config.json")?)
            .context("the language model is not of the BERT family")?;
        let mut tokenizer = Tokenizer::from_bytes(read("tokenizer.json")?).map_err(Error::msg)?;
        tokenizer.with_padding(None);
        let weights = VarBuilder::from_buffered_safetensors(read("model.safetensors")?, DTYPE, &Device::Cpu)?;
        Ok(Self { tokenizer, model: BertModel::load(weights, &configuration)? })
    }

    /// The mean of the last layer over the text's tokens.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let encoding = self.tokenizer.encode(text, true).map_err(Error::msg)?;
        let tokens =
            Tensor::new(&encoding.get_ids()[..encoding.len().min(MAX_TOKENS)], &Device::Cpu)?.unsqueeze(0)?;
        Ok(self.model.forward(&tokens, &tokens.zeros_like()?, None)?.mean(1)?.squeeze(0)?.to_vec1()?)
    }
}
