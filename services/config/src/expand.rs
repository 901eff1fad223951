//! The variables that clients allow in a server's entry.

use std::env;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([^{}]+)\}").expect("a valid pattern"));

/// Replaces `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${workspaceFolder}` and `${userHome}`.
/// `dir` holds the config file.
pub(crate) fn expand(text: &str, dir: &Path) -> Result<String, String> {
    let (mut expanded, mut done) = (String::new(), 0);
    for found in VARIABLE.find_iter(text) {
        expanded += &text[done..found.start()];
        expanded += &value(&found.as_str()[2..found.len() - 1], dir)?;
        done = found.end();
    }
    Ok(expanded + &text[done..])
}

/// Fills in only the variables that depend on where the file is.
pub(crate) fn pin_workspace(text: &str, dir: &Path) -> String {
    let pin = |found: &regex::Captures<'_>| {
        let pinned = found[1].starts_with("workspaceFolder").then(|| value(&found[1], dir).ok());
        pinned.flatten().unwrap_or_else(|| found[0].to_owned())
    };
    VARIABLE.replace_all(text, pin).into_owned()
}

/// Where a server starts, and what its relative paths resolve against.
pub(crate) fn base(dir: &Path) -> &Path {
    workspace(dir).unwrap_or(dir)
}

/// An editor keeps a workspace's file in a dot folder of it. Its file for all workspaces names none.
fn workspace(dir: &Path) -> Option<&Path> {
    if dir.ends_with(".vscode") || dir.ends_with(".cursor") {
        return dir.parent().filter(|parent| Some(*parent) != env::home_dir().as_deref());
    }
    Some(dir).filter(|dir| !dir.ends_with("User"))
}

fn value(variable: &str, dir: &Path) -> Result<String, String> {
    let from_env = |name: &str| {
        env::var(name).map_err(|_| format!("the environment variable {name} is not set"))
    };
    let workspace = || {
        workspace(dir).ok_or("this file is for all workspaces, so only its client knows the folder")
    };
    match (variable, variable.split_once(':')) {
        ("workspaceFolder", _) => Ok(workspace()?.display().to_string()),
        ("workspaceFolderBasename", _) => {
            Ok(workspace()?.file_name().unwrap_or_default().display().to_string())
        }
        ("userHome", _) => from_env("HOME"),
        ("pathSeparator" | "/", _) => Ok("/".into()),
        (name, None) | (_, Some(("env", name))) => from_env(name),
        (_, Some((name, default))) if default.starts_with('-') => Ok(env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .unwrap_or_else(|| default[1..].to_owned())),
        _ => Err(format!(
            "only its own client can fill in ${{{variable}}}; use ${{env:NAME}} in its place"
        )),
    }
}
