//! A call as the caller wrote it. Parsing never fails: a fault becomes a fact, to be refused and recorded.

use std::str::FromStr;
use std::sync::Arc;

use deedlog_events::Id;
use deedlog_events::call::{Class, DataSensitivity, Given, Mode, Variant};
use deedlog_events::identity::Grant;
use deedlog_events::rules::Context;
use deedlog_events::run::Team;
use deedlog_policy::access;
use deedlog_policy::secrets::Masker;
use serde_json::Value;

use crate::HookedCall;
use crate::catalog::{BuiltIn, Tool};
use crate::message::JsonObject;

const MAX_REASON_CHARS: usize = 1000;
const MAX_KEY_BYTES: usize = 256;
/// What stands for the tool of a message that names none which can be read.
pub(crate) const UNREADABLE: &str = "(unreadable message)";
/// Holds a call's mode inside its arguments. It never goes upstream.
const MODE_BLOCK: &str = "__pptb";

/// A part of a request. An invalid one keeps the text that was given.
#[derive(Debug, Clone, Default)]
pub(crate) enum Part<T> {
    #[default]
    Absent,
    Invalid(String),
    Valid(T),
}

impl<T: FromStr + Clone> Part<T> {
    fn parse(value: Option<Value>) -> Self {
        match value {
            None | Some(Value::Null) => Self::Absent,
            Some(Value::String(text)) if text.is_empty() => Self::Absent,
            Some(Value::String(text)) => text.parse().map_or(Self::Invalid(text), Self::Valid),
            Some(other) => Self::Invalid(other.to_string()),
        }
    }

    pub(crate) fn given(&self) -> Given {
        match self {
            Self::Absent => Given::Absent,
            Self::Invalid(_) => Given::Invalid,
            Self::Valid(_) => Given::Valid,
        }
    }

    pub(crate) fn valid(&self) -> Option<T> {
        if let Self::Valid(value) = self { Some(value.clone()) } else { None }
    }
}

#[derive(Default)]
pub(crate) struct Intent {
    pub(crate) is_present: bool,
    pub(crate) operation: Option<Class>,
    pub(crate) sensitivity: Option<DataSensitivity>,
    pub(crate) reason: Option<String>,
    pub(crate) problem: Option<String>,
}

/// How a request's name finds its tool.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lookup {
    /// As `server:tool`.
    FullName,
    /// As the direct surface lists it.
    DirectName,
    BuiltIn(BuiltIn),
    /// It names no tool, but a server's method that reads.
    Fetch,
    /// It names a coding agent's tool, which no catalog has.
    Hook,
    /// The surface has no tool of this name.
    Unlisted,
}

pub(crate) struct Request {
    pub(crate) variant: Variant,
    pub(crate) name: String,
    pub(crate) lookup: Lookup,
    /// An object, unless `problem` says otherwise.
    pub(crate) arguments: Value,
    /// What is wrong with the arguments, or with the options beside them.
    pub(crate) problem: Option<String>,
    pub(crate) intent: Intent,
    /// Whether its MCP client called one of the surface's own tools, and so never saw this tool's `_meta`.
    pub(crate) hides_tool_from_client: bool,
    pub(crate) confirm_write: bool,
    pub(crate) run: Option<Id>,
    pub(crate) project: Part<Id>,
    pub(crate) organization: Part<Id>,
    pub(crate) mode: Part<Mode>,
    pub(crate) idempotency_key: Option<String>,
    /// What the node gave for that key.
    pub(crate) keyed: Option<Keyed>,
    /// With [`Lookup::Fetch`] or [`Lookup::Hook`], what stands for the method or the tool.
    pub(crate) fetched: Option<Arc<Tool>>,
    pub(crate) hooked: Option<Box<HookedCall>>,
    /// For a compensating call: the team of the run that it joins. No caller can set it.
    pub(crate) team: Option<Team>,
    /// For a compensating call that restores a secret: its arguments as they may be recorded.
    pub(crate) masked_arguments: Option<Value>,
    pub(crate) approval_id: Option<String>,
    /// The call that this one takes back. No caller can set it.
    pub(crate) undoes: Option<Id>,
}

