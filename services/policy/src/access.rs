//! What each role may do. gRPC, REST and MCP all ask here.

use deedlog_events::Id;
use deedlog_events::identity::{Grant, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Append `custom.*`, and another gateway's decisions and outcomes.
    Publish,
    /// Declare rules, and record decisions made by them.
    RunGateway,
    CallTools,
    /// Tell of a coding agent's calls: by its hooks, or from its transcripts.
    ReportAgents,
    UseMemory,
    /// See checkpoints, proofs and the node's status.
    Observe,
    ReadOwnActivity,
    ReadFacts,
    ReadContent,
    /// Answer held calls, and approve changed tools.
    Review,
    Administer,
}

impl Action {
    /// As in "a viewer may not …".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Publish => "append events",
            Self::RunGateway => "act as a gateway",
            Self::CallTools => "call tools",
            Self::ReportAgents => "record a coding agent",
            Self::UseMemory => "use memory",
            Self::Observe => "see the node's state",
            Self::ReadOwnActivity => "read activity",
            Self::ReadFacts => "read the ledger",
            Self::ReadContent => "read content",
            Self::Review => "approve calls or tools",
            Self::Administer => "administer the node",
        }
    }
}

pub fn allows(role: Role, action: Action) -> bool {
    use Role::*;
    role == Admin
        || match action {
            Action::Publish => matches!(role, Publisher | Gateway),
            Action::RunGateway => role == Gateway,
            Action::CallTools => role == Agent,
            Action::ReportAgents => matches!(role, Agent | Publisher | Gateway),
            Action::UseMemory => matches!(role, Agent | Reviewer),
            Action::Observe | Action::ReadOwnActivity => true,
            Action::ReadFacts => matches!(role, Viewer | Auditor | Reviewer),
            Action::ReadContent => matches!(role, Auditor | Reviewer),
            Action::Review => role == Reviewer,
            Action::Administer => false,
        }
}

/// Whether scopes limit this caller to some calls, so that it may not read the whole ledger.
/// An admin is never confined: it could make itself a wider key.
pub fn is_confined(grant: &Grant) -> bool {
    let is_free = grant.servers.is_empty()
        && grant.projects.is_empty()
        && grant.organizations.is_empty()
        && grant.max_class.is_none();
    !is_free && grant.role != Role::Admin
}

/// Whether a server's tools are in this caller's catalog.
pub fn sees_server(grant: &Grant, server: &str) -> bool {
    allows(grant.role, Action::CallTools)
        && (grant.servers.is_empty() || grant.servers.iter().any(|name| name == server))
}

/// Whether `id` is within a list of projects or organizations. An empty list sets no limit.
pub fn within(scope: &[Id], id: &Id) -> bool {
    scope.is_empty() || scope.contains(id)
}
