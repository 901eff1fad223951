//! What a client's settings withhold from its servers. Such rules go by a server's name, which
//! the client no longer sees once the server is behind deedlog.
//!
//! No two clients use one key differently, so every file is read for the keys of all of them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

use super::pattern::Pattern;
use crate::launch;

/// Lists of servers that are switched off.
const DENY_LISTS: [&str; 6] = [
    "/disabledMcpServers",
    "/disabledMcpjsonServers",
    "/deniedMcpServers",
    "/mcp/excluded",
    "/excludeMCPServers",
    "/chat.mcp.deniedServers",
];
/// Lists of the only servers that may run.
const ALLOW_LISTS: [&str; 4] =
    ["/allowedMcpServers", "/mcp/allowed", "/allowMCPServers", "/chat.mcp.allowedServers"];
/// The events whose hooks can stop a call.
const GUARD_EVENTS: [&str; 5] =
    ["PreToolUse", "PermissionRequest", "BeforeTool", "preToolUse", "permissionRequest"];

static MCP_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)mcp__[\w*-]+|^[ \t]+["']?([\w*-]+)["']?: *["']?(?:false|deny|ask)"#)
        .expect("a valid pattern")
});

#[derive(Default)]
pub(crate) struct Restrictions {
    rules: Vec<Rule>,
    /// Tools that are withheld, whichever server has them.
    pub(crate) hidden_tools: BTreeSet<String>,
    /// Servers that the client finds in a file that wins over this one.
    pub(crate) overriding: BTreeSet<String>,
    /// Servers that the client finds in a file that this one wins over.
    pub(crate) overridden: BTreeSet<String>,
    /// How long the client lets a call take, where a server's entry does not say.
    pub(crate) timeout: Option<Duration>,
}

struct Rule {
    target: Target,
    reason: String,
}

enum Target {
    Every,
    Named(String),
    AllBut(Vec<String>),
    Tools(Pattern),
    /// The command and its arguments.
    Command(Value),
    Remote,
    /// Those on stdio that do not opt out of their container.
    Isolated,
}

impl Restrictions {
    /// Why only the client may run the server that it knows as `name`.
    pub(crate) fn on(&self, name: &str, entry: &Value) -> Option<&str> {
        let rule = self.rules.iter().find(|rule| rule.target.covers(name, entry))?;
        Some(&rule.reason)
    }

    /// As [`Self::on`], for a server that the client need never have listed.
    pub(crate) fn naming(&self, name: &str, entry: &Value) -> Option<&str> {
        let mut named = self.rules.iter().filter(|rule| !matches!(rule.target, Target::AllBut(_)));
        Some(&named.find(|rule| rule.target.covers(name, entry))?.reason)
    }

    /// Why the client would not start this server, or not as its entry says.
    pub(crate) fn on_start(&self, name: &str, entry: &Value) -> Option<&str> {
        let mut whole = self.rules.iter().filter(|rule| !matches!(rule.target, Target::Tools(_)));
        Some(&whole.find(|rule| rule.target.covers(name, entry))?.reason)
    }

    pub(super) fn restrict_all(&mut self, reason: String) {
        self.rules.push(Rule { target: Target::Every, reason });
    }

    fn add(&mut self, target: Target, key: &str, path: &Path) {
        let key = key.trim_start_matches('/').replace('/', ".");
        let reason = format!("only its own client enforces {key:?} in {}", path.display());
        self.rules.push(Rule { target, reason });
    }

    pub(crate) fn read_settings(&mut self, settings: &Value, path: &Path) {
        self.timeout = self.timeout.max(launch::timeout_for_all(settings));
        self.read_server_lists(settings, path);
        self.read_permissions(settings, path);
        self.read_excluded_tools(settings, path);
        self.read_hooks(&settings["hooks"], path);
        self.read_zed(&settings["agent"], path);
        let agents = ["agent", "mode"].into_iter().flat_map(|key| members(&settings[key]));
        for rules in [settings].into_iter().chain(agents.map(|(_, agent)| agent)) {
            self.read_opencode(rules, path);
        }
        let switches = [
            ("/docker_isolation/enabled", true, Target::Isolated),
            ("/read_only_mode", true, Target::Every),
            ("/admin/mcp/enabled", false, Target::Every),
        ];
        for (key, restricting, target) in switches {
            if settings.pointer(key).and_then(Value::as_bool) == Some(restricting) {
                self.add(target, key, path);
            }
        }
        let isolation = settings["docker_isolation"]["mode"].as_str();
        if isolation.is_some_and(|mode| !["", "none"].contains(&mode)) {
            self.add(Target::Isolated, "docker_isolation.mode", path);
        }
        if items(settings, "/profiles").any(|profile| profile.get("servers").is_some()) {
            self.add(Target::Every, "profiles", path);
        }
    }

