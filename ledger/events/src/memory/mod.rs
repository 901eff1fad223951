//! The `memory.*` kinds. One command is one event, which carries the states that it leaves.

mod labels;

use crate::run::Team;
use deedlog_chain::{Record, Seq, facts};
use serde::{Deserialize, Serialize};

pub use self::labels::{Domain, Label, MemoryType, OutputType, Sensitivity, SourceType};
use crate::Id;
use crate::call::Class;
use crate::identity::Profile;

pub fn stream(memory_id: &Id) -> String {
    format!("memory/{memory_id}")
}

/// An artifact and its source are one stored text, under two prefixes.
pub fn source_id(artifact: &Id) -> String {
    artifact.as_str().replacen("art_", "src_", 1)
}

/// The artifact of a source's id. Any other id stands for itself.
pub fn artifact_of(id: &Id) -> Id {
    id.as_str()
        .strip_prefix("src_")
        .and_then(|rest| format!("art_{rest}").parse().ok())
        .unwrap_or_else(|| id.clone())
}

words! {
    /// Named as the MCP tools are.
    pub enum Command {
        CommitMemory,
        ConfirmMemory,
        CorrectMemory,
        UndoMemory,
        ForgetMemory,
        RecentMemoryCommits,
        MemoryAudit,
        ContextPack,
        IngestAgentOutput,
    }
}

impl Command {
    pub fn class(self) -> Class {
        match self {
            Self::RecentMemoryCommits | Self::MemoryAudit | Self::ContextPack => Class::Read,
            // An agent cannot take it back.
            Self::ForgetMemory => Class::Destructive,
            _ => Class::Write,
        }
    }
}

words! {
    /// How a command ended. The event's kind is `memory.` and this.
    pub enum Outcome {
        Committed,
        ConfirmationRequired,
        ReviewRequired,
        Rejected,
        Undone,
        Forgotten,
        Read,
    }
}

words! {
    pub enum Reason {
        PermissionProfileEscalation,
        AgentIdMismatch,
        ProjectScopeEscalation,
        ReadOnlyAgentCannotWrite,
        ProjectScopeRequired,
        AllRequestedDomainsRestricted,
        ProjectScopedAgentDomainOutOfScope,
        UnsafeSecretStorage,
        ExplicitMemoryIntentRequired,
        ExternalSourceRequiresReview,
        NonDirectSourceRequiresReview,
        BulkSourceRefsRequireReview,
        MemoryProposalAgentReviewOnly,
        LowConfidenceRequiresReview,
        MediumConfidenceRequiresConfirmation,
        SensitiveMemoryRequiresConfirmation,
        ContradictionRequiresConfirmation,
        ExplicitTrustedMemoryCommit,
        /// The same text was there, so nothing was added.
        DuplicateOfExistingMemory,
        Confirmed,
        Declined,
    }
}

words! {
    pub enum Status {
        Active,
        PendingConfirmation,
        PendingReview,
        Rejected,
        Superseded,
        Undone,
        Forgotten,
        /// A correction that waited, and is now a revision of its memory.
        Applied,
    }
}

impl Status {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingConfirmation | Self::PendingReview)
    }
}

words! {
    /// What made a revision.
    pub enum Operation { Commit, Confirm, Reject, Correct, Undo, Forget, Supersede, Restore }
}

words! {
    pub enum Source { Direct, External, Other }
}

words! {
    pub enum AnsweredBy { Person, Agent }
}

/// Whose a memory is and how it is labelled, which never changes. Visibility rests on this alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryScope {
    /// None for the local user.
    pub user: Option<Id>,
    pub project: Option<Id>,
    /// The principal that wrote it.
    pub author: String,
    pub domain: Domain,
    pub sensitivity: Sensitivity,
}

impl MemoryScope {
    /// A project's memory displaces only that project's, since others still rely on the rest.
    pub fn may_supersede(&self, other: &Self) -> bool {
        self.project.is_none() || self.project == other.project
    }

    /// The project that shares it among its users.
    pub fn shared_by(&self) -> Option<&Id> {
        self.project.as_ref().filter(|_| self.domain == Domain::Project)
    }
}

/// A memory at one revision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub id: Id,
    pub revision: u32,
    pub operation: Operation,
    pub status: Status,
    #[serde(rename = "shelf")]
    pub scope: MemoryScope,
    pub memory_type: MemoryType,
    pub confidence: f64,
    pub source_type: SourceType,
    /// The entry whose content is its text. In an event, 0 stands for that event.
    pub text: Seq,
    /// The revision whose change is in effect: an undo brings back an earlier one's.
    pub effective: u32,
    /// The revision that an undo goes back to. None retires the memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo_to: Option<u32>,
    /// Set on an ingested output itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact: Option<OutputType>,
    /// The artifact that it was drawn from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drawn_from: Option<Id>,
    /// For a correction that waits: the memory, and the revision that it corrects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrects: Option<(Id, u32)>,
    /// While it waits: the memories that it would supersede.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contradicts: Vec<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<Id>,
}

impl State {
    /// The ingested output that it was drawn from, or that it is.
    pub fn source(&self) -> Option<&Id> {
        self.drawn_from.as_ref().or(self.artifact.and(Some(&self.id)))
    }
}

/// All that the commit policy decides by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub claims_higher_profile: bool,
    pub claims_another_agent: bool,
    pub claims_wider_scope: bool,
    pub profile: Profile,
    pub has_project: bool,
    pub domain: Domain,
    pub sensitivity: Sensitivity,
    pub has_secret: bool,
    pub explicit_intent: bool,
    pub source: Source,
    pub source_refs: u32,
    pub confidence: f64,
    pub contradicts: bool,
}

/// What the caller said of itself. Only the entry's actor is authenticated.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Claims {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_type: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<Id>,
}

/// The policy's inputs and its result, with the `rules.declared` that it was decided by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub rules: Seq,
    pub inputs: Inputs,
    pub outcome: Outcome,
    pub reason: Reason,
}

/// The facts of every `memory.*` event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryEvent {
    pub command: Command,
    pub outcome: Outcome,
    pub agent: String,
    pub claims: Claims,
    /// Whose run `claims.run_id` is.
    #[serde(default, skip_serializing_if = "Team::is_none")]
    pub team: Team,
    /// The project and the organization that the command is recorded under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub organization_id: Option<Id>,
    /// The user that the caller acts for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The memory that the command is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Id>,
    /// What now waits for an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<AnsweredBy>,
    /// Of a context pack: a person searched, in no run, so that no agent was handed anything.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_browsing: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<State>,
    /// The memories and revisions that a read handed out, or that an ingest drew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handed: Vec<(Id, u32)>,
}

impl MemoryEvent {
    pub(crate) const FAMILY: &str = "memory.";

    pub fn kind(&self) -> String {
        format!("{}{}", Self::FAMILY, self.outcome)
    }

    /// The facts of `record`, if it is of a `memory.*` kind.
    pub fn of(record: &Record) -> Option<Self> {
        record.kind.starts_with(Self::FAMILY).then(|| Self::decode(&record.facts, record.seq))?
    }

    /// The facts of entry `seq`, with each change's text resolved to a seq.
    pub(crate) fn decode(facts: &[u8], seq: Seq) -> Option<Self> {
        let mut event: Self = facts::decode(facts).ok()?;
        for state in event.changes.iter_mut().filter(|state| state.text == Seq(0)) {
            state.text = seq;
        }
        Some(event)
    }
}

/// The content of a `memory.*` event. A rejection has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Texts {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The words that it was drawn from.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub quote: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source_refs: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub query: String,
}
