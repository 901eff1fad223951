//! A sentence-transformers model of the BERT family, on the CPU: texts in, unit vectors out.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use rayon::prelude::*;
use serde_json::Value;
use tokenizers::{Encoding, Tokenizer, TruncationDirection};

use crate::files::{CONFIG, POOLING, TOKENIZER, WEIGHTS};
use crate::{ModelError, workers};

/// A longer text gets a vector for each window, since one vector would blur what it says.
const WINDOW_TOKENS: usize = 126;
const OVERLAP_TOKENS: usize = 16;
/// More than a memory or a section can hold. The rest of a tool's description counts by its words.
const MAX_TEXT_CHARS: usize = 24_000;
const MAX_QUERY_WINDOWS: usize = 4;
const BATCH_TOKENS: usize = 512;
const PAGE_BYTES: usize = 12_000;
/// What a stop word weighs in a query, where the rarest word weighs 1.
const LEAST_WEIGHT: f32 = 0.02;
/// Models differ in how close they put texts that have nothing in common. These find that out.
const UNRELATED: [&str; 4] = [
    "Rain is expected tomorrow.",
    "Compile the source code.",
    "She plays the violin.",
    "Invoices are taxed.",
];

pub struct Encoder {
    name: String,
    fingerprint: [u8; 32],
    tokenizer: Tokenizer,
    bert: BertModel,
    /// Whether a text's vector is that of its first token, and not the mean of all.
    pools_by_first: bool,
    unrelated_cosine: f32,
}

/// The vectors of one text.
pub struct Embedded {
    /// The encoder's fingerprint.
    pub model: [u8; 32],
    pub windows: Vec<Vec<f32>>,
}

/// The vector of a query.
pub struct Probe {
    pub vector: Vec<f32>,
    unrelated_cosine: f32,
}

impl Probe {
    /// 0 for an unrelated text and 1 for the same, whatever the model.
    pub fn likeness(&self, cosine: f32) -> f32 {
        (cosine - self.unrelated_cosine) / (1.0 - self.unrelated_cosine)
    }
}

