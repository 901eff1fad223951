//! The caller of a memory command: what its key grants, narrowed by what it says of itself.

use std::sync::Arc;

use deedlog_access::controls;
use deedlog_chain::Seq;
use deedlog_command::{Error, require};
use deedlog_events::Id;
use deedlog_events::call::Class;
use deedlog_events::identity::{Principal, Profile, Role};
use deedlog_events::memory::*;
use deedlog_events::run::Team;
use deedlog_policy::access::{Action, within};
use deedlog_policy::memory::{Viewer, decide};
use deedlog_proto::Identity;

use super::input;

#[derive(Clone)]
pub(crate) struct MemoryCaller {
    pub(crate) viewer: Viewer,
    pub(crate) is_person: bool,
    pub(crate) team: Team,
    organization: Option<Id>,
    max_class: Option<Class>,
    /// Whether it was granted some projects only, and so may not change what all of them share.
    is_confined: bool,
    agent: String,
    claims: Claims,
    claims_higher_profile: bool,
    claims_another_agent: bool,
    claims_wider_scope: bool,
}

impl MemoryCaller {
    /// For the node's own work on the index.
    pub(crate) fn owner() -> Arc<Self> {
        Self::new(&Principal::owner(), None).expect("the owner may use memory")
    }

    /// An agent may reach the node through no gateway. A person may still mend what it did.
    pub(crate) fn refuse_if_suspended(&self, controls: &controls::State) -> Result<(), Error> {
        let run = self.claims.run_id.as_ref().map(|id| (id, &self.team));
        if !self.is_person && controls.suspends(&self.viewer.principal, run) {
            return Err(Error::Denied("this agent is suspended, until an admin resumes it".into()));
        }
        Ok(())
    }

    /// For a command that writes.
    pub(crate) fn new(caller: &Principal, identity: Option<Identity>) -> Result<Arc<Self>, Error> {
        Self::for_class(caller, identity, Class::Write)
    }

    /// A caller's highest class holds here as it does for the command's tool.
    pub(crate) fn for_class(
        caller: &Principal,
        identity: Option<Identity>,
        class: Class,
    ) -> Result<Arc<Self>, Error> {
        require(caller, Action::UseMemory)?;
        let identity = identity.unwrap_or_default();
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
        Ok(Arc::new(Self {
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
            max_class: grant.max_class,
            is_confined: !grant.projects.is_empty(),
            agent: caller.agent().to_owned(),
            claims_higher_profile: profile > grant.profile,
            claims_another_agent: key_names_agent
                && claims.agent_id.as_ref().is_some_and(|id| id.as_str() != caller.agent()),
            claims_wider_scope,
            claims,
        }))
    }

    /// For a read, which has no rejection to answer with.
    pub(crate) fn for_read(
        caller: &Principal,
        identity: Option<Identity>,
    ) -> Result<Arc<Self>, Error> {
        let caller = Self::for_class(caller, identity, Class::Read)?;
        match decide(&caller.inputs(&caller.scope(Domain::Project, Sensitivity::Public))).1 {
            reason @ (Reason::PermissionProfileEscalation
            | Reason::AgentIdMismatch
            | Reason::ProjectScopeEscalation) => Err(Error::Denied(format!(
                "{reason}: arguments may narrow what this caller was granted, and never widen it"
            ))),
            _ => Ok(caller),
        }
    }

    pub(crate) fn may_send(&self, command: Command) -> bool {
        self.max_class.is_none_or(|limit| command.class() <= limit)
    }

    /// Where a memory that it writes goes.
    pub(crate) fn scope(&self, domain: Domain, sensitivity: Sensitivity) -> MemoryScope {
        let Viewer { principal, user, projects, .. } = &self.viewer;
        MemoryScope {
            user: user.clone(),
            project: projects.first().cloned(),
            author: principal.clone(),
            domain,
            sensitivity,
        }
    }

    /// The policy's inputs for a direct, explicit and confident command on `scope`.
    pub(crate) fn inputs(&self, scope: &MemoryScope) -> Inputs {
        Inputs {
            claims_higher_profile: self.claims_higher_profile,
            claims_another_agent: self.claims_another_agent,
            claims_wider_scope: self.claims_wider_scope
                || self.is_confined && scope.project.is_none(),
            profile: self.viewer.profile,
            has_project: scope.project.is_some(),
            domain: scope.domain,
            sensitivity: scope.sensitivity,
            has_secret: false,
            explicit_intent: true,
            source: Source::Direct,
            source_refs: 0,
            confidence: input::DEFAULT_CONFIDENCE,
            contradicts: false,
        }
    }

    pub(crate) fn event(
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
            user: self.viewer.user.clone(),
            reasons: Vec::new(),
            decision: None,
            memory: memory.cloned(),
            waiting: None,
            answered_by: None,
            is_browsing: command == Command::ContextPack
                && self.is_person
                && self.claims.run_id.is_none(),
            changes: Vec::new(),
            handed: Vec::new(),
        }
    }

    /// Has policy decide, and gives the event that records that.
    pub(crate) fn decided(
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
