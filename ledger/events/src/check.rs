//! What is checked of an event from outside the node, so that no fold meets one that it cannot read.

use deedlog_chain::facts;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::call::{self, DecisionContent, IntentDecided, OutcomeContent, ToolCompleted};
use crate::rules::{Rules, RulesDeclared};
use crate::session::CallRepeated;
use crate::undo::{InverseContent, ToolInverse, ToolSnapshot};
use crate::{Facts, Id};

/// Known names are indexed and shown in tables, so they are short.
pub const MAX_NAME_BYTES: usize = 256;

/// Who may write a kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Publisher,
    Gateway,
    Node,
}

/// Checks an event's kind, stream, facts and content, and says who may append it.
pub fn check(
    kind: &str,
    stream: &str,
    facts: &[u8],
    content: Option<&[u8]>,
) -> Result<Author, String> {
    let (family, name) = kind.split_once('.').unwrap_or((kind, ""));
    match kind {
        IntentDecided::KIND => {
            check_call_stream(kind, stream)?;
            let decided = decode::<IntentDecided, DecisionContent>(facts, content)?;
            let names = [&decided.server, &decided.tool, &decided.principal, &decided.agent];
            if names.into_iter().flatten().any(|name| name.len() > MAX_NAME_BYTES) {
                return Err(format!("server, tool, principal and agent take at most {MAX_NAME_BYTES} bytes each"));
            }
            let is_ours = decided.rules.is_some()
                || decided.inputs.is_some() || decided.policy.is_some()
                || decided.held.is_some()
                || decided.answer.is_some()
                || decided.undoes.is_some()
                || decided.origin.is_some()
                || !decided.team.is_none();
            Ok(if is_ours { Author::Gateway } else { Author::Publisher })
        }
        ToolCompleted::KIND => {
            check_call_stream(kind, stream)?;
            decode::<ToolCompleted, OutcomeContent>(facts, content).map(|_| Author::Publisher)
        }
        ToolSnapshot::KIND => {
            check_call_stream(kind, stream)?;
            decode::<ToolSnapshot, OutcomeContent>(facts, content).map(|_| Author::Gateway)
        }
        ToolInverse::KIND => {
            check_call_stream(kind, stream)?;
            decode::<ToolInverse, InverseContent>(facts, content).map(|_| Author::Gateway)
        }
        CallRepeated::KIND => {
            check_call_stream(kind, stream)?;
            decode::<CallRepeated, IgnoredAny>(facts, content).map(|_| Author::Gateway)
        }
        RulesDeclared::KIND => {
            check_free_stream(stream)?;
            decode::<RulesDeclared, Rules>(facts, content.or(Some(b"{}"))).map(|_| Author::Gateway)
        }
        _ if family == "custom" && !name.is_empty() => check_free_stream(stream).map(|()| Author::Publisher),
        _ if ["memory", "approval", "catalog", "key", "undo", "call", "activity", "ledger", "run", "hook", "files", "rules"].contains(&family) => Ok(Author::Node),
        _ => Err("kind must be intent.decided, tool.completed, or one of your own under custom, such as custom.note".into()),
    }
}

fn check_call_stream(kind: &str, stream: &str) -> Result<(), String> {
    let id = call::id_of(stream).and_then(|id| id.parse::<Id>().ok());
    id.map(drop).ok_or_else(|| format!("the stream of {kind} must be call/<id>"))
}

/// The built-in streams hold built-in kinds alone.
fn check_free_stream(stream: &str) -> Result<(), String> {
    match stream.split_once('/') {
        Some((family @ ("call" | "memory" | "source" | "key" | "ledger"), _)) => {
            Err(format!("streams under {family}/ are for deedlog's own kinds"))
        }
        _ => Ok(()),
    }
}

fn decode<F: Facts, C: DeserializeOwned>(
    facts: &[u8],
    content: Option<&[u8]>,
) -> Result<F, String> {
    let facts = if facts.is_empty() { facts::EMPTY } else { facts };
    facts::check(facts).map_err(|error| error.to_string())?;
    let facts = facts::decode(facts).map_err(|error| {
        // MessagePack's own errors name neither the field nor the type that was wanted.
        let json = facts::to_json(facts).unwrap_or_default().to_string();
        let clearer = serde_path_to_error::deserialize::<_, F>(
            &mut serde_json::Deserializer::from_str(&json),
        )
        .err();
        let problem = clearer.map_or_else(|| error.to_string(), |error| error.to_string());
        format!("facts of {}: {}", F::KIND, problem.split(" at line 1").next().unwrap_or_default())
    })?;
    if let Some(content) = content {
        if !content.trim_ascii_start().starts_with(b"{") {
            return Err(format!("content of {} must be a JSON object", F::KIND));
        }
        serde_json::from_slice::<C>(content)
            .map_err(|error| format!("content of {}: {error}", F::KIND))?;
    }
    Ok(facts)
}
