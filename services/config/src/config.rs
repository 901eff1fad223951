//! A config, once it is read.

use std::path::PathBuf;
use std::sync::Arc;

use deedlog_events::call::Mode;
use deedlog_events::rules::{self, Rules, ServerRules, ToolRules};
use deedlog_policy::rules::{RuleSet, guard_rules};

use crate::{Server, Settings, Tool, Unusable};

#[derive(Debug, Clone, Default)]
pub struct Config {
    /// The file that it came from, as an absolute path.
    pub path: Option<PathBuf>,
    pub settings: Settings,
    /// Its `rules`, compiled.
    pub rule_set: Arc<RuleSet>,
    pub servers: Vec<Server>,
    /// Entries that cannot be used. Each costs only itself.
    pub unusable: Vec<Unusable>,
    /// What looks like a slip, but may be a client's own key.
    pub warnings: Vec<String>,
}

impl Config {
    /// All that policy needs of it, and no credentials.
    pub fn rules(&self) -> Rules {
        let of_tool = |(name, tool): (&String, &Tool)| {
            let contract = tool.contract.as_ref().map(|contract| contract.rules.clone());
            (name.clone(), ToolRules { class: tool.class, context: tool.context, contract })
        };
        let withheld = |name: &String| {
            let contract = rules::Contract {
                invokable: false,
                modes: vec![Mode::TwoWay],
                default_mode: Mode::TwoWay,
            };
            (name.clone(), ToolRules { class: None, context: None, contract: Some(contract) })
        };
        let of_server = |server: &Server| {
            let hidden = server.hidden_tools.iter().map(withheld);
            let tools = server.tools.iter().map(of_tool).chain(hidden).collect();
            (server.name.clone(), ServerRules { context: server.context, tools })
        };
        Rules {
            intent_declaration: self.settings.intent_declaration.clone(),
            pins: self.settings.pins,
            approval: self.settings.approval.rules(),
            rules: self.settings.rules.clone(),
            guards: if self.settings.hooks.guards { guard_rules() } else { Vec::new() },
            servers: self.servers.iter().map(of_server).collect(),
        }
    }
}