impl Encoder {
    /// The first of `texts`, and their keys: as many as [`Encoder::embed`] takes about a second for.
    pub fn page(texts: impl IntoIterator<Item = (u64, String)>) -> (Vec<u64>, Vec<String>) {
        let mut page = Vec::new();
        let mut bytes = 0;
        for (key, text) in texts {
            bytes += text.len();
            page.push((key, text));
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        page.into_iter().unzip()
    }

    pub(crate) fn load(name: &str, folder: &Path) -> Result<Self> {
        let mut hasher = blake3::Hasher::new();
        let mut read = |file: &str| {
            let bytes = fs::read(folder.join(file));
            let bytes = bytes.with_context(|| format!("cannot read its {file}"))?;
            hasher.update(&bytes);
            Ok::<_, Error>(bytes)
        };
        let bad = |file: &str| format!("its {file} is not valid");
        let config: Value = serde_json::from_slice(&read(CONFIG)?).context(bad(CONFIG))?;
        let family = &config["model_type"];
        ensure!(family == "bert", "its model_type is {family}, and only \"bert\" is supported");
        let config: Config = serde_json::from_value(config).context(bad(CONFIG))?;
        let pooling: Value = match folder.join(POOLING).exists() {
            true => serde_json::from_slice(&read(POOLING)?).context(bad(POOLING))?,
            false => Value::Null,
        };
        let mut tokenizer =
            Tokenizer::from_bytes(read(TOKENIZER)?).map_err(Error::msg).context(bad(TOKENIZER))?;
        // Its own truncation stops reading after the first window.
        tokenizer.with_padding(None).with_truncation(None).map_err(Error::msg)?;
        let bert = VarBuilder::from_buffered_safetensors(read(WEIGHTS)?, DType::F32, &Device::Cpu)
            .and_then(|weights| BertModel::load(weights, &config))
            .context(bad(WEIGHTS))?;
        let mut encoder = Self {
            name: name.to_owned(),
            fingerprint: hasher.finalize().into(),
            tokenizer,
            bert,
            pools_by_first: pooling["pooling_mode_cls_token"] == true
                || pooling["pooling_mode"] == "cls",
            unrelated_cosine: 0.0,
        };
        encoder.unrelated_cosine = encoder.mean_cosine(&UNRELATED)?;
        ensure!(encoder.unrelated_cosine < 0.999, "it gives all texts the same vector");
        Ok(encoder)
    }

    /// It changes with any of the model's files.
    pub fn fingerprint(&self) -> &[u8; 32] {
        &self.fingerprint
    }

    /// The vectors of each text, made on threads of low priority.
    pub async fn embed(self: &Arc<Self>, texts: Vec<String>) -> Result<Vec<Embedded>, ModelError> {
        let encoder = Arc::clone(self);
        let embedded = workers::run(move || encoder.embed_here(&texts)).await;
        embedded.map_err(|cause| ModelError::failed(&self.name, &cause))
    }

    /// Each token counts by the `rarity` of its word. With a plain mean, a name that stands in
    /// half of the texts would count as much as the word that the question is about.
    pub fn probe(&self, query: &str, rarity: impl Fn(&str) -> f32) -> Result<Probe, ModelError> {
        let pooled = || {
            let mut tokens = Vec::new();
            let mut weights = Vec::new();
            for window in self.windows(query)?.iter().take(MAX_QUERY_WINDOWS) {
                let weigh = |word: &Option<u32>| {
                    let span = word.and_then(|word| window.word_to_chars(word, 0));
                    let word = span.and_then(|(start, end)| query.get(start..end));
                    LEAST_WEIGHT + word.map_or(0.0, &rarity)
                };
                weights.extend(window.get_word_ids().iter().map(weigh));
                // Within the pool, this thread does not sleep and wake at each product of matrices.
                tokens.push(rayon::scope(|_| self.tokens(&[window]))?.squeeze(0)?);
            }
            self.pool(&Tensor::cat(&tokens, 0)?, weights)
        };
        let vector = pooled().map_err(|cause| ModelError::failed(&self.name, &cause))?;
        Ok(Probe { vector, unrelated_cosine: self.unrelated_cosine })
    }

    fn embed_here(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Embedded>> {
        let mut windows = Vec::new();
        for (at, text) in texts.iter().enumerate() {
            windows.extend(self.windows(text.as_ref())?.into_iter().map(|window| (at, window)));
        }
        // Windows of one length share a pass, and need no padding.
        windows.sort_by_key(|(_, window)| window.len());
        let batches: Vec<_> = windows
            .chunk_by(|a, b| a.1.len() == b.1.len())
            .flat_map(|alike| alike.chunks(BATCH_TOKENS / alike[0].1.len().max(1)))
            .collect();
        let embed = |batch: &[(usize, Encoding)]| -> Result<Vec<Vec<f32>>> {
            let tokens = self.tokens(&Vec::from_iter(batch.iter().map(|(_, window)| window)))?;
            let pool = |row| self.pool(&tokens.get(row)?, vec![1.0; batch[0].1.len()]);
            (0..batch.len()).map(pool).collect()
        };
        let vectors = batches.into_par_iter().map(embed).collect::<Result<Vec<_>>>()?;
        let empty = |_| Embedded { model: self.fingerprint, windows: Vec::new() };
        let mut embedded: Vec<Embedded> = texts.iter().map(empty).collect();
        for ((at, _), vector) in windows.iter().zip(vectors.into_iter().flatten()) {
            embedded[*at].windows.push(vector);
        }
        Ok(embedded)
    }

    fn windows(&self, text: &str) -> Result<Vec<Encoding>> {
        let end = text.char_indices().nth(MAX_TEXT_CHARS).map_or(text.len(), |(end, _)| end);
        let mut first = self.tokenizer.encode(&text[..end], false).map_err(Error::msg)?;
        first.truncate(WINDOW_TOKENS, OVERLAP_TOKENS, TruncationDirection::Right);
        let rest = first.take_overflowing();
        let mark = |window| self.tokenizer.post_process(window, None, true).map_err(Error::msg);
        std::iter::once(first).chain(rest).map(mark).collect()
    }

    /// A vector for each token of each window.
    fn tokens(&self, windows: &[&Encoding]) -> Result<Tensor> {
        let ids =
            Tensor::new(Vec::from_iter(windows.iter().map(|one| one.get_ids())), &Device::Cpu)?;
        Ok(self.bert.forward(&ids, &ids.zeros_like()?, None)?)
    }

    fn pool(&self, tokens: &Tensor, mut weights: Vec<f32>) -> Result<Vec<f32>> {
        if self.pools_by_first {
            weights.iter_mut().skip(1).for_each(|weight| *weight = 0.0);
        }
        let sum = Tensor::new(weights, &Device::Cpu)?.unsqueeze(0)?.matmul(tokens)?;
        Ok(sum.broadcast_div(&sum.norm()?)?.squeeze(0)?.to_vec1()?)
    }

    fn mean_cosine(&self, texts: &[&str]) -> Result<f32> {
        let embedded = self.embed_here(texts)?.into_iter().flat_map(|text| text.windows);
        let vectors = Tensor::new(Vec::from_iter(embedded), &Device::Cpu)?;
        let count = texts.len() as f32;
        let sum = vectors.matmul(&vectors.t()?)?.sum_all()?;
        // Less each text with itself.
        Ok((sum.to_scalar::<f32>()? - count) / (count * (count - 1.0)))
    }
}
