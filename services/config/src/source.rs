//! A file of JSONC or TOML, and errors that name its lines.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use deedlog_events::open_text;
use jsonc_parser::common::Ranged;
use jsonc_parser::{ParseOptions, ast};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::ConfigError;
use crate::error::nearest;

pub(crate) const MAX_BYTES: u64 = 16 * 1024 * 1024;

/// Finding the line of one takes a pass over the file.
const MAX_REPEATS_NAMED: usize = 20;

#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    pub(crate) root: Value,
}

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self, ConfigError> {
        let fault = |line, problem| ConfigError { path: path.to_owned(), line, problem };
        let unreadable = |error: io::Error| fault(None, error.to_string());
        let text = io::read_to_string(
            open_text(File::open(path).map_err(unreadable)?).take(MAX_BYTES + 1),
        )
        .map_err(unreadable)?;
        if text.len() as u64 > MAX_BYTES {
            return Err(fault(None, format!("it is over the limit of {MAX_BYTES} bytes")));
        }
        Self::new(&absolute(path).map_err(unreadable)?, text)
    }

    /// `path` is absolute.
    pub(crate) fn new(path: &Path, text: String) -> Result<Self, ConfigError> {
        let fault = |line, problem| ConfigError { path: path.to_owned(), line, problem };
        if is_toml(path) {
            let root = toml::from_str(&text).map_err(|error: toml::de::Error| {
                let line = error.span().map(|span| text[..span.start].matches('\n').count() + 1);
                fault(line, error.message().to_owned())
            })?;
            return Ok(Self { path: path.to_owned(), text, root });
        }
        let root = match parse(&text)
            .map_err(|error| fault(Some(error.line_display()), error.kind().to_string()))?
        {
            Some(root @ ast::Value::Object(_)) => root.into(),
            Some(_) => return Err(fault(Some(1), "it must be a JSON object".into())),
            None => Value::Object(serde_json::Map::new()),
        };
        Ok(Self { path: path.to_owned(), text, root })
    }

    /// A file that is not there counts as empty.
    pub(crate) fn read_or_empty(path: &Path) -> Result<Self, ConfigError> {
        if path.exists() { Self::read(path) } else { Self::new(path, String::new()) }
    }

    pub(crate) fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// Reads `value`, which stands at `at` in the file.
    pub(crate) fn decode<T: DeserializeOwned>(
        &self,
        at: &[&str],
        value: &Value,
    ) -> Result<T, ConfigError> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let inner = error.path().iter().filter_map(|segment| match segment {
                Segment::Map { key } => Some(key.clone()),
                Segment::Seq { index } => Some(index.to_string()),
                _ => None,
            });
            let keys: Vec<String> = at.iter().map(|key| key.to_string()).chain(inner).collect();
            let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
            self.error(&keys, explain(keys.last().unwrap_or(&""), &error.inner().to_string()))
        })
    }

    pub(crate) fn error(&self, at: &[&str], problem: impl Into<String>) -> ConfigError {
        let line = self.starts(at).map(|(start, _)| self.line_at(start));
        ConfigError { path: self.path.clone(), line, problem: problem.into() }
    }

    /// For a fault that comes after `offset` characters of the text at `at`.
    pub(crate) fn error_within(&self, at: &[&str], offset: usize, problem: String) -> ConfigError {
        let Some((_, quote)) = self.starts(at) else { return self.error(at, problem) };
        let mut rest = &self.text[quote + 1..];
        for _ in 0..offset {
            let written = match rest.as_bytes() {
                [b'\\', b'u', b'd' | b'D', b'8'..=b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
                [b'\\', b'u', ..] => 6,
                [b'\\', ..] => 2,
                _ => rest.chars().next().map_or(0, char::len_utf8),
            };
            rest = rest.get(written..).unwrap_or_default();
        }
        let before = &self.text[..self.text.len() - rest.len()];
        let line = self.line_at(before.len());
        let column = before.chars().rev().take_while(|char| *char != '\n').count() + 1;
        let problem = format!("{problem} (line {line}, column {column})");
        ConfigError { path: self.path.clone(), line: Some(line), problem }
    }

    /// Where the innermost of `keys` that the file has begins, and where its value does.
    fn starts(&self, keys: &[&str]) -> Option<(usize, usize)> {
        let root = parse(&self.text).ok()??;
        let mut value = &root;
        let mut start = root.start();
        for key in keys {
            let child = match value {
                ast::Value::Object(object) => {
                    object.get(key).map(|member| (&member.value, member.start()))
                }
                ast::Value::Array(array) => key
                    .parse::<usize>()
                    .ok()
                    .and_then(|at| array.elements.get(at))
                    .map(|item| (item, item.start())),
                _ => None,
            };
            let Some(child) = child else { break };
            (value, start) = child;
        }
        Some((start, value.start()))
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    /// Each key that hides an earlier one of its name, in or among the top-level `sections`.
    pub(crate) fn repeated_keys(&self, sections: &[&str]) -> Vec<ConfigError> {
        let Ok(Some(ast::Value::Object(mut root))) = parse(&self.text) else { return Vec::new() };
        root.properties.retain(|member| sections.contains(&member.name.as_str()));
        let mut repeated = Vec::new();
        let mut open = vec![ast::Value::Object(root)];
        while let Some(value) = open.pop() {
            let mut seen = HashSet::new();
            match value {
                ast::Value::Array(array) => open.extend(array.elements),
                ast::Value::Object(object) => {
                    for member in object.properties {
                        let name = member.name.as_str();
                        let start = member.start();
                        if !seen.insert(name.to_owned()) && repeated.len() < MAX_REPEATS_NAMED {
                            let problem =
                                format!("{name:?} is given twice, and only the last counts");
                            repeated.push(ConfigError {
                                path: self.path.clone(),
                                line: Some(self.line_at(start)),
                                problem,
                            });
                        }
                        open.push(member.value);
                    }
                }
                _ => {}
            }
        }
        repeated
    }
}

pub(crate) fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

/// With no `..`, since a file's folders say whose it is.
fn absolute(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let goes_up = path.components().any(|part| part == Component::ParentDir);
    match path.parent().zip(path.file_name()) {
        Some((dir, name)) if goes_up => Ok(dir.canonicalize()?.join(name)),
        _ => Ok(path),
    }
}

/// Any JSONC value. An empty text is null.
pub(crate) fn parse_value(text: &str) -> Result<Value, String> {
    let parsed =
        parse(text).map_err(|error| format!("line {}: {}", error.line_display(), error.kind()));
    Ok(parsed?.map(Value::from).unwrap_or_default())
}

fn parse(text: &str) -> Result<Option<ast::Value<'_>>, jsonc_parser::errors::ParseError> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    Ok(jsonc_parser::parse_to_ast(text, &Default::default(), &options)?.value)
}

/// Rewords serde's message about `key`. A string in it is left out, since it may be a credential.
fn explain(key: &str, message: &str) -> String {
    if message.starts_with("unknown field") {
        let legal: Vec<&str> = message.split('`').skip(3).step_by(2).collect();
        return match nearest(key, legal.iter().copied()) {
            Some(name) => format!("unknown key {key:?}; did you mean {name:?}?"),
            None => format!("unknown key {key:?}; the keys here are {}", legal.join(", ")),
        };
    }
    if let Some(missing) = message.strip_prefix("missing field ") {
        return format!("the key {} is missing", missing.replace('`', "\""));
    }
    if message == "invalid number" {
        return format!("{key:?} must be a whole number");
    }
    match message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid type")) {
        Some((_, expected)) if expected.starts_with("struct") => {
            format!("{key:?} must be an object")
        }
        Some((_, "string or map")) => format!("{key:?} must be a string"),
        Some((_, "u64" | "usize")) => format!("{key:?} must be a whole number"),
        Some((_, expected)) => format!("{key:?} must be {expected}"),
        None => format!("{key:?}: {}", message.replace("unknown variant", "unknown value")),
    }
}
