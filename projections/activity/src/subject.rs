//! What a call is about: its command, or its files.

use std::path::Path;

use deedlog_chain::Record;
use deedlog_events::call::{self, Class, DecisionContent};
use deedlog_events::files::{FilesChanged, ListContent, MadeBy};
use deedlog_events::{Facts, content_of};
use deedlog_store::{Detail, ReadError, Reader};
use serde::Deserialize;
use serde_json::Value;

use crate::view::Row;

/// The arguments that say what a call is about. All others are skipped unparsed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Telling {
    command: Value,
    path: Value,
    file_path: Value,
    pattern: Value,
    url: Value,
    query: Value,
    description: Value,
}

pub(crate) struct Subject {
    pub(crate) summary: Option<String>,
    pub(crate) paths: Vec<String>,
    /// Whether the summary is its `command`.
    pub(crate) has_command: bool,
}

impl Subject {
    pub(crate) fn of(call: &DecisionContent) -> Self {
        let telling =
            call.arguments.as_ref().and_then(|json| serde_json::from_str(json.get()).ok());
        let Telling { command, path, file_path, pattern, url, query, description } =
            telling.unwrap_or_default();
        let text = |value: Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let mut paths = call.paths.clone();
        if paths.is_empty() {
            paths.extend([path, file_path].into_iter().filter_map(text));
        }
        let folder = call.folder.as_deref().unwrap_or_default();
        let short = paths.iter().map(|path| within(path, folder));
        let files = (!paths.is_empty()).then(|| short.collect::<Vec<_>>().join(", "));
        // A patch comes as a command too, but names its files.
        let command = text(command).filter(|_| call.paths.is_empty());
        let has_command = command.is_some();
        let summary = match (text(pattern), files) {
            (Some(pattern), Some(files)) => Some(format!("{pattern} in {files}")),
            (pattern, files) => pattern.or(files),
        };
        let summary =
            command.or(summary).or_else(|| [url, query, description].into_iter().find_map(text));
        Self { summary: summary.or_else(|| call.summary.clone()), paths, has_command }
    }
}

/// Relative to `folder`, where it lies in that.
fn within<'a>(path: &'a str, folder: &str) -> &'a str {
    let relative = Path::new(path).strip_prefix(folder).ok().and_then(Path::to_str);
    relative.filter(|relative| !relative.is_empty()).unwrap_or(path)
}

/// Whether one of `paths` is `wanted`, or lies in it. A relative `wanted` may stand in any folder.
pub(crate) fn names(paths: &[String], wanted: &Path) -> bool {
    paths.iter().any(|path| Path::new(path).ancestors().any(|around| around.ends_with(wanted)))
}

/// Whether it lists what a call changed, and not what an undo of it did.
pub(crate) fn is_own_list(record: &Record) -> bool {
    FilesChanged::of(record).is_some_and(|list| list.by == MadeBy::Call)
}

/// The files that a call is on record as having changed.
pub(crate) fn changed_files(ledger: &Reader, row: &Row) -> Result<Vec<String>, ReadError> {
    let mut paths = Vec::new();
    if row.class == Some(Class::Read) {
        return Ok(paths);
    }
    let seqs = ledger.stream(&call::stream(&row.id), row.seq.next(), usize::MAX)?;
    for seq in seqs.into_iter().filter(|seq| Some(*seq) != row.outcome_seq) {
        let entry = ledger.get(seq, Detail::Content)?;
        let content =
            is_own_list(&entry.record).then(|| content_of::<ListContent>(&entry)).flatten();
        paths.extend(content.into_iter().flat_map(|content| content.files).map(|file| file.path));
    }
    Ok(paths)
}
