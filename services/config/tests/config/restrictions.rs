//! What a client withholds from a server is withheld after `init`, and when its file is the config.

use deedlog_config::Config;
use serde_json::{Value, json};

use crate::{Folder, in_shape_of, names};

const CLAUDE: &str = "home/.claude.json";
const GEMINI: &str = "home/.gemini/settings.json";
const COPILOT: &str = "home/.copilot/mcp-config.json";
const CURSOR: &str = "home/.cursor/mcp.json";
const VSCODE: &str = "home/.config/Code/User/mcp.json";
const DESKTOP: &str = "home/.config/Claude/claude_desktop_config.json";
const MCPPROXY: &str = "home/.mcpproxy/mcp_config.json";

/// A file with the plain servers `a` and `b`, and the keys of `more`.
fn two_servers(more: Value) -> Value {
    let mut file =
        json!({ "mcpServers": { "a": { "command": "srv" }, "b": { "command": "other" } } });
    file.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    file
}

/// Only the servers `free` load from `file` and move out of it. The others get `reason`.
#[track_caller]
fn assert_only(folder: &Folder, file: &str, free: &[&str], reason: &str) {
    let direct =
        Config::load_for(&folder.path(file), &folder.usage("p").by_agent("local")).unwrap();
    assert_eq!(names(&direct), free, "{file} as the config: {reason}");
    let plan = folder.init(file);
    let moved: Vec<&str> = plan.moved.iter().map(|server| server.name.as_str()).collect();
    assert_eq!(moved, free, "{file}: {reason}");
    assert_eq!(plan.stayed.len(), 2 - free.len());
    for server in &plan.stayed {
        assert!(server.reason.contains(reason), "{file}: {}", server.reason);
    }
}

#[test]
fn a_restriction_or_an_unknown_key_in_an_entry_keeps_that_server_with_its_client() {
    let cases = [
        (CLAUDE, "headersHelper", json!("get-headers")),
        (COPILOT, "tools", json!(["read"])),
        (COPILOT, "tools", json!([])),
        (COPILOT, "tools", json!("read")),
        (GEMINI, "includeTools", json!([])),
        (GEMINI, "excludeTools", json!(["wipe"])),
        (GEMINI, "authProviderType", json!("google_credentials")),
        (MCPPROXY, "isolation", json!({ "enabled": true })),
        (MCPPROXY, "isolation", json!({ "mode": "sandbox" })),
        (MCPPROXY, "max_concurrent_requests", json!(1)),
        (VSCODE, "sandboxEnabled", json!(true)),
        (CURSOR, "allowWrites", json!(false)),
        (DESKTOP, "toolPolicy", json!({ "wipe": "blocked" })),
        ("p/.mcp.json", "tools", json!(["read"])),
    ];
    for (file, key, value) in cases {
        let folder = Folder::new();
        let mut content = two_servers(json!({}));
        content["mcpServers"]["a"][key] = value;
        folder.write(file, in_shape_of(file, content));
        assert_only(&folder, file, &["b"], key);
    }
}

#[test]
fn a_rule_beside_the_servers_keeps_those_that_it_is_about() {
    let cases: [(_, _, &[&str], _); 7] = [
        (GEMINI, json!({ "mcp": { "excluded": ["a"] } }), &["b"], "mcp.excluded"),
        (GEMINI, json!({ "mcp": { "allowed": ["b", "deedlog"] } }), &["b"], "mcp.allowed"),
        (GEMINI, json!({ "tools": { "exclude": ["mcp_a_wipe"] } }), &["b"], "tools.exclude"),
        (GEMINI, json!({ "excludeTools": ["a__wipe"] }), &["b"], "excludeTools"),
        (GEMINI, json!({ "tools": { "exclude": ["mcp_*_wipe"] } }), &[], "tools.exclude"),
        (MCPPROXY, json!({ "docker_isolation": { "enabled": true } }), &[], "docker_isolation"),
        ("elsewhere/copy.json", json!({ "mcp": { "excluded": ["a"] } }), &["b"], "mcp.excluded"),
    ];
    for (file, more, free, reason) in cases {
        let folder = Folder::new();
        folder.write(file, two_servers(more).to_string());
        assert_only(&folder, file, free, reason);
    }
}

