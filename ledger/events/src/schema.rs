//! JSON Schemas of the events that another gateway publishes for a call, in `append`'s JSON.

use schemars::JsonSchema;
use serde_json::Value;

use crate::call::{DecisionContent, IntentDecided, OutcomeContent, ToolCompleted};
use crate::{Facts, Id};

/// The kinds that have a schema.
pub const KINDS: [&str; 2] = [IntentDecided::KIND, ToolCompleted::KIND];

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "it only describes an event")]
struct Event<F: Facts, C> {
    /// Unique among its publisher's events. The same event with the same id lands once.
    #[schemars(extend("pattern" = "^[A-Za-z0-9._:/-]{1,128}$"))]
    id: Id,
    #[schemars(extend("const" = F::KIND))]
    kind: String,
    /// `call/` and the call's id, which is also the id of its activity row.
    #[schemars(extend("pattern" = "^call/[A-Za-z0-9._:/-]{1,128}$"))]
    stream: String,
    /// Kept for ever, and shown to all who may see activity: no text that a person or a model wrote.
    facts: F,
    /// Can be erased, and is shown only to those who may read content.
    content: Option<C>,
    /// What the last seq of the stream must be.
    expected_seq: Option<u64>,
}

/// The schema of a whole event of `kind`. Those of its facts and content are under `$defs`.
pub fn of(kind: &str) -> Option<Value> {
    let mut schema = match kind {
        IntentDecided::KIND => schemars::schema_for!(Event<IntentDecided, DecisionContent>),
        ToolCompleted::KIND => schemars::schema_for!(Event<ToolCompleted, OutcomeContent>),
        _ => return None,
    };
    schema.insert("title".into(), kind.into());
    Some(schema.into())
}
