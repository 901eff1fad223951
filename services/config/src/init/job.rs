//! One run of `init` on one client's file.

use jsonc_parser::cst::CstInputValue;

use super::document::{Document, List, set};
use super::{Launcher, Plan};
use crate::ConfigError;
use crate::client::ClientFile;
use crate::expand::PASSED_PREFIX;
use crate::journal::Journal;
use crate::listing::{Listed, SERVER_LISTS};
use crate::source::Source;

/// One run of `init` on one client's file: the files as they are, and as they are to be.
pub(super) struct Job<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) file: ClientFile,
    pub(super) client: &'a Source,
    pub(super) client_after: Document,
    pub(super) config: &'a Source,
    pub(super) config_after: Document,
    pub(super) journal: Journal,
    pub(super) plan: Plan,
}

impl Job<'_> {
    /// In this order, after any file of a project's servers, a crash between two writes loses no server.
    pub(super) fn write_config_and_client(&mut self) -> Result<(), ConfigError> {
        self.plan.keep(&self.journal);
        self.plan.change_private(self.config, self.config_after.to_string())?;
        self.plan.change(self.client, self.client_after.to_string())
    }

    /// Where a new entry for deedlog goes.
    pub(super) fn main_list(&self) -> List {
        let usual = match self.file.client.name {
            "vscode" if self.file.path.ends_with("settings.json") => SERVER_LISTS[2],
            "vscode" => SERVER_LISTS[1],
            _ => SERVER_LISTS[0],
        };
        self.client_after.main_list().unwrap_or(usual)
    }
}

/// No client waits longer than this unless it is told to.
const LONGEST_USUAL_TIMEOUT_MS: u64 = 600_000;

/// So that deedlog's answer to a call that timed out still reaches the client.
const TIMEOUT_MARGIN_MS: u64 = 10_000;

impl Job<'_> {
    pub(super) fn add_front(&self, list: List, name: &str, command: String, args: Vec<String>) {
        let mut members = vec![("command".into(), command.into()), ("args".into(), args.into())];
        if self.client_after.is_array(list) {
            members.push(("protocol".into(), "stdio".into()));
            members.push(("enabled".into(), true.into()));
        } else if list.ends_with(&["servers"]) {
            members.insert(0, ("type".into(), "stdio".into()));
        }
        self.client_after.add(list, name, CstInputValue::Object(members));
    }

    /// Has the client give deedlog the time and the variables that `servers` had from it.
    pub(super) fn provide_for(&self, list: List, name: &str, servers: &[&Listed<'_>]) {
        let Some(front) = self.client_after.object(list, name) else { return };
        let current = front.to_serde_value().unwrap_or_default();
        if let Some(longest) = servers.iter().filter_map(|it| it.entry["timeout"].as_u64()).max() {
            let needed = longest.max(LONGEST_USUAL_TIMEOUT_MS).saturating_add(TIMEOUT_MARGIN_MS);
            if current["timeout"].as_u64().is_none_or(|timeout| timeout < needed) {
                set(&front, "timeout", &needed.into());
            }
        }
        if !self.file.client.withholds_variables {
            return;
        }
        // Under its own name, a variable would be inherited by the other servers too.
        for server in servers {
            for variable in self.file.client.syntax.names(&server.entry.to_string()) {
                let env = front.object_value_or_set("env");
                set(&env, &format!("{PASSED_PREFIX}{variable}"), &format!("${variable}").into());
            }
        }
    }
}
