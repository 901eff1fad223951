//! A tool's schemas, as clients take them. The official SDKs refuse a whole list for one that is odd.

use jsonschema::Draft;
use serde_json::{Value, json};

/// Leaves out each part of a tool that rmcp cannot read, so that the tool itself can be listed.
pub(crate) fn drop_unreadable_parts(tool: &mut Value) {
    let reads = |tool: &Value| serde_json::from_str::<rmcp::model::Tool>(&tool.to_string()).is_ok();
    if reads(tool) || !tool.is_object() {
        return;
    }
    let members = tool.as_object_mut().expect("it is an object");
    members.retain(|key, part| {
        let mut alone = json!({ "name": "", "inputSchema": {} });
        alone[key] = part.clone();
        reads(&alone)
    });
    members.entry("inputSchema").or_insert(json!({}));
}

/// Gives it the outline that MCP requires. A sound one stays as it is.
pub(crate) fn mend(schema: &mut Value) {
    if !schema.is_object() {
        *schema = json!({});
    }
    schema["type"] = "object".into();
    let members = schema.as_object_mut().expect("it is an object");
    members.retain(|key, value| match (key.as_str(), value) {
        ("properties", Value::Object(properties)) => {
            for property in properties.values_mut().filter(|property| !property.is_object()) {
                *property = if *property == false { json!({ "not": {} }) } else { json!({}) };
            }
            true
        }
        ("required", Value::Array(names)) => {
            names.retain(Value::is_string);
            true
        }
        ("properties" | "required", _) => false,
        ("$schema", dialect) => dialect.is_string(),
        _ => true,
    });
}

/// The first TypeScript SDK reads every schema as draft 7.
pub(super) fn compiles_in_clients(schema: &Value) -> bool {
    schema.is_object()
        && suits_ajv(schema)
        && jsonschema::validator_for(schema).is_ok()
        && jsonschema::options().with_draft(Draft::Draft7).build(schema).is_ok()
}

/// What that SDK's validator refuses, beyond what the drafts do.
fn suits_ajv(schema: &Value) -> bool {
    let patterns = schema["patternProperties"].as_object().into_iter().flat_map(|it| it.keys());
    let mut patterns = patterns.map(String::as_str).chain(schema["pattern"].as_str());
    // Under `properties`, these are the names of properties, whose values are objects.
    let has_keyword = |name: &str| schema.get(name).is_some_and(|value| !value.is_object());
    let is_sound_nullable =
        schema["nullable"].is_boolean() && schema["type"].as_str().is_some_and(|it| it != "null");
    let is_odd = patterns.any(|pattern| regress::Regex::with_flags(pattern, "u").is_err())
        || has_keyword("nullable") && !is_sound_nullable
        || ["id", "formatMinimum", "formatMaximum"].into_iter().any(has_keyword)
        || schema["enum"] == json!([]);
    let items = schema.as_array().into_iter().flatten();
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    !is_odd && items.chain(members).all(suits_ajv)
}
