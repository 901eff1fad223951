//! The end of a transcript that is being written, for what a client's hooks leave unsaid.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::thread;
use std::time::Duration;

use deedlog_events::call::Outcome;
use deedlog_events::origin::Client;

use super::conversation::Item;
use crate::call::{Call, End};
use crate::json;

const NEAR_BYTES: u64 = 128 * 1024;
const FAR_BYTES: u64 = 8 * 1024 * 1024;
/// The client writes its transcript in another task than the one that runs the hook.
const WRITER_WAIT: Duration = Duration::from_millis(25);

/// How the call with this id ended.
pub(crate) fn end_of(client: Client, path: &Path, id: &str) -> Option<End> {
    for (bytes, wait) in
        [(NEAR_BYTES, Duration::ZERO), (FAR_BYTES, Duration::ZERO), (FAR_BYTES, WRITER_WAIT)]
    {
        thread::sleep(wait);
        let calls = ended_calls(client, path, bytes, id).ok()?;
        if let Some(call) = calls.into_iter().rfind(|call| call.id == id) {
            return call.end;
        }
    }
    None
}

/// The latest calls whose ends are known, newest first. Of those that look alike, only the last counts.
pub(crate) fn latest_calls(client: Client, path: &Path) -> Vec<Call> {
    let mut calls = ended_calls(client, path, FAR_BYTES, "").unwrap_or_default();
    calls.sort_by_key(|call| std::cmp::Reverse((call.occurred_us, call.occurrence)));
    let mut seen = HashSet::new();
    calls.retain(|call| seen.insert(call.likeness()) && is_known(call));
    calls
}

fn is_known(call: &Call) -> bool {
    call.end.as_ref().is_some_and(|end| end.status != Outcome::Unknown)
}

/// Those in the last `bytes`, by the lines that hold `text`. With no text, the unfinished too.
fn ended_calls(client: Client, path: &Path, bytes: u64, text: &str) -> io::Result<Vec<Call>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
    let mut tail = Vec::with_capacity(bytes as usize);
    file.take(2 * bytes).read_to_end(&mut tail)?;
    let (mut conversation, add) = super::open(client, path);
    for line in String::from_utf8_lossy(&tail).lines().filter(|line| line.contains(text)) {
        json::parse(line).into_iter().for_each(|record| _ = add(&mut conversation, record.into()));
    }
    if text.is_empty() {
        conversation.finish();
    }
    let calls = conversation
        .items
        .into_iter()
        .filter_map(|(_, item)| if let Item::Call(call) = item { Some(*call) } else { None });
    Ok(calls.collect())
}
