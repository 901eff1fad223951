//! Each client's own file loads as it is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use deedlog_config::{Config, Launch};

use crate::Folder;

fn map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn stdio(command: &str, args: &[&str], env: &[(&str, &str)], cwd: PathBuf) -> Launch {
    let args = args.iter().map(|arg| arg.to_string()).collect();
    Launch::Stdio { command: command.into(), args, env: map(env), cwd }
}

fn http(headers: &[(&str, &str)]) -> Launch {
    Launch::Http { is_sse: false, url: "https://example.com/mcp".into(), headers: map(headers) }
}

fn launches(config: &Config) -> Vec<(&str, Launch)> {
    config.servers.iter().map(|server| (server.name.as_str(), server.launch.clone())).collect()
}

#[test]
fn claude_desktops_file_loads_however_it_was_saved() {
    let text = "\u{feff}{ // mine\r\n \"globalShortcut\": \"\", \"mcpServers\": { \"my café\": {\r\n\
        \"command\": \"npx\", \"args\": [\"-y\", 8,], \"env\": { \"PORT\": 3000, \"ON\": true, \"NO\": null }, }, }, }";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let folder = Folder::new();
        let config = folder.load("claude_desktop_config.json", bytes).unwrap();
        let launch =
            stdio("npx", &["-y", "8"], &[("PORT", "3000"), ("ON", "true")], folder.path(""));
        assert_eq!(launches(&config), [("my café", launch)]);
        assert!(config.warnings.is_empty() && config.unusable.is_empty());
    }
}

#[test]
fn cursors_variables_are_filled_in() {
    let folder = Folder::new();
    let text = r#"{ "mcpServers": {
        "local": { "command": "x", "args": ["${workspaceFolder}/a", "${workspaceFolderBasename}", "${NOT_SET:-b}"] },
        "remote": { "url": "https://example.com/mcp", "headers": { "A": "${env:CARGO_PKG_NAME} ${CARGO_PKG_NAME}" } }
    } }"#;
    let local =
        stdio("x", &[folder.path("w/a").to_str().unwrap(), "w", "b"], &[], folder.path("w"));
    assert_eq!(
        launches(&folder.load("w/.cursor/mcp.json", text).unwrap()),
        [("local", local), ("remote", http(&[("A", "deedlog-config deedlog-config")]))]
    );
}

#[test]
fn vs_codes_paths_resolve_against_the_workspace() {
    let folder = Folder::new();
    folder.write(".env", "A=file\nB=file\n");
    let servers = r#""servers": { "s": { "type": "stdio", "command": "./run", "cwd": "sub", "envFile": ".env", "env": { "B": "entry" } } }"#;
    let launch = stdio(
        folder.path("run").to_str().unwrap(),
        &[],
        &[("A", "file"), ("B", "entry")],
        folder.path("sub"),
    );
    let files = [
        (".vscode/mcp.json", format!(r#"{{ "inputs": [], {servers} }}"#)),
        (".vscode/settings.json", format!(r#"{{ "editor.tabSize": 2, "mcp": {{ {servers} }} }}"#)),
    ];
    for (name, text) in files {
        assert_eq!(launches(&folder.load(name, text).unwrap()), [("s", launch.clone())]);
    }
}

#[test]
fn mcpproxys_list_loads_without_what_it_holds_back() {
    let folder = Folder::new();
    let text = r#"{ "listen": ":8080", "top_k": 5, "intent_declaration": { "strict_server_validation": false }, "mcpServers": [
        { "name": "a", "protocol": "stdio", "command": "x", "args": null, "working_dir": "/srv", "enabled": true, "oauth": null },
        { "name": "b", "protocol": "http", "command": "", "url": "https://example.com/mcp", "quarantined": false },
        { "name": "off", "command": "x", "enabled": false },
        { "name": "held", "command": "x", "quarantined": true },
        { "name": "a", "command": "y" }
    ] }"#;
    let config = folder.load("mcp_config.json", text).unwrap();
    assert_eq!(launches(&config), [("a", stdio("x", &[], &[], "/srv".into())), ("b", http(&[]))]);
    assert_eq!(config.unusable.iter().map(|entry| &entry.name).collect::<Vec<_>>(), ["held", "a"]);
    assert_eq!(config.settings.listen.unwrap().0.to_string(), "127.0.0.1:8080");
    assert!(!config.rules().intent_declaration.strict_server_validation);
}

#[test]
fn an_unsupported_entry_disables_only_itself() {
    let cases = [
        (r#"{ "type": "ws", "url": "wss://example.com" }"#, "WebSocket"),
        (r#"{ "command": "x", "args": ["${input:key}"] }"#, "${input:key}"),
        (r#"{ "command": "${NOT_SET}" }"#, "NOT_SET is not set"),
        (r#"{ "command": "x", "envFile": "gone" }"#, "envFile gone"),
        (r#"{ "command": "x", "args": "-y" }"#, r#":2: "args" must be"#),
        (r#"{ "command": "x", "disabledTools": ["t"] }"#, "disabledTools"),
        ("{}", "neither a command nor a url"),
        ("7", "must be an object"),
    ];
    for (entry, reason) in cases {
        let text = format!(
            r#"{{ "mcpServers": {{ "good": {{ "command": "x" }}, "us": {{ "command": "/bin/deedlog" }},
            "bad": {entry} }} }}"#
        );
        let config = Folder::new().load("c.json", text).unwrap();
        assert_eq!((config.servers.len(), config.unusable.len()), (1, 1), "{entry}");
        assert!(config.unusable[0].reason.contains(reason), "{:?}", config.unusable);
    }
}
