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

/// An editor keeps its file in a dot folder of the workspace.
fn workspace(dir: &Path) -> &Path {
    let of_editor = dir.ends_with(".vscode") || dir.ends_with(".cursor");
    dir.parent().filter(|_| of_editor).unwrap_or(dir)
}

fn value(variable: &str, dir: &Path) -> Result<String, String> {
    let from_env = |name: &str| {
        env::var(name).map_err(|_| format!("the environment variable {name} is not set"))
    };
    match (variable, variable.split_once(':')) {
        ("workspaceFolder", _) => Ok(workspace(dir).display().to_string()),
        ("workspaceFolderBasename", _) => {
            Ok(workspace(dir).file_name().unwrap_or_default().display().to_string())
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
