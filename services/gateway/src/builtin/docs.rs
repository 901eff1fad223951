//! `search_docs`: the sections of the configured docs that bear on a query.

use deedlog_policy::access::{Action, allows};
use serde_json::{Value, json};

use super::answer::{Answer, count};
use crate::reply::Failure;
use crate::{Caller, Gateway};

const DEFAULT_LIMIT: usize = 5;

pub(super) fn describe() -> (&'static str, Value) {
    let properties = json!({
        "query": { "type": "string", "maxLength": 4000, "description": "A question, or a few words." },
        "limit": { "type": "integer", "minimum": 1, "maximum": 100, "default": DEFAULT_LIMIT },
    });
    (
        "Searches the documentation, and gives the sections that bear on a question, with their text.",
        json!({ "type": "object", "properties": properties, "required": ["query"] }),
    )
}

impl Gateway {
    pub(super) async fn search_docs(
        &self,
        caller: &Caller,
        arguments: &Value,
    ) -> Result<Answer, Failure> {
        let role = caller.principal.grant.role;
        if !allows(role, Action::CallTools) {
            return Err(Failure::new(
                "not_permitted",
                format!("the role {role} may not search the docs"),
            ));
        }
        let query = arguments["query"].as_str().unwrap_or_default().trim();
        if query.is_empty() {
            return Err(Failure::new("invalid_arguments", "/query: must not be empty"));
        }
        let limit = count(&arguments["limit"]).unwrap_or(DEFAULT_LIMIT);
        let found = self.rankers().docs.search(query, limit).await;
        let found = found.map_err(|error| Failure::new("search_failed", error.to_string()))?;
        let results = found.sections.iter().map(|(section, score)| {
            let mut result = json!(section);
            result["score"] = json!(score);
            result
        });
        let mut answer = json!({ "results": Value::from_iter(results) });
        if !found.warnings.is_empty() {
            answer["warnings"] = found.warnings.into();
        }
        Ok(answer.into())
    }
}
