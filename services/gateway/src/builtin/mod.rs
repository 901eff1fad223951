//! deedlog's own tools.

mod activity;
mod answer;
mod context;
mod docs;
mod memory;
mod memory_schemas;
mod rankers;
mod read_result;
mod runs;
mod search;

pub(crate) use self::answer::Answer;

use std::sync::Arc;

use deedlog_events::call::Class;
use serde_json::json;

use crate::catalog::{BuiltIn, Tool};
use crate::link::ClientLink;
use crate::reply::Failure;
use crate::request::Request;
use crate::{Caller, Gateway};

impl Gateway {
    pub(crate) fn built_in_tool(&self, built_in: BuiltIn) -> Arc<Tool> {
        let make = || {
            let (description, schema) = match built_in {
                BuiltIn::RetrieveTools | BuiltIn::SearchTools => search::describe(),
                BuiltIn::SearchDocs => docs::describe(),
                BuiltIn::GetContext => context::describe(),
                BuiltIn::ReadResult => read_result::describe(),
                BuiltIn::ResultResource => ("Reads a stored result.", json!({ "type": "object" })),
                BuiltIn::ListActivity => activity::describe(),
                BuiltIn::Run(tool) => tool.describe(),
                BuiltIn::Memory(command) => memory_schemas::describe(command),
            };
            let class = built_in.class();
            let annotations = json!({ "readOnlyHint": class == Class::Read, "destructiveHint": class == Class::Destructive, "openWorldHint": false });
            let definition = json!({ "name": self.listed_name(built_in), "description": description, "inputSchema": schema, "annotations": annotations });
            Arc::new(Tool::built_in(&self.rules, built_in, &definition))
        };
        Arc::clone(self.built_ins.tools.lock().entry(built_in).or_insert_with(make))
    }

    pub(crate) fn listed_name(&self, built_in: BuiltIn) -> String {
        let prefix = if matches!(built_in, BuiltIn::Memory(_)) {
            self.config.settings.memory.tool_prefix.as_str()
        } else {
            ""
        };
        format!("{prefix}{}", built_in.name())
    }

    /// Whether a call by `name` means this tool. Prompts written for Alice use its own prefix.
    pub(crate) fn answers_to(&self, built_in: BuiltIn, name: &str) -> bool {
        let Some(prefix) = name.strip_suffix(built_in.name()) else { return false };
        prefix.is_empty()
            || matches!(built_in, BuiltIn::Memory(_))
                && ["alice_vnext_", &self.config.settings.memory.tool_prefix].contains(&prefix)
    }

    /// The arguments have passed the tool's schema.
    pub(crate) async fn answer(
        &self,
        caller: &Caller,
        built_in: BuiltIn,
        request: &Request,
        link: &ClientLink,
    ) -> Result<Answer, Failure> {
        let arguments = &request.arguments;
        match built_in {
            BuiltIn::RetrieveTools => self.search_tools(caller, arguments, false).await,
            BuiltIn::SearchTools => self.search_tools(caller, arguments, true).await,
            BuiltIn::SearchDocs => self.search_docs(caller, arguments).await,
            BuiltIn::GetContext => Ok(self.context(caller).await.into()),
            BuiltIn::ReadResult => self.read_result(caller, arguments).await,
            BuiltIn::ResultResource => self.read_result_as_resource(caller, arguments).await,
            BuiltIn::ListActivity => activity::list(caller, arguments).await,
            BuiltIn::Run(tool) => self.answer_about_run(caller, tool, request, link).await,
            BuiltIn::Memory(command) => {
                let run = self.runs.of_call(caller, request.run());
                let mut arguments =
                    memory::normalise(arguments, run.to_string(), request.project());
                if caller.origin.is_some() {
                    arguments["agent_run_id"] = run.as_str().into();
                }
                memory::keep_to_project(&mut arguments, caller);
                if let Some(key) = &request.idempotency_key {
                    arguments["idempotency_key"] = key.as_str().into();
                }
                memory::send(caller, command, arguments).await.map(Answer::from)
            }
        }
    }
}
