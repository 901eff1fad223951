//! How `serve` was last called. A background node goes by this, and not by whoever starts it.

use std::path::PathBuf;
use std::{fs, io};

use crate::error::Outcome;
use crate::{Local, PortOptions, ServerError};

const FILE: &str = "serve.json";

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Invocation {
    pub config: Option<PathBuf>,
    #[serde(flatten)]
    pub port: PortOptions,
    pub nats: Option<String>,
    pub signing_key: Option<PathBuf>,
}

impl Invocation {
    pub fn last(local: &Local) -> Self {
        let saved =
            fs::read(local.file(FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let last: Self = saved.unwrap_or_default();
        Self { config: last.config.filter(|path| path.exists()), ..last }
    }

    pub(crate) fn save(&self, local: &Local) -> Outcome {
        let path = local.file(FILE);
        let json = serde_json::to_vec(self).map_err(io::Error::from)?;
        deedlog_store::write_atomically(&path, &json).map_err(ServerError::file(&path))
    }
}
