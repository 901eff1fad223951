//! What can still be read of a message that is not valid JSON.

use std::sync::LazyLock;

use deedlog_events::without_half_characters;
use regex::{Captures, Regex};
use rmcp::model::RequestId;

/// How much of each end of a message is searched for its id.
pub(super) const END_BYTES: usize = 4096;

const SCALAR: &str = r#"(?:"(?:[^"\\]|\\.)*"|[-\w.]+)"#;

static STRING_OR_NON_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"("(?:[^"\\]|\\.)*")|-?Infinity|NaN"#));
static CONTROL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\x00-\x1f]"));

/// Only scalars stand between a message's id and one of its ends, so no `id` within its body matches.
static ID_PLACES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let member = format!(r#"\s*"\w+"\s*:\s*{SCALAR}\s*"#);
    let id = format!(r#"\s*"id"\s*:\s*({SCALAR})\s*"#);
    [
        pattern(&format!(r"^\s*\{{(?:{member},)*?{id}[,}}]")),
        pattern(&format!(
            r#"(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*|[}}\]]\s*),{id}(?:,{member})*\}}\s*$"#
        )),
    ]
});

static KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:(result|error)|method)"\s*:"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// With U+FFFD for what is no character, null for what is no number, and control characters escaped.
pub(crate) fn repair(message: &[u8]) -> String {
    let text = without_half_characters(&String::from_utf8_lossy(message));
    let escape = |found: &Captures<'_>| format!("\\u{:04x}", found[0].as_bytes()[0]);
    let mend = |found: &Captures<'_>| match found.get(1) {
        Some(string) => CONTROL.replace_all(string.as_str(), escape).into_owned(),
        None => "null".to_owned(),
    };
    STRING_OR_NON_NUMBER.replace_all(&text, mend).into_owned()
}

/// The id of a message that cannot be parsed, or of which only the ends are there.
pub(crate) fn id_in(message: &[u8]) -> Option<RequestId> {
    let head = &message[..message.len().min(END_BYTES)];
    let tail = &message[message.len().saturating_sub(END_BYTES)..];
    ID_PLACES.iter().zip([head, tail]).find_map(|(place, end)| {
        serde_json::from_str(&place.captures(&String::from_utf8_lossy(end))?[1]).ok()
    })
}

/// Whether such a message answers a request, by whichever member comes first.
pub(crate) fn is_reply(message: &[u8]) -> bool {
    let head = String::from_utf8_lossy(&message[..message.len().min(END_BYTES)]);
    KIND.captures(&head).is_some_and(|found| found.get(1).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repair_changes_only_what_json_cannot_say() {
        let damaged = b"[NaN,-Infinity,\"NaN \\\\ud83d \\ud83d \\ud83d\\ude00 \xff \t\"]";
        let repaired: serde_json::Value = serde_json::from_str(&repair(damaged)).expect("JSON");
        assert_eq!(
            repaired,
            serde_json::json!([null, null, "NaN \\ud83d \u{fffd} 😀 \u{fffd} \t"])
        );
    }

    #[test]
    fn an_id_is_the_messages_own() {
        let id = |text: &str| id_in(text.as_bytes()).map(|id| id.to_string());
        assert_eq!(id(r#"{"jsonrpc":"2.0","id":7,"result":{"id":8,"#), Some("7".into()));
        assert_eq!(id(r#"{"result":{"id":8,?},"jsonrpc":"2.0","id":"a"}"#), Some("a".into()));
        assert_eq!(id(r#"{"result":{"id":8,?}, "id": 9, "jsonrpc": "2.0"}"#), Some("9".into()));
        assert_eq!(id(r#"{"result":{"name":"x","id":8}"#), None);
    }
}
