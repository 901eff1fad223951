//! A tool call: `intent.decided`, then `tool.completed` or `call.abandoned`, on the stream `call/<id>`.

use deedlog_chain::Seq;
use deedlog_seal::{Sealed, SealedText};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::origin::Origin;
use crate::ruling::{Matched, RuleInputs, RunCounts};
use crate::run::Team;
use crate::{Facts, Id, approval};

const STREAM_PREFIX: &str = "call/";

pub fn stream(call_id: &str) -> String {
    format!("{STREAM_PREFIX}{call_id}")
}

pub fn id_of(stream: &str) -> Option<&str> {
    stream.strip_prefix(STREAM_PREFIX).filter(|id| !id.is_empty())
}

words! {
    /// How much a tool can change, from least to most. Also the operation that an intent declares.
    pub enum Class { Read, Write, Destructive }
}

words! {
    /// `client` is for a coding agent's own tool, and `command` for its shell.
    pub enum ClassSource { Operator, ReadOnlyHint, DestructiveHint, Name, Unannotated, Client, Command }
}

words! {
    pub enum DataSensitivity { Public, Internal, Private, Unknown }
}

words! {
    pub enum Decision { Allowed, Denied, Held }
}

words! {
    /// Why a call was refused, in the order of the checks.
    pub enum Code {
        Suspended,
        MissingIntent,
        InvalidIntent,
        IntentMismatch,
        UnknownTool,
        ToolChanged,
        NotPermitted,
        AnnotationMismatch,
        ConfirmWriteRequired,
        MissingContext,
        UnsupportedMode,
        InvalidArguments,
        RuleDenied,
        ApprovalDenied,
        TooManyHeldCalls,
        ApprovalRequired,
    }
}

words! {
    pub enum Mode {
        #[serde(rename = "one-way")]
        #[strum(serialize = "one-way")]
        OneWay,
        #[serde(rename = "two-way")]
        #[strum(serialize = "two-way")]
        TwoWay,
    }
}

words! {
    /// What the caller called.
    pub enum Variant {
        CallToolRead,
        CallToolWrite,
        CallToolDestructive,
        /// The compact surface's one tool.
        CallTool,
        /// The tool as itself, which declares nothing.
        Direct,
        /// No tool, but a server's resource, prompt or completion. It is a read.
        Fetch,
        /// A tool that a coding agent runs itself, once its hook lets it.
        Hook,
    }
}

impl Variant {
    /// The operation that the variant's name declares.
    pub fn operation(self) -> Option<Class> {
        match self {
            Self::CallToolRead => Some(Class::Read),
            Self::CallToolWrite => Some(Class::Write),
            Self::CallToolDestructive => Some(Class::Destructive),
            Self::CallTool | Self::Direct | Self::Fetch | Self::Hook => None,
        }
    }
}

impl Class {
    /// The variant to call a tool of this class with.
    pub fn variant(self) -> Variant {
        match self {
            Self::Read => Variant::CallToolRead,
            Self::Write => Variant::CallToolWrite,
            Self::Destructive => Variant::CallToolDestructive,
        }
    }
}

words! {
    /// Whether a part of a request was there, and well formed.
    pub enum Given { Absent, Invalid, Valid }
}

words! {
    #[derive(Default)]
    pub enum CallType { #[default] ToolCall, InternalToolCall }
}

/// A tool's annotations, as its server gave them.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub struct Hints {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destructive: Option<bool>,
}

/// With the rules, and a decision's `server`, `tool` and `operation`, all that policy decides by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub variant: Variant,
    pub intent: Given,
    /// Absent where the tool is not in the caller's catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hints: Option<Hints>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_class: Option<Class>,
    pub confirm_write: bool,
    /// `invalid` where the id is malformed, or outside the caller's scope.
    pub project: Given,
    pub organization: Given,
    pub mode: Given,
    /// The mode asked for, where it is valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_mode: Option<Mode>,
    pub args_valid: bool,
    /// Whether the tool differs from its pin, or is new on a known server.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unpinned: bool,
    /// The hints that a changed tool was pinned with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinned_hints: Option<Hints>,
    /// How the held call that this one repeats stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<approval::State>,
    /// Whether its caller already has as many held calls as one may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held_at_limit: bool,
    /// The class that a coding agent's own tool is known to have, or that its command was found to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judged: Option<(Class, ClassSource)>,
    /// Whether the config on a hook's own machine requires an approval.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held_locally: bool,
    /// Whether that config turns the guards off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_guards: bool,
    /// Whether the tool asks that a person see each call first, where its client cannot know that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_person: bool,
    /// The suspension that covers the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspended: Option<Seq>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matched: Vec<Matched>,
    /// Where a rule has looked at them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunCounts>,
}

