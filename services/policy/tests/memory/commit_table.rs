use deedlog_events::identity::Profile::*;
use deedlog_events::memory::{Domain, Inputs, Sensitivity, Source};
use deedlog_policy::memory::decide;

fn ordinary() -> Inputs {
    Inputs {
        claims_higher_profile: false,
        claims_another_agent: false,
        claims_wider_scope: false,
        profile: TrustedLocalAgent,
        has_project: false,
        domain: Domain::Unknown,
        sensitivity: Sensitivity::Unknown,
        has_secret: false,
        explicit_intent: true,
        source: Source::Direct,
        source_refs: 0,
        confidence: 0.9,
        contradicts: false,
    }
}

fn verdict(inputs: &Inputs) -> String {
    let (outcome, reason) = decide(inputs);
    format!("{outcome} {reason}")
}

/// From the last row to the first, each fault is added to all before it, and must take over.
#[test]
fn every_row_decides_and_the_first_match_wins() {
    type Row = (fn(&mut Inputs), &'static str);
    let rows: [Row; 18] = [
        (|_| {}, "committed explicit_trusted_memory_commit"),
        (|i| i.contradicts = true, "confirmation_required contradiction_requires_confirmation"),
        (
            |i| i.sensitivity = Sensitivity::Confidential,
            "confirmation_required sensitive_memory_requires_confirmation",
        ),
        (|i| i.confidence = 0.84, "confirmation_required medium_confidence_requires_confirmation"),
        (|i| i.confidence = 0.49, "review_required low_confidence_requires_review"),
        (|i| i.profile = MemoryProposalAgent, "review_required memory_proposal_agent_review_only"),
        (|i| i.source_refs = 9, "review_required bulk_source_refs_require_review"),
        (|i| i.source = Source::Other, "review_required non_direct_source_requires_review"),
        (|i| i.source = Source::External, "review_required external_source_requires_review"),
        (|i| i.explicit_intent = false, "review_required explicit_memory_intent_required"),
        (|i| i.has_secret = true, "rejected unsafe_secret_storage"),
        (
            |i| (i.profile, i.has_project) = (ProjectScopedAgent, true),
            "rejected project_scoped_agent_domain_out_of_scope",
        ),
        (|i| i.domain = Domain::Health, "rejected all_requested_domains_restricted"),
        (|i| i.has_project = false, "rejected project_scope_required"),
        (|i| i.profile = ReadOnlyAgent, "rejected read_only_agent_cannot_write"),
        (|i| i.claims_wider_scope = true, "rejected project_scope_escalation"),
        (|i| i.claims_another_agent = true, "rejected agent_id_mismatch"),
        (|i| i.claims_higher_profile = true, "rejected permission_profile_escalation"),
    ];
    let mut inputs = ordinary();
    for (add_fault, expected) in rows {
        add_fault(&mut inputs);
        assert_eq!(verdict(&inputs), expected);
    }
}

#[test]
fn the_edges_of_each_threshold_pass() {
    let committed = "committed explicit_trusted_memory_commit";
    assert_eq!(
        verdict(&Inputs {
            confidence: 0.85,
            source_refs: 8,
            sensitivity: Sensitivity::Private,
            ..ordinary()
        }),
        committed
    );
    assert_eq!(
        verdict(&Inputs {
            profile: ProjectScopedAgent,
            has_project: true,
            domain: Domain::Project,
            ..ordinary()
        }),
        committed
    );
    assert_eq!(
        verdict(&Inputs { confidence: 0.5, ..ordinary() }),
        "confirmation_required medium_confidence_requires_confirmation"
    );
    assert_eq!(
        verdict(&Inputs { domain: Domain::Family, ..ordinary() }),
        "confirmation_required sensitive_memory_requires_confirmation"
    );
}
