//! What differs from one client to the next.

use std::env;
use std::path::{Path, PathBuf};

use crate::expand::Syntax;
use crate::listing::{CODEX_LIST, OPENCODE_LIST, USUAL_LIST, ZED_LIST, lists};
use crate::source::{Source, is_toml};

type Names = &'static [&'static str];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It starts servers in the folder that it was started in.
    Terminal,
    /// It starts servers in the open workspace, and fills in `${workspaceFolder}`.
    Editor,
    /// It has no projects.
    App,
    /// Not known.
    Other,
}

pub(crate) struct Client {
    /// What its calls are recorded under.
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    /// Where it lists its servers.
    pub(crate) list: Names,
    /// How the paths of its user's files of servers end.
    pub(super) user_files: Names,
    /// A project's files of servers, from the project's folder.
    pub(super) project_files: Names,
    /// Where it keeps its user's settings, from the home folder.
    pub(super) user_folders: Names,
    /// A variable that stands in for the home folder.
    pub(super) home_variable: Option<&'static str>,
    /// A variable that names the folder of its user's settings.
    pub(super) folder_variable: Option<&'static str>,
    /// The files, or folders of files, that may restrict a server: in a user folder, in a
    /// project, and for the whole machine.
    pub(super) user_settings: Names,
    pub(super) project_settings: Names,
    pub(super) system_settings: Names,
    /// Which of `cwd`, `envFile` and `timeout` it reads as deedlog does.
    pub(crate) optional_keys: Names,
    pub(crate) syntax: Syntax,
    /// Whether it keeps secret variables from a server whose entry does not name them.
    pub(crate) withholds_variables: bool,
    /// Whether a person can switch tools off in a store that deedlog cannot read.
    pub(crate) has_hidden_switches: bool,
}

impl Client {
    pub(super) fn has_user_file(&self, path: &Path) -> bool {
        // A profile of VS Code keeps the same files in `User/profiles/ID`.
        let profiles = path.ancestors().nth(2).filter(|folder| folder.ends_with("User/profiles"));
        let path = match profiles.zip(path.file_name()) {
            Some((profiles, name)) => profiles.with_file_name(name),
            None => path.to_owned(),
        };
        let moved = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        let is_moved = |name: &str| {
            moved
                .as_ref()
                .zip(name.strip_prefix(".config/"))
                .is_some_and(|(to, rest)| to.join(rest) == path)
        };
        self.user_files.iter().any(|name| path.ends_with(name) || is_moved(name))
    }

    /// Whether it takes the servers of this list. An app's or an unknown client's may be any.
    pub(crate) fn reads(&self, list: &[&str]) -> bool {
        match list {
            _ if matches!(self.kind, Kind::App | Kind::Other) => true,
            [] => ["claude-code", "copilot"].contains(&self.name),
            ["mcp", "servers"] => ["vscode", "opencode"].contains(&self.name),
            _ => list == self.list,
        }
    }

    /// The client that a file in no known place is for, if its list of servers tells.
    pub(super) fn by_content(path: &Path) -> &'static Self {
        let source = path.is_file().then(|| Source::read(path).ok()).flatten();
        let lists = source.map(|it| lists(path, &it.root)).unwrap_or_default();
        let is_its = |client: &&Self| match client.list {
            CODEX_LIST => is_toml(path),
            ZED_LIST | OPENCODE_LIST => lists.first().is_some_and(|list| list == client.list),
            _ => false,
        };
        CLIENTS.iter().find(is_its).unwrap_or(&OTHER)
    }
}

pub(super) const OTHER: Client = Client {
    name: "its client",
    kind: Kind::Other,
    list: USUAL_LIST,
    user_files: &[],
    project_files: &[],
    user_folders: &[],
    home_variable: None,
    folder_variable: None,
    user_settings: &[],
    project_settings: &[],
    system_settings: &[],
    optional_keys: &["cwd", "envFile"],
    syntax: Syntax::Braces,
    withholds_variables: false,
    has_hidden_switches: false,
};

