//! What `init` did to the coding agents' files, kept beside deedlog's config so that it can be undone exactly.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::ConfigError;
use crate::init::Plan;
use crate::source::Source;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    #[serde(skip)]
    path: PathBuf,
    files: BTreeMap<PathBuf, Changed>,
    /// The name of the entry for deedlog that was added to each file.
    pub(super) servers: BTreeMap<PathBuf, String>,
    /// Those that were made for new files.
    folders: BTreeSet<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Changed {
    /// Its bytes before the first change, in base64. Absent where there was no file.
    original: Option<String>,
    /// The digest of what was last written. Absent once somebody else has edited it in between.
    written: Option<String>,
}

/// Where the key of a team's ledger is kept for the hooks.
pub(super) fn key_file(config: &Path) -> PathBuf {
    config.with_extension("hooks.key")
}

impl Record {
    pub(super) fn read(config: &Path) -> Result<Self, ConfigError> {
        let path = config.with_extension("agents.json");
        let record = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let record = record.map_err(ConfigError::of_file(&path))?;
        Ok(Self { path, ..record })
    }

    /// The files that were changed, and are not put back yet.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// That `file` is to get this text.
    pub(super) fn note(&mut self, file: &Source, text: &str) -> Result<(), ConfigError> {
        let missing = file.path.ancestors().skip(1).take_while(|folder| !folder.exists());
        self.folders.extend(missing.map(Path::to_owned));
        if let Some(changed) = self.files.get_mut(&file.path) {
            changed.written = changed.is_untouched(file).then(|| digest(text));
            return Ok(());
        }
        let bytes = file.path.exists().then(|| fs::read(&file.path)).transpose();
        let original = bytes
            .map_err(ConfigError::of_file(&file.path))?
            .map(|bytes| BASE64_STANDARD.encode(bytes));
        self.files.insert(file.path.clone(), Changed { original, written: Some(digest(text)) });
        Ok(())
    }

    /// `text` is the file with deedlog's entries taken out. Where nobody has edited it, it gets its very bytes back.
    pub(super) fn put_back(
        &mut self,
        plan: &mut Plan,
        file: &Source,
        text: String,
        is_last_step: bool,
    ) -> Result<(), ConfigError> {
        let after = Source::new(&file.path, text)?;
        if !is_last_step && after.text != file.text {
            self.note(file, &after.text)?;
        }
        let changed = is_last_step.then(|| self.files.remove(&file.path)).flatten();
        let original =
            changed.as_ref().and_then(|it| BASE64_STANDARD.decode(it.original.as_ref()?).ok());
        match (changed, original) {
            _ if after.text == file.text => {}
            (Some(changed), Some(bytes)) if changed.is_untouched(file) => {
                plan.restore(file, bytes)?
            }
            (Some(changed), None) if changed.is_untouched(file) || says_nothing(&after) => {
                plan.delete(file)
            }
            _ => plan.rewrite(file, after.text),
        }
        Ok(())
    }

    /// deedlog's own config goes only where `init` made it, and it has no setting.
    pub(super) fn put_back_own(
        &mut self,
        plan: &mut Plan,
        config: &Path,
    ) -> Result<(), ConfigError> {
        let was_made = self.files.remove(config).is_some_and(|changed| changed.original.is_none());
        if let Some(file) = Source::read_or_empty(config)
            .ok()
            .filter(|file| was_made && config.exists() && says_nothing(file))
        {
            plan.delete(&file);
        }
        plan.write_privately(&key_file(config), None);
        Ok(())
    }

    /// Once it has nothing to tell, it goes, with the folders that it made and that are empty.
    pub(super) fn keep(&self, plan: &mut Plan) {
        let is_empty = self.files.is_empty() && self.servers.is_empty();
        let bytes =
            (!is_empty).then(|| serde_json::to_vec_pretty(self).expect("its keys are strings"));
        plan.write_privately(&self.path, bytes);
        if is_empty {
            plan.remove_if_empty(self.folders.iter().rev().cloned());
        }
    }
}

impl Changed {
    fn is_untouched(&self, file: &Source) -> bool {
        self.written == Some(digest(&file.text))
    }
}

fn says_nothing(file: &Source) -> bool {
    let is_idle = |(key, value): (&String, &Value)| {
        key == "version" || value.as_object().is_some_and(|it| it.is_empty())
    };
    !file.text.contains(['/', '#'])
        && file.root.as_object().is_none_or(|members| members.iter().all(is_idle))
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
