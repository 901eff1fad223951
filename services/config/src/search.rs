//! The `search` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// A Hugging Face model, or a folder that holds one. Without it, search goes by words alone.
    pub model: Option<String>,
    /// The folders that `search_docs` searches.
    pub docs: Vec<PathBuf>,
}

impl Search {
    /// The model that `deedlog init` offers.
    pub const USUAL_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
}
