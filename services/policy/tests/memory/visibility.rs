use deedlog_events::identity::Profile::{self, *};
use deedlog_events::memory::{Domain, MemoryScope, Sensitivity};
use deedlog_policy::memory::Viewer;

fn scope(project: Option<&str>, domain: Domain, sensitivity: Sensitivity) -> MemoryScope {
    MemoryScope {
        user: None,
        project: project.map(|name| name.parse().unwrap()),
        author: "writer".into(),
        domain,
        sensitivity,
    }
}

fn viewer(profile: Profile) -> Viewer {
    Viewer {
        principal: "reader".into(),
        profile,
        user: None,
        projects: vec!["app".parse().unwrap()],
    }
}

fn seen_by(scope: &MemoryScope) -> Vec<Profile> {
    Profile::ALL.iter().copied().filter(|profile| viewer(*profile).sees(scope)).collect()
}

#[test]
fn each_profile_reads_what_its_row_says() {
    let app = Some("app");
    assert_eq!(seen_by(&scope(app, Domain::Project, Sensitivity::Internal)), Profile::ALL);
    assert_eq!(seen_by(&scope(app, Domain::Project, Sensitivity::Private)), Profile::ALL[1..]);
    assert_eq!(
        seen_by(&scope(app, Domain::Health, Sensitivity::Public)),
        [TrustedLocalAgent, AdminAgent]
    );
    assert_eq!(seen_by(&scope(app, Domain::Project, Sensitivity::Regulated)), [AdminAgent]);
    assert_eq!(
        seen_by(&scope(None, Domain::Personal, Sensitivity::Public)),
        [ReadOnlyAgent, MemoryProposalAgent, TrustedLocalAgent, AdminAgent]
    );
    assert_eq!(seen_by(&scope(Some("other"), Domain::Project, Sensitivity::Public)), []);
}

#[test]
fn a_trusted_agent_sees_the_sensitive_memories_that_it_wrote() {
    let own = MemoryScope {
        author: "reader".into(),
        ..scope(None, Domain::Personal, Sensitivity::Sacred)
    };
    assert_eq!(seen_by(&own), [TrustedLocalAgent, AdminAgent]);
}

#[test]
fn only_a_project_memory_crosses_to_another_user() {
    let of_other = |domain| MemoryScope {
        user: Some("other".parse().unwrap()),
        ..scope(Some("app"), domain, Sensitivity::Public)
    };
    assert_eq!(seen_by(&of_other(Domain::Personal)), [AdminAgent]);
    assert_eq!(seen_by(&of_other(Domain::Project)), Profile::ALL);
}
