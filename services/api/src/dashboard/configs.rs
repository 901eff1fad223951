//! The configs that the owner has opened the dashboard with. A background node runs under another.

use std::path::PathBuf;

use deedlog_command::Error;
use deedlog_config::{Config, Usage};
use parking_lot::Mutex;

const MOST_KEPT: usize = 16;

#[derive(Clone, PartialEq)]
struct Source {
    path: PathBuf,
    /// Says which project's servers belong to it.
    folder: PathBuf,
}

/// The newest first. Each is read afresh when it is needed, as a command would read it.
#[derive(Default)]
pub(crate) struct Configs(Mutex<Vec<Source>>);

impl Source {
    fn load(&self) -> Result<Config, Error> {
        if self.path.exists() && !self.path.is_file() {
            return Err(Error::Invalid(format!("{} is no plain file", self.path.display())));
        }
        let usage = Usage::new(std::env::home_dir(), self.folder.clone());
        Config::load_or_default(&self.path, &usage)
            .map_err(|error| Error::Invalid(error.to_string()))
    }
}

impl Configs {
    pub(crate) fn add(&self, path: PathBuf, folder: PathBuf) -> Result<Config, Error> {
        if !path.is_absolute() || !folder.is_absolute() {
            return Err(Error::Invalid("path and folder must be absolute".into()));
        }
        let source = Source { path, folder };
        let config = source.load()?;
        let mut sources = self.0.lock();
        sources.retain(|known| *known != source);
        sources.insert(0, source);
        sources.truncate(MOST_KEPT);
        Ok(config)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Those that can still be read.
    pub(crate) fn load(&self) -> Vec<Config> {
        let sources = self.0.lock().clone();
        let loaded = sources.iter().map(Source::load);
        loaded
            .flat_map(|config| {
                config.inspect_err(|error| tracing::warn!(%error, "a config is left out"))
            })
            .collect()
    }
}
