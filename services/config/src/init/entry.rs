//! Makes a server's entry mean the same in another folder's file.

use std::path::Path;

use jsonc_parser::cst::{CstNode, CstObject};
use serde_json::{Value, json};

use super::document::parse;
use crate::expand::{base, expand, pin_workspace};
use crate::recipes::Recipes;
use crate::server::resolve;

/// Commands whose bare arguments name a package or an image, and not a file.
const FETCHERS: [&str; 5] = ["npx", "bunx", "uvx", "pipx", "docker"];

/// The entry with its paths made absolute and any built-in undo recipes on, as text and as a value.
/// Variables of the environment stay as they are, so that no credential is written down.
pub(super) fn portable(text: &str, dir: &Path) -> (String, Value) {
    let root = parse(text).expect("it was parsed before");
    let entry = root.object_value_or_set();
    pin_variables(entry.clone().into(), dir);
    let given = root.to_serde_value().unwrap_or_default();
    let is_set = |key: &str| given[key].as_str().is_some_and(|text| !text.is_empty());
    if is_set("command") {
        edit(&entry, "command", |command| {
            let is_path = expand(command, dir).is_ok_and(|command| command.contains('/'));
            if is_path { absolute(command, dir) } else { command.to_owned() }
        });
        if is_set("envFile") {
            edit(&entry, "envFile", |path| absolute(path, dir));
        }
        let key = if given.get("working_dir").is_some() { "working_dir" } else { "cwd" };
        let cwd = absolute(given[key].as_str().unwrap_or_default(), dir).into();
        match entry.get(key) {
            Some(member) => member.set_value(cwd),
            None => drop(entry.append(key, cwd)),
        }
    }
    if let Some(recipes) = Recipes::suiting(&given).filter(|_| given.get("recipes").is_none()) {
        entry.append("recipes", super::document::raw(&json!(recipes).to_string()));
    }
    let tools = entry.object_value("tools").map(|tools| tools.properties()).unwrap_or_default();
    for tool in tools.iter().filter_map(|tool| tool.object_value()) {
        edit(&tool, "manifest", |path| dir.join(path).display().to_string());
    }
    let mut portable = root.to_string();
    if !text.contains('\n') {
        // Adding a member has spread it over lines, which are indented for no file.
        portable = portable.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    }
    (portable, root.to_serde_value().unwrap_or_default())
}

/// Whether two portable entries start the same server, with the same settings.
pub(super) fn is_same_server(one: &Value, other: &Value) -> bool {
    let keys = "command args env envFile url serverUrl headers disabled prefix context context_argument context_header tools";
    let same_place = cwd(one) == cwd(other) || runs_anywhere(one) && runs_anywhere(other);
    same_place && one["enabled"] != false && keys.split(' ').all(|key| one[key] == other[key])
}

fn cwd(entry: &Value) -> Option<&str> {
    entry["cwd"].as_str().or(entry["working_dir"].as_str())
}

/// False wherever an argument or a variable might be a relative path.
fn runs_anywhere(entry: &Value) -> bool {
    let fetches = FETCHERS.iter().any(|command| entry["command"] == *command);
    let is_local = |text: &str| {
        let text = text.rsplit('=').next().unwrap_or(text);
        let exists = cwd(entry).is_some_and(|cwd| Path::new(cwd).join(text).exists());
        !text.is_empty() && !text.starts_with('/') && (text.starts_with('.') || exists)
    };
    let mut args = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut env =
        entry["env"].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    args.all(|arg| !is_local(arg) && (fetches || arg.starts_with(['-', '/']))) && !env.any(is_local)
}

fn absolute(path: &str, dir: &Path) -> String {
    match expand(path, dir) {
        Ok(expanded) if expanded.starts_with('/') => path.to_owned(),
        _ if path.contains("${") => format!("{}/{path}", base(dir).display()),
        _ => resolve(dir, path).display().to_string(),
    }
}

fn edit(object: &CstObject, key: &str, change: impl Fn(&str) -> String) {
    if let Some(node) = object.get(key).and_then(|member| member.value()) {
        rewrite(&node, change);
    }
}

fn pin_variables(node: CstNode, dir: &Path) {
    node.children().into_iter().for_each(|child| pin_variables(child, dir));
    rewrite(&node, |text| pin_workspace(text, dir));
}

/// Changes a node that is a string, and keeps its spelling where its value stays.
pub(super) fn rewrite(node: &CstNode, change: impl Fn(&str) -> String) {
    if let Some(string) = node.as_string_lit()
        && let Ok(text) = string.decoded_value()
        && let changed = change(&text)
        && changed != text
    {
        string.set_raw_value(Value::from(changed).to_string());
    }
}
