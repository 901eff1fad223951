//! A call that a coding agent is about to make itself. It goes through the pipeline like any other,
//! and the agent takes the place of the upstream server.

use std::sync::Arc;
use std::time::Duration;

use deedlog_client::{Code, Error};
use deedlog_events::Id;
use deedlog_events::call::{Class, ClassSource, Decision, Outcome, Variant};
use deedlog_events::origin::{Client, Origin};
use deedlog_events::rules::BUILT_IN_SERVER;
use deedlog_events::ruling::Surroundings;
use deedlog_policy::rules::RuleSet;
use deedlog_policy::secrets::Masker;
use deedlog_policy::{Version, approval, class, client_tools};
use serde_json::{Value, json};

use crate::catalog::{BuiltIn, Tool};
use crate::pipeline::Question;
use crate::request::{Lookup, Request};
use crate::{Caller, Gateway};

/// What `init` names deedlog's entry in a client's file, where `deedlog` is taken.
const OTHER_OWN_NAME: &str = "deedlog-gateway";

/// A tool of a coding agent, with the arguments of one call.
#[derive(Clone)]
pub struct AgentTool {
    pub client: Client,
    /// Of an MCP tool. None for one of the client's own.
    pub mcp_server: Option<String>,
    pub name: String,
    pub arguments: Value,
    pub folder: String,
}

#[derive(Clone)]
pub struct HookedCall {
    /// Its stream must be empty, unless it is that of a held call which [has run](Standing::HasRun).
    pub id: Id,
    pub run: Id,
    pub tool: AgentTool,
    pub origin: Origin,
    pub details: Option<Value>,
    /// The keyed digest of the tool and its arguments.
    pub digest: String,
    pub side: Arc<HookSide>,
    pub standing: Standing,
}

/// What a hook says of its machine.
pub struct HookSide {
    pub surroundings: Surroundings,
    /// Those of that machine's config, where the node's is another.
    pub require_for: Vec<String>,
    pub rules: Arc<RuleSet>,
    pub has_guards: bool,
}

#[derive(Clone, PartialEq)]
pub enum Standing {
    New,
    /// Another hook has just had this very call refused, under this id. That is not recorded twice.
    Refused(Id),
    /// It was held, and the client ran it once its user had agreed.
    HasRun,
}

pub enum HookVerdict {
    /// With the id of its row, which is the held call's where it repeats one.
    Allowed {
        id: Id,
        class: Class,
    },
    /// Held, and the client may put this to its user.
    Ask {
        id: String,
        class: Class,
        question: String,
    },
    Refused(String),
}

/// How a coding agent's call ended, before masking.
#[derive(Clone)]
pub struct HookedOutcome {
    pub status: Outcome,
    pub response: Option<Value>,
    pub error: Option<String>,
    pub took: Option<Duration>,
    pub never_ran: bool,
}

impl AgentTool {
    pub fn server(&self) -> &str {
        match self.mcp_server.as_deref() {
            None => self.client.as_str(),
            Some(OTHER_OWN_NAME) => BUILT_IN_SERVER,
            Some(server) => server,
        }
    }

    /// Whether the call is bound for deedlog's own gateway, which decides and records it.
    pub fn is_for_gateway(&self) -> bool {
        self.server() == BUILT_IN_SERVER
    }

    /// Whether it is a memory command, whose text only the node may record.
    pub(crate) fn is_left_to_node(&self) -> bool {
        let wrapped = ["name", "tool_name"].iter().filter_map(|key| self.arguments[key].as_str());
        let mut named =
            wrapped.filter(|name| name.starts_with(BUILT_IN_SERVER)).chain([self.name.as_str()]);
        self.server().contains(BUILT_IN_SERVER)
            && named.any(|name| own_tool(name).is_some_and(BuiltIn::is_left_to_node))
    }

    /// The files that it names. An MCP server reads a relative path in its own way.
    pub fn paths(&self) -> Vec<String> {
        let folder = if self.mcp_server.is_some() { "" } else { &self.folder };
        client_tools::paths(&self.name, &self.arguments, folder)
    }

