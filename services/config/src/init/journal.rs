//! What was taken from each client's file, kept beside deedlog's config so that it can be put back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plan::real_path;
use crate::ConfigError;
use crate::source::Source;

pub(super) struct Journal {
    pub(super) path: PathBuf,
    records: BTreeMap<String, Record>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// The file's bytes before the first change, in base64.
    original: String,
    /// Its text after that change. Absent once there has been a second.
    written: Option<String>,
    /// The name of the entry that was added for deedlog.
    pub(super) added: Option<String>,
    pub(super) moves: Vec<Move>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Move {
    /// Where it stood in the client's file, its name there, and its text.
    pub(super) list: Vec<String>,
    pub(super) name: String,
    pub(super) text: String,
    /// Its name in deedlog's config.
    pub(super) to: String,
    /// What was put there. Absent where the user had written that entry.
    pub(super) placed: Option<Value>,
}

impl Journal {
    pub(super) fn read(config: &Path) -> Result<Self, ConfigError> {
        let path = config.with_extension("init.json");
        let records = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        Ok(Self { records: records.map_err(ConfigError::of_file(&path))?, path })
    }

    pub(super) fn note(
        &mut self,
        client: &Source,
        written: String,
        added: Option<String>,
        moves: Vec<Move>,
    ) -> Result<(), ConfigError> {
        if let Some(record) = self.records.get_mut(&key(&client.path)) {
            record
                .moves
                .retain(|old| moves.iter().all(|new| (&new.name, &new.to) != (&old.name, &old.to)));
            record.moves.extend(moves);
            (record.written, record.added) = (None, added.or(record.added.take()));
            return Ok(());
        }
        let original = BASE64_STANDARD
            .encode(fs::read(&client.path).map_err(ConfigError::of_file(&client.path))?);
        self.records
            .insert(key(&client.path), Record { original, written: Some(written), added, moves });
        Ok(())
    }

    pub(super) fn take(&mut self, client: &Path) -> Option<Record> {
        self.records.remove(&key(client))
    }

    /// A move, from any client, to this name in deedlog's config.
    pub(super) fn move_to(&self, name: &str) -> Option<&Move> {
        self.records.values().flat_map(|record| &record.moves).find(|moved| moved.to == name)
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(&self.records).expect("its keys are strings")
    }
}

impl Record {
    /// The file's first bytes, where nobody has edited it since.
    pub(super) fn original_for(&self, text: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD
            .decode(&self.original)
            .ok()
            .filter(|_| self.written.as_deref() == Some(text))
    }
}

impl Move {
    pub(super) fn list(&self) -> Vec<&str> {
        self.list.iter().map(String::as_str).collect()
    }
}

fn key(client: &Path) -> String {
    real_path(client).display().to_string()
}
