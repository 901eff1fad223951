//! The files that keep what a deposed leader synced and never acknowledged.

use std::path::{Path, PathBuf};
use std::{fs, io};

use deedlog_chain::facts;
use deedlog_command::Error;
use deedlog_events::leader::is_claim;
use deedlog_events::time;
use deedlog_store::{CopyError, Detail, Stored, WriteError, write_atomically};
use serde_json::{Map, Value, json};

use super::Erasure;

const TEXT: &str = "content";
/// For content that is not UTF-8.
const HEX: &str = "content_hex";

impl Erasure {
    fn set_aside_dir(&self) -> PathBuf {
        self.ledger.dir().path().join("set-aside")
    }

    /// Writes the entries above the committed mark to a file of JSON Lines, named for the first.
    pub fn set_tail_aside(&self) -> Result<(), CopyError> {
        let tail =
            self.ledger.synced_reader().scan(self.ledger.reader().head().next(), Detail::Content);
        let mut tail = tail.collect::<Result<Vec<_>, _>>()?;
        tail.retain(|stored| !is_claim(&stored.record.kind));
        let Some(first) = tail.first() else { return Ok(()) };
        let name = format!("{}-{:.16}.jsonl", first.record.seq, first.hash.to_string());
        let path = self.set_aside_dir().join(name);
        let written = fs::create_dir_all(self.set_aside_dir())
            .and_then(|()| save(&path, tail.iter().map(line)));
        written.map_err(|source| WriteError::File { path: path.clone(), source })?;
        tracing::warn!(entries = tail.len(), file = %path.display(), "set aside what was never acknowledged");
        Ok(())
    }

    /// Removes the content from every file. No seq of the ledger names these entries, so no erasure
    /// could say which of them it means.
    pub(super) fn erase_set_aside(&self) -> Result<(), Error> {
        let erase = || {
            let files = match fs::read_dir(self.set_aside_dir()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                files => files?,
            };
            files.into_iter().try_for_each(|file| remove_content(&file?.path()))
        };
        erase().map_err(|error| Error::Failed(error.to_string()))
    }
}

fn line(stored: &Stored) -> Value {
    let record = &stored.record;
    let mut line = json!({
        "seq": record.seq,
        "time": time::format(record.time_us),
        "id": record.id,
        "kind": record.kind,
        "stream": record.stream,
        "actor": record.actor,
        "facts": facts::to_json(&record.facts).unwrap_or_default(),
    });
    if let Some(bytes) = stored.content.bytes() {
        match str::from_utf8(bytes) {
            Ok(text) => line[TEXT] = text.into(),
            Err(_) => line[HEX] = hex::encode(bytes).into(),
        }
    }
    line
}

/// A line that cannot be read, as in a file that a crash left half written, goes whole.
fn remove_content(path: &Path) -> io::Result<()> {
    let text = fs::read(path)?;
    let lines = text.split(|byte| *byte == b'\n').filter_map(|line| {
        let mut fields: Map<String, Value> = serde_json::from_slice(line).ok()?;
        fields.retain(|name, _| name != TEXT && name != HEX);
        Some(fields.into())
    });
    save(path, lines)
}

fn save(path: &Path, lines: impl Iterator<Item = Value>) -> io::Result<()> {
    write_atomically(path, lines.map(|line| format!("{line}\n")).collect::<String>().as_bytes())
}