#[test]
fn a_rule_in_another_of_the_clients_files_keeps_the_server_that_it_names() {
    let claude = "home/.claude/settings.json";
    let cases = [
        (CLAUDE, claude, r#"{"permissions":{"deny":["mcp__a__wipe","Bash(rm:*)"]}}"#),
        (CLAUDE, claude, r#"{"permissions":{"ask":["mcp__a"],"allow":["mcp__b"]}}"#),
        (CLAUDE, claude, r#"{"deniedMcpServers":[{"serverCommand":["srv"]}]}"#),
        (
            CLAUDE,
            claude,
            r#"{"hooks":{"PreToolUse":[{"matcher":"Bash|mcp__a__.*"},{"matcher":"mcp__.*"}]}}"#,
        ),
        (
            CLAUDE,
            "home/.claude/agents/reader.md",
            "---\ndisallowedTools: mcp__a__wipe\n---\nmcp__b",
        ),
        ("p/.mcp.json", claude, r#"{"permissions":{"deny":["mcp__a__*"]}}"#),
        ("p/.mcp.json", "p/.claude/settings.local.json", r#"{"disabledMcpjsonServers":["a"]}"#),
        ("p/.mcp.json", "home/.copilot/settings.json", r#"{"disabledMcpServers":["a"]}"#),
        (GEMINI, "home/.gemini/mcp-server-enablement.json", r#"{"a":{"enabled":false}}"#),
        (
            GEMINI,
            "home/.gemini/policies/mine.toml",
            "[[rule]]\nmcpName = 'a'\ndecision = 'deny'\npriority = 9",
        ),
        ("p/.gemini/settings.json", GEMINI, r#"{"mcp":{"excluded":["a"]}}"#),
        (COPILOT, "home/.copilot/settings.json", r#"{"disabledMcpServers":["a"]}"#),
        (
            COPILOT,
            "home/.copilot/hooks/guard.json",
            r#"{"hooks":{"preToolUse":[{"matcher":"a-wipe"}]}}"#,
        ),
        (CURSOR, "home/.cursor/cli-config.json", r#"{"permissions":{"deny":["Mcp(a:wipe)"]}}"#),
        ("p/.cursor/mcp.json", "p/.cursor/cli.json", r#"{"permissions":{"deny":["Mcp(a:*)"]}}"#),
        (
            VSCODE,
            "home/.config/Code/User/settings.json",
            r#"{"chat.mcp.deniedServers":[{"serverName":"a"}]}"#,
        ),
        (
            "p/.vscode/mcp.json",
            "p/.vscode/settings.json",
            r#"{"chat.tools.eligibleForAutoApproval":{"a/wipe":false}}"#,
        ),
    ];
    for (file, settings, rule) in cases {
        let folder = Folder::new();
        folder.write(file, in_shape_of(file, two_servers(json!({}))));
        folder.write(settings, rule);
        assert_only(&folder, file, &["b"], settings);
    }
}

#[test]
fn a_server_that_is_off_in_one_project_stays() {
    let folder = Folder::new();
    let project = folder.path("p").display().to_string();
    let projects = json!({ "projects": { project: { "disabledMcpServers": ["a"] } } });
    folder.write(CLAUDE, two_servers(projects).to_string());
    assert_only(&folder, CLAUDE, &["b"], "disabledMcpServers");
}

#[test]
fn settings_that_cannot_be_read_keep_every_server() {
    let folder = Folder::new();
    folder.write(CLAUDE, two_servers(json!({})).to_string());
    folder.write("home/.claude/settings.json", "{ \"permissions\": ");
    assert_only(&folder, CLAUDE, &[], "cannot be read");
}

#[test]
fn no_server_moves_behind_an_entry_that_the_client_would_not_start() {
    let folder = Folder::new();
    folder.write(GEMINI, two_servers(json!({ "mcp": { "allowed": ["a", "b"] } })).to_string());
    let plan = folder.init(GEMINI);
    assert!(plan.moved.is_empty() && plan.stayed[0].reason.contains("would not start deedlog"));
}

#[test]
fn a_key_that_the_client_reads_differently_keeps_its_server() {
    let cases =
        [(CLAUDE, "cwd", json!("/")), ("home/cline_mcp_settings.json", "timeout", json!(60))];
    for (file, key, value) in cases {
        let folder = Folder::new();
        folder.write(
            file,
            json!({ "mcpServers": { "a": { "command": "srv", key: value } } }).to_string(),
        );
        assert!(folder.init(file).stayed[0].reason.contains(key));
    }
}

#[test]
fn a_rule_that_is_met_only_later_holds_where_it_applies() {
    let folder = Folder::new();
    folder.write(CLAUDE, two_servers(json!({})).to_string());
    assert_eq!(folder.init(CLAUDE).moved.len(), 2);
    folder.write("p/.claude/settings.json", r#"{"permissions":{"deny":["mcp__a__wipe"]}}"#);
    assert_eq!(names(&folder.config(&folder.usage("p/sub").by_agent("claude-code"))), ["b"]);
    assert_eq!(names(&folder.config(&folder.usage("q").by_agent("claude-code"))), ["a", "b"]);
}

#[test]
fn a_rule_holds_for_a_server_of_that_name_in_deedlogs_own_config() {
    let folder = Folder::new();
    folder.write(crate::CONFIG, two_servers(json!({})).to_string());
    folder.write(CLAUDE, "{}");
    folder.write("home/.claude/settings.json", r#"{"permissions":{"deny":["mcp__a__wipe"]}}"#);
    folder.init(CLAUDE);
    assert_eq!(names(&folder.config(&folder.usage("p").by_agent("claude-code"))), ["b"]);
}

#[test]
fn ordinary_entries_and_rules_move() {
    let folder = Folder::new();
    let rules = r#"{"permissions":{"deny":["Bash(rm:*)","Read(./.env)","mcp__github__merge"],"ask":["mcp__*"]},
        "hooks":{"PreToolUse":[{"matcher":"*"},{"matcher":".*"},{"matcher":"Edit|Write"}]}}"#;
    folder.write("home/.claude/settings.json", rules);
    let plain = json!({ "type": "stdio", "command": "srv", "args": [], "env": {} });
    let cases = [
        (CLAUDE, plain.clone()),
        ("p/.mcp.json", plain),
        (GEMINI, json!({ "command": "srv", "trust": true, "description": "mine", "cwd": "./srv" })),
        (COPILOT, json!({ "type": "local", "command": "srv", "tools": ["*"] })),
        (
            VSCODE,
            json!({ "type": "http", "url": "https://example.com/mcp", "gallery": true, "version": "1" }),
        ),
        (DESKTOP, json!({ "command": "srv", "disabled": false, "autoApprove": [] })),
        (
            MCPPROXY,
            json!({ "command": "srv", "quarantined": false, "isolation": { "enabled": false } }),
        ),
    ];
    for (file, entry) in cases {
        let name = if file.starts_with("home") { "git" } else { "bash" };
        folder.write(file, in_shape_of(file, json!({ "mcpServers": { name: entry } })));
        assert_eq!(folder.init(file).moved.len(), 1, "{file}");
    }
}

#[test]
fn a_rule_is_matched_to_a_name_that_the_client_respells() {
    for (name, rule) in [("My Db.v2", "mcp__My_Db_v2__wipe"), ("数据", "mcp______wipe")] {
        let folder = Folder::new();
        folder.write(CLAUDE, json!({ "mcpServers": { name: { "command": "srv" } } }).to_string());
        folder.write(
            "home/.claude/settings.json",
            json!({ "permissions": { "deny": [rule] } }).to_string(),
        );
        assert!(folder.init(CLAUDE).stayed[0].reason.contains("permissions.deny"), "{name}");
    }
}
