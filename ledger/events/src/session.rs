//! What a coding agent's run has besides its calls, and the entries that keep each call to one row.

use serde::{Deserialize, Serialize};

use crate::call::Class;
use crate::origin::Client;
use crate::run::Team;
use crate::{Facts, Id};

/// The first that was heard of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunStarted {
    pub run_id: Id,
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    pub client: Client,
    pub agent: String,
    pub occurred_at: i64,
}

impl Facts for RunStarted {
    const KIND: &'static str = "run.started";
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StartContent {
    /// Where the client runs.
    pub folder: String,
    /// The top of the repository around that folder, or else the folder.
    pub workspace: String,
}

/// The user has spoken, which begins a turn. Turns are numbered by these times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunPrompted {
    pub run_id: Id,
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    pub occurred_at: i64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_secret: bool,
}

impl Facts for RunPrompted {
    const KIND: &'static str = "run.prompted";
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PromptContent {
    pub prompt: String,
}

/// Between these times the actor's machine let calls pass unrecorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HookPaused {
    pub from: i64,
    pub until: i64,
}

impl HookPaused {
    pub const STREAM: &str = "ledger/pauses";
}

impl Facts for HookPaused {
    const KIND: &'static str = "hook.paused";
}

/// All that a call's stream holds where the call repeated a held one, whose row goes on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallRepeated {
    pub held: Id,
}

impl Facts for CallRepeated {
    const KIND: &'static str = "call.repeated";
}

/// A call that a hook recorded has reached a gateway, whose own row stands for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallClaimed {
    pub run_id: Id,
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    /// The class under which its run had counted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_as: Option<Class>,
}

impl Facts for CallClaimed {
    const KIND: &'static str = "call.claimed";
}