    fn read_server_lists(&mut self, settings: &Value, path: &Path) {
        for key in DENY_LISTS {
            for item in items(settings, key) {
                let target = match (server_name(item), item.get("serverCommand")) {
                    (Some(name), _) => Target::Named(name),
                    (None, Some(command)) => Target::Command(command.clone()),
                    (None, None) => Target::Remote,
                };
                self.add(target, key, path);
            }
        }
        for key in ALLOW_LISTS {
            let Some(list) = settings.pointer(key).and_then(Value::as_array) else { continue };
            let names: Option<Vec<String>> = list.iter().map(server_name).collect();
            // Where commands or addresses are listed, a name alone admits no server.
            self.add(names.map_or(Target::Every, Target::AllBut), key, path);
        }
    }

    fn read_permissions(&mut self, settings: &Value, path: &Path) {
        for key in ["/permissions/deny", "/permissions/ask", "/tools/confirmationRequired"] {
            let patterns = texts(settings, key).map(Pattern::of_glob).filter(Pattern::is_for_mcp);
            for pattern in patterns.filter(|rule| key.ends_with("deny") || !rule.is_for_all()) {
                self.add(Target::Tools(pattern), key, path);
            }
        }
        let key = "chat.tools.eligibleForAutoApproval";
        for (tool, eligible) in settings[key].as_object().into_iter().flatten() {
            if *eligible == false {
                self.add(Target::Tools(Pattern::of_glob(tool)), key, path);
            }
        }
    }

    fn read_excluded_tools(&mut self, settings: &Value, path: &Path) {
        for key in ["/excludeTools", "/tools/exclude"] {
            for rule in texts(settings, key) {
                let tool = rule.split('(').next().unwrap_or(rule);
                let pattern = Pattern::of_glob(tool);
                if pattern.is_for_mcp() || tool.contains("__") {
                    self.add(Target::Tools(pattern), key, path);
                }
                self.hidden_tools.insert(tool.to_owned());
            }
        }
    }

    /// Codex lays a project's or a profile's keys over an entry, and does not start where that entry is gone.
    pub(super) fn read_codex_layer(&mut self, settings: &Value, path: &Path) {
        for (name, entry) in members(&settings["mcp_servers"]) {
            if entry["command"].is_null() && entry["url"].is_null() {
                self.add(Target::Named(name.clone()), &format!("mcp_servers.{name}"), path);
            }
        }
    }

    fn read_zed(&mut self, agent: &Value, path: &Path) {
        for (_, profile) in members(&agent["profiles"]) {
            for (server, _) in members(&profile["context_servers"]) {
                self.add(Target::Named(server.clone()), "agent.profiles", path);
            }
        }
        for (tool, rule) in members(&agent["tool_permissions"]["tools"]) {
            if tool.starts_with("mcp:") && *rule != json!({ "default": "allow" }) {
                self.add(Target::Tools(Pattern::of_glob(tool)), "agent.tool_permissions", path);
            }
        }
    }

    fn read_opencode(&mut self, settings: &Value, path: &Path) {
        let listed = items(settings, "/permissions")
            .filter_map(|it| Some((it["action"].as_str()?, &it["effect"])));
        let switches = members(&settings["tools"]).filter(|(_, value)| value.is_boolean());
        let keyed =
            switches.chain(members(&settings["permission"])).map(|(tool, it)| (tool.as_str(), it));
        let rules = listed
            .chain(keyed)
            .map(|(tool, it)| (Pattern::of_glob(tool), *it == true || it == "allow"));
        let (for_all, for_some): (Vec<_>, Vec<_>) =
            rules.partition(|(tools, _)| tools.is_for_all());
        // Then a rule that allows is an exception, which deedlog's tools would not get.
        let withholds_all = for_all.iter().any(|(_, allows)| !allows);
        for (tools, _) in for_some.into_iter().filter(|(_, allows)| withholds_all || !allows) {
            self.add(Target::Tools(tools), "permission", path);
        }
    }

