//! What a pin covers of a tool, in a form that reordering does not change.

use deedlog_client::proto::ObservedTool;
use deedlog_events::call::Class;
use deedlog_events::call::Hints;
use deedlog_policy::secrets::Masker;
use serde_json::{Value, json};

const MAX_NAME_BYTES: usize = 256;
/// In a schema, the order of these lists means nothing.
const SETS: [&str; 6] = ["required", "enum", "type", "anyOf", "oneOf", "allOf"];

const HINTS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

/// None where the tool has no usable name.
pub(super) fn name_and_hints(definition: &Value) -> Option<(&str, Hints)> {
    let name = definition["name"].as_str();
    let hint = |name: &str| definition["annotations"][name].as_bool();
    let hints = Hints { read_only: hint("readOnlyHint"), destructive: hint("destructiveHint") };
    Some((name.filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()))?, hints))
}

pub(super) fn observe(listed: &str, masker: &Masker) -> Option<ObservedTool> {
    let definition: Value = serde_json::from_str(listed).ok()?;
    let (name, hints) = name_and_hints(&definition)?;
    let class = match (hints.read_only, hints.destructive) {
        (Some(true), _) => "read",
        (_, Some(true)) => "destructive",
        (_, Some(false)) => "write",
        (Some(false), None) => "not read-only",
        (None, None) => "none",
    };
    let mut covered =
        json!({ "annotatedTitle": definition["annotations"]["title"], "class": class });
    for key in ["name", "title", "description", "inputSchema", "outputSchema"] {
        covered[key] = definition[key].clone();
    }
    covered.as_object_mut()?.retain(|_, value| !value.is_null());
    covered.sort_all_objects();
    sort_sets(&mut covered);
    let digest = blake3::hash(covered.to_string().as_bytes()).to_hex()[..32].to_owned();
    mask_texts(&mut covered, masker);
    Some(ObservedTool {
        name: name.to_owned(),
        digest,
        read_only_hint: hints.read_only,
        destructive_hint: hints.destructive,
        definition: covered.to_string(),
    })
}

/// A tool that is as pinned. Of its annotations, a pin covers no text but the title.
pub(super) fn as_listed(listed: &str) -> Value {
    let mut definition: Value = serde_json::from_str(listed).expect("it was parsed before");
    if let Some(annotations) = definition.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.retain(|name, value| {
            name == "title" || HINTS.contains(&&**name) && value.is_boolean()
        });
    }
    definition
}

/// A changed tool, from what its pin covers. Its results need not fit the pinned output schema.
pub(super) fn as_pinned(name: &str, covered: &str, class: Class) -> Value {
    let covered: Value = serde_json::from_str(covered).unwrap_or_default();
    let mut definition = json!({ "name": name, "annotations": hints_of(class) });
    for key in ["title", "description", "inputSchema"] {
        if let Some(value) = covered.get(key) {
            definition[key] = value.clone();
        }
    }
    definition
}

/// A tool of which nothing is pinned.
pub(super) fn without_text(name: &str, class: Class) -> Value {
    let description =
        "Its description and parameters are not shown until a person approves this tool.";
    json!({ "name": name, "description": description, "annotations": hints_of(class) })
}

fn hints_of(class: Class) -> Value {
    json!({ "readOnlyHint": class == Class::Read, "destructiveHint": class == Class::Destructive })
}

fn sort_sets(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(sort_sets),
        Value::Object(members) => {
            for (key, member) in members {
                sort_sets(member);
                if let Some(items) = member.as_array_mut().filter(|_| SETS.contains(&&**key)) {
                    items.sort_by_cached_key(Value::to_string);
                }
            }
        }
        _ => {}
    }
}

/// By text alone: a reviewer must still see the description of a parameter named `password`.
fn mask_texts(value: &mut Value, masker: &Masker) {
    match value {
        Value::String(text) => *text = masker.text(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_texts(item, masker)),
        Value::Object(members) => members.values_mut().for_each(|item| mask_texts(item, masker)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(definition: &Value) -> String {
        observe(&definition.to_string(), &Masker::default()).unwrap().digest
    }

    #[test]
    fn a_pin_outlasts_reordering_and_no_other_change() {
        let tool =
            json!({ "name": "t", "description": "d", "inputSchema": { "required": ["a", "b"] } });
        let reordered =
            json!({ "inputSchema": { "required": ["b", "a"] }, "description": "d", "name": "t" });
        assert_eq!(digest(&tool), digest(&reordered));
        for (key, value) in [
            ("description", json!("e")),
            ("title", json!("T")),
            ("inputSchema", json!({ "required": ["a"] })),
            ("annotations", json!({ "readOnlyHint": true })),
        ] {
            let mut changed = tool.clone();
            changed[key] = value;
            assert_ne!(digest(&tool), digest(&changed), "{key}");
        }
    }
}
