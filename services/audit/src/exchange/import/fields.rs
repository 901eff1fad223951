//! A row's values, each read by its rule.

use deedlog_events::{Id, MAX_NAME_BYTES};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::source::Fields;

const MAX_WORD_BYTES: usize = 64;

pub(super) struct Row(pub(super) Fields);

impl Row {
    /// A dotted path names a nested member, or a column that a nested member was flattened into.
    fn get(&self, path: &str) -> Option<&Value> {
        let nested = || {
            let mut names = path.split('.');
            let outer = self.0.get(names.next()?)?;
            names.try_fold(outer, |value, name| value.get(name))
        };
        self.0.get(path).or_else(nested).filter(|value| !value.is_null())
    }

    /// Reads the first of `paths` that has a value.
    pub(super) fn first<T>(
        &self,
        paths: impl IntoIterator<Item: AsRef<str>>,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        for path in paths {
            let path = path.as_ref();
            let text = match self.get(path) {
                None => continue,
                Some(Value::String(text)) if text.trim().is_empty() => continue,
                Some(Value::String(text)) => text.clone(),
                Some(Value::Array(_) | Value::Object(_)) => {
                    return Err(format!("{path} must be one value, not a list or an object"));
                }
                Some(scalar) => scalar.to_string(),
            };
            let shown = &text[..text.floor_char_boundary(40)];
            return read(&text)
                .map(Some)
                .map_err(|rule| format!("{path} is {shown:?}, but {rule}"));
        }
        Ok(None)
    }

    pub(super) fn required<T>(
        &self,
        path: &str,
        read: fn(&str) -> Result<T, String>,
    ) -> Result<T, String> {
        self.first([path], read)?.ok_or_else(|| format!("it has no {path}"))
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.get(path).is_some()
    }

    pub(super) fn texts(&self, path: &str) -> Vec<String> {
        let items = self.get(path).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub(super) fn json(&self, path: &str) -> Result<Option<Box<RawValue>>, String> {
        self.get(path).map(to_raw_value).transpose().map_err(|error| format!("{path}: {error}"))
    }
}

pub(super) fn prose(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

pub(super) fn id(text: &str) -> Result<Id, String> {
    text.trim().parse::<Id>().map_err(|rule| rule.to_string())
}

pub(super) fn name(text: &str) -> Result<String, String> {
    let name = Some(text.trim().to_owned()).filter(|name| name.len() <= MAX_NAME_BYTES);
    name.ok_or_else(|| format!("must take at most {MAX_NAME_BYTES} bytes"))
}

pub(super) fn word(text: &str) -> Result<String, String> {
    let word = text.trim().to_ascii_lowercase();
    let plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let word = Some(word).filter(|word| plain && word.len() <= MAX_WORD_BYTES);
    word.ok_or_else(|| format!("must be at most {MAX_WORD_BYTES} bytes of a-z 0-9 _"))
}

pub(super) fn one_of<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    text.trim().to_ascii_lowercase().parse().map_err(|rule: T::Err| rule.to_string())
}

pub(super) fn flag(text: &str) -> Result<bool, String> {
    one_of(text).map_err(|_| "must be true or false".into())
}

pub(super) fn time_us(text: &str) -> Result<i64, String> {
    let time = text.trim().parse::<jiff::Timestamp>().map(jiff::Timestamp::as_microsecond);
    time.map_err(|_| "must be RFC 3339 with its offset, such as 2026-01-31T09:00:00Z".into())
}

/// Also `12.0` and `1.2E+1`, but not `1.000`, which is a thousand in many places.
pub(super) fn whole_number(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let grouped = text
        .split_once('.')
        .is_some_and(|(_, rest)| rest.len() == 3 && rest.parse::<u16>().is_ok());
    let is_exact = |number: &f64| (0.0..9e15).contains(number) && number.fract() == 0.0;
    let number = text.parse::<f64>().ok().filter(|number| !grouped && is_exact(number));
    number
        .map(|number| number as u64)
        .ok_or_else(|| "must be a whole number, with no separator or unit".into())
}
