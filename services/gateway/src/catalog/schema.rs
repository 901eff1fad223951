//! A tool's schemas, as clients take them. The official SDKs refuse a whole list for one that is odd.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

/// What other languages allow in a regular expression, and JavaScript with its `u` flag does not.
static NOT_JAVASCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    let odd = r"\\[^\\^$.*+?()\[\]{}|/\-dDsSwWbBfnrtvcxupPk0-9]|\(\?[^:=!<]|\[:|\{,|[*+?}]\+|\\[dws]-[^\]]";
    Regex::new(&format!(r"^(?:\\.|[^\\])*?(?:{odd})")).expect("a valid pattern")
});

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

pub(super) fn compiles_in_clients(schema: &Value) -> bool {
    schema.is_object() && suits_javascript(schema) && jsonschema::validator_for(schema).is_ok()
}

fn suits_javascript(schema: &Value) -> bool {
    let patterns = schema["patternProperties"].as_object().into_iter().flat_map(|it| it.keys());
    let mut patterns = patterns.map(String::as_str).chain(schema["pattern"].as_str());
    let is_odd = patterns.any(|pattern| NOT_JAVASCRIPT.is_match(pattern))
        || schema["nullable"].is_boolean() && schema["type"].is_null()
        || schema["id"].is_string();
    let items = schema.as_array().into_iter().flatten();
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    !is_odd && items.chain(members).all(suits_javascript)
}