    fn read_hooks(&mut self, hooks: &Value, path: &Path) {
        for event in GUARD_EVENTS {
            let groups = hooks[event].as_array().into_iter().flatten();
            let matchers = groups.filter_map(|group| group["matcher"].as_str());
            // Copilot's events are in lower case, and its names for MCP tools have no prefix.
            let has_no_prefix = event.starts_with(char::is_lowercase);
            for pattern in matchers.flat_map(Pattern::of_regex) {
                if (has_no_prefix || pattern.is_for_mcp()) && !pattern.is_for_all() {
                    self.add(Target::Tools(pattern), &format!("hooks.{event}"), path);
                }
            }
        }
        if items(hooks, "/beforeMCPExecution").next().is_some() {
            self.add(Target::Every, "hooks.beforeMCPExecution", path);
        }
    }

    /// Gemini's `{"NAME": {"enabled": false}}`, or Cursor's list of names.
    pub(super) fn read_switches(&mut self, switches: &Value, path: &Path) {
        let states = switches.as_object().into_iter().flatten();
        let off = states.filter(|(_, state)| state["enabled"] == false);
        for name in off.map(|(name, _)| name.as_str()).chain(texts(switches, "")) {
            let reason = format!("it is switched off in {}", path.display());
            self.rules.push(Rule { target: Target::Named(name.to_owned()), reason });
        }
    }

    /// A file of Gemini's policy engine, or of what an administrator requires of Codex.
    pub(super) fn read_policy(&mut self, policy: &Value, path: &Path) {
        if path.ends_with("requirements.toml") && policy["mcp_servers"].is_object() {
            self.add(Target::Every, "mcp_servers", path);
        }
        for rule in items(policy, "/rule").filter(|rule| rule["decision"] != "allow") {
            let listed = texts(rule, "/toolName").chain(rule["toolName"].as_str());
            let mut tools: Vec<String> = listed.map(str::to_owned).collect();
            if let Some(server) = rule["mcpName"].as_str() {
                tools = vec![format!("mcp_{server}_{}", tools.concat())];
            }
            // A rule on arguments no longer fits once they are wrapped in deedlog's.
            let goes_by_arguments = rule.get("argsPattern").is_some();
            let goes_by_hints = rule.get("toolAnnotations").is_some();
            for pattern in tools.iter().map(|tool| Pattern::of_glob(tool)) {
                let still_holds = pattern.is_for_all() && !goes_by_arguments && !goes_by_hints;
                if pattern.is_for_mcp() && !still_holds {
                    self.add(Target::Tools(pattern), "rule", path);
                }
            }
        }
    }

    /// A subagent of Claude Code or OpenCode, whose front matter lists the tools that it has or lacks.
    pub(super) fn read_subagent(&mut self, text: &str, path: &Path) {
        let front_matter = text.strip_prefix("---").and_then(|rest| rest.split("\n---").next());
        for found in MCP_TOOL.captures_iter(front_matter.unwrap_or_default()) {
            let pattern = Pattern::of_glob(found.get(1).map_or(&found[0], |key| key.as_str()));
            if !pattern.is_for_all() {
                self.add(Target::Tools(pattern), "tools", path);
            }
        }
    }
}

impl Target {
    fn covers(&self, name: &str, entry: &Value) -> bool {
        let is_local = entry["command"].as_str().is_some_and(|command| !command.is_empty());
        match self {
            Self::Every => true,
            Self::Named(named) => named.trim().eq_ignore_ascii_case(name.trim()),
            Self::AllBut(names) => !names.iter().any(|allowed| allowed == name),
            Self::Tools(pattern) => pattern.may_name(name),
            Self::Command(command) => {
                let words = [&entry["command"]].into_iter().chain(items(entry, "/args"));
                words.eq(items(command, ""))
            }
            Self::Remote => !is_local,
            Self::Isolated => is_local && entry["isolation"]["enabled"] != false,
        }
    }
}

fn server_name(item: &Value) -> Option<String> {
    item.as_str().or(item["serverName"].as_str()).map(str::to_owned)
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items<'a>(value: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

pub(super) fn texts<'a>(
    value: &'a Value,
    pointer: &str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    items(value, pointer).filter_map(Value::as_str)
}
