//! What a caller is told of each refusal.

use deedlog_events::call::{Class, ClassSource, Code};
use deedlog_events::rules::Context;
use deedlog_policy::approval::MAX_HELD_PER_CALLER;
use deedlog_policy::intent::{self, Verdict};
use deedlog_policy::rules;
use serde_json::json;

use super::ruling::Ruling;
use crate::catalog::Tool;
use crate::request::{Lookup, Part, Request, UNREADABLE};
use crate::{Caller, Gateway};

impl Gateway {
    pub(super) fn explain(
        &self,
        code: Code,
        caller: &Caller,
        request: &Request,
        tool: Option<&Tool>,
        verdict: &Verdict,
        ruling: &Ruling,
    ) -> String {
        let variant = request.variant;
        let name = tool.map_or("", |tool| &tool.full_name);
        match (code, tool.zip(verdict.class)) {
            (Code::Suspended, _) => suspended(ruling),
            (Code::RuleDenied, _) => {
                let by_rules = rules::explain(&ruling.findings).unwrap_or_default();
                format!("This call of '{name}' has not run. {by_rules}")
            }
            (Code::MissingIntent, _) => format!("intent parameter is required for {variant}"),
            (Code::InvalidIntent, _) => {
                let missing = || {
                    format!(
                        "intent.operation_type is required, and must be one of {}",
                        Class::NAMES.join(", ")
                    )
                };
                request.intent.problem.clone().unwrap_or_else(missing)
            }
            (Code::IntentMismatch, _) => {
                format!(
                    "Intent mismatch: tool is {variant} but intent declares {}",
                    request.intent.operation.map_or("", Class::as_str)
                )
            }
            (Code::UnknownTool, _) | (_, None) => self.unknown_tool(caller, request),
            (Code::ToolChanged, _) => format!(
                "Tool '{name}' is not as it was pinned. A person can see how with `deedlog tools diff`, and accept that with `{}`",
                crate::approve_command(name)
            ),
            (Code::ApprovalDenied | Code::ApprovalRequired, _) => {
                format!("Tool '{name}' needs a person's approval")
            }
            (Code::TooManyHeldCalls, _) => format!(
                "Tool '{name}' needs a person's approval, and this caller is at the limit of \
                 {MAX_HELD_PER_CALLER} held calls. Call it again once some are answered, or have expired"
            ),
            (Code::NotPermitted, Some((tool, (class, source)))) => {
                let limit = caller.principal.grant.max_class.unwrap_or(class);
                format!(
                    "Tool '{name}' is a {class} tool, and this caller may go no further than {limit}{}",
                    guess(tool, source)
                )
            }
            (Code::AnnotationMismatch, Some((tool, (class, source)))) => {
                let by = match source {
                    ClassSource::ReadOnlyHint | ClassSource::DestructiveHint => "by server",
                    ClassSource::Operator => "by the operator",
                    ClassSource::Name => "by its name",
                    ClassSource::Unannotated => "by default",
                    ClassSource::Client | ClassSource::Command => "by what it does",
                };
                format!(
                    "Tool '{name}' is marked {class} {by}, use {}{}",
                    class.variant(),
                    guess(tool, source)
                )
            }
            (Code::ConfirmWriteRequired, Some((tool, (class, source)))) => {
                format!(
                    "Tool '{name}' is a {class} tool: call it again with confirm_write set to the boolean true{}",
                    guess(tool, source)
                )
            }
            (Code::MissingContext, Some((tool, _))) => {
                match (&request.project, &request.organization, tool.context) {
                    (Part::Invalid(_), ..) => {
                        "project_id is not one of this caller's projects".to_owned()
                    }
                    (_, Part::Invalid(_), _) => {
                        "organization_id is not one of this caller's organizations".to_owned()
                    }
                    (.., Context::Organization) => {
                        format!("Tool '{name}' needs a top-level organization_id")
                    }
                    _ => format!("Tool '{name}' needs a top-level project_id"),
                }
            }
            (Code::UnsupportedMode, Some((tool, _))) => {
                let supported: Vec<&str> = intent::modes(&self.rules, &tool.server, &tool.name)
                    .0
                    .iter()
                    .map(|mode| mode.as_str())
                    .collect();
                let requested = match &request.mode {
                    Part::Invalid(text) => shorten(text),
                    valid => valid.valid().map_or("", |mode| mode.as_str()),
                };
                format!(
                    "Requested mode '{requested}' is not supported. Supported modes: {}",
                    supported.join(", ")
                )
            }
            (Code::InvalidArguments, _) => format!(
                "Invalid arguments for '{name}': {}",
                request.problem.as_deref().unwrap_or_default()
            ),
        }
    }

    fn unknown_tool(&self, caller: &Caller, request: &Request) -> String {
        if let Some(problem) = request.problem.as_ref().filter(|_| request.name == UNREADABLE) {
            return problem.clone();
        }
        let mut text = format!("Unknown tool '{}'.", shorten(&request.name));
        let server = request.name.split_once(':').map(|(server, _)| server);
        match request.lookup {
            Lookup::Unlisted => return text + " Call one of the tools that this server lists.",
            Lookup::Hook => {
                return format!(
                    "'{}' is outside this key's servers, or is kept from agents.",
                    shorten(&request.name)
                );
            }
            Lookup::FullName if server.is_none() => {
                text += " A tool's name has the form server:tool."
            }
            _ => {}
        }
        for health in self.health(|name| Some(name) == server && caller.sees(name)) {
            text.extend(health.problem.map(|problem| {
                format!(" The server '{}' is not running: {problem}.", health.name)
            }));
        }
        match &self.catalog().nearest(caller, &request.name, request.lookup == Lookup::DirectName)[..]
        {
            [] => text,
            nearest => format!("{text} Nearest: {}", nearest.join(", ")),
        }
    }
}

fn suspended(ruling: &Ruling) -> String {
    let suspension = ruling.inputs.suspended.and_then(|seq| ruling.controls.suspension_at(seq));
    let why = suspension.map(|it| {
        let reason = it.reason.as_ref().map(|reason| format!(": {}", reason.trim_end_matches('.')));
        format!(" {} has suspended {}{}.", it.suspended_by, it.target(), reason.unwrap_or_default())
    });
    format!(
        "No call runs until an admin runs `deedlog resume`.{} Stop, and tell the user.",
        why.unwrap_or_default()
    )
}

/// A refusal that rests on a guess says so, and says how to correct it.
fn guess(tool: &Tool, source: ClassSource) -> String {
    if !matches!(source, ClassSource::Name | ClassSource::Unannotated) {
        return String::new();
    }
    format!(
        ". Its server gives no hint, so that class is a guess. To override it, add to the server's config: \"tools\": {}",
        json!({ &tool.name: { "class": "read" } })
    )
}

fn shorten(text: &str) -> &str {
    &text[..text.floor_char_boundary(256)]
}
