//! Who asks: what the connection grants, narrowed by what the caller says of itself.

use deedlog_chain::Seq;
use deedlog_events::Id;
use deedlog_events::call::Class;
use deedlog_events::identity::{Principal, Profile, Role};
use deedlog_events::memory::*;
use deedlog_events::run::Team;
use deedlog_policy::access::{Action, within};
use deedlog_policy::memory::{Viewer, decide};

use super::input;
use crate::{Error, require};

/// As the caller wrote it. An empty text claims nothing.
#[derive(Debug, Clone, Default)]
pub struct Identity {
    pub agent_id: String,
    pub agent_type: String,
    pub agent_run_id: String,
    pub task_id: String,
    pub project_scope: Vec<String>,
    pub permission_profile: String,
}

pub(super) struct Asker {
    pub(super) viewer: Viewer,
    pub(super) is_person: bool,
    pub(super) team: Team,
    organization: Option<Id>,
    /// Whether it was granted some projects only, and so may not change what all of them share.
    is_confined: bool,
    agent: String,
    claims: Claims,
    claims_higher_profile: bool,
    claims_another_agent: bool,
    claims_wider_scope: bool,
}

impl Asker {
    /// For a command that writes.
    pub(super) fn new(caller: &Principal, identity: Identity) -> Result<Self, Error> {
        Self::for_class(caller, identity, Class::Write)
    }

    /// A caller's highest class holds here as it does for the command's tool.
    pub(super) fn for_class(
        caller: &Principal,
        identity: Identity,
        class: Class,
    ) -> Result<Self, Error> {
        require(caller, Action::UseMemory)?;
        let grant = &caller.grant;
        if let Some(limit) = grant.max_class.filter(|limit| class > *limit) {
            return Err(Error::Denied(format!(
                "this is a {class} command, and this caller may go no further than {limit}"
            )));
        }
        let claims = Claims {
            agent_id: input::id("agent_id", &identity.agent_id)?,
            agent_type: input::id("agent_type", &identity.agent_type)?,
            run_id: input::id("agent_run_id", &identity.agent_run_id)?,
            task_id: input::id("task_id", &identity.task_id)?,
        };
        let profile = match identity.permission_profile.as_str() {
            "" => grant.profile,
            claimed => input::label::<Profile>("permission_profile", claimed, &mut Vec::new())?,
        };
        let projects = input::ids("project_scope", &identity.project_scope)?;
        let claims_wider_scope = projects.iter().any(|project| !within(&grant.projects, project));
        let key_names_agent = grant.role == Role::Agent && !caller.is_local_agent();
        Ok(Self {
            viewer: Viewer {
                principal: caller.name.clone(),
                profile: profile.min(grant.profile),
                user: grant.user.clone(),
                projects: if projects.is_empty() || claims_wider_scope {
                    grant.projects.clone()
                } else {
                    projects
                },
            },
            is_person: grant.role != Role::Agent,
            team: grant.team(),
            organization: grant.organizations.first().cloned(),
            is_confined: !grant.projects.is_empty(),
            agent: caller.agent().to_owned(),
            claims_higher_profile: profile > grant.profile,
            claims_another_agent: key_names_agent
                && claims.agent_id.as_ref().is_some_and(|id| id.as_str() != caller.agent()),
            claims_wider_scope,
            claims,
        })
    }

    /// For a read, which has no rejection to answer with.
    pub(super) fn reader(caller: &Principal, identity: Identity) -> Result<Self, Error> {
        let asker = Self::for_class(caller, identity, Class::Read)?;
        match decide(&asker.inputs(&asker.shelf(Domain::Project, Sensitivity::Public))).1 {
            reason @ (Reason::PermissionProfileEscalation
            | Reason::AgentIdMismatch
            | Reason::ProjectScopeEscalation) => Err(Error::Denied(format!(
                "{reason}: arguments may narrow what this caller was granted, and never widen it"
            ))),
            _ => Ok(asker),
        }
    }

    /// Where a memory that it writes goes.
    pub(super) fn shelf(&self, domain: Domain, sensitivity: Sensitivity) -> Shelf {
        let Viewer { principal, user, projects, .. } = &self.viewer;
        Shelf {
            user: user.clone(),
            project: projects.first().cloned(),
            author: principal.clone(),
            domain,
            sensitivity,
        }
    }

    /// The policy's inputs for a direct, explicit and confident command on `shelf`.
    pub(super) fn inputs(&self, shelf: &Shelf) -> Inputs {
        Inputs {
            claims_higher_profile: self.claims_higher_profile,
            claims_another_agent: self.claims_another_agent,
            claims_wider_scope: self.claims_wider_scope
                || self.is_confined && shelf.project.is_none(),
            profile: self.viewer.profile,
            has_project: shelf.project.is_some(),
            domain: shelf.domain,
            sensitivity: shelf.sensitivity,
            has_secret: false,
            explicit_intent: true,
            source: Source::Direct,
            source_refs: 0,
            confidence: input::DEFAULT_CONFIDENCE,
            contradicts: false,
        }
    }

    pub(super) fn event(
        &self,
        command: Command,
        outcome: Outcome,
        memory: Option<&Id>,
    ) -> MemoryEvent {
        MemoryEvent {
            command,
            outcome,
            agent: self.agent.clone(),
            claims: self.claims.clone(),
            team: self.team.clone(),
            project_id: self.viewer.projects.first().cloned(),
            organization_id: self.organization.clone(),
            reasons: Vec::new(),
            decision: None,
            memory: memory.cloned(),
            waiting: None,
            answered_by: None,
            changes: Vec::new(),
            handed: Vec::new(),
        }
    }

    /// Has policy decide, and gives the event that records that.
    pub(super) fn decided(
        &self,
        command: Command,
        memory: Option<&Id>,
        rules: Seq,
        inputs: Inputs,
    ) -> MemoryEvent {
        let (outcome, reason) = decide(&inputs);
        let decision = Some(Decision { rules, inputs, outcome, reason });
        MemoryEvent { reasons: vec![reason], decision, ..self.event(command, outcome, memory) }
    }
}