    pub(crate) fn judged(&self) -> Option<(Class, ClassSource)> {
        match self.mcp_server {
            None => client_tools::class(&self.name, &self.arguments),
            Some(_) if self.is_for_gateway() => {
                let class = match self.name.parse::<Variant>() {
                    Ok(Variant::CallTool) if self.arguments["confirm_write"] == true => {
                        Class::Write
                    }
                    Ok(variant) => variant.operation().unwrap_or(Class::Read),
                    Err(_) => own_tool(&self.name)?.class(),
                };
                Some((class, ClassSource::Client))
            }
            Some(_) => None,
        }
    }

    /// What an approval is bound to: the same command in another folder is another call.
    pub(crate) fn to_approve(&self) -> Value {
        match self.mcp_server {
            None => json!([self.folder, client_tools::without_remarks(&self.arguments)]),
            Some(_) => json!([self.folder, self.arguments]),
        }
    }
}

/// The config may put a prefix in front of a memory tool's name.
fn own_tool(name: &str) -> Option<BuiltIn> {
    BuiltIn::all().find(|tool| name.ends_with(tool.name()))
}

impl HookedCall {
    pub(crate) fn is_held_locally(&self, tool: &Tool) -> bool {
        approval::is_listed(&self.side.require_for, &tool.server, &tool.name, tool.class)
    }

    /// Only Claude Code asks its user when a hook says so. The others run the call, or hang.
    pub(crate) fn client_asks(&self) -> bool {
        self.tool.client == Client::Claude
    }

    pub(crate) fn is_recorded_as(&self, decision: Decision) -> bool {
        match self.standing {
            Standing::New => true,
            Standing::Refused(_) => decision != Decision::Denied,
            Standing::HasRun => decision == Decision::Allowed,
        }
    }
}

impl Gateway {
    /// Returns once the decision is synced. An error means that it is not.
    pub async fn decide_hooked(
        self: &Arc<Self>,
        caller: &Caller,
        call: HookedCall,
    ) -> Result<HookVerdict, Error> {
        let tool = Tool::of_agent(&self.rules, &call.tool);
        let question = format!(
            "deedlog holds this {} call of '{}' until you allow it.",
            tool.class, tool.full_name
        );
        let class = tool.class;
        let held_as = match &call.standing {
            Standing::Refused(first) => vec![first.to_string(), call.id.to_string()],
            Standing::New | Standing::HasRun => vec![call.id.to_string()],
        };
        let result = self.call(caller, Request::hooked(tool, call), caller.link()).await;
        let result = result.map_err(|error| Error::new(Code::Internal, error.message))?;
        let noted = |key: &str| result["_meta"]["deedlog"][key].as_str();
        let message =
            result["structuredContent"]["message"].as_str().unwrap_or_default().to_owned();
        match (noted("code"), noted("call_id").and_then(|id| id.parse().ok())) {
            (None, Some(id)) => Ok(HookVerdict::Allowed { id, class }),
            (Some("overloaded"), _) => Err(Error::new(Code::Unavailable, message)),
            (_, None) => Err(Error::new(Code::Internal, message)),
            _ if let Some(Question { by_rules, .. }) = Question::of(&result)
                && held_as.iter().any(|id| noted("approval_id") == Some(id)) =>
            {
                Ok(HookVerdict::Ask {
                    id: noted("approval_id").unwrap_or_default().to_owned(),
                    class,
                    question: by_rules
                        .map_or(question.clone(), |text| format!("{question} {text}")),
                })
            }
            _ => Ok(HookVerdict::Refused(message)),
        }
    }

    /// The class that a call of this tool would be decided under.
    pub fn class_of(&self, tool: &AgentTool) -> Class {
        Tool::of_agent(&self.rules, tool).class
    }

    /// As [`Self::class_of`], for a tool of which only the name is known.
    pub fn class_by_name(&self, server: &str, tool: &str) -> Class {
        class::of(Version::CURRENT, &self.rules, server, tool, Default::default()).0
    }

    /// It knows the credentials of the config too.
    pub fn masker(&self) -> &Masker {
        &self.masker
    }
}

impl Request {
    fn hooked(tool: Tool, call: HookedCall) -> Self {
        let plain = Self::direct(tool.full_name.clone(), Value::Null);
        Self {
            variant: Variant::Hook,
            lookup: Lookup::Hook,
            arguments: call.tool.arguments.clone(),
            run: Some(call.run.clone()),
            approval_id: (call.standing == Standing::HasRun).then(|| call.id.to_string()),
            fetched: Some(Arc::new(tool)),
            hooked: Some(Box::new(call)),
            ..plain
        }
    }
}
