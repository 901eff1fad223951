//! Finds credentials by their shape, by the name that they stand under, or by their value.
//!
//! Every rule reads forward once, or looks a bounded way around a name, so time is linear in the text.

mod arguments;
mod assigned;
mod code;
mod cursor;
mod escapes;
mod json;
mod named;
mod names;
mod pairs;
mod prose;
mod quoted;
mod shapes;
mod unquoted;
mod urls;
mod values;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use serde_json::Value;

pub use self::arguments::{in_arguments, mask_arguments};
use self::escapes::{Reading, Unescaped};
pub use self::values::without_scheme;

pub const MASK: &str = "[masked]";
/// Secrets that are learned are tokens, which have long expired when so many more have come.
const MAX_LEARNED: usize = 256;

/// Where in a text a secret lies, in bytes.
type Span = Range<usize>;

/// Whether a [`Masker`] that knows no values would mask anything.
pub fn contains(text: &str) -> bool {
    !find(text).is_empty()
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
        let masker = Self::default();
        masker.know(known);
        masker
    }

    /// Masks these too, for good.
    pub fn know(&self, secrets: impl IntoIterator<Item = String>) {
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        known.extend(secrets.into_iter().filter(|secret| !secret.is_empty()));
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

    /// The text is borrowed exactly when there was nothing to mask.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans = find(text);
        spans.extend(self.find_known(text));
        mask(text, spans)
    }

    /// As [`Self::text`], but a secret of several lines is masked in each, so that the lines keep their numbers.
    pub fn lines<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut parts = Vec::new();
        for span in find(text).into_iter().chain(self.find_known(text)) {
            let mut start = span.start;
            for line in text[span].split('\n') {
                parts.extend((!line.is_empty()).then(|| start..start + line.len()));
                start += line.len() + 1;
            }
        }
        mask(text, parts)
    }

    /// Masks in place, keys too, and says whether that changed anything.
    pub fn json(&self, value: &mut Value) -> bool {
        json::mask(self, value)
    }

    fn find_known(&self, text: &str) -> Vec<Span> {
        let learned = self.learned.read().unwrap_or_else(PoisonError::into_inner);
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        if known.is_empty() && learned.is_empty() {
            return Vec::new();
        }
        let values = known.iter().chain(&*learned);
        let mut spans: Vec<Span> =
            values.clone().flat_map(|value| occurrences(text, value)).collect();
        if text.contains('\\') {
            let plain = Unescaped::new(text, Reading::Characters);
            let mut escaped = Vec::new();
            for value in values {
                // Escaped, a last backslash runs into the quote or the escape that follows it.
                let value = Unescaped::new(value.trim_end_matches('\\'), Reading::Characters);
                if !value.text().is_empty() {
                    escaped.extend(occurrences(plain.text(), value.text()));
                }
            }
            spans.extend(plain.in_original(merge(escaped)));
        }
        spans
    }
}

fn occurrences(text: &str, value: &str) -> impl Iterator<Item = Span> {
    // `contains` is much the quicker, and nearly always says no.
    let found = text.contains(value).then(|| text.match_indices(value));
    found.into_iter().flatten().map(|(at, value)| at..at + value.len())
}

/// The secrets that show by shape or by name, in order and apart.
fn find(text: &str) -> Vec<Span> {
    let unescaped = Unescaped::new(text, Reading::Structure);
    let plain = unescaped.text();
    let mut spans = named::find(plain);
    spans.extend(shapes::find(plain));
    spans.extend(urls::find(plain));
    spans.retain(|span| !span.is_empty() && &plain[span.clone()] != MASK);
    unescaped.in_original(merge(spans))
}

/// Sorts the spans, and joins those that overlap.
fn merge(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

fn mask(text: &str, mut spans: Vec<Span>) -> Cow<'_, str> {
    spans.retain(|span| &text[span.clone()] != MASK);
    if spans.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for span in merge(spans) {
        masked.extend([&text[done..span.start], MASK]);
        done = span.end;
    }
    Cow::Owned(masked + &text[done..])
}
