//! `rules.declared`: the rules that a gateway decides by. They hold no credentials.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Facts;
use crate::call::{Class, Mode};
use crate::ruling::Rule;

/// The server that deedlog's own tools belong to.
pub const BUILT_IN_SERVER: &str = "deedlog";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RulesDeclared {
    /// The version of the code that applies the rules.
    pub policy_version: u32,
}

impl Facts for RulesDeclared {
    const KIND: &'static str = "rules.declared";
}

words! {
    /// The class of a tool that has neither hint.
    #[derive(Default)]
    pub enum Unannotated { #[default] ByName, Write, Destructive }
}

words! {
    /// The id that a call must name.
    #[derive(Default)]
    pub enum Context { #[default] Console, Project, Organization }
}

words! {
    /// What becomes of calls of a tool that has changed since it was pinned.
    #[derive(Default)]
    pub enum Pins { #[default] Warn, Hold }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRules {
    /// Each a class, a server, or `server:tool`.
    pub require_for: Vec<String>,
    pub wait_ms: u64,
    pub ask_user: bool,
}

impl ApprovalRules {
    pub const LONGEST_WAIT_MS: u64 = 30 * 24 * 60 * 60 * 1000;
}

impl Default for ApprovalRules {
    fn default() -> Self {
        Self { require_for: Vec::new(), wait_ms: 60 * 60 * 1000, ask_user: true }
    }
}

/// The content of a gateway's `rules.declared`.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Rules {
    pub intent_declaration: IntentRules,
    #[serde(default)]
    pub pins: Pins,
    #[serde(default)]
    pub approval: ApprovalRules,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// The built-in rules for hooks' calls, as they were that day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guards: Vec<Rule>,
    /// By server, and then by tool.
    pub servers: BTreeMap<String, ServerRules>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IntentRules {
    /// Whether a call must carry an intent. If not, its variant declares the operation.
    pub required: bool,
    /// Whether a variant below the tool's class is refused, or only warned of.
    pub strict_server_validation: bool,
    /// The class of a tool whose server gives no hint.
    pub unannotated: Unannotated,
}

impl Default for IntentRules {
    fn default() -> Self {
        Self { required: true, strict_server_validation: true, unannotated: Unannotated::ByName }
    }
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct ServerRules {
    pub context: Context,
    pub tools: BTreeMap<String, ToolRules>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct ToolRules {
    pub class: Option<Class>,
    pub context: Option<Context>,
    pub contract: Option<Contract>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contract {
    pub invokable: bool,
    pub modes: Vec<Mode>,
    pub default_mode: Mode,
}

impl Rules {
    pub fn tool(&self, server: &str, tool: &str) -> Option<&ToolRules> {
        self.servers.get(server)?.tools.get(tool)
    }

    pub fn contract(&self, server: &str, tool: &str) -> Option<&Contract> {
        self.tool(server, tool)?.contract.as_ref()
    }

    pub fn context(&self, server: &str, tool: &str) -> Context {
        let of_tool = self.tool(server, tool).and_then(|tool| tool.context);
        of_tool.or_else(|| Some(self.servers.get(server)?.context)).unwrap_or_default()
    }
}
