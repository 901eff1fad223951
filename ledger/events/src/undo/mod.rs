//! What makes a call reversible, and the `undo.*` kinds.
//!
//! A call with a recipe has `tool.snapshot` and `tool.inverse` on its own stream, where erasure
//! finds them. The compensating calls are built from the record when they are wanted, so that it
//! holds each text once.

mod recipe;
mod verdict;

use crate::run::Team;
use deedlog_seal::SealedText;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::recipe::{Invocation, Recipe, Unresolved};
pub use self::verdict::{Obstacle, StepStatus, Verdict};
use crate::{Facts, Id};

const REVERSAL_PREFIX: &str = "undo.";

/// Holds the beginning and the end of each undo of a run, and each plan that asked a server.
pub fn stream(run: &Id) -> String {
    format!("undo/{run}")
}

/// The id of the `memory.undone` that takes back the memory event `id`, in the undo of a run.
pub fn reversal_id(id: &Id) -> String {
    format!("{REVERSAL_PREFIX}{id}")
}

/// The memory event that the memory event `id` takes back, in the undo of a run.
pub fn reversed_by(id: &str) -> Option<&str> {
    id.strip_prefix(REVERSAL_PREFIX)
}

words! {
    #[derive(Default)]
    pub enum UndoState { #[default] None, Started, Partial, Undone }
}

/// The read before a call. Its content is an outcome's: the `response`, or else an `error`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSnapshot {
    pub tool: String,
    /// False where the read failed.
    pub taken: bool,
    /// Whether it failed with no word from the server, so that there may have been a state to save.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unanswered: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_secret: bool,
}

impl Facts for ToolSnapshot {
    const KIND: &'static str = "tool.snapshot";
}

/// How a call that succeeded is undone. It is appended with the outcome. After a compensating call
/// that is not its step's last, it holds only the states that the next one must find.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolInverse {
    /// How many calls undo it.
    pub calls: usize,
    /// What the gateway could tell at once, while it had the unmasked texts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
}

impl Facts for ToolInverse {
    const KIND: &'static str = "tool.inverse";
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InverseContent {
    /// With secrets masked.
    pub recipe: Recipe,
    /// Holds an [`Unmasked`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed: Option<SealedText>,
    /// Where nothing is sealed: one for each of the recipe's checks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<States>,
    /// More about the obstacle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// What an undo needs, and no reader may see. A part is absent where the record has it whole.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Unmasked {
    /// One for each of the recipe's checks. They would confirm a guess at a masked secret.
    pub states: Vec<States>,
    pub recipe: Option<Recipe>,
    pub arguments: Option<Value>,
    pub result: Option<Value>,
}

/// Digests of what one read gave.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct States {
    pub before: Option<String>,
    pub after: String,
}

/// A recorded inverse, filled in, as a node hands it to a gateway.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inverse {
    /// The run of the call, which the compensating calls join.
    pub team: Team,
    pub project_id: Option<Id>,
    pub organization_id: Option<Id>,
    /// The tool whose result the calls draw on, if they do.
    pub snapshot_tool: Option<String>,
    pub calls: Vec<Invocation>,
    /// The same calls as they may be recorded and shown.
    pub masked_calls: Vec<Invocation>,
    /// How many of the calls an earlier undo has made.
    pub made: usize,
    /// Whether it may have made the next one too.
    pub unsure: bool,
    pub checks: Vec<(Invocation, States)>,
}

/// What a recipe's pointers point into.
pub fn document(arguments: Value, result: Option<Value>, snapshot: Option<Value>) -> Value {
    let parts = [("arguments", Some(arguments)), ("result", result), ("snapshot", snapshot)];
    Value::Object(
        parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?))).collect(),
    )
}

/// A plan is about to read from servers the state of the steps that such an undo would take.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UndoChecked(pub UndoStarted);

impl Facts for UndoChecked {
    const KIND: &'static str = "undo.checked";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoStarted {
    pub run_id: Id,
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_redo: bool,
}

impl Facts for UndoStarted {
    const KIND: &'static str = "undo.started";
}

words! {
    pub enum Finding {
        /// A compensating call whose outcome was lost did take effect.
        Undone,
        ChangedSince,
    }
}

/// What an undo found when it read a call's state again. It stands on that call's stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoNoted {
    pub finding: Finding,
}

impl Facts for UndoNoted {
    const KIND: &'static str = "undo.noted";
}

/// The counts are of all the run's steps, whichever of them this undo was asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UndoFinished {
    pub run_id: Id,
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    pub undone: u64,
    pub left: u64,
}

impl Facts for UndoFinished {
    const KIND: &'static str = "undo.finished";
}
