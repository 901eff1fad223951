//! What the gateway says of itself as a client connects.

use std::time::Duration;

use deedlog_config::Surface;
use rmcp::model::{InitializeResult, ProtocolVersion};
use serde_json::json;

use crate::upstream::Offer;
use crate::{Caller, Gateway};

const BEFORE_ROOTS: Duration = Duration::from_secs(6);
const BY_INTENT: &str = "Find tools with retrieve_tools, and call each with the variant that its call_with names. Every call is recorded. \
    Memory lasts between conversations. Call context_pack before a task that earlier decisions or preferences could bear on. \
    Call commit_memory when the user asks you to remember something, or states a lasting preference, decision or convention; \
    not for what the code already says, and never for a secret. Call correct_memory when a memory proves wrong.";
const COMPACT: &str = "Find tools with search_tools, and call them with call_tool. Every call is recorded. \
    Memory lasts between conversations: call deedlog:context_pack before a task that earlier decisions could bear on, \
    and deedlog:commit_memory when the user asks you to remember something, or states a lasting preference.";

impl Gateway {
    /// It has none of the servers' words.
    pub(super) fn own_info(&self) -> InitializeResult {
        let fixed = json!({ "tools": {}, "resources": {} });
        let changing = json!({ "listChanged": true });
        let (capabilities, instructions) = match self.config.settings.surface {
            Surface::Intent => (fixed, Some(BY_INTENT)),
            Surface::Compact => (fixed, Some(COMPACT)),
            Surface::Direct => {
                let resources = json!({ "listChanged": true, "subscribe": true });
                (
                    json!({ "tools": changing, "prompts": changing, "resources": resources, "logging": {}, "completions": {} }),
                    None,
                )
            }
        };
        let info = json!({
            "protocolVersion": ProtocolVersion::V_2025_11_25,
            "capabilities": capabilities,
            "serverInfo": { "name": "deedlog", "version": env!("CARGO_PKG_VERSION") },
            "instructions": instructions,
        });
        serde_json::from_value(info).expect("it is an initialize result")
    }

    /// In `direct`, those of the caller's servers. The other surfaces give them with a search's hits.
    pub(super) async fn instructions_for(&self, caller: &Caller) -> Option<String> {
        if self.config.settings.surface != Surface::Direct {
            return self.own_info().instructions;
        }
        // The client tells its roots only after this, and a server may list nothing until it has them.
        let awaits_roots = self.upstreams.roots().offer() == Offer::Expected;
        let patience = if awaits_roots { BEFORE_ROOTS } else { Duration::MAX };
        let _ = tokio::time::timeout(patience, self.settled_catalog()).await;
        let sections = self.upstreams.iter().filter_map(|upstream| {
            let text = self.instructions(caller, upstream.name())?;
            Some(match upstream.prefix().as_str() {
                "" if self.config.servers.len() == 1 => text.to_string(),
                "" => format!("# {}\n\n{text}", upstream.name()),
                prefix => {
                    format!("# {}, whose tools begin with {prefix}\n\n{text}", upstream.name())
                }
            })
        });
        sections.reduce(|all, section| format!("{all}\n\n{section}"))
    }
}
