//! The parts of an entry's content that are text, such as its arguments and its response.

use std::borrow::Cow;
use std::fmt;

use deedlog_events::Facts;
use deedlog_events::call::{IntentDecided, ToolCompleted};
use deedlog_events::files::FilesChanged;
use deedlog_events::undo::{ToolInverse, ToolSnapshot};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::escapes::unescape;

/// The name of the one place of content that has no known parts.
const WHOLE: &str = "content";

#[derive(Default)]
pub(crate) struct Places<'a> {
    pub(crate) texts: Vec<(&'a str, Cow<'a, str>)>,
    /// Whether there is more text, which only the node can open.
    pub(crate) has_sealed: bool,
}

impl<'a> Places<'a> {
    pub(crate) fn of(kind: &str, content: &'a [u8]) -> Self {
        let Some(members) = named_members(kind, content) else {
            return Self { texts: vec![(WHOLE, whole_text(content))], has_sealed: false };
        };
        let mut places = Self::default();
        for (name, json) in members {
            match (kind, name) {
                (ToolSnapshot::KIND, "unmasked") | (ToolInverse::KIND, "sealed") => {
                    places.has_sealed = true
                }
                // These are keys and digests, in which a short text would be found by chance.
                (IntentDecided::KIND, "salt" | "fingerprint" | "call_digest")
                | (ToolCompleted::KIND, "result_key")
                    if is_opaque(json) => {}
                (ToolInverse::KIND, "states") | (FilesChanged::KIND, "exact") => {}
                _ if json == "null" => {}
                _ => places.texts.push((name, json_text(json))),
            }
        }
        places
    }
}

/// Whether it is hex or base64. Another publisher may use the same name for text.
fn is_opaque(json: &str) -> bool {
    json.len() > 32
        && json.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\"".contains(&byte))
}

/// None unless it is an object with names like those of the built-in kinds.
fn named_members<'a>(kind: &str, content: &'a [u8]) -> Option<Vec<(&'a str, &'a str)>> {
    if kind.starts_with("custom.") || kind.starts_with("catalog.") {
        return None;
    }
    let members = serde_json::Deserializer::from_slice(content).deserialize_map(Members).ok()?;
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    members.iter().all(|(name, _)| is_plain(name)).then_some(members)
}

fn whole_text(content: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(content) {
        Ok(json) if serde_json::from_str::<IgnoredAny>(json).is_ok() => json_text(json),
        _ => String::from_utf8_lossy(content),
    }
}

fn json_text(json: &str) -> Cow<'_, str> {
    let string = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unescape(string.unwrap_or(json))
}

/// A map would keep only one of two members with the same name.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(&'a str, &'a str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::new();
        while let Some((name, json)) = map.next_entry::<&str, &RawValue>()? {
            members.push((name, json.get()));
        }
        Ok(members)
    }
}
