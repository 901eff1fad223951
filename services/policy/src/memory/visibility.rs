//! The one rule that guards every read, count and change.

use deedlog_events::Id;
use deedlog_events::identity::Profile;
use deedlog_events::memory::{Domain, MemoryScope, Sensitivity};

use crate::access::within;

/// A caller, after its arguments have narrowed what it was granted.
#[derive(Debug, Clone)]
pub struct Viewer {
    pub principal: String,
    pub profile: Profile,
    pub user: Option<Id>,
    /// Empty for all projects.
    pub projects: Vec<Id>,
}

impl Viewer {
    pub fn sees(&self, scope: &MemoryScope) -> bool {
        let in_scope = match &scope.project {
            Some(project) => within(&self.projects, project),
            None => self.profile != Profile::ProjectScopedAgent,
        };
        let is_theirs = scope.user == self.user || scope.shared_by().is_some();
        let is_cleared = match self.profile {
            Profile::ReadOnlyAgent => scope.sensitivity < Sensitivity::Private,
            Profile::MemoryProposalAgent | Profile::ProjectScopedAgent => {
                !scope.sensitivity.is_sensitive()
            }
            Profile::TrustedLocalAgent => {
                !scope.sensitivity.is_sensitive() || scope.author == self.principal
            }
            Profile::AdminAgent => return in_scope,
        };
        in_scope && is_theirs && is_cleared && self.sees_domain(scope.domain)
    }

    pub fn sees_domain(&self, domain: Domain) -> bool {
        !domain.is_restricted() || self.profile >= Profile::TrustedLocalAgent
    }

    /// Whether it may answer proposals, and restore what was forgotten.
    pub fn reviews(&self) -> bool {
        self.profile == Profile::AdminAgent
    }
}