impl Request {
    /// A call through `call_tool` or one of its variants, which names the tool in its arguments.
    pub(crate) fn wrapped(variant: Variant, mut fields: JsonObject) -> Self {
        let mut take = |name: &str| fields.remove(name).filter(|value| !value.is_null());
        let name = take("name")
            .or_else(|| take("tool_name"))
            .map(|name| name.as_str().map_or_else(|| name.to_string(), str::to_owned));
        let (arguments, mut problem) =
            arguments(["args_json", "args", "arguments"].map(|key| (key, take(key))));
        let run = Part::<Id>::parse(take("agent_run_id"));
        let key = Part::<String>::parse(take("idempotency_key"));
        if run.given() == Given::Invalid {
            problem = Some(format!("agent_run_id {}", deedlog_events::InvalidId));
        } else if key.given() == Given::Invalid
            || key.valid().is_some_and(|key| key.len() > MAX_KEY_BYTES)
        {
            problem =
                Some(format!("idempotency_key must be a string of at most {MAX_KEY_BYTES} bytes"));
        }
        let mut request = Self {
            variant,
            problem,
            intent: Intent::parse(&mut take),
            confirm_write: take("confirm_write") == Some(Value::Bool(true)),
            run: run.valid(),
            project: Part::parse(take("project_id")),
            organization: Part::parse(take("organization_id")),
            idempotency_key: key.valid(),
            approval_id: match Part::parse(take("approval_id")) {
                Part::Absent => None,
                Part::Valid(text) | Part::Invalid(text) => Some(text),
            },
            lookup: Lookup::FullName,
            ..Self::direct(name.unwrap_or_default(), arguments)
        };
        if let mode @ (Part::Valid(_) | Part::Invalid(_)) = Part::parse(take("mode")) {
            request.mode = mode;
        }
        request
    }

    /// A call of an upstream tool as itself.
    pub(crate) fn direct(name: String, mut arguments: Value) -> Self {
        let mut block =
            arguments.as_object_mut().and_then(|arguments| arguments.shift_remove(MODE_BLOCK));
        Self {
            variant: Variant::Direct,
            name,
            lookup: Lookup::DirectName,
            arguments,
            problem: None,
            intent: Intent::default(),
            hides_tool_from_client: false,
            confirm_write: false,
            run: None,
            project: Part::Absent,
            organization: Part::Absent,
            mode: Part::parse(
                block.as_mut().and_then(|block| block.get_mut("mode")).map(Value::take),
            ),
            idempotency_key: None,
            keyed: None,
            fetched: None,
            hooked: None,
            team: None,
            masked_arguments: None,
            approval_id: None,
            undoes: None,
        }
    }

    pub(crate) fn built_in(built_in: BuiltIn, arguments: JsonObject) -> Self {
        let run = Part::<Id>::parse(arguments.get("agent_run_id").cloned()).valid();
        Self {
            lookup: Lookup::BuiltIn(built_in),
            run,
            ..Self::direct(built_in.name().to_owned(), arguments.into())
        }
    }

    pub(crate) fn fetch(method: Tool, params: Value) -> Self {
        let name = method.full_name.clone();
        let fetched = Some(Arc::new(method));
        Self {
            variant: Variant::Fetch,
            lookup: Lookup::Fetch,
            fetched,
            ..Self::direct(name, params)
        }
    }

    /// The arguments with their secrets masked, and whether there were any.
    pub(crate) fn recordable_arguments(&self, masker: &Masker) -> (Value, bool) {
        let mut arguments = self.masked_arguments.as_ref().unwrap_or(&self.arguments).clone();
        let has_secret = masker.json(&mut arguments) || self.masked_arguments.is_some();
        (arguments, has_secret)
    }

    pub(crate) fn unlisted(name: String, arguments: Value) -> Self {
        Self { lookup: Lookup::Unlisted, ..Self::direct(name, arguments) }
    }

    /// Holds the ids to the caller's scope, puts the tool's context in its arguments, and checks those.
    pub(crate) fn fit_to(&mut self, tool: &Tool, grant: &Grant) {
        let carrier = tool.config.context_argument.as_ref();
        let parts = [
            (Context::Project, &mut self.project, &grant.projects),
            (Context::Organization, &mut self.organization, &grant.organizations),
        ];
        for (context, part, scope) in parts {
            // The direct surface has no place for the id but the argument itself, or the caller's one scope.
            if self.lookup == Lookup::DirectName && tool.context == context {
                let only = scope.first().filter(|_| scope.len() == 1).map(|id| id.as_str().into());
                *part = Part::parse(
                    carrier.and_then(|name| self.arguments.get(name)).cloned().or(only),
                );
            }
            if let Some(outside) = part.valid().filter(|id| !access::within(scope, id)) {
                *part = Part::Invalid(outside.into());
            }
        }
        if let (Some(name), Some(id), Some(arguments)) =
            (carrier, self.context_id(tool), self.arguments.as_object_mut())
        {
            arguments.insert(name.clone(), id.as_str().into());
        }
        if self.problem.is_none() && !tool.is_left_to_node() && self.hooked.is_none() {
            self.problem = tool.check_arguments(&self.arguments).err();
        }
    }

    pub(crate) fn run(&self) -> Option<Id> {
        self.run.clone()
    }

    pub(crate) fn project(&self) -> Option<Id> {
        self.project.valid()
    }

    pub(crate) fn context_header(&self, tool: &Tool) -> Option<(String, String)> {
        tool.config.context_header.clone().zip(self.context_id(tool).map(String::from))
    }

