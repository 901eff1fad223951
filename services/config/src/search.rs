//! The `search` section.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::expand;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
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

    /// Makes every folder absolute. `dir` holds the config file.
    pub(crate) fn resolve(&mut self, dir: &Path) {
        // A variable that is not set stays as it is, for the warning about that folder to show.
        let expanded = |text: &str| {
            let text =
                text.strip_prefix("~/").map_or(text.into(), |rest| format!("${{userHome}}/{rest}"));
            expand::expand(&text, dir).unwrap_or(text)
        };
        let absolute = |text: &str| PathBuf::from_iter(expand::base(dir).join(text).components());
        for folder in &mut self.docs {
            *folder = absolute(&expanded(&folder.to_string_lossy()));
        }
        let model = self.model.as_deref().map(|model| expanded(model.trim()));
        self.model = model.filter(|model| !model.is_empty()).map(|model| {
            let is_folder = model.starts_with('.') || absolute(&model).is_dir();
            if is_folder { absolute(&model).display().to_string() } else { model }
        });
    }
}
