//! The places where clients list their servers.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::source::Source;
use crate::{ConfigError, spelling};

/// The keys that lead to a list of servers. There are none where the file itself is one.
pub(crate) type List<'a> = Vec<&'a str>;

pub(crate) const USUAL_LIST: &[&str] = &["mcpServers"];
pub(crate) const OPENCODE_LIST: &[&str] = &["mcp"];
pub(crate) const ZED_LIST: &[&str] = &["context_servers"];
pub(crate) const CODEX_LIST: &[&str] = &["mcp_servers"];
pub(crate) const SERVER_LISTS: [&[&str]; 6] =
    [USUAL_LIST, &["servers"], &["mcp", "servers"], OPENCODE_LIST, ZED_LIST, CODEX_LIST];

/// A server's entry, and where it stands.
pub(crate) struct Listed<'a> {
    pub(crate) source: &'a Source,
    pub(crate) list: List<'a>,
    /// Its key in the list, which is a number where that is an array.
    key: String,
    pub(crate) name: &'a str,
    /// In the usual spelling.
    pub(crate) entry: Value,
}

impl Listed<'_> {
    /// The keys that lead to it.
    pub(crate) fn at(&self) -> Vec<&str> {
        [&self.list[..], &[self.key.as_str()]].concat()
    }

    /// The one project that it is for, though it stands in its user's file.
    pub(crate) fn project(&self) -> Option<&Path> {
        if let ["projects", project, _] = self.list[..] { Some(Path::new(project)) } else { None }
    }
}

/// The lists that a file has, for every folder.
pub(crate) fn lists(path: &Path, root: &Value) -> Vec<List<'static>> {
    let has_servers = |list: &Value| list.as_object().is_some_and(|it| it.values().any(is_server));
    // Other clients keep their settings under OpenCode's key.
    let is_list = |list: &&[&str]| {
        find(root, list).is_some_and(|found| match *list {
            OPENCODE_LIST => {
                has_servers(found) || found.as_object().is_some_and(|it| it.is_empty())
            }
            _ => !found.is_null(),
        })
    };
    let named: Vec<List<'_>> = SERVER_LISTS.into_iter().filter(is_list).map(Vec::from).collect();
    let may_be_bare = path.to_string_lossy().ends_with("mcp.json");
    if named.is_empty() && may_be_bare && has_servers(root) { vec![Vec::new()] } else { named }
}

fn find<'a>(root: &'a Value, list: &[&str]) -> Option<&'a Value> {
    list.iter().try_fold(root, |value, key| value.get(key))
}

fn is_server(entry: &Value) -> bool {
    ["command", "url"].iter().any(|key| entry[key].is_string() || entry[key].is_array())
}

/// Every server that a file lists for every folder.
pub(crate) fn entries(source: &Source) -> Result<Vec<Listed<'_>>, ConfigError> {
    let mut all = Vec::new();
    for list in lists(&source.path, &source.root) {
        let shares_its_place = list.is_empty() || list == OPENCODE_LIST;
        let listed = entries_of_list(source, list)?.into_iter();
        all.extend(listed.filter(|it| !shares_its_place || is_server(&it.entry)));
    }
    Ok(all)
}

/// The servers that Claude Code keeps for single projects, in its user's file.
pub(crate) fn entries_of_projects(source: &Source) -> Result<Vec<Listed<'_>>, ConfigError> {
    let mut all = Vec::new();
    for (project, _) in source.root["projects"].as_object().into_iter().flatten() {
        all.extend(entries_of_list(source, vec!["projects", project, USUAL_LIST[0]])?);
    }
    Ok(all)
}

/// The names in a file's lists, those of entries that only switch a server off too.
pub(crate) fn names(path: &Path, root: &Value) -> Vec<String> {
    let mut lists = lists(path, root);
    lists.push(OPENCODE_LIST.into());
    let entries = lists.iter().filter_map(|list| find(root, list)?.as_object()).flatten();
    entries.filter(|(_, entry)| entry.is_object()).map(|(name, _)| name.clone()).collect()
}

fn entries_of_list<'a>(source: &'a Source, list: List<'a>) -> Result<Vec<Listed<'a>>, ConfigError> {
    let listed = |key: String, name: &'a str, entry: &Value| Listed {
        source,
        list: list.clone(),
        key,
        name,
        entry: spelling::usual(entry),
    };
    match find(&source.root, &list) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::Object(map)) => {
            Ok(map.iter().map(|(name, entry)| listed(name.clone(), name, entry)).collect())
        }
        Some(Value::Array(items)) => {
            let named = |(index, entry): (usize, &'a Value)| {
                listed(index.to_string(), entry["name"].as_str().unwrap_or_default(), entry)
            };
            Ok(items.iter().enumerate().map(named).collect())
        }
        Some(_) => {
            let problem = format!("{:?} must be a map of servers, or a list", list.join("."));
            Err(source.error(&list, problem))
        }
    }
}

/// The place of servers that a team shares: `.mcp.deedlog.json` for `.mcp.json`.
pub(crate) fn servers_beside(client: &Path) -> PathBuf {
    client.with_extension("deedlog.json")
}