/// The facts of `intent.decided`. Another gateway need give only `decision`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IntentDecided {
    pub decision: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    /// A check that failed, but that the rules let pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<Code>,
    #[serde(default, rename = "type")]
    pub call_type: CallType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class_source: Option<ClassSource>,
    /// The operation that the intent declared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Class>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitivity: Option<DataSensitivity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Microseconds since 1970 UTC. The entry's time where it is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<i64>,
    /// When a call with no outcome is given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<i64>,
    /// Who called. The entry's actor where it is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<Id>,
    /// Whose run that is.
    #[serde(default, skip_serializing_if = "Team::is_none")]
    #[schemars(skip)]
    pub team: Team,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub organization_id: Option<Id>,
    /// The user that the caller acts for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Id>,
    /// The caller's W3C `traceparent`. One that is malformed is not shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// The call that this one takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub undoes: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub gateway: Option<Id>,
    /// Whether a secret was masked in the content.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_secret: bool,
    /// The `rules.declared` that it was decided by.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub rules: Option<Seq>,
    /// The version of the published policy that it was decided by too.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub policy: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub inputs: Option<Inputs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub held: Option<approval::Held>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub answer: Option<approval::Answer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub origin: Option<Origin>,
}

impl IntentDecided {
    /// Decodes a decision that is held, or that acts on an answer. Few are, and the rest cost only a search.
    pub fn held_or_answered(facts: &[u8]) -> Option<Self> {
        let mentions = |key: &[u8]| facts.windows(key.len()).any(|bytes| bytes == key);
        let decided: Self = (mentions(b"held") || mentions(b"answer"))
            .then(|| deedlog_chain::facts::decode(facts).ok())??;
        (decided.held.is_some() || decided.answer.is_some()).then_some(decided)
    }
}

impl Facts for IntentDecided {
    const KIND: &'static str = "intent.decided";
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DecisionContent {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub arguments: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The name that was called, where no such tool is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What the caller was told of a refusal or a warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Of a held call's digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub salt: Option<String>,
    /// Of a held call: the keyed digest by which its repeat is found.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub fingerprint: Option<String>,
    /// Of a call with an idempotency key, or from a hook: the keyed digest of its tool and unmasked arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub call_digest: Option<String>,
    /// Of a coding agent's call: where it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub folder: Option<String>,
    /// The files that a coding agent's tool names, as absolute paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub paths: Vec<String>,
    /// Whatever else its hook was told, such as the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub details: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub inputs: Option<RuleInputs>,
    /// Of an imported row that has no arguments to tell it by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Of an imported row: whether its content had been erased where it came from.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_erased: bool,
}

words! {
    /// How a call ended. `unknown` means that it may have happened.
    pub enum Outcome { Success, Error, Timeout, Cancelled, Unknown }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCompleted {
    pub status: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_secret: bool,
    /// Whether the server is known never to have had the call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub never_sent: bool,
}

impl Facts for ToolCompleted {
    const KIND: &'static str = "tool.completed";
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct OutcomeContent {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub response: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The wrapped key of the result that its gateway stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub result_key: Option<Sealed>,
    /// Of a snapshot in which a secret was masked: the response as it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub unmasked: Option<SealedText>,
}

words! {
    pub enum AbandonCause { Deadline, GatewayLost, TurnEnded }
}

/// The node's word that no outcome came. A later outcome supersedes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallAbandoned {
    pub cause: AbandonCause,
}

impl Facts for CallAbandoned {
    const KIND: &'static str = "call.abandoned";
}
