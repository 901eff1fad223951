//! The one rule that guards every read, count and change.

use deedlog_events::Id;
use deedlog_events::identity::Profile;
use deedlog_events::memory::{Domain, Sensitivity, Shelf};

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
    pub fn sees(&self, shelf: &Shelf) -> bool {
        let in_scope = match &shelf.project {
            Some(project) => within(&self.projects, project),
            None => self.profile != Profile::ProjectScopedAgent,
        };
        let is_theirs = shelf.user == self.user || shelf.shared_by().is_some();
        let is_cleared = match self.profile {
            Profile::ReadOnlyAgent => shelf.sensitivity < Sensitivity::Private,
            Profile::MemoryProposalAgent | Profile::ProjectScopedAgent => {
                !shelf.sensitivity.is_sensitive()
            }
            Profile::TrustedLocalAgent => {
                !shelf.sensitivity.is_sensitive() || shelf.author == self.principal
            }
            Profile::AdminAgent => return in_scope,
        };
        in_scope && is_theirs && is_cleared && self.sees_domain(shelf.domain)
    }

    pub fn sees_domain(&self, domain: Domain) -> bool {
        !domain.is_restricted() || self.profile >= Profile::TrustedLocalAgent
    }

    /// Whether it may answer proposals, and restore what was forgotten.
    pub fn reviews(&self) -> bool {
        self.profile == Profile::AdminAgent
    }
}
