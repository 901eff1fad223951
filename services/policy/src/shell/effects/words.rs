//! What a word expands to. A part that is not known keeps its `$`.

use std::path::{Path, PathBuf};

use super::walk::Walk;
use crate::client_tools::normalise;
use crate::shell::is_in;

/// A value of which nothing is known.
pub(super) const UNKNOWN: &str = "$unknown";
/// Stands for text from the network.
pub(super) const DOWNLOAD: &str = "$download";
/// Of one word.
const MAX_VALUES: usize = 1000;
const MAX_WORD_BYTES: usize = 4096;
const MAX_DEFAULT_DEPTH: usize = 4;
/// These, and any other `*_HOME`, name a folder that is in no workspace.
const OUTSIDE_VARIABLES: &str =
    "GOPATH GOROOT GOCACHE GOMODCACHE NVM_DIR PYENV_ROOT PGDATA PREFIX CONDA_PREFIX";

pub(super) struct Resolved {
    /// Relative where it begins with what is not known.
    pub(super) path: PathBuf,
    pub(super) is_written_absolute: bool,
    /// Whether a variable that is not set would leave `/` or `/*` of it.
    pub(super) may_be_root: bool,
}

impl Walk<'_> {
    pub(super) fn resolve(&mut self, word: &str) -> Vec<Resolved> {
        let mut resolved = Vec::new();
        for text in self.expand(word).into_iter().filter(|text| !text.is_empty()) {
            let start = if text.starts_with('$') { Path::new("") } else { &self.state.folder };
            let path = normalise(&start.join(&text));
            if !self.has_room_for(path.as_os_str().len()) {
                break;
            }
            let may_be_root = path.is_relative()
                && may_be_root(&path, text.ends_with('/') && text.starts_with('$'));
            resolved.push(Resolved {
                is_written_absolute: text.starts_with('/'),
                may_be_root,
                path,
            });
        }
        resolved
    }

    pub(super) fn expand_all<'w>(&mut self, words: impl Iterator<Item = &'w str>) -> Vec<String> {
        let values = words.flat_map(|word| self.expand(word)).collect();
        self.within_limit(values)
    }

    /// Each text that the word may become.
    pub(super) fn expand(&mut self, word: &str) -> Vec<String> {
        let mut texts = self.substitute(word, 0);
        while let Some((at, choices)) =
            texts.iter().enumerate().find_map(|(at, it)| Some((at, in_braces(it)?)))
        {
            if !self.has_room_for(texts.iter().chain(&choices).map(String::len).sum()) {
                break;
            }
            texts.splice(at..=at, choices);
            texts = self.within_limit(texts);
        }
        texts
    }

    fn substitute(&mut self, word: &str, depth: usize) -> Vec<String> {
        if word.len() > MAX_WORD_BYTES || depth > MAX_DEFAULT_DEPTH {
            return vec![UNKNOWN.into()];
        }
        let (start, mut rest) = self.split_tilde(word);
        let mut texts = vec![start];
        while !rest.is_empty() {
            let (values, length) = self.next_part(rest, depth);
            rest = &rest[length..];
            let longer =
                texts.iter().flat_map(|text| values.iter().map(move |it| format!("{text}{it}")));
            texts = self.within_limit(longer.take(MAX_VALUES + 1).collect());
            if !self.has_room_for(texts.iter().map(String::len).sum()) {
                return Vec::new();
            }
        }
        texts
    }

    fn within_limit(&mut self, mut values: Vec<String>) -> Vec<String> {
        self.found.is_partial |= values.len() > MAX_VALUES;
        values.truncate(MAX_VALUES);
        values
    }

    fn split_tilde<'w>(&mut self, word: &'w str) -> (String, &'w str) {
        let (first, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
        match first.strip_prefix('~') {
            Some("") => {
                (self.variable("HOME").and_then(|mut it| it.pop()).unwrap_or_default(), rest)
            }
            Some("+") => (text(&self.state.folder), rest),
            Some(user) if user.starts_with(char::is_alphabetic) => {
                (text(&self.places().home.with_file_name(user)), rest)
            }
            _ => (String::new(), word),
        }
    }

    /// The values of the expansion or the plain text that `rest` begins with, and its length.
    fn next_part(&mut self, rest: &str, depth: usize) -> (Vec<String>, usize) {
        let is_name = |char: char| char.is_ascii_alphanumeric() || char == '_';
        if let Some((line, length)) = enclosed(rest, "$(", '(', ')')
            .or(enclosed(rest, "<(", '(', ')'))
            .or(enclosed(rest, "`", '\0', '`'))
        {
            return (self.printed_by(line), length);
        }
        if let Some((inside, length)) = enclosed(rest, "${", '{', '}') {
            let (name, operation) =
                inside.split_at(inside.find(|it| !is_name(it)).unwrap_or(inside.len()));
            return (self.parameter(name, operation, depth), length);
        }
        if let Some(after) = rest.strip_prefix('$').filter(|after| after.starts_with(is_name)) {
            let name = &after[..after.find(|it| !is_name(it)).unwrap_or(after.len())];
            return (self.parameter(name, "", depth), name.len() + 1);
        }
        let next = rest.char_indices().skip(1).find(|(_, char)| matches!(char, '$' | '`'));
        let length = next.map_or(rest.len(), |(at, _)| at);
        (vec![rest[..length].to_owned()], length)
    }

    fn printed_by(&mut self, line: &str) -> Vec<String> {
        // Arithmetic is no command.
        let output =
            if line.starts_with('(') { Default::default() } else { self.follow_line(line) };
        match &output.words[..] {
            _ if output.is_download => vec![DOWNLOAD.into()],
            [] => vec![UNKNOWN.into()],
            words => words.to_vec(),
        }
    }

    fn parameter(&mut self, name: &str, operation: &str, depth: usize) -> Vec<String> {
        let operation = operation.trim_start_matches(':');
        match (self.variable(name), operation.strip_prefix(['-', '='])) {
            (Some(values), _) if operation == "%/*" => {
                values.iter().map(|it| format!("{it}/..")).collect()
            }
            (Some(values), _) => values,
            (None, Some(default)) if !default.is_empty() => {
                self.substitute(default.trim_matches('"'), depth + 1)
            }
            // The shell stops where it is empty.
            (None, _) if operation.starts_with('?') => vec![format!("${name}?")],
            (None, _) => vec![format!("${name}")],
        }
    }

    /// None where the line does not set it, and no convention says what it holds.
    fn variable(&self, name: &str) -> Option<Vec<String>> {
        if let Some(values) = self.variables.get(name) {
            return Some(if values.is_empty() { vec![String::new()] } else { values.clone() });
        }
        let places = self.places();
        let home = &places.home;
        let path = match name {
            "HOME" => home.clone(),
            "PWD" => self.state.folder.to_path_buf(),
            "OLDPWD" => self.state.folder_before.to_path_buf(),
            "USER" | "LOGNAME" => home.file_name()?.into(),
            "TMPDIR" | "RUNNER_TEMP" => places.temp.first()?.clone(),
            "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" | "GITHUB_WORKSPACE" => {
                places.workspace.first()?.clone()
            }
            "XDG_CONFIG_HOME" => home.join(".config"),
            "XDG_DATA_HOME" => home.join(".local/share"),
            "XDG_STATE_HOME" => home.join(".local/state"),
            "DEEDLOG_CONFIG" => home.join(".config/deedlog/deedlog.json"),
            "DEEDLOG_DATA" => home.join(".local/share/deedlog"),
            "CLAUDE_CONFIG_DIR" => home.join(".claude"),
            "CODEX_HOME" => home.join(".codex"),
            _ if name.ends_with("_HOME") || is_in(OUTSIDE_VARIABLES, name) => {
                format!("/${name}").into()
            }
            _ => return None,
        };
        Some(vec![text(&path)])
    }
}

