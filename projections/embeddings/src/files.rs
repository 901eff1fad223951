//! The files of a model.

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
/// A model may lack this one.
pub(crate) const POOLING: &str = "1_Pooling/config.json";
