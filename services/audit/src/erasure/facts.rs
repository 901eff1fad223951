//! The facts that have a text. They cannot be erased, so they are named.

use deedlog_chain::{Record, facts};
use deedlog_text::Query;
use serde_json::Value;

/// The name of the first. A publisher chooses the names of its own facts, so those count as text and are not told.
pub(super) fn fact_with(query: &Query, record: &Record) -> Option<String> {
    let is_custom = record.kind.starts_with("custom.");
    if !is_custom && !query.may_be_in(&texts_of(&record.bytes)) {
        return None;
    }
    let own = [("id", &record.id), ("stream", &record.stream), ("actor", &record.actor)];
    if let Some((name, _)) = own.into_iter().find(|(_, value)| query.is_in(value)) {
        return Some(name.to_owned());
    }
    let facts = facts::to_json(&record.facts).ok()?;
    if is_custom {
        return query.is_in(&format!("{} {facts}", record.kind)).then(|| "facts".to_owned());
    }
    let mut members = facts.as_object()?.iter();
    members.find(|(_, value)| has_text(query, value)).map(|(name, _)| name.clone())
}

/// All strings of a MessagePack value, among other bytes. It is much quicker than decoding that.
fn texts_of(bytes: &[u8]) -> String {
    let mut texts = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        texts += chunk.valid();
        texts.push('|');
    }
    texts
}

/// A built-in kind's numbers are counts and times, and name nobody.
fn has_text(query: &Query, value: &Value) -> bool {
    match value {
        Value::String(text) => query.is_in(text),
        Value::Array(items) => items.iter().any(|item| has_text(query, item)),
        Value::Object(members) => members.values().any(|member| has_text(query, member)),
        _ => false,
    }
}
