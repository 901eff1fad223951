//! The names that the newer steps of a plan mention.

use std::collections::HashSet;

use deedlog_events::undo::Invocation;
use serde_json::Value;

/// A longer text is taken for content, and not for the name of something.
const NAME_BYTES: usize = 1024;

/// Those on one server.
#[derive(Default)]
pub(super) struct Mentions {
    names: HashSet<String>,
    /// The [`parts`] of each.
    parts: HashSet<String>,
}

impl Mentions {
    pub(super) fn add(&mut self, call: &Invocation) {
        for name in names(call) {
            self.names.insert(name.to_owned());
            self.parts.extend(parts(name).map(str::to_owned));
        }
    }

    /// Whether one names the same thing as `read`, a folder above or below it, or another form of its path.
    pub(super) fn bear_on(&self, read: &Invocation) -> bool {
        let is_related =
            |name| self.parts.contains(name) || parts(name).any(|part| self.names.contains(part));
        names(read).into_iter().any(is_related)
    }
}

/// The name itself, and what stands before and after each of its slashes.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    let sides = name.match_indices('/').flat_map(|(at, _)| [&name[..at], &name[at + 1..]]);
    sides.chain([name])
}

/// The short texts among a call's arguments.
fn names(call: &Invocation) -> Vec<&str> {
    let mut names = Vec::new();
    let mut values = Vec::from_iter(call.arguments.values());
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) if (1..=NAME_BYTES).contains(&text.len()) => {
                names.push(text.trim_start_matches("./").trim_end_matches('/'));
            }
            Value::Array(items) => values.extend(items),
            Value::Object(members) => values.extend(members.values()),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}
