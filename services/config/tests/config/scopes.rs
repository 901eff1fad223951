//! A moved server is its own client's and its own project's, and starts where it did.

use std::fs;
use std::path::{Path, PathBuf};

use deedlog_config::{Config, ConfigError, Launch, Usage, init};
use serde_json::{Value, json};

use crate::{CONFIG, Folder, in_shape_of, names};

const ON_DOT: &str = r#"{ "mcpServers": { "fs": { "command": "srv", "args": ["."] } } }"#;

fn cwd(config: &Config) -> PathBuf {
    let Launch::Stdio { cwd, .. } = &config.servers[0].launch else { panic!("it is on stdio") };
    cwd.clone()
}

fn read(folder: &Folder, name: &str) -> Value {
    serde_json::from_slice(&fs::read(folder.path(name)).unwrap()).unwrap()
}

/// As the entry in the project's `file` starts deedlog, from `place`.
fn launched(folder: &Folder, file: &str, place: &str) -> Result<Usage, ConfigError> {
    let client = read(folder, file);
    let arg = |at: usize| client["mcpServers"]["deedlog-project"]["args"][at].as_str().unwrap();
    folder.usage(place).by_project(Path::new(arg(4)), arg(6), &folder.path(CONFIG))
}

#[test]
fn a_users_server_starts_where_its_client_runs() {
    let files = [
        (".claude.json", "claude-code"),
        (".gemini/settings.json", "gemini"),
        (".copilot/mcp-config.json", "copilot"),
        (".cursor/mcp.json", "cursor"),
        (".config/Code/User/profiles/1f/mcp.json", "vscode"),
    ];
    for (name, agent) in files {
        let folder = Folder::new();
        let file = folder.write(&format!("home/{name}"), in_shape_of(name, ON_DOT));
        let usage = folder.usage("home/p").by_agent(agent);
        assert_eq!(cwd(&Config::load_for(&file, &usage).unwrap()), folder.path("home/p"));
        folder.init(&format!("home/{name}"));
        assert_eq!(cwd(&folder.config(&usage)), folder.path("home/p"), "{name}");
        for usage in [folder.usage("home"), folder.usage("home/p").by_port()] {
            assert!(folder.config(&usage).unusable[0].reason.contains("works on the project"));
        }
    }
}

#[test]
fn a_users_file_in_a_repository_of_dotfiles_is_no_projects() {
    let folder = Folder::new();
    let file = folder.write("home/dotfiles/.cursor/mcp.json", ON_DOT);
    std::os::unix::fs::symlink(file.parent().unwrap(), folder.path("home/.cursor")).unwrap();
    folder.init("home/dotfiles/.cursor/mcp.json");
    assert_eq!(cwd(&folder.config(&folder.usage("p").by_agent("cursor"))), folder.path("p"));
}

