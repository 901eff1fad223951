//! The commit policy. The first row that matches decides.

use deedlog_events::identity::Profile::*;
use deedlog_events::memory::Outcome::*;
use deedlog_events::memory::Reason::*;
use deedlog_events::memory::{Domain, Inputs, Outcome, Reason, Source};

#[rustfmt::skip]
pub fn decide(given: &Inputs) -> (Outcome, Reason) {
    let project_scoped = given.profile == ProjectScopedAgent;
    let restricted = given.domain.is_restricted();
    let table = [
        (given.claims_higher_profile,                       Rejected,             PermissionProfileEscalation),
        (given.claims_another_agent,                        Rejected,             AgentIdMismatch),
        (given.claims_wider_scope,                          Rejected,             ProjectScopeEscalation),
        (given.profile == ReadOnlyAgent,                    Rejected,             ReadOnlyAgentCannotWrite),
        (project_scoped && !given.has_project,              Rejected,             ProjectScopeRequired),
        (restricted && given.profile < TrustedLocalAgent,   Rejected,             AllRequestedDomainsRestricted),
        (project_scoped && given.domain != Domain::Project, Rejected,             ProjectScopedAgentDomainOutOfScope),
        (given.has_secret,                                  Rejected,             UnsafeSecretStorage),
        (!given.explicit_intent,                            ReviewRequired,       ExplicitMemoryIntentRequired),
        (given.source == Source::External,                  ReviewRequired,       ExternalSourceRequiresReview),
        (given.source != Source::Direct,                    ReviewRequired,       NonDirectSourceRequiresReview),
        (given.source_refs > 8,                             ReviewRequired,       BulkSourceRefsRequireReview),
        (given.profile == MemoryProposalAgent,              ReviewRequired,       MemoryProposalAgentReviewOnly),
        (given.confidence < 0.5,                            ReviewRequired,       LowConfidenceRequiresReview),
        (given.confidence < 0.85,                           ConfirmationRequired, MediumConfidenceRequiresConfirmation),
        (restricted || given.sensitivity.is_sensitive(),    ConfirmationRequired, SensitiveMemoryRequiresConfirmation),
        (given.contradicts,                                 ConfirmationRequired, ContradictionRequiresConfirmation),
    ];
    let first = table.into_iter().find(|(applies, ..)| *applies);
    first.map_or((Committed, ExplicitTrustedMemoryCommit), |(_, outcome, reason)| (outcome, reason))
}

/// Whether an intent, in lower case with underscores, asks in so many words for something to be remembered.
pub fn is_explicit(intent: &str) -> bool {
    ["explicit_remember", "remember_this", "save_this", "add_to_memory", "commit_memory"]
        .contains(&intent)
}
