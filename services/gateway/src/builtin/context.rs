//! `get_context`: who the caller is, and what is there for them.

use deedlog_events::call::Class;
use serde_json::{Value, json};

use crate::{Caller, Gateway};

const SAMPLE_TOOLS: usize = 5;

pub(super) fn describe() -> (&'static str, Value) {
    (
        "Says who you are here, your projects and organizations, what you may do, and each server's health, with totals and sample tools.",
        json!({ "type": "object", "properties": {} }),
    )
}

impl Gateway {
    pub(super) async fn context(&self, caller: &Caller) -> Value {
        let catalog = self.settled_catalog().await;
        let grant = &caller.principal.grant;
        let describe = |mut health: crate::Health| {
            let tools: Vec<&str> = catalog
                .usable(caller)
                .filter(|tool| tool.server == health.name)
                .map(|tool| &*tool.full_name)
                .collect();
            health.tools = tools.len();
            let instructions = self.instructions(caller, &health.name);
            let mut server = json!(health);
            server["sample_tools"] = json!(tools[..tools.len().min(SAMPLE_TOOLS)]);
            if let Some(text) = instructions {
                server["instructions"] = json!(text);
            }
            server
        };
        let servers: Vec<Value> =
            self.health(|server| caller.sees(server)).into_iter().map(describe).collect();
        let mut totals =
            json!({ "servers": servers.len(), "tools": catalog.usable(caller).count() });
        for class in Class::ALL {
            totals[class.as_str()] =
                catalog.usable(caller).filter(|tool| tool.class == *class).count().into();
        }
        let mut answer = json!({
            "caller": { "name": caller.principal.name, "agent": caller.principal.agent(), "role": grant.role, "user": grant.user },
            "projects": grant.projects,
            "organizations": grant.organizations,
            "permissions": { "max_class": grant.max_class.unwrap_or(Class::Destructive), "memory_profile": grant.profile },
            "run_id": self.runs.current(caller),
            "servers": servers,
            "totals": totals,
        });
        self.name_changes(caller, &mut answer);
        answer
    }
}