pub(super) static CLIENTS: [Client; 12] = [
    Client {
        name: "claude-code",
        kind: Kind::Terminal,
        user_files: &[".claude.json"],
        project_files: &[".mcp.json"],
        user_folders: &[".claude"],
        folder_variable: Some("CLAUDE_CONFIG_DIR"),
        user_settings: &["settings.json", "settings.local.json", "remote-settings.json", "agents"],
        project_settings: &[
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".claude/agents",
        ],
        system_settings: &["/etc/claude-code", "/Library/Application Support/ClaudeCode"],
        optional_keys: &["timeout"],
        ..OTHER
    },
    Client {
        name: "gemini",
        kind: Kind::Terminal,
        user_files: &[".gemini/settings.json"],
        project_files: &[".gemini/settings.json"],
        user_folders: &[".gemini"],
        home_variable: Some("GEMINI_CLI_HOME"),
        user_settings: &["mcp-server-enablement.json", "policies"],
        project_settings: &[".gemini/policies"],
        system_settings: &["/etc/gemini-cli", "/Library/Application Support/GeminiCli"],
        optional_keys: &["cwd", "timeout"],
        syntax: Syntax::Shell,
        withholds_variables: true,
        ..OTHER
    },
    Client {
        name: "copilot",
        kind: Kind::Terminal,
        user_files: &["mcp-config.json"],
        project_files: &[".github/mcp.json"],
        user_folders: &[".copilot"],
        folder_variable: Some("COPILOT_HOME"),
        user_settings: &["settings.json", "config.json", "hooks"],
        project_settings: &[
            ".github/copilot/settings.json",
            ".github/copilot/settings.local.json",
            ".github/hooks",
        ],
        optional_keys: &["cwd", "timeout"],
        syntax: Syntax::ShellOrName,
        ..OTHER
    },
    Client {
        name: "cursor",
        kind: Kind::Editor,
        user_files: &[".cursor/mcp.json"],
        project_files: &[".cursor/mcp.json"],
        user_folders: &[".cursor"],
        folder_variable: Some("CURSOR_CONFIG_DIR"),
        user_settings: &["cli-config.json", "hooks.json"],
        project_settings: &[".cursor/cli.json", ".cursor/hooks.json"],
        system_settings: &["/etc/cursor", "/Library/Application Support/Cursor/hooks.json"],
        has_hidden_switches: true,
        ..OTHER
    },
    Client {
        name: "vscode",
        list: &["servers"],
        kind: Kind::Editor,
        user_files: &["User/mcp.json", "User/settings.json"],
        project_files: &[".vscode/mcp.json", ".vscode/settings.json"],
        user_folders: &[".config/Code/User", "Library/Application Support/Code/User"],
        user_settings: &["settings.json"],
        has_hidden_switches: true,
        ..OTHER
    },
    Client {
        name: "codex",
        kind: Kind::Terminal,
        list: CODEX_LIST,
        user_files: &[".codex/config.toml"],
        project_files: &[".codex/config.toml"],
        user_folders: &[".codex"],
        folder_variable: Some("CODEX_HOME"),
        user_settings: &["hooks.json"],
        project_settings: &[".codex/hooks.json"],
        system_settings: &["/etc/codex"],
        optional_keys: &["cwd"],
        syntax: Syntax::Literal,
        ..OTHER
    },
    Client {
        name: "zed",
        kind: Kind::Terminal,
        list: ZED_LIST,
        user_files: &["zed/settings.json"],
        project_files: &[".zed/settings.json"],
        user_folders: &[".config/zed"],
        optional_keys: &["timeout"],
        syntax: Syntax::Literal,
        ..OTHER
    },
    Client {
        name: "opencode",
        kind: Kind::Terminal,
        list: OPENCODE_LIST,
        user_files: &[
            ".config/opencode/opencode.json",
            ".config/opencode/opencode.jsonc",
            ".config/opencode/config.json",
        ],
        project_files: &[
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
            "opencode.json",
            "opencode.jsonc",
        ],
        user_folders: &[".config/opencode"],
        folder_variable: Some("OPENCODE_CONFIG_DIR"),
        user_settings: &["agent", "agents"],
        project_settings: &[".opencode/agent", ".opencode/agents"],
        system_settings: &["/etc/opencode", "/Library/Application Support/opencode"],
        optional_keys: &["cwd", "timeout"],
        syntax: Syntax::OpenCode,
        ..OTHER
    },
    Client {
        name: "claude-desktop",
        kind: Kind::App,
        user_files: &["claude_desktop_config.json"],
        optional_keys: &[],
        has_hidden_switches: true,
        ..OTHER
    },
    Client {
        name: "mcpproxy",
        kind: Kind::App,
        user_files: &[".mcpproxy/mcp_config.json"],
        has_hidden_switches: true,
        ..OTHER
    },
    Client {
        name: "windsurf",
        kind: Kind::App,
        user_files: &["windsurf/mcp_config.json"],
        ..OTHER
    },
    Client { name: "cline", kind: Kind::App, user_files: &["cline_mcp_settings.json"], ..OTHER },
];

/// Claude Code's `.mcp.json` is read by these clients too.
pub(super) const ALSO_READ_MCP_JSON: [&str; 2] = ["copilot", "vscode"];
