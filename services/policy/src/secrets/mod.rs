//! Finds credentials by their shape, or by the name that they stand under.

mod named;
mod shapes;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use serde_json::Value;

pub const MASK: &str = "[masked]";
/// Secrets that are learned are tokens, which have long expired when so many more have come.
const MAX_LEARNED: usize = 256;

pub fn contains(text: &str) -> bool {
    shapes::find(text).chain(named::find(text)).next().is_some()
}

/// Masks secrets in what is about to be recorded or logged.
#[derive(Default)]
pub struct Masker {
    /// Values that are secret whatever their shape, such as those in a server's environment.
    known: RwLock<Vec<String>>,
    learned: RwLock<Vec<String>>,
}

impl Masker {
    pub fn new(known: Vec<String>) -> Self {
        Self { known: known.into(), learned: RwLock::default() }
    }

    /// Masks these too, for good.
    pub fn know(&self, secrets: impl IntoIterator<Item = String>) {
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        known.extend(secrets);
        known.sort_unstable();
        known.dedup();
    }

    /// Masks this too from now on.
    pub fn learn(&self, secret: &str) {
        let mut learned = self.learned.write().unwrap_or_else(PoisonError::into_inner);
        if !secret.is_empty() && !learned.iter().any(|known| known == secret) {
            learned.insert(0, secret.to_owned());
            learned.truncate(MAX_LEARNED);
        }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let learned = self.learned.read().unwrap_or_else(PoisonError::into_inner);
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let known = known
            .iter()
            .chain(&*learned)
            .flat_map(|value| text.match_indices(value))
            .map(|(at, value)| at..at + value.len());
        let mut spans: Vec<Range<usize>> =
            shapes::find(text).chain(named::find(text)).chain(known).collect();
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        spans.sort_by_key(|span| span.start);
        let (mut masked, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                masked.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        Cow::Owned(masked + &text[done..])
    }

    /// Masks in place, and says whether there was anything to mask.
    pub fn json(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => match self.text(text) {
                Cow::Borrowed(_) => false,
                Cow::Owned(masked) => {
                    *text = masked;
                    true
                }
            },
            Value::Array(items) => {
                items.iter_mut().map(|item| self.json(item)).filter(|masked| *masked).count() > 0
            }
            Value::Object(members) => {
                // Chance runs in the base64 of an image are no secrets.
                let is_binary = |name: &str| name == "blob" || name == "data";
                let has_media_type = members.contains_key("mimeType");
                let texts =
                    members.iter_mut().filter(|(name, _)| !(has_media_type && is_binary(name)));
                texts.map(|(name, value)| self.member(name, value)).filter(|masked| *masked).count()
                    > 0
            }
            _ => false,
        }
    }

    fn member(&self, name: &str, value: &mut Value) -> bool {
        let has_value = value.is_number() || value.as_str().is_some_and(|text| !text.is_empty());
        if has_value && named::is_secret_name(name) {
            *value = MASK.into();
            return true;
        }
        self.json(value)
    }
}
