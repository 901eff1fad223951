//! Large, one-way and idempotent results, kept whole and unmasked for a day, outside the record.

use std::fs::{self, DirBuilder};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::reply;

pub(crate) const URI_PREFIX: &str = "deedlog://results/";
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const SWEEP_EVERY: Duration = Duration::from_secs(60 * 60);
const PREVIEW_CHARS: usize = 2000;

pub(crate) struct Results {
    pub(crate) dir: PathBuf,
    swept: Mutex<Option<Instant>>,
}

impl Results {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir, swept: Mutex::new(None) }
    }

    pub(crate) fn put(&self, call_id: &str, principal: &str, result: &Value) -> io::Result<()> {
        self.sweep();
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(&self.dir)?);
        serde_json::to_writer(&mut file, &(principal, result))?;
        file.flush()?;
        file.into_inner()?.persist(self.dir.join(call_id))?;
        Ok(())
    }

    /// A result, for the principal that made the call and nobody else.
    pub(crate) fn get(&self, call_id: &str, principal: &str) -> Option<Value> {
        let path = self.dir.join(ulid::Ulid::from_string(call_id).ok()?.to_string());
        let (owner, result): (String, Value) =
            serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        (owner == principal && !has_expired(&path)).then_some(result)
    }

    pub(crate) fn sweep(&self) {
        let mut swept = self.swept.lock();
        if swept.is_none_or(|at| at.elapsed() >= SWEEP_EVERY) {
            *swept = Some(Instant::now());
            let files =
                fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|file| file.path());
            files.filter(|path| has_expired(path)).for_each(|path| drop(fs::remove_file(path)));
        }
    }
}

fn has_expired(path: &Path) -> bool {
    let age = fs::metadata(path).and_then(|file| file.modified()).map(|written| written.elapsed());
    matches!(age, Ok(Ok(age)) if age > KEPT_FOR)
}

/// What `read_result` pages through: the texts, one after another, or else the structured content.
pub(crate) fn readable_text(result: &Value) -> String {
    let text: String = reply::texts(result).collect();
    result.get("structuredContent").filter(|_| text.is_empty()).map_or(text, Value::to_string)
}

/// A short stand-in for a result whose text is over `limit` characters. Images and audio stay whole.
pub(crate) fn preview(result: &Value, call_id: &str, limit: usize) -> Option<Value> {
    if limit == 0
        || reply::texts(result).map(str::len).sum::<usize>() <= limit
            && reply::texts(result).next().is_some()
    {
        return None;
    }
    let text = readable_text(result);
    let total_chars = text.chars().count();
    if total_chars <= limit {
        return None;
    }
    let (shown, uri) = (PREVIEW_CHARS.min(limit), format!("{URI_PREFIX}{call_id}"));
    let start: String = text.chars().take(shown).collect();
    let how = format!(
        "[The first {shown} of {total_chars} characters. For the rest, call read_result (or, through call_tool, deedlog:read_result) with call_id {call_id} and offset {shown}, or read {uri}]"
    );
    let link = json!({ "type": "resource_link", "uri": uri, "name": "Full result", "mimeType": "text/plain", "size": text.len() });
    let others = result["content"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|block| reply::text_of(block).is_none());
    let content: Vec<Value> = [reply::text(format!("{start}\n\n{how}")), link]
        .into_iter()
        .chain(others.cloned())
        .collect();
    let structured = json!({ "preview": start, "call_id": call_id, "uri": uri, "total_chars": total_chars, "note": how });
    Some(
        json!({ "content": content, "structuredContent": structured, "isError": result["isError"] == true }),
    )
}
