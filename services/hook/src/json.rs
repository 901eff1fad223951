//! JSON as coding agents write it.

use std::io::{self, Read};

use deedlog_events::{open_text, without_half_characters};
use serde_json::{Map, Value};

/// Of one payload.
const MAX_BYTES: u64 = 256 * 1024 * 1024;

pub(crate) fn read_all(input: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_text(input).take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {MAX_BYTES} bytes")));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(crate) fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&without_half_characters(text)))
}

/// Some clients put an object in a text.
pub(crate) fn unwrapped(value: Value) -> Value {
    let text = value.as_str().filter(|text| text.starts_with('{'));
    text.and_then(|text| parse(text).ok()).unwrap_or(value)
}

/// A text, or those of a list of blocks.
pub(crate) fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            blocks.iter().filter_map(|it| it["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        _ => String::new(),
    }
}

/// An object whose members are taken out as they are understood. Whatever is no object is an empty one.
#[derive(Default)]
pub(crate) struct Fields(Map<String, Value>);

impl From<Value> for Fields {
    fn from(value: Value) -> Self {
        if let Value::Object(members) = value { Self(members) } else { Self::default() }
    }
}

impl Fields {
    /// Null where it is absent.
    pub(crate) fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    pub(crate) fn take(&mut self, key: &str) -> Value {
        self.0.shift_remove(key).unwrap_or_default()
    }

    /// Empty where it is absent.
    pub(crate) fn text(&mut self, key: &str) -> String {
        match self.take(key) {
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        }
    }

    /// The first of these that is not empty. It takes them all.
    pub(crate) fn first_text(&mut self, keys: &[&str]) -> String {
        let texts: Vec<String> = keys.iter().map(|key| self.text(key)).collect();
        texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
    }

    pub(crate) fn object(&mut self, key: &str) -> Self {
        self.take(key).into()
    }

    /// The objects of a list.
    pub(crate) fn objects(&mut self, key: &str) -> Vec<Self> {
        if let Value::Array(items) = self.take(key) {
            items.into_iter().map(Self::from).collect()
        } else {
            Vec::new()
        }
    }

    /// Null where nothing is left.
    pub(crate) fn rest(&mut self) -> Value {
        Some(std::mem::take(&mut self.0))
            .filter(|rest| !rest.is_empty())
            .map_or(Value::Null, Value::Object)
    }
}
