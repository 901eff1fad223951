//! A tool's undo recipe: calls whose arguments are filled in by JSON pointer.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const FROM: &str = "$from";
const EACH: &str = "$each";
const AS: &str = "$as";
const ITEM: &str = "item";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Invocation>,
    /// The reads that tell whether things have changed since the call.
    pub checks: Vec<Invocation>,
    pub undo: Vec<Invocation>,
}

/// A call of another tool of the same server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Invocation {
    pub tool: String,
    /// `{"$from": POINTER}` stands for a value under /arguments, /result or /snapshot.
    /// `{"$each": POINTER, "$as": TEMPLATE}` makes a list from a list, whose items are at /item.
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// For a read: compare its structured content, with lists in any order.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unordered: bool,
}

/// A pointer that leads nowhere.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("the recipe needs {0}, which this call does not have")]
pub struct Unresolved(pub String);

impl Recipe {
    /// Whether the undo draws on `arguments`, `result` or `snapshot`.
    pub fn uses(&self, part: &str) -> bool {
        let mut calls = self.checks.iter().chain(&self.undo);
        calls.any(|call| object_uses(&call.arguments, part))
    }
}

impl Invocation {
    /// With its pointers replaced by what they point to. What they bring in is never a template.
    pub fn fill(&self, document: &Value) -> Result<Self, Unresolved> {
        let arguments = match fill_object(&self.arguments, document, None)? {
            Value::Object(arguments) => arguments,
            _ => return Err(Unresolved("an object as its arguments".into())),
        };
        Ok(Self { tool: self.tool.clone(), arguments, unordered: self.unordered })
    }

    /// Checks that each pointer is well formed, and starts at one of `parts`.
    pub fn check(&self, parts: &[&str]) -> Result<(), String> {
        check(&self.arguments.clone().into(), parts)
    }
}

/// A pointer's first token, and the rest.
fn split(pointer: &str) -> Option<(&str, &str)> {
    let tokens = pointer.strip_prefix('/')?;
    Some(tokens.split_at(tokens.find('/').unwrap_or(tokens.len())))
}

fn pointer_of(members: &Map<String, Value>) -> Option<&Value> {
    members.get(FROM).or_else(|| members.get(EACH))
}

fn uses(template: &Value, part: &str) -> bool {
    match template {
        Value::Array(items) => items.iter().any(|item| uses(item, part)),
        Value::Object(members) => object_uses(members, part),
        _ => false,
    }
}

fn object_uses(members: &Map<String, Value>, part: &str) -> bool {
    let root = pointer_of(members).and_then(Value::as_str).and_then(split);
    root.is_some_and(|(root, _)| root == part) || members.values().any(|member| uses(member, part))
}

fn fill(template: &Value, document: &Value, item: Option<&Value>) -> Result<Value, Unresolved> {
    match template {
        Value::Array(items) => items.iter().map(|each| fill(each, document, item)).collect(),
        Value::Object(members) => fill_object(members, document, item),
        plain => Ok(plain.clone()),
    }
}

fn fill_object(
    members: &Map<String, Value>,
    document: &Value,
    item: Option<&Value>,
) -> Result<Value, Unresolved> {
    let Some(pointer) = pointer_of(members).and_then(Value::as_str) else {
        let filled =
            |(name, member): (&String, _)| Ok((name.clone(), fill(member, document, item)?));
        return members.iter().map(filled).collect::<Result<_, _>>().map(Value::Object);
    };
    let found = match split(pointer) {
        Some((ITEM, rest)) => item.and_then(|item| item.pointer(rest)),
        _ => document.pointer(pointer),
    };
    match (found, members.get(AS)) {
        (Some(found), None) => Ok(found.clone()),
        (Some(Value::Array(items)), Some(template)) => {
            items.iter().map(|item| fill(template, document, Some(item))).collect()
        }
        _ => Err(Unresolved(pointer.to_owned())),
    }
}

fn check(template: &Value, parts: &[&str]) -> Result<(), String> {
    let members = match template {
        Value::Array(items) => return items.iter().try_for_each(|item| check(item, parts)),
        Value::Object(members) => members,
        _ => return Ok(()),
    };
    let Some(pointer) = pointer_of(members) else {
        return members.values().try_for_each(|member| check(member, parts));
    };
    if !pointer.as_str().and_then(split).is_some_and(|(root, _)| parts.contains(&root)) {
        return Err(format!("{pointer} must be a JSON pointer under /{}", parts.join(" or /")));
    }
    match (members.len(), members.contains_key(EACH), members.get(AS)) {
        (1, false, None) => Ok(()),
        (2, true, Some(template)) => check(template, &[parts, &[ITEM]].concat()),
        _ => Err(format!("{FROM} stands alone in its object, and {EACH} beside {AS} alone")),
    }
}