    pub(crate) fn context_id(&self, tool: &Tool) -> Option<Id> {
        match tool.context {
            Context::Console => None,
            Context::Project => self.project.valid(),
            Context::Organization => self.organization.valid(),
        }
    }
}

/// The arguments, from whichever key has them, as an object or as its JSON text.
fn arguments(keys: [(&str, Option<Value>); 3]) -> (Value, Option<String>) {
    let is_blank = |value: &Value| {
        value == "" || value == "{}" || value.as_object().is_some_and(JsonObject::is_empty)
    };
    let mut given = keys
        .into_iter()
        .filter_map(|(key, value)| Some((key, value.filter(|value| !is_blank(value))?)));
    let Some((key, value)) = given.next() else { return (JsonObject::new().into(), None) };
    if let Some((other, _)) = given.next() {
        return (value, Some(format!("give either {key} or {other}, not both")));
    }
    match value.as_str().map(serde_json::from_str::<Value>) {
        Some(Ok(parsed)) if parsed.is_object() => (parsed, None),
        Some(Err(error)) => (value, Some(format!("{key} is not valid JSON: {error}"))),
        None if value.is_object() => (value, None),
        _ => (value, Some(format!("{key} must be a JSON object"))),
    }
}

impl Intent {
    /// Some models cannot write a nested object, so flat keys are read too.
    fn parse(take: &mut impl FnMut(&str) -> Option<Value>) -> Self {
        let nested = take("intent").map(|value| {
            value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value)
        });
        let mut is_present = nested.is_some();
        let mut field = |name: &str| {
            let flat = take(&format!("intent_{name}"));
            is_present |= flat.is_some();
            nested
                .as_ref()
                .and_then(|nested| nested.get(name))
                .filter(|value| !value.is_null())
                .cloned()
                .or(flat)
        };
        let operation = Part::<Class>::parse(field("operation_type"));
        let sensitivity = Part::<DataSensitivity>::parse(field("data_sensitivity"));
        let reason = Part::<String>::parse(field("reason"));
        let problem = if nested.as_ref().is_some_and(|nested| !nested.is_object()) {
            Some(
                "intent must be an object, with operation_type read, write or destructive"
                    .to_owned(),
            )
        } else if operation.given() == Given::Invalid {
            Some(format!("intent.operation_type must be one of {}", Class::NAMES.join(", ")))
        } else if sensitivity.given() == Given::Invalid {
            Some(format!(
                "intent.data_sensitivity must be one of {}",
                DataSensitivity::NAMES.join(", ")
            ))
        } else if reason.given() == Given::Invalid
            || reason.valid().is_some_and(|text| text.chars().count() > MAX_REASON_CHARS)
        {
            Some("intent.reason must be text of at most 1,000 characters".to_owned())
        } else {
            None
        };
        Self {
            is_present,
            operation: operation.valid(),
            sensitivity: sensitivity.valid(),
            reason: reason.valid(),
            problem,
        }
    }

    pub(crate) fn given(&self) -> Given {
        match (self.is_present, &self.problem) {
            (false, _) => Given::Absent,
            (true, Some(_)) => Given::Invalid,
            (true, None) => Given::Valid,
        }
    }
}

/// What a call records, to use its idempotency key.
pub(crate) struct Keyed {
    pub(crate) call_id: Id,
    pub(crate) call_digest: String,
}

/// Equal for equal calls, whatever the order of their keys. Only the node sees it, and keys it.
pub(crate) fn fingerprint(mut call: Value) -> String {
    call.sort_all_objects();
    blake3::hash(call.to_string().as_bytes()).to_hex().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(fields: Value) -> Request {
        Request::wrapped(Variant::CallToolRead, serde_json::from_value(fields).unwrap())
    }

    #[test]
    fn arguments_come_as_an_object_or_as_its_text_under_one_key() {
        use serde_json::json;
        for fields in [
            json!({ "args": { "a": 1 }, "args_json": "" }),
            json!({ "args_json": r#"{"a":1}"# }),
            json!({ "arguments": { "a": 1 }, "args": {} }),
        ] {
            let request = wrapped(fields);
            assert_eq!((request.arguments, request.problem), (json!({ "a": 1 }), None));
        }
        for (fields, problem) in [
            (json!({ "args": { "a": 1 }, "args_json": r#"{"a":2}"# }), "not both"),
            (json!({ "args_json": "{a" }), "not valid JSON"),
            (json!({ "args": [1] }), "must be a JSON object"),
        ] {
            assert!(wrapped(fields).problem.unwrap().contains(problem), "{problem}");
        }
    }

    #[test]
    fn no_caller_can_make_its_call_pass_for_an_undo() {
        let request = wrapped(serde_json::json!({ "undoes": "c1", "team": "alpha" }));
        assert!(request.undoes.is_none() && request.team.is_none());
    }
}
