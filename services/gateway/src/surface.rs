//! The three surfaces: which tools each lists, and where a call to one of them goes.

use std::sync::Arc;

use deedlog_config::Surface;
use deedlog_events::call::{Class, DataSensitivity, Mode, Variant};
use serde_json::{Value, json};

use crate::catalog::{BuiltIn, Tool, schema};
use crate::link::ClientLink;
use crate::message::JsonObject;
use crate::reply::{Failure, Reply};
use crate::request::Request;
use crate::{Caller, Gateway};

/// For the command line alone: like `call_tool`, but at the tool's own class, with nothing declared.
pub const UNDECLARED_CALL: &str = "call_undeclared";
/// The compact tools answer to these names too, unlisted.
const COMPACT_ALIAS: &str = "appwrite_";

impl Gateway {
    /// Calls a tool as the command line does: those of the intent surface are there on any surface.
    pub async fn call_tool(
        self: &Arc<Self>,
        caller: &Caller,
        name: &str,
        arguments: JsonObject,
    ) -> Value {
        let request = match name {
            UNDECLARED_CALL => Request::wrapped(Variant::Direct, arguments),
            _ => self
                .route(Surface::Intent, name, arguments)
                .or_else(|arguments| self.route(Surface::Compact, name, arguments))
                .unwrap_or_else(|arguments| Request::direct(name.to_owned(), arguments.into())),
        };
        let reply = self.call(caller, request, caller.link()).await;
        reply.unwrap_or_else(|error| Failure::new("upstream_error", error.message).result())
    }

    pub(crate) async fn call_on_surface(
        self: &Arc<Self>,
        caller: &Caller,
        name: &str,
        arguments: JsonObject,
        link: ClientLink,
    ) -> Reply {
        let joined = self.claim_from_hook(caller, name, &arguments, &link.meta).await;
        let caller = joined.as_ref().unwrap_or(caller);
        self.call(caller, self.request_on_surface(name, arguments), link).await
    }

    /// The request that an MCP client makes by calling `name`.
    pub(crate) fn request_on_surface(&self, name: &str, arguments: JsonObject) -> Request {
        let surface = self.config.settings.surface;
        match self.route(surface, name, arguments) {
            Ok(request) => Request { hides_tool_from_client: true, ..request },
            Err(arguments) if surface == Surface::Direct => {
                Request::direct(name.to_owned(), arguments.into())
            }
            Err(arguments) => Request::unlisted(name.to_owned(), arguments.into()),
        }
    }

    /// The request that a surface's own tool makes, or the arguments back where it has no such tool.
    fn route(
        &self,
        surface: Surface,
        name: &str,
        arguments: JsonObject,
    ) -> Result<Request, JsonObject> {
        let name = if surface == Surface::Compact {
            name.strip_prefix(COMPACT_ALIAS).unwrap_or(name)
        } else {
            name
        };
        if let Some(variant) = variants(surface).find(|variant| variant.as_str() == name) {
            return Ok(Request::wrapped(variant, arguments));
        }
        match self.listed_built_ins(surface).find(|built_in| self.answers_to(*built_in, name)) {
            Some(built_in) => Ok(Request::built_in(built_in, arguments)),
            None => Err(arguments),
        }
    }

    pub(crate) async fn list_tools(&self, caller: &Caller) -> Vec<Value> {
        let surface = self.config.settings.surface;
        if surface == Surface::Direct {
            let catalog = self.settled_catalog().await;
            let named = catalog.direct_names(caller).into_iter();
            return named.map(|(name, tool)| as_itself(name, tool)).collect();
        }
        let mut tools: Vec<Value> = self
            .listed_built_ins(surface)
            .map(|built_in| self.built_in_tool(built_in).definition())
            .collect();
        let required = self.rules.intent_declaration.required;
        tools.splice(1..1, variants(surface).map(|variant| wrapper(variant, required)));
        tools
    }

    fn listed_built_ins(&self, surface: Surface) -> impl Iterator<Item = BuiltIn> {
        BuiltIn::all().filter(move |built_in| match (surface, built_in) {
            (Surface::Direct, _) => false,
            (_, BuiltIn::SearchDocs) => !self.config.settings.search.docs.is_empty(),
            (Surface::Intent, _) => *built_in != BuiltIn::SearchTools,
            (Surface::Compact, _) => matches!(built_in, BuiltIn::SearchTools | BuiltIn::GetContext),
        })
    }
}