#[test]
fn a_projects_cwd_is_found_from_the_project() {
    let folder = Folder::new();
    let name = "p/.gemini/settings.json";
    let file =
        folder.write(name, r#"{ "mcpServers": { "a": { "command": "x", "cwd": "./srv" } } }"#);
    assert_eq!(cwd(&Config::load_for(&file, &folder.usage("q")).unwrap()), folder.path("p/srv"));
    folder.init(name);
    assert_eq!(cwd(&folder.config(&launched(&folder, name, "p").unwrap())), folder.path("p/srv"));
}

#[test]
fn each_client_gets_only_its_own_servers_and_a_shared_one_is_kept_once() {
    let folder = Folder::new();
    let both = json!({ "command": "srv" });
    let as_copilot_has_it =
        json!({ "type": "local", "command": "srv", "args": [], "tools": ["*"] });
    let files = [
        ("home/.gemini/settings.json", json!({ "a": both, "g": both })),
        ("home/.copilot/mcp-config.json", json!({ "a": as_copilot_has_it })),
        ("one/mcp.json", json!({ "one": both })),
        ("two/mcp.json", json!({ "two": both })),
    ];
    for (name, servers) in files {
        folder.write(name, json!({ "mcpServers": servers }).to_string());
        folder.init(name);
    }
    let of = |agent| names(&folder.config(&folder.usage("p").by_agent(agent))).join(" ");
    assert_eq!(
        ["gemini", "copilot", "mcp", "mcp-2", "cursor"].map(of),
        ["a g", "a", "one", "two", ""]
    );
    assert_eq!(names(&folder.config(&folder.usage("p"))), ["a", "g", "one", "two"]);

    let gemini = folder.path("home/.gemini/settings.json");
    init::plan_revert(&gemini, &folder.path(CONFIG)).unwrap().apply().unwrap();
    assert_eq!(["gemini", "copilot"].map(of), ["", "a"]);
}

#[test]
fn each_project_has_its_own_servers_and_nobody_else_does() {
    let folder = Folder::new();
    for name in ["p/.mcp.json", "q/.mcp.json", "r/.roo/mcp.json"] {
        folder.write(name, ON_DOT);
        folder.init(name);
    }
    folder.write("home/.cursor/mcp.json", "{}");
    folder.init("home/.cursor/mcp.json");
    for (file, place) in [("p/.mcp.json", "p"), ("q/.mcp.json", "q/sub"), ("r/.roo/mcp.json", "r")]
    {
        let config = folder.config(&launched(&folder, file, place).unwrap());
        assert_eq!((names(&config), cwd(&config)), (vec!["fs"], folder.path(place)));
    }
    assert_eq!(cwd(&folder.config(&folder.usage("q/sub"))), folder.path("q"));
    for usage in
        [folder.usage("p").by_agent("cursor"), folder.usage("p").by_port(), folder.usage("s")]
    {
        assert!(folder.config(&usage).servers.is_empty());
    }
}

#[test]
fn a_users_server_that_a_project_hides_stays_hidden_there() {
    let folder = Folder::new();
    folder.write(
        "home/.claude.json",
        r#"{ "mcpServers": { "fs": { "command": "srv", "args": ["/"] } } }"#,
    );
    folder.write("p/.mcp.json", ON_DOT);
    assert!(folder.init("p/.mcp.json").stayed[0].reason.contains("in its place"));
    folder.init("home/.claude.json");
    let count = |place| folder.config(&folder.usage(place).by_agent("claude-code")).servers.len();
    assert_eq!(["p", "q"].map(count), [0, 1]);
    assert_eq!(folder.init("p/.mcp.json").moved.len(), 1);
    assert_eq!(["p", "q"].map(count), [0, 1]);
}

#[test]
fn a_projects_servers_cannot_change_unless_the_clients_file_does() {
    let folder = Folder::new();
    folder.write("p/.mcp.json", ON_DOT);
    folder.init("p/.mcp.json");
    folder.write("p/.mcp.deedlog.json", format!("// The same servers.\r\n{ON_DOT}"));
    assert!(launched(&folder, "p/.mcp.json", "p").is_ok());
    folder.write("p/.mcp.deedlog.json", ON_DOT.replace("\".\"", "\"/\""));
    assert!(
        launched(&folder, "p/.mcp.json", "p").is_err_and(|it| it.problem.contains("has changed"))
    );
    assert!(folder.config(&folder.usage("p")).servers.is_empty());
    folder.init("p/.mcp.json");
    assert!(launched(&folder, "p/.mcp.json", "p").is_ok());

    init::plan_revert(&folder.path("p/.mcp.json"), &folder.path(CONFIG)).unwrap().apply().unwrap();
    let edited = json!({ "mcpServers": { "fs": { "command": "srv", "args": ["/"] } } });
    assert_eq!(read(&folder, "p/.mcp.json"), edited);
}

#[test]
fn approval_may_name_a_projects_server() {
    let folder = Folder::new();
    folder.write("p/.mcp.json", ON_DOT);
    folder.init("p/.mcp.json");
    folder.write(CONFIG, r#"{ "approval": { "require_for": ["fs:write_file"] } }"#);
    for usage in [launched(&folder, "p/.mcp.json", "p").unwrap(), folder.usage("q")] {
        assert_eq!(folder.config(&usage).rules().approval.require_for, ["fs:write_file"]);
    }
}

/// The three files as version 0.1.0 left them.
#[test]
fn what_the_first_release_moved_goes_to_no_new_client_and_is_put_back() {
    let folder = Folder::new();
    let placed = json!({ "command": "srv", "args": ["."], "cwd": folder.path("p") });
    let entry = json!({ "command": "/opt/deedlog", "args": ["mcp", "--agent", "claude-code"] });
    let written = json!({ "mcpServers": { "deedlog": entry } }).to_string();
    let client = folder.write("p/.mcp.json", &written);
    folder.write(CONFIG, json!({ "mcpServers": { "fs": placed } }).to_string());
    let text = r#"{ "command": "srv", "args": ["."] }"#;
    let moved =
        json!({ "list": ["mcpServers"], "name": "fs", "text": text, "to": "fs", "placed": placed });
    let original = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, ON_DOT);
    let record =
        json!({ "original": original, "written": written, "added": "deedlog", "moves": [moved] });
    let key = client.canonicalize().unwrap().display().to_string();
    folder.write("home/.config/deedlog/deedlog.init.json", json!({ key: record }).to_string());

    folder.write("home/.cursor/mcp.json", "{}");
    folder.init("home/.cursor/mcp.json");
    let count = |agent| folder.config(&folder.usage("p").by_agent(agent)).servers.len();
    assert_eq!(["claude-code", "cursor"].map(count), [1, 0]);
    init::plan_revert(&client, &folder.path(CONFIG)).unwrap().apply().unwrap();
    assert_eq!(fs::read_to_string(client).unwrap(), ON_DOT);
    assert_eq!(read(&folder, CONFIG), json!({ "mcpServers": {} }));
}

#[test]
fn a_server_for_one_project_stays_where_it_hides_another_or_is_switched_off_there() {
    let folder = Folder::new();
    let own: Value = serde_json::from_str(ON_DOT).unwrap();
    let mut off = own.clone();
    off["disabledMcpServers"] = json!(["fs"]);
    let key = |name| folder.path(name).display().to_string();
    let projects = json!({ key("hides"): own, key("off"): off, key("plain"): own });
    folder.write("hides/.mcp.json", ON_DOT);
    folder.write("home/.claude.json", json!({ "projects": projects }).to_string());
    assert_eq!(folder.init("home/.claude.json").stayed.len(), 2);
    let count = |usage| folder.config(&usage).servers.len();
    let as_client = |place| count(folder.usage(place).by_agent("claude-code"));
    assert_eq!(["hides", "off", "plain"].map(as_client), [0, 0, 1]);
    assert_eq!(count(folder.usage("plain").by_port()), 0);
}

#[test]
fn what_zed_or_opencode_withholds_keeps_a_server_with_it() {
    let zed = |agent| json!({ "context_servers": { "a": { "command": "x" }, "b": { "command": "x" } }, "agent": agent });
    let opencode = |key: &str, rules| json!({ "mcp": { "a": { "command": ["x"] }, "b": { "command": ["x"] } }, key: rules });
    let files = [
        zed(
            json!({ "profiles": { "p": { "context_servers": { "a": { "tools": { "wipe": false } } } } } }),
        ),
        zed(json!({ "tool_permissions": { "tools": { "mcp:a:wipe": { "default": "deny" } } } })),
        opencode("tools", json!({ "a_wipe": false, "b*": true })),
        opencode("permission", json!({ "a_*": "ask", "bash": { "rm *": "deny" } })),
        opencode("permission", json!({ "*": "deny", "a_*": "allow" })),
        opencode("permissions", json!([{ "action": "a_wipe", "effect": "deny" }])),
        opencode("agent", json!({ "plan": { "tools": { "a*": false } } })),
    ];
    for file in files {
        let folder = Folder::new();
        folder.write("home/client.json", file.to_string());
        let plan = folder.init("home/client.json");
        assert_eq!((&*plan.stayed[0].name, &*plan.moved[0].name), ("a", "b"), "{file}");
    }
}

#[test]
fn a_server_that_another_of_codexs_files_builds_on_stays() {
    let folder = Folder::new();
    let servers =
        ["a", "b", "c"].map(|name| format!("[mcp_servers.{name}]\ncommand = 'x'\n")).concat();
    folder
        .write("home/.codex/config.toml", format!("{servers}[projects.{:?}]\n", folder.path("p")));
    folder.write("p/.codex/config.toml", "[mcp_servers.a]\nenabled = false");
    folder.write("home/.codex/safe.config.toml", "mcp_servers.b.enabled = false");
    let plan = folder.init("home/.codex/config.toml");
    assert_eq!((plan.stayed.len(), &*plan.moved[0].name), (2, "c"));
}

#[test]
fn no_comment_of_a_toml_file_is_lost() {
    let folder = Folder::new();
    let name = "home/.codex/config.toml";
    let text = || fs::read_to_string(folder.path(name)).unwrap();
    folder.write(name, "# [mcp_servers.old]\n\n# About a.\n[mcp_servers.a]\ncommand = 'x'\n");
    folder.init(name);
    assert!(text().contains("# [mcp_servers.old]"));
    folder.write(name, text() + "\n# About b.\n[mcp_servers.b]\ncommand = 'x' # Why b.\n");
    folder.init(name);
    init::plan_revert(&folder.path(name), &folder.path(CONFIG)).unwrap().apply().unwrap();
    for comment in ["# [mcp_servers.old]", "# About a.", "# About b.", "# Why b."] {
        assert_eq!(text().matches(comment).count(), 1, "{}", text());
    }
}

#[test]
fn a_moved_server_has_the_time_that_its_client_gave_it() {
    let plain = json!({ "a": { "command": "x" } });
    let files = [
        (
            ".config/zed/settings.json",
            "zed",
            json!({ "context_servers": { "a": { "command": "x", "timeout": 1800 } } }),
            1800,
        ),
        (
            ".config/zed/settings.json",
            "zed",
            json!({ "context_servers": plain, "context_server_timeout": 300 }),
            300,
        ),
        (
            ".config/opencode/opencode.json",
            "opencode",
            json!({ "mcp": plain, "experimental": { "mcp_timeout": 900_000 } }),
            900,
        ),
        (".gemini/settings.json", "gemini", json!({ "mcpServers": plain }), 600),
    ];
    for (name, agent, content, seconds) in files {
        let folder = Folder::new();
        folder.write(&format!("home/{name}"), content.to_string());
        folder.init(&format!("home/{name}"));
        let config = folder.config(&folder.usage("p").by_agent(agent));
        assert_eq!(config.servers[0].timeout.unwrap().as_secs(), seconds, "{content}");
    }
}

#[test]
fn a_list_that_its_client_does_not_read_stays() {
    let folder = Folder::new();
    folder.write("p/.vscode/mcp.json", ON_DOT);
    assert!(folder.init("p/.vscode/mcp.json").stayed[0].reason.contains("does not read"));
    assert!(read(&folder, "p/.vscode/mcp.json")["servers"]["deedlog-project"].is_object());
}
