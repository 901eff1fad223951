//! Large, one-way and idempotent results, kept whole and sealed for a day, outside the record.

use crate::{Caller, sealing};
use deedlog_client::proto::GetResultKeyRequest;
use deedlog_client::{Code, Error};
use deedlog_seal::{Key, Sealed};
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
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

    /// Stores a result under a new key, and gives that key wrapped, for the call's outcome to record.
    /// None where it cannot be stored.
    pub(crate) async fn put(
        &self,
        caller: &Caller,
        call_id: &str,
        result: &Value,
    ) -> Option<Sealed> {
        let stored = async {
            let (key, wrapped) =
                sealing::new_key(caller, call_id).await.map_err(io::Error::other)?;
            let json = serde_json::to_vec(&(&caller.principal.name, result))?;
            self.write(call_id, &key.seal(json)).map(|()| wrapped)
        };
        stored.await.inspect_err(|error| tracing::warn!(%error, "cannot store a result")).ok()
    }

    /// A result, for the principal that made the call and nobody else.
    pub(crate) async fn get(&self, caller: &Caller, call_id: &str) -> Result<Option<Value>, Error> {
        let Some(stored) = self.read(call_id) else { return Ok(None) };
        let request = GetResultKeyRequest { call_id: call_id.to_owned() };
        let key = match caller.node.get_result_key(request).await {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            answer => answer?.key,
        };
        let json = match key[..].try_into() {
            Ok(key) => Key::from_bytes(key).open(stored).unwrap_or_default(),
            // Its outcome names no key, so it was stored unsealed.
            Err(_) => stored,
        };
        let found: Option<(String, Value)> = serde_json::from_slice(&json).ok();
        Ok(found.filter(|(owner, _)| *owner == caller.principal.name).map(|(_, result)| result))
    }

    fn write(&self, call_id: &str, sealed: &[u8]) -> io::Result<()> {
        self.sweep();
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(sealed)?;
        file.persist(self.dir.join(call_id))?;
        Ok(())
    }

    fn read(&self, call_id: &str) -> Option<Vec<u8>> {
        let path = self.dir.join(ulid::Ulid::from_string(call_id).ok()?.to_string());
        fs::read(&path).ok().filter(|_| !has_expired(&path))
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
    let shown = PREVIEW_CHARS.min(limit);
    let uri = format!("{URI_PREFIX}{call_id}");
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_previewed_by_its_characters_and_keeps_its_images() {
        let image = json!({ "type": "image", "data": "AAAA" });
        let result = json!({ "content": [reply::text("绿茶".repeat(5)), image] });
        assert_eq!(preview(&result, "c", 10), None);
        let shown = preview(&result, "c", 9).unwrap();
        assert_eq!(shown["structuredContent"]["total_chars"], 10);
        assert_eq!(shown["content"][2], image);
    }
}
