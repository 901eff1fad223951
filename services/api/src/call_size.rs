//! Bounds a call from another machine before it is parsed. A JSON value can take two bytes of text
//! and hundreds in memory, so the limit on bytes alone would let one call take gigabytes.

use std::ops::AddAssign;

use deedlog_gateway::MAX_MESSAGE_BYTES;
use tonic::Status;

pub(crate) const MAX_VALUES: usize = 500_000;
/// The members of a call whose text the gateway parses as JSON.
const JSON_TEXT_KEYS: [&str; 4] = ["args_json", "args", "arguments", "intent"];
/// serde_json itself parses the text under this key, at any depth.
const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";
/// None of those keys is longer, even with every character escaped.
const MAX_KEY_BYTES: usize = 256;

/// The items and members of some JSON, at every depth.
#[derive(Clone, Copy, Default)]
pub(crate) struct Values {
    pub(crate) count: usize,
    /// How many maps and arrays hold them.
    pub(crate) containers: usize,
}

impl AddAssign for Values {
    fn add_assign(&mut self, more: Self) {
        self.count += more.count;
        self.containers += more.containers;
    }
}

/// For the arguments of a call, with no envelope.
pub(crate) fn check(json: &[u8]) -> Result<(), Status> {
    check_length(json)?;
    values_of_call(json, 1).map(drop)
}

pub(crate) fn check_length(json: &[u8]) -> Result<(), Status> {
    if json.len() > MAX_MESSAGE_BYTES {
        let problem = format!("a call has a limit of {MAX_MESSAGE_BYTES} bytes");
        return Err(Status::invalid_argument(problem));
    }
    Ok(())
}

/// Counts JSON that is given as text too. The call's own members lie within `depth` brackets.
pub(crate) fn values_of_call(json: &[u8], depth: usize) -> Result<Values, Status> {
    let found = count(json, |key, at, text| match key {
        _ if at == depth && JSON_TEXT_KEYS.contains(&key) => values(&decode(text)),
        _ => values_if_raw(key, text),
    });
    if found.count > MAX_VALUES {
        return Err(Status::invalid_argument(format!(
            "a call holds at most {MAX_VALUES} JSON values; pass long lists as text"
        )));
    }
    Ok(found)
}

pub(crate) fn values(json: &[u8]) -> Values {
    count(json, |key, _, text| values_if_raw(key, text))
}

/// No fewer than any JSON within this text has.
pub(crate) fn most_values(text: &[u8]) -> Values {
    let commas = text.iter().filter(|byte| **byte == b',').count();
    let containers = text.iter().filter(|byte| matches!(byte, b'[' | b'{')).count();
    Values { count: commas + containers, containers }
}

/// Such texts can nest, so each byte counts as a value.
fn values_if_raw(key: &str, text: &[u8]) -> Values {
    let count = if key == RAW_VALUE_KEY { text.len() } else { 0 };
    Values { count, containers: count / 2 }
}

/// Each value follows a comma or a bracket that is in no string. `within` gives the values inside
/// a member that is a string, from its key, its depth and its text as it is written.
fn count(json: &[u8], within: impl Fn(&str, usize, &[u8]) -> Values) -> Values {
    let mut found = Values::default();
    let mut depth = 0_usize;
    let mut last_string: &[u8] = &[];
    let mut follows_colon = false;
    let mut rest = json;
    while let Some(&byte) = rest.first() {
        let length = if byte == b'"' { string_length(rest) } else { 1 };
        let (token, after) = rest.split_at(length);
        rest = after;
        match byte {
            b'"' if follows_colon && last_string.len() <= MAX_KEY_BYTES => {
                found += within(&String::from_utf8_lossy(&decode(last_string)), depth, token);
            }
            b'"' => last_string = token,
            b',' => found.count += 1,
            b'[' | b'{' => {
                found += Values { count: 1, containers: 1 };
                depth += 1;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ if byte.is_ascii_whitespace() => continue,
            _ => {}
        }
        follows_colon = byte == b':';
    }
    found
}

/// Of the string that `json` begins with, and its quotes.
fn string_length(json: &[u8]) -> usize {
    let mut at = 1;
    while at < json.len() {
        match json[at] {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    json.len()
}

/// A string that is malformed fails the parse of the whole, and counts as empty.
fn decode(string: &[u8]) -> Vec<u8> {
    serde_json::from_slice::<String>(string).unwrap_or_default().into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_and_brackets_count_only_outside_strings() {
        assert_eq!(values(br#"{"a":[1,2,3],"b":"x,[y\",{"}"#).count, 5);
    }

    #[test]
    fn json_that_a_call_passes_as_text_is_counted_too() {
        let zeros = vec!["0"; MAX_VALUES].join(",");
        assert!(check(format!(r#"{{"args_json":"[{zeros}]"}}"#).as_bytes()).is_err());
        assert!(check(format!(r#"{{"\u0061rgs":"[{zeros}]"}}"#).as_bytes()).is_err());
        assert!(check(format!(r#"{{"args":{{"text":"[{zeros}]"}}}}"#).as_bytes()).is_ok());
    }
}
