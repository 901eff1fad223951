//! The variables that clients allow in a server's entry.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// Before a variable's name, in deedlog's own entry: that variable, for the servers that name it.
pub(crate) const PASSED_PREFIX: &str = "DEEDLOG_VAR_";

static BRACED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([^{}]+)\}").expect("a valid pattern"));
static BRACED_OR_BARE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{([^{}]+)\}|\$([A-Za-z_][A-Za-z0-9_]*)").expect("it is valid")
});

static OPENCODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{((?:env|file):[^{}]+)\}").expect("a valid pattern"));

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    /// Every text means itself.
    Literal,
    /// `{env:NAME}`, which is empty where that is not set.
    OpenCode,
    /// `${NAME}`.
    Braces,
    /// Also `$NAME`.
    Shell,
    /// Also a value in `env` that is just the name of a variable.
    ShellOrName,
}

impl Syntax {
    /// Each variable in `text`: where it stands, and what is between its braces.
    fn find(self, text: &str) -> impl Iterator<Item = (std::ops::Range<usize>, &str)> {
        let pattern = match self {
            Self::Literal => None,
            Self::OpenCode => Some(&OPENCODE),
            Self::Braces => Some(&BRACED),
            Self::Shell | Self::ShellOrName => Some(&BRACED_OR_BARE),
        };
        pattern.into_iter().flat_map(move |it| it.captures_iter(text)).filter_map(|found| {
            Some((found.get(0)?.range(), found.get(1).or(found.get(2))?.as_str()))
        })
    }

    /// The names of the variables in `text`.
    pub(crate) fn names(self, text: &str) -> impl Iterator<Item = &str> {
        let variables = self.find(text).map(|(_, variable)| variable);
        variables.filter_map(|variable| variable.trim_start_matches("env:").split(':').next())
    }
}

/// What the relative paths and the variables of an entry mean.
#[derive(Clone)]
pub(crate) struct Scope {
    /// Where a server starts, and what its relative paths resolve against.
    pub(crate) base: PathBuf,
    pub(crate) workspace: Option<PathBuf>,
    pub(crate) syntax: Syntax,
}

impl Scope {
    /// That of a config file in `dir`.
    pub(crate) fn of_folder(dir: &Path) -> Self {
        Self {
            base: base(dir).to_owned(),
            workspace: workspace(dir).map(Path::to_owned),
            syntax: Syntax::Braces,
        }
    }

    /// Replaces `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${workspaceFolder}` and `${userHome}`.
    pub(crate) fn expand(&self, text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        let mut done = 0;
        for (range, variable) in self.syntax.find(text) {
            expanded += &text[done..range.start];
            expanded += &self.value(variable)?;
            done = range.end;
        }
        Ok(expanded + &text[done..])
    }

    /// Expands a value of `env`.
    pub(crate) fn expand_env(&self, text: &str) -> Result<String, String> {
        let named = from_env(text).ok().filter(|_| self.syntax == Syntax::ShellOrName);
        named.map_or_else(|| self.expand(text), Ok)
    }

    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        self.base.join(path).components().collect()
    }

    fn value(&self, variable: &str) -> Result<String, String> {
        let workspace = || {
            let unknown = "this file is for all workspaces, so only its client knows the folder";
            self.workspace.as_deref().ok_or(unknown)
        };
        match (variable, variable.split_once(':')) {
            (_, Some(("env", name))) if self.syntax == Syntax::OpenCode => {
                Ok(from_env(name).unwrap_or_default())
            }
            _ if self.syntax == Syntax::OpenCode => {
                Err(format!("only its own client can fill in {{{variable}}}"))
            }
            ("workspaceFolder", _) => Ok(workspace()?.display().to_string()),
            ("workspaceFolderBasename", _) => {
                Ok(workspace()?.file_name().unwrap_or_default().display().to_string())
            }
            ("userHome", _) => from_env("HOME"),
            ("pathSeparator" | "/", _) => Ok("/".into()),
            (name, None) | (_, Some(("env", name))) => from_env(name),
            (_, Some((name, default))) if default.starts_with('-') => Ok(from_env(name)
                .ok()
                .filter(|value| !value.is_empty())
                .unwrap_or_else(|| default[1..].to_owned())),
            _ => Err(format!(
                "only its own client can fill in ${{{variable}}}; use ${{env:NAME}} in its place"
            )),
        }
    }
}

/// Expands a setting of the config file in `dir`.
pub(crate) fn expand(text: &str, dir: &Path) -> Result<String, String> {
    Scope::of_folder(dir).expand(text)
}

/// What the relative paths of a config file in `dir` resolve against.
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

pub(crate) fn from_env(name: &str) -> Result<String, String> {
    // For a variable that it lacks, a client passes nothing, or the text `$NAME`.
    let is_filled_in = |value: &String| !value.is_empty() && value.strip_prefix('$') != Some(name);
    let passed = env::var(format!("{PASSED_PREFIX}{name}")).ok().filter(is_filled_in);
    passed
        .or_else(|| env::var(name).ok())
        .ok_or_else(|| format!("the environment variable {name} is not set"))
}