fn variants(surface: Surface) -> impl Iterator<Item = Variant> {
    Variant::ALL.iter().copied().filter(move |variant| match surface {
        Surface::Intent => variant.operation().is_some(),
        Surface::Compact => *variant == Variant::CallTool,
        Surface::Direct => false,
    })
}

/// The definition of `call_tool` or one of its variants.
fn wrapper(variant: Variant, intent_required: bool) -> Value {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let name = text("As server:tool, from a search.");
    let arguments = json!({ "type": "object", "description": "The tool's arguments." });
    let (description, mut schema) = match variant.operation() {
        None => (
            "Calls a tool that search_tools found. Anything but a read needs confirm_write. Every call is recorded.".to_owned(),
            json!({ "type": "object", "required": ["tool_name"], "properties": {
                "tool_name": name,
                "arguments": arguments,
                "confirm_write": { "type": "boolean", "description": "Must be true for a tool that changes anything." },
            }}),
        ),
        Some(class) => {
            let does = match class {
                Class::Read => "only reads",
                Class::Write => "creates or changes things",
                Class::Destructive => "deletes or overwrites things",
            };
            let operation = json!({ "type": "string", "enum": Class::NAMES, "description": format!("Must be {class}.") });
            let sensitivity = json!({ "type": "string", "enum": DataSensitivity::NAMES });
            let reason = json!({ "type": "string", "maxLength": 1000, "description": "Why you are making this call." });
            let need = if intent_required { "Required, as this object or as the flat intent_ fields." } else { "Optional." };
            (
                format!("Calls a tool that {does}: one whose call_with in retrieve_tools is {variant}. Every call is recorded with its intent."),
                json!({ "type": "object", "required": ["name"], "properties": {
                    "name": name,
                    "args": arguments,
                    "args_json": text("The tool's arguments as JSON text, in place of args."),
                    "intent": { "type": "object", "description": need, "required": ["operation_type"], "properties": {
                        "operation_type": operation, "data_sensitivity": sensitivity, "reason": reason,
                    }},
                    "intent_operation_type": operation, "intent_data_sensitivity": sensitivity, "intent_reason": reason,
                }}),
            )
        }
    };
    let properties = &mut schema["properties"];
    properties["agent_run_id"] = text("Groups the calls of one task.");
    properties["project_id"] = text("For a tool whose context is project.");
    properties["organization_id"] = text("For a tool whose context is organization.");
    properties["mode"] = json!({ "type": "string", "enum": Mode::NAMES, "description": "For a tool whose description lists modes." });
    properties["idempotency_key"] =
        text("Repeating it gives the first outcome, and does not call again.");
    properties["approval_id"] = text("When repeating a call that was held for approval.");
    let class = variant.operation().unwrap_or(Class::Destructive);
    let annotations = json!({ "readOnlyHint": class == Class::Read, "destructiveHint": class == Class::Destructive, "openWorldHint": true });
    json!({ "name": variant, "description": description, "inputSchema": schema, "annotations": annotations })
}

fn as_itself(name: &str, tool: &Tool) -> Value {
    let mut definition = tool.definition();
    definition["name"] = name.into();
    schema::drop_unreadable_parts(&mut definition);
    match definition.get_mut("outputSchema") {
        Some(output) if !tool.has_usable_output_schema(output) => {
            definition.as_object_mut().map(|members| members.shift_remove("outputSchema"));
        }
        Some(output) if output["type"] == "object" => schema::mend(output),
        _ => {}
    }
    if let Some(class) = tool.config.class {
        definition["annotations"] =
            definition["annotations"].as_object().cloned().unwrap_or_default().into();
        definition["annotations"]["readOnlyHint"] = (class == Class::Read).into();
        definition["annotations"]["destructiveHint"] = (class == Class::Destructive).into();
    }
    let Some(contract) = tool.config.contract.as_ref().map(|contract| &contract.rules) else {
        return definition;
    };
    let schema = &mut definition["inputSchema"];
    schema["properties"] = schema["properties"].as_object().cloned().unwrap_or_default().into();
    let mode =
        json!({ "type": "string", "enum": contract.modes, "default": contract.default_mode });
    schema["properties"]["__pptb"] = json!({ "type": "object", "description": "How to call it.", "properties": { "mode": mode } });
    if contract.modes.contains(&Mode::OneWay) {
        // Clients check results against it, and an acceptance would not pass.
        definition.as_object_mut().map(|members| members.shift_remove("outputSchema"));
    }
    definition
}
