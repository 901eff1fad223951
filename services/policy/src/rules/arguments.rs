//! Finds the shell line, the paths and the SQL in any tool's arguments.

use std::borrow::Cow;
use std::cell::LazyCell;

use deedlog_events::ruling::Surroundings;
use serde_json::Value;

use crate::client_tools::{self, MAX_PATH_BYTES};
use crate::places::{Place, Places};
use crate::shell::{Effect, EffectKind, Reading, drops_data, is_in, join};

const LINE_KEYS: [&str; 4] = ["command", "cmd", "command_line", "commandLine"];
const FOLDER_KEYS: [&str; 5] = ["workdir", "cwd", "working_directory", "directory", "dir_path"];
/// A key that ends in one of these, or in its plural, names a file.
const PATH_ENDINGS: &str = "path file filename file_name dir directory folder";
const PATH_KEYS: &str = "source destination src dst dest target uri cwd";

/// The `paths` that rules see in these arguments.
pub fn paths(tool: &str, arguments: &Value, around: &Surroundings) -> Vec<String> {
    read(tool, arguments, false, around).paths.into_iter().collect()
}

/// `changes` says whether the tool may change the files that it names.
pub(super) fn read(tool: &str, arguments: &Value, changes: bool, around: &Surroundings) -> Reading {
    let places = LazyCell::new(|| Places::new(around));
    let line = shell_line(tool, arguments);
    let mut reading = match &line {
        Some(line) => {
            let named = FOLDER_KEYS.iter().find_map(|key| arguments[key].as_str());
            // A hook has taken some clients' own word for the folder into account already.
            let named = named.filter(|named| !places.folder.ends_with(named));
            Reading::of_line(line, &places, places.resolve(named.unwrap_or(".")))
        }
        None => Reading::default(),
    };
    let mut named: Vec<&str> = client_tools::patched_files(tool, arguments).collect();
    find_paths(arguments, false, &mut named);
    for path in named.into_iter().map(|path| places.resolve(path)) {
        if changes && line.is_none() {
            reading.effects.insert(Effect::on(EffectKind::Write, &path, places.of(&path)));
        }
        reading.paths.insert(path.display().to_string());
    }
    let settings =
        reading.effects.iter().find(|effect| effect.target.contains("/.claude/settings"));
    if let Some(settings) =
        settings.filter(|_| turns_hooks_off(arguments)).map(|it| it.target.clone())
    {
        reading.effects.insert(Effect::on(EffectKind::Write, settings.as_ref(), Place::Deedlog));
    }
    if sql(tool, arguments).is_some_and(drops_data) {
        reading.effects.insert(Effect::new(EffectKind::DropDatabase, tool));
    }
    reading
}

/// As one text, as a list of words, or as a program with its `args`.
fn shell_line<'a>(tool: &str, arguments: &'a Value) -> Option<Cow<'a, str>> {
    let given = LINE_KEYS.iter().find_map(|key| arguments.get(key));
    let quoted = |words: &Value| Some(join(words.as_array()?.iter().filter_map(Value::as_str)));
    match given.filter(|_| !client_tools::is_editor(tool))? {
        Value::String(line) => Some(match quoted(&arguments["args"]) {
            Some(rest) => format!("{line} {rest}").into(),
            None => line.into(),
        }),
        words => quoted(words).map(Cow::from),
    }
}

fn find_paths<'a>(value: &'a Value, names_a_file: bool, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if names_a_file => {
            let path = text.strip_prefix("file://").unwrap_or(text);
            let is_path = !path.contains("://") && !path.contains('\n');
            found.extend((is_path && (1..=MAX_PATH_BYTES).contains(&path.len())).then_some(path));
        }
        Value::Array(items) => items.iter().for_each(|item| find_paths(item, names_a_file, found)),
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| find_paths(member, is_path_key(key), found));
        }
        _ => {}
    }
}

fn is_path_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let singular = key.strip_suffix('s').unwrap_or(&key);
    let is_named = PATH_ENDINGS.split(' ').any(|ending| singular.ends_with(ending));
    is_named && singular != "profile" || is_in(PATH_KEYS, singular)
}

/// Claude Code lets a project's own settings do that.
fn turns_hooks_off(arguments: &Value) -> bool {
    arguments.to_string().contains("disableAllHooks")
}

fn sql<'a>(tool: &str, arguments: &'a Value) -> Option<&'a str> {
    let takes_sql = || ["sql", "query"].iter().any(|word| tool.to_lowercase().contains(word));
    arguments["sql"].as_str().or_else(|| arguments["query"].as_str().filter(|_| takes_sql()))
}