pub(super) fn text(path: &Path) -> String {
    path.display().to_string()
}

/// Such as `$DIR/*`, `$DIR/` or `$A/$B`.
fn may_be_root(path: &Path, ends_in_slash: bool) -> bool {
    let names: Vec<&str> = path.iter().filter_map(|name| name.to_str()).collect();
    let may_vanish =
        |name: &&str| *name == "*" || name.starts_with('$') && !name.contains(['?', '.', '-']);
    (names.len() > 1 || ends_in_slash) && names.iter().all(may_vanish)
}

/// What stands between `start` and its `close`, and the length of it all. One that was cut short ends with the text.
fn enclosed<'t>(text: &'t str, start: &str, open: char, close: char) -> Option<(&'t str, usize)> {
    let inside = text.strip_prefix(start)?;
    let mut depth = 0;
    let end = inside.find(|char| {
        depth += i32::from(char == open) - i32::from(char == close);
        depth < 0
    });
    Some(end.map_or((inside, text.len()), |end| (&inside[..end], start.len() + end + 1)))
}

/// `a{b,c}` as `ab` and `ac`, for its innermost braces. Those of JSON or of code stood in quotes, and stay.
fn in_braces(text: &str) -> Option<Vec<String>> {
    let (head, after) = text.split_once('}')?;
    let (before, choices) = head
        .rsplit_once('{')
        .filter(|(_, choices)| choices.contains(',') && !choices.contains(['"', ':', ' ', '\n']))?;
    Some(
        choices
            .split(',')
            .take(MAX_VALUES + 1)
            .map(|choice| format!("{before}{choice}{after}"))
            .collect(),
    )
}
